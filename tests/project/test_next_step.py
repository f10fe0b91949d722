"""The next step, along the loop, for a study of 30 patients with two short recordings each."""

from dataclasses import replace

import numpy as np
import pytest

from dugong_core.data import Votes
from dugong_core.data.expert import Mark
from dugong_core.evaluation.learning import LEVELLED_OFF
from dugong_core.project.next_step import next_step
from tests.evaluation.test_results import painted, queued, read, results_of, study

TRUTH = np.tile([0] * 5 + [1] * 5, (60, 1))


def step_for(dataset, advice=None):
    return next_step(dataset, results_of(dataset).labels, advice)


def taught(patients):
    return read(study(), TRUTH, range(0, 2 * patients, 2), "teaching")


@pytest.mark.parametrize(("sources", "stage"), [(1, "rules"), (2, "rules"), (3, "teach")])
def test_three_rules_come_before_the_first_label(sources, stage):
    votes = Votes.from_matrix(np.zeros((600, sources), int), [10] * 60)
    assert step_for(replace(study(), all_votes=votes)).stage == stage


def test_teaching_goes_on_until_the_curve_levels_off():
    assert step_for(taught(9)).place == "teaching queue"
    assert "9 patients" in step_for(taught(9)).why
    assert step_for(taught(10)).place == "curve"
    rising = step_for(taught(10), ("Keep labelling.", "It rose."))
    assert (rising.place, rising.why) == ("teaching queue", "Keep labelling. It rose.")
    assert step_for(taught(10), (LEVELLED_OFF, "")).place == "random queue"


def test_labels_with_no_finding_ask_for_one():
    step = step_for(read(study(), 0 * TRUTH, range(24), "teaching"))
    assert step.stage == "teach"
    assert "0 with a finding" in step.why


def test_a_random_sample_leads_on_to_the_results_once_ten_patients_are_finished():
    begun = read(study(), TRUTH, queued(study(), 18), "random")
    assert step_for(begun).place == "random queue"
    assert "9 of about 10" in step_for(begun).why
    in_part = painted(begun, queued(begun, 1)[0], Mark(0, 3, 0, "random"))
    assert step_for(in_part).place == "random queue"
    assert step_for(read(begun, TRUTH, queued(begun, 2), "random")).place == "results"


def test_nobody_is_sent_to_an_empty_queue():
    small = read(study(patients=3, each=1), TRUTH, range(2), "manual")
    assert step_for(small).place == "teaching queue"
    assert step_for(replace(small, is_test=np.arange(3) == 2)).place == "random queue"
    assert step_for(read(small, TRUTH, [2], "manual")).place == "results"
