import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from dugong_core.project import Project
from dugong_core.sources.rules import (
    ColumnRule,
    Measure,
    SignalRule,
    Thresholds,
    WordRule,
    from_python,
    to_python,
)
from tests import lamps
from tests.browser.driver import go_to, settle, slowed
from tests.browser.sources_steps import (
    choose,
    drag,
    editor,
    note_timers,
    picture_on_screen,
    press,
    press_after_a_miss,
    press_as_timers_fire,
    press_twice,
    save,
    show_view,
    start_source,
    tried,
    write_source,
)
from tests.clips import Clip

LIT = lamps.frame_source("glow", "lit")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = lamps.lamp_project(tmp_path_factory.mktemp("sources"), clips=4)
    lamps.label_truly(project, ["dev", "dev"])
    return project


@pytest.fixture
def project(study):
    """With one source, and no drafts."""
    project = study
    files = project.source_files
    files.change({**dict.fromkeys(files.texts()), "glow.py": LIT}, files.texts())
    for name in files.drafted():
        files.drop_draft(name, files.draft(name).text)
    for name in project.snapshots.times():
        project.snapshots.delete(name)
    project.update_settings(disabled=(), dependencies=())
    project.run()
    return project


@pytest.fixture
def visit(serve, project, page):
    def visit(tab=page, **query):
        tab.goto(serve(project.folder).url("sources", **query))
        settle(tab)

    return visit


def type_at_end(page, text):
    editor(page).click()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type(text)


def test_a_working_source_from_a_drawn_region_with_no_code(page, project, visit):
    visit()
    start_source(page, "From a region of the picture")
    drag(page, picture_on_screen(page), lamps.LAMP[:2], lamps.LAMP[2:])
    expect(page.get_by_text("Oval region")).to_be_visible()
    yes = page.get_by_label("Threshold for yes")
    expect(yes).to_be_visible()
    expect(page.get_by_text("In the whole project")).to_be_visible()
    suggested = yes.input_value()
    drag(page, page.get_by_text("yes above").bounding_box(), (0.5, 0.5), (0.5, -0.5))
    expect(yes).not_to_have_value(suggested)
    dragged = float(yes.input_value())
    for label, value in (("At least (ms)", "200"), ("Name", "Lamp on")):
        page.get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Enter")
    save(page)

    rule = from_python(project.source_files.texts()["lamp_on.py"])
    assert rule.thresholds.yes == dragged > float(suggested)
    project.run()
    assert ((lamps.votes_of(project.votes(), "Lamp on") == 1) == lamps.truth(4)).all()
    visit(source="Lamp on")
    expect(page.get_by_label("At least (ms)")).to_have_value("200")


def test_a_region_lands_where_drawn_on_turned_video_with_wide_pixels(page, serve, tmp_path):
    project = Project.create(tmp_path / "project")
    project.add(Clip(rotation=90, pixel_aspect=2).write(tmp_path / "turned.mp4"))
    page.goto(serve(project.folder).url("sources"))
    settle(page)
    press(page, "From a region of the picture")
    choose(page, "Signal", "Colour share")
    choose(page, "Colour", "red")
    tried(page, "'red'")  # Until then the picture may change its size.
    drag(page, picture_on_screen(page), (0.21, 0.96), (0.03, 0.8))  # Inside the red mark.
    expect(page.get_by_text("Oval region")).to_be_visible()
    expect(page.get_by_label("Threshold for yes")).to_have_value("1")
    save(page)
    [text] = project.source_files.texts().values()
    assert from_python(text).measure.region == pytest.approx((0.03, 0.8, 0.21, 0.96), abs=0.01)
    assert (
        project.runner.measure(["my_rule_level"], project.recordings)["my_rule_level"][
            "turned.mp4"
        ].min()
        == 1
    )


def test_with_several_findings_a_new_rule_does_not_deny_the_others(page, serve, tmp_path):
    project = lamps.lamp_project(tmp_path, clips=2, classes=("dark", "lit", "broken"))
    page.goto(serve(project.folder).url("sources"))
    settle(page)
    press(page, "From a region of the picture")
    expect(page.get_by_label("Threshold for yes")).to_be_visible()
    save(page)
    start_source(page, "From words in a text")
    page.get_by_label("Words or phrases").fill("glowing")
    save(page)
    project.run()
    assert [set(row) - {1} for row in project.votes().on_frames().T] == [{-1}, {-1}]
    assert lamps.votes_of(project.votes(), "my_words")[:, 0].tolist() == [1, -1]


def test_rules_from_words_a_column_and_a_table_of_votes(page, project, visit):
    note_timers(page)
    visit()
    start_source(page, "From words in a text")
    press_as_timers_fire(page, "Save and run")
    expect(page.get_by_text("nothing to look for yet")).to_be_visible()
    settle(page)
    assert page.get_by_test_id("stToast").count() <= 1
    assert list(project.source_files.texts()) == ["glow.py"]
    page.get_by_label("Words or phrases").fill("glowing, <b>x</b>")
    save(page)
    start_source(page, "From a column of the table")
    choose(page, "Column", "ward")
    choose(page, "Yes where it is", "east")
    page.keyboard.press("Escape")
    save(page)
    page.get_by_role("button", name="New source").click()
    press(page, "From a table of votes")
    table = b"file,reader,vote\nc0.mp4,Kim,yes\nc1.mp4,Kim,no\n"
    upload = {"name": "kim.csv", "mimeType": "text/csv", "buffer": table}
    page.locator("input[type=file]").set_input_files(upload)
    press(page, "Make the sources")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Kim")

    project.run()
    first = {
        name: lamps.votes_of(project.votes(), name)[:, 0].tolist() for name in project.votes().names
    }
    assert first["my_words"] == [1, 0, 1, 0]
    assert first["my_column"] == [1, -1, 1, -1]
    assert first["Kim"] == [1, 0, -1, -1]


def test_a_draft_shows_its_error_its_output_and_its_effect_before_it_is_saved(page, project, visit):
    visit(source="glow")
    editor(page).fill(lamps.frame_source("glow", "1 / (frame.index - 7) > 0"))
    page.keyboard.press("ControlOrMeta+Enter")
    expect(page.get_by_text(re.compile(r"line 8\) failed on c\d.mp4, frame 7"))).to_be_visible()
    expect(page.locator(".cm-lintRange-error").first).to_contain_text("return")
    press(page, "Show it")
    expect(page.get_by_role("spinbutton", name="Frame")).to_have_value("7")

    editor(page).fill(lamps.frame_source("glow", "print('saw', frame.index) or lit and clip == 0"))
    press(page, "Try it")
    expect(page.get_by_text("saw 49")).to_be_attached()
    expect(page.get_by_text("12 labels would change")).to_be_visible()
    expect(page.get_by_role("group", name="Timeline")).to_contain_text("With the draft")
    assert project.source_files.texts() == {"glow.py": LIT}

    type_at_end(page, "sign")
    page.get_by_role("option", name="signals").click()
    page.keyboard.type(".bri")
    page.get_by_role("option", name="brightness").click()
    expect(editor(page)).to_contain_text("from dugong_core.sources import signals")
    expect(editor(page)).to_contain_text("signals.brightness")


def test_half_typed_code_survives_a_reload_a_page_change_and_a_killed_server(page, project, serve):
    server = serve(project.folder)
    page.goto(server.url("sources", source="glow"))
    type_at_end(page, "half = one")
    page.reload()
    expect(editor(page)).to_contain_text("half = one")
    type_at_end(page, " + two +")
    go_to(page, "Recordings")
    go_to(page, "Sources")
    expect(editor(page)).to_contain_text("half = one + two +")
    type_at_end(page, " three")
    expect(page.locator(".cm-lintRange-error")).to_have_count(0)
    type_at_end(page, " +")
    expect(page.locator(".cm-lintRange-error")).to_be_visible()  # The server has seen it.
    server.kill()
    page.goto(serve(project.folder).url("sources"))
    expect(editor(page)).to_contain_text("half = one + two + three +")
    assert project.source_files.texts() == {"glow.py": LIT}


def test_two_tabs_and_an_outside_editor_never_overwrite_each_other_unseen(page, project, visit):
    path, other = project.sources_folder / "glow.py", page.context.new_page()
    visit(source="glow")
    visit(other, source="glow")
    path.write_text(LIT + "# outside\n", encoding="utf-8")
    for tab in (page, other):
        expect(editor(tab)).to_contain_text("# outside")
    for tab, comment in ((other, "# second tab"), (page, "# first tab")):
        type_at_end(tab, comment)
        expect(tab.get_by_text("Not saved yet")).to_be_visible()
    save(page)
    press(other, "Save and run")
    expect(other.get_by_text("was changed elsewhere while you were editing")).to_be_visible()
    assert path.read_text(encoding="utf-8").endswith("# first tab")
    press(other, "Save mine")
    expect(editor(page)).to_contain_text("# second tab")

    press(page, "Versions")
    expect(page.get_by_role("dialog")).to_contain_text("-# first tab")
    press(page, "Restore that version")
    expect(editor(page)).to_contain_text("# first tab")
    assert path.read_text(encoding="utf-8").endswith("# first tab")


def test_the_table_the_graph_and_the_history(page, project, visit):
    visit()
    odd = lamps.frame_source("late", "lit and frame.index > 22")
    write_source(page, odd.replace("@frame_source", '@frame_source(name="<b>late</b>")'))
    show_view(page, "Overview")
    press(page, "On your labels Sensitivity of <b>late</b>: 75%")
    expect(page.get_by_role("dialog")).to_contain_text("c0.mp4, frames 20 to 22")
    expect(page.get_by_role("spinbutton", name="Frame")).to_have_value("20")
    press(page, "Close")

    show_view(page, "Agreement")
    expect(page.locator(".ytick").get_by_text("<b>late</b>")).to_be_visible()
    for name in ("glow", "<b>late</b>"):
        choose(page, "Two sources that err together", name)
        page.keyboard.press("Escape")
    press(page, "Link them")
    expect(page.get_by_role("button", name="Remove", exact=True)).to_be_visible()
    assert project.settings.dependencies == (("glow", "<b>late</b>"),)

    show_view(page, "History")
    page.get_by_label("Snapshot's name").fill("both")
    press(page, "Take a snapshot")
    expect(page.get_by_text("no label changed")).to_be_visible()
    show_view(page, "Overview")
    page.get_by_role("switch", name="Use glow").click()
    expect(page.get_by_text("Switched off")).to_be_visible()
    press(page, "Edit <b>late</b>")
    press(page, "Delete")
    expect(page.get_by_text("late.py is deleted")).to_be_visible()
    show_view(page, "History")
    press(page, "Restore")
    expect(page.get_by_text("Restored.")).to_be_visible()
    assert (project.settings.disabled, set(project.source_files.texts())) == (
        (),
        {"glow.py", "late.py"},
    )


def test_each_kind_of_rule_keeps_its_fields_through_a_reload_and_an_edit(
    page, project, visit, tmp_path
):
    files = project.source_files
    signal = Measure("brightness", lamps.LAMP, oval=True)
    rules = [
        SignalRule("lamp", signal, Thresholds(90, 150, False), "", "window", 0.4, False, 0.3, 0.2),
        WordRule("said", ("glowing", "lamp"), "report", no_phrases=("normal",)),
        ColumnRule("east", "ward", "", ("east",), ("west",), missing=("?",)),
    ]
    files.change({f"{rule.name}.py": to_python(rule) for rule in rules}, {})
    (tmp_path / "kim.csv").write_text("file,reader,vote\nc0.mp4,kim,yes\n", encoding="utf-8")
    project.importing.import_votes(tmp_path / "kim.csv")
    rules.append(from_python(files.texts()["kim.py"]))
    for rule in rules:
        visit(file=f"{rule.name}.py")
        name = page.get_by_label("Name", exact=True)
        expect(name).to_have_value(rule.name)
        edited = replace(rule, name=f"{rule.name} 2")
        with slowed(page):
            if isinstance(rule, SignalRule):
                page.get_by_label("Threshold for yes").fill("80")
                edited = replace(edited, thresholds=Thresholds(80, 150, False))
            name.fill(edited.name)
            name.press("Enter")
        expect(page.get_by_text("Not saved yet")).to_be_visible()
        save(page)
        assert from_python(files.texts()[f"{rule.name}.py"]) == edited


def test_a_double_click_on_any_button_that_saves_or_deletes_is_one_action(page, project, visit):
    files, snapshots = project.source_files, project.snapshots
    files.save("late.py", lamps.frame_source("late", "lit and frame.index > 22"), None)
    project.run()
    visit()
    start_source(page, "From words in a text")
    page.get_by_label("Words or phrases").fill("glowing")
    press_twice(page, "Save and run")
    start_source(page, "From words in a text")
    expect(page.get_by_label("Name", exact=True)).to_have_value("my_words_2")
    expect(page.get_by_label("Words or phrases")).to_have_value("")
    press_twice(page, "Discard changes")
    expect(editor(page)).to_contain_text("glow")
    assert (from_python(files.texts()["my_words.py"]).phrases, files.drafted()) == (
        ("glowing",),
        [],
    )

    press_twice(page, "Delete")
    expect(page.get_by_text("glow.py is deleted")).to_be_visible()
    show_view(page, "History")
    for name, press_it in (("first", press_twice), ("second", press_after_a_miss)):
        page.get_by_label("Snapshot's name").fill(name)
        press_it(page, "Take a snapshot")
        expect(page.get_by_text(f"From “{name}”")).to_be_visible()
    assert set(files.texts()) == {"late.py", "my_words.py"}
    page.get_by_text(re.compile(r"^glow\.py ·")).click()
    press_twice(page, "Bring it back")
    with slowed(page):
        type_at_end(page, "# typed")
        show_view(page, "History")  # At once, while the editor still reports the typing.
    press_twice(page, "Restore")
    expect(page.get_by_text("Restored.")).to_be_visible()
    press(page, "Delete")
    press_twice(page, "Delete “second” for good")
    expect(page.get_by_text("From “Before restoring “second””")).to_be_visible()

    show_view(page, "Agreement")
    for name in ("late", "my_words"):
        choose(page, "Two sources that err together", name)
        page.keyboard.press("Escape")
    press_twice(page, "Link them")
    press_twice(page, "Remove")
    expect(page.get_by_role("button", name="Remove", exact=True)).to_have_count(0)
    settle(page)
    assert project.settings.dependencies == ()
    assert set(snapshots.times()) == {"first", "Before restoring “second”"}
    assert files.draft("glow.py").text.endswith("# typed")


def test_a_file_that_never_loads_can_be_mended_and_a_cancelled_run_starts_on_saving(
    page, project, visit, tmp_path
):
    visit(source="glow")
    editor(page).fill(f"while True: pass\n{LIT}")
    press(page, "Save and run")
    expect(page.get_by_text("Loading sources")).to_be_visible()
    gate = tmp_path / "gate"
    waits = f"import os, time\n{LIT}".replace(
        "    clip =", f"    while not os.access({str(gate)!r}, 0): time.sleep(0.05)\n    clip ="
    )
    editor(page).fill(waits)
    page.reload()
    expect(editor(page)).to_contain_text("time.sleep")
    expect(page.get_by_text("Loading sources")).to_be_visible()
    press(page, "Save and run")
    expect(page.get_by_text("Running sources")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_text("have not been run on every recording")).to_be_visible()
    press(page, "Save and run")
    expect(page.get_by_text("Running sources")).to_be_visible()
    gate.touch()
    expect(page.get_by_text("Running sources")).to_be_hidden()
