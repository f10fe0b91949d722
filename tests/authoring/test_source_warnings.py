import re

import numpy as np
import pytest

from dugong_core.authoring.source_report import by_site, never_varying
from dugong_core.data import Votes
from dugong_core.recordings import Recording

FRAMES, PATIENTS = 100, 40


def study(seed, fault=None, column="Scanner"):
    """Four sources that are right 9 times in 10. The finding is far commoner on scanner B."""
    random = np.random.default_rng(seed)
    on_b = np.repeat(np.arange(PATIENTS) < 12, FRAMES)
    truth = random.random(len(on_b)) < np.where(on_b, 0.6, 0.1)
    matrix = (truth[:, None] ^ (random.random((len(truth), 4)) < 0.1)).astype(int)
    matrix[:, 3] = np.where(matrix[:, 3], 1, -1)
    if fault is not None:
        matrix[on_b, 0] = random.choice(fault, on_b.sum())
    times = np.arange(FRAMES, dtype=float)
    recordings = [
        Recording(f"r{i}", "video", "", (), "", times, FRAMES, metadata={column: "AB"[i < 12]})
        for i in range(PATIENTS)
    ]
    return Votes.from_matrix(matrix, [FRAMES] * PATIENTS, names="abcd"), recordings


@pytest.mark.parametrize(
    ("fault", "words"), [([0, 1], "(votes yes on|misses) [45]"), ([-1], "abstains on 100%")]
)
def test_a_source_that_breaks_on_one_scanner_is_named(fault, words):
    [caution] = by_site(*study(0, fault))
    assert caution.sources == ("a",)
    assert re.search(f"where Scanner is “B”. There it {words}", caution.message)


def test_sicker_patients_at_one_site_raise_no_warning():
    assert not [caution for seed in range(5) for caution in by_site(*study(seed))]


def test_other_columns_are_not_sites():
    assert not list(by_site(*study(0, [0, 1], column="diagnosis")))


def test_a_source_that_only_says_yes_now_and_then_is_fine():
    votes = Votes.from_matrix([[1, 1, -1], [-1, 1, -1]], [1, 1], names=["rare", "stuck", "mute"])
    found = [(each.kind, *each.sources) for each in never_varying(votes, ["no", "yes"])]
    assert found == [("always_the_same", "stuck"), ("never_votes", "mute")]
