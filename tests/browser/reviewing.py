"""Driving the Review and Prior screens."""

import base64
import io
import re

from PIL import Image
from playwright.sync_api import expect

from tests.browser.driver import PATIENCE_MS
from tests.clips import frame_number

_PICTURE = """() => {
  const video = document.querySelector("video");
  const box = video.getBoundingClientRect();
  const scale = Math.min(box.width / video.videoWidth, box.height / video.videoHeight);
  const [width, height] = [video.videoWidth * scale, video.videoHeight * scale];
  const [x, y] = [box.x + (box.width - width) / 2, box.y + (box.height - height) / 2];
  return { x, y: y + height / 4 - 2, width, height: 4, scale: 1 };
}"""
_POINT = """(timeline, [title, share]) => {
  const name = timeline.querySelector(`.dg-names [title="${title}"]`).getBoundingClientRect();
  const track = timeline.querySelector(".dg-track").getBoundingClientRect();
  return [track.x + share * track.width, name.y + name.height / 2];
}"""


def intercept(page, call):
    """A list of handlers. Each takes one of the coming requests for `call`; the rest go through.

    Use it before the page loads. Chromium lets a request slip past a route that has just been
    added, and can leave one hanging when a route is removed.
    """
    handlers = []
    page.route(f"**/{call}", lambda route: handlers.pop(0)(route) if handlers else route.fallback())
    return handlers


def wait_for_one(page, held):
    for _ in range(PATIENCE_MS // 20):
        if held:
            return
        page.wait_for_timeout(20)
    raise AssertionError("the page made no such request")


def frame_box(page):
    return page.get_by_role("spinbutton", name="Frame")


def at_frame(page, frame):
    shown = "frame => document.querySelector('[aria-label=Frame]')?.value === frame"
    page.wait_for_function(shown, arg=str(frame))


def showing(page, name):
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    expect(frame_box(page)).not_to_have_value("")


def open_review(page, server, name, frame=0):
    page.goto(server.url("review", recording=name, frame=frame))
    showing(page, name)


def number_on_screen(page):
    """Read a numbered clip's bars from a screenshot."""
    # Playwright's own screenshots take three times as long.
    browser = page.context.new_cdp_session(page)
    shot = browser.send("Page.captureScreenshot", {"clip": page.evaluate(_PICTURE)})
    browser.detach()
    return frame_number(Image.open(io.BytesIO(base64.b64decode(shot["data"]))).convert("L"))


def press(page, keys):
    """Keys with spaces between them, as fast as the browser takes them."""
    for key in keys.split():
        page.keyboard.press(key)


def saved(page):
    expect(page.get_by_role("status", name="Saving")).to_have_text("✓ Saved")


def learned(page):
    """Wait until the screen shows what every edit has taught. Returns the learner's sign."""
    saved(page)
    sign = page.get_by_role("status", name="Learner")
    expect(sign).to_have_attribute("aria-busy", "false")
    return sign


def on_lane(page, title, share):
    """The point so far along a lane of the timeline."""
    return page.get_by_role("group", name="Timeline").evaluate(_POINT, [title, share])


def drawn(page, name):
    """The x and y of the points of the timeline's path of that name, such as "line 1"."""
    path = page.get_by_role("group", name="Timeline").locator(f'path[data-name="{name}"]')
    numbers = [float(each) for each in re.findall(r"[-\d.]+", path.get_attribute("d"))]
    return numbers[::2], numbers[1::2]
