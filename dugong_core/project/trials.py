"""Trying a draft before it is saved: on the open recording, and then on a sample."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dugong_core.data import Votes
from dugong_core.engine.reports import Draft
from dugong_core.label_model import Labels
from dugong_core.model import LabelModel
from dugong_core.progress import Cancelled, Progress, silent
from dugong_core.project import what_if
from dugong_core.recordings import Recording

if TYPE_CHECKING:
    from dugong_core.project.project import Project

FIRST_SAMPLE = 8
GROWTH = 4
PATIENCE_SECONDS = 1.0

Sizes = dict[tuple[str, ...], int]


class _TooSlow(Cancelled):
    """Ends the search for a larger sample."""


@dataclass(frozen=True)
class Outcome:
    """What a draft did on a sample.

    Attributes:
        model: Fitted on the sample with the draft in the saved file's place.
        change: In the sample's labels. Both are None where the draft has no source or failed.
    """

    recordings: list[Recording]
    draft: Draft
    model: LabelModel | None = None
    change: what_if.Change | None = None


@dataclass(frozen=True)
class Trial:
    """The `text` that is meant for `file`."""

    project: "Project"
    file: str
    text: str

    def on(self, recordings: Sequence[Recording], progress: Progress = silent) -> Draft:
        project = self.project
        return project.runner.try_draft(
            self.file, self.text, recordings, progress, among=project.recordings
        )

    def on_sample(self, progress: Progress = silent, sizes: Sizes | None = None) -> Outcome:
        """Take as many recordings as a moment's wait allows.

        `sizes` remembers that number for the draft's signals. They are cached on those
        recordings alone, so a new threshold keeps to them, and decodes nothing.
        """
        order, sizes = what_if.sample(self.project), {} if sizes is None else sizes
        recordings = order[: FIRST_SAMPLE // 2]  # Starts the workers, which is not to be timed.
        draft = self.on(recordings, progress)
        if draft.failures:
            return Outcome(recordings, draft)
        keys = (signal.key for signal in draft.definitions.signals)
        measured = (self.project.run_state().key, *keys)
        recordings, began = order[: sizes.get(measured, FIRST_SAMPLE)], time.monotonic()
        draft = self.on(recordings, progress)
        if measured not in sizes:
            recordings, draft = self._grown(order, draft, time.monotonic() - began, progress)
            if draft.definitions.signals and not draft.failures:
                sizes[measured] = len(recordings)
        before, after = self._votes(recordings, draft)
        if draft.failures or not draft.votes.names:
            return Outcome(recordings, draft)
        old, new = (what_if.refit(self.project, recordings, votes) for votes in (before, after))
        labels = old.predict(before).labels, new.predict(after).labels
        change = what_if.Change.between(self.project, recordings, *labels)
        return Outcome(recordings, draft, new, change)

    def labels(self, recording: Recording, draft: Draft, model: LabelModel) -> Labels:
        """One recording's labels with the `draft` that was tried on it."""
        return model.predict(self._votes([recording], draft)[1])

    def _grown(
        self, order: list[Recording], draft: Draft, took: float, progress: Progress
    ) -> tuple[list[Recording], Draft]:
        """Try more of `order` while that promises to be quick, and give up if it is not."""
        size, deadline = len(draft.votes.lengths), time.monotonic() + 2 * PATIENCE_SECONDS

        def impatient(step: str, done: int, total: int) -> None:
            progress(step, done, total)
            if time.monotonic() > deadline:
                raise _TooSlow

        with suppress(_TooSlow):
            while size < len(order) and not draft.failures:
                larger, began = min(size * GROWTH, len(order)), time.monotonic()
                if took * larger / size > PATIENCE_SECONDS:
                    break
                draft, size = self.on(order[:larger], impatient), larger
                took = time.monotonic() - began
        return order[:size], draft

    def _votes(self, recordings: Sequence[Recording], draft: Draft) -> tuple[Votes, Votes]:
        project = self.project
        before = what_if.votes_on(project, recordings)
        saved = {
            each.name for each in project.runner.definitions().sources if each.file == self.file
        }
        others = before.without((saved | set(draft.votes.names)) & set(before.names))
        own = draft.votes.without(set(draft.votes.names) & set(project.settings.disabled))
        return before, what_if.joined(others, own)
