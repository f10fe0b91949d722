"""What is being labelled, and everything that is known about it. Analyses take these values."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.expert import ExpertLabels, Marks, expert_labels
from dugong_core.data.features import Features
from dugong_core.data.layout import Layout
from dugong_core.data.prior import Prior
from dugong_core.data.votes import Votes

if TYPE_CHECKING:
    from dugong_core.recordings import Recording

_NO_MARKS = Marks()


@dataclass(frozen=True)
class Question:
    """A question is one thing being labelled, with all the settings that decide its labels.

    Attributes:
        classes: their names, the background first.
        sources: the names of the sources that are switched on.
        dependencies, estimator, share_parameters: see `LabelModel`.
        ordered: whether the classes are the grades of a score, the lowest first.
        whole: whether one class holds for the whole of each recording.
    """

    classes: tuple[str, ...]
    prior: Prior = field(default_factory=Prior)
    sources: tuple[str, ...] = ()
    dependencies: tuple[tuple[str, str], ...] = ()
    estimator: Literal["moments", "sgd"] = "moments"
    share_parameters: bool = True
    name: str = ""
    ordered: bool = False
    whole: bool = False

    def label_of(self, finding: str) -> int:
        """Return a finding's class number. An unknown name, or none, gives class 1."""
        return self.classes.index(finding) if finding in self.classes else 1


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset is some recordings with their votes, expert labels and split, for one question.

    Build one with `of`. Selecting is cheap, since votes are copied only when they are asked for.

    Attributes:
        marks: what the user has said about each recording.
        is_test: whether each recording is a test patient's, (recordings,).
        all_votes: the votes on the recordings that `of` was given.
        all_features: loads their features, which only a learner needs.
        places: where each recording stands among those, (recordings,).
    """

    question: Question
    recordings: tuple["Recording", ...]
    marks: tuple[Marks, ...]
    is_test: NDArray[np.bool_]
    all_votes: Votes
    all_features: Callable[[], Features]
    places: NDArray[np.int64]

    @classmethod
    def of(
        cls,
        question: Question,
        recordings: Sequence["Recording"],
        votes: Votes,
        marks: Mapping[str, Marks],
        test: Collection[str],
        features: Callable[[], Features] = Features,
    ) -> "Dataset":
        """Join the parts. `marks` and `test` name recordings, and `votes` is in their order."""
        own = tuple([marks.get(each.name, _NO_MARKS) for each in recordings])
        is_test = np.array([each.name in test for each in recordings], bool)
        return cls(question, tuple(recordings), own, is_test, votes, features, np.arange(len(own)))

    def dev(self) -> "Dataset":
        """Leave out the test patients, and keep all others, whether labelled or not.

        Whatever fits, trains, ranks or advises starts here.
        """
        return self.select(~self.is_test) if self.is_test.any() else self

    def test(self) -> "Dataset":
        """Keep only the test patients, whose labels are for scoring alone."""
        return self.select(self.is_test)

    def labelled(self) -> "Dataset":
        """Keep the recordings about which the user has said anything."""
        return self.select(self.is_labelled)

    def select(self, recordings: ArrayLike) -> "Dataset":
        """Keep these recordings, given as numbers in the order wanted or as a mask."""
        chosen = self.layout.indices(recordings)
        numbers = chosen.tolist()
        return replace(
            self,
            recordings=tuple([self.recordings[at] for at in numbers]),
            marks=tuple([self.marks[at] for at in numbers]),
            is_test=self.is_test[chosen],
            places=self.places[chosen],
        )

    def named(self, names: Iterable[str]) -> "Dataset":
        """Keep the recordings of these names, in the order given."""
        return self.select([self._index_by_name[name] for name in names])

    @cached_property
    def layout(self) -> Layout:
        """Return where each recording's frames lie, and whose they are."""
        whole = self.all_votes.layout
        return whole if self._is_whole else whole.select(self.places)

    @cached_property
    def votes(self) -> Votes:
        """Return the votes of the sources that ran on every recording."""
        return self.all_votes if self._is_whole else self.all_votes.select(self.places)

    @cached_property
    def features(self) -> Features:
        """Return what was measured along these recordings."""
        return self.all_features().select(self.places)

    @cached_property
    def expert(self) -> ExpertLabels:
        """Return the expert labels of all these recordings."""
        return expert_labels(self.marks, self.layout)

    @cached_property
    def dev_expert(self) -> ExpertLabels:
        """Return labels for all these recordings, but blank outside `dev`."""
        dev = set(self.dev().places.tolist())
        pairs = zip(self.places.tolist(), self.marks, strict=True)
        return expert_labels([own if at in dev else _NO_MARKS for at, own in pairs], self.layout)

    @cached_property
    def is_labelled(self) -> NDArray[np.bool_]:
        """Mark the recordings about which the user has said anything, (recordings,)."""
        return np.array([bool(own) for own in self.marks], bool)

    @cached_property
    def unreviewed(self) -> NDArray[np.bool_]:
        """Mark the frames that nobody has seen, (frames,)."""
        pairs = zip(self.marks, self.layout.lengths.tolist(), strict=True)
        return np.concatenate([own.unreviewed(frames) for own, frames in pairs])

    @cached_property
    def _index_by_name(self) -> Mapping[str, int]:
        return {each.name: at for at, each in enumerate(self.recordings)}

    @property
    def _is_whole(self) -> bool:
        return np.array_equal(self.places, np.arange(len(self.all_votes.lengths)))
