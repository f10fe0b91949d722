"""What moving a control of the Prior screen does to a prior, and the prior to the labels."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Dataset, ExpertLabels, Labels, Prior, Votes
from dugong_core.data.prior import in_user_form
from dugong_core.evaluation.levels import Reference
from dugong_core.evaluation.metrics import confusion, f1
from dugong_core.label_model import pattern_table
from dugong_core.labelling import label_dataset
from dugong_core.model import LabelModel

DurationUnit = Literal["seconds", "frames"]


@dataclass(frozen=True)
class PriorChange:
    """A change sets one control to `value`. None hands it back to the votes.

    Attributes:
        index: The class, or for "pattern" the place in a table over so many `frames`.
        value: A share, a duration, or for "forbidden" all the pairs.
    """

    name: Literal["prevalence", "episode", "shortest", "affected", "pattern", "forbidden"]
    value: Any = None
    index: int = 1
    frames: int = 1


@dataclass(frozen=True)
class PriorFigures:
    """The figures are those of a fully stated prior.

    Arrays are (classes,), with durations in `unit`.
    """

    stated: Prior
    classes: int
    unit: DurationUnit

    @property
    def rate(self) -> float | None:
        """Return the frames a second at which the prior's seconds and frames agree."""
        if self.stated.shortest_seconds is None:
            return None
        return float(np.max(self.stated.shortest_frames) / np.max(self.stated.shortest_seconds))  # type: ignore[arg-type]

    @property
    def prevalence(self) -> NDArray[np.float64]:
        return np.asarray(self.stated.shares(self.classes))

    @property
    def episode(self) -> NDArray[np.float64]:
        lengths = self._durations("episode")
        if np.isnan(lengths[0]):  # Left out, the background fills the gap after each episode.
            with np.errstate(divide="ignore"):
                lengths[0] = self.prevalence[0] / (self.prevalence[1:] / lengths[1:]).sum()
        return lengths

    @property
    def shortest(self) -> NDArray[np.float64]:
        return np.nan_to_num(self._durations("shortest"))

    def patterns(self, frames: int) -> NDArray[np.float64]:
        return pattern_table(self.stated, frames, classes=self.classes, rate=self.rate)

    def _durations(self, kind: str) -> NDArray[np.float64]:
        frames = np.asarray(self.stated.durations(kind, self.classes, self.rate))
        return frames / (self.rate if self.rate and self.unit == "seconds" else 1)


def changed(prior: Prior, change: PriorChange, now: PriorFigures) -> Prior:
    """Apply a change. Where a figure lists every class, the others keep what they have `now`.

    The pattern table and the sliders say the same things in two ways, so each replaces the other.
    """
    name, value = change.name, change.value
    if name == "forbidden":
        return replace(prior, forbidden=value or ())
    if name == "affected":
        return replace(prior, affected=value)
    if name == "pattern":
        if value is None:
            return replace(prior, patterns=None)
        table = with_share(now.patterns(change.frames), change.index, value)
        return Prior(patterns=table, affected=prior.affected, forbidden=prior.forbidden)
    if prior.patterns is not None:
        episode: dict[str, Any] = {f"episode_{now.unit}": in_user_form(now.episode)}
        prior = replace(prior, patterns=None, prevalence=in_user_form(now.prevalence), **episode)
    if name == "prevalence":
        if value is None:
            return replace(prior, prevalence=None)
        shares = with_share(now.prevalence, change.index, value)
        return replace(prior, prevalence=in_user_form(shares))
    durations: dict[str, Any] = {f"{name}_frames": None, f"{name}_seconds": None}
    if value is not None:
        lengths = getattr(now, name)
        lengths[change.index] = float(value)
        durations[f"{name}_{now.unit}"] = in_user_form(lengths)
    return replace(prior, **durations)


def with_share(shares: NDArray[np.float64], index: int, share: float) -> NDArray[np.float64]:
    """Set one share, and scale the others so that all still add up to 1.

    >>> with_share(np.array([0.6, 0.2, 0.2]), 0, 0.5).tolist()
    [0.5, 0.25, 0.25]
    """
    others = np.maximum(np.delete(shares, index), 1e-12)
    return np.insert(others / others.sum() * (1 - share), index, share)


@dataclass(frozen=True)
class PriorTotals:
    """The totals hold what the labels of the whole project show. The arrays are (classes,).

    Attributes:
        episode: The mean length, in the editor's unit; NaN for a class with no episode.
        flipped: Frames that the last change gave another label; None before any change.
    """

    prevalence: NDArray[np.float64]
    episode: NDArray[np.float64]
    affected: float
    flipped: int | None
    frames: int


@dataclass(frozen=True)
class DevScore:
    """The score sets the rules alone against dev patients' expert labels.

    Attributes:
        f1: On the reviewed `frames`; NaN where none of them has a finding.
        recordings_right: Of the `recordings` whose labels say whether they have a finding.
    """

    f1: float
    frames: int
    frames_right: int
    recordings: int
    recordings_right: int
    patients: int


def _measured_prior(votes: Votes, expert: ExpertLabels) -> Prior:
    """Measure the prior, counting the recordings whose finding is only known to be somewhere.

    Those are taken to hold as much of it as the ones in which it has been marked. Where there
    are none such, only the share of recordings is measured.
    """
    located = np.zeros(len(votes.lengths), bool)
    located[votes.layout.recording_of(np.flatnonzero(expert.frames > 0))] = True
    somewhere, clear = (expert.recordings > 0) & ~located, expert.recordings == 0
    if somewhere.any() and clear.any() and not located.any():
        return Prior(affected=somewhere.sum() / (somewhere | clear).sum())
    prior = Prior.from_expert(votes, expert)
    if not somewhere.any():
        return prior
    known, inside = (
        np.bincount(labels[labels != ABSTAIN], minlength=votes.classes)
        for labels in (
            expert.frames[np.repeat(~somewhere, votes.lengths)],
            expert.frames[np.repeat(located, votes.lengths)],
        )
    )
    frames = np.maximum(known + inside / inside.sum() * votes.lengths[somewhere].sum(), 0.5)
    shares = frames / frames.sum()
    affected = max(prior.affected or 1, 1 - shares[0])
    return replace(prior, prevalence=in_user_form(shares), affected=affected)


def preset(name: str, dataset: Dataset) -> Prior:
    """Return the prior of the "votes", of dev patients' "expert" labels, or the "uniform" one."""
    if name == "votes":
        return Prior()
    if name == "uniform":
        return Prior.uniform(len(dataset.question.classes))
    reviewed = dataset.dev().labelled()
    return _measured_prior(reviewed.votes, reviewed.expert)


def totals(
    votes: Votes, result: Labels, before: NDArray[np.int8] | None, unit: DurationUnit
) -> PriorTotals:
    """Sum up the labels, and count how many differ from those `before` the last change."""
    labels = result.labels
    start, stop, label = votes.layout.runs(labels)
    length, recording = (stop - start).astype(float), votes.layout.recording_of(start)
    if unit == "seconds" and votes.frame_rates is not None:
        length /= votes.frame_rates[recording]
    episodes = np.bincount(label, minlength=votes.classes)
    return PriorTotals(
        np.bincount(labels, minlength=votes.classes) / votes.frames,
        np.bincount(label, length, votes.classes) / np.where(episodes, episodes, np.nan),
        float(result.positive.mean()),
        None if before is None else int(np.count_nonzero(labels != before)),
        votes.frames,
    )


def dev_score(dataset: Dataset, model: LabelModel) -> DevScore | None:
    """Score the model on the dev patients' expert labels, or return None if there are none."""
    reviewed = dataset.dev().labelled()
    if not reviewed.recordings:
        return None
    expert, labels = reviewed.expert, label_dataset(model, reviewed, clamp=False)
    classes = len(dataset.question.classes)
    reference = Reference.of(expert, reviewed.layout, dataset.question)
    if dataset.question.whole:
        truth = reference.recording_classes
        right = (labels.labels[reviewed.layout.offsets[:-1]] == truth)[truth != ABSTAIN]
        return DevScore(np.nan, 0, 0, len(right), int(right.sum()), reviewed.layout.patient_count)
    table = confusion(expert.frames, labels.labels, classes)
    truth = reference.recordings
    judged = truth != ABSTAIN
    right = labels.positive == (truth > 0)
    return DevScore(
        f1(expert.frames, labels.labels, classes) if table[1:].any() else np.nan,
        int(table.sum()),
        int(table.trace()),
        int(judged.sum()),
        int(right[judged].sum()),
        reviewed.layout.patient_count,
    )
