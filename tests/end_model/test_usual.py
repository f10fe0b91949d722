"""The check of how unlike its training data a recording is."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from dugong_core.cli import main
from dugong_core.end_model import EndModel
from dugong_core.end_model.model_file import write_models
from dugong_core.end_model.prediction import predict_files
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.usual import usual_of
from dugong_core.errors import DugongError
from dugong_core.recordings import probe_file, read_frames, write_video
from tests.end_model.samples import example, save_briefly, tremor_trace
from tests.project.test_format1_models import unpack

TIMES = np.arange(60 * 32) / 32
MIDDLE = (TIMES >= 20) & (TIMES < 40)


def trace(path, **columns):
    pd.DataFrame({"time_s": TIMES, **columns}).to_csv(path, index=False)
    return probe_file(path)[0]


def walker(seed, swing=0.3, down=(0.1, -0.2, 0.97)):
    """An accelerometer's three axes, in g."""
    noise = np.random.default_rng(seed).normal(0, 0.01, (3, len(TIMES)))
    steps = swing * np.sin(TIMES * (4 + seed / 4) + np.arange(3)[:, None])
    return dict(zip("xyz", np.array(down)[:, None] + steps + noise, strict=True))


def usual(recordings, cache, truth=lambda recording: np.zeros(recording.frames)):
    return usual_of([example(each, truth(each)) for each in recordings], cache)


def unlike(learned, recording):
    return learned.unlike(SharedReading(recording))


@pytest.fixture(scope="module")
def walking(folder):
    return usual([trace(folder / f"walk{seed}.csv", **walker(seed)) for seed in range(3)], folder)


@pytest.mark.parametrize(
    ("factor", "words"), [(1000, "larger"), (9.81, "larger"), (1 / 9.81, "smaller")]
)
def test_another_unit_is_refused_whole(walking, tmp_path, factor, words):
    columns = {name: factor * values for name, values in walker(5).items()}
    frames, reason = unlike(walking, trace(tmp_path / "a.csv", **columns))
    assert frames.all()
    assert words in reason


@pytest.mark.parametrize(
    "spoiled",
    [
        lambda y: 0 * y,
        lambda y: np.clip(y, -0.3, -0.1),
    ],
    ids=["dead", "saturated"],
)
def test_only_the_stretch_with_a_faulty_channel_is_refused(walking, tmp_path, spoiled):
    columns = walker(5)
    columns["y"] = np.where(MIDDLE, spoiled(columns["y"]), columns["y"])
    frames, reason = unlike(walking, trace(tmp_path / "a.csv", **columns))
    assert np.flatnonzero(frames).tolist() == list(range(80, 160))
    assert reason == "the channel y is dead or saturated"


def test_noise_in_place_of_a_smooth_trace_is_refused(walking, tmp_path):
    noise = np.random.default_rng(0).normal([0.1, -0.2, 1], 0.2, (len(TIMES), 3)).T
    frames, reason = unlike(
        walking, trace(tmp_path / "a.csv", **dict(zip("xyz", noise, strict=True)))
    )
    assert frames.all()
    assert "noise" in reason


def test_a_new_person_with_a_turned_sensor_and_a_hard_fall_passes(walking, tmp_path):
    columns = walker(7, swing=1.5, down=(-1, 0, 0))
    columns["z"][900:930] = 300
    assert not unlike(walking, trace(tmp_path / "a.csv", **columns))[0].any()


def test_a_rare_finding_that_looks_like_a_fault_passes(tmp_path):
    breath = np.sin(TIMES * 1.5)
    calm = trace(tmp_path / "calm.csv", flow=breath)
    apnoea = trace(tmp_path / "apnoea.csv", flow=breath * ~MIDDLE)
    recordings = [apnoea, *[calm] * 50]

    def truth(recording):
        return (recording is apnoea) & (recording.times >= 20) & (recording.times < 40)

    assert not unlike(usual(recordings, tmp_path, truth), apnoea)[0].any()
    assert unlike(usual(recordings, tmp_path), apnoea)[0].any()


@pytest.mark.parametrize("level", [0, 2], ids=["a swing", "an envelope"])
def test_without_gravity_a_tenth_passes_and_a_thousandth_does_not(tmp_path, level):
    def emg(factor):
        return trace(tmp_path / f"{factor}.csv", emg=factor * (level + np.sin(TIMES * 5)))

    learned = usual([emg(1)], tmp_path)
    shares = [unlike(learned, emg(factor))[0].mean() for factor in (0.001, 0.1, 10, 1000)]
    assert shares == [1, 0, 0, 1]


def room(seed, brightness=1.0):
    """Six seconds of coloured patches, which drift."""
    patches = np.random.default_rng(seed).integers(30, 220, (3, 4, 3)) * brightness
    picture = np.kron(patches, np.ones((32, 32, 1))).astype(np.uint8)
    return np.stack([np.roll(picture, 2 * step, axis=1) for step in range(60)])


def test_video_that_is_blank_noisy_or_of_another_kind_is_refused(tmp_path):
    def clip(name, frames):
        write_video(tmp_path / f"{name}.mp4", frames, 10)
        return probe_file(tmp_path / f"{name}.mp4")[0]

    rooms = usual([clip(seed, room(seed)) for seed in range(3)], tmp_path)
    flash, covered = room(5), room(5)
    flash[20:25], covered[20:45] = 255, 0
    noise = np.random.default_rng(0).integers(0, 256, (25, 96, 128, 3), np.uint8)
    for name, frames, refused, words in [
        ("dim", room(4, 0.4), [], ""),
        ("flash", flash, [], ""),
        ("covered", covered, range(20, 45), "blank"),
        ("noise", noise, range(25), "noise"),
        ("grey", room(4)[..., 0], range(60), "less colour"),
    ]:
        marked, reason = unlike(rooms, clip(name, frames))
        assert np.flatnonzero(marked).tolist() == list(refused), name
        assert words in reason


def test_predict_gives_no_answer_and_says_why_unless_overridden(sensor_model, tmp_path, capsys):
    (new := tmp_path / "new").mkdir()
    table = pd.read_csv(tremor_trace(new / "a.csv", seed=9).recording.paths[0], index_col=0)
    table.assign(x=table.x * (table.index < 40)).to_csv(new / "dead.csv")
    (table * 1000).to_csv(new / "units.csv")
    model = save_briefly(sensor_model, tmp_path / "model")
    predict = ["predict", str(model), str(new), "--out", str(tmp_path / "out")]

    assert main(predict) == 0
    said = capsys.readouterr()
    assert "33% of dead.csv is unlike" in said.err
    assert "No answer for 320 frames, and for 1 recording" in said.out
    frames = pd.read_csv(tmp_path / "out/frames.csv")
    left = frames[frames.basis == "unlike"]
    assert left.groupby("recording").frame.min().to_dict() == {"dead.csv": 160, "units.csv": 0}
    assert frames.probability.isna().tolist() == (frames.basis == "unlike").tolist()
    assert not left.label.any()
    recordings = pd.read_csv(tmp_path / "out/recordings.csv")
    assert recordings.basis.tolist() == ["model", "model", "unlike"]
    assert recordings[["label", "probability"]].isna().sum(axis=1).tolist() == [0, 0, 2]

    assert main([*predict, "--answer-unlike"]) == 0
    assert set(pd.read_csv(tmp_path / "out/frames.csv").basis) == {"model"}
    with pytest.raises(DugongError, match="as if in another unit"):
        sensor_model.predict(probe_file(new / "units.csv")[0])


def test_a_whole_recordings_answer_ignores_its_unlike_stretch(sensor_model, tmp_path):
    table = pd.read_csv(tremor_trace(tmp_path / "a.csv").recording.paths[0], index_col=0)
    table["x"] = np.sin(table.index * 6) + 1e5 * np.sin(table.index * 40) * (table.index > 44)
    table.to_csv(tmp_path / "a.csv")
    whole, reading = (
        replace(sensor_model, loss="recordings"),
        SharedReading(probe_file(tmp_path / "a.csv")[0]),
    )
    answer = whole.answer(reading)
    assert np.flatnonzero(answer.unlike).tolist() == list(range(176, 240))
    assert (
        answer.recording_probability
        < whole.answer(reading, answer_unlike=True).recording_probability
    )


def test_a_video_is_decoded_once_for_all_questions_and_the_check(
    quick_video_model, video_model, clips, tmp_path, monkeypatch
):
    models = {"quick": quick_video_model, "one": video_model, "other": video_model}
    write_models(tmp_path / "model", models, with_onnx=False)
    passes = Mock(wraps=read_frames)
    for home in ("recordings", "end_model.reading"):
        monkeypatch.setattr(f"dugong_core.{home}.read_frames", passes)
    done = predict_files(tmp_path / "model", clips[0].recording.paths, tmp_path / "out")
    assert [totals.with_finding for totals in done.questions.values()] == [1, 1, 1]
    assert passes.call_count == 1


def test_a_model_of_format_1_still_refuses_another_unit(tmp_path):
    path = unpack(tmp_path) / "end models" / "sensor.csv"
    model = EndModel.load(path.with_suffix(".dugong"))
    again = EndModel.load(save_briefly(model, tmp_path / "again"))
    (pd.read_csv(path, index_col=0) * 1000).to_csv(path)
    for each in (model, again):
        with pytest.raises(DugongError, match="as if in another unit"):
            each.predict(probe_file(path)[0])
