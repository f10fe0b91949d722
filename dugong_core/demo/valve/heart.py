"""A beating heart in the apical four-chamber view: where the tissue is, and how it moves.

Lengths are centimetres: x runs across the picture from the probe, and y is depth. The heart is
drawn once, relaxed, on a map; each frame looks that map up through a deformation.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Field = NDArray[np.float32]

MAP_SIZE = 480
PIXELS_PER_CM = 24
MITRAL_CENTRE = (1.35, 10.0)
BLOOD, MUSCLE, LEAFLET = 3, 44, 135

# fmt: off
_HEART = [(0.3, 1.0), (2.7, 1.6), (4.4, 4.8), (4.9, 8.6), (4.1, 10.6), (4.2, 13.0), (2.6, 14.5),
          (-0.8, 14.0), (-3.6, 14.3), (-5.3, 12.6), (-5.0, 10.0), (-5.0, 7.0), (-2.8, 2.8)]
_CHAMBERS = [
    [(0.5, 1.8), (2.1, 2.4), (3.4, 5.2), (3.8, 8.4), (3.0, 10.6), (-0.1, 10.6), (-0.7, 8.0),
     (-0.8, 5.0), (-0.5, 2.6)],
    [(-0.1, 9.4), (2.9, 9.4), (3.7, 11.8), (3.0, 13.8), (0.7, 13.9), (-0.6, 12.0)],
    [(-1.6, 3.2), (-1.7, 6.0), (-1.4, 8.4), (-1.4, 10.3), (-4.2, 10.3), (-4.5, 7.4), (-3.1, 4.4)],
    [(-1.3, 9.2), (-0.9, 12.0), (-1.5, 13.6), (-3.8, 13.8), (-4.9, 12.0), (-4.1, 9.2)],
]
# fmt: on


@dataclass(frozen=True)
class Rhythm:
    """A rhythm holds the cardiac cycle, one value a frame.

    Attributes:
        contraction: 0 relaxed, 1 at the end of systole.
        inflow: How far the valves stand open, 0 to 1: early filling, then the atrial kick.
        ejection: How fast blood leaves the ventricle, 0 to 1.
        leak: How far the front mitral leaflet has swung back into the atrium, 0 to 1.
        beats: Seconds at which beats start, from before the first frame to after the last.
    """

    contraction: Field
    inflow: Field
    ejection: Field
    leak: Field
    beats: NDArray[np.float64]


def make_rhythm(
    times: NDArray[np.float64], heart_rate: float, leaking: float, rng: np.random.Generator
) -> Rhythm:
    """Return beats at about `heart_rate` a minute, of which about the share `leaking` leak."""
    lengths = 60 / heart_rate * rng.normal(1, 0.04, int(times[-1] * heart_rate / 60) + 14)
    beats = np.cumsum(lengths) - lengths[:10].sum() - rng.uniform(0, lengths[10])
    beat = np.searchsorted(beats, times, side="right") - 1
    phase = (times - beats[beat]) / np.diff(beats)[beat]

    def wave(phases: list[float], values: list[float]) -> Field:
        return np.interp(phase, phases, values).astype(np.float32)

    severity = rng.uniform(0.6, 1, len(beats)) * (rng.random(len(beats)) < leaking)
    return Rhythm(
        contraction=wave([0, 0.06, 0.2, 0.36, 0.46, 0.62, 0.82, 1], [0, 0, 0.6, 1, 1, 0.3, 0.2, 0]),
        inflow=wave([0.48, 0.57, 0.72, 0.8, 0.9, 0.99], [0, 1, 0.35, 0.35, 0.75, 0]),
        ejection=wave([0.05, 0.16, 0.42], [0, 1, 0]),
        leak=wave([0.04, 0.12, 0.38, 0.48], [0, 1, 1, 0]) * severity[beat].astype(np.float32),
        beats=beats,
    )


def electrocardiogram(times: NDArray[np.float64], beats: NDArray[np.float64]) -> Field:
    """Return one lead, in heights of the R wave."""
    since = times[:, None] - beats
    waves = [(-0.16, 0.025, 0.14), (0, 0.013, 1), (0.035, 0.012, -0.25), (0.25, 0.045, 0.26)]
    lead = sum(size * np.exp(-0.5 * ((since - at) / width) ** 2) for at, width, size in waves)
    return np.sum(lead, axis=1, dtype=np.float32)


def draw_tissue(rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return how strongly each point of the relaxed heart echoes, without its valves."""
    tissue = (26 * np.exp(0.55 * blotches(20, rng))).astype(np.float32)
    outline = _curve(_HEART, rng)
    cv2.fillPoly(tissue, [outline], MUSCLE)
    cv2.polylines(tissue, [outline], True, 85, 6)
    for chamber in _CHAMBERS:
        lining = _curve(chamber, rng)
        cv2.polylines(tissue, [lining], True, 58, 6)
    for chamber in _CHAMBERS:
        cv2.fillPoly(tissue, [_curve(chamber, rng)], BLOOD)
    for centre, axes, tilt, echo in [
        ((3.15, 6.6), (0.3, 1.0), 8, MUSCLE),  # a papillary muscle
        ((-2.4, 5.2), (0.8, 0.13), -20, 30),  # the moderator band
        ((-0.65, 9.85), (0.55, 0.35), 20, 140),  # where the septa and the valves meet
        ((3.45, 10.0), (0.5, 0.3), 0, 150),  # the mitral ring
        ((-4.45, 9.7), (0.45, 0.3), 0, 130),  # the tricuspid ring
    ]:
        size = (round(axes[0] * PIXELS_PER_CM), round(axes[1] * PIXELS_PER_CM))
        cv2.ellipse(tissue, _on_map(centre).tolist(), size, tilt, 0, 360, echo, -1)
    tissue = cv2.GaussianBlur(tissue, (0, 0), 1.6) * np.exp(0.25 * blotches(60, rng))
    tissue *= np.exp(0.25 * blotches(12, rng))
    return tissue.clip(0, 255).astype(np.uint8)


def draw_valves(tissue: NDArray[np.uint8], inflow: float, leak: float) -> NDArray[np.uint8]:
    """Return a copy of `tissue` with the mitral and tricuspid leaflets."""
    tissue = tissue.copy()
    # Hinge, the side that it points to, length, and degrees toward the apex at hinge and tip.
    for hinge, side, length, base, tip in [
        ((-0.3, 10.0), 1, 2.25, 6 + 62 * inflow - 26 * leak, 26 + 50 * inflow - 125 * leak),
        ((3.1, 10.0), -1, 1.4, 14 + 60 * inflow - 10 * leak, 34 + 45 * inflow - 20 * leak),
        ((-1.2, 9.6), -1, 1.35, 10 + 62 * inflow, 28 + 50 * inflow),
        ((-4.2, 9.7), 1, 1.85, 8 + 55 * inflow, 28 + 45 * inflow),
    ]:
        angles = np.radians(np.linspace(base, tip, 6))
        steps = np.column_stack([side * np.cos(angles), -np.sin(angles)]) * length / len(angles)
        points = np.cumsum(np.vstack([hinge, steps]), axis=0)
        echo = LEAFLET if hinge[0] > -1 else LEAFLET // 2
        cv2.polylines(tissue, [_on_map(points)], False, echo, 3, cv2.LINE_AA)
    return tissue


def systolic_shift(x: Field, y: Field) -> tuple[Field, Field]:
    """Return the shift from a point of the contracted heart to where its tissue lies when relaxed.

    The ventricles narrow and their walls thicken; the valve plane is pulled toward the apex.
    """
    ventricles = np.exp(-(((y - 5.8) / 3.4) ** 4))
    left, right = (x - 1.2) / 1.9, (x + 2.2) / 1.7
    across = ventricles * (1.25 * left * np.exp(-(left**2) / 2))
    across += ventricles * 0.7 * np.minimum(right, 0) * np.exp(-(right**2) / 2)
    along = np.interp(y, [1.5, 8.2, 9.6, 15], [0, 1, 1, 0]) * np.exp(-((x / 7) ** 4))
    return across.astype(np.float32), along.astype(np.float32)


def blotches(across: int, rng: np.random.Generator) -> Field:
    """Return smooth noise over the map, with about `across` blotches from side to side."""
    coarse = rng.standard_normal((across, across), dtype=np.float32)
    smooth = cv2.resize(coarse, (MAP_SIZE, MAP_SIZE), interpolation=cv2.INTER_CUBIC)
    return np.asarray(smooth, np.float32)


def map_position(x: Field, y: Field) -> tuple[Field, Field]:
    """Return the map's column and row at a point."""
    return x * PIXELS_PER_CM + MAP_SIZE // 2, (y + 1) * PIXELS_PER_CM


def _on_map(points: ArrayLike) -> NDArray[np.int32]:
    x, y = np.asarray(points, np.float32).T
    return np.rint(np.transpose(map_position(x, y))).astype(np.int32)


def _curve(corners: list[tuple[float, float]], rng: np.random.Generator) -> NDArray[np.int32]:
    """Return a rounded outline inside `corners`, a little different each time."""
    points = np.array(corners) + rng.normal(0, 0.06, (len(corners), 2))
    for _ in range(3):
        following = np.roll(points, -1, axis=0)
        points = np.stack([3 * points + following, points + 3 * following], 1).reshape(-1, 2) / 4
    return _on_map(points)
