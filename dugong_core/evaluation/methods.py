"""Facts about how the expert labels were made, for the report's methods section."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from dugong_core.data import Dataset
from dugong_core.data.expert import IMPORTED, UNREVIEWED, Mark, Marks
from dugong_core.data.settling import settle

_PICKED = "a queue that sought out doubtful or instructive frames"
_ORIGINS = {
    "random": "a random sample",
    "import": "imported files",
    "manual": "the readers' own choice",
    "all": "going through the recordings by name",
    "assigned": "recordings that were chosen for the readers",
}


@dataclass(frozen=True)
class ReadingSummary:
    """This sums up the reading of one question. It names no reader.

    Attributes:
        recordings, patients: how many have any expert label.
        origins: each way in which frames came to be labelled, with its share of all that the
            readers labelled, largest first.
        blind: the share that was labelled blind, of what was labelled in the app; None if nothing.
        blind_at_random: the same for the random sample.
        read_twice, differed, adjudicated, disputed: count the recordings that several readers
            labelled, on which they differed, on which an adjudicator chose, and still in dispute.
    """

    readers: int
    recordings: int
    patients: int
    origins: Mapping[str, float]
    blind: float | None
    blind_at_random: float | None
    read_twice: int
    differed: int
    adjudicated: int
    disputed: int
    by_majority: bool

    @property
    def has_imports(self) -> bool:
        return _ORIGINS["import"] in self.origins

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        readings: Mapping[str, Mapping[str, Marks]],
        adjudicated: int,
        by_majority: bool,
    ) -> "ReadingSummary":
        """Compare each reader's marks, by recording name, with the dataset's settled ones."""
        labelled, whole = dataset.labelled(), dataset.question.whole
        frames, blind, recordings = Counter[str](), Counter[str](), Counter[str]()
        for recording, settled in zip(labelled.recordings, labelled.marks, strict=True):
            own = [marks[recording.name] for marks in readings.values() if recording.name in marks]
            for mark in (mark for marks in own for mark in _spans(marks, recording.frames)):
                origin = "import" if mark.origin in IMPORTED else mark.origin
                frames[origin] += mark.stop - mark.start
                blind[origin] += (mark.stop - mark.start) * mark.blind
            unaided = settle(dict(enumerate(own)), [], recording.frames, whole=whole)
            recordings["read twice"] += len(own) > 1
            recordings["differed"] += unaided.is_disputed
            recordings["disputed"] += settled.is_disputed
        origins = Counter[str]()
        for origin, amount in frames.items():
            origins[_ORIGINS.get(origin, _PICKED)] += amount
        in_app = frames.total() - frames["import"]
        return cls(
            sum(map(bool, readings.values())),
            len(labelled.recordings),
            labelled.layout.patient_count,
            {name: amount / frames.total() for name, amount in origins.most_common()},
            (blind.total() - blind["import"]) / in_app if in_app else None,
            blind["random"] / frames["random"] if frames["random"] else None,
            recordings["read twice"],
            recordings["differed"],
            adjudicated,
            recordings["disputed"],
            by_majority,
        )


def _spans(marks: Marks, frames: int) -> tuple[Mark, ...]:
    """Return the marks, where a label on the whole recording takes the frames that have none."""
    if marks.somewhere == UNREVIEWED:
        return marks.spans
    rest = frames - sum(mark.stop - mark.start for mark in marks.spans)
    return (*marks.spans, Mark(0, rest, marks.somewhere, marks.origin, marks.blind))
