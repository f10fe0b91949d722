"""A rule on the words of a report, a transcript or a note."""

import re
from dataclasses import dataclass

from dugong_core.sources.rules import writing


@dataclass(frozen=True)
class WordRule:
    """This rule votes yes where one of `phrases` is affirmed, and no where it is negated.

    Attributes:
        column: The table's column that holds the report. Empty for the transcript or the note.
        whole_recording: Whether words in a transcript or a note speak for all of it, as a
            report's do, and not just for their own place.
        margin_seconds: How far the place of spoken words reaches before and after them.
        silence_votes_no: Whether a whole text without the phrases votes no, and does not abstain.
        no_phrases: Where one is affirmed, a whole text without `phrases` votes no.
        denial_votes_no: Whether a negated phrase votes no, and does not abstain.
    """

    name: str
    phrases: tuple[str, ...] = ()
    column: str = ""
    finding: str = ""
    whole_recording: bool = False
    margin_seconds: float = 0.0
    silence_votes_no: bool = False
    no_phrases: tuple[str, ...] = ()
    denial_votes_no: bool = True
    scope: writing.Scope = ""

    @property
    def resolution(self) -> str:
        return "recording" if self.column or self.whole_recording else "span"

    @staticmethod
    def split(typed: str) -> tuple[str, ...]:
        """
        >>> WordRule.split("B-line, “comet tail”;")
        ('B-line', 'comet tail')
        """
        phrases = (phrase.strip(' \t"“”') for phrase in re.split("[,;]", typed))
        return tuple(phrase for phrase in phrases if re.search(r"\w", phrase))

    @property
    def is_complete(self) -> bool:
        return bool(self.phrases)

    def python(self) -> str:
        by_place = self.resolution == "span"
        tools = "spans, text" if by_place and self.margin_seconds else "text"
        head = self._answers.imports(f"{self.resolution}_source") + "\n"
        head += f"from dugong_core.sources import {tools}\n\n"
        head += f"PHRASES = {writing.literal(self.phrases)}"
        if not self.phrases:
            return head
        where = f"“{self.column}”" if self.column else "the text"
        denied = ", no where it denies" if self.denial_votes_no else ""
        doc = f"Yes where {where} affirms {writing.quoted_list(self.phrases)}{denied}."
        body = self._each_place() if by_place else self._whole()
        return f"{head}\n\n\n{writing.source(self.resolution, self.name, doc, body)}"

    @property
    def _answers(self) -> writing.Answers:
        return writing.Answers.of(self.finding, self.scope)

    def _whole(self) -> list[str]:
        cell = f"str(recording.metadata[{writing.literal(self.column)}])"
        read = cell if self.column else "recording.text"
        lines = [f"affirmed = text.mentions({read}, *PHRASES)"]
        reasons = ["affirmed is False"] if self.denial_votes_no else []
        if self.no_phrases:
            reasons += [
                f"text.mentions({read}, {', '.join(map(writing.literal, self.no_phrases))})"
            ]
        is_no = "not affirmed" if self.silence_votes_no else " or ".join(reasons)
        return lines + self._answers.decision("affirmed", is_no)

    def _each_place(self) -> list[str]:
        lines = ["for span, affirmed in text.find(recording, *PHRASES):"]
        if self.margin_seconds:
            lines += [f"    [span] = spans.dilate([span], seconds={self.margin_seconds!r})"]
        vote = "affirmed"
        if self.finding or not self.denial_votes_no:
            denied = self._answers.no if self.denial_votes_no else "None"
            vote = f"{self._answers.yes} if affirmed else {denied}"
        return [*lines, f"    yield span, {vote}"]
