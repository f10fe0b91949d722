"""The figures in the table of sources, the frames behind each, and plain warnings."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring import what_if
from dugong_core.data import ABSTAIN, Dataset, ExpertLabels, Votes, summaries
from dugong_core.data.layout import ranges
from dugong_core.label_model.report import SourceEstimate
from dugong_core.model import LabelModel
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Recording
from dugong_core.sources.rules.column_rule import columns_of

SITE_COLUMN = re.compile(
    "site|cent(re|er)|hospital|institution|origin|scanner|manufacturer|vendor|model|device|"
    "machine|station|probe|transducer|camera",
    re.IGNORECASE,
)
FEWEST_PATIENTS = 3
LEAST_GAP = 0.2
FALSE_ALARM_CHANCE = 0.02
FEWEST_REVIEWED = 5
_NO_INPUT = (
    "No recording has its input, such as pictures, a sensor or a transcript. Open it, and choose "
    "something that these recordings have"
)
Frames = Literal["coverage", "overlap", "conflict", "missed", "false_alarms"]


class Caution(NamedTuple):
    """A caution is a sentence about some sources.

    `kind` is also that of the label model's notices.
    """

    kind: str
    sources: tuple[str, ...]
    message: str


def never_varying(votes: Votes, classes: Sequence[str]) -> Iterator[Caution]:
    """Warn of sources that never vote, or always vote the same.

    Voting only yes, now and then, is fine.
    """
    for name, row, present in zip(votes.names, votes.on_frames().T, votes.present.T, strict=True):
        has_input = np.repeat(present, votes.lengths)
        seen = row[has_input]
        varies_in_degree = name in votes.graded_names and bool(
            np.diff(votes.graded_on_frames(name)[has_input], axis=0).any()
        )
        if not (seen != ABSTAIN).any():
            reason = "Check its thresholds or words" if len(seen) else _NO_INPUT
            yield Caution("never_votes", (name,), f"“{name}” never votes. {reason}.")
        elif seen.min() == seen.max() and present.sum() > 1 and not varies_in_degree:
            yield Caution(
                "always_the_same",
                (name,),
                f"“{name}” always votes “{classes[seen[0]]}”, which tells the frames apart no "
                "better than silence. Check its thresholds.",
            )


def by_site(votes: Votes, recordings: Sequence[Recording]) -> Iterator[Caution]:
    """Warn of sources that err or abstain much more at one site, or on one scanner.

    Sites differ in their patients too, so like is compared with like: frames on which the other
    sources see the finding, and frames on which they do not. Each patient counts once.
    """
    sites = list(_sites(recordings))
    if not sites:
        return
    patient = np.unique([each.group for each in recordings], return_inverse=True)[1]
    chance = FALSE_ALARM_CHANCE / (3 * len(sites) * len(votes.names))
    rows = votes.on_frames().T
    counts = (rows == 0).sum(axis=0), (rows > 0).sum(axis=0)
    for name, row, present in zip(votes.names, rows, votes.present.T, strict=True):
        found = []
        for behaviour, shares in _behaviours(votes, counts, row).items():
            for column, value, here, elsewhere in sites:
                known = present & np.isfinite(shares)
                groups = [_by_patient(shares, patient, known & at) for at in (here, elsewhere)]
                if _is_higher(groups[0], groups[1], chance):
                    found.append((groups[0].mean(), groups[1].mean(), behaviour, column, value))
        if found:
            there, otherwise, behaviour, column, value = max(found, key=lambda f: f[0] - f[1])
            yield Caution(
                "differs_by_site",
                (name,),
                f"“{name}” behaves differently where {column} is “{value}”. There it "
                f"{behaviour.format(there)}; elsewhere, {otherwise:.0%}.",
            )


def _sites(recordings: Sequence[Recording]) -> Iterator[tuple[str, object, NDArray, NDArray]]:
    """Yield each site's column and value, and masks of its recordings and of the other sites'."""
    for column in filter(SITE_COLUMN.search, columns_of(recordings)):
        members = defaultdict(list)
        for index, recording in enumerate(recordings):
            members[recording.metadata.get(column)].append(index)
        named = np.array([column in each.metadata for each in recordings])
        for value, indices in members.items():
            if value is not None and FEWEST_PATIENTS <= len(indices) < named.sum():
                here = np.isin(np.arange(len(recordings)), indices)
                yield column, value, here, named & ~here


def _behaviours(
    votes: Votes, counts: tuple[NDArray, NDArray], row: NDArray
) -> dict[str, NDArray[np.float64]]:
    """Measure a source on each recording's frames on which the others concur; NaN without any.

    `counts` are each frame's votes for the background, and for a finding.
    """

    def share(mask: NDArray, among: NDArray) -> NDArray[np.float64]:
        part, whole = (np.add.reduceat(m, starts, dtype=np.int64) for m in (mask & among, among))
        return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)

    starts, fewest = votes.offsets[:-1], min(len(votes.names) - 1, 2)
    yes, no = counts[1] - (row > 0), counts[0] - (row == 0)
    finding, clear = (yes >= fewest) & (yes > 2 * no), (no >= fewest) & (no > 2 * yes)
    return {
        "abstains on {:.0%} of the frames that the others clear": share(row == ABSTAIN, clear),
        "votes yes on {:.0%} of the frames that the others clear": share(row > 0, clear),
        "misses {:.0%} of the finding that the others see": share(row <= 0, finding),
    }


def _by_patient(shares: NDArray, patient: NDArray, chosen: NDArray) -> NDArray[np.float64]:
    sizes = np.bincount(patient[chosen])
    return np.bincount(patient[chosen], shares[chosen])[sizes > 0] / sizes[sizes > 0]


def _is_higher(here: NDArray, elsewhere: NDArray, chance: float) -> bool:
    if min(len(here), len(elsewhere)) < FEWEST_PATIENTS:
        return False
    if here.mean() - elsewhere.mean() < LEAST_GAP:
        return False
    from scipy.stats import mannwhitneyu

    return bool(mannwhitneyu(here, elsewhere, alternative="greater").pvalue < chance)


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
            _, _, vote, truth = _votes_beside_truth(reviewed, expert, estimate.name)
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
        """Say how the rules alone would label a sample without each source."""
        sample = what_if.sample(self.dataset)

        def labels(votes: Votes) -> NDArray[np.int8]:
            return what_if.labels_with(what_if.refit(sample, votes), sample, votes).labels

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
        start, stop, vote, truth = _votes_beside_truth(reviewed, what_if.dev_labels(reviewed), name)
        wrong = (truth > 0) & (vote != truth) if which == "missed" else (truth == 0) & (vote > 0)
        mask = np.zeros(reviewed.layout.frames, bool)
        mask[ranges(start[wrong], stop[wrong])] = True
        return what_if.stretches(reviewed, mask)


def _votes_beside_truth(reviewed: Dataset, expert: ExpertLabels, name: str) -> tuple[NDArray, ...]:
    """Return a source's `start, stop, vote, truth`.

    The truth is -1 where the source lacked its input. For a score, the finding is every grade
    from the lowest that the source votes for.
    """
    votes = reviewed.votes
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
    finding: NDArray = what_if.only_somewhere(votes.layout, expert)
    if reviewed.question.ordered:
        lowest = vote[vote > 0].min(initial=votes.classes - 1)
        vote, truth, finding = (np.where(e > 0, e >= lowest, e) for e in (vote, truth, finding))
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
