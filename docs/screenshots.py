"""Photograph the app on a fresh demo, into docs/images: `python -m docs.screenshots`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from dugong_core.demo import write_demo
from tests.browser.driver import chromium, go_to, new_page, running_app
from tests.browser.reviewing import at_frame, open_review

IMAGES = Path(__file__).parent / "images"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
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


if __name__ == "__main__":
    main()
