import io
import os
import shutil

import pytest

from dugong_core.project import Project
from dugong_core.recordings import ReadOptions, read_frames
from tests.clips import frame_number, write_clip
from tests.recordings.dicoms import numbered, write_dicom, write_series


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def clips(tmp_path):
    write_clip(tmp_path / "clips" / "a.mp4", 30)
    write_clip(tmp_path / "clips" / "day2" / "b.mp4", 20)
    return tmp_path / "clips"


def names(project):
    return [recording.name for recording in project.recordings]


def spans(project, name="a.mp4"):
    return [mark[:3] for mark in project.expert.of(name).spans]


def test_adding_again_adds_nothing_and_touches_no_file(project, clips):
    before = {path: path.stat().st_mtime_ns for path in clips.rglob("*")}
    assert project.add(clips).added == ["a.mp4", "day2/b.mp4"]
    recordings = project.recordings
    report = project.add([clips / "day2", clips.parent, clips / "a.mp4"])
    assert (report.added, sorted(report.unchanged)) == ([], ["a.mp4", "day2/b.mp4"])
    project.catalog.refresh()
    assert project.recordings is recordings
    assert {path: path.stat().st_mtime_ns for path in clips.rglob("*")} == before


def test_a_later_namesake_is_renamed_and_a_twin_is_pointed_out(project, clips, tmp_path):
    project.add(clips)
    (tmp_path / "ward").mkdir()
    report = project.add(shutil.copy(clips / "a.mp4", tmp_path / "ward"))
    assert names(project) == ["a.mp4", "day2/b.mp4", "ward/a.mp4"]
    assert report.notes == ["ward/a.mp4: The same, byte for byte, as a.mp4."]


def test_a_copied_project_uses_its_own_uploads(project, clips, tmp_path):
    upload = project.catalog.store_upload("a.mp4", io.BytesIO((clips / "a.mp4").read_bytes()))
    project.add(upload)
    copy = Project.open(
        shutil.copytree(project.folder, tmp_path / "copy", copy_function=shutil.copy)
    )
    shutil.rmtree(project.folder)
    assert not copy.catalog.refresh().updated
    assert copy.recordings[0].paths == (copy.folder / "recordings" / "a.mp4",)
    assert not copy.catalog.troubles


def test_uploads_stay_in_their_folder_and_overwrite_nothing(project):
    def upload(name, content):
        path = project.catalog.store_upload(name, io.BytesIO(content))
        return path.relative_to(project.catalog.uploads).as_posix()

    assert [upload("a.nii.gz", content) for content in (b"1", b"2", b"1")] == [
        "a.nii.gz",
        "a (2).nii.gz",
        "a.nii.gz",
    ]
    assert upload("../../x/..\\<b>.mp4", b"1") == "x/_b_.mp4"


def test_moved_and_renamed_files_are_relinked_by_their_contents(project, clips, tmp_path):
    write_series(clips / "cine", 2, 3)
    (clips / "a.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    project.add(clips)
    before = [(each.name, each.checksum) for each in project.recordings]
    moved = clips.rename(tmp_path / "moved")
    (moved / "day2" / "b.mp4").rename(moved / "renamed.mp4")
    project.catalog.refresh()
    assert len(project.catalog.troubles) == 4

    assert len(project.catalog.relink(moved).updated) == 4
    assert [(each.name, each.checksum) for each in project.recordings] == before
    assert not project.catalog.troubles
    assert project.recording("a.mp4").transcript.path == moved / "a.srt"
    shown = [frame_number(each.gray) for each in read_frames(project.recording("cine#1"))]
    assert shown == [100, 101, 102]


def test_a_namesake_with_other_contents_is_not_linked(project, clips, tmp_path):
    project.add(clips / "a.mp4")
    (clips / "a.mp4").unlink()
    report = project.catalog.relink(write_clip(tmp_path / "other" / "a.mp4", 31).parent)
    assert not report.updated
    assert "other contents" in report.problems[0].message


def test_adding_a_moved_folder_relinks_it(project, clips, tmp_path):
    project.add(clips)
    report = project.add(clips.rename(tmp_path / "moved"))
    assert (report.added, report.updated) == ([], names(project))
    assert all(each.paths[0].exists() for each in project.recordings)


def test_a_new_date_alone_changes_nothing(project, clips):
    project.add(clips)
    project.expert.label_span("a.mp4", 5, 10, 1)
    os.utime(clips / "a.mp4", (1, 1))
    assert not project.catalog.refresh().updated
    assert spans(project) == [(5, 10, 1)]


def test_labels_of_a_changed_file_are_set_aside_and_can_go_back_by_time(project, clips, caplog):
    project.add(clips)
    project.expert.label_span("a.mp4", 5, 10, 1)
    project.expert.label_span("a.mp4", 20, 22, 0)
    write_clip(clips / "a.mp4", 60, rate=50)

    assert project.catalog.refresh().updated == ["a.mp4"]
    assert "set aside" in caplog.text
    assert "a.mp4" not in caplog.text
    project.expert.undo()
    assert (project.recording("a.mp4").frames, spans(project)) == (60, [])

    project.expert.label_span("a.mp4", 18, 20, 0)
    assert project.catalog.restore_labels("a.mp4") == 0
    assert spans(project) == [(10, 18, 1), (18, 20, 0), (40, 44, 0)]
    assert not project.catalog.held_labels()


def test_labels_that_no_longer_fit_stay_held_and_return_with_the_old_file(project, clips):
    project.add(clips)
    project.expert.label_span("a.mp4", 5, 30, 1)
    original = (clips / "a.mp4").read_bytes()
    project.add(write_clip(clips / "a.mp4", 10))
    assert project.catalog.restore_labels("a.mp4") == 1
    assert spans(project) == [(5, 10, 1)]
    (clips / "a.mp4").write_bytes(original)
    project.catalog.refresh()
    assert spans(project) == [(5, 30, 1)]


def test_a_file_that_became_unreadable_keeps_its_labels(project, clips):
    project.add(clips)
    project.expert.label_span("a.mp4", 5, 10, 1)
    (clips / "a.mp4").write_text("broken")
    project.catalog.refresh()
    assert list(project.catalog.troubles) == ["a.mp4"]
    assert spans(project) == [(5, 10, 1)]


def test_labels_return_with_a_removed_recording_but_not_with_a_namesake(project, clips, tmp_path):
    project.add(clips)
    project.expert.label_span("a.mp4", 5, 10, 1)
    project.catalog.remove(["a.mp4"])
    assert names(project) == ["day2/b.mp4"]
    project.add(clips)
    assert spans(project) == [(5, 10, 1)]

    project.catalog.remove(["a.mp4"])
    project.add(write_clip(tmp_path / "other" / "a.mp4", 30, rate=10))
    assert spans(project) == []
    assert not project.catalog.held_labels()


def test_a_series_grows_under_its_name_and_a_removed_slice_can_return(project, tmp_path):
    folder = write_series(tmp_path / "cine", 2, 4)
    late = (folder / "IM3").rename(tmp_path / "IM3")
    project.add(folder)
    late.rename(folder / "IM3")
    project.catalog.remove(["cine#0"])
    project.add(folder)
    assert [(r.name, r.frames) for r in project.recordings] == [("cine#0", 4), ("cine#1", 4)]


def test_the_answer_to_a_question_applies_only_to_the_chosen_files(project, tmp_path):
    paths = [write_dicom(tmp_path / "in" / "x" / f"{n}.dcm", numbered(n)) for n in (2, 3)]
    assert len(project.add(tmp_path / "in").problems) == 2
    for path, rate in zip(paths, (10, 20), strict=True):
        project.add(tmp_path / "in", options=ReadOptions(frame_rate=rate), only=[path])
    rates = [(each.name, each.frame_rate) for each in project.recordings]
    assert rates == [("x/2.dcm", 10), ("x/3.dcm", 20)]


def test_patient_ids_become_codes_that_differ_between_projects(project, tmp_path):
    for number, patient in enumerate(["MRN4711", "MRN4711", "MRN4712"]):
        tags = {"PatientID": patient, "PatientName": "Quillfeather", "FrameTime": 40}
        write_dicom(tmp_path / "in" / f"{number}.dcm", numbered(2), **tags)
    other = Project.create(tmp_path / "other")
    project.add(tmp_path / "in" / "0.dcm")
    for each in (project, other):
        each.add(tmp_path / "in")
    first, second, third = (each.patient for each in project.recordings)
    assert first == second != third
    assert first != other.recordings[0].patient
    stored = project.database.path.read_bytes()
    assert b"MRN47" not in stored
    assert b"Quillfeather" not in stored
