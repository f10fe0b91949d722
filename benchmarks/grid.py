"""How the grid plays 24 lung ultrasound clips in Chromium, and how soon its next page is there.

python -m benchmarks.grid --data FOLDER [--screenshot FILE]
"""

import argparse
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page

from dugong_core.project import Project
from tests.browser.driver import chromium, new_page, running_app
from tests.browser.grid_steps import glance
from tests.browser.reviewing import open_review, press

TILES, PAGES = 24, 3
WATCH_SECONDS = 8
EXCEPTIONS = "c k t"

QUALITY = """() => [...document.querySelectorAll(".dg-tile video")]
    .map((video) => video.getVideoPlaybackQuality())
    .map((each) => each.totalVideoFrames - each.droppedVideoFrames)"""
# From Enter until every tile of the next page has a picture, in the browser's own time.
NEXT_PAGE = """async () => {
    const videos = () => [...document.querySelectorAll(".dg-tile video")];
    const [old, start] = [videos()[0], performance.now()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
    const isNew = () => videos().length && videos()[0] !== old;
    do await new Promise(requestAnimationFrame);
    while (!isNew() || videos().some((video) => video.readyState < 2));
    return performance.now() - start;
}"""


def frames_a_second(page: Page) -> list[float]:
    """Return how many frames each tile shows in a second."""
    before, start = page.evaluate(QUALITY), time.perf_counter()
    page.wait_for_timeout(1000 * WATCH_SECONDS)
    after, seconds = page.evaluate(QUALITY), time.perf_counter() - start
    return [(new - old) / seconds for old, new in zip(before, after, strict=True)]


def measure(page: Page, project: Project, screenshot: Path | None) -> None:
    start = time.perf_counter()
    press(page, "v")
    glance(page, TILES)
    print(f"First page, with nothing cached: {time.perf_counter() - start:.1f} s")
    rate = project.recordings[0].frame_rate
    for number in range(1, PAGES):
        for moment in ("while the next is prepared", "afterwards"):
            shown = frames_a_second(page)
            mean = sum(shown) / len(shown)
            print(f"Page {number}, {moment}: {mean:.1f} of {rate:g} frames a second", end="")
            print(f", and {min(shown):.1f} on the slowest tile")
        press(page, EXCEPTIONS)
        if screenshot:
            page.screenshot(path=screenshot)
        print(f"The next page is on screen after {page.evaluate(NEXT_PAGE):.0f} ms")
        glance(page, TILES)
    found = sum(marks.highest() > 0 for marks in project.expert.marks.values())
    keys = (len(EXCEPTIONS.split()) + 1) * (PAGES - 1)
    print(f"{keys} keys labelled {len(project.expert.marks)} clips, {found} with the finding")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--screenshot", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = Project.create(folder, ("none", "B-lines"), whole=True)
        project.add(sorted((arguments.data / "blues" / "videos").glob("*.mp4"))[: TILES * PAGES])
        project.run()
        with running_app(project.folder) as server, chromium() as browser:
            page = new_page(browser)
            open_review(page, server, project.recordings[0].name)
            page.get_by_role("checkbox", name="Blind").check()
            page.get_by_role("region", name="Blind reading").wait_for()
            measure(page, project, arguments.screenshot)


if __name__ == "__main__":
    main()
