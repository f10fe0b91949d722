"""How far built-in signals on the working copy of 1080p video are from those on the original.

python -m benchmarks.working_copy --data FOLDER

The falls clips are scaled up, so they have little fine detail and no noise. The generated theatre
video has both. "Shift" is the mean over all frames on the copy, over that on the original, less 1.
"Same side" is the share of frames that a threshold at the original's median or at its top tenth
puts on the same side, whichever is less. A dash marks a signal that reads the original.
"""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.theatre_video import theatre_video
from dugong_core.engine.runner import Runner
from dugong_core.recordings import Recording, probe_file, read_frames, write_video

CLIPS, FRAMES = 6, 120
REGIONS = {"whole": "None", "quarter": "Region(0.25, 0.25, 0.75, 0.75)"}
SIGNALS = (
    *("brightness", "contrast", "colour_share", "motion", "optical_flow", "histogram_change"),
    *("lines", "sharpness", "edges", "blob_area", "_moving"),
)
PAIR = """
@signal
def copy_{name}(frame): return signals.{signal}(frame, {region})

@signal
def original_{name}(frame):
    frame.gray  # Functions that read pixels share one decoding.
    return signals.{signal}.using({region}).read(frame).value
"""


def scaled_up(path: Path, folder: Path) -> Recording:
    """Write the middle of a clip as 1080p."""
    import cv2

    [clip] = probe_file(path)
    middle = islice(read_frames(clip, max(0, clip.frames - FRAMES) // 2), FRAMES)
    large = (cv2.resize(each.pixels, (1920, 1080), None, 0, 0, cv2.INTER_CUBIC) for each in middle)
    write_video(folder / path.name, (each.astype(np.uint8) for each in large), 30, crf=20)
    return probe_file(folder / path.name)[0]


def compare(runner: Runner, recordings: list[Recording]) -> dict[str, str]:
    """Return the table's cells for each signal in each region."""
    names = {f"{signal}_{area}": (signal, REGIONS[area]) for signal in SIGNALS for area in REGIONS}
    code = "from dugong_core import signal\nfrom dugong_core.sources import Region, signals\n"
    code += "".join(PAIR.format(name=n, signal=s, region=r) for n, (s, r) in names.items())
    draft = runner.try_draft("pairs.py", code, recordings)
    if draft.failures:
        raise SystemExit(str(draft.failures[0]))
    cells = {}
    for name in names:
        copy, original = (
            np.concatenate([draft.signals[f"{which}_{name}"][each.name] for each in recordings])
            for which in ("copy", "original")
        )
        shift = np.nanmean(copy) / np.nanmean(original) - 1
        same = min(
            np.mean((copy > t) == (original > t)) for t in np.nanquantile(original, (0.5, 0.9))
        )
        is_exact = np.array_equal(copy, original, equal_nan=True)
        cells[name] = "– | –" if is_exact else f"{shift:+.1%} | {same:.0%}"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--videos", type=Path, help="where to keep the theatre video")
    arguments = parser.parse_args()
    clips = sorted((arguments.data / "falls").rglob("*.mp4"))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "sources").mkdir()
        runner = Runner(folder / "sources", folder / "cache", ("no", "yes"))
        falls = [scaled_up(path, folder) for path in clips[:: len(clips) // CLIPS][:CLIPS]]
        theatre = probe_file(theatre_video(arguments.videos or folder, 8))
        columns = compare(runner, falls), compare(runner, theatre)
    print(
        "| signal | falls: shift | same side | theatre: shift | same side |\n" + "| --- " * 5 + "|"
    )
    for name in columns[0]:
        print(f"| {name.strip('_').replace('_', ' ')} | {columns[0][name]} | {columns[1][name]} |")


if __name__ == "__main__":
    main()
