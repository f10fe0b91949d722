"""What plain features cost beside decoding, in processor time on one core, and their memory.

A row is the least of several alternating rounds. "Decoding" gives the pixels that a source sees,
and "decoder alone" stops before that. "Features" includes the decoder.
"""

import argparse
import tempfile
import time
import tracemalloc
from collections import deque
from collections.abc import Callable
from pathlib import Path

import cv2

from benchmarks.formats import moving_speckle
from dugong_core.features import measure
from dugong_core.recordings import Recording, probe_file, read_frames, write_video

ROUNDS = 3
WAYS: dict[str, Callable[[Recording], object]] = {
    "decoder alone": lambda recording: deque(read_frames(recording), maxlen=0),
    "decoding": lambda recording: deque((each.pixels for each in read_frames(recording)), maxlen=0),
    "features": measure,
}


def compare(name: str, recordings: list[Recording]) -> None:
    least = dict.fromkeys(WAYS, float("inf"))
    for _ in range(ROUNDS):
        for way, work in WAYS.items():
            began = time.process_time()
            for recording in recordings:
                work(recording)
            least[way] = min(least[way], time.process_time() - began)
    frames = sum(recording.frames for recording in recordings)
    times = " | ".join(f"{1000 * seconds / frames:.2f}" for seconds in least.values())
    ratios = (least["features"] / least[way] for way in ("decoding", "decoder alone"))
    print(
        f"| {name} | {frames:,} | {times} | {' | '.join(f'{r:.2f}' for r in ratios)} |", flush=True
    )


def generated(path: Path, frames: int, height: int, width: int) -> Recording:
    loop = moving_speckle(60, height, width)
    write_video(path, (loop[index % len(loop)] for index in range(frames)), 30, crf=23)
    return probe_file(path)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/figures.md")
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    print(f"| video | frames | {' | '.join(f'{way}, ms' for way in WAYS)} ", end="")
    print("| times decoding | times the decoder |\n" + "| --- " * 7 + "|")
    for name, folder, every in (("urfd", "urfd", 3), ("blues", "blues/videos", 8)):
        compare(
            name, [probe_file(file)[0] for file in sorted((data / folder).glob("*.mp4"))[::every]]
        )
    with tempfile.TemporaryDirectory() as temporary:
        compare("generated, 1080p", [generated(Path(temporary, "large.mp4"), 90, 1080, 1920)])
        for minutes in (2, 10):
            recording = generated(Path(temporary, "long.mp4"), minutes * 1800, 64, 96)
            tracemalloc.start()
            kept = sum(block.values.nbytes for block in measure(recording).values())
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{minutes} minutes: {peak / 1e6:.0f} MB at most, {kept / 1e6:.1f} MB kept")


if __name__ == "__main__":
    main()
