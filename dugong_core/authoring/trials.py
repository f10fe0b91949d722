"""Trying a draft before it is saved: on the open recording, and then on a sample."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from dugong_core.authoring import what_if
from dugong_core.data import Dataset, Votes
from dugong_core.engine.reports import Draft
from dugong_core.engine.runner import Runner
from dugong_core.label_model import Labels
from dugong_core.model import LabelModel
from dugong_core.progress import Cancelled, Progress, silent
from dugong_core.recordings import Recording

FIRST_SAMPLE = 8
GROWTH = 4
PATIENCE_SECONDS = 1.0

Sizes = dict[tuple[str, ...], int]


class _TooSlow(Cancelled):
    """This ends the search for a larger sample."""


@dataclass(frozen=True)
class TrialResult:
    """The result says what a draft did on a sample.

    Attributes:
        model: Fitted on the sample with the draft in the saved file's place.
        change: In the sample's labels. Both are None where the draft has no source or failed.
    """

    recordings: Sequence[Recording]
    draft: Draft
    model: LabelModel | None = None
    change: what_if.LabelChange | None = None


@dataclass(frozen=True)
class Trial:
    """A trial runs the `text` that is meant for `file`, and saves nothing.

    Two trials are equal if they try the same text, whatever has been labelled in between.
    """

    runner: Runner
    dataset: Dataset = field(compare=False)
    file: str
    text: str

    def on(self, recordings: Sequence[Recording], progress: Progress = silent) -> Draft:
        """Run the text on these recordings."""
        among = self.dataset.recordings
        return self.runner.try_draft(self.file, self.text, recordings, progress, among)

    def on_sample(
        self, model: LabelModel, progress: Progress = silent, sizes: Sizes | None = None
    ) -> TrialResult:
        """Run on as many recordings as a moment's wait allows, and see which labels change.

        Args:
            model: the one that is fitted on the dataset as it stands.
            sizes: remembers the number of recordings for the draft's signals. They are cached on
                those alone, so a new threshold keeps to them, and decodes nothing.
        """
        part, draft = self._run_on_sample(progress, {} if sizes is None else sizes)
        if draft.failures or not draft.votes.names:
            return TrialResult(part.recordings, draft)
        before, after = part.votes, self._with_draft(part.votes, draft)
        old, new = (what_if.refit(self.dataset, model, part, votes) for votes in (before, after))
        labels = old.predict(before).labels, new.predict(after).labels
        return TrialResult(part.recordings, draft, new, what_if.LabelChange.between(part, *labels))

    def labels(self, recording: Recording, draft: Draft, model: LabelModel) -> Labels:
        """Label one recording with the `draft` that was tried on it."""
        return model.predict(self._with_draft(self.dataset.named([recording.name]).votes, draft))

    def _run_on_sample(self, progress: Progress, sizes: Sizes) -> tuple[Dataset, Draft]:
        sample = what_if.sample(self.dataset)
        order = sample.recordings
        # This run starts the workers, which is not to be timed.
        draft = self.on(order[: FIRST_SAMPLE // 2], progress)
        if draft.failures:
            return what_if.first(sample, FIRST_SAMPLE // 2), draft
        saved = self.runner.state(self.dataset.recordings, self.dataset.question.sources)
        measured = (saved.key, *(signal.key for signal in draft.definitions.signals))
        began = time.monotonic()
        draft = self.on(order[: sizes.get(measured, FIRST_SAMPLE)], progress)
        if measured not in sizes:
            draft = self._grown(order, draft, time.monotonic() - began, progress)
            if draft.definitions.signals and not draft.failures:
                sizes[measured] = len(draft.votes.lengths)
        return what_if.first(sample, len(draft.votes.lengths)), draft

    def _grown(
        self, order: Sequence[Recording], draft: Draft, took: float, progress: Progress
    ) -> Draft:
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
        return draft

    def _with_draft(self, votes: Votes, draft: Draft) -> Votes:
        """Put the draft's votes in the place of the saved file's."""
        defined, drafted = self.runner.definitions().sources, set(draft.votes.names)
        replaced = {each.name for each in defined if each.file == self.file} | drafted
        switched_off = {each.name for each in defined} - set(self.dataset.question.sources)
        others = votes.without(replaced & set(votes.names))
        return what_if.joined(others, draft.votes.without(drafted & switched_off))
