"""Finding the recording that a row of someone's file means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from dugong_core.recordings import Recording
from dugong_core.recordings.matching import Matcher


class RecordingNames:
    """This knows the recordings by their names, by their exports' `codes`, and as `Matcher` does.
    """

    def __init__(self, recordings: Sequence[Recording], codes: Mapping[str, str] = {}) -> None:
        self._recordings = {recording.name: recording for recording in recordings}
        self.recordings, self._codes = recordings, codes
        self._found: dict[str, list[Recording]] = {}

    def matching(self, text: str) -> list[Recording]:
        """Return the recordings that fit best. Only a list of one is a match."""
        if text not in self._found:
            self._found |= self.matching_all([text])
        return self._found[text]

    def first_known(self, spellings: Sequence[str]) -> str:
        """Return the first spelling that means one recording, or failing that the very first."""
        return next((text for text in spellings if len(self.matching(text)) == 1), spellings[0])

    def of_file(self, path: Path) -> str:
        """Return what a file such as a.csv or a_labels.csv is named after, or "" if nothing."""
        bare = re.sub(r"(?i)[\W_]+(labels?|annotations?|events?|log|hypnogram)$", "", path.stem)
        stems = (path.stem, bare)
        name = self.first_known([*stems, *(f"{path.absolute().parent.name}/{s}" for s in stems)])
        return name if self.matching(name) else ""

    def uploaded_as(self, file: str) -> list[Recording]:
        """Return the recordings whose files a web server would have stored under this name."""
        return self._uploads.get(_as_uploaded(file), [])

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
    def _uploads(self) -> Mapping[str, list[Recording]]:
        uploads = defaultdict(list)
        for recording in self._recordings.values():
            uploads[_as_uploaded(recording.paths[0].name)].append(recording)
        return uploads

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(
            (name, own.paths[0] if len(own.paths) == 1 else own.paths[0].parent)
            for name, own in self._recordings.items()
        )


def _as_uploaded(file: str) -> str:
    """Clean a file's name as Django does, on which Label Studio is built.

    >>> _as_uploaded("ward 3 (left).mp4")
    'ward_3_left.mp4'
    """
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFC", file).strip().replace(" ", "_"))
