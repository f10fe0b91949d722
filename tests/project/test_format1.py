"""format1.zip is a project as the first release saved it. Later versions must open it whole."""

import shutil
from pathlib import Path

import pytest

from dugong_core import Prior, Project
from dugong_core.data.expert import UNSURE


@pytest.fixture
def project(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path)
    return Project.open(tmp_path)


def test_settings_recordings_and_metadata(project):
    assert project.settings.classes == ("normal", "late")
    assert project.settings.dependencies == (("late", "said"),)
    assert project.prior == Prior(prevalence=0.3, episode_seconds=0.4)
    assert [
        (r.name, r.frames, r.patient, r.metadata.get("report")) for r in project.recordings
    ] == [
        ("a.mp4", 20, "001", "murmur"),
        ("b.mp4", 21, "002", "no murmur"),
        ("c.mp4", 22, "003", None),
    ]


def test_expert_labels_their_split_and_their_undo(project):
    project.run()
    assert [mark[:3] for mark in project.expert.of("a.mp4").spans] == [(0, 4, 0), (4, 6, UNSURE)]
    assert project.expert.labels().recordings.tolist() == [-1, 0, 1]
    assert project.split.sides == {"001": "dev", "002": "dev", "003": "test"}
    assert project.expert.undo() == ["c.mp4"]


def test_sources_vote_and_keep_their_past(project):
    project.run()
    votes = project.votes().select([0])
    assert {name: [row.tolist() for row in votes.spans(name)] for name in votes.names} == {
        "late": [[0, 10], [10, 20], [0, 1]],
        "reader": [[0, 8], [8, 20], [0, 1]],
        "said": [[10], [15], [1]],
        "reported": [[0], [20], [1]],
    }
    files = project.source_files
    assert files.draft("rules.py").text.endswith("# half typed")
    assert len(files.history.of("rules.py")) == 2
    assert not project.snapshots.compare("first", None).files


def test_codes_and_the_end_model(project):
    assert project.exchange.key_path.read_text(encoding="utf-8-sig").count(".mp4") == 3
    assert project.training.trained_on == {"a.mp4", "b.mp4"}
    assert project.training.predict(project.recordings[:1])[0].shape == (20, 2)
