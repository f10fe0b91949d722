"""How long each end model takes to train, and how fast prediction is against a plain loop.

python -m benchmarks.end_model [--data FOLDER]
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import dugong_core.end_model  # noqa: F401 - before torch, as in the app and the commands

# isort: split
import av
import numpy as np
import torch
from numpy.typing import NDArray

from dugong_core.demo import valve
from dugong_core.end_model import EndModel, Example, Settings, train
from dugong_core.end_model.answers import Answer
from dugong_core.end_model.encoders.video import COPY_SIDE, VideoEncoder, shrink
from dugong_core.end_model.prediction import predict_all
from dugong_core.end_model.settings import onto_frames, step_frames
from dugong_core.end_model.threads import in_threads
from dugong_core.progress import silent
from dugong_core.recordings import Recording, probe_file
from dugong_core.recordings.playback.pieces import PIECE_FRAMES, PlaybackCopy

LOOPS = 36
REPEATS = 2
CLASSES = ("background", "finding")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds falls/; adds its videos")
    parser.add_argument("--only", choices=("valve", "falls"), help="run one of the two")
    arguments = parser.parse_args()
    training, prediction = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sets: dict[str, Callable[[], list[Example]]] = {"valve": partial(valve_loops, folder)}
        if arguments.data:
            sets["falls"] = partial(fall_videos, arguments.data / "falls")
        for name in (name for name in sets if arguments.only in (None, name)):
            examples = sets[name]()
            recordings = [example.recording for example in examples]
            label = f"{name}, {sum(each.frames for each in recordings):,} frames"
            model, row = time_training(examples, folder / "cache")
            training.append(f"| {label} | {row} |")
            prediction.append(f"| {label} | {time_prediction(model, recordings)} |")
    print("| data | quick model | network | share of that spent reading |")
    print("| --- " * 4 + "|", *training, "", sep="\n")
    print("| data | plain loop | Dugong | ratio | decoding alone, on all cores |")
    print("| --- " * 5 + "|", *prediction, sep="\n")


def valve_loops(folder: Path) -> list[Example]:
    cases = in_threads(
        lambda number, _: valve.write_case(folder, number, 0), range(LOOPS), "", silent
    )
    return [_example(probe_file(folder / case.name)[0], case.truth) for case in cases]


def fall_videos(folder: Path) -> list[Example]:
    with (folder / "clips.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    examples = []
    for row in rows:
        (recording,) = probe_file(folder / row["file"])
        start, stop = float(row["fall_start_s"] or 0), float(row["fall_end_s"] or 0)
        examples.append(_example(recording, (start <= recording.times) & (recording.times < stop)))
    return examples


def copy_whole(recording: Recording, cache: Path) -> None:
    copy = PlaybackCopy(recording, cache, COPY_SIDE)
    for start in range(0, recording.frames, PIECE_FRAMES):
        copy.piece(start // PIECE_FRAMES)


def time_training(examples: Sequence[Example], cache: Path) -> tuple[EndModel, str]:
    """Time each model with its inputs cached. The truth serves as labels, as only time counts."""
    in_threads(lambda example, _: copy_whole(example.recording, cache), examples, "", silent)
    train(examples, CLASSES, Settings(model="quick"), cache)
    seconds = []
    for settings in (Settings(model="quick"), Settings(model="network")):
        started = time.perf_counter()
        model = train(examples, CLASSES, settings, cache)
        seconds.append(time.perf_counter() - started)
    reading = sum(finished.reading_seconds for finished in model.history)
    return model, f"{seconds[0]:.2f} s | {seconds[1]:.1f} s | {reading / seconds[1]:.0%}"


def time_prediction(model: EndModel, recordings: Sequence[Recording]) -> str:
    ways: list[Callable[[], list]] = [
        partial(plain_loops, model, recordings, 1),
        partial(plain_loops, model, recordings, torch.get_num_threads()),
        lambda: [
            each.probabilities
            for each in predict_all(model, recordings)
            if isinstance(each, Answer)
        ],
        lambda: in_threads(lambda each, _: decode(each), recordings, "", silent),
    ]
    seconds, results = np.full(len(ways), np.inf), {}
    for _ in range(REPEATS):
        for index, way in enumerate(ways):
            started = time.perf_counter()
            results[index] = way()
            seconds[index] = min(seconds[index], time.perf_counter() - started)
    np.testing.assert_allclose(np.concatenate(results[0]), np.concatenate(results[2]), atol=0.02)
    plain, ours, floor = min(seconds[:2]), seconds[2], seconds[3]
    return f"{plain:.2f} s | {ours:.2f} s | {plain / ours:.1f}× | {floor:.2f} s"


def plain_loops(model: EndModel, recordings: Sequence[Recording], threads: int) -> list[NDArray]:
    usual = torch.get_num_threads()
    torch.set_num_threads(threads)
    results = [plain_loop(model, each) for each in recordings]
    torch.set_num_threads(usual)
    return results


@torch.no_grad()
def plain_loop(model: EndModel, recording: Recording) -> NDArray:
    """The encoder on one picture at a time, then the head once, on the same pictures as Dugong."""
    encoder, device = model.network.encoder, model.network.device
    assert isinstance(encoder, VideoEncoder)
    repeats = np.bincount(step_frames(recording, encoder.rate), minlength=recording.frames)
    features, past = [], None
    converter = av.video.reformatter.VideoReformatter()
    with av.open(str(recording.paths[0])) as container:
        for frame, count in zip(container.decode(video=0), repeats, strict=True):
            for _ in range(count):
                pixels: NDArray = converter.reformat(frame, format="rgb24").to_ndarray()
                picture = torch.from_numpy(shrink(pixels, encoder.size))[None]
                planes, past = encoder.motion.advance(picture, past)
                features.append(encoder(planes[None].to(device))[0])
    probabilities = model.network.head(torch.cat(features)[None])[0].softmax(dim=1)
    return onto_frames(probabilities.cpu().numpy(), recording, encoder.rate)


def decode(recording: Recording) -> int:
    with av.open(str(recording.paths[0])) as container:
        container.streams.video[0].thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def _example(recording: Recording, truth: NDArray[np.bool_]) -> Example:
    return Example(recording, np.eye(2)[truth.astype(int)], np.ones(recording.frames))


if __name__ == "__main__":
    main()
