"""A phased-array scanner: echoes along a fan of beams, in grey and in colour Doppler.

Arrays here are (samples along a beam, beams). Speckle is not painted on: it is the interference
of scatterers that move with the tissue, blurred by the pulse and the beam's width.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from dugong_core.demo.valve import heart
from dugong_core.demo.valve.heart import Field, Rhythm

SAMPLES, BEAMS = 224, 144
DEPTH_CM = 16.0
HALF_ANGLE = 0.72
COLOUR_BOX = (slice(88, 200), slice(58, 114))

_DEPTH = np.linspace(0, DEPTH_CM, SAMPLES, dtype=np.float32)[:, None]
_ANGLE = np.linspace(-HALF_ANGLE, HALF_ANGLE, BEAMS, dtype=np.float32)


@dataclass(frozen=True)
class Exam:
    """What differs from one loop to the next, apart from the rhythm.

    Attributes:
        gain: Decibels over the usual setting.
        noise: Strength of the receiver's noise and of haze; 1 is usual.
        drift: Centimetres by which the probe and breathing move the heart.
        size: Of the heart; 1 is usual.
        colour: Whether colour Doppler is on.
        jet: How much of a leak's jet lies in the plane of the picture, 0 to 1.
    """

    gain: float
    noise: float
    drift: float
    size: float
    colour: bool
    jet: float


def scan(
    exam: Exam, rhythm: Rhythm, times: NDArray[np.float64], rng: np.random.Generator
) -> Iterator[tuple[NDArray[np.uint8], Field | None]]:
    """Yield each frame's brightness, and its velocities in the colour box (1 ends the scale)."""
    tissue = heart.draw_tissue(rng)
    scatterers = _speckle((heart.MAP_SIZE, heart.MAP_SIZE), rng)
    hiss = _speckle((4 * SAMPLES, BEAMS), rng) * 3.5 * exam.noise
    clutter = np.exp(0.6 * cv2.resize(heart.blotches(9, rng), (BEAMS, SAMPLES))) * 4.5 * exam.noise
    haze = _speckle((SAMPLES, BEAMS), rng) * (45 * np.exp(-_DEPTH / 1.1) + clutter)[..., None]
    sensitivity = _sensitivity(exam, rng)
    tilt = rng.normal(0, 0.03)
    x = (_DEPTH * np.sin(_ANGLE + tilt) / exam.size / 1.12 + 0.4).astype(np.float32)
    y = (_DEPTH * np.cos(_ANGLE + tilt) / exam.size).astype(np.float32)
    across, along = heart.systolic_shift(x, y)
    breath = 2 * np.pi * times[:, None] / rng.uniform(3, 7, 2) + rng.uniform(0, 7, 2)
    drift = (exam.drift * np.sin(breath) * [1, 0.7]).astype(np.float32)
    aim = rng.uniform(-0.1, 0.6)
    shown = None
    for frame, squeeze in enumerate(rhythm.contraction):
        at_x, at_y = x + squeeze * across + drift[frame, 0], y + squeeze * along + drift[frame, 1]
        position = heart.map_position(at_x, at_y)
        valves = heart.draw_valves(tissue, rhythm.inflow[frame], rhythm.leak[frame])
        echo = cv2.remap(valves, *position, cv2.INTER_LINEAR).astype(np.float32)
        wave = cv2.remap(scatterers, *position, cv2.INTER_LINEAR) * cv2.merge([echo, echo])
        wave += haze + hiss[rng.integers(3 * SAMPLES) :][:SAMPLES]
        blurred = cv2.GaussianBlur(wave, (7, 3), sigmaX=1.1, sigmaY=0.6)
        envelope = cv2.GaussianBlur(cv2.magnitude(*cv2.split(blurred)), (3, 3), 0.6)
        level = np.log1p(envelope * sensitivity)
        shown = level if shown is None else 0.75 * level + 0.25 * shown
        velocity = None
        if exam.colour:
            flow = _flow(at_x[COLOUR_BOX], at_y[COLOUR_BOX], rhythm, frame, exam.jet, aim, rng)
            velocity = flow * (echo[COLOUR_BOX] < heart.MUSCLE / 2)
        yield np.clip(shown * 114 - 20, 0, 255).astype(np.uint8), velocity


def _speckle(shape: tuple[int, int], rng: np.random.Generator) -> Field:
    """Complex white noise, as two channels."""
    return rng.standard_normal((*shape, 2), dtype=np.float32)


def _sensitivity(exam: Exam, rng: np.random.Generator) -> Field:
    """Gain, less what is lost at the fan's edges, at depth, and behind a rib."""
    edges = 1 - 0.7 * (_ANGLE / HALF_ANGLE) ** 2
    depth = np.exp(-((np.maximum(_DEPTH - 13, 0) / 3.2) ** 2))
    rib = 1 - rng.uniform(0, 0.6) * np.exp(-(((_ANGLE - rng.uniform(-0.7, 0.7)) / 0.1) ** 2))
    return np.asarray(0.14 * 10 ** (exam.gain / 20) * edges * depth * rib, np.float32)


def _flow(
    x: Field,
    y: Field,
    rhythm: Rhythm,
    frame: int,
    jet: float,
    aim: float,
    rng: np.random.Generator,
) -> Field:
    """Blood's speed toward the probe: filling, ejection, the puff of closing, and a leak."""
    x, y = x - heart.MITRAL_CENTRE[0], y - heart.MITRAL_CENTRE[1]

    def stream(at_x: float | NDArray, at_y: float, width: float | NDArray, length: float) -> Field:
        return np.exp(-(((x - at_x) / width) ** 2) - ((y - at_y) / length) ** 2)

    def eddies(rows: int) -> Field:
        coarse = rng.standard_normal((rows, rows // 2), dtype=np.float32)
        return np.asarray(cv2.resize(coarse, x.shape[::-1]), np.float32)

    closing = max(rhythm.inflow[max(frame - 1, 0)] - rhythm.inflow[frame], 0)
    smooth = 1.1 * rhythm.inflow[frame] * stream(0.1, -0.9, 1.15, 2.8)
    smooth -= 0.8 * rhythm.ejection[frame] * stream(-1.3, -2, 0.8, 1.7)
    smooth += 0.4 * rhythm.ejection[frame] * stream(-0.6, 3.3, 0.6, 1.0)
    smooth -= 1.6 * closing * stream(0.4, 0.7, 0.7, 0.9)
    leak = stream(0.3 + aim * y, 1.2, 0.3 + 0.22 * np.abs(y), 0.9 + 0.9 * jet)
    leak *= 1.5 * jet * rhythm.leak[frame]
    flash = 0.3 * eddies(6) if rng.random() < 0.03 else 0
    return smooth * (1 + 0.2 * eddies(28)) - leak * (1 + 0.5 * eddies(44)) + flash
