"""Trying a draft before it is saved: on the open recording, and then on a sample."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dugong_core.label_model import LabelModel, Labels
from dugong_core.progress import Progress, silent
from dugong_core.project import what_if
from dugong_core.recordings import Recording
from dugong_core.sources import Draft
from dugong_core.votes import Votes

if TYPE_CHECKING:
    from dugong_core.project.project import Project

FIRST_SAMPLE = 8
GROWTH = 4
PATIENCE_SECONDS = 2.5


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

    def on_sample(self, progress: Progress = silent) -> Outcome:
        """Take as many recordings as a moment's wait allows: all, where signals are cached."""
        order, size = what_if.sample(self.project), FIRST_SAMPLE
        while True:
            recordings, began = order[:size], time.monotonic()
            draft = self.on(recordings, progress)
            took, size = time.monotonic() - began, min(size * GROWTH, len(order))
            too_slow = took * size / len(recordings) > PATIENCE_SECONDS
            if draft.failures or too_slow or size <= len(recordings):
                break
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

    def _votes(self, recordings: Sequence[Recording], draft: Draft) -> tuple[Votes, Votes]:
        project = self.project
        before = what_if.votes_on(project, recordings)
        saved = {
            each.name for each in project.runner.definitions().sources if each.file == self.file
        }
        others = before.without((saved | set(draft.votes.names)) & set(before.names))
        own = draft.votes.without(set(draft.votes.names) & set(project.settings.disabled))
        return before, what_if.joined(others, own)
