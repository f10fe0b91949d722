"""Follow the tutorial on the whole demo, and photograph it: `python -m docs.screenshots`."""

import io
import os
import tempfile
from functools import partial
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect

from dugong_core.demo import write_demo
from tests.browser.driver import chromium, go_to, new_page, running_app, settle
from tests.browser.tutorial import Follower

IMAGES = Path(__file__).parent / "images"
LOOP = ("builder", "review", "evaluate", "results")
LOOP_SIZE, MS_A_PICTURE = (1024, 576), 3000
PROMISED_F1 = 85
SHOWN_HOME = {"HOME": "/home/you"}  # The empty path fields name it.


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DUGONG_HOME"] = folder
        project = write_demo(Path(folder) / "demo")
        with running_app(project.folder, env=SHOWN_HOME) as server, chromium() as browser:
            page = new_page(browser)
            page.goto(server.url())
            expect(page.get_by_text("The labels show")).to_be_visible()
            expect(page.get_by_text("Next step")).to_be_visible()
            photograph(page, "project")
            follower = Follower(page, project, partial(photograph, page))
            follower.follow()
            go_to(page, "Recordings")
            photograph(page, "recordings")
    first, *others = (
        Image.open(IMAGES / f"{name}.webp").resize(LOOP_SIZE, Image.Resampling.LANCZOS)
        for name in LOOP
    )
    first.save(IMAGES / "loop.webp", append_images=others, save_all=True, duration=MS_A_PICTURE)
    print(f"The tutorial ended with an F1 of {follower.f1}.")
    assert follower.f1 >= PROMISED_F1


def photograph(page: Page, name: str) -> None:
    settle(page)
    page.mouse.move(0, 0)
    page.wait_for_timeout(3000)  # Plots and overlays are drawn after the text.
    Image.open(io.BytesIO(page.screenshot())).save(IMAGES / f"{name}.webp", quality=88)


if __name__ == "__main__":
    main()
