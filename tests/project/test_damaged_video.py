"""Labels keep their pictures in a video whose packets promise more pictures than it has."""

import os
import shutil

import pytest

from dugong_core import Project
from dugong_core.recordings import read_frames, seek_points
from dugong_core.recordings.formats import video
from tests.clips import AWKWARD, Clip, frame_number, spoil_frame
from tests.project.traces import spans_of

FRAMES, LOST = 180, 37


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def path(tmp_path):
    clip = Clip(options=AWKWARD["trimmed.mp4"].options, frames=FRAMES)
    return spoil_frame(clip.write(tmp_path / "a.mp4"), LOST)


def labelled_pictures(project):
    ((start, stop, _),) = spans_of(project, "a.mp4")
    return [frame_number(each.gray) for each in read_frames(project.recordings[0], start, stop)]


def test_labels_made_before_the_first_pass_keep_their_pictures(project, path):
    assert not project.add(path).notes
    project.expert.label_span("a.mp4", 100, 103, 1)
    assert labelled_pictures(project) == [100, 101, 102]

    [note] = project.run().damaged
    assert note.startswith("a.mp4: 1 frame of it, from 0:01 on")

    reopened = Project.open(project.folder)
    (recording,) = reopened.recordings
    assert (recording.frames, len(seek_points(recording))) == (FRAMES, 15)
    assert labelled_pictures(reopened) == [100, 101, 102]
    in_order = list(read_frames(recording))
    assert [frame_number(each.gray) for each in in_order[100:103]] == [100, 101, 102]
    assert [frame for frame, each in enumerate(in_order) if each.is_damaged] == [LOST]


def test_frames_that_an_earlier_dugong_counted_stay_when_added_again(project, path, tmp_path):
    project.add(path)
    counted = video.survey_pictures(path).seconds
    with project.database.write("catalog") as db:
        query = "UPDATE recordings SET frames = ?, times = ?, frame_index = NULL"
        db.execute(query, (len(counted), counted.tobytes()))
    project.expert.label_span("a.mp4", 100, 103, 1)
    assert labelled_pictures(project) == [101, 102, 103]

    os.utime(path, (0, 0))
    project.add([path, shutil.copy(path, tmp_path / "copy.mp4")])
    project.catalog.remove(["a.mp4"])
    project.add(path)

    assert [each.frames for each in project.recordings] == [FRAMES - 1] * 2
    assert spans_of(project, "a.mp4") == [(100, 103, 1)]
    assert labelled_pictures(project) == [101, 102, 103]
