"""The scanner's screen: the sector, its colour box and scales, and a scrolling ECG."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dugong_core.demo.valve.heart import Field, electrocardiogram
from dugong_core.demo.valve.scanner import BEAMS, COLOUR_BOX, DEPTH_CM, HALF_ANGLE, SAMPLES

WIDTH, HEIGHT = 400, 320
_APEX = (200, 10)
_PIXELS_PER_CM = 16.8
_ECG_LEFT, _ECG_RIGHT, _ECG_BASE, _ECG_HEIGHT = 12, 388, 310, 22
_ECG_PIXELS_PER_SECOND = 100
_INK = (190, 190, 190)


def _colour_scale() -> NDArray[np.uint8]:
    """(256, 3): blue away from the probe, red toward it, and paler as blood runs faster."""
    stops = [(90, 235, 255), (10, 90, 250), (10, 20, 110), (110, 10, 10), (240, 40, 10)]
    colours = np.array([*stops, (255, 235, 70)])
    places = [0, 56, 120, 136, 200, 255]
    return np.array([np.interp(range(256), places, colour) for colour in colours.T], np.uint8).T


class Display:
    """Draws the frames of one loop."""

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
        """(HEIGHT, WIDTH, 3) RGB."""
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
        """The whole strip. A frame shows the part that ends, on the right, at its own time."""
        shown = _ECG_RIGHT - _ECG_LEFT
        columns = np.arange(0, shown + seconds * _ECG_PIXELS_PER_SECOND + 1, 0.5)
        lead = electrocardiogram((columns - shown) / _ECG_PIXELS_PER_SECOND, beats)
        strip = np.zeros((HEIGHT - _ECG_BASE + _ECG_HEIGHT + 4, int(columns[-1]) + 1, 3), np.uint8)
        sixteenths = (16 * np.column_stack([columns, 4 + _ECG_HEIGHT * (1 - lead)])).astype(
            np.int32
        )
        cv2.polylines(strip, [sixteenths], False, (60, 220, 130), 1, cv2.LINE_AA, 4)
        return strip
