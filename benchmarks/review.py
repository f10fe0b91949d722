"""How fast the Review and Prior screens answer, in Chromium, on large generated projects.

python -m benchmarks.review [--projects FOLDER] [--only PART] [--against CHECKOUT]

It needs Playwright, and Snorkel from benchmarks/requirements.txt.
Building the projects takes most of the first run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from playwright.sync_api import Browser, Page

from benchmarks.label_model.peers import snorkel
from benchmarks.large_project import RATE, draw_truth, large_project
from dugong_core.data import runs
from dugong_core.project import Project
from tests.browser.driver import chromium, new_page, running_app
from tests.browser.reviewing import frame_box

ROUNDS, MOVES_A_ROUND = 5, 12
PLAY_SECONDS = 10
PARTS = ("slider", "label", "cpu", "open", "play")
LABELLED, STRETCH_FRAMES = 36, 250

# The app, but a preview answers with labels that were computed before it was asked for.
WITHOUT_MODEL = """
import itertools, sys
from dugong_core.cli import main
from dugong_core.project import Project
from dugong_core.web import prior as calls
project = Project.open(sys.argv[1])
answers = itertools.cycle([
    calls.preview(project, project.recordings[0].id, {"name": "prevalence", "value": share})
    for share in (0.1, 0.2)
])
calls.CALLS["preview"] = lambda *_, **__: next(answers)
main()
"""

# This runs in any version of Dugong.
LABELLED_PROJECT = """
import json, pathlib, sys
from benchmarks.large_project import large_project
project = large_project(pathlib.Path(sys.argv[1]))
for mark in [] if project.expert.marks else json.load(sys.stdin):
    project.expert.label_span(project.recordings[mark[0]].name, *mark[1:])
project.expert.label_span(project.recordings[0].name, 0, 1, -1)  # A stopped run may leave one.
"""

# The server's own work, in milliseconds of CPU, which a busy machine distorts less.
CPU_TIMES = """
import importlib, json, statistics, sys, time, uuid
from dugong_core.project import Project
def calls(screen):
    module = importlib.import_module(f"dugong_core.web.{screen}")
    return getattr(module, "CALLS", 0) or importlib.import_module(".calls", module.__name__).CALLS
project, review, prior, times = Project.open(sys.argv[1]), calls("review"), calls("prior"), {}
def timed(name, *steps):
    began = time.process_time()
    json.dumps([step() for step in steps])
    times.setdefault(name, []).append(1000 * (time.process_time() - began))
first, _ = project.recordings[0].id, project.labels()
for turn in range(12):
    mark = {"start": 0, "stop": 1, "label": (1, -1)[turn % 2]}
    edit = lambda: review["edit"](project, str(uuid.uuid4()), first, "span", **mark)
    timed("a label, to the open recording", edit, lambda: review["labels"](project, first))
    if turn % 4 == 3:
        timed("a label, to the whole project", lambda: len(project.labels().labels))
for step in range(40):
    change = {"name": "prevalence", "value": 0.1 + step / 200}
    timed("a slider's move", lambda: prior["preview"](project, first, change))
print(json.dumps({name: statistics.median(own) for name, own in times.items()}))
"""

# Each clock stops once the browser has painted the frame in which the timeline's drawing changed.
PAINTED = """
  const plot = document.querySelector('[aria-label="Timeline"] .dg-plot');
  const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  const changed = () => new Promise(done => {
    const watcher = new MutationObserver(() => done(watcher.disconnect()));
    watcher.observe(plot, { childList: true });
  });
  const redrawn = () => changed().then(painted);
  const rest = () => new Promise(done => setTimeout(done, 150 + 17 * Math.random()));
  const times = [];
"""
SLIDE = f"""async (slider, positions) => {{ {PAINTED}
  for (const position of positions) {{
    const [began, finished] = [performance.now(), redrawn()];
    slider.value = position;
    slider.dispatchEvent(new Event("input"));
    await finished;
    times.push(performance.now() - began);
    await rest();
  }}
  return times;
}}"""
# A label pins the probability at the playhead, so the curve changes once the model has followed.
LABEL = f"""async (frame, [keys, waits]) => {{ {PAINTED}
  const curve = () => plot.querySelector('[data-name="line 1"]').getAttribute("d");
  const sign = document.querySelector('[aria-label="Learner"]');
  const learned = async () => {{ while (sign?.ariaBusy === "true") await painted(); }};
  await learned();
  for (const [key, code] of keys) {{
    await rest();
    const [began, before] = [performance.now(), curve()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key, code, bubbles: true }}));
    while (curve() === before) await changed();
    await painted();
    const shown = performance.now() - began;
    if (waits) await learned();
    times.push([shown, performance.now() - began]);
  }}
  await learned();
  return times;
}}"""
OPEN = f"""async (frame, keys) => {{ {PAINTED}
  for (const key of keys) {{
    const [began, finished] = [performance.now(), redrawn()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key, bubbles: true }}));
    await finished;
    while (frame.value === "") await painted();
    times.push(performance.now() - began);
    await rest();
  }}
  return times;
}}"""
PLAY = """async (frame, seconds) => {
  const numbers = new Set();
  let first = null;
  while (!first || performance.now() - first.at < 1000 * seconds) {
    await new Promise(requestAnimationFrame);
    first ??= { at: performance.now(), frame: frame.valueAsNumber };
    numbers.add(frame.value);
  }
  const elapsed = (performance.now() - first.at) / 1000;
  return [(frame.valueAsNumber - first.frame) / elapsed, (numbers.size - 1) / elapsed];
}"""

Row = tuple[str, str, str]


class App(NamedTuple):
    """An app is a project's folder, and the checkout of Dugong that serves it."""

    folder: Path
    checkout: Path = Path(__file__).parents[1]

    @property
    def process(self) -> dict[str, Any]:
        return {"cwd": self.checkout, "env": os.environ | {"PYTHONPATH": str(self.checkout)}}

    def labelled(self) -> "App":
        """Build 1,000,000 frames here, with simulated labels on a few dozen stretches."""
        marks = [
            (index, *map(int, run))
            for index in range(0, 50 * LABELLED, 50)
            for truth in [draw_truth(500, np.random.default_rng(index))]
            for run in zip(*runs(truth[-STRETCH_FRAMES:]), strict=True)
        ]
        shift = 500 - STRETCH_FRAMES
        marks = [(at, start + shift, stop + shift, label) for at, start, stop, label in marks]
        words = [sys.executable, "-c", LABELLED_PROJECT, str(self.folder)]
        subprocess.run(words, input=json.dumps(marks), text=True, check=True, **self.process)
        return self


@contextmanager
def screen(browser: Browser, app: App, name: str, model: bool = True) -> Iterator[Page]:
    """A screen, open on the project's first recording."""
    words = [sys.executable, "-c", WITHOUT_MODEL, str(app.folder), "--no-browser", "--port=0"]
    with running_app(app.folder, command=None if model else words, **app.process) as server:
        page = new_page(browser)
        page.goto(server.url(name))
        if name == "prior":
            page.get_by_text("Labels show").wait_for()
            page.get_by_label("Recording", exact=True).select_option(index=0)
        else:
            page.get_by_text("Neighbouring frames").wait_for()
            page.locator("[aria-current=true]").wait_for()
        page.wait_for_function("document.querySelector('video')?.readyState > 1")
        page.wait_for_timeout(1000)
        yield page
        page.context.close()


def in_turns(pages: Sequence[Page], measure: Callable[[Page, int], list[float]]) -> list[float]:
    """Each page's median, in milliseconds. Round 0 only warms up."""
    rounds = [[measure(page, turn) for page in pages] for turn in range(ROUNDS + 1)]
    return [median(t for times in own[1:] for t in times) for own in zip(*rounds, strict=True)]


def slider(browser: Browser, apps: Sequence[App]) -> list[Row]:
    def slide(page: Page, turn: int) -> list[float]:
        positions = [15 + turn * MOVES_A_ROUND + move for move in range(MOVES_A_ROUND)]
        return page.get_by_role("slider", name="Share of time").evaluate(SLIDE, positions)

    with ExitStack() as stack:
        shown = [(apps[0], False), *((app, True) for app in apps)]
        pages = [stack.enter_context(screen(browser, app, "prior", on)) for app, on in shown]
        floor, refit, *others = in_turns(pages, slide)
    peer = snorkel_ms(Project.open(apps[0].folder))
    return [
        ("Slider to repainted timeline", f"{refit:.0f} ms", _beside(refit, others)),
        ("The same with no model behind it", f"{floor:.0f} ms", f"ours is {refit / floor:.2f}×"),
        ("One Snorkel refit", f"{peer:,.0f} ms", f"{peer / refit:.0f}× ours"),
    ]


def labelling(browser: Browser, apps: Sequence[App]) -> list[Row]:
    """Label the frame at the playhead and erase it: waiting for the learner, and then not."""

    def timed(page: Page, pairs: int, waits: bool) -> list[list[float]]:
        return frame_box(page).evaluate(LABEL, [[("1", "Digit1"), ("x", "KeyX")] * pairs, waits])

    with ExitStack() as stack:
        pages = [stack.enter_context(screen(browser, app, "review")) for app in apps]
        busy, *others_busy = (np.median(timed(page, 10, False), axis=0)[0] for page in pages)
        rounds = [[timed(page, 1, True) for page in pages] for _ in range(3)]
    (shown, taught), *others = np.median(rounds, axis=(0, 2)).tolist()
    return [
        ("Label to repainted timeline", f"{shown:.0f} ms", _beside(shown, [o[0] for o in others])),
        ("The same while it learns", f"{busy:.0f} ms", _beside(busy, others_busy)),
        ("Label to the whole project relabelled", f"{taught:,.0f} ms", ""),
    ]


def cpu_times(apps: Sequence[App]) -> list[Row]:
    ours, *others = (
        json.loads(
            subprocess.check_output([sys.executable, "-c", CPU_TIMES, app.folder], **app.process)
        )
        for app in apps
    )
    return [
        (f"CPU for {name}", f"{spent:,.0f} ms", _beside(spent, [each[name] for each in others]))
        for name, spent in ours.items()
    ]


def _beside(ours: float, others: Sequence[float]) -> str:
    return "".join(f"{ours / other:.2f}× the other checkout's {other:.0f} ms" for other in others)


def snorkel_ms(project: Project) -> float:
    """The best of three, so that its import is left out."""
    matrix, shares = project.votes().on_frames().astype(int), np.array([0.88, 0.12])
    return 1000 * min(timeit.repeat(lambda: snorkel(matrix, shares), number=1, repeat=3))


def opening(browser: Browser, large: Project, small: Project) -> list[Row]:
    def visit(page: Page, turn: int) -> list[float]:
        return frame_box(page).evaluate(OPEN, ["np"[turn % 2]] * MOVES_A_ROUND)

    apps = App(large.folder), App(small.folder)
    with screen(browser, apps[0], "review") as one, screen(browser, apps[1], "review") as other:
        many, few = in_turns([one, other], visit)
    return [
        (
            f"Open a recording among {len(large.recordings):,}",
            f"{many:.0f} ms",
            f"{many / few:.2f}×",
        ),
        (f"Open a recording among {len(small.recordings)}", f"{few:.0f} ms", ""),
    ]


def playback(browser: Browser, project: Project) -> list[Row]:
    with screen(browser, App(project.folder), "review") as page:
        page.keyboard.press("Space")
        page.wait_for_timeout(500)
        pace, shown = frame_box(page).evaluate(PLAY, PLAY_SECONDS)
    what = f"Play {project.recordings[0].frames:,} frames at {RATE} a second"
    return [(what, f"{pace:.1f} a second", f"{shown:.1f} a second reach the screen")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=Path, help="keep the generated projects here")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--against", type=Path, help="also time this other checkout of Dugong")
    arguments = parser.parse_args()
    if arguments.only in (None, "slider") and not find_spec("snorkel"):
        parser.error("Snorkel is missing: pip install -r benchmarks/requirements.txt")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = (arguments.projects or Path(scratch)).resolve()

        def project(recordings: int, frames: int = 500) -> Project:
            return large_project(folder / f"{recordings}x{frames}", recordings, frames)

        apps = [App(folder / "2000x500")]
        if arguments.against:
            apps.append(App(folder / "other-2000x500", arguments.against.resolve()))
        parts = {
            "slider": lambda: slider(browser, [app.labelled() for app in apps]),
            "label": lambda: labelling(browser, [app.labelled() for app in apps]),
            "cpu": lambda: cpu_times([app.labelled() for app in apps]),
            "open": lambda: opening(browser, project(2000), project(20)),
            "play": lambda: playback(browser, project(1, 100_000)),
        }
        print("| what | measured | beside it |\n| --- | --- | --- |")
        for name in [arguments.only] if arguments.only else PARTS:
            for row in parts[name]():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
