"""Gaps and units, from a sensor's file to the tables of labels."""

from dataclasses import replace

import edfio
import numpy as np
import pandas as pd
import pytest

from dugong_core import Prior
from dugong_core.cli import main
from dugong_core.end_model import EndModel, Settings, train
from dugong_core.end_model.prediction import predict_files
from dugong_core.project import Project
from dugong_core.recordings import ReadOptions, gap_frames, probe_file
from tests.end_model.samples import CLASSES, example, save_briefly

SOURCE = """
from dugong_core import frame_source

@frame_source
def shakes(frame):
    return frame.samples("x").std() > 0.4
"""


def with_gap(path, shaking=True):
    """Ten seconds, an hour with no samples, and ten more."""
    times = np.r_[0:640, 231_040:231_680] / 64
    x = np.sin(times * 6) * (1 if shaking else 0.1) + np.sin(times * 40) * shaking
    y = 1000 + np.random.default_rng(0).normal(size=len(times))
    pd.DataFrame({"time_s": times, "x": x, "y": y}).to_csv(path, index=False)
    return path


def check_gap(folder):
    frames, episodes = (pd.read_csv(folder / f"{name}.csv") for name in ("frames", "episodes"))
    frames = frames[frames.recording == "a.csv"]
    assert ((frames.basis == "gap") == frames.time_s.between(10, 3609.9)).all()
    assert len(episodes)
    assert ((episodes.stop_s <= 10) | (episodes.start_s >= 3610)).all()


def test_a_model_gives_no_answer_in_a_gap(sensor_model, tmp_path):
    save_briefly(sensor_model, tmp_path / "model")
    predict_files(tmp_path / "model", [with_gap(tmp_path / "a.csv")], tmp_path / "out")
    check_gap(tmp_path / "out")


def test_labels_give_no_answer_in_a_gap_unless_the_expert_does(tmp_path):
    project = Project.create(tmp_path / "project", CLASSES)
    project.add([with_gap(tmp_path / "a.csv"), with_gap(tmp_path / "calm.csv", shaking=False)])
    (project.sources_folder / "shakes.py").write_text(SOURCE)
    project.update_settings(prior=Prior(prevalence=0.2, episode_seconds=30).to_dict())
    main(["label", str(project.folder), "--out", str(tmp_path / "out")])
    check_gap(tmp_path / "out")
    for table in ("recordings", "patients"):  # Nothing was seen in calm.csv, but it is mostly gap.
        rows = pd.read_csv(tmp_path / "out" / f"{table}.csv")
        assert (rows.label.tolist(), rows.probability.isna().tolist()) == ([1, 0], [False, True])
    assert pd.read_csv(tmp_path / "out" / "recordings.csv").basis[1] == "gap"

    project.expert.label_span("a.csv", 100, 110, 1)
    assert np.flatnonzero(project.labels([0]).labels[40:14_440]).tolist() == list(range(60, 70))
    assert np.count_nonzero(project.training.examples()[0].weights) == 90


def test_the_gaps_of_a_recording_from_format_1_are_found(tmp_path):
    (recording,) = probe_file(with_gap(tmp_path / "a.csv"))
    options = {name: value for name, value in recording.options.items() if name != "gaps"}
    assert gap_frames(replace(recording, options=options)).sum() == 14_400


@pytest.mark.parametrize("seconds", [0.05, 2])
def test_the_quick_model_answers_alike_whatever_a_frames_length(
    quick_sensor_model, traces, seconds
):
    usual = traces[0].recording
    (other,) = probe_file(usual.paths[0], ReadOptions(frame_seconds=seconds))
    expected = quick_sensor_model.predict(usual)[:, 1]
    expected = np.interp(other.times + seconds / 2, usual.times + 0.125, expected)
    assert quick_sensor_model.predict(other)[:, 1] == pytest.approx(expected, abs=1e-3)


def test_channels_that_the_quick_model_does_not_read_change_nothing(tmp_path):
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(640, 14)), columns=[*"abcdefghijklmn"]
    )
    table.insert(0, "time_s", np.arange(640) / 32)
    table.loc[:320, "n"] = table.a
    table[["time_s", "a", "g", "n"]].to_csv(tmp_path / "few.csv", index=False)
    table.to_csv(tmp_path / "many.csv", index=False)
    few, many = (probe_file(tmp_path / name)[0] for name in ("few.csv", "many.csv"))
    model = train([example(few, few.times < 10)], CLASSES, Settings(model="quick"), tmp_path)
    assert model.predict(many) == pytest.approx(model.predict(few), abs=1e-4)


def test_training_leaves_less_in_the_cache_than_the_readings_take(sensor_model, traces, folder):
    kept = [path for path in (folder / "cache/end_model").rglob("*") if path.is_file()]
    assert 0 < sum(path.stat().st_size for path in kept) < len(traces) * 60 * 64 * 2 * 2


def edf_in(unit, folder):
    times = np.arange(1280) / 64
    millivolts = np.sin(times * 6) + np.sin(times * 40) * (times < 8)
    values = millivolts * {"mV": 1, "uV": 1000}[unit]
    signal = edfio.EdfSignal(values, 64, label="EMG", physical_dimension=unit)
    edfio.Edf([signal]).write(folder / f"{unit}.edf")
    return probe_file(folder / f"{unit}.edf")[0]


@pytest.mark.parametrize("kind", ["quick", "network"])
def test_a_model_takes_an_edf_in_any_unit_and_an_older_one_in_the_files_own(tmp_path, kind):
    milli, micro = edf_in("mV", tmp_path), edf_in("uV", tmp_path)
    as_format_1 = replace(milli, options={"channels": ["EMG"], "frame_seconds": 0.25})
    model = train(
        [example(as_format_1, milli.times < 8)], CLASSES, Settings(model=kind, passes=1), tmp_path
    )
    expected = model.predict(as_format_1)
    assert model.predict(micro) == pytest.approx(expected, abs=1e-3)

    options = model.network.encoder.options
    del options.get("sensor", options)["units"]
    save_briefly(model, tmp_path / "older")
    assert EndModel.load(tmp_path / "older").predict(milli) == pytest.approx(expected, abs=1e-3)
