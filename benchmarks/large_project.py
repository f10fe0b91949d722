"""A generated project of any size, with 12 sources, built through Dugong's own steps.

python -m benchmarks.large_project FOLDER [--recordings 2000] [--frames 500] [--videos 20]

Every recording has eight noisy channels that rise during its episodes. The first `videos` are
videos with those channels as a companion file, and the others are sensor traces of the same frame
rate, which are far quicker to write and read.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core.project import Project
from dugong_core.recordings import ReadOptions, write_video

RATE = 25
CHANNELS = "abcdefgh"
EPISODE_FRAMES, GAP_FRAMES = 30, 150
AFFECTED = 0.7

_FRAME_SOURCE = """
@signal(whole_recording=True)
def level_{0}(recording):
    return recording.samples("{0}")

@frame_source
def high_{0}(frame):
    level = level_{0}(frame)
    return None if 0.35 < level < 0.65 else level > 0.5
"""
_OTHER_SOURCES = """
@window_source(seconds=1)
def peak(window):
    return level_a(window).max() > 1.3

@window_source(seconds=2, claim="most")
def raised(window):
    return level_b(window).mean() > 0.4

@span_source
def bursts(recording):
    for burst in spans.at_least(spans.where(recording, level_c(recording) > 0.5), 0.2):
        yield burst, True

@recording_source
def busy(recording):
    return level_d(recording).mean() > 0.06
"""
SOURCES = (
    "from dugong_core import frame_source, recording_source, signal, span_source, window_source\n"
    "from dugong_core.sources import spans\n"
    + "".join(map(_FRAME_SOURCE.format, CHANNELS))
    + _OTHER_SOURCES
)


def large_project(
    folder: Path, recordings: int = 2000, frames: int = 500, videos: int = 20
) -> Project:
    """The project in `folder`, with its sources run. One that is there already is reused."""
    if not Project.exists(folder):
        files = write_recordings(folder, recordings, frames, videos)
        project = Project.create(folder)
        (project.sources_folder / "levels.py").write_text(SOURCES, encoding="utf-8")
        project.add(files, options=ReadOptions(frame_seconds=1 / RATE))
    project = Project.open(folder)
    project.trust()
    project.run()
    return project


def write_recordings(folder: Path, recordings: int, frames: int, videos: int = 20) -> Path:
    files = folder / "recordings"
    files.mkdir(parents=True, exist_ok=True)
    for number in range(recordings):
        _write_recording(files / f"case_{number:05}", frames, number, number < videos)
    return files


def draw_truth(frames: int, generator: np.random.Generator) -> NDArray[np.int64]:
    """The labels of the recording whose number seeded `generator`."""
    return _episodes(frames, generator) * (generator.random() < AFFECTED)


def _write_recording(stem: Path, frames: int, seed: int, is_video: bool) -> None:
    generator = np.random.default_rng(seed)
    truth = draw_truth(frames, generator)
    noise = generator.normal(0, np.linspace(0.4, 0.9, len(CHANNELS)), (frames, len(CHANNELS)))
    rows = np.column_stack([np.arange(frames) / RATE, truth[:, None] + noise])
    header = ",".join(["time_s", *CHANNELS])
    np.savetxt(stem.with_suffix(".csv"), rows, "%.2f", ",", header=header, comments="")
    if is_video:
        scene = generator.integers(0, 100, (48, 64), np.uint8)
        pictures = (np.roll(scene + np.uint8(120 * on), i, axis=1) for i, on in enumerate(truth))
        write_video(stem.with_suffix(".mp4"), pictures, RATE)


def _episodes(frames: int, generator: np.random.Generator) -> NDArray[np.int64]:
    lengths = generator.geometric([1 / GAP_FRAMES, 1 / EPISODE_FRAMES], (frames // 20 + 10, 2))
    return np.resize(np.repeat(np.arange(lengths.size) % 2, lengths.ravel()), frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recordings", type=int, default=2000)
    parser.add_argument("--frames", type=int, default=500, help="in each recording")
    parser.add_argument("--videos", type=int, default=20, help="how many of the recordings")
    votes = large_project(**vars(parser.parse_args())).votes()
    print(f"{len(votes.lengths):,} recordings, {votes.frames:,} frames, {len(votes.names)} sources")


if __name__ == "__main__":
    main()
