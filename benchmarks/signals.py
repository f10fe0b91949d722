"""What each picture signal adds to decoding, in processor time, on small video and on 1080p."""

import argparse
import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from dugong_core.engine import dispatch
from dugong_core.engine.runner import Runner
from dugong_core.recordings import Recording, probe_file, read_frames, write_video
from dugong_core.sources.rules import Measure, SignalRule, Thresholds, to_python

ROUNDS = 3
DEEP: dict[str, Any] = {"region": (0.25, 0.4, 0.75, 0.95), "within": "fan"}
ACROSS = Measure("ray_lines", options=(("running", "across"),), **DEEP)
MEASURES = {
    "brightness, for comparison": Measure("brightness"),
    "brightness in a polygon": Measure(
        "brightness", (0, 0, 1, 1), points=((0, 0), (1, 0.5), (0, 1))
    ),
    "brightness in part of the fan": Measure("brightness", **DEEP),
    "lines": Measure("lines"),
    "ray_lines": Measure("ray_lines", **DEEP),
    "ray_lines, along over across, smoothed": Measure(
        "ray_lines", other=ACROSS, steps=(("smoothed", 0.5),), **DEEP
    ),
    "movement_height": Measure("movement_height"),
    "movement_speed": Measure("movement_speed"),
}


def in_this_process(function: Callable[..., Any], items: Sequence[Any], **_: Any) -> Iterator[Any]:
    """Stand in for the workers, whose time this process could not count."""
    yield from enumerate(map(function, items))


def to_grey(recordings: Sequence[Recording]) -> None:
    for picture in itertools.chain.from_iterable(map(read_frames, recordings)):
        _ = picture.gray


def first_pass(
    folder: Path, measure: Measure, recordings: Sequence[Recording]
) -> Callable[[], None]:
    """Write one rule with an empty cache, and return what runs it to its votes."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "sources").mkdir(parents=True)
    rule = SignalRule("rule", measure, Thresholds(1, 0))
    (folder / "sources" / "rule.py").write_text(to_python(rule), encoding="utf-8")
    runner = Runner(folder / "sources", folder / "cache", ("no", "yes"))
    runner.definitions()
    unseen = tuple(map(replace, recordings))  # Their fans have not been found yet.

    def run() -> None:
        with patch.object(dispatch, "run_tasks", in_this_process):
            if failures := runner.run(unseen, ["rule"]).failures:
                raise RuntimeError(failures)
        runner.votes(unseen, ["rule"])

    return run


def seconds_of(work: Callable[[], None]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def full_hd(folder: Path, source: Recording) -> Recording:
    """Enlarge a clip, and give it a camera's noise."""
    random = np.random.default_rng(0)
    frames = (
        cv2.add(
            cv2.resize(each.pixels, (1920, 1080)), random.integers(0, 6, (1080, 1920, 3), np.uint8)
        ).astype(np.uint8)
        for each in itertools.islice(read_frames(source), 60)
    )
    write_video(folder / "1080p.mp4", frames, 30, crf=23)
    return probe_file(folder / "1080p.mp4")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with blues/ and urfd/")
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sets = {
            title: [probe_file(path)[0] for path in sorted(videos.iterdir())[::step]]
            for title, videos, step in (
                ("urfd", data / "urfd", 14),
                ("blues", data / "blues" / "videos", 37),
            )
        }
        sets["1080p"] = [full_hd(folder, sets["urfd"][-1])]
        for title, recordings in sets.items():
            times: dict[str, list[float]] = {each: [] for each in ("to grey", *MEASURES)}
            for _ in range(ROUNDS):
                times["to grey"].append(seconds_of(partial(to_grey, recordings)))
                for each, measure in MEASURES.items():
                    times[each].append(
                        seconds_of(first_pass(folder / "project", measure, recordings))
                    )
            floor, frames = min(times.pop("to grey")), sum(each.frames for each in recordings)
            print(f"{title}: {frames:,} frames, to grey in {1000 * floor / frames:.2f} ms each")
            for each, taken in times.items():
                print(f"  {each}: {min(taken) / floor:.2f} times that", flush=True)


if __name__ == "__main__":
    main()
