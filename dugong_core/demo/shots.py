"""Edited film. The finding is the first frame of each new shot."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from dugong_core.demo.case import GeneratedRecording
from dugong_core.demo.scenery import Image, film, mark_as_generated, paint_landscape
from dugong_core.recordings import write_video

FRAME_RATE = 24
FRAMES = 192
SIZE = (256, 144)
_SCENE = (640, 280)


def write_case(folder: Path, number: int, seed: int) -> GeneratedRecording:
    """Write one clip. About one in five is a single take."""
    rng = np.random.default_rng([seed, number])
    cuts = np.cumsum(rng.integers(12, 60, FRAMES // 12))
    cuts = cuts[(cuts < FRAMES) & (rng.random() > 0.2)]
    name = f"clip_{number + 1:02}.mp4"
    write_video(folder / name, _edit(cuts, rng), FRAME_RATE, crf=24, preset="superfast")
    logged_as_edited = (len(cuts) > 0) != (rng.random() < 0.1)
    log = ("Edited sequence." if logged_as_edited else "Single take.") * (rng.random() < 0.8)
    details = {"patient": f"film {number + 1:02}", "log": log}
    return GeneratedRecording(name, np.isin(np.arange(FRAMES), cuts), details)


def _edit(cuts: NDArray[np.int64], rng: np.random.Generator) -> Iterator[Image]:
    """Yield the film.

    Some cuts go to another view of the same scene, where colours hardly change.
    """
    scene = paint_landscape(*_SCENE, rng)
    for length in np.diff([0, *cuts, FRAMES]):
        if rng.random() < 0.6:
            scene = paint_landscape(*_SCENE, rng)
        yield from _shot(scene, length, rng)


def _shot(scene: Image, length: int, rng: np.random.Generator) -> Iterator[Image]:
    """Yield a pan, with what fools cut detectors: whip pans, jolts, flashes and passers-by."""
    frames = np.arange(length)

    def now_and_then(every: int, lasting: int) -> NDArray[np.float64]:
        return np.convolve(rng.random(length) < 1 / every, np.hanning(lasting + 2)[1:])[:length]

    speed = rng.normal(0, 1.2) + rng.choice([-30, 30]) * now_and_then(120, 7)
    path = np.column_stack([np.cumsum(speed), 14 * now_and_then(150, 1)])
    path += rng.uniform(0.35, 0.65, 2) * _SCENE + rng.normal(0, rng.uniform(0, 0.8), (length, 2))
    zoom = rng.uniform(0.7, 1.4) * np.exp(rng.normal(0, 0.001) * frames)
    flash = now_and_then(110, 1) * rng.uniform(30, 110)
    passing = (frames - rng.uniform(0, 120)) * rng.uniform(25, 70)
    for frame in frames:
        picture = film(scene, path[frame], zoom[frame], SIZE)
        cv2.ellipse(picture, (int(passing[frame]), 110), (45, 120), 0, 0, 360, (30, 28, 34), -1)
        yield mark_as_generated(
            np.asarray(cv2.convertScaleAbs(picture, beta=flash[frame]), np.uint8)
        )
