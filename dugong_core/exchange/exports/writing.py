"""Writing labels to a folder, a few recordings at a time."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.errors import DugongError
from dugong_core.exchange.exports import tools
from dugong_core.exchange.exports.options import ExportOptions
from dugong_core.exchange.exports.part import BASES, GAP, MODEL, PRIOR, Part
from dugong_core.exchange.exports.staging import staging
from dugong_core.exchange.exports.table_files import CsvFile, ParquetFile
from dugong_core.exchange.exports.tables import label_tables
from dugong_core.label_model import BASIS, Labels
from dugong_core.recordings import Recording, gap_frames
from dugong_core.recordings.finding import MANIFEST

_TABLE_FILES: dict[str, type[CsvFile | ParquetFile]] = {"csv": CsvFile, "parquet": ParquetFile}
_SUFFIXES = {"webvtt": ".vtt", "elan": ".eaf"}
_DEFAULT = ExportOptions()


def write_predictions(
    out: Path,
    predictions: Iterable[tuple[Recording, NDArray[np.floating]]],
    classes: Sequence[str],
    options: ExportOptions = _DEFAULT,
) -> None:
    """Write an end model's (frames, classes) probabilities as they arrive, with basis "model".

    A recording's probability is that of its likeliest frame.
    """

    def part(recording: Recording, probabilities: NDArray[np.floating]) -> Part:
        labels = probabilities.argmax(1)
        basis = np.where(gap_frames(recording), GAP, MODEL).astype(np.int8)
        highest = probabilities[:, 1:].sum(1).max(keepdims=True)
        return Part([recording], classes, probabilities, labels, basis, basis == PRIOR, highest)

    if (out / MANIFEST).exists():
        raise DugongError(
            f"{out} holds exported labels, which these would replace. Write to another folder."
        )
    with staging(out) as stage:
        write_parts(stage, (part(*prediction) for prediction in predictions), options, out)


def require_no_predictions(out: Path) -> None:
    """Refuse a folder with an end model's tables, which have the same names as an export's."""
    if (out / "frames.csv").is_file() and not (out / MANIFEST).exists():
        raise DugongError(
            f"{out} holds a frames.csv that is no export's, such as an end model's predictions, "
            "which these labels would replace. Write to another folder."
        )


def labelled_part(
    recordings: Sequence[Recording], classes: Sequence[str], labels: Labels, votes: Votes | None
) -> Part:
    basis = np.array([BASES.index(name) for name in BASIS], np.int8)[labels.basis]
    frames = labels.probabilities, labels.labels, basis, basis == PRIOR
    return Part(recordings, classes, *frames, labels.recording_probabilities, votes)


def write_parts(folder: Path, parts: Iterable[Part], options: ExportOptions, out: Path) -> None:
    """Write every chosen format into `folder`, whose files will move to `out`, in one pass."""
    tables: dict[str, CsvFile | ParquetFile] = {}
    kinds = [kind for kind in _TABLE_FILES if kind in options.formats]
    documents = _Documents(folder, options.formats, None if options.codes else out / "elan")
    with ExitStack() as stack:
        stack.callback(documents.close)
        for part in (part.at(options.threshold) for part in parts):
            for name, rows in (label_tables(part, options.window_seconds) if kinds else {}).items():
                for kind in kinds:
                    if (file := f"{name}.{kind}") not in tables:
                        tables[file] = _TABLE_FILES[kind](folder / file)
                        stack.enter_context(closing(tables[file]))
                    tables[file].write(rows)
            documents.write(part)


class _Documents:
    """This writes a WebVTT and an ELAN file for each recording, and one list of Label Studio tasks.
    """

    def __init__(self, folder: Path, formats: Sequence[str], link_from: Path | None) -> None:
        self._folder, self._elan = folder, partial(tools.elan, link_from=link_from)
        self._kinds = [kind for kind in _SUFFIXES if kind in formats]
        self._tasks = folder / "label-studio.json" if "label-studio" in formats else None
        self._taken: set[str] = set()

    def write(self, part: Part) -> None:
        if not self._kinds and not self._tasks:
            return
        if self._tasks and not self._taken:
            interface = tools.label_studio_interface(part.classes)
            _append(self._tasks.with_suffix(".xml"), interface)
        for recording, episodes in part.by_recording():
            if self._tasks:
                task = json.dumps(tools.label_studio_task(recording, episodes), ensure_ascii=False)
                _append(self._tasks, f"{',' if self._taken else '['}\n{task}")
            stem = self._stem(recording)
            for kind in self._kinds:
                text = (self._elan if kind == "elan" else tools.webvtt)(recording, episodes)
                (self._folder / kind).mkdir(exist_ok=True)
                _append(self._folder / kind / f"{stem}{_SUFFIXES[kind]}", text)

    def close(self) -> None:
        if self._tasks and self._taken:
            _append(self._tasks, "\n]\n")

    def _stem(self, recording: Recording) -> str:
        """Return the recording's name as a file's, which players pair with the video, if it is
        free.
        """
        suffix = PurePosixPath(recording.name).suffix
        name = recording.name.removesuffix(suffix if suffix[1:].isalnum() else "")
        stem = (
            re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", name).encode()[-200:].decode(errors="ignore")
        )
        if stem.casefold() in self._taken or stem.startswith("."):
            stem = f"{stem.lstrip('.')}-{recording.id[:8]}"
        self._taken.add(stem.casefold())
        return stem


def _append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)
