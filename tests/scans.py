"""Generated ultrasound."""

import numpy as np


def scan(x, y, half_angle, aspect=1.0, streak=False, shadow=False):
    """Speckle in a fan that ends 0.95 of the way down, with a caption beside it."""
    down, across = (np.mgrid[:128, :128] + 0.5) / 128
    angles, distances = (
        np.arctan2(across * aspect - x, down - y),
        np.hypot(across * aspect - x, down - y),
    )
    pictures = np.random.default_rng(0).uniform(40, 100, (20, 128, 128))
    for picture, at in zip(pictures, np.linspace(-0.5, 0.5, 20) * half_angle, strict=True):
        picture += 70 * streak * (np.abs(angles - at) < 0.012)
        picture -= 35 * shadow * (np.abs(angles - 0.1) < 0.03)
    pictures *= (np.abs(angles) < half_angle) & (distances > 0.05 - y) & (distances < 0.95 - y)
    pictures[:, 3:6, 1:12] = 255
    return pictures.astype(np.uint8)
