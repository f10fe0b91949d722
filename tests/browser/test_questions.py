from playwright.sync_api import expect

from tests.browser.driver import at_rest, go_to
from tests.project.traces import write_traces


def test_a_tab_works_on_the_question_in_its_address_and_no_other(page, serve, tmp_path):
    project = write_traces(tmp_path, ("background", "fall"))
    page.goto(serve(project.folder).url())
    switch = page.get_by_role("combobox", name="Question", exact=True)
    expect(page.get_by_role("button", name="Watch the votes")).to_be_visible()
    expect(switch).to_have_count(0)

    page.get_by_role("button", name="Add a question").click()
    page.get_by_role("textbox", name="What do you want to label?").fill("<b>gait</b>")
    at_rest(page)
    page.get_by_text("It is a score").click()
    expect(page.get_by_role("textbox", name="Its grades")).to_be_visible()
    at_rest(page)
    page.get_by_role("button", name="Add it").click()
    expect(switch).to_have_value("1")
    score = project.for_question("<b>gait</b>")
    assert (score.settings.ordered, score.settings.whole) == (True, True)

    go_to(page, "Sources")
    expect(page.get_by_text("No sources yet")).to_be_visible()
    assert "question=1" in page.url
    stale = page.url
    switch.select_option(label="fall")
    expect(page.get_by_text("high_x").first).to_be_visible()

    go_to(page, "Export")
    expect(
        page.get_by_text("Left out, with no source and no label yet: <b>gait</b>")
    ).to_be_visible()
    page.get_by_text("Import expert labels").click()
    expect(page.get_by_text("This imports into fall")).to_be_visible()
    switch.select_option(label="<b>gait</b>")
    expect(page.get_by_text("This imports into <b>gait</b>")).to_be_visible()

    project.question_editor.remove(score.question_id)
    page.goto(stale)
    expect(page.get_by_text("has been removed")).to_be_visible()
    page.get_by_role("button", name="Go to fall").click()
    expect(page.get_by_text("high_x").first).to_be_visible()
