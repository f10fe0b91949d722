"""How fast sources run: against bare decoding, against Snorkel's applier, and at scale."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import count, product
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import sources_peers
from benchmarks.sources_cluster import local_cluster
from dugong_core.engine.runner import Runner
from dugong_core.recordings import Recording, load_recordings, write_video
from dugong_core.workers import run_tasks
from dugong_core.workers.local import stop_idle_workers

HEADER = "from dugong_core import *\nfrom dugong_core.sources import signals\n"
TRIVIAL = """
@frame_source
def bright(frame):
    return signals.brightness(frame) > LIMIT

@window_source(seconds=2)
def flickers(window):
    return signals.brightness(window).std() > LIMIT / 10

@recording_source
def dark(recording):
    return signals.brightness(recording).min() < LIMIT
"""
BUILT_IN = "".join(
    f"\n@frame_source\ndef {name}(frame):\n    return signals.{name}(frame) > LIMIT\n"
    for name in sources_peers.OBVIOUS
)
SAME_FUNCTIONS = "from _obvious import OBVIOUS\n" + "".join(
    f"\n@frame_source\ndef {name}(frame):\n    return OBVIOUS[{name!r}](frame) > LIMIT\n"
    for name in sources_peers.OBVIOUS
)
NO_PIXELS = "".join(
    f"\n@frame_source\ndef late_{n}(frame):\n    return frame.time > {n} + LIMIT\n"
    f"\n@recording_source\ndef old_{n}(recording):\n    return recording.metadata['age'] > {n}\n"
    for n in range(5)
)
WAITS = """
import time

@recording_source
def waits(recording):
    time.sleep(0.2)
"""
PARTS = ("decoding", "snorkel", "scale", "cluster")

Recordings = tuple[Recording, ...]


class Folder:
    """A sources folder with one file, whose first threshold is new each time that it is written."""

    def __init__(self, parent: Path, code: str) -> None:
        self._path = Path(tempfile.mkdtemp(dir=parent))
        self._code, self._limits = HEADER + code, count(1)
        (self._path / "sources").mkdir()
        if "_obvious" in code:
            shutil.copy(sources_peers.__file__, self._path / "sources" / "_obvious.py")
        self.runner = self.reopen()

    def reopen(self) -> Runner:
        return Runner(self._path / "sources", self._path / "cache", ("no", "yes"))

    def text(self) -> str:
        return self._code.replace("LIMIT", str(next(self._limits)), 1).replace("LIMIT", "1")

    def names(self) -> list[str]:
        return [source.name for source in self.runner.definitions().sources]

    def first_pass(self, recordings: Recordings, scheduler: str | None = None) -> None:
        shutil.rmtree(self._path / "cache", ignore_errors=True)
        self.new_threshold(recordings, scheduler)

    def new_threshold(self, recordings: Recordings, scheduler: str | None = None) -> None:
        (self._path / "sources" / "rules.py").write_text(self.text(), encoding="utf-8")
        state = self.runner.run(recordings, self.names(), scheduler=scheduler)
        votes = self.runner.votes(recordings, self.names())
        if state.failures or not votes.names:
            raise RuntimeError(state.failures or self.runner.definitions().errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with falls/ and lung_ultrasound/")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sets = video_sets(arguments.data, folder)
        if "decoding" in arguments.only:
            against_decoding(folder, sets)
            starting(folder, next(iter(sets.values()))[:1])
        if "snorkel" in arguments.only and find_spec("snorkel"):
            against_snorkel(folder, sets)
        if "scale" in arguments.only:
            at_scale(folder, next(iter(sets.values()))[0])
        if "cluster" in arguments.only and find_spec("distributed"):
            on_a_cluster(folder, sets)


def video_sets(data: Path | None, folder: Path) -> dict[str, Recordings]:
    if data:
        paths = [data / "falls", data / "lung_ultrasound"]
    else:
        paths = [folder / "generated"]
        noise = np.random.default_rng(0).integers(0, 256, (45, 80, 3), np.uint8)
        picture = noise.repeat(8, 0).repeat(8, 1)
        for number in range(12):
            frames = (np.roll(picture, step * (number + 1), 1) for step in range(200))
            write_video(paths[0] / f"{number}.mp4", frames, 25)
    return {
        path.name: tuple(r for r in load_recordings([path]).recordings if r.kind == "video")
        for path in paths
    }


def race(*entrants: Callable[[], object], rounds: int = 3) -> list[float]:
    """Median seconds of each. They take turns, so that a busy moment hits all alike."""
    seconds: list[list[float]] = [[] for _ in entrants]
    for _ in range(rounds):
        for entrant, taken in zip(entrants, seconds, strict=True):
            started = time.perf_counter()
            entrant()
            taken.append(time.perf_counter() - started)
    return [median(taken) for taken in seconds]


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n| --- |{' ---: |' * (len(columns) - 1)}")


def row(*cells: object) -> None:
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def everywhere(function: Callable[[Path], int], recordings: Sequence[Recording]) -> None:
    paths = [recording.paths[0] for recording in recordings]
    if not all(isinstance(frames, int) for _, frames in run_tasks(function, paths, step="")):
        raise RuntimeError("A video could not be decoded.")


def against_decoding(parent: Path, sets: dict[str, Recordings]) -> None:
    heading(
        *("videos", "frames", "decoding (s)", "decoding to grey (s)", "first pass (s)"),
        *("× decoding", "× decoding to grey", "new threshold (s)", "times faster", "draft (ms)"),
    )
    for name, recordings in sets.items():
        row(name, sum(each.frames for each in recordings), *_decoding_figures(parent, recordings))


def _decoding_figures(parent: Path, recordings: Recordings) -> list[float]:
    folder = Folder(parent, TRIVIAL)
    bare, grey, first, again, draft = race(
        lambda: everywhere(sources_peers.decode, recordings),
        lambda: everywhere(sources_peers.decode_to_grey, recordings),
        lambda: folder.first_pass(recordings),
        lambda: folder.new_threshold(recordings),
        lambda: folder.runner.try_draft("rules.py", folder.text(), recordings[:1]),
    )
    return [bare, grey, first, first / bare, first / grey, again, first / again, 1000 * draft]


def starting(parent: Path, recordings: Recordings) -> None:
    folder = Folder(parent, TRIVIAL)

    def cold() -> None:
        stop_idle_workers()
        folder.first_pass(recordings)

    floor, first, warm = race(
        lambda: subprocess.run([sys.executable, "-c", "import numpy, av, cv2"], check=True),
        cold,
        lambda: folder.first_pass(recordings),
        rounds=5,
    )
    heading("frames", "warm worker (s)", "new worker (s)", "importing NumPy, PyAV, OpenCV (s)")
    row(recordings[0].frames, warm, first, floor)


@contextmanager
def one_worker() -> Iterator[None]:
    os.environ["DUGONG_WORKERS"] = "1"
    try:
        yield
    finally:
        del os.environ["DUGONG_WORKERS"]


def against_snorkel(parent: Path, sets: dict[str, Recordings]) -> None:
    """On one core each, decoding included, on every eighth video."""
    heading(
        *("videos", "frames", "Snorkel (s)", "built-in signals (s)", "times faster"),
        *("same functions (s)", "times faster", "new threshold (s)", "times faster"),
    )
    with one_worker():
        for name, recordings in sets.items():
            some = recordings[::8]
            row(name, sum(each.frames for each in some), *_snorkel_figures(parent, some))


def _snorkel_figures(parent: Path, recordings: Recordings) -> list[float]:
    built_in, same = Folder(parent, BUILT_IN), Folder(parent, SAME_FUNCTIONS)
    theirs, ours, again, alike = race(
        lambda: [sources_peers.snorkel(each.paths[0]) for each in recordings],
        lambda: built_in.first_pass(recordings),
        lambda: built_in.new_threshold(recordings),
        lambda: same.first_pass(recordings),
    )
    return [theirs, ours, theirs / ours, alike, theirs / alike, again, ours / again]


def at_scale(parent: Path, template: Recording) -> None:
    """Ten sources that need no pixels, so that only the runner's own costs show."""
    heading("recordings", "frames", "first pass (s)", "reopen and read all votes (s)", "state (ms)")
    times = np.arange(500) / 25
    for size in (2_000, 20_000):
        recordings = tuple(
            replace(template, name=f"{n}.mp4", times=times, duration=20.0, metadata={"age": n % 9})
            for n in range(size)
        )
        row(f"{size:,}", f"{size * len(times):,}", *_scale_figures(parent, recordings))


def _scale_figures(parent: Path, recordings: Recordings) -> list[float]:
    folder = Folder(parent, NO_PIXELS)

    def reopen() -> None:
        runner = folder.reopen()
        runner.run(recordings, names)
        runner.votes(recordings, names)

    [first] = race(lambda: folder.first_pass(recordings), rounds=1)
    names = folder.names()
    warm, state = race(reopen, lambda: folder.runner.state(recordings, names))
    return [first, warm, 1000 * state]


def on_a_cluster(parent: Path, sets: dict[str, Recordings]) -> None:
    """A source that only waits needs no free core, so it shows the cost of coordination alone."""
    heading("videos", "sources", "one Dask worker (s)", "two (s)", "times faster")
    kinds = {"ten built-in signals": BUILT_IN, "one that waits": WAITS}
    with local_cluster(parent / "one", 1) as one, local_cluster(parent / "two", 2) as two:
        for (videos, recordings), (name, code) in product(sets.items(), kinds.items()):
            run = partial(Folder(parent, code).first_pass, recordings)
            alone, both = race(partial(run, one.address), partial(run, two.address), rounds=7)
            row(videos, name, alone, both, alone / both)


if __name__ == "__main__":
    main()
