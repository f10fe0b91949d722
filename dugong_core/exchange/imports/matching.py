"""Finding the recording and the class that a row of someone's file means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from dugong_core.cells import number
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import NO_LABEL
from dugong_core.recordings import Recording
from dugong_core.recordings.finding import Matcher
from dugong_core.tables import loose

LEFT_OUT = -1
_NO = ("no", "n", "false", "negative", "absent", "normal", "none", "background")
_YES = ("yes", "y", "true", "positive", "present", "abnormal", loose(NO_LABEL))


class RecordingNames:
    """This knows the recordings by name, by their exports' `codes`, and as `Matcher` does."""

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


class UnknownLabelsError(DugongError):
    """Some labels are no class's name. `labels` counts the rows that use each."""

    def __init__(self, file: str, labels: Mapping[str, int], classes: Sequence[str]) -> None:
        self.labels = labels
        first = next(iter(labels))
        super().__init__(
            f"{file} uses labels that are not this project's classes ({', '.join(classes)}): "
            f"{', '.join(map(repr, list(labels)[:10]))}. Say what each means, as in "
            f'--map "{first}={classes[1]}", or leave it out with --map "{first}=".'
        )


def class_numbers(
    labels: Iterable[str], classes: Sequence[str], chosen: Mapping[str, str | None]
) -> dict[str, int]:
    """Return the class of each label whose meaning is plain or was `chosen` by the user.

    >>> class_numbers(["Fall", "no", "1.0", "s", "p"], ["background", "fall"], {"s": None})
    {'Fall': 1, 'no': 0, '1.0': 1, 's': -1}
    """
    told = {}
    for label, name in chosen.items():
        found = LEFT_OUT if name is None else class_called(name, classes)
        if found is None:
            raise DugongError(f"There is no class {name!r}. Choose from: {', '.join(classes)}.")
        told[label] = found
    told = {label.casefold(): found for label, found in told.items()} | told
    each = {
        text: told.get(text, told.get(text.casefold(), class_called(text, classes)))
        for text in labels
    }
    return {label: found for label, found in each.items() if found is not None}


def yes_or_no(cell: str) -> int | None:
    """Read a cell such as 1, "x" or "false" as 1 or 0."""
    return 1 if cell.casefold() == "x" else class_called(cell, ("no", "yes"))


def class_called(label: str, classes: Sequence[str]) -> int | None:
    """Return a class by its name, its number, or a word such as "yes"."""
    names = [name.casefold() for name in classes]
    if label.casefold() in names:
        return names.index(label.casefold())
    value = number(label.replace(",", "."), ".")
    if value is not None and label.casefold() != "none":
        return int(value) if value in range(len(classes)) else None
    words = dict.fromkeys(_NO, 0) | dict.fromkeys(_YES if len(classes) == 2 else (), 1)
    words |= {loose(f"{no} {classes[1]}"): 0 for no in ("no", "not") if len(classes) == 2}
    words |= {loose(name): at for at, name in enumerate(classes) if loose(name)}
    return words.get(loose(label))
