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
from dugong_core.demo.valve.heart import Field, Rhythm, electrocardiogram

SAMPLES, BEAMS = 224, 144
DEPTH_CM = 16.0
HALF_ANGLE = 0.72
COLOUR_BOX = (slice(88, 200), slice(58, 114))

_DEPTH = np.linspace(0, DEPTH_CM, SAMPLES, dtype=np.float32)[:, None]
_ANGLE = np.linspace(-HALF_ANGLE, HALF_ANGLE, BEAMS, dtype=np.float32)
WIDTH, HEIGHT = 400, 320
_APEX = (200, 10)
_PIXELS_PER_CM = 16.8
_ECG_LEFT, _ECG_RIGHT, _ECG_BASE, _ECG_HEIGHT = 12, 388, 310, 22
_ECG_PIXELS_PER_SECOND = 100
_INK = (190, 190, 190)


@dataclass(frozen=True)
class Exam:
    """An exam holds what differs from one loop to the next, apart from the rhythm.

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
    """Return complex white noise, as two channels."""
    return rng.standard_normal((*shape, 2), dtype=np.float32)


def _sensitivity(exam: Exam, rng: np.random.Generator) -> Field:
    """Return gain, less what is lost at the fan's edges, at depth, and behind a rib."""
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
    """Return blood's speed toward the probe: filling, ejection, the puff of closing, and a leak."""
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


def _colour_scale() -> NDArray[np.uint8]:
    """Return (256, 3) colours: blue away from the probe, red toward it, and paler when faster."""
    stops = [(90, 235, 255), (10, 90, 250), (10, 20, 110), (110, 10, 10), (240, 40, 10)]
    colours = np.array([*stops, (255, 235, 70)])
    places = [0, 56, 120, 136, 200, 255]
    return np.array([np.interp(range(256), places, colour) for colour in colours.T], np.uint8).T


class Display:
    """A display draws the frames of one loop."""

    def __init__(self, beats: NDArray[np.float64], seconds: float, colour: bool) -> None:
        x, y = np.meshgrid(np.arange(WIDTH) - _APEX[0], np.arange(HEIGHT) - _APEX[1])
        beam = ((np.arctan2(x, y) / HALF_ANGLE + 1) / 2 * (BEAMS - 1)).astype(np.float32)
        sample = (np.hypot(x, y) / _PIXELS_PER_CM / DEPTH_CM * (SAMPLES - 1)).astype(np.float32)
        self._sector = cv2.convertMaps(beam, sample, cv2.CV_16SC2)
        beam, sample = beam - COLOUR_BOX[1].start, sample - COLOUR_BOX[0].start
        rows, columns = (part.stop - part.start for part in COLOUR_BOX)
        box = ((beam >= 0) & (beam < columns) & (sample >= 0) & (sample < rows)).astype(np.uint8)
        left, top, width, height = cv2.boundingRect(box)
        self._around_box = (slice(top, top + height), slice(left, left + width))
        self._box = (beam[self._around_box].copy(), sample[self._around_box].copy())
        self._colours = _colour_scale()
        self._markings = self._draw_markings(60 / np.diff(beats).mean(), box if colour else None)
        self._ecg = self._draw_ecg(beats, seconds)

    def draw(
        self, brightness: NDArray[np.uint8], velocity: Field | None, time: float
    ) -> NDArray[np.uint8]:
        """Draw one frame, (HEIGHT, WIDTH, 3) RGB."""
        sector = cv2.remap(brightness, *self._sector, cv2.INTER_LINEAR)
        picture = cv2.cvtColor(sector, cv2.COLOR_GRAY2RGB)
        if velocity is not None:
            speed = cv2.remap(velocity, *self._box, cv2.INTER_LINEAR)
            moving = np.abs(speed) > 0.2
            # Blood too fast for the scale wraps round to its other end, as on a real scanner.
            shade = (speed[moving] * 128 + 128).astype(np.int32) % 256
            picture[self._around_box][moving] = self._colours[shade]
        start = round(time * _ECG_PIXELS_PER_SECOND)
        trace = self._ecg[:, start : start + _ECG_RIGHT - _ECG_LEFT]
        picture[-len(trace) :, _ECG_LEFT:_ECG_RIGHT] = trace
        return np.asarray(cv2.max(picture, self._markings), np.uint8)

    def _draw_markings(self, heart_rate: float, box: NDArray[np.uint8] | None) -> NDArray[np.uint8]:
        screen = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        for text, place, ink in [
            ("SIMULATED", (10, 20), (255, 200, 90)),
            ("not a patient", (10, 35), _INK),
            ("A4C  16 cm", (10, 58), _INK),
            (f"{heart_rate:.0f} bpm", (346, 276), _INK),
        ]:
            cv2.putText(screen, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.4, ink, 1, cv2.LINE_AA)
        edge = np.array([np.sin(HALF_ANGLE + 0.02), np.cos(HALF_ANGLE + 0.02)]) * _PIXELS_PER_CM
        for cm in range(1, int(DEPTH_CM)):
            tick = np.rint(_APEX + cm * edge + (3, -2)).astype(int).tolist()
            cv2.circle(screen, tick, 2 if cm % 5 == 0 else 1, _INK, -1, cv2.LINE_AA)
        screen[14:78, 382:390] = np.arange(252, -1, -4)[:, None, None]
        if box is not None:
            screen[14:78, 368:376] = self._colours[::-4, None]
            outline, _ = cv2.findContours(box, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
            outline = [cv2.approxPolyDP(outline[0], 0.9, closed=True)]
            cv2.drawContours(screen, outline, -1, (120, 120, 120), 1, cv2.LINE_AA)
        return screen

    @staticmethod
    def _draw_ecg(beats: NDArray[np.float64], seconds: float) -> NDArray[np.uint8]:
        """Draw the whole strip. A frame shows the part that ends, on the right, at its own time."""
        shown = _ECG_RIGHT - _ECG_LEFT
        columns = np.arange(0, shown + seconds * _ECG_PIXELS_PER_SECOND + 1, 0.5)
        lead = electrocardiogram((columns - shown) / _ECG_PIXELS_PER_SECOND, beats)
        strip = np.zeros((HEIGHT - _ECG_BASE + _ECG_HEIGHT + 4, int(columns[-1]) + 1, 3), np.uint8)
        sixteenths = (16 * np.column_stack([columns, 4 + _ECG_HEIGHT * (1 - lead)])).astype(
            np.int32
        )
        cv2.polylines(strip, [sixteenths], False, (60, 220, 130), 1, cv2.LINE_AA, 4)
        return strip
