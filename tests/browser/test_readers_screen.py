from playwright.sync_api import expect

from dugong_core import Project
from tests.browser.driver import at_rest, settle


def test_a_second_reader_is_added_assigned_and_compared(page, serve, tmp_path):
    project = Project.create(tmp_path / "project")
    for number in range(3):
        (tmp_path / f"{number}.csv").write_text(f"time_s,x\n0,{number}\n0.25,1\n0.5,2\n0.75,3\n")
    project.add(tmp_path.glob("*.csv"))
    page.goto(serve(project.folder).url())
    page.get_by_role("link", name="Add a second reader").click()
    expect(page.get_by_text("Once two readers have labelled")).to_be_visible()
    settle(page)
    page.get_by_role("textbox", name="Add a reader").fill("*Ann*")
    page.get_by_role("button", name="Add a reader").click()
    expect(page.get_by_role("button", name="Rename")).to_have_count(2)
    settle(page)
    at_rest(page)
    page.get_by_role("button", name="Assign", exact=True).click()
    expect(page.get_by_text("*Ann*: 0 of 3 recordings (random, to read blind)")).to_be_visible()

    for reader, labels in (("First reader", (0, 1, 1)), ("*Ann*", (0, 1, 0))):
        for recording, label in zip(project.recordings, labels, strict=True):
            project.expert.by(reader).label_span(recording.name, 0, recording.frames, label)
    page.reload()
    expect(page.get_by_text("*Ann*: 3 of 3 recordings")).to_be_visible()
    expect(page.get_by_role("row", name="First reader and *Ann*")).to_contain_text("0.40")
    expect(page.get_by_text("1 open disagreement on 1 recording")).to_be_visible()
