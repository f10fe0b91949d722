"""Which question each source votes for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from dugong_core.engine.reports import Definitions, Failure, SourceInfo

_NAMED_QUESTION = re.compile(r"""\bquestion\s*=(?!=)\s*(?:(["'])([^"'\\\n]*)\1)?""")


def named_questions(text: str) -> tuple[str | None, ...]:
    """Return the questions that some code names, with None for a name that it works out.

    >>> named_questions('@frame_source(question="Fall") ... question=NAME')
    ('Fall', None)
    """
    return tuple(name if quote else None for quote, name in _NAMED_QUESTION.findall(text))


@dataclass(frozen=True)
class Owners:
    """A source votes for the question that it names, or else for the one that its file is under.

    Questions are given by their ids.

    Attributes:
        names: The questions' names, for error messages.
        by_name: The question of each present or former name, in lower case.
        by_file: The question that each file is listed under.
        default: The question of a source that has neither. None makes such a source an error.
    """

    names: tuple[str, ...] = ()
    by_name: Mapping[str, int] = field(default_factory=dict)
    by_file: Mapping[str, int] = field(default_factory=dict)
    default: int | None = 0

    def of(self, source: SourceInfo) -> int | None:
        """Return the source's question, or None if that cannot be told."""
        if source.question is None:
            return self.by_file.get(source.file, self.default)
        return self.by_name.get(source.question.strip().casefold())

    def of_file(self, file: str, named: Iterable[str | None]) -> set[int]:
        """Return the questions that a file may vote for, given its `named_questions`."""
        found = {self.by_file.get(file, self.default)}
        for name in named:
            if name is None:
                return set(self.by_name.values())
            found.add(self.by_name.get(name.strip().casefold()))
        return {number for number in found if number is not None}

    def share(self, definitions: Definitions, question: int) -> Definitions:
        """Keep one question's sources, and the errors of the files that may hold more of them.

        Every question has all the signals. A source whose name an earlier one of that question has
        taken becomes an error.
        """
        sources: dict[str, SourceInfo] = {}
        errors = list(definitions.errors)
        for each in definitions.unloaded:
            if question not in (self.of_file(each.file, each.questions) or {question}):
                errors.remove(each.error)
        for source in definitions.sources:
            owner = self.of(source)
            if owner is None:
                errors.append(self._ownerless(source))
            elif owner == question:
                first = sources.setdefault(source.name, source)
                if first is not source:
                    errors.append(name_taken(source, first))
        own = tuple(sources.values())
        return replace(definitions, sources=own, errors=tuple(dict.fromkeys(errors)))

    def _ownerless(self, source: SourceInfo) -> Failure:
        choices = " or ".join(f'question="{name}"' for name in self.names)
        if source.question is None:
            message = f"The project has several questions. Add {choices} to its decorator."
        else:
            message = (
                f"The project has no question “{source.question}”. "
                f"Add that question, or write {choices}."
            )
        return Failure(source.name, source.file, source.line, None, None, message)


def name_taken(source: SourceInfo, other: SourceInfo) -> Failure:
    message = f"{other.file}, line {other.line} has a source of the same name. Rename one of them."
    return Failure(source.name, source.file, source.line, None, None, message)
