"""`FeatureStore`, which has the workers measure what is missing and keeps it in the cache."""

import json
import mmap
import os
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from dugong_core.digests import digest, features_version
from dugong_core.errors import DugongError
from dugong_core.features import damage, encoder, first_pass, plain
from dugong_core.features.blocks import Block, Blocks
from dugong_core.features.encoder import EncoderChoice
from dugong_core.features.sections import Sections, in_groups, is_long
from dugong_core.files import replacing
from dugong_core.progress import Progress, as_part, silent
from dugong_core.recordings import Recording
from dugong_core.workers import TaskFailure, run_tasks

FeatureKind = Literal["frames", "companion sensor", "encoder"]
_STEP, _LONG_STEP = "Measuring features", "Measuring frames"
# Larger features are written by their worker, and mapped into memory instead of read.
_LARGE_BYTES = 2**25


class FeatureTask(NamedTuple):
    """A task measures one kind of a recording's features, for the cache file named `key`."""

    recording: Recording
    kind: FeatureKind
    key: str


class FeatureState(NamedTuple):
    """The state says how far the features of some recordings have got.

    Attributes:
        key: Changes whenever the features do.
        missing: What is still to be measured.
        failures: A sentence for each recording that could not be measured.
        damaged: A sentence for each video with frames that could not be read whole.
    """

    key: str
    missing: tuple[FeatureTask, ...]
    failures: tuple[str, ...]
    damaged: tuple[str, ...]


class FeatureStore:
    """The store knows features by the content that they came from. It is thread-safe.

    Failures are kept in memory only, so that a new start tries again.
    """

    def __init__(self, cache_folder: Path) -> None:
        self._cache_folder, self._folder = cache_folder, cache_folder / "features"
        self._lock = threading.RLock()
        self._read: dict[str, Blocks] = {}
        self._unwritten: dict[str, Blocks] = {}
        self._damaged: set[str] = set()
        self._losses = 0
        self._failures: dict[tuple[str, str], str] = {}
        self._state: tuple[object, FeatureState] | None = None

    def state(self, recordings: Sequence[Recording], choice: EncoderChoice | None) -> FeatureState:
        """Say what is missing. This reads no file, and is quick for the same recordings."""
        with self._lock:
            asked = recordings, choice, self._folder_stamp()
            if not self._state or self._state[0] != asked:
                self._state = asked, self._look(recordings, choice)
            return self._state[1]

    def read(self, recordings: Sequence[Recording], choice: EncoderChoice | None) -> list[Blocks]:
        """Return the blocks that each recording has. A damaged file counts as missing from now."""
        with self._lock:
            present, wanted = self._present(), [_tasks(each, choice) for each in recordings]
            keys = present.intersection(task.key for tasks in wanted for task in tasks)
            self._read = {key: self._read.get(key) or self._read_file(key) for key in keys}
            return [
                {
                    name: block
                    for task in tasks
                    for name, block in self._read.get(task.key, {}).items()
                }
                for tasks in wanted
            ]

    def read_or_measure(self, recording: Recording, choice: EncoderChoice | None) -> Blocks:
        """Return one recording's blocks, and measure in this process those that are missing."""
        blocks: dict[str, Block] = {}
        for task in _tasks(recording, choice):
            if not (found := self._read_file(task.key)):
                self._keep(task.key, found := _measure(self._cache_folder, choice, task))
            blocks.update(found)
        return blocks

    def try_again(self, recordings: Sequence[Recording], choice: EncoderChoice | None) -> None:
        """Count as missing what has failed, and what turns out to be damaged."""
        with self._lock:
            self._failures, self._state = {}, None
            self.read(recordings, choice)

    def lacks_frames(self, recording: Recording) -> bool:
        """Say whether a recording's own frames are still to be measured."""
        key = _tasks(recording, None)[0].key
        return key in self._damaged or not (key in self._unwritten or self._path(key).exists())

    def keep_frames(self, recording: Recording, blocks: Blocks) -> None:
        """Keep what `plain.measure` would give, where the sources' pass has measured it."""
        self._keep(_tasks(recording, None)[0].key, blocks)

    def run(
        self,
        recordings: Sequence[Recording],
        choice: EncoderChoice | None,
        progress: Progress = silent,
        scheduler: str | None = None,
    ) -> None:
        """Measure what is missing. A stopped run loses nothing.

        An encoder that cannot be loaded is an error. A recording that cannot be read is not.
        """
        run = partial(run_tasks, progress=progress, scheduler=scheduler)

        def measure(tasks: list[FeatureTask], step: str, report: Progress = progress) -> None:
            function = partial(
                _measure_or_write, self._folder, partial(_measure, self._cache_folder, choice)
            )
            with closing(run(function, tasks, step=step, progress=report)) as results:
                for index, result in results:
                    self._record(tasks[index], result)

        missing = self.state(recordings, choice).missing
        long = {e.recording: e for e in missing if e.kind == "frames" and is_long(e.recording)}
        rest = [e for e in missing if e.kind != "encoder" and long.get(e.recording) is not e]
        measure(rest, _STEP)
        done, total = 0, sum(each.frames for each in long)
        for group in in_groups(list(long)):
            frames = sum(each.frames for each in group)
            self._read_sections(group, as_part(progress, done, frames, total), scheduler)
            done += frames
            measure([long[each] for each in group], _LONG_STEP, as_part(progress, done, 0, total))
        if choice and (videos := [each for each in missing if each.kind == "encoder"]):
            [(_, outcome)] = run(encoder.check, [choice], step="Loading the encoder")
            if isinstance(outcome, TaskFailure):
                raise DugongError(
                    f"{outcome.message} To do without it, turn it off on the Project screen, or "
                    "take the encoder out of dugong.toml."
                )
            measure(videos, "Encoding pictures")

    def _read_sections(
        self, videos: Sequence[Recording], progress: Progress, scheduler: str | None
    ) -> None:
        """Share the decoding of long videos among the workers. `_measure` says what went wrong."""
        shares, total = [], sum(video.frames for video in videos)
        for video in videos:
            progress(_STEP, 0, 0)  # Another step, so that shares done earlier set no pace.
            with suppress(DugongError):
                sections = Sections(video, self._cache_folder)
                shares += [(video, s) for s in sections.shares if not sections.has_thumbnails(s)]
        sizes = [share.stop - share.start for _, share in shares]
        results = run_tasks(
            partial(first_pass.read_share, self._cache_folder),
            shares,
            step=_LONG_STEP,
            progress=as_part(progress, total - sum(sizes), sum(sizes), total),
            scheduler=scheduler,
            sizes=sizes,
        )
        deque(results, maxlen=0)

    def _look(self, recordings: Sequence[Recording], choice: EncoderChoice | None) -> FeatureState:
        present, keys, missing, failures = self._present(), [], [], {}
        for recording in recordings:
            for task in _tasks(recording, choice):
                if task.key in present:
                    keys.append(task.key)
                elif failure := self._failures.get(_attempt(task)):
                    failures[recording.name] = failure
                else:
                    missing.append(task)
            keys.append("")
        keys.append(str(self._losses))  # What was read with a file lost must be read again.
        damaged = damage.notes(self._folder, present, recordings)
        return FeatureState(
            digest(" ".join(keys)), tuple(missing), tuple(failures.values()), damaged
        )

    def _record(self, task: FeatureTask, result: Blocks | TaskFailure | None) -> None:
        if not isinstance(result, TaskFailure):
            self._keep(task.key, result)
            return
        name = task.recording.name
        with self._lock:
            reason = result.message.removeprefix(f"{name}: ")
            self._failures[_attempt(task)], self._state = f"{name}: {reason}", None

    def _keep(self, key: str, blocks: Blocks | None) -> None:
        """Write the blocks, or with None take note that a worker has."""
        with self._lock:
            if blocks is not None and not _write(self._path(key), blocks):
                self._unwritten[key] = blocks
            self._damaged.discard(key)
            self._state = None

    def _read_file(self, key: str) -> Blocks:
        if key in self._unwritten:
            return self._unwritten[key]
        try:
            return _read(self._path(key))
        except (OSError, ValueError):
            self._damaged.add(key)
            self._losses, self._state = self._losses + 1, None
            return {}

    def _present(self) -> set[str]:
        files: set[str] = set()
        with suppress(OSError):
            files.update(os.listdir(self._folder))  # noqa: PTH208 - names alone are quicker
        return files - self._damaged | self._unwritten.keys()

    def _path(self, key: str) -> Path:
        return self._folder / key

    def _folder_stamp(self) -> int | None:
        with suppress(OSError):
            return self._folder.stat().st_mtime_ns
        return None


def _tasks(recording: Recording, choice: EncoderChoice | None) -> list[FeatureTask]:
    """List what a recording's features are made of, its own frames first."""
    versions: dict[FeatureKind, str] = {"frames": features_version("plain")}
    if recording.companion_sensor and recording.kind != "sensor":
        versions["companion sensor"] = (
            f"{features_version('plain')} {recording.companion_sensor.checksum}"
        )
    if choice and recording.kind == "video":
        versions["encoder"] = f"{features_version('encoder')} {choice.stamp}"
    return [
        FeatureTask(recording, kind, digest(f"{kind} {version} {recording.checksum}"))
        for kind, version in versions.items()
    ]


def _attempt(task: FeatureTask) -> tuple[str, str]:
    """Return what a failure is remembered by, so that a relinked file is tried again."""
    return task.key, str(task.recording.paths[0])


def _measure(cache_folder: Path, choice: EncoderChoice | None, task: FeatureTask) -> Blocks:
    if choice and task.kind == "encoder":
        return encoder.encode(choice, task.recording)
    if task.kind == "companion sensor":
        return plain.measure_companion_sensor(task.recording)
    if task.recording.kind == "video":
        return first_pass.measure(Sections(task.recording, cache_folder))
    return plain.measure(task.recording)


def _measure_or_write(
    folder: Path, measure: Callable[[FeatureTask], Blocks], task: FeatureTask
) -> Blocks | None:
    """Return the blocks, or None if they are too large to send and are in the cache instead."""
    blocks = measure(task)
    is_large = sum(block.values.nbytes for block in blocks.values()) > _LARGE_BYTES
    return None if is_large and _write(folder / task.key, blocks) else blocks


def _write(path: Path, blocks: Blocks) -> bool:
    """Write a checksum, a line of JSON that describes the blocks, and then their numbers.

    Say whether that worked: a cache that cannot be written costs time, and nothing else.
    """
    forms = [(name, b.values.dtype.str, b.values.shape, b.columns) for name, b in blocks.items()]
    head = json.dumps(forms).encode()
    parts: list[Any] = [head + b" " * (-(len(head) + 5) % 8) + b"\n"]
    for block in blocks.values():
        parts += [block.values.ravel().view(np.uint8), bytes(-block.values.nbytes % 8)]
    try:
        with replacing(path, durable=False) as unfinished, unfinished.open("wb") as file:
            file.writelines([_checksum(path.name, parts), *parts])
    except OSError:
        return False
    return True


def _read(path: Path) -> Blocks:
    with path.open("rb") as file:
        stated = file.read(4)
        if stated != _checksum(path.name, iter(partial(file.read, 2**20), b"")):
            raise ValueError("The file is damaged.")
        is_large = file.tell() > _LARGE_BYTES
        file.seek(0)
        packed: Any = (
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
        )
    blocks, start = {}, packed.find(b"\n", 4) + 1
    for name, dtype, (rows, width), columns in json.loads(packed[4:start]):
        values = np.frombuffer(packed, dtype, rows * width, start).reshape(rows, width)
        blocks[name] = Block(values, tuple(columns))
        start += values.nbytes + -values.nbytes % 8
    return blocks


def _checksum(key: str, parts: Iterable[Any]) -> bytes:
    checksum = zlib.crc32(key.encode())
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum.to_bytes(4)
