"""What a change to the catalog did."""

from collections.abc import Sized
from dataclasses import dataclass, field

from dugong_core.recordings.probe import Problem
from dugong_core.wording import count


@dataclass
class AddReport:
    """The report says what a change to the catalog did. Recordings are given by name.

    Attributes:
        updated: Already in the project, and since changed, moved or read in another way.
        attached: A sentence for each metadata table and each kind of companion file taken.
        problems: Files that gave nothing, and why.
        notes: What was assumed, noticed or passed over.
    """

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    attached: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def took_anything(self) -> bool:
        return bool(self.added or self.updated or self.unchanged or self.attached)

    @property
    def summary(self) -> str:
        """Return one line of counts.

        >>> AddReport(added=["a"], unchanged=["b", "c"]).summary
        'Added 1 recording; 2 already in the project.'
        """
        counts: dict[str, Sized] = {
            "updated": self.updated,
            "already in the project": self.unchanged,
            "not added": self.problems,
        }
        first = f"Added {count(len(self.added), 'recording')}"
        if self.updated and not self.added:
            first = f"Updated {count(len(counts.pop('updated')), 'recording')}"
        others = [f"{len(names):,} {words}" for words, names in counts.items() if names]
        return "; ".join([first, *others]) + "."
