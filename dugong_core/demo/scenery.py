"""Painted landscapes, for the demos that need something to film."""

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]

_SKIES = [
    ((70, 130, 220), (205, 228, 245)),
    ((60, 60, 130), (250, 170, 110)),
    ((130, 140, 155), (210, 212, 215)),
    ((10, 14, 40), (50, 62, 105)),
]
_LANDS = [(50, 105, 50), (150, 115, 65), (45, 75, 95), (85, 85, 90)]


def paint_landscape(width: int, height: int, rng: np.random.Generator) -> Image:
    """Paint a sky, hills that fade with distance, and trees or houses; (height, width, 3)."""
    zenith, horizon = np.array(_SKIES[rng.integers(len(_SKIES))]) + rng.normal(0, 8, (2, 3))
    land = rng.choice(_LANDS) * (0.4 + 0.7 * horizon.mean() / 255) + rng.normal(0, 6, 3)
    sky = np.linspace(zenith, horizon, height).clip(0, 255).astype(np.uint8)
    picture = np.repeat(sky[:, None], width, axis=1)
    sun = rng.integers([0, 0], [width, height // 2]).tolist()
    cv2.circle(picture, sun, height // 18, (255, 245, 215), -1, cv2.LINE_AA)
    x = np.arange(0, width + 4, 4)
    for near in (0.3, 0.55, 0.8, 1.0):
        bumps = 2.0 ** np.arange(5)[:, None]
        waves = np.sin(x / width * 6 * bumps + rng.uniform(0, 7, bumps.shape)) / bumps
        y = height * (0.3 + 0.45 * near + 0.08 * waves.sum(axis=0))
        colour = near * land + (1 - near) * horizon
        ridge = np.vstack([np.column_stack([x, y]), (width, height), (0, height)])
        cv2.fillPoly(picture, [ridge.astype(np.int32)], colour.tolist(), cv2.LINE_AA)
        houses = rng.random() < 0.3
        shape = (
            [(-1, 1), (-1, -1), (0, -2), (1, -1), (1, 1)] if houses else [(-1, 1), (0, -3), (1, 1)]
        )
        for at in rng.integers(len(x), size=rng.integers(4, 20)):
            corners = np.array(shape) * near * height * rng.uniform(0.015, 0.04) + (x[at], y[at])
            shade = colour * rng.uniform(0.5, 0.8) + houses * rng.uniform(20, 90, 3)
            cv2.fillPoly(picture, [corners.astype(np.int32)], shade.tolist(), cv2.LINE_AA)
    return picture


def film(scene: Image, centre: NDArray[np.float64], zoom: float, size: tuple[int, int]) -> Image:
    """Return what a camera pointed at `centre` sees, as a picture of `size` (width, height)."""
    shift = np.array(size) / 2 - zoom * centre
    view = np.array([[zoom, 0, shift[0]], [0, zoom, shift[1]]])
    return np.asarray(cv2.warpAffine(scene, view, size, borderMode=cv2.BORDER_REFLECT), np.uint8)


def mark_as_generated(picture: Image) -> Image:
    """Write "GENERATED" in the top left corner of `picture`, in place."""
    cv2.putText(picture, "GENERATED", (5, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.3, (255, 255, 255))
    return picture
