"""Refitting on some of the recordings, to see which labels a change would alter."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, Votes
from dugong_core.model import LabelModel
from dugong_core.recordings import Recording
from dugong_core.sources.negation import is_denied

if TYPE_CHECKING:
    from dugong_core.project.project import Project

SAMPLE_FRAMES = 200_000
MOST_STRETCHES = 200
AT_HAND = 20
SKIMMED_CHARACTERS = 600


class Stretch(NamedTuple):
    """Frames `[start, stop)` of the recording with this name."""

    recording: str
    start: int
    stop: int


@dataclass(frozen=True)
class Change:
    """How the label model's labels differ between two fits.

    Attributes:
        frames: How many were compared.
        gained, lost: Frames that became a finding or another one, and that became background.
        reviewed: Frames with a dev patient's expert label.
        fixed, broken: Of those, the ones that became right, and the ones that became wrong. Where
            a finding is only known to be somewhere, they are the frames with which it came to be
            found in its recording, or ceased to be.
        stretches: The longest that changed.
    """

    frames: int
    gained: int
    lost: int
    reviewed: int
    fixed: int
    broken: int
    stretches: list[Stretch]

    @property
    def changed(self) -> int:
        return self.gained + self.lost

    @classmethod
    def between(
        cls, project: "Project", recordings: Sequence[Recording], before: NDArray, after: NDArray
    ) -> "Change":
        """Compare two labels for each frame of `recordings`."""
        expert, layout = dev_labels(project, recordings), layout_of(recordings)
        truth, differs = expert.frames, before != after
        finding = np.repeat(only_somewhere(layout, expert), layout.lengths)

        def finding_alone(labels: NDArray, others: NDArray) -> NDArray[np.bool_]:
            found = np.logical_or.reduceat(others == finding, layout.offsets[:-1])
            return (labels == finding) & (truth == ABSTAIN) & ~np.repeat(found, layout.lengths)

        return cls(
            len(before),
            int((differs & (after > 0)).sum()),
            int((differs & (after == 0)).sum()),
            int((truth != ABSTAIN).sum()),
            int((differs & (after == truth) | finding_alone(after, before)).sum()),
            int((differs & (before == truth) | finding_alone(before, after)).sum()),
            stretches(recordings, differs),
        )


def dev_labels(project: "Project", recordings: Sequence[Recording]) -> ExpertLabels:
    """The expert labels of `recordings`, with the test patients' blanked out.

    A recording in which a finding has been marked counts as having it.
    """
    labels, held_out = project.expert.labels(recordings), project.split.held_out
    hidden = np.array([each.name in held_out for each in recordings], bool)
    labels.frames[np.repeat(hidden, [each.frames for each in recordings])] = ABSTAIN
    labels.recordings[hidden] = ABSTAIN
    marked = np.maximum.reduceat(labels.frames, layout_of(recordings).offsets[:-1])
    labels.recordings[marked > 0] = marked[marked > 0]
    return labels


def only_somewhere(layout: Votes, expert: ExpertLabels) -> NDArray[np.int8]:
    """Return each recording's finding if it is marked on none of its frames, and else -1."""
    marked = np.maximum.reduceat(expert.frames, layout.offsets[:-1])
    return np.where((expert.recordings > 0) & (marked <= 0), expert.recordings, ABSTAIN)


def dev_recordings(project: "Project") -> list[Recording]:
    """Those that have expert labels, and are not a test patient's."""
    marks, held_out = project.expert.marks, project.split.held_out
    return [each for each in project.recordings if each.name in marks and each.name not in held_out]


def sample(project: "Project", among: Sequence[Recording] | None = None) -> list[Recording]:
    """Recordings to try things on, so ordered that any first few are a fair choice.

    Dev patients' come at every other place while they last, and test patients' never.
    """
    marks, held_out = project.expert.marks, project.split.held_out
    kept = [r for r in (project.recordings if among is None else among) if r.name not in held_out]
    kept.sort(key=lambda each: hashlib.sha256(each.name.encode()).digest())
    groups = [r for r in kept if r.name in marks], [r for r in kept if r.name not in marks]
    ranked = sorted((pair for group in groups for pair in enumerate(group)), key=lambda p: p[0])
    frames = np.cumsum([recording.frames for _, recording in ranked])
    return [recording for _, recording in ranked[: np.searchsorted(frames, SAMPLE_FRAMES) + 1]]


def example(project: "Project") -> Recording:
    """A recording to start on: one that seems to hold the finding, if there is one at hand."""
    few = sample(project)[:AT_HAND]
    affected = dev_labels(project, few).recordings > 0
    if affected.any():
        return few[affected.argmax()]
    if project.votes().names:
        return few[project.model().predict(votes_on(project, few)).recording_probabilities.argmax()]
    return few[int(np.argmax(_reported_findings(few, project.settings.classes[1:])))]


def _reported_findings(recordings: Sequence[Recording], findings: Sequence[str]) -> list[int]:
    """Score each by the words that its row affirms: those that other reports deny are findings."""
    affirmed, denied = [], Counter[str]()
    for recording in recordings:
        cells = (cell for cell in recording.metadata.values() if isinstance(cell, str))
        text = "; ".join(cells)[:SKIMMED_CHARACTERS]
        words = [(w[0].lower(), is_denied(text, *w.span())) for w in re.finditer(r"\w{4,}", text)]
        denied.update({word for word, is_no in words if is_no})
        affirmed.append({word for word, _ in words} - {word for word, is_no in words if is_no})
    denied.update(dict.fromkeys(" ".join(findings).lower().split(), len(recordings)))
    return [sum(denied[word] for word in words) for words in affirmed]


def votes_on(project: "Project", recordings: Sequence[Recording]) -> Votes:
    return project.votes().select([project.index(each.name) for each in recordings])


def refit(project: "Project", recordings: Sequence[Recording], votes: Votes) -> LabelModel:
    """Fit as the project does, on the `votes` of some `recordings` that are not test patients'."""
    settings = project.settings
    everything = len(recordings) + len(project.split.held_out) == len(project.recordings)
    # A few recordings are a poor guide to the prior, so they borrow the whole project's.
    prior = project.prior if everything or not project.votes().names else project.model().prior_
    return LabelModel(
        prior,
        dependencies=[pair for pair in settings.dependencies if set(pair) <= set(votes.names)],
        estimator=settings.estimator,
        share_parameters=settings.share_parameters,
    ).fit(votes, project.expert.labels(recordings))


def joined(first: Votes, second: Votes) -> Votes:
    """The sources of both, which vote on the same recordings."""
    parts = [np.hsplit(votes.present, [len(votes.frame_names)]) for votes in (first, second)]
    return replace(
        first,
        frame_names=first.frame_names + second.frame_names,
        rows=np.vstack([first.rows, second.rows]),
        span_sources=first.span_sources + second.span_sources,
        present=np.hstack([parts[0][0], parts[1][0], parts[0][1], parts[1][1]]),
    )


def stretches(recordings: Sequence[Recording], mask: NDArray[np.bool_]) -> list[Stretch]:
    """The longest runs of marked frames, longest first."""
    layout = layout_of(recordings)
    start, stop, marked = layout.layout.runs(mask)
    start, stop = start[marked], stop[marked]
    longest = np.argsort(start - stop, kind="stable")[:MOST_STRETCHES]
    start, stop = start[longest], stop[longest]
    index = layout.layout.recording_of(start)
    rows = np.column_stack([index, start - layout.offsets[index], stop - layout.offsets[index]])
    return [Stretch(recordings[at].name, first, last) for at, first, last in rows.tolist()]


def layout_of(recordings: Sequence[Recording]) -> Votes:
    """Votes of no source, which know where each recording's frames lie."""
    lengths = [each.frames for each in recordings]
    return Votes.from_matrix(np.empty((sum(lengths), 0), np.int8), lengths)


def span_truth(
    layout: Votes, expert: ExpertLabels, start: NDArray, stop: NDArray, claim: str
) -> NDArray[np.int64]:
    """The class that a right vote on each span would name, or -1 where the labels cannot tell."""
    classes = max(expert.frames.max(initial=1), 1) + 1
    running = np.zeros((layout.frames + 1, classes), np.int32)
    np.cumsum(expert.frames[:, None] == np.arange(classes), axis=0, out=running[1:])
    counts, size = running[stop] - running[start], stop - start
    if claim == "most":
        return np.where(2 * counts.max(axis=1) > size, counts.argmax(axis=1), ABSTAIN)
    recording = layout.layout.recording_of(start)
    whole = np.where(size == layout.lengths[recording], expert.recordings[recording], ABSTAIN)
    unseen = np.where(counts[:, 0] == size, 0, whole)
    return np.where(counts[:, 1:].any(axis=1), counts[:, 1:].argmax(axis=1) + 1, unseen)
