"""Ankle accelerometer traces of people with Parkinson's disease, who sometimes freeze."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core.demo.case import GeneratedRecording

SAMPLE_RATE = 64
SAMPLES_A_FRAME = 16
FRAMES = 480
_GRAVITY_MG = 1000
_SECONDS = {"walk": (6, 18), "stand": (3, 10), "turn": (2, 4), "freeze": (2, 9), "tap": (2, 6)}


def write_case(folder: Path, number: int, seed: int, frames: int = FRAMES) -> GeneratedRecording:
    """Write one walk, usually of two minutes. Each patient has two."""
    patient, walk = divmod(number, 2)
    person = np.random.default_rng([seed, patient])
    freezes = person.random() < 0.7
    stride_hz, tremble_hz = person.uniform(0.75, 1.1), person.uniform(3.5, 7)
    vigour = person.uniform(0.55, 1.3)

    rng = np.random.default_rng([seed, patient, walk + 1])
    activity = _activities(0.4 * freezes, frames, rng)
    times = np.arange(frames * SAMPLES_A_FRAME) / SAMPLE_RATE

    def during(name: str) -> NDArray[np.float64]:
        return _smooth(np.repeat(activity == name, SAMPLES_A_FRAME).astype(float), 0.6)

    def wander(spread: float, seconds: float) -> NDArray[np.float64]:
        slow = _smooth(rng.standard_normal(len(times)), seconds)
        return np.exp(spread * slow / slow.std())

    def phase(hertz: float | NDArray[np.float64]) -> NDArray[np.float64]:
        return 2 * np.pi * np.cumsum(hertz * wander(0.06, 2)) / SAMPLE_RATE

    stride = phase(stride_hz * (1 + 0.7 * during("turn")))
    stepping = vigour * wander(0.2, 4) * (during("walk") + 0.4 * during("turn"))
    stepping += 0.25 * vigour * during("freeze") * (wander(1, 3) > 1.5)
    heel_strike = np.exp(30 * (np.cos(stride) - 1)) * np.sin(9 * stride)
    trembling = 130 * during("freeze") * wander(0.6, 3) * np.sin(phase(tremble_hz))
    trembling += 90 * during("tap") * wander(0.4, 3) * np.sin(phase(rng.uniform(2.5, 4.5)))
    forward = stepping * (480 * np.sin(stride) + 300 * np.sin(2 * stride + 1) + 700 * heel_strike)
    vertical = stepping * (230 * np.cos(2 * stride) + 90 * np.sin(3 * stride) + 800 * heel_strike)
    lateral = stepping * (110 * np.sin(stride + 2) + 250 * heel_strike)
    axes = np.column_stack([forward, vertical + _GRAVITY_MG, lateral])
    axes += np.outer(trembling, rng.uniform([0.6, 0.4, 0.2], [1.2, 1.2, 0.6]))
    axes += rng.normal(0, rng.uniform(10, 35), axes.shape)

    name = f"walk_{patient + 1:02}{'ab'[walk]}.csv"
    np.savetxt(
        folder / name,
        np.column_stack([times, axes]),
        fmt="%.6f,%.0f,%.0f,%.0f",
        header="time_s,forward,vertical,lateral",
        comments="",
    )
    truth = activity == "freeze"
    remembered = truth.any() != (rng.random() < 0.15)
    diary = "Feet stuck to the floor, froze when turning." if remembered else "No freezing today."
    details = {"patient": f"simulated {patient + 1:02}", "diary": diary * (rng.random() < 0.85)}
    return GeneratedRecording(name, truth, details)


def _activities(freezing: float, count: int, rng: np.random.Generator) -> NDArray[np.str_]:
    """Return what the person is doing; (frames,).

    Freezes interrupt walking, and most often turning.
    """
    frames: list[str] = []
    doing = "stand"
    while len(frames) < count:
        frames += [doing] * round(rng.uniform(*_SECONDS[doing]) * SAMPLE_RATE / SAMPLES_A_FRAME)
        if rng.random() < freezing * {"walk": 1, "turn": 1.5}.get(doing, 0):
            doing = "freeze"
        else:
            after = {"walk": ["turn", "turn", "stand"], "stand": ["walk", "walk", "tap"]}
            doing = str(rng.choice(after.get(doing, ["walk"])))
    return np.array(frames[:count])


def _smooth(values: NDArray[np.float64], seconds: float) -> NDArray[np.float64]:
    window = np.hanning(round(seconds * SAMPLE_RATE))
    return np.convolve(values, window / window.sum(), "same")
