import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dugong_core.recordings import Recording


def with_steps(steps):
    edges = np.cumsum([0, *steps])
    return Recording("a", "video", "video", (), "", edges[:-1], float(edges[-1]))


@given(st.lists(st.floats(0.004, 2), min_size=1, max_size=30), st.data())
def test_a_span_survives_being_written_in_milliseconds(steps, data):
    recording = with_steps(steps)
    start = data.draw(st.integers(0, len(steps)))
    span = start, data.draw(st.integers(start, len(steps)))
    assert recording.span_at(*np.round(recording.seconds(span), 3)) == span


def test_short_intervals_get_a_frame_and_those_outside_get_none():
    recording = with_steps([1, 1, 1])
    assert recording.span_at(1.1, 1.2) == (1, 2)
    assert recording.span_at(-5, 99) == (0, 3)
    assert recording.span_at(3.5, 4) == (3, 3)
    assert recording.span_at(-2, -1) == (0, 0)
