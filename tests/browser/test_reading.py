"""Two readers at once, several questions in one viewing, and labelling during playback."""

import base64
import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from dugong_core.web.reader import cookie_name
from tests.browser.driver import at_rest, new_page
from tests.browser.reviewing import frame_box, press, saved, showing
from tests.project.traces import FRAMES, start_afresh, write_traces

REPORT = "the zebra was limping"
PROGRAM_FILES = re.compile(r"/review\?|/static/|/dugong/assets/")
ANNS_EDGE = 30
FOUR_FRAMES_MARKED = """mark => {
  const [first, last] = mark.textContent.match(/\\d+/g);
  return last - first >= 3;
}"""


@pytest.fixture(scope="module")
def study(tmp_path_factory, shared_app):
    project = write_traces(tmp_path_factory.mktemp("study"))
    table = project.folder / "reports.csv"
    table.write_text("file,report\n" + "".join(f"t{at}.csv,{REPORT}\n" for at in range(6)))
    project.add(table)
    project.define_question("noisy", ["no", "yes"], whole=True)
    project.define_question("severity", ["none", "mild", "severe"], ordered=True, whole=True)
    project.readers.rename(0, "Ann")
    project.readers.add("Bob")
    project.run()
    return project, shared_app(project.folder)


def record(page):
    """Keep every response and websocket frame, apart from the program's own unchanging files."""
    sent = {"responses": [], "frames": []}

    def keep(route):
        response = route.fetch(max_redirects=0)
        sent["responses"].append(response.body())
        route.fulfill(response=response)

    page.route(lambda url: not PROGRAM_FILES.search(url), keep)
    page.on("websocket", lambda socket: socket.on("framereceived", sent["frames"].append))
    return sent


def hidden_things_in(sent):
    signs = {
        "model": rb'"probability"|"threshold"',
        "votes": rb"high_[xyz]",
        "report": REPORT.encode(),
        "other reader": re.escape(base64.b64encode(np.array([0, ANNS_EDGE], "<i4").tobytes())),
    }
    return {
        (thing, way)
        for way, messages in sent.items()
        for thing, sign in signs.items()
        if any(re.search(sign, message) for message in messages)
    }


def return_as(page, study, reader, **query):
    """Open Review in a browser that has named its reader before."""
    project, server = study
    cookie = {"name": cookie_name(project), "value": str(project.readers.id_of(reader))}
    page.context.add_cookies([cookie | {"url": f"http://127.0.0.1:{server.port}"}])
    page.goto(server.url("review", **query))


def own_spans(project, reader, name):
    return [mark[:3] for mark in project.expert.by(reader).of(name).spans]


def test_two_readers_read_blind_and_their_disagreement_is_settled(page, browser, study, tmp_path):
    project, server = start_afresh(study[0]), study[1]
    project.readers.assign(["Ann", "Bob"], ["t3.csv", "t0.csv"])
    ann, bob = new_page(browser), page
    sent = record(bob)
    bob.goto(server.url("review"))
    bob.get_by_role("button", name="Bob", exact=True).click()
    return_as(ann, study, "Ann")
    for tab, reader in ((ann, "Ann"), (bob, "Bob")):
        expect(tab.get_by_role("button", name=f"Reading as {reader}")).to_be_visible()
        showing(tab, "t3.csv")
        expect(tab.get_by_role("checkbox", name="Blind")).to_be_checked()
    press(ann, 3 * "Shift+ArrowRight " + "i End o 1 r")
    press(bob, 4 * "Shift+ArrowRight " + "i End o 1 r")
    for tab in (ann, bob):
        press(tab, "n Shift+0")
    press(bob, "Shift+1")
    saved(bob)
    press(ann, "z y")
    saved(ann)
    assert project.expert.by("Bob").of("t0.csv").somewhere == 1
    press(bob, "z p e a")
    showing(bob, "t3.csv")
    expect(bob.get_by_role("alert")).to_have_text("The model and the votes are hidden.")
    expect(bob.get_by_role("region", name="Watch next")).to_contain_text("2 of 2 done")
    assert own_spans(project, "Ann", "t3.csv") == [(0, ANNS_EDGE, 0), (ANNS_EDGE, FRAMES, 1)]
    assert own_spans(project, "Bob", "t3.csv") == [(0, 40, 0), (40, FRAMES, 1)]
    assert all(mark.blind for marks in project.expert.marks.values() for mark in marks.spans)

    gallery = bob.get_by_role("dialog")
    press(bob, "g")
    expect(gallery.get_by_role("button", name="t3.csv")).to_be_visible()
    at_rest(bob)
    gallery.get_by_role("button", name="t3.csv").click()
    expect(gallery).to_be_hidden()
    assert sent["frames"]
    assert any(b'"Your labels"' in response for response in sent["responses"])
    assert hidden_things_in(sent) == set()

    ann.get_by_label("Queue").select_option("disagreements")
    said = ann.get_by_role("region", name="What the readers say").locator(".dg-said")
    expect(said).to_have_text([re.compile("^Ann<b>x"), re.compile("^Bobbackground")])
    expect(ann.get_by_role("status", name="Marked frames")).to_have_text("Settle frames 30–39:")
    press(ann, "1")
    expect(ann.get_by_role("alert")).to_have_text("No disagreement is open.")
    saved(ann)
    ann.context.close()
    assert own_spans(project, "Bob", "t3.csv") == [(0, 40, 0), (40, FRAMES, 1)]
    project.exchange.export(tmp_path / "out")
    with next((tmp_path / "out").rglob("frames.csv")).open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["recording"] == "t3.csv"]
    assert [row["label"] for row in rows] == ["0"] * ANNS_EDGE + ["1"] * (FRAMES - ANNS_EDGE)
    assert {row["basis"] for row in rows} == {"expert"}

    # The same check finds each of those things once the reader is no longer blind.
    bob.get_by_role("checkbox", name="Blind").click()
    expect(bob.get_by_role("group", name="Timeline")).to_contain_text("high_x")
    press(bob, "g")
    expect(gallery.get_by_role("button", name="t3.csv")).to_be_visible()
    at_rest(bob)
    gallery.get_by_role("combobox", name="Sort by").fill("report")
    bob.get_by_role("option", name="report").click()
    expect(gallery).to_contain_text(REPORT)
    assert hidden_things_in(sent) == {
        *((thing, "responses") for thing in ("model", "votes", "other reader")),
        *((thing, "frames") for thing in ("model", "report")),
    }
    bob.unroute_all(behavior="ignoreErrors")


def test_a_held_key_labels_what_plays_and_one_key_answers_each_whole_question(page, study):
    project = start_afresh(study[0])
    for assignment in project.readers.assignments():
        project.readers.withdraw(assignment.id)
    return_as(page, study, "Bob", recording="t1.csv", frame=4)
    showing(page, "t1.csv")
    marked = page.get_by_role("status", name="Marked frames")

    def hold(key):
        """Hold a key until four frames are marked, which takes at least half a second."""
        page.keyboard.down(key)
        page.keyboard.down(key)  # It repeats.
        page.wait_for_function(FOUR_FRAMES_MARKED, arg=marked.element_handle())

    press(page, "Space")
    hold("1")
    page.keyboard.up("1")
    hold("u")
    page.evaluate("dispatchEvent(new Event('blur'))")
    saved(page)
    first, second = own_spans(project, "Bob", "t1.csv")
    expect(marked).to_have_text(re.compile(r"Label frame \d+:"))
    page.wait_for_function(
        "([box, stop]) => box.value > stop", arg=[frame_box(page).element_handle(), second[1]]
    )
    page.keyboard.up("u")
    press(page, "Space z")
    saved(page)
    assert (first[2], second[2]) == (1, -2)
    assert min(stop - start for start, stop, _ in (first, second)) >= 3
    assert [span[::2] for span in own_spans(project, "Bob", "t1.csv")] == [first[::2]]

    press(page, "q 1 2 q 0 1")
    showing(page, "t3.csv")
    press(page, "z")
    showing(page, "t2.csv")
    expect(page.get_by_role("button", name="Answer severity")).to_have_attribute(
        "aria-pressed", "true"
    )
    press(page, "0")
    showing(page, "t3.csv")
    saved(page)
    answers = [
        project.for_question(question).expert.by("Bob").of(name).highest()
        for name in ("t1.csv", "t2.csv")
        for question in ("noisy", "severity")
    ]
    assert answers == [1, 2, 0, 0]
    assert not any(each.expert.by("Ann").marks for each in project.each_question())
