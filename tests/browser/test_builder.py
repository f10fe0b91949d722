import re

import pytest
from playwright.sync_api import expect

from dugong_core.project import Project
from dugong_core.recordings import write_video
from dugong_core.sources.rules import from_python
from tests.browser.driver import at_rest, settle
from tests.browser.sources_steps import choose, picture_on_screen, press, save, tried
from tests.scans import scan


def pick(page, menu, item):
    page.get_by_role("button", name=re.compile(rf"^{menu}\b")).click()
    entry = page.get_by_role("menuitem", name=item, exact=True)
    expect(entry).to_be_visible()
    at_rest(page)
    entry.click()


def pull(page, dot, to):
    """Drag the first dot with this name to a place, in shares of the picture."""
    picture = picture_on_screen(page)
    place = page.locator(".dg-corner").filter(has_text=dot).first
    box = place.evaluate("(dot) => dot.getBoundingClientRect().toJSON()")
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    x, y = picture["x"] + to[0] * picture["width"], picture["y"] + to[1] * picture["height"]
    page.mouse.move(x, y, steps=3)
    page.mouse.up()


def test_a_rule_on_a_fan_and_a_polygon_with_no_code(page, serve, tmp_path):
    write_video(tmp_path / "scan.mp4", scan(0.5, -0.3, 0.4, streak=True), 10)
    project = Project.create(tmp_path / "project")
    project.add(tmp_path / "scan.mp4")
    page.goto(serve(project.folder).url("sources"))
    settle(page)
    press(page, "From a region of the picture")
    expect(page.get_by_text("In the whole project")).to_be_visible()
    settle(page)
    page.get_by_role("combobox", name="Signal").fill("Lines in")
    page.get_by_role("option", name="Lines in a fan").click()
    tried(page, "within='fan'")
    pull(page, "Top", (0.5, 0.5))  # Half way down the fan.
    tried(page, r"region=\(0.05, 0.[45]")

    pick(page, "Add", "A second condition")
    tried(page, "across")
    pick(page, "Shape", "Polygon")
    tried(page, "points=")
    pull(page, "Drag to add a corner", (0.5, 0.1))
    tried(page, r"region=\(0.3, 0.[01]")
    choose(page, "Joined by", "followed by")
    expect(page.get_by_label("Within (s)")).to_be_visible()
    tried(page, "points=")
    save(page)

    [rule] = map(from_python, project.source_files.texts().values())
    assert rule.measure.region == pytest.approx((0.05, 0.5, 0.95, 0.95), abs=0.03)
    assert (rule.second.link, len(rule.second.measure.points)) == ("then", 5)
    assert rule.second.measure.points[1] == pytest.approx((0.5, 0.1), abs=0.01)
