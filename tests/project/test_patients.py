"""Patients from names, tables with one row a patient, and the roles of columns."""

import csv
from itertools import permutations

import numpy as np
import pytest

from dugong_core.cli import main
from dugong_core.errors import DugongError
from dugong_core.evaluation import summary
from dugong_core.evaluation.levels import DUGONG
from dugong_core.exchange.exports import ExportOptions
from dugong_core.project import Project
from tests.exchange.study import copy_of
from tests.recordings.dicoms import numbered, write_dicom

PATTERN = "patient_{patient}_{view}"
PEOPLE = "Patient ID,age,oxygen\n7.0,61,-99\n8,45,97\n9,70,91\n"


def write_notes(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names.split():
        (folder / f"{name}.txt").write_text(f"This is the note that is called {name}.")
    return folder


def written(path, text):
    path.write_text(text)
    return path


def patients_of(project):
    return {each.name.removesuffix(".txt"): each.patient for each in project.recordings}


@pytest.fixture
def notes(tmp_path):
    return write_notes(tmp_path / "in", "patient_007_L1 patient_007_R1 patient_8_L1 pilot")


@pytest.fixture
def project(tmp_path, notes):
    project = Project.create(tmp_path / "project")
    project.add(notes, patient_from_name=PATTERN)
    return project


@pytest.mark.parametrize("order", [*permutations(("files", "pattern", "table"))], ids="-".join)
def test_files_pattern_and_table_meet_in_any_order(tmp_path, notes, order):
    project = Project.create(tmp_path / "project")
    steps = {
        "files": lambda: project.add(notes),
        "pattern": lambda: project.catalog.name_patients(PATTERN),
        "table": lambda: project.add(written(tmp_path / "people.csv", PEOPLE)),
    }
    reports = [steps[step]() for step in order]
    first, _, other, pilot = Project.open(project.folder).recordings
    assert (first.patient, dict(first.metadata)) == (
        "007",
        {"view": "L1", "Patient ID": "7.0", "age": 61},
    )
    assert first.patient_fields == {"Patient ID", "age"}
    assert other.metadata["oxygen"] == 97
    assert (pilot.patient, dict(pilot.metadata)) == ("", {})
    said = " ".join(note for report in reports for note in report.notes)
    assert "1 name did not match patient_{patient}_{view}: pilot.txt" in said
    assert "-99 was taken to mean a missing value in 1 column: oxygen" in said


def test_ids_meet_only_where_that_is_unambiguous(project, tmp_path):
    table = written(tmp_path / "people.csv", "subject,age\n7,1\n07,2\n8,3\n8,4\n")
    (note,) = project.add(table).notes
    assert not any("age" in each.metadata for each in project.recordings)
    assert "'7' may be '007', but so may another id" in note
    assert "'8' is also on line 4" in note


def test_a_patient_is_not_split_by_spelling_or_by_a_table_that_lacks_a_row(project, tmp_path):
    report = project.add(write_notes(tmp_path / "more", "patient_08_R1"))
    assert "08 = 8" in report.notes[0]
    project.add(written(tmp_path / "clips.csv", "file,patient\npatient_007_L1.txt,Ann\n"))
    assert list(patients_of(project).values()) == ["Ann", "Ann", "08", "08", ""]


def test_a_patient_table_meets_the_ids_in_dicom_tags(tmp_path):
    project = Project.create(tmp_path / "project")
    project.add(write_dicom(tmp_path / "a.dcm", numbered(2), PatientID="X41", FrameTime=40))
    project.add(written(tmp_path / "people.csv", "MRN,age\nX41,61\nX42,50\n"))
    assert project.recordings[0].metadata["age"] == 61


@pytest.mark.parametrize(
    ("heading", "cells"), [("subject", ["3"] * 40), ("id", [str(row) for row in range(40)])]
)
def test_a_trace_with_a_subject_or_a_row_number_stays_a_trace(tmp_path, heading, cells):
    rows = [f"{cell},{row / 10},{row % 3}" for row, cell in enumerate(cells)]
    table = written(tmp_path / "walk.csv", "\n".join([f"{heading},time_s,x", *rows]))
    assert Project.create(tmp_path / "project").add(table).added == ["walk.csv"]


def test_a_new_pattern_replaces_one_for_the_same_names_and_joins_one_for_others(project):
    report = project.catalog.name_patients("patient_{patient}")
    project.catalog.name_patients("{patient}ilot")
    assert project.catalog.contents.patterns == ("patient_{patient}", "{patient}ilot")
    assert list(patients_of(project).values()) == ["007_L1", "007_R1", "8_L1", "p"]
    assert "pilot.txt" in report.notes[0]
    project.catalog.name_patients("")
    assert not any(patients_of(project).values())


def test_regrouping_puts_no_patient_on_both_sides(tmp_path, notes):
    project = Project.create(tmp_path / "project")
    project.add(notes)
    names = [each.name for each in project.recordings]
    for name in names:
        project.expert.label_recording(name, 0)
    project.split.assign(dict(zip(names, ("test", "dev", "test", "dev"), strict=True)))
    report = project.catalog.name_patients(PATTERN)
    assert project.split.sides == {"007": "dev", "8": "test", "pilot.txt": "dev"}
    assert project.split.test_recordings == {"patient_8_L1.txt"}
    assert "patient_007_L1.txt" in report.notes[-1]


CLIPS = (
    "video_file,Severity Score,B-lines,comments,report\n"
    "patient_007_L1,2.0,yes,Many B-lines here,Short of breath for a week\n"
    "patient_8_L1,0.0,no,,Came in for a check\n"
)


def test_columns_named_like_a_question_are_hidden_with_their_comments(project, tmp_path):
    project.define_question("B-lines")
    project.add(written(tmp_path / "clips.csv", CLIPS))
    severity = project.define_question("severity", ["0", "1", "2"], ordered=True, whole=True)
    project.catalog.suggest_roles()
    hidden = {c.name: c.question for c in project.catalog.columns() if c.role == "truth"}
    ids = severity.question_ids
    assert hidden == {
        "Severity Score": ids["severity"],
        "B-lines": ids["B-lines"],
        "comments": None,
    }
    assert set(project.recordings[0].metadata) == {"view", "video_file", "report"}
    assert "Many" not in repr(project.recordings)

    project.catalog.set_role("b lines", "rules")
    project.catalog.suggest_roles()
    assert project.recordings[0].metadata["B-lines"] == "yes"


def test_a_column_that_a_source_reads_is_left_usable(project, tmp_path):
    (project.sources_folder / "a.py").write_text('value = recording.metadata["b_lines"]')
    project.define_question("B-lines")
    project.add(written(tmp_path / "clips.csv", CLIPS))
    assert project.recordings[0].metadata["B-lines"] == "yes"


def test_the_command_sets_roles_and_missing_values(project, tmp_path, capsys):
    def dugong(command, *words):
        return main([command, str(project.folder), *map(str, words)])

    assert dugong("add", written(tmp_path / "people.csv", PEOPLE)) == 0
    assert dugong("columns", "age", "view", "--role", "grouping") == 0
    assert dugong("columns", "oxygen", "--missing") == 0
    assert dict(project.recordings[0].metadata) == {"Patient ID": "7.0", "oxygen": -99}
    assert list(project.catalog.grouping("AGE").values()) == [61, 61, 45]
    assert dugong("columns", "oxygen", "--role", "truth") == 0
    assert project.evaluation.column_truth.column == "oxygen"
    assert dugong("columns", "weight", "--role", "rules") == 1
    assert dugong("columns", "age", "--question", "other") == 1
    assert "There is no question 'other'" in capsys.readouterr().err


def test_a_code_in_a_table_of_recordings_is_pointed_out_and_forms_no_group(project, tmp_path):
    table = written(tmp_path / "clips.csv", "file,oxygen\npilot.txt,-99\npatient_8_L1.txt,95\n")
    assert "-99 in 'oxygen' may stand for a missing value" in project.add(table).notes[0]
    assert project.catalog.grouping("oxygen") == {"patient_8_L1.txt": 95}


def test_a_new_role_makes_stale_only_the_votes_that_read_the_column(project, tmp_path):
    project.add(written(tmp_path / "people.csv", PEOPLE))
    (project.sources_folder / "a.py").write_text(
        "from dugong_core import recording_source\n\n"
        "@recording_source\ndef old(recording):\n"
        "    return recording.metadata.get('age', 0) > 50\n\n"
        "@recording_source\ndef left(recording):\n    return recording.metadata['view'] == 'L1'\n"
    )
    project.run()
    assert project.votes().spans("old")[2].tolist() == [1, 1, 0, 0]
    project.catalog.set_role("age", "grouping")
    assert project.votes().names == ("left",)
    project.run()
    assert project.votes().spans("old")[2].tolist() == [0, 0, 0, 0]


def test_a_patients_cells_keep_the_order_of_their_table(project, tmp_path):
    columns = list("zyxwvuts")
    table = f"patient,{','.join(columns)}\n" + "".join(f"{n}{',1' * 8}\n" for n in (7, 8))
    project.add(written(tmp_path / "people.csv", table))
    assert [name for name in project.recordings[0].metadata if name in columns] == columns


def test_the_prior_screen_judges_a_whole_recording_by_its_grade(project):
    severity = project.define_question("severity", ["0", "1", "2"], ordered=True, whole=True)
    severity.expert.label_recording("patient_007_L1.txt", 2)
    severity.expert.label_recording("patient_007_R1.txt", 1)
    severity.split.assign(dict.fromkeys(severity.split.sides, "dev"))
    (project.sources_folder / "a.py").write_text(
        "from dugong_core import recording_source\n\n"
        "@recording_source\ndef middling(recording):\n    return '1'\n"
    )
    severity.update_settings(prior={"prevalence": [0.1, 0.8, 0.1]})
    severity.run()
    score = severity.prior_editor.dev_score()
    assert (score.frames, score.recordings, score.recordings_right) == (0, 2, 1)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_patients_csv_sums_up_recordings_and_a_coded_export_names_no_patient(study, tmp_path):
    project = copy_of(study, tmp_path / "project")
    project.exchange.export(tmp_path / "plain")
    recordings, patients = (
        rows_of(tmp_path / "plain" / f"{n}.csv") for n in ("recordings", "patients")
    )
    assert [row["patient"] for row in patients] == [f"smith{at:02}" for at in range(12)]
    for row, pair in zip(
        patients, zip(recordings[::2], recordings[1::2], strict=True), strict=True
    ):
        assert {each["patient"] for each in pair} == {row["patient"]}
        assert float(row["probability"]) == max(float(each["probability"]) for each in pair)
        assert int(row["episodes"]) == sum(int(each["episodes"]) for each in pair)
        shares = [float(each["share_of_frames"]) for each in pair]
        assert float(row["share_of_frames"]) == pytest.approx(np.mean(shares), abs=1e-6)

    coded = project.exchange.export(
        tmp_path / "coded", ExportOptions(("csv", "parquet"), codes=True)
    )
    assert not any(b"smith" in (coded.folder / file).read_bytes() for file in coded.files)
    key = {r["code"]: r["patient"] for r in rows_of(project.folder / "keys" / "patient_codes.csv")}
    rows = rows_of(coded.folder / "patients.csv")
    assert [row["patient"] for row in rows] == sorted(key)
    decoded = [row | {"patient": key[row["patient"]]} for row in rows]
    assert sorted(decoded, key=lambda row: row["patient"]) == patients


def test_a_column_of_truth_is_scored_without_the_dev_patients(study, tmp_path):
    project = copy_of(study, tmp_path / "project")
    rows = [f"{each.name},{'yes' if '_1' in each.name else 'no'}" for each in project.recordings]
    rows[-1] = rows[-1].replace("yes", "unclear")
    project.add(written(tmp_path / "read.csv", "\n".join(["file,Freeze", *rows])))
    project.expert.label_recording("smith00_0.csv", 0)
    (truth,) = project.evaluation.truths
    comparison = project.evaluation.evaluate(truth)
    assert list(comparison.levels) == ["recordings", "patients"]
    assert len(comparison.recordings) == 21
    called = project.labels(clamp=False).positive[2:-1]
    assert comparison.levels["recordings"].scores[DUGONG]["specificity"].value == pytest.approx(
        1 - called[::2].mean()
    )
    assert "'unclear'" in comparison.cautions[0]
    assert "Freeze" not in comparison.columns

    project.expert.label_recording("smith01_0.csv", 0)
    project.split.assign({project.recording("smith01_0.csv").patient: "test"})
    project.reporting.write_report(tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text("utf-8").partition("</head>")[2]
    assert "the expert labels of the test patients" in report
    assert summary.scope(comparison) in report
    assert "smith" not in report

    people = [f"SMITH{at},{at % 2}" for at in range(12)]
    project.add(written(tmp_path / "people.csv", "\n".join(["patient,diagnosis", *people])))
    project.catalog.set_role("diagnosis", "truth", "freeze")
    comparison = project.evaluation.evaluate(project.evaluation.column_truth)
    assert list(comparison.levels) == ["patients"]
    assert comparison.case_confusion("patients").sum(1).tolist() == [5, 6]
    assert "11 patients" in summary.scope(comparison)
    project.catalog.set_role("diagnosis", "rules")
    with pytest.raises(DugongError, match="role"):
        project.evaluation.evaluate(type(truth)(column="diagnosis"))
