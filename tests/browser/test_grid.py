"""A page of clips is labelled with a key for each exception."""

from playwright.sync_api import expect

from dugong_core.project import Project
from dugong_core.recordings import write_video
from tests import lamps
from tests.browser.grid_steps import answers, glance
from tests.browser.reviewing import open_review, press, saved


def test_exceptions_are_marked_and_the_page_is_accepted_undone_and_filtered(page, serve, tmp_path):
    project = Project.create(tmp_path / "project", ("dark", "lit"), whole=True)
    names = [f"c{index:02}.mp4" for index in range(27)]
    for index, name in enumerate(names):
        write_video(tmp_path / name, [lamps.picture(index, frame) for frame in range(10)], 25)
    project.add([tmp_path / name for name in names])
    project.run()

    def labelled():
        saved_sign = page.get_by_role("region", name="Grid")
        saved(saved_sign)
        return {name: marks.highest() for name, marks in project.expert.marks.items()}

    open_review(page, serve(project.folder), names[0])
    press(page, "v")
    glance(page, 24)
    page.wait_for_function("[...document.querySelectorAll('.dg-tile video')].every(v => !v.paused)")
    press(page, "b x d ? e Backspace Enter Enter")
    expect(answers(page)).to_have_count(3)
    wanted = dict.fromkeys(names[:24], 0) | {names[1]: 1, names[23]: 1, names[3]: -1}
    del wanted[names[4]]
    assert labelled() == wanted
    assert project.expert.steps() == (1, 0)

    press(page, "z")
    expect(answers(page)).to_have_count(24)
    expect(answers(page).nth(1)).to_have_text("lit")
    assert labelled() == {}
    press(page, "Escape")
    expect(page.get_by_text("This page is not saved")).to_be_visible()
    press(page, "Escape g")
    page.get_by_label("Search").fill("c2")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Label these 7 in a grid").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    glance(page, 7)
    press(page, "Shift+1 a Enter")
    expect(page.get_by_text("Nothing is left to answer here")).to_be_visible()
    assert labelled() == dict.fromkeys(names[20:], 1) | {names[20]: 0}
