"""Two projects in two tabs, on a slow computer: a label reaches only the project on show."""

import shutil
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from dugong_core import Project
from dugong_core.project import user
from tests.browser.driver import go_to, settle, slowed
from tests.browser.reviewing import open_review, press, saved, showing
from tests.project.traces import spans_of, write_traces

WATCH_FOR_A_DIALOG = """() => new MutationObserver(() => {
  window.asked ||= Boolean(document.querySelector("[role=dialog]"));
}).observe(document.body, { childList: true, subtree: true })"""


def key_in(page):
    return parse_qs(urlsplit(page.url).query)["project"][0]


def is_in(page, name):
    expect(page.locator(".dugong-project")).to_have_text(name)


def test_each_tab_keeps_its_project_through_reloads_screens_and_a_restart(page, serve, tmp_path):
    first = write_traces(tmp_path / "ward" / "study")
    second = Project.open(shutil.copytree(first.folder, tmp_path / "copy" / "study"))
    second.trust()
    home = {"DUGONG_HOME": str(shutil.copytree(user.home(), tmp_path / "home"))}
    server = serve(first.folder, env=home)
    open_review(page, server, "t0.csv")

    other = page.context.new_page()
    open_review(other, server, "t0.csv")
    step_in_first = other.evaluate("navigation.currentEntry.key")
    go_to(other, "Project")
    other.get_by_role("tab", name="Open a project").click()
    other.get_by_role("textbox", name="Folder of the project").fill(str(second.folder))
    other.get_by_role("button", name="Open project").dblclick()
    is_in(other, "study (copy)")
    settle(other)
    go_to(other, "Review")
    other.get_by_role("button", name="t0.csv").click()
    showing(other, "t0.csv")
    assert key_in(page) != key_in(other)

    go_to(page, "Prior")
    with page.context.expect_page() as opened:
        page.get_by_test_id("stTopNavLink").filter(has_text="Export").first.click(button="middle")
    is_in(opened.value, "study (ward)")
    opened.value.close()
    page.go_back()
    showing(page, "t0.csv")
    page.reload()
    showing(page, "t0.csv")
    is_in(page, "study (ward)")
    with slowed(page):
        press(page, "1")
        saved(page)

    page.evaluate(WATCH_FOR_A_DIALOG)
    server.kill()
    expect(page.get_by_text("Dugong has stopped")).to_be_visible()
    page.wait_for_function("window.asked")
    press(page, "ArrowRight u")
    expect(page.get_by_role("status", name="Saving")).to_contain_text("1 not saved yet")
    expect(page.get_by_role("dialog")).to_have_count(0)

    server = serve(port=server.port, env=home)
    saved(page)
    for tab in (page, other):
        tab.reload()
        showing(tab, "t0.csv")
    with slowed(page):
        press(page, "End 1")
        press(other, "End 0")
        saved(page)
        saved(other)
    assert spans_of(first, "t0.csv") == [(0, 1, 1), (1, 2, -2), (79, 80, 1)]
    assert spans_of(second, "t0.csv") == [(79, 80, 0)]

    other.evaluate("step => { navigation.traverseTo(step); }", step_in_first)
    is_in(other, "study (ward)")
    showing(other, "t0.csv")
    press(other, "End x")
    saved(other)
    assert spans_of(first, "t0.csv") == [(0, 1, 1), (1, 2, -2)]
    assert spans_of(second, "t0.csv") == [(79, 80, 0)]

    other.goto(server.url("export"))  # With no project named, the app started on the last one used.
    is_in(other, "study (ward)")


def test_an_address_does_not_lead_to_the_project_that_took_its_folder(page, serve, tmp_path):
    folder = Project.create(tmp_path / "taken").folder
    page.goto(serve(folder).url("recordings"))
    is_in(page, "taken")
    settle(page)
    (folder / "dugong.toml").unlink()
    Project.create(folder)
    for _ in range(2):
        page.reload()
        expect(page.get_by_text("has been moved, deleted or replaced")).to_be_visible()
        expect(page.get_by_role("tab", name="Open a project")).to_be_visible()
