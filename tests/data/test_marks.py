import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dugong_core.data.expert import UNREVIEWED, UNSURE, Mark, Marks

FRAMES = 12
strokes = st.lists(
    st.tuples(st.integers(0, FRAMES - 1), st.integers(1, FRAMES), st.integers(UNSURE, 2))
)


@given(strokes)
def test_painting_equals_writing_into_an_array(strokes):
    marks, expected = Marks(), np.full(FRAMES, UNREVIEWED)
    for start, length, label in strokes:
        marks = marks.painted(Mark(start, min(start + length, FRAMES), label), FRAMES)
        expected[start : start + length] = max(label, UNREVIEWED)
    assert marks.on_frames(FRAMES).tolist() == expected.tolist()
    edges = [edge for mark in marks.spans for edge in mark[:2]]
    assert edges == sorted(edges)
    assert Marks.from_json(marks.to_json()) == marks


def test_a_finding_somewhere_leaves_the_frames_unreviewed():
    marks = Marks().with_whole(1, FRAMES)
    assert marks.whole(FRAMES) == 1
    assert (marks.on_frames(FRAMES) == UNREVIEWED).all()


def test_some_background_does_not_clear_the_recording():
    assert Marks().painted(Mark(0, 5, 0), FRAMES).whole(FRAMES) == UNREVIEWED


def test_the_later_of_two_contradicting_labels_stands():
    cleared = Marks().with_whole(1, FRAMES).painted(Mark(0, FRAMES, 0), FRAMES)
    assert cleared.whole(FRAMES) == 0
    assert cleared.with_whole(1, FRAMES) == Marks((), 1)
