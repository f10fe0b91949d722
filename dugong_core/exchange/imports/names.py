"""Finding the recording that a row of someone's file means."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from dugong_core.recordings import Recording


class Names:
    """Matches a name, a path from another computer, a bare file name, or a name with no extension.

    `codes` gives the name behind each code that an export used in its place.
    """

    def __init__(self, recordings: Sequence[Recording], codes: Mapping[str, str] = {}) -> None:
        self._found = {recording.name: [recording] for recording in recordings}
        self._found |= {code: self._found[n] for code, n in codes.items() if n in self._found}
        self._endings: dict[tuple[str, ...], list[Recording]] = defaultdict(list)
        self._stems: dict[tuple[str, ...], list[Recording]] = defaultdict(list)
        for recording in recordings:
            parts = _parts(recording.name)
            stem = (*parts[:-1], PurePosixPath(parts[-1]).stem)
            for at in range(len(parts)):
                self._endings[parts[at:]].append(recording)
                self._stems[stem[at:]].append(recording)

    def matching(self, text: str) -> list[Recording]:
        """Return the recordings that fit best. Only a list of one is a match."""
        if text not in self._found:
            self._found[text] = self._search(_parts(text))
        return self._found[text]

    @staticmethod
    def why_not(found: Sequence[Recording]) -> str:
        """Say why what `matching` returned is no match."""
        if not found:
            return "no recording has this name"
        return f"it could be {found[0].name} or {found[1].name}; give its folder and extension"

    def _search(self, parts: tuple[str, ...]) -> list[Recording]:
        for index in (self._endings, self._stems):
            for at in range(len(parts)):
                found = index.get(parts[at:], [])
                whole = [one for one in found if len(_parts(one.name)) == len(parts) - at]
                # With folders left over on both sides, the two are different files.
                if fitting := whole or (found if at == 0 else []):
                    return fitting
        return []


def _parts(name: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return tuple(part.strip() for part in plain.split("/") if part not in ("", "."))
