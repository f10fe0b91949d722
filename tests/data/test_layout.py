import numpy as np
import pytest

from dugong_core import DugongError
from dugong_core.data import Layout, runs


def test_a_selection_keeps_its_order_and_who_shares_a_patient():
    part = Layout.of([2, 3, 1, 4], ["a", "b", "c", "b"]).select([3, 2, 1])
    assert (part.lengths.tolist(), part.patients.tolist()) == ([4, 1, 3], [0, 1, 0])
    assert (part.frames, part.patient_count) == (8, 2)


def test_runs_stop_at_the_end_of_each_recording_and_skip_empty_ones():
    start, stop, value = Layout.of([2, 0, 2]).runs(np.array([1, 1, 1, 0]))
    assert (start.tolist(), stop.tolist(), value.tolist()) == ([0, 2, 3], [2, 3, 4], [1, 1, 0])
    assert not len(runs(np.array([])).start)


def test_each_recording_needs_its_patient():
    with pytest.raises(DugongError, match="one patient for each of the 2"):
        Layout.of([1, 1], ["a"])
