"""What a user does on the Sources screen."""

import re

from playwright.sync_api import expect

from tests.browser.driver import at_rest, settle, slowed


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def resting_button(page, name):
    button = page.get_by_role("button", name=name, exact=True).filter(visible=True).last
    expect(button).to_be_visible()
    at_rest(page)
    return button


def press_twice(page, name):
    """A double click, slow enough that the screen may change between its two halves."""
    button = resting_button(page, name)
    with slowed(page):
        button.dblclick(delay=100)


def press_after_a_miss(page, name):
    """A double click of which only the second half meets the button, as if it had slid there."""
    button = resting_button(page, name)
    page.get_by_role("heading", name="Sources", exact=True).click()
    button.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def note_timers(page):
    """Call before the page loads, for `press_as_timers_fire`."""
    page.add_init_script("""const start = setInterval;
        window.timed = [];
        window.setInterval = (work, ms) => (timed.push(work), start(work, ms));""")


def press_as_timers_fire(page, name):
    """A busy browser sends a click late, so a fragment's timed run reports the same click first."""
    page.get_by_role("button", name=name, exact=True).evaluate("""(button) => {
        button.click();
        timed.forEach((work) => work());
        for (const end = Date.now() + 500; Date.now() < end; );
    }""")


def show_view(page, name):
    page.get_by_role("radio", name=name, exact=True).click()


def editor(page):
    return page.get_by_role("textbox", name="Source code")


def start_source(page, kind):
    """`kind` is a button of the New source menu."""
    page.get_by_role("button", name="New source").click()
    page.get_by_test_id("stPopoverBody").get_by_role("button", name=kind, exact=True).click()
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    expect(page.get_by_test_id("stPopoverBody")).to_be_hidden()
    settle(page)


def save(page):
    press(page, "Save and run")
    expect(page.get_by_text("Saved", exact=True).first).to_be_visible()
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    settle(page)


def tried(page, signal):
    """Wait until the rule's trial is over, and the picture shows a measure that holds `signal`."""
    expect(page.locator(".dg-response")).to_have_attribute("data-subject", re.compile(signal))
    # While the form is redrawn in another layout, its old chart is still on the page.
    expect(page.get_by_label("Threshold for yes").filter(visible=True)).to_have_count(1)
    expect(page.get_by_text("In the whole project")).to_be_visible()
    settle(page)


def write_source(page, code):
    """Type `code` into a new file, and save it."""
    start_source(page, "Frame source")
    expect(editor(page)).to_contain_text("my_frames")
    editor(page).fill(code)
    save(page)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def drag(page, box, start, end):
    """Between two places, given as shares of the `box` on the screen."""
    points = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)]
    page.mouse.move(*points[0])
    page.mouse.down()
    page.mouse.move(*points[1], steps=3)
    page.mouse.up()


def picture_on_screen(page):
    """Where the video's own pixels are, worked out without the layer that takes the drag."""
    page.wait_for_function("document.querySelector('video')?.videoWidth > 0")
    expect(page.get_by_role("img", name="Drag to draw a region")).to_be_visible()
    return page.locator("video").evaluate("""(video) => {
        const { x, y, width, height } = video.getBoundingClientRect();
        const scale = Math.min(width / video.videoWidth, height / video.videoHeight);
        const [w, h] = [scale * video.videoWidth, scale * video.videoHeight];
        return { x: x + (width - w) / 2, y: y + (height - h) / 2, width: w, height: h };
    }""")
