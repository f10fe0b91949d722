"""Photograph the app on a fresh demo, into docs/images: `python -m docs.screenshots`."""

import os
import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect

from dugong_core.demo import write_demo
from tests.browser.driver import chromium, go_to, new_page, running_app
from tests.browser.reviewing import at_frame, open_review
from tests.browser.sources_steps import choose, drag, picture_on_screen, press

IMAGES = Path(__file__).parent / "images"
ATRIUM = (0.48, 0.59), (0.62, 0.73)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DUGONG_HOME"] = folder
        project = write_demo(Path(folder) / "demo")
        project.run()
        # Of the loops with colour Doppler, the frame on which the model is surest of a leak.
        doppler = [
            i for i, each in enumerate(project.recordings) if "colour" in each.metadata["mode"]
        ]
        index = max(doppler, key=lambda i: project.labels([i]).probabilities[:, 1].max())
        frame = int(project.labels([index]).probabilities[:, 1].argmax())

        with running_app(project.folder) as server, chromium() as browser:
            page = new_page(browser, "dark")
            open_review(page, server, project.recordings[index].name, frame)
            at_frame(page, frame)
            expect(page.get_by_text("Neighbouring frames")).to_be_visible()
            expect(page.locator("[aria-current=true]")).to_be_visible()
            page.screenshot(path=IMAGES / "review.png")

            go_to(page, "Prior")
            page.get_by_role("slider", name="Typical episode").press("ArrowRight")
            expect(page.get_by_text("The last change flipped")).to_be_visible()
            page.mouse.click(0, 700)
            page.screenshot(path=IMAGES / "prior.png")

            page = new_page(browser)
            page.goto(server.url())
            follow_tutorial(page, project.folder / "recordings", Path(folder) / "leaks")


def follow_tutorial(page: Page, videos: Path, folder: Path) -> None:
    """Its steps up to the first rule."""
    page.get_by_role("textbox", name="What are you looking for?").fill("leak")
    page.get_by_role("textbox", name="Folder for the project").fill(str(folder))
    press(page, "Create project")
    typed = page.get_by_label("Folder or file on this computer")
    typed.fill(str(videos))
    press(page, "Add recordings")
    expect(page.get_by_text("pixels").first).to_be_visible()
    typed.fill("valve-demo/recordings")
    page.wait_for_timeout(2000)
    page.screenshot(path=IMAGES / "recordings.png")

    go_to(page, "Sources")
    press(page, "From a region of the picture")
    choose(page, "Signal", "Colour share")
    choose(page, "Colour", "blue")
    drag(page, picture_on_screen(page), *ATRIUM)
    expect(page.get_by_text("Oval region")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("blue jet")
    page.keyboard.press("Enter")
    expect(page.get_by_text("would change")).to_be_visible()
    page.wait_for_timeout(4000)
    page.screenshot(path=IMAGES / "builder.png")


if __name__ == "__main__":
    main()
