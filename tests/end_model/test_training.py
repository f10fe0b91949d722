from dataclasses import replace

import numpy as np
import pytest
import torch

from dugong_core.end_model import Example, Round, Settings, batches, train, trainer
from dugong_core.end_model.encoders import NoteEncoder
from dugong_core.end_model.left_out import LeftOutAnswers
from dugong_core.end_model.settings import choose_rate
from dugong_core.end_model.targets import Targets
from dugong_core.end_model.trainer import best_round, has_stalled
from dugong_core.errors import DugongError
from dugong_core.progress import Cancelled
from tests.end_model.samples import (
    CLASSES,
    SMALL,
    accuracy,
    as_patients,
    example,
    note,
    spot_clip,
    tremor_trace,
)


def same_weights(first, second):
    ours, theirs = first.network.state_dict(), second.network.state_dict()
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize(("rate", "size"), [(25, (64, 48)), (12, (127, 63)), (60, (80, 80))])
@pytest.mark.parametrize("kind", ["video_model", "quick_video_model"])
def test_video_is_learned_and_found_at_any_rate_and_size(request, kind, tmp_path, rate, size):
    video_model = request.getfixturevalue(kind)
    new = spot_clip(tmp_path / "new.mp4", 0.5, 1.5, rate=rate, size=size, seed=9)
    assert accuracy(video_model, new) > 0.93


@pytest.mark.parametrize("kind", ["sensor_model", "quick_sensor_model"])
def test_sensor_is_learned_whatever_the_rate_and_order_of_columns(request, kind, tmp_path):
    sensor_model = request.getfixturevalue(kind)
    new = tremor_trace(tmp_path / "new.csv", rate=200, seed=9, columns=("Y", "X"))
    assert 0.1 < new.probabilities[:, 1].mean() < 0.9
    assert accuracy(sensor_model, new) > 0.95


@pytest.mark.parametrize("kind", ["sensor_model", "quick_sensor_model"])
def test_a_missing_channel_is_named(request, kind, tmp_path):
    sensor_model = request.getfixturevalue(kind)
    with pytest.raises(DugongError, match=r"new\.csv has no column 'y'"):
        sensor_model.predict(tremor_trace(tmp_path / "new.csv", columns=("x",)).recording)


@pytest.mark.parametrize("order", [1, -1])
def test_a_channel_that_some_recordings_lack_is_left_out(tmp_path, order):
    both = tremor_trace(tmp_path / "both.csv")
    one = tremor_trace(tmp_path / "one.csv", seed=1, columns=("x",))
    model = train([both, one][::order], CLASSES, Settings(model="quick"), tmp_path / "cache")
    assert accuracy(model, tremor_trace(tmp_path / "new.csv", seed=9, columns=("x",))) > 0.9


def test_notes_are_tagged_by_context(note_model, tmp_path):
    assert accuracy(note_model, note(tmp_path / "new.txt", seed=9)) > 0.98


def test_a_name_seen_in_training_is_like_any_unknown_word(note_model, tmp_path):
    seen, unseen = (note(tmp_path / f"{name}.txt", 9, name) for name in ("Zebedee", "Winnifred"))
    assert np.array_equal(note_model.predict(seen.recording), note_model.predict(unseen.recording))


def test_a_rare_finding_keeps_its_probability(notes, tmp_path):
    soft = [
        replace(n, probabilities=np.array([[0.99, 0.01], [0.6, 0.4]])[n.probabilities.argmax(1)])
        for n in notes
    ]
    model = train(soft, CLASSES, Settings(passes=60), tmp_path)
    new = note(tmp_path / "new.txt", seed=9)
    predicted, finding = model.predict(new.recording)[:, 1], new.probabilities[:, 1] == 1
    assert predicted[finding].mean() == pytest.approx(0.4, abs=0.08)
    assert predicted[~finding].mean() == pytest.approx(0.01, abs=0.01)


def test_three_classes(notes, tmp_path):
    def three(each):
        labels = each.probabilities.argmax(1)
        labels[np.flatnonzero(labels) - 1] = 2
        return replace(each, probabilities=np.eye(3)[labels])

    model = train([three(each) for each in notes], ("a", "b", "c"), Settings(), tmp_path)
    assert accuracy(model, three(note(tmp_path / "new.txt", seed=9))) > 0.95


@pytest.mark.parametrize("kind", ["quick", "network"])
def test_whole_recordings_get_one_answer(clips, tmp_path, kind):
    clips = [*clips, spot_clip(tmp_path / "e.mp4", 0, 0, seed=4)]
    settings = replace(SMALL, model=kind, loss="recordings", passes=24)
    model = train(clips, CLASSES, settings, tmp_path)
    with_spot = model.predict(spot_clip(tmp_path / "yes.mp4", seed=8).recording)[:, 1]
    without = model.predict(spot_clip(tmp_path / "no.mp4", 0, 0, seed=9).recording)[:, 1]
    assert np.ptp(with_spot) == 0
    assert with_spot[0] > model.threshold > without[0]


def test_frames_of_no_weight_teach_nothing(notes, tmp_path):
    def trained(ignored):
        weights = (np.arange(notes[0].recording.frames) < 60).astype(float)
        examples = [
            Example(n.recording, np.where(weights[:, None], n.probabilities, ignored), weights)
            for n in notes
        ]
        return train(examples, CLASSES, Settings(passes=2, device="cpu"), tmp_path)

    assert same_weights(trained([0, 1]), trained([1, 0]))


def test_the_seed_alone_decides_the_model(clips, folder):
    settings = replace(SMALL, passes=1, device="cpu")
    first = train(clips, CLASSES, settings, folder / "cache")
    torch.rand(1)
    assert same_weights(first, train(clips, CLASSES, settings, folder / "cache"))
    assert not same_weights(
        first, train(clips, CLASSES, replace(settings, seed=1), folder / "cache")
    )


@pytest.mark.parametrize("share", [0.6, 0.7, 0.9])
def test_a_cancelled_run_resumes_to_the_same_model(notes, tmp_path, share):
    examples, settings = as_patients(notes, 14), Settings(passes=3, device="cpu")
    whole = train(examples, CLASSES, settings, tmp_path)
    reached = []

    def cancel(step, done, total):
        if step == "Training" and done > total * share:
            raise Cancelled

    with pytest.raises(Cancelled):
        train(examples, CLASSES, settings, tmp_path, progress=cancel)
    resumed = train(examples, CLASSES, settings, tmp_path, on_round=reached.append)
    assert len(reached[0]) > 5
    assert same_weights(whole, resumed)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_stopping_waits_a_third_of_the_rounds_for_an_improvement():
    losses = [0.1, 0.9, 0.8, 0.5, 0.6, 0.7, 0.6, 0.6]
    history = [Round(i + 1, 9, 0, loss, 0, 0) for i, loss in enumerate(losses)]
    assert best_round(history, 9).number == 4
    assert not has_stalled(history[:7], 9)
    assert has_stalled(history, 9)


@pytest.mark.parametrize(("patients", "stops_early"), [(20, True), (15, False)])
def test_a_worsening_loss_stops_the_trial_if_enough_patients_show_it(
    notes, tmp_path, patients, stops_early, monkeypatch
):
    worsening = iter(np.linspace(0.5, 0.9, 10))
    monkeypatch.setattr(LeftOutAnswers, "loss", lambda *_: next(worsening))
    model = train(as_patients(notes, patients), CLASSES, Settings(passes=3), tmp_path)
    judged = [each.held_out_loss is not None for each in model.history]
    expected = (4, [True] * 8 + [False] * 2) if stops_early else (10, [True] * 10 + [False] * 5)
    assert (model.summary["kept_round"], judged) == expected


def test_the_patients_who_judged_the_network_teach_it_in_the_end(tmp_path):
    examples = [note(tmp_path / f"{seed}.txt", seed) for seed in range(5)]
    examples = [replace(each, probabilities=np.eye(2)[np.zeros(121, int)]) for each in examples]
    held = Targets.of(examples, 1, "frames").typical_fold().argmax() // 121
    seen = []

    def draw(pieces, *arguments):
        seen.append(examples[held].recording in {piece.recording for piece in pieces})
        return batches.draw(pieces, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer, "draw", draw)
        train(examples, CLASSES, Settings(passes=4), tmp_path)
    assert seen == [False] * 10 + [True] * 5


def test_data_beyond_memory_is_all_seen_a_window_at_a_time(notes, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "MEMORY_BYTES", 1)
    held, seen, load = [], set(), batches.PieceLoader.load

    def watched(reader, *arguments):
        inputs = load(reader, *arguments)
        held.append(sum(map(len, inputs.values())))
        seen.update(inputs)
        return inputs

    monkeypatch.setattr(batches.PieceLoader, "load", watched)
    examples = [
        replace(e, recording=replace(e.recording, patient="one")) for e in as_patients(notes, 60)
    ]
    train(examples, CLASSES, Settings(passes=3), tmp_path)
    assert max(held) <= 1.25 * batches.steps_in_memory(NoteEncoder(1)) < 60 * 121 / 5
    assert len(seen) == 60


def test_long_episodes_lower_the_rate(clips):
    recording = clips[0].recording
    assert choose_rate([clips[0]]) == 25
    assert choose_rate([example(recording, recording.times > 0.5)]) == 10
    assert choose_rate([example(recording, recording.times >= 0)]) == 25


@pytest.mark.parametrize("kind", ["best", "quick"])
def test_one_frame_is_enough(tmp_path, kind):
    only = spot_clip(tmp_path / "one.mp4", seconds=0.04)
    model = train([only], CLASSES, replace(SMALL, model=kind), tmp_path)
    assert np.isfinite(model.predict(only.recording)).all()


def test_a_patient_with_too_few_labels_to_be_sampled_spoils_nothing(traces, folder, monkeypatch):
    monkeypatch.setattr("dugong_core.end_model.quick.MOST_EXAMPLES", 20)
    few = replace(traces[1], weights=np.arange(traces[1].recording.frames) == 5)
    model = train([traces[0], few], CLASSES, Settings(model="quick"), folder / "cache")
    assert 0 < model.threshold < 1
    assert accuracy(model, traces[0]) > 0.8


def test_what_cannot_be_trained_on_is_explained(clips, notes, tmp_path):
    clip = clips[0]
    for examples, settings, words in [
        ([], SMALL, "no recordings"),
        ([clip, notes[0]], SMALL, "one kind"),
        ([replace(clip, weights=0 * clip.weights)], SMALL, "No frame has a label"),
        ([replace(clip, weights=clip.weights[1:])], SMALL, "has 60 frames"),
        ([replace(clip, weights=np.nan * clip.weights)], SMALL, "missing"),
        (notes, Settings(encoder="a/b"), "are for video"),
        (notes, Settings(model="quick"), "takes no notes"),
        (notes, Settings(device="abacus"), "no device"),
        (notes, Settings(device="meta"), "no device"),
    ]:
        with pytest.raises(DugongError, match=words):
            train(examples, CLASSES, settings, tmp_path)
