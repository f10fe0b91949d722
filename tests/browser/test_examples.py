import re

import pytest
from playwright.sync_api import expect

from dugong_core.authoring.examples import examples_of
from dugong_core.sources.rules import from_python
from tests import lamps
from tests.browser.driver import at_rest, settle
from tests.browser.sources_steps import drag, picture_on_screen, press, save, show_view


def click(page, name):
    """Press a button of the examples, and wait until the screen has stopped changing."""
    settle(page)
    at_rest(page)
    page.get_by_role("button", name=name).first.click()


def test_a_source_from_an_example_and_one_from_labels_get_verdicts(page, serve, tmp_path):
    project = lamps.lamp_project(tmp_path)
    lamps.label_truly(project, ["dev", "dev", "dev", "dev", "test"])
    project.run()
    page.goto(serve(project.folder).url("sources"))
    click(page, "Propose rules")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"9\d% on unseen patients"))
    click(page, "Open rule")
    expect(page.get_by_label("Threshold for yes")).to_be_visible()
    expect(page.get_by_text("Tried on 5 recordings")).to_be_visible()
    save(page)

    click(page, "New source")
    expect(page.get_by_test_id("stPopoverBody")).to_be_visible()
    click(page, "Like this: from an example")
    expect(page.get_by_text("drag a box on it")).to_be_visible()
    expect(page.get_by_test_id("stPopoverBody")).to_be_hidden()
    settle(page)
    drag(page, picture_on_screen(page), lamps.LAMP[:2], lamps.LAMP[2:])
    expect(page.get_by_text("Only what lies in the box")).to_be_visible()
    page.get_by_role("spinbutton", name="Frame").fill("26")
    page.keyboard.press("Enter")
    press(page, "Like this")
    examples, matches = (
        page.get_by_role("list", name=name).get_by_role("listitem")
        for name in ("Examples", "Matches")
    )
    expect(matches).to_have_count(4)  # One of each clip, but the example's and the test patient's.
    expect(page.get_by_text("Tried on 5 recordings")).to_be_visible()
    expect(matches.first.get_by_role("button", name=re.compile("^Watch c[02]"))).to_be_visible()
    click(page, re.compile("^Wrong: c1"))
    expect(examples).to_have_count(2)
    expect(matches).to_have_count(3)
    expect(page.get_by_text("Tried on 5 recordings")).to_be_visible()
    save(page)

    show_view(page, "Overview")
    expect(page.get_by_role("row").filter(has_text="like_this")).to_contain_text("Good")
    expect(page.get_by_text("Coverage")).to_have_count(0)
    page.get_by_text("All figures").click()
    expect(page.get_by_text("Coverage")).to_be_visible()
    rule = from_python(project.source_files.texts()["like_this.py"])
    saved = project.measuring.examples.read(examples_of(rule))
    assert [each.is_like for each in saved.examples] == [True, False]
    assert saved.box == pytest.approx(lamps.LAMP, abs=0.01)
