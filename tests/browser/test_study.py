"""A whole study in the app: from a folder and its two tables to patients.csv and the report."""

import csv
import re
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from dugong_core.project import Project
from dugong_core.recordings import write_video
from tests.browser.driver import at_rest, go_to, settle
from tests.browser.reviewing import frame_box, press, saved
from tests.browser.sources_steps import resting_button

SCORE = "<b>severity"
PATIENTS = range(1, 7)
GRADES = {
    f"patient_{patient}_{view}": (patient + more) % 4
    for patient in PATIENTS
    for more, view in enumerate(("L1", "R1"))
}


def write_clinic(folder):
    """Two clips a patient, brighter with their grade, a table of answers and one of patients."""
    (folder / "videos").mkdir(parents=True)
    random, rows = np.random.default_rng(0), ["video_file,Severity Score,A-lines,B-lines,remarks"]
    for name, grade in GRADES.items():
        frames = random.integers(0, 30, (8, 48, 64), dtype=np.uint8) + 60 * grade
        write_video(folder / "videos" / f"{name}.mp4", frames, 25)
        rows.append(f"{name},{grade}.0,{'no' if grade > 1 else 'yes'},{'yes' if grade else 'no'},x")
    (folder / "severity.csv").write_text("\n".join(rows))
    people = [
        f"{n},{'north' if n % 2 else '<i>south'},{-99 if n == 1 else 90 + n}" for n in PATIENTS
    ]
    (folder / "clinical.csv").write_text("\n".join(["patient_id,site,oxygen", *people]))


def choose(page, box, option):
    settle(page)
    box.click()
    wanted = page.get_by_role("option", name=option, exact=True)
    expect(wanted).to_be_visible()
    at_rest(page)
    wanted.click()


def open_tab(page, name):
    settle(page)
    page.get_by_role("tab", name=name, exact=True).click()
    expect(page.get_by_role("tabpanel", name=name, exact=True)).to_be_visible()


def downloaded(page, control):
    """The name and the text of the file that a link or a button gives."""
    expect(control).to_be_visible()
    at_rest(page)
    with page.expect_download() as download:
        control.click()
    return download.value.suggested_filename, download.value.path().read_text("utf-8")


def question_switch(page):
    return page.get_by_role("combobox", name="Question", exact=True)


def add_clinic(page, folder):
    page.get_by_label("Folder or file on this computer").fill(str(folder))
    page.get_by_role("button", name="Add recordings").click()
    expect(page.get_by_text("Are the patients in the names?")).to_be_visible()
    go_to(page, "Project")
    page.get_by_role("link", name="Say who the patients are").click()
    expect(page.get_by_text("Are the patients in the names?")).to_be_visible()
    open_tab(page, "Patients")
    expect(page.get_by_label("Where the patient is")).to_have_value("patient_{patient}_{view}")
    expect(page.get_by_text("6 patients in 12 of 12 names")).to_be_visible()
    resting_button(page, "Use this pattern").click()
    expect(page.get_by_text("covers 6 of 6 patients")).to_be_visible()


def add_score(page):
    page.get_by_role("button", name="Add a question").click()
    page.get_by_role("textbox", name="What do you want to label?").fill(SCORE)
    at_rest(page)
    page.get_by_text("It is a score").click()
    expect(page.get_by_role("textbox", name="Its grades")).to_be_visible()
    resting_button(page, "Add it").click()
    expect(question_switch(page)).to_have_value("2")


def grade_clips(page, clips):
    """Give the next clips their true grades, and skip the other two questions."""
    heading, graded = page.get_by_role("heading", name="videos/"), []
    for _ in range(clips):
        expect(frame_box(page)).not_to_have_value("")
        name = heading.inner_text()
        press(page, str(GRADES[Path(name).stem]))
        saved(page)
        press(page, "n")
        expect(heading).not_to_have_text(name)
        graded.append(Path(name).stem)
    return graded


def test_a_folder_and_its_tables_become_three_questions_results_and_a_report(page, serve, tmp_path):
    write_clinic(tmp_path / "clinic")
    page.set_viewport_size({"width": 1366, "height": 1400})  # Scrolling closes an open list.
    page.goto(serve(Project.create(tmp_path / "another").folder).url())
    page.get_by_role("textbox", name="What are you looking for?").fill("A-lines, B-lines")
    page.get_by_role("textbox", name="Folder for the project").fill(str(tmp_path / "lung"))
    expect(question_switch(page)).to_have_count(0)
    page.get_by_role("button", name="Create project").click()
    add_clinic(page, tmp_path / "clinic")
    project = Project.open(tmp_path / "lung")

    go_to(page, "Project")
    add_score(page)
    assert project.questions == ("A-lines", "B-lines", SCORE)
    score = project.for_question(SCORE)
    assert (score.settings.ordered, score.settings.whole) == (True, True)

    go_to(page, "Recordings")
    assert "question=2" in page.url
    open_tab(page, "Columns")
    role = page.get_by_role("combobox", name="Role of Severity Score")
    choose(page, role, f"Truth of {SCORE}")
    expect(role).to_have_value(f"Truth of {SCORE}")

    go_to(page, "Sources")
    page.get_by_role("button", name="From a column of the table").click()
    choose(page, page.get_by_role("combobox", name="Column"), "site")
    expect(page.get_by_text(re.compile("In this recording: (north|<i>south)"))).to_be_visible()
    choose(page, page.get_by_role("combobox", name="Yes where it is"), "north")
    page.keyboard.press("Escape")
    expect(page.get_by_text("Yes on 50% of frames")).to_be_visible()
    resting_button(page, "Save and run").click()
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    assert set(project.recordings[0].metadata) == {"video_file", "view", "patient_id", "site"}

    go_to(page, "Results")
    mean = page.locator(".result-cards > div").filter(has_text="Mean score")
    expect(mean).to_contain_text("unchecked")
    page.get_by_role("link", name="Label the random sample").click()
    expect(page.get_by_role("combobox", name="Queue")).to_have_value("random")
    graded = grade_clips(page, 8)

    go_to(page, "Results")
    expect(mean).to_contain_text("95% interval")
    choose(page, page.get_by_role("combobox", name="Group by"), "site")
    expect(page.locator("table.results").last).to_contain_text("north minus <i>south")
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    open_tab(page, "Recordings")
    expect(page.locator(".tile").filter(visible=True)).to_have_count(len(GRADES))
    open_tab(page, "Tables and report")
    _, table = downloaded(page, page.get_by_role("button", name="results.csv"))
    assert f"{SCORE},north,mean_score," in table
    page.get_by_role("button", name="Write the report").click()
    _, report = downloaded(page, page.get_by_role("link", name="report.html"))
    body = report.partition("</head>")[2]
    assert "Mean score" in body
    assert "The column is “Severity Score”" in body
    assert "patient_" not in body

    go_to(page, "Export")
    expect(page.get_by_text("with no source and no label yet: A-lines, B-lines")).to_be_visible()
    name, table = downloaded(page, page.get_by_role("link", name="patients.csv"))
    assert name == "_b_severity-patients.csv"
    sums = {row["patient"]: int(row["sum"]) for row in csv.DictReader(table.splitlines())}
    assert list(sums) == [str(patient) for patient in PATIENTS]
    checked = {clip.split("_")[1] for clip in graded}
    assert {n: sums[n] for n in checked} == {
        n: GRADES[f"patient_{n}_L1"] + GRADES[f"patient_{n}_R1"] for n in checked
    }

    page.get_by_text("Import expert labels").click()
    expect(page.get_by_text(f"This imports into {SCORE}")).to_be_visible()
    stale = page.url
    question_switch(page).select_option(label="B-lines")
    expect(page.get_by_text("This imports into B-lines")).to_be_visible()
    project.question_editor.remove(score.question_id)
    page.goto(stale)
    expect(page.get_by_text("has been removed")).to_be_visible()
    page.get_by_role("button", name="Go to A-lines").click()
    expect(question_switch(page)).to_have_value("0")
