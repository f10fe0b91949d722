"""Metadata tables, companion files and columns of labels."""

import numpy as np
import pandas as pd
import pytest

from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.recordings import ReadOptions, read_companion_sensor, read_transcript
from tests.clips import write_clip
from tests.recordings.dicoms import write_series

CLEAN = "file,patient,age,ef,report\na.mp4,007,61,0.55,None\nday2/b.mp4,7,,0.4,\n"
AS_SAVED = (
    "\ufeffEcho reports, spring\n\n File ;Patient;AGE; EF ;Report\n"
    "A;007; 61 ;0,55;None\n;;;;\nD:\\echo\\day2\\B.MP4;7;n/a;0,4;\n"
)


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def clips(tmp_path):
    write_clip(tmp_path / "clips" / "a.mp4", 50)
    write_clip(tmp_path / "clips" / "day2" / "b.mp4", 20)
    return tmp_path / "clips"


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("text", [CLEAN, AS_SAVED])
def test_a_table_that_names_the_files_is_their_metadata(text, project, clips):
    written(clips / "clips.csv", text)
    report = project.add(clips)
    a, b = project.recordings
    assert "2 patients" in report.attached[0]
    assert (a.patient, b.patient) == ("007", "7")
    assert (a.metadata["age"], a.metadata["ef"], a.metadata["report"]) == (61, 0.55, "None")
    assert "age" not in b.metadata
    assert b.metadata.get("report") is None


def test_a_workbook_added_first_meets_later_recordings(project, clips, tmp_path):
    table = pd.DataFrame({"Clip": ["a.mp4", "b.mp4"], "Subject ID": ["s1", "s2"]})
    table.to_excel(tmp_path / "reports.xlsx", index=False)
    project.add(tmp_path / "reports.xlsx")
    project.add(clips)
    assert [each.patient for each in project.recordings] == ["s1", "s2"]


def test_rows_that_were_not_used_are_listed_with_the_reason(project, clips, tmp_path):
    write_clip(clips / "day3" / "b.mp4", 5)
    project.add(clips)
    text = "file,age\na.mp4,1\nb.mp4,2\nc.mp4,3\na,4\n"
    project.catalog.attach_table(written(tmp_path / "t.csv", text))
    assert project.catalog.contents.tables[0].unmatched == [
        "line 3 ('b.mp4' could be day2/b.mp4 or day3/b.mp4)",
        "line 4 ('c.mp4' matches no recording)",
        "line 5 ('a' is already on line 2)",
    ]
    assert [each.metadata.get("age") for each in project.recordings] == [1, None, None]


def test_each_sites_table_describes_its_own_folder(project, tmp_path):
    for site, frames in (("north", 3), ("south", 4)):
        write_clip(tmp_path / site / "a.mp4", frames)
        written(tmp_path / site / "clips.csv", f"file,site\na.mp4,{site}\n")
        project.add(tmp_path / site)
    sites = {each.name: each.metadata["site"] for each in project.recordings}
    assert sites == {"a.mp4": "north", "south/a.mp4": "south"}


def test_a_row_covers_every_slice_of_its_series(project, tmp_path):
    write_series(tmp_path / "in" / "p01", 2, 3)
    written(tmp_path / "in" / "t.csv", "folder,valve\np01,bicuspid\n")
    project.add(tmp_path / "in")
    assert [each.metadata["valve"] for each in project.recordings] == ["bicuspid"] * 2


def test_an_edited_table_is_noticed_and_keeps_the_chosen_patient_column(project, clips):
    path = written(clips / "t.csv", "file,who,age\na.mp4,x,1\n")
    project.add(clips, patient_column="WHO")
    written(path, "file,who,age\na.mp4,y,22\n")
    project.catalog.refresh()
    assert (project.recordings[0].patient, project.recordings[0].metadata["age"]) == ("y", 22)
    with pytest.raises(DugongError, match="no column named 'nobody'"):
        project.catalog.attach_table(path, "nobody")


def test_tables_of_labels_are_neither_metadata_nor_sensors(project, clips):
    written(clips / "intervals.csv", "file,start,stop\n" + "a.mp4,0,1\nb.mp4,1,2\n" * 3)
    written(clips / "recordings.csv", "recording,probability,label\na.mp4,0.9,1\n")
    written(clips / "a.csv", "start_s,end_s,grade\n0.1,0.2,1\n0.5,0.7,2\n0.9,1,1\n")
    report = project.add(clips)
    assert (len(report.added), len(report.notes), report.attached) == (2, 3, [])


def test_a_word_among_numbers_is_pointed_out_and_a_formulas_error_is_missing(project, clips):
    rows = "".join(f"x{number}.mp4,{number},{number}\n" for number in range(3))
    written(clips / "t.csv", f"file,age,ef\na.mp4,over 90,#DIV/0!\n{rows}")
    assert "line 2: 'age' holds numbers, but also 'over 90'" in project.add(clips).notes[0]
    assert project.recordings[0].metadata == {"file": "a.mp4", "age": "over 90"}


def test_transcripts_and_reports_beside_videos(project, clips):
    written(clips / "a.en.srt", "\ufeff1\n00:00:00,400 --> 00:00:01,000\nA <i>soft</i>\nmurmur\n")
    cues = "00:00.000 --> 00:00.200\n<v Dr>S1 &amp; S2\n\n01:00.000 --> 01:01.000\nToo late\n"
    written(clips / "day2" / "b.vtt", f"WEBVTT\n\nNOTE made up\n\n{cues}")
    written(clips / "a.txt", "Mild regurgitation.\n")
    written(clips / "stray.srt", "1\n00:00:00,400 --> 00:00:01,000\nHello\n")
    report = project.add(clips)
    a, b = project.recordings
    assert [cue[:2] for cue in read_transcript(a)] == [((10, 25), "A soft murmur")]
    assert [cue[:2] for cue in read_transcript(b)] == [((0, 5), "S1 & S2")]
    assert a.metadata["report"] == "Mild regurgitation."
    assert [problem.path.name for problem in report.problems] == ["stray.srt"]

    written(clips / "a.en.srt", "1\n00:00:00,000 --> 00:00:01,000\nClear\n")
    project.catalog.refresh()
    assert project.recordings[0].transcript.checksum != a.transcript.checksum


def test_a_sensor_beside_a_video_is_cut_into_its_frames_after_the_offset(project, clips):
    rows = "".join(f"{7 + row / 100},{row}\n" for row in range(300))
    path = written(clips / "a.csv", "time_s,ecg\n" + rows)
    project.add(clips, offset=1.0)
    project.add(clips)
    a, b = project.recordings
    samples = read_companion_sensor(a)
    assert np.diff(samples.bounds).tolist() == [0] * 25 + [4] * 25
    assert (samples.times[0], samples.values[0, 0]) == (1.0, 0)
    assert read_companion_sensor(b) is None

    project.catalog.attach_beside("day2/b.mp4", path, offset=-2)
    assert read_companion_sensor(project.recordings[1]).values[0, 0] == 200


def test_a_column_of_labels_becomes_expert_labels_that_follow_a_new_frame_length(project, tmp_path):
    rows = [f"{row * 50} {np.sin(row):.2f} {row // 40}" for row in range(120)]
    path = written(tmp_path / "walk.txt", "\n".join(rows))
    options = ReadOptions(label_column="3")
    assert "Say which value is which class" in project.add(path, options=options).notes[-1]
    assert not project.expert.marks

    project.add(path, options=options, labels={"1": "Background", "2": "1"})
    assert project.recordings[0].channels == ("column 2",)
    assert project.expert.labels().frames.tolist() == [-1] * 8 + [0] * 8 + [1] * 8

    project.add(path, options=ReadOptions(frame_seconds=1))
    assert project.recordings[0].channels == ("column 2",)
    assert project.expert.labels().frames.tolist() == [-1, -1, 0, 0, 1, 1]


@pytest.mark.parametrize(("one", "other"), [("p1", "p2"), ("ann", "bob")])
def test_a_side_file_never_goes_to_another_patients_video(one, other, project, tmp_path):
    write_clip(tmp_path / "in" / other / "walk.mp4")
    (tmp_path / "in" / one).mkdir()
    for patient in (one, other):
        written(tmp_path / "in" / patient / "walk.csv", "time_s,x\n0,1\n0.1,2\n0.2,3\n")
    project.add(tmp_path / "in")
    alone, video = project.recordings
    assert (alone.name, video.companion_sensor.path.parent.name) == (f"{one}/walk.csv", other)


def test_side_files_may_have_a_folder_of_their_own(project, clips):
    (clips / "captions").mkdir()
    written(clips / "captions" / "b.srt", "1\n00:00:00,000 --> 00:00:00,400\nHello\n")
    project.add(clips)
    assert [bool(each.transcript) for each in project.recordings] == [False, True]


def test_rows_about_a_site_that_was_not_added_stay_off_its_namesakes(project, clips, tmp_path):
    project.add(clips)
    table = written(tmp_path / "t.csv", "file,label\nsouth/a.mp4,1\nclips/a.mp4,0\n")
    project.catalog.attach_table(table)
    assert project.recordings[0].metadata["label"] == 0
    plan = project.importing.plan_import([table])
    assert (plan.whole, [row.recording for row in plan.unmatched]) == (
        {"a.mp4": 0},
        ["south/a.mp4"],
    )


def test_labels_beside_a_recording_do_not_land_on_its_namesake(project, tmp_path):
    for site, frames in (("north", 3), ("south", 4)):
        project.add(write_clip(tmp_path / site / "a.mp4", frames).parent)
    plan = project.importing.plan_import(
        [written(tmp_path / "south" / "t.csv", "file,label\na.mp4,1")]
    )
    assert "could be a.mp4 or south/a.mp4" in plan.unmatched[0].reason
