"""What a change to the catalog did."""

from dataclasses import dataclass, field

from dugong_core.recordings.probe import Problem


@dataclass
class AddReport:
    """Recordings are given by name.

    Attributes:
        updated: Already in the project, and since changed, moved or read in another way.
        attached: A sentence for each metadata table, and each kind of side file, that was taken.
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
        """One line of counts.

        >>> AddReport(added=["a"], unchanged=["b", "c"]).summary
        'Added 1 recording; 2 already in the project.'
        """
        counts = {
            "updated": self.updated,
            "already in the project": self.unchanged,
            "not added": self.problems,
        }
        others = [f"{len(names):,} {words}" for words, names in counts.items() if names]
        return "; ".join([f"Added {counted(len(self.added), 'recording')}", *others]) + "."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
