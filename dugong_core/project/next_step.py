"""The one thing to do next in the loop of recordings, rules, teaching, checking and results."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dugong_core.data import Dataset, Labels
from dugong_core.data.labels import BASIS
from dugong_core.wording import count

Stage = Literal["recordings", "rules", "teach", "check", "results"]
Place = Literal["recordings", "sources", "teaching queue", "curve", "random queue", "results"]
ENOUGH_SOURCES = 3


@dataclass(frozen=True)
class NextStep:
    """The next step is an action, the reason for it, and the place where it is done."""

    stage: Stage
    place: Place
    action: str
    why: str


ADD_RECORDINGS = NextStep(
    "recordings",
    "recordings",
    "Add recordings",
    "The project has nothing to label yet. Your files stay where they are.",
)
NAME_THE_PATIENTS = NextStep(
    "recordings",
    "recordings",
    "Say who the patients are",
    "The file names seem to hold them. Until you answer, one patient's recordings can be used "
    "both to learn and to check, and the scores will look too good.",
)
WRITE_A_RULE = NextStep(
    "rules",
    "sources",
    "Write a rule",
    "Even a rough rule labels every recording at once, and needs no code. If you can think of "
    "none, go on to Teach: Dugong also learns from your labels alone.",
)


def next_step(dataset: Dataset, labels: Labels, advice: tuple[str, str] | None) -> NextStep:
    """Choose the step for a question that has votes or expert labels.

    A user who has gone on to a later stage is not sent back to an earlier one.

    Args:
        advice: the learning curve's, if one has been drawn for these labels.
    """
    from dugong_core.evaluation.sample import RandomSample
    from dugong_core.evaluation.summary import ENOUGH_PATIENTS

    if not dataset.is_labelled.any():
        sources = len(dataset.votes.names)
        return _another_rule(sources) if sources < ENOUGH_SOURCES else _teach(_WHY_TEACH)
    sample = RandomSample.of(dataset, labels.basis == BASIS.index("gap"))
    if sample.is_complete.all():
        return _results("You have labelled everything, so the figures rest on your labels alone.")
    enough = min(ENOUGH_PATIENTS, dataset.layout.patient_count)
    owners = sample.stretches.recording
    can_teach = not (sample.is_complete | dataset.is_test[owners]).all()
    if can_teach and not sample.is_drawn.any() and (step := _teaching(dataset, enough, advice)):
        return step
    checked = len(np.unique(dataset.layout.patients[owners[sample.is_drawn & sample.is_complete]]))
    if checked >= enough:
        return _results(
            f"A random sample of {count(checked, 'patient')} checks the labels. "
            "Results has the figures for a paper, and Export has the labels."
        )
    return NextStep(
        "check",
        "random queue",
        "Label a random sample",
        "Only labels that were picked at random give a fair score, and figures with intervals. "
        f"You have those for {checked:,} of about {count(enough, 'patient')}.",
    )


_WHY_TEACH = (
    "The rules have labelled everything roughly. Dugong picks what would teach it the most, and "
    "each label of yours improves the other recordings too."
)


def _teaching(dataset: Dataset, enough: int, advice: tuple[str, str] | None) -> NextStep | None:
    """Return the step while more labels may still teach something, and None after that."""
    from dugong_core.evaluation.learning import LEVELLED_OFF, why_no_curve

    labelled = dataset.labelled().layout.patient_count
    if labelled < enough:
        return _teach(
            f"You have labelled {count(labelled, 'patient')}. From about {enough:,}, Dugong can "
            "tell whether more labels would help."
        )
    if reason := why_no_curve(dataset):
        return _teach(reason)
    if advice is None:
        why = f"You have labelled {count(labelled, 'patient')}. It shows whether more would help."
        return NextStep("check", "curve", "See the learning curve", why)
    return None if advice[0] == LEVELLED_OFF else _teach(" ".join(advice))


def _another_rule(sources: int) -> NextStep:
    why = (
        f"You have {count(sources, 'working rule')}. Dugong learns how far to trust each from how "
        f"they agree, which takes {ENOUGH_SOURCES} or more that look at different things."
    )
    return NextStep("rules", "sources", "Write another rule", why)


def _teach(why: str) -> NextStep:
    return NextStep("teach", "teaching queue", "Teach by labelling", why)


def _results(why: str) -> NextStep:
    return NextStep("results", "results", "See the results", why)
