from dataclasses import replace

import numpy as np
import pytest

from dugong_core.data import ExpertLabels, Votes
from dugong_core.evaluation.queue import Stretches, against_labels, disagreement, dissent
from dugong_core.recordings import Recording


def recordings(*lengths, rate=25):
    return [
        Recording(f"r{i}", "video", "video", (), "", np.arange(frames) / rate, frames / rate)
        for i, frames in enumerate(lengths)
    ]


def test_stretches_cover_every_frame_once_and_leave_short_recordings_whole():
    stretches = Stretches.of(recordings(1, 1400, 2503))
    assert stretches.recording.tolist() == [0, 1, 2, 2, 2]
    assert np.diff([*stretches.first, 3904]).tolist() == (stretches.stop - stretches.start).tolist()
    assert stretches.stop[-1] == 2503


def test_a_models_disagreements_weigh_by_length_and_sureness_where_it_answers():
    labels = np.array([0, 0, 0, 1, 1, 0, 0, 0, 0, 0], np.int8)
    finding = np.array([0.6, 0.7, 0.6, 0.0, 0.9, 0.1, 0.9, 0.9, 0.9, 0.9])
    compared, probabilities = np.arange(10) < 8, np.column_stack([1 - finding, finding])
    (recording,) = recordings(10, rate=1)
    found = against_labels(recording, 4, labels, (finding > 0.5) * 1, probabilities, compared)
    assert [entry[:4] for _, entry in found] == [(4, 0, 3, 1), (4, 6, 8, 6), (4, 3, 4, 3)]
    assert [weight for weight, _ in found] == pytest.approx([1.9, 1.8, 1])


def test_ranking_is_by_the_mean_and_starts_at_the_worst_frame():
    doubt = np.zeros(1520)
    doubt[[3, 820, 821]] = 0.5, 0.3, 0.4
    stops = Stretches.of(recordings(10, 10, 1500)).ranked(doubt, most=5)
    assert [stop[:4] for stop in stops] == [(0, 0, 10, 3), (2, 750, 1500, 801)]


def test_the_random_order_stays_as_recordings_are_finished_and_added():
    def order(count, finished=()):
        listed = recordings(*[2] * count)
        unreviewed = np.repeat(~np.isin(np.arange(count), finished), 2)
        stops = Stretches.of(listed).shuffled(listed, unreviewed, 100)
        return [stop.recording for stop in stops]

    first = order(20)
    assert first != sorted(first)
    assert order(20, finished=first[:5]) == first[5:]
    assert [index for index in order(30) if index < 20] == first


def test_the_random_order_draws_a_short_patient_whole_and_a_long_one_by_stretches():
    patients = np.array(["a", "b", "c"] * 4 + ["long"] * 30)
    listed = [replace(r, patient=p) for r, p in zip(recordings(*[2] * 42), patients, strict=True)]
    drawn = patients[Stretches.of(listed).random_order(listed)]
    assert [np.ptp(np.flatnonzero(drawn == patient)) for patient in "abc"] == [3, 3, 3]
    assert np.ptp(np.flatnonzero(drawn == "long")) > 30


def test_a_span_that_claims_most_conflicts_with_the_frames_that_say_no():
    votes = Votes.from_matrix([[0], [1]])
    assert dissent(votes.with_spans("w", [0], [2], [1], "most")).tolist() == [0.5, 0]
    assert dissent(votes.with_spans("w", [0], [2], [0], "any")).tolist() == [0, 0.5]
    assert dissent(votes.without(votes.names)).tolist() == [0, 0]


def test_disagreement_covers_frames_and_whole_recordings_but_nothing_unreviewed():
    votes = Votes.from_matrix(np.zeros((8, 1)), lengths=[2, 2, 2, 2])
    labels = np.array([1, 1, 0, 0, 0, 1, 0, 1], np.int8)
    expert = ExpertLabels(np.array([0, *[-1] * 7], np.int8), np.array([-1, 1, 1, 0], np.int8))
    assert disagreement(votes.layout, labels, expert).tolist() == [1, 0, 1, 1, 0, 0, 0, 1]
