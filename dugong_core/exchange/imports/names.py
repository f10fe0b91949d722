"""Finding the recording that a row of someone's file means."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from dugong_core.recordings import Recording
from dugong_core.recordings.matching import Matcher


class Names:
    """Knows the recordings by their names, by their exports' `codes`, and as `Matcher` does."""

    def __init__(self, recordings: Sequence[Recording], codes: Mapping[str, str] = {}) -> None:
        self._recordings = {recording.name: recording for recording in recordings}
        self._codes = codes
        self._found: dict[str, list[Recording]] = {}

    def matching(self, text: str) -> list[Recording]:
        """Return the recordings that fit best. Only a list of one is a match."""
        if text not in self._found:
            self._found |= self.matching_all([text])
        return self._found[text]

    def matching_all(
        self, texts: Iterable[str], near: Path | None = None
    ) -> dict[str, list[Recording]]:
        """Match the cells of one file, which lies in the folder `near`.

        One recording's name that is also the file name of another, right there, fits both.
        """
        cells = {text: self._codes.get(text, text) for text in texts}
        found = self._matcher.find_all(cells.values(), near)
        fitting = {}
        for text, cell in cells.items():
            names = found[cell]
            if cell in self._recordings:
                here = near / text if near else None
                rivals = [n for n in names if n != cell and self._recordings[n].paths == (here,)]
                names = [cell, *rivals]
            fitting[text] = [self._recordings[name] for name in names]
        return fitting

    @staticmethod
    def why_not(found: Sequence[Recording]) -> str:
        """Say why what `matching` returned is no match."""
        if not found:
            return "no recording has this name"
        return f"it could be {found[0].name} or {found[1].name}; give its folder and extension"

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(
            (name, own.paths[0] if len(own.paths) == 1 else own.paths[0].parent)
            for name, own in self._recordings.items()
        )
