"""Following docs/tutorial.md in the browser, for its test and for the manual's pictures.

The tutorial puts the screens' own words in bold. Each of its steps must use or find all of its
bold words, and may name no others, so the page and the app cannot drift apart.
"""

import csv
import re
from contextlib import contextmanager, nullcontext
from pathlib import Path

from playwright.sync_api import expect

from dugong_core.demo import TRUTH
from tests.browser import reviewing, sources_steps
from tests.browser.driver import go_to, settle

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
BOLD = re.compile(r"\*\*(.+?)\*\*", re.DOTALL)
BEHIND_VALVE = (0.48, 0.58), (0.60, 0.68)


def true_leaks(project):
    """Each loop's leaks as (start, stop). The simulated truth stands in for the reader's eye."""
    leaks = {each.name: [] for each in project.recordings}
    with (project.folder / TRUTH).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["label"] == "1":
                leaks[row["recording"]].append((int(row["start_frame"]), int(row["stop_frame"])))
    return leaks


class Follower:
    """Someone who does as the tutorial says, on a page that shows the demo.

    `look` is called with a picture's name wherever the tutorial shows one. `share` is the
    part of each step's loops to label. Afterwards, `f1` is Dugong's score on Evaluate, and
    `episodes` holds the rows that were downloaded.
    """

    def __init__(self, page, project, look=lambda name: None, share=1):
        self.page, self.look, self.share = page, look, share
        self.leaks = true_leaks(project)
        self.text, self.unused = "", set()
        self.f1, self.episodes = 0.0, []

    def follow(self):
        sections = re.split(r"^## ", TUTORIAL.read_text(encoding="utf-8"), flags=re.MULTILINE)
        numbered = [" ".join(each.split()) for each in sections if each[0].isdigit()]
        steps = self.watch, self.write_a_rule, self.teach, self.check, self.take_the_results
        for self.text, step in zip(numbered, steps, strict=True):
            self.unused = set(BOLD.findall(self.text))
            step()
            assert not self.unused, f"Step {self.text[0]} names {self.unused}. Find them here too."

    def named(self, words):
        assert f"**{words}**" in self.text, f"Step {self.text[0]} no longer names “{words}”."
        self.unused.discard(words)
        return words

    def typed(self, words):
        assert f"`{words}`" in self.text, f"Step {self.text[0]} no longer gives `{words}`."
        return words

    def open(self, screen):
        go_to(self.page, self.named(screen))

    def press(self, button):
        sources_steps.resting_button(self.page, self.named(button)).click()

    def see(self, *phrases):
        for words in map(self.named, phrases):
            expect(self.page.get_by_text(words).filter(visible=True).first).to_be_visible()

    def watch(self):
        self.open("Review")
        self.see("Watch next")
        name = self.typed("echo_01a.mp4")
        self.page.get_by_role("region", name="Watch next").get_by_role("button", name=name).click()
        reviewing.showing(self.page, name)
        start, stop = self.leaks[name][-1]
        self.seek((start + stop) // 2)
        self.see("Probability", "Episodes", "Why this label?")
        expect(self.page.get_by_text("Neighbouring frames")).to_be_visible()
        self.look("review")

    def write_a_rule(self):
        page = self.page
        self.open("Sources")
        self.named("New source")
        sources_steps.start_source(page, self.named("From a region of the picture"))
        page.get_by_role("combobox", name="Recording").fill(name := self.typed("echo_01b.mp4"))
        page.get_by_role("option", name=name).click()
        expect(page.get_by_role("combobox", name="Recording")).to_have_value(name)
        settle(page)
        page.get_by_role("combobox", name=self.named("Signal")).fill("Lines at")
        page.get_by_role("option", name=self.named("Lines at an angle")).click()
        expect(page.get_by_label("Angle")).to_be_visible()
        settle(page)
        sources_steps.drag(page, sources_steps.picture_on_screen(page), *BEHIND_VALVE)
        expect(page.get_by_text("Oval region")).to_be_visible()
        expect(page.locator(".dg-response")).to_have_attribute("data-subject", re.compile("region"))
        expect(page.get_by_text(re.compile("labels? would change"))).to_be_visible()
        self.see("yes above", "no below")
        settle(page)
        for side, value in (("yes", "2.4"), ("no", "1.4")):
            page.get_by_label(f"Threshold for {side}").fill(self.typed(value))
            page.keyboard.press("Enter")
        page.get_by_label(self.named("Name"), exact=True).fill(self.typed("upright leaflet"))
        page.keyboard.press("Enter")
        expect(page.get_by_role("group", name="Timeline")).to_contain_text("upright leaflet")
        self.look("builder")
        self.named("Save and run")
        sources_steps.save(page)
        sources_steps.show_view(page, self.named("Overview"))
        expect(page.get_by_role("row", name="upright leaflet")).to_contain_text("above 2.4")

    def teach(self):
        self.open("Review")
        reviewing.learned(self.page)
        with self.page.expect_response("**/review/queue"):
            self.press("Start with “Teach the most”")
        self.label_loops(self.learning)
        self.see("Your labels")

    def check(self):
        self.see("Watch next")
        with self.page.expect_response("**/review/queue"):
            self.page.get_by_label("Queue").select_option(label=self.named("Random sample"))
        self.label_loops()
        self.open("Evaluate")
        self.see("Dugong", "Rules alone", "F1")
        row = self.page.get_by_role("row", name=re.compile("^Dugong")).first
        heads = self.page.get_by_role("columnheader").all_inner_texts()
        self.f1 = float(row.locator("> *").nth(heads.index("F1")).inner_text().split()[0])
        self.look("evaluate")
        self.page.get_by_role("tab", name=self.named("Learning curve")).click()
        advice = re.compile("Keep labelling|levelled off|beats guessing")
        expect(self.page.get_by_role("heading", name=advice)).to_be_visible()
        self.see("Mistakes")

    def take_the_results(self):
        self.open("Results")
        self.see("Patients affected", "Share of time", "95% interval")
        self.look("results")
        self.open("Export")
        with self.page.expect_download() as started:
            self.page.get_by_role("link", name=self.named("episodes.csv")).click()
        with started.value.path().open(encoding="utf-8-sig", newline="") as file:
            self.episodes = list(csv.DictReader(file))

    @contextmanager
    def learning(self):
        """Wait until the learner has taken in the labels, and has chosen the next loop afresh."""
        with self.page.expect_request_finished(lambda request: "review/queue" in request.url):
            yield
            reviewing.learned(self.page)

    def label_loops(self, after_each=nullcontext):
        """Label as many loops from the open queue as the step says."""
        page, [count] = self.page, re.findall(r"Label (\d+) loops", self.text)
        current = page.get_by_role("region", name="Watch next").locator("[aria-current=true]")
        for number in range(round(int(count) * self.share)):
            if number:
                reviewing.press(page, "n")
            expect(current).to_have_text(re.compile(r"^echo"))  # One that is done has a tick.
            name = current.get_attribute("title")
            reviewing.showing(page, name)
            for start, stop in self.leaks[name]:
                self.seek(start)
                reviewing.press(page, "i")
                self.seek(stop - 1)
                reviewing.press(page, "o 1")
            with after_each():
                reviewing.press(page, "r")
                expect(current).to_contain_text("✓")
                reviewing.saved(page)

    def seek(self, frame):
        reviewing.frame_box(self.page).fill(str(frame))
        self.page.keyboard.press("Enter")
        reviewing.at_frame(self.page, frame)
