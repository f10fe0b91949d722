"""A double click on a slow computer does one thing, on the screens that Streamlit draws."""

import re

from playwright.sync_api import expect

from dugong_core import Project
from tests.browser.driver import at_rest, go_to, settle, slowed
from tests.exchange.study import write_study


def double_click(page, name, *, then):
    """The second half comes late, when `then` is on the page and the buttons may have moved."""
    button = page.get_by_role("button", name=name).first
    expect(button).to_be_enabled()
    settle(page)
    at_rest(page)
    button.hover()
    for click_count in (1, 2):
        with slowed(page):
            page.mouse.down(click_count=click_count)
            page.mouse.up(click_count=click_count)
        page.keyboard.press("Escape")  # A list may have moved under the pointer, and opened.
        expect(then).to_be_visible()
        settle(page)
    expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)


def use_recordings(page, project):
    folder = project.folder.parent
    for name in ("ages", "beds"):
        (folder / f"{name}.csv").write_text(f"file,{name}\nsmith00_0.csv,1\nsmith00_1.csv,2")
    project.catalog.attach_table(folder / "ages.csv")
    (folder / "note.txt").write_text("No murmur.")
    go_to(page, "Recordings")
    page.get_by_label("Folder or file on this computer").fill(str(folder / "note.txt"))
    double_click(page, "Add recordings", then=page.get_by_text("Added 1 recording"))
    project.catalog.remove(["note.txt"])
    table = page.get_by_test_id("stDataFrame")
    expect(table.get_by_role("button", name="Search", include_hidden=True)).to_be_attached()
    expect(table.get_by_role("button", name="Download", include_hidden=True)).to_have_count(0)

    page.get_by_role("tab", name="Metadata table").click()
    page.get_by_label("Path of a table").fill(str(folder / "beds.csv"))
    stops = page.get_by_role("button", name="Stop using this table")
    double_click(page, "Use this table", then=stops.nth(2))
    stops.nth(1).dblclick(delay=150)
    expect(stops).to_have_count(2)
    settle(page)
    assert len(project.catalog.contents.tables) == 2


def import_and_undo(page, project):
    project.expert.label_span("smith00_0.csv", 0, 5, 0)
    before, table = project.expert.marks, project.folder.parent / "labels.csv"
    rows = [f"smith{patient:02}_1.csv,2,6,freeze" for patient in range(6)]
    table.write_text("\n".join(["file,start_s,stop_s,label", *rows]))
    go_to(page, "Export")
    page.get_by_text("Import expert labels").click()
    page.locator("input[type=file]").set_input_files(table)
    double_click(page, re.compile("^Import$"), then=page.get_by_text("Imported 6 intervals"))
    assert project.expert.steps() == (2, 0)
    double_click(page, "Undo this import", then=page.get_by_text("The import was undone."))
    assert project.expert.marks == before
    project.expert.redo()


def evaluate_and_train(page, project):
    go_to(page, "Evaluate")
    page.get_by_role("tab", name="Dev and test patients").click()
    page.get_by_role("combobox", name="Test patients").click()
    page.get_by_role("option").filter(has_text="smith").first.click()
    page.keyboard.press("Escape")
    writes = project.database.revision("expert")
    double_click(page, "Save the split", then=page.get_by_text("3 test patients"))
    assert project.database.revision("expert") == writes + 1
    page.get_by_role("tab", name="Report").click()
    double_click(page, "Write the report", then=page.get_by_text("evaluation-report.html"))

    go_to(page, "Train")
    running = page.get_by_role("button", name="Cancel")
    double_click(page, "Train a model", then=running.or_(page.get_by_text("The model is ready")))


def use_the_project_screen(page, project):
    go_to(page, "Project")
    page.get_by_role("button", name="Change").click()
    page.get_by_role("textbox", name="one name a line").fill("background\nfrozen")
    at_rest(page)
    double_click(page, "Save", then=page.get_by_text("The labels show frozen"))
    assert project.settings.classes == ("background", "frozen")
    page.get_by_role("textbox", name="What are you looking for?").fill("fall")
    page.get_by_role("textbox", name="Folder for the project").fill("falls")
    double_click(page, "Create project", then=page.get_by_text("Dugong reads video"))


def test_a_double_click_saves_or_deletes_once(page, serve, tmp_path):
    write_study(tmp_path)
    project = Project.open(tmp_path / "project")
    home = {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    page.set_viewport_size({"width": 1366, "height": 1400})
    page.goto(serve(project.folder, env=home, cwd=tmp_path / "data").url())
    expect(page.get_by_role("button", name="Watch the votes")).to_be_visible()
    for steps in (use_recordings, import_and_undo, evaluate_and_train, use_the_project_screen):
        steps(page, project)
    assert [path.name for path in (tmp_path / "Dugong").iterdir()] == ["falls"]
