"""The figures in the table of sources, and the frames behind each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring import what_if
from dugong_core.authoring.source_warnings import LEAST_GAP, Caution, by_site, never_varying
from dugong_core.data import ABSTAIN, Dataset, ExpertLabels, Votes, summaries
from dugong_core.data.layout import ranges
from dugong_core.label_model.report import SourceEstimate
from dugong_core.model import LabelModel
from dugong_core.progress import Progress, silent

FEWEST_REVIEWED = 5
Frames = Literal["coverage", "overlap", "conflict", "missed", "false_alarms"]


class Score(NamedTuple):
    """A score counts the right answers among the reviewed frames, or among a span source's reviewed
    spans.

    A recording whose finding is only known to be somewhere is one more case.
    """

    right: int
    of: int


@dataclass(frozen=True)
class SourceFigures:
    """These are one source's figures.

    The first three are shares of frames, and scores are on dev.
    """

    coverage: float
    overlap: float
    conflict: float
    estimate: SourceEstimate
    sensitivity: Score
    specificity: Score


@dataclass(frozen=True, eq=False)
class SourceReport:
    """The report judges a dataset's sources. Each part is worked out when it is first asked for.

    Attributes:
        fitted: gives the model that is fitted on the dataset.
    """

    dataset: Dataset
    fitted: Callable[[], LabelModel]

    @cached_property
    def figures(self) -> dict[str, SourceFigures]:
        """Return the figures of each source that has a say in the labels."""
        votes = self.dataset.votes
        if not votes.names:
            return {}
        reviewed = self.dataset.dev().labelled()
        expert = what_if.dev_labels(reviewed)
        shares = summaries.coverage(votes), summaries.overlap(votes), summaries.conflict(votes)
        figures = {}
        for estimate, *own in zip(self.fitted().sources_, *shares, strict=True):
            _, _, vote, truth = _votes_beside_truth(reviewed.votes, expert, estimate.name)
            found = Score(int(((truth > 0) & (vote == truth)).sum()), int((truth > 0).sum()))
            clear = Score(int(((truth == 0) & (vote <= 0)).sum()), int((truth == 0).sum()))
            figures[estimate.name] = SourceFigures(own[0], own[1], own[2], estimate, found, clear)
        return figures

    @cached_property
    def cautions(self) -> list[Caution]:
        """List what the user should know about the sources."""
        votes = self.dataset.votes
        if not votes.names:
            return []
        found = list(never_varying(votes, self.dataset.question.classes))
        idle = {name for caution in found for name in caution.sources}
        found += [
            Caution(notice.kind, notice.sources, notice.message)
            for notice in self.fitted().notices_
            if not (notice.sources and idle.issuperset(notice.sources))
        ]
        flagged = {name for each in found if each.kind == "looks_inverted" for name in each.sources}
        found += _inverted({name: own for name, own in self.figures.items() if name not in flagged})
        return [*found, *by_site(votes, self.dataset.recordings)]

    @cached_property
    def agreement(self) -> NDArray[np.float64]:
        """Return how often each two sources agree, in the order of the votes' names."""
        return summaries.agreement(self.dataset.votes)

    def left_out(self, progress: Progress = silent) -> dict[str, what_if.LabelChange]:
        """Say how a sample's labels would change without each source."""
        sample, model = what_if.sample(self.dataset), self.fitted()

        def labels(votes: Votes) -> NDArray[np.int8]:
            return what_if.refit(self.dataset, model, sample, votes).predict(votes).labels

        names, before, changes = sample.votes.names, labels(sample.votes), {}
        for done, name in enumerate(names):
            progress("Leaving out each source in turn", done, len(names))
            after = labels(sample.votes.without([name]))
            changes[name] = what_if.LabelChange.between(sample, before, after)
        return changes

    def frames(self, name: str, which: Frames) -> list[what_if.Stretch]:
        """List the longest stretches behind one of a source's figures."""
        if which not in ("missed", "false_alarms"):
            mask = getattr(summaries, f"{which}_mask")(self.dataset.votes, name)
            return what_if.stretches(self.dataset, mask)
        reviewed = self.dataset.dev().labelled()
        start, stop, vote, truth = _votes_beside_truth(
            reviewed.votes, what_if.dev_labels(reviewed), name
        )
        wrong = (truth > 0) & (vote != truth) if which == "missed" else (truth == 0) & (vote > 0)
        mask = np.zeros(reviewed.layout.frames, bool)
        mask[ranges(start[wrong], stop[wrong])] = True
        return what_if.stretches(reviewed, mask)


def _votes_beside_truth(votes: Votes, expert: ExpertLabels, name: str) -> tuple[NDArray, ...]:
    """Return a source's `start, stop, vote, truth`.

    The truth is -1 where the source lacked its input.
    """
    index = votes.index(name)
    truth: NDArray
    if index < len(votes.frame_names):
        start = np.arange(votes.frames)
        stop, vote, truth = start + 1, votes.rows[index], expert.frames
    else:
        source = votes.span_sources[index - len(votes.frame_names)]
        start, stop, vote = source.start, source.stop, source.vote
        truth = what_if.span_truth(votes.layout, expert, start, stop, source.claim)
    recording = votes.layout.recording_of(start)
    finding = what_if.only_somewhere(votes.layout, expert)
    finding[recording[truth > 0]] = ABSTAIN  # A vote on all of the recording is judged already.
    found = np.zeros(len(finding), bool)
    found[recording[vote == finding[recording]]] = True
    whole = np.flatnonzero(finding > 0)
    start, stop = np.append(start, votes.offsets[whole]), np.append(stop, votes.offsets[whole + 1])
    vote = np.append(vote, np.where(found, finding, ABSTAIN)[whole])
    present = votes.present[votes.layout.recording_of(start), index]
    return start, stop, vote, np.where(present, np.append(truth, finding[whole]), ABSTAIN)


def _inverted(figures: Mapping[str, SourceFigures]) -> Iterator[Caution]:
    """Warn of sources that the expert labels show to say yes to the background more than to the
    finding.
    """
    for name, own in figures.items():
        if min(own.sensitivity.of, own.specificity.of) < FEWEST_REVIEWED:
            continue
        hits = own.sensitivity.right / own.sensitivity.of
        alarms = 1 - own.specificity.right / own.specificity.of
        if alarms - hits > 2 * LEAST_GAP:
            yield Caution(
                "looks_inverted",
                (name,),
                f"“{name}” looks inverted: by your labels it votes yes on {alarms:.0%} of the "
                f"background, and on only {hits:.0%} of the finding. Check its rule.",
            )
