"""The figures in the table of sources, and the frames behind each."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, Votes, summaries
from dugong_core.data.layout import ranges
from dugong_core.label_model.report import SourceEstimate
from dugong_core.progress import Progress, silent
from dugong_core.project import what_if
from dugong_core.project.jobs import Job
from dugong_core.project.memo import Memo
from dugong_core.project.source_warnings import Caution, cautions

if TYPE_CHECKING:
    from dugong_core.project.project import Project

Frames = Literal["coverage", "overlap", "conflict", "missed", "false_alarms", "left_out"]


class Score(NamedTuple):
    """Right answers among the reviewed frames, or among a span source's reviewed spans.

    A recording whose finding is only known to be somewhere is one more case.
    """

    right: int
    of: int


@dataclass(frozen=True)
class Figures:
    """One source's. The first three are shares of all frames; the scores are on dev patients."""

    coverage: float
    overlap: float
    conflict: float
    estimate: SourceEstimate
    sensitivity: Score
    specificity: Score


class SourceReport:
    """Each part is computed when it is first asked for, and kept while the labels stay the same."""

    def __init__(self, project: "Project") -> None:
        self._project = project
        self._figures: Memo[dict[str, Figures]] = Memo()
        self._cautions: Memo[list[Caution]] = Memo()
        self._agreement: Memo[NDArray[np.float64]] = Memo()
        self._leaving_out: Memo[Job] = Memo()
        self._latest_job: Job | None = None

    def figures(self) -> dict[str, Figures]:
        """For the sources that have a say in the labels."""
        return self._figures.get(self._project.labelling.key, self._measure)

    def cautions(self) -> list[Caution]:
        project = self._project
        return self._cautions.get(project.labelling.key, lambda: cautions(project, self.figures()))

    def agreement(self) -> NDArray[np.float64]:
        """In the order of the votes' names."""
        votes = self._project.votes()
        return self._agreement.get(votes, lambda: summaries.agreement(votes))

    def leaving_out(self) -> Job:
        """`left_out`, in the background."""

        def start() -> Job:
            if self._latest_job:
                self._latest_job.cancel()
            self._latest_job = Job(self.left_out)
            return self._latest_job

        return self._leaving_out.get(self._project.labelling.key, start)

    def left_out(self, progress: Progress = silent) -> dict[str, what_if.Change]:
        """How a sample's labels would change without each source."""
        project = self._project
        recordings = what_if.sample(project)
        votes = what_if.votes_on(project, recordings)

        def labels(votes: Votes) -> NDArray[np.int8]:
            return what_if.refit(project, recordings, votes).predict(votes).labels

        before, changes = labels(votes), {}
        for done, name in enumerate(votes.names):
            progress("Leaving out each source in turn", done, len(votes.names))
            after = labels(votes.without([name]))
            changes[name] = what_if.Change.between(project, recordings, before, after)
        return changes

    def frames(self, name: str, which: Frames) -> list[what_if.Stretch]:
        """The longest stretches behind one of a source's figures."""
        project = self._project
        if which == "left_out":
            job = self.leaving_out()
            job.wait()
            return job.result[name].stretches if job.result else []
        if which in ("missed", "false_alarms"):
            dev = what_if.dev_recordings(project)
            votes = what_if.votes_on(project, dev)
            start, stop, vote, truth = _judged(votes, what_if.dev_labels(project, dev), name)
            wrong = (
                (truth > 0) & (vote != truth) if which == "missed" else (truth == 0) & (vote > 0)
            )
            mask = np.zeros(votes.frames, bool)
            mask[ranges(start[wrong], stop[wrong])] = True
            return what_if.stretches(dev, mask)
        mask = getattr(summaries, f"{which}_mask")(project.votes(), name)
        return what_if.stretches(project.recordings, mask)

    def switch(self, name: str, on: bool) -> None:
        """Give a source its say in the labels, or take it away."""
        disabled = set(self._project.settings.disabled) - {name}
        self._project.update_settings(disabled=tuple(sorted(disabled if on else {*disabled, name})))

    def declare(self, first: str, second: str, dependent: bool) -> None:
        """Say that two sources err together, or take that back."""
        pairs = [p for p in self._project.settings.dependencies if set(p) != {first, second}]
        self._project.update_settings(dependencies=(*pairs, *[(first, second)] * dependent))

    def _measure(self) -> dict[str, Figures]:
        project, votes = self._project, self._project.votes()
        if not votes.names:
            return {}
        dev = what_if.dev_recordings(project)
        reviewed, expert = what_if.votes_on(project, dev), what_if.dev_labels(project, dev)
        shares = summaries.coverage(votes), summaries.overlap(votes), summaries.conflict(votes)
        figures = {}
        for estimate, *own in zip(project.model().sources_, *shares, strict=True):
            _, _, vote, truth = _judged(reviewed, expert, estimate.name)
            found = Score(int(((truth > 0) & (vote == truth)).sum()), int((truth > 0).sum()))
            clear = Score(int(((truth == 0) & (vote <= 0)).sum()), int((truth == 0).sum()))
            figures[estimate.name] = Figures(own[0], own[1], own[2], estimate, found, clear)
        return figures


def _judged(votes: Votes, expert: ExpertLabels, name: str) -> tuple[NDArray, ...]:
    """A source's `start, stop, vote, truth`. The truth is -1 where the source lacked its input."""
    index = votes.index(name)
    truth: NDArray
    if index < len(votes.frame_names):
        start = np.arange(votes.frames)
        stop, vote, truth = start + 1, votes.rows[index], expert.frames
    else:
        source = votes.span_sources[index - len(votes.frame_names)]
        start, stop, vote = source.start, source.stop, source.vote
        truth = what_if.span_truth(votes, expert, start, stop, source.claim)
    recording = votes.layout.recording_of(start)
    finding = what_if.only_somewhere(votes, expert)
    finding[recording[truth > 0]] = ABSTAIN  # A vote on all of the recording is judged already.
    found = np.zeros(len(finding), bool)
    found[recording[vote == finding[recording]]] = True
    whole = np.flatnonzero(finding > 0)
    start, stop = np.append(start, votes.offsets[whole]), np.append(stop, votes.offsets[whole + 1])
    vote = np.append(vote, np.where(found, finding, ABSTAIN)[whole])
    present = votes.present[votes.layout.recording_of(start), index]
    return start, stop, vote, np.where(present, np.append(truth, finding[whole]), ABSTAIN)
