"""Trying, saving and undoing changes to a project's prior, and what they do to its labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring import prior_editing
from dugong_core.authoring.prior_editing import (
    DevScore,
    DurationUnit,
    PriorChange,
    PriorFigures,
    PriorTotals,
    changed,
)
from dugong_core.data import Prior
from dugong_core.errors import DugongError
from dugong_core.model import LabelModel
from dugong_core.project.labelling import Labelling, LabelsKey
from dugong_core.project.memo import Memo
from dugong_core.project.stores import Stores

HISTORY = "earlier priors"
MOST_UNDOS = 100


class PriorEditor:
    def __init__(self, stores: Stores, labelling: Labelling) -> None:
        self._stores = stores
        self._labelling = labelling
        self._unit: Memo[DurationUnit] = Memo()
        self._longest: Memo[float] = Memo()
        self._saved: Memo[PriorFigures] = Memo()
        self._totals: Memo[PriorTotals] = Memo()
        self._counted: tuple[LabelsKey, NDArray[np.int8]] | None = None

    @property
    def unit(self) -> DurationUnit:
        """Return the unit of durations. A note's frames are its tokens, which take no time."""
        recordings = self._stores.recordings
        return self._unit.get(
            recordings,
            lambda: "frames" if all(each.kind == "note" for each in recordings) else "seconds",
        )

    @property
    def longest(self) -> float:
        """Return the duration of the longest recording."""
        recordings = self._stores.recordings
        return self._longest.get(recordings, lambda: max(each.duration for each in recordings))

    def figures(self, model: LabelModel) -> PriorFigures:
        return PriorFigures(model.prior_, len(self._stores.settings.classes), self.unit)

    def with_change(self, change: PriorChange) -> Prior:
        """Return the saved prior with one control moved. Nothing is saved."""
        labelling = self._labelling
        saved = self._saved.get(labelling.key, lambda: self.figures(labelling.label_model()))
        return changed(self._stores.prior, change, saved)

    def preset(self, name: str) -> Prior:
        return prior_editing.preset(name, self._labelling.dataset())

    def save(self, prior: Prior) -> None:
        """Make `prior` the project's, as one step of `undo`, unless the model refuses it."""
        self._labelling.label_model(prior)
        with self._stores.database.write():
            before = dict(self._stores.settings.prior)
            if prior.to_dict() != before:
                self._stores.drafts.put(HISTORY, [*self.history, before][-MOST_UNDOS:])
                self._stores.set_prior(prior)

    def undo(self) -> None:
        with self._stores.database.write():
            if history := self.history:
                self._stores.drafts.put(HISTORY, history[:-1])
                self._stores.set_prior(Prior.from_dict(history[-1]))

    def forget_history(self) -> None:
        self._stores.drafts.discard(HISTORY)

    @property
    def history(self) -> list[dict[str, Any]]:
        """Return the earlier priors. `undo` goes back to the last of them."""
        return self._stores.drafts.get(HISTORY, [])

    def totals(self) -> PriorTotals:
        """Sum up the labels, and what the last change did to them."""

        def count() -> PriorTotals:
            taught = self._labelling.taught()
            before, labels = self._labels_before(taught.key), taught.labels()
            self._counted = taught.key, labels.labels
            return prior_editing.totals(taught.dataset.votes, labels, before, self.unit)

        return self._totals.get((self._labelling.key, self.history[-1:]), count)

    def dev_score(self) -> DevScore | None:
        """Score the rules alone, since the learner has seen the answers."""
        return prior_editing.dev_score(self._labelling.dataset(), self._labelling.untaught())

    def _labels_before(self, key: LabelsKey) -> NDArray[np.int8] | None:
        """Return the labels under the earlier prior. Those counted last save running a learner."""
        if not (history := self.history):
            return None
        try:
            prior, counted = Prior.from_dict(history[-1]), self._counted
            if counted and counted[0] == key._replace(question=replace(key.question, prior=prior)):
                return counted[1]
            return self._labelling.labels(prior=prior).labels
        except DugongError:  # It was mended because the model refused it, so it had no labels.
            return None
