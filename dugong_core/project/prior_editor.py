"""Trying, saving and undoing changes to a project's prior, and what they do to its labels."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, Prior, Votes
from dugong_core.data.prior import in_user_form
from dugong_core.errors import DugongError
from dugong_core.evaluation.levels import Reference
from dugong_core.evaluation.metrics import confusion, f1
from dugong_core.model import LabelModel
from dugong_core.project.memo import Memo
from dugong_core.project.prior_changes import Change, Figures, Unit, changed

if TYPE_CHECKING:
    from dugong_core.project.project import Project

HISTORY = "earlier priors"
MOST_UNDOS = 100


@dataclass(frozen=True)
class Totals:
    """What the labels of the whole project show. The arrays are (classes,).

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
    """The model against the expert labels of dev patients, which it may not copy.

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


class PriorEditor:
    def __init__(self, project: "Project") -> None:
        self._project = project
        self._unit: Memo[Unit] = Memo()
        self._longest: Memo[float] = Memo()
        self._saved: Memo[Figures] = Memo()
        self._totals: Memo[Totals] = Memo()

    @property
    def unit(self) -> Unit:
        """Of durations. A note's frames are its tokens, which take no time."""
        recordings = self._project.recordings
        return self._unit.get(
            recordings,
            lambda: "frames" if all(each.kind == "note" for each in recordings) else "seconds",
        )

    @property
    def longest(self) -> float:
        """The duration of the longest recording."""
        recordings = self._project.recordings
        return self._longest.get(recordings, lambda: max(each.duration for each in recordings))

    def figures(self, model: LabelModel) -> Figures:
        return Figures(model.prior_, len(self._project.settings.classes), self.unit)

    def with_change(self, change: Change) -> Prior:
        """The saved prior with one control moved. Nothing is saved."""
        project = self._project
        saved = self._saved.get(project.labelling.key, lambda: self.figures(project.model()))
        return changed(project.prior, change, saved)

    def preset(self, name: str) -> Prior:
        """That of the "votes", of dev patients' "expert" labels, or the "uniform" one."""
        project = self._project
        if name == "votes":
            return Prior()
        if name == "uniform":
            return Prior.uniform(len(project.settings.classes))
        dev = self._dev()
        expert = project.expert.labels([project.recordings[index] for index in dev])
        return _measured_prior(project.votes().select(dev), expert)

    def save(self, prior: Prior) -> None:
        """Make `prior` the project's, as one step of `undo`, unless the model refuses it."""
        project = self._project
        project.model(prior)
        with project.database.write():
            before = dict(project.settings.prior)
            if prior.to_dict() != before:
                project.drafts.put(HISTORY, [*self.history, before][-MOST_UNDOS:])
                project.set_prior(prior)

    def undo(self) -> None:
        project = self._project
        with project.database.write():
            if history := self.history:
                project.drafts.put(HISTORY, history[:-1])
                project.set_prior(Prior.from_dict(history[-1]))

    def forget_history(self) -> None:
        self._project.drafts.discard(HISTORY)

    @property
    def history(self) -> list[dict[str, Any]]:
        """The priors that `undo` returns to, the last first to return."""
        return self._project.drafts.get(HISTORY, [])

    def totals(self) -> Totals:
        return self._totals.get((self._project.labelling.key, self.history[-1:]), self._count)

    def _count(self) -> Totals:
        project, votes = self._project, self._project.votes()
        before = self._labels_before()
        labels = project.labels().labels
        start, stop, label = votes.layout.runs(labels)
        length = (stop - start).astype(float)
        recording = votes.layout.recording_of(start)
        if self.unit == "seconds":
            length /= np.array([each.frame_rate for each in project.recordings])[recording]
        episodes = np.bincount(label, minlength=votes.classes)
        return Totals(
            np.bincount(labels, minlength=votes.classes) / votes.frames,
            np.bincount(label, length, votes.classes) / np.where(episodes, episodes, np.nan),
            len(np.unique(recording[label > 0])) / len(votes.lengths),
            None if before is None else int(np.count_nonzero(labels != before)),
            votes.frames,
        )

    def dev_score(self) -> DevScore | None:
        project, dev = self._project, self._dev()
        if not dev:
            return None
        recordings = [project.recordings[index] for index in dev]
        expert, labels = project.expert.labels(recordings), project.labels(dev, clamp=False)
        classes = len(project.settings.classes)
        table = confusion(expert.frames, labels.labels, classes)
        lengths = project.votes().lengths[dev]
        truth = Reference(expert, lengths, np.zeros_like(lengths), classes).recordings
        judged = truth != ABSTAIN
        right = (labels.recording_probabilities >= 0.5) == (truth > 0)
        return DevScore(
            f1(expert.frames, labels.labels, classes) if table[1:].any() else np.nan,
            int(table.sum()),
            int(table.trace()),
            int(judged.sum()),
            int(right[judged].sum()),
            len({each.group for each in recordings}),
        )

    def _labels_before(self) -> NDArray[np.int8] | None:
        if not (history := self.history):
            return None
        try:
            return self._project.labels(prior=Prior.from_dict(history[-1])).labels
        except DugongError:  # It was mended because the model refused it, so it had no labels.
            return None

    def _dev(self) -> list[int]:
        project = self._project
        names = project.expert.marks.keys() - project.split.held_out
        return [index for index, each in enumerate(project.recordings) if each.name in names]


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
