from dataclasses import replace

import numpy as np
import pytest

from dugong_core import anything_but, at_least, at_most, less_than
from dugong_core.engine.answers import VoteParser
from dugong_core.errors import DugongError

GRADES = VoteParser(("none", "mild", "moderate", "severe"))


@pytest.mark.parametrize(
    ("answer", "vote"),
    [
        (at_least(2), (0, 0, 0.5, 0.5)),
        (at_most("mild"), (0.5, 0.5, 0, 0)),
        (less_than("moderate"), (0.5, 0.5, 0, 0)),
        (anything_but("mild"), (1 / 3, 0, 1 / 3, 1 / 3)),
        ({"mild": 0.7, "severe": np.float32(0.1)}, (0.1, 0.7, 0.1, 0.1)),
        (at_least("severe"), 3),
        (at_least(0), -1),
        ({"mild": np.nan}, -1),
        (1.0, 1),
    ],
)
def test_graded_answers(answer, vote):
    assert GRADES.read(answer) == pytest.approx(vote)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (0.7, "Say whose probability"),
        ({"mild": 0.7, "severe": 0.7}, "add up to 1.4"),
        ({"mild": 70}, "from 0 to 1"),
        ({"slight": 0.5}, "'slight', which is not a class"),
        (at_least(4), "4, which is not a class"),
        (less_than(0), "lowest grade"),
    ],
)
def test_graded_answers_that_are_errors(answer, complaint):
    with pytest.raises(DugongError, match=complaint):
        GRADES.read(answer)


def test_probabilities_and_patients_rows_reach_the_votes(bench, clips):
    patients = [
        replace(each, patient=who, metadata={"age": age, "ward": 1}, patient_fields={"age"})
        for each, who, age in zip(clips, "ppq", (70, 70, 50), strict=True)
    ]
    bench.write("""
        @frame_source
        def network(frame):
            return [0.0, 0.25, None, 1.0][frame.index % 4] if len(frame.recording) > 7 else True
        @span_source
        def backwards(recording):
            yield (3, 5), 0.75
            yield (0, 2), False
        @frame_source
        def old(frame): return frame.metadata["age"] > 60
        @recording_source
        def old_and_long(recording): return recording.metadata["age"] > 60 and len(recording) > 10
        @recording_source
        def old_on_ward(clip): return clip.metadata["age"] * clip.metadata["ward"] > 60
    """).run(patients)
    votes = bench.restart().runner.votes(patients, bench.names)
    assert votes.graded_names == ("network", "backwards")
    assert votes.graded("network")[:4].tolist() == [[1, 0], [0.75, 0.25], [0, 0], [0, 1]]
    assert votes.select([2]).graded("network").tolist() == [[0, 1]] * 7
    start, _, vote, graded = votes.select([1]).graded_spans("backwards")
    assert (start.tolist(), vote.tolist(), graded[:, 1].tolist()) == ([0, 3], [0, 1], [0, 0.75])
    assert [source.name for source in votes.span_sources if source.by_patient] == ["old"]
    assert votes.spans("old")[2].tolist() == [1, 1, 0]
