"""Features in a project. The workers' tasks run in this process, so that they can be counted."""

import numpy as np
import pytest

from dugong_core import recordings
from dugong_core.cli import main
from dugong_core.engine import dispatch, frame_buffer
from dugong_core.errors import DugongError
from dugong_core.features import measure, store, video
from dugong_core.project import Project
from dugong_core.workers import TaskFailure
from tests.clips import write_clip
from tests.end_model.test_pretrained import tiny_encoder

SOURCES = """
from dugong_core import frame_source, signal
from dugong_core.sources import signals

@signal
def inner(frame): return frame.index * {factor}

@signal
def outer(frame): return inner(frame) + 1 if len(frame.recording) > 15 else None

@signal
def unused(frame): return 7

@frame_source
def late(frame): return outer(frame) > {limit}

@frame_source
def bright(frame): return signals.brightness(frame) > 90
"""


@pytest.fixture(autouse=True)
def decoded(monkeypatch):
    names, read_frames = [], recordings.read_frames

    def counted(recording, *span):
        names.append(recording.name)
        return read_frames(recording, *span)

    def run_here(function, items, **_):
        for index, item in enumerate(items):
            try:
                yield index, function(item)
            except DugongError as error:
                yield index, TaskFailure(str(error))

    for module in (frame_buffer, recordings, store.encoder):
        monkeypatch.setattr(module, "read_frames", counted)
    for module in (dispatch, store):
        monkeypatch.setattr(module, "run_tasks", run_here)
    return names


@pytest.fixture
def project(tmp_path):
    for name, frames in (("a", 30), ("b", 12)):
        write_clip(tmp_path / "clips" / f"{name}.mp4", frames, rate=10)
    project = Project.create(tmp_path / "project")
    project.add(tmp_path / "clips")
    return project


def write_sources(project, factor=2, limit=5):
    (project.sources_folder / "rules.py").write_text(SOURCES.format(factor=factor, limit=limit))


def rows(project, block):
    return [len(part) for part in project.features().blocks[block]]


def assert_same(features, expected):
    assert features.blocks.keys() == expected.blocks.keys()
    for name, parts in features.blocks.items():
        np.testing.assert_array_equal(np.vstack(parts), np.vstack(expected.blocks[name]))


def test_they_are_measured_once_with_no_sources(project, decoded):
    before = project.measuring.key
    assert project.run_state().stale == project.recordings
    assert not project.features().blocks
    assert not project.run().stale
    features, key = project.features(), project.measuring.key
    assert key != before
    assert rows(project, "sudden") == [30, 12]
    assert features.appearance >= {"change", "look"}

    project.name_classes(["no", "yes"])
    project.run()
    assert project.features() is features
    assert project.measuring.key == key
    again = Project.open(project.folder)
    assert not again.run_state().stale
    assert_same(again.features(), features)
    assert decoded == ["a.mp4", "b.mp4"]


def test_they_follow_the_content_and_the_code(project, decoded, tmp_path, monkeypatch):
    project.run()
    write_clip(tmp_path / "clips/b.mp4", 20, rate=10)
    project.run()
    assert rows(project, "sudden") == [30, 20]
    assert decoded == ["a.mp4", "b.mp4", "b.mp4"]
    monkeypatch.setattr(store, "features_version", lambda kind: "later")
    assert len(Project.open(project.folder).run_state().stale) == 2


def test_the_sources_pass_is_shared(project, decoded):
    write_sources(project)
    project.run()
    assert decoded == ["a.mp4", "b.mp4"]
    for name, block in measure(project.recordings[0]).items():
        np.testing.assert_array_equal(project.features().blocks[name][0], block.values)


def test_a_fault_in_measuring_stops_no_source(project, monkeypatch):
    def refuse(*_):
        raise DugongError("It is too odd.")

    write_sources(project)
    monkeypatch.setattr(video.VideoMeter, "add", refuse)
    state = project.run()
    assert (state.stale, state.failures) == ((), ())
    assert state.unmeasured == ("a.mp4: It is too odd.", "b.mp4: It is too odd.")
    assert project.votes().names == ("late", "bright")


def test_a_missing_file_lacks_the_blocks_until_it_is_back(project, tmp_path, capsys):
    (tmp_path / "clips/a.mp4").rename(tmp_path / "away.mp4")
    assert main(["label", str(project.folder), "--out", str(tmp_path / "out")]) == 0
    assert "1 recording could not be measured" in capsys.readouterr().err
    assert not project.run().stale
    assert rows(project, "sudden") == [0, 12]
    (tmp_path / "away.mp4").rename(tmp_path / "clips/a.mp4")
    assert not project.run().unmeasured
    assert rows(project, "sudden") == [30, 12]


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-9] + b"x" * 9]
)
def test_a_damaged_file_is_measured_again(project, damage):
    project.run()
    expected = project.features()
    file = next((project.cache / "features").iterdir())
    file.write_bytes(damage(file.read_bytes()))
    again = Project.open(project.folder)
    assert rows(again, "sudden").count(0) == 1
    assert len(again.run_state().stale) == 1
    again.run()
    assert_same(again.features(), expected)


def test_a_cache_that_cannot_be_written_only_costs_time(project):
    project.cache.mkdir(exist_ok=True)
    (project.cache / "features").write_text("in the way")
    assert not project.run().stale
    assert rows(project, "sudden") == [30, 12]


def test_the_signals_that_sources_use_are_a_block(project):
    write_sources(project)
    project.run()
    features = project.features()
    first, second = features.blocks["signals"]
    assert first.shape == (30, 3)  # brightness, inner and outer
    np.testing.assert_array_equal(first[3, 1:], [6, 7])
    assert (second[:, 0] > 40).all()
    assert np.isnan(second[:, 1:]).all()

    write_sources(project, limit=9)
    project.run()
    assert project.features() is features
    write_sources(project, factor=3, limit=-1)
    project.run()
    np.testing.assert_array_equal(project.features().blocks["signals"][0][3, 1:], [9, 10])
    project.source_files.switch("late", False)
    np.testing.assert_array_equal(project.features().blocks["signals"][0], first[:, :1])


def test_signals_that_the_cache_has_lost_are_measured_again(project):
    write_sources(project)
    project.run()
    (store_file := project.cache / "sources/signals.sqlite").rename(project.cache / "aside")
    again = Project.open(project.folder)
    assert np.isnan(again.features().blocks["signals"][0]).all()
    assert len(again.run_state().stale) == 2
    again.run()
    assert store_file.exists()
    assert_same(again.features(), project.features())


def test_a_companion_sensor_is_measured_without_decoding_again(project, decoded, tmp_path):
    project.run()
    lines = [f"{n / 50},{np.sin(n)}" for n in range(150)]
    (tmp_path / "clips/a.csv").write_text("\n".join(["time_s,x", *lines]))
    project.add(tmp_path / "clips")
    project.run()
    assert rows(project, "spikes") == [30, 0]
    assert len(decoded) == 2


def test_a_word_looks_the_same_wherever_it_stands(tmp_path):
    (tmp_path / "a.txt").write_text("Fell twice and Fell")
    project = Project.create(tmp_path / "project")
    project.add(tmp_path / "a.txt")
    project.run()
    [words] = project.features().blocks["words"]
    assert (words == words[0]).all(axis=1).tolist() == [True, False, False, True]


def test_an_encoder_states_its_cost_and_adds_a_block(project, decoded, tmp_path, capsys):
    tiny_encoder(project.folder / "model", "resnet")
    project.run()
    project.update_settings(encoder="model")
    assert len(project.run_state().stale) == 2
    for costs in (True, False):
        assert main(["label", str(project.folder), "--out", str(tmp_path / "out")]) == 0
        assert ("Encoding 8 pictures takes" in capsys.readouterr().err) == costs
    first, second = project.features().blocks["encoder"]
    assert (first.shape, second.shape) == ((6, 16), (2, 16))
    assert len(np.unique(first, axis=0)) == 6
    assert "encoder" in project.features().appearance
    assert len(decoded) == 4

    tiny_encoder(project.folder / "model", "dinov2")
    assert len(project.run_state().stale) == 2
    project.update_settings(encoder="")
    assert "encoder" not in project.features().blocks


def test_an_encoder_that_cannot_be_loaded_is_an_error(project):
    (project.folder / "empty").mkdir()
    project.update_settings(encoder="empty")
    with pytest.raises(DugongError, match=r"could not be loaded.*turn it off"):
        project.run()
    assert rows(project, "sudden") == [30, 12]
