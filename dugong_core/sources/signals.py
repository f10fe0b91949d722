"""Built-in signals. Call one on a frame for a number, or on a window or recording for an array.

The first argument of each function below is supplied by Dugong; users pass the frame in its place.
"""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.digests import digest, engine_version
from dugong_core.errors import DugongError
from dugong_core.sources import curves, movement, pictures, streaks, traces
from dugong_core.sources.decorators import Function, Signal
from dugong_core.sources.pictures import Reading
from dugong_core.sources.region import Region
from dugong_core.sources.views import Frame, RecordingView, SessionInputs

Kind = Literal["video", "sensor", "any"]
COLOURS = ("any", *pictures.HUES)
DIRECTIONS = ("any", "up", "down", "left", "right")
CHOICES = {
    "colour": COLOURS,
    "direction": DIRECTIONS,
    "running": ("along", "across"),
    "towards": ("right", "top"),
    "pointing": ("any", "up", "down"),
}
"""The values that a setting with one of these names can take."""

Channel = str | int | None
Numbers = NDArray[np.float64]


class BuiltIn:
    """A built-in signal is called like any other, with its settings after the frame or window.

    Args:
        tracks: What a signal of movement needs measured on each frame, as fields of `Mover`.
        fine: It looks at detail, so only a wide region can be read from the working copy.

    Attributes:
        options: Each setting's default.
    """

    def __init__(
        self, measure: Function, kind: Kind, tracks: tuple[str, ...] = (), fine: bool = False
    ) -> None:
        self.name = self.__name__ = measure.__name__
        self.doc = self.__doc__ = inspect.getdoc(measure) or ""
        self.kind = kind
        self._measure, self._tracks, self._fine = measure, tracks, fine
        settings = list(inspect.signature(measure).parameters.values())[1:]
        self._signature = inspect.Signature(settings)
        self.options = {setting.name: setting.default for setting in settings}
        self._remembered = lru_cache(maxsize=1024)(self._make)

    def __call__(self, part: Any, *settings: Any, **named: Any) -> Any:
        return self.using(*settings, **named)(part)

    def using(self, *settings: Any, **named: Any) -> "ConfiguredSignal":
        try:
            return self._remembered(*settings, **named)
        except TypeError:  # A list among the settings.
            return self._make(*settings, **named)

    def _make(self, *settings: Any, **named: Any) -> "ConfiguredSignal":
        try:
            given = self._signature.bind(*settings, **named).arguments
        except TypeError:
            raise DugongError(
                f"The settings of {self.name} are {', '.join(self.options)}."
            ) from None
        chosen = self.options | {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in given.items()
        }
        if not isinstance(chosen.get("region"), Region | None):
            raise DugongError(f"{self.name} takes a region such as Region(0.2, 0.1, 0.8, 0.5).")
        for name in CHOICES.keys() & chosen.keys():
            _check(name, chosen[name], CHOICES[name])
        measure, values = self._measure, tuple(chosen.values())
        region: Any = chosen.get("region")
        is_relative = region is not None and region.within != "picture"
        parts = tuple(_moving.using(region, track) for track in self._tracks)

        def read(frame: Frame) -> Reading:
            if is_relative:
                return measure(frame, region.on(frame), *values[1:])
            return measure(frame, *values)

        def on_frame(frame: Frame) -> float:
            placed = region.on(frame) if is_relative else region
            source = pictures.to_read(frame, placed, fine=self._fine)
            return measure(source, placed, *values[1:]).value

        def on_recording(recording: RecordingView) -> Any:
            return measure(recording if parts else recording._session.inputs, *values)

        changed = [
            "region" if isinstance(value, Region) else str(value)
            for name, value in chosen.items()
            if value != self.options[name]
        ]
        label = f"{self.name} ({', '.join(changed)})" if changed else self.name
        if self.kind == "video" and not parts:
            signal = ConfiguredSignal(on_frame, label, whole_recording=False)
            signal.read = read
        else:
            signal = ConfiguredSignal(on_recording, label, whole_recording=True)
            signal.parts = parts
        signal.key = digest(f"{engine_version()} {self.name} {chosen}")
        return signal


class ConfiguredSignal(Signal):
    """This is a built-in signal with all its settings chosen.

    Attributes:
        parts: The signals of single frames that it is made from, which are measured ahead of it.
        read: Measures one picture, for a signal of single frames.
    """

    parts: tuple["ConfiguredSignal", ...] = ()
    read: Callable[[Frame], Reading] | None = None


def built_in(
    kind: Kind, tracks: tuple[str, ...] = (), *, fine: bool = False
) -> Callable[[Function], BuiltIn]:
    """Declare a built-in signal.

    A video's reads one frame, or with `tracks` the whole recording. The others measure all frames
    at once, from the recording's inputs.
    """
    return lambda measure: BuiltIn(measure, kind, tracks, fine)


@built_in("video")
def brightness(frame: Frame, region: Region | None = None) -> Reading:
    """Mean grey level, from 0 to 255."""
    return Reading(pictures.mean(frame, region))


@built_in("video")
def contrast(frame: Frame, region: Region | None = None) -> Reading:
    """Standard deviation of the grey levels."""
    return Reading(pictures.spread(frame, region))


@built_in("video")
def colour_share(frame: Frame, region: Region | None = None, colour: str = "any") -> Reading:
    """Share of the pixels that are clearly coloured, as in a Doppler overlay, from 0 to 1."""
    return pictures.colour_share(frame, region, colour)


@built_in("video")
def motion(frame: Frame, region: Region | None = None) -> Reading:
    """Mean change in grey level since the previous frame; 0 on the first."""
    return pictures.change(frame, frame.previous or frame, region)


@built_in("video")
def optical_flow(frame: Frame, region: Region | None = None, direction: str = "any") -> Reading:
    """Mean speed of movement, in picture heights a second; 0 on the first frame."""
    return pictures.speed(frame, frame.previous or frame, region, direction)


@built_in("video", fine=True)
def sharpness(frame: Frame, region: Region | None = None) -> Reading:
    """Variance of the Laplacian. It falls when the picture blurs."""
    return pictures.sharpness(frame, region)


@built_in("video", fine=True)
def edges(frame: Frame, region: Region | None = None) -> Reading:
    """Share of the pixels that lie on an edge, from 0 to 1."""
    return pictures.edge_share(frame, region)


@built_in("video")
def histogram_change(frame: Frame, region: Region | None = None) -> Reading:
    """How far the mix of grey levels has changed, from 0 to 1. It jumps at a cut."""
    before = pictures.histogram(frame.previous or frame, region)
    return Reading(float(np.abs(pictures.histogram(frame, region) - before).sum() / 2))


@built_in("video", fine=True)
def blob_area(
    frame: Frame, region: Region | None = None, threshold: float | None = None, dark: bool = False
) -> Reading:
    """Share of the region that the largest bright (or dark) blob covers, from 0 to 1."""
    blob = pictures.largest_blob(frame, region, threshold, dark)
    return Reading(blob.area, blob.response)


@built_in("video", fine=True)
def blob_perimeter(
    frame: Frame, region: Region | None = None, threshold: float | None = None, dark: bool = False
) -> Reading:
    """Length of the largest blob's outline, where the outline of a square region is 4."""
    blob = pictures.largest_blob(frame, region, threshold, dark)
    return Reading(blob.perimeter, blob.response)


@built_in("video", fine=True)
def blob_eccentricity(
    frame: Frame, region: Region | None = None, threshold: float | None = None, dark: bool = False
) -> Reading:
    """How stretched the largest blob is: 0 for a circle, towards 1 for a slit."""
    blob = pictures.largest_blob(frame, region, threshold, dark)
    return Reading(blob.eccentricity, blob.response)


@built_in("video")
def lines(
    frame: Frame, region: Region | None = None, angle: float = 90, dark: bool = False
) -> Reading:
    """Strength of bright (or dark) lines at an angle: 0 degrees is level, and 90 is upright."""
    return streaks.at_angle(frame, region, angle, dark=dark)


@built_in("video")
def ray_lines(frame: Frame, region: Region | None = None, running: str = "along") -> Reading:
    """Strength of bright lines along a fan's rays, like B-lines, or across them, like A-lines."""
    return streaks.in_fan(frame, region, along=running == "along")


@built_in("video")
def _moving(frame: Frame, region: Region | None = None, track: str = "top") -> Reading:
    return movement.reading(frame, region, track)


@built_in("video", tracks=("top",))
def movement_height(recording: RecordingView, region: Region | None = None) -> Numbers:
    """Height of the top of what moves, or last moved: 0 at the picture's bottom, 1 at its top."""
    return 1 - curves.held(_moving(recording, region, "top"))


@built_in("video", tracks=("x", "y"))
def movement_position(
    recording: RecordingView, region: Region | None = None, towards: str = "right"
) -> Numbers:
    """How far the middle of what moves, or last moved, is towards one side, from 0 to 1."""
    place = curves.held(_moving(recording, region, "x" if towards == "right" else "y"))
    return place if towards == "right" else 1 - place


@built_in("video", tracks=("x", "y"))
def movement_speed(
    recording: RecordingView, region: Region | None = None, direction: str = "any"
) -> Numbers:
    """Speed of the middle of what moves, in picture heights a second."""
    right, down = (movement.pace(recording, _moving(recording, region, axis)) for axis in "xy")
    right = right * recording.width / recording.height
    speeds = {"up": -down, "down": down, "left": -right, "right": right}
    return np.hypot(right, down) if direction == "any" else np.maximum(speeds[direction], 0)


@built_in("video", tracks=("shape",))
def movement_shape(recording: RecordingView, region: Region | None = None) -> Numbers:
    """Width over height of what moves, or last moved. It is above 1 for someone lying down."""
    return curves.held(_moving(recording, region, "shape"))


@built_in("sensor")
def peak_to_peak(inputs: SessionInputs, channel: Channel = None, seconds: float = 1) -> Numbers:
    """Highest minus lowest reading in the seconds around each frame."""
    return traces.around_frames(inputs, channel, seconds, lambda rows: np.ptp(rows, axis=1))


@built_in("sensor")
def energy(inputs: SessionInputs, channel: Channel = None, seconds: float = 1) -> Numbers:
    """Variance of the readings in the seconds around each frame."""
    return traces.around_frames(inputs, channel, seconds, lambda rows: rows.var(axis=1))


@built_in("sensor")
def dominant_frequency(
    inputs: SessionInputs, channel: Channel = None, seconds: float = 4
) -> Numbers:
    """The strongest frequency in the seconds around each frame, in hertz."""

    def strongest(rows: NDArray[Any]) -> Numbers:
        hertz, power = traces.spectrum(rows, inputs.samples().rate)
        return hertz[power.argmax(axis=1)]

    return traces.around_frames(inputs, channel, seconds, strongest)


@built_in("sensor")
def band_power_ratio(
    inputs: SessionInputs,
    channel: Channel = None,
    band: tuple[float, float] = (3, 8),
    reference: tuple[float, float] = (0.5, 3),
    seconds: float = 4,
) -> Numbers:
    """Power in one band of frequencies over that in another. The defaults give the freeze index."""

    def ratio(rows: NDArray[Any]) -> Numbers:
        hertz, power = traces.spectrum(rows, inputs.samples().rate)
        upper, lower = (traces.band_power(hertz, power, each) for each in (band, reference))
        return np.divide(upper, lower, out=np.zeros(len(rows)), where=lower > 0)

    return traces.around_frames(inputs, channel, seconds, ratio)


@built_in("sensor")
def sharp_peaks(
    inputs: SessionInputs,
    channel: Channel = None,
    pointing: str = "any",
    width: float = 0.1,
    seconds: float = 0.25,
) -> Numbers:
    """Height of the tallest narrow peak in the seconds around each frame."""

    def heights(readings: Numbers) -> Numbers:
        return traces.peak_heights(readings, inputs.samples().rate, width, pointing)

    return traces.around_frames(
        inputs, channel, seconds, lambda rows: rows.max(axis=1), heights, reach=width
    )


@built_in("any")
def likeness(inputs: SessionInputs, examples: str = "") -> Numbers:
    """How much a moment is like some examples: 0 is an ordinary moment, and 100 is an example."""
    return inputs.likeness(examples)


def _check(setting: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise DugongError(f"`{setting}` cannot be {value!r}. Use one of: {', '.join(choices)}.")


BUILT_IN = {
    name: value
    for name, value in list(globals().items())
    if isinstance(value, BuiltIn) and name[0] != "_"
}
