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
from dugong_core.sources import pictures, traces
from dugong_core.sources.decorators import Function, Signal
from dugong_core.sources.region import Region
from dugong_core.sources.views import Frame, RecordingView, SessionInputs

Kind = Literal["video", "sensor"]
COLOURS = ("any", *pictures.HUES)
DIRECTIONS = ("any", "up", "down", "left", "right")

Channel = str | int | None
Numbers = NDArray[np.float64]


class BuiltIn:
    """A built-in signal is called like any other, with its settings after the frame or window.

    Attributes:
        options: Each setting's default.
    """

    def __init__(self, measure: Function, kind: Kind) -> None:
        self.name = self.__name__ = measure.__name__
        self.doc = self.__doc__ = inspect.getdoc(measure) or ""
        self.kind = kind
        self._measure = measure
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
        measure, values = self._measure, tuple(chosen.values())

        def on_frame(frame: Frame) -> float:
            return measure(frame, *values)

        def on_recording(recording: RecordingView) -> Any:
            return measure(recording._session.inputs, *values)

        changed = [
            "region" if isinstance(value, Region) else str(value)
            for name, value in chosen.items()
            if value != self.options[name]
        ]
        label = f"{self.name} ({', '.join(changed)})" if changed else self.name
        video = self.kind == "video"
        signal = ConfiguredSignal(
            on_frame if video else on_recording, label, whole_recording=not video
        )
        signal.key = digest(f"{engine_version()} {self.name} {chosen}")
        return signal


class ConfiguredSignal(Signal):
    """This is a built-in signal with all its settings chosen.

    Attributes:
        parts: The signals of single frames that it is made from, which are measured ahead of it.
    """

    parts: tuple["ConfiguredSignal", ...] = ()


def built_in(kind: Kind) -> Callable[[Function], BuiltIn]:
    """Declare a built-in signal. A video's measures one frame, and a sensor's all at once."""
    return lambda measure: BuiltIn(measure, kind)


@built_in("video")
def brightness(frame: Frame, region: Region | None = None) -> float:
    """Mean grey level, from 0 to 255."""
    return pictures.mean(frame, region)


@built_in("video")
def contrast(frame: Frame, region: Region | None = None) -> float:
    """Standard deviation of the grey levels."""
    return pictures.spread(frame, region)


@built_in("video")
def colour_share(frame: Frame, region: Region | None = None, colour: str = "any") -> float:
    """Share of the pixels that are clearly coloured, as in a Doppler overlay, from 0 to 1."""
    _check("colour", colour, COLOURS)
    return pictures.colour_share(frame, region, colour)


@built_in("video")
def motion(frame: Frame, region: Region | None = None) -> float:
    """Mean change in grey level since the previous frame; 0 on the first."""
    return pictures.change(frame, frame.previous or frame, region)


@built_in("video")
def optical_flow(frame: Frame, region: Region | None = None, direction: str = "any") -> float:
    """Mean speed of movement, in picture heights a second; 0 on the first frame."""
    _check("direction", direction, DIRECTIONS)
    return pictures.speed(frame, frame.previous or frame, region, direction)


@built_in("video")
def sharpness(frame: Frame, region: Region | None = None) -> float:
    """Variance of the Laplacian. It falls when the picture blurs."""
    return pictures.sharpness(frame, region)


@built_in("video")
def edges(frame: Frame, region: Region | None = None) -> float:
    """Share of the pixels that lie on an edge, from 0 to 1."""
    return pictures.edge_share(frame, region)


@built_in("video")
def histogram_change(frame: Frame, region: Region | None = None) -> float:
    """How far the mix of grey levels has changed, from 0 to 1. It jumps at a cut."""
    before = pictures.histogram(frame.previous or frame, region)
    return float(np.abs(pictures.histogram(frame, region) - before).sum() / 2)


@built_in("video")
def blob_area(
    frame: Frame, region: Region | None = None, threshold: float | None = None, dark: bool = False
) -> float:
    """Share of the region that the largest bright (or dark) blob covers, from 0 to 1."""
    return pictures.largest_blob(frame, region, threshold, dark).area


@built_in("video")
def blob_perimeter(
    frame: Frame, region: Region | None = None, threshold: float | None = None, dark: bool = False
) -> float:
    """Length of the largest blob's outline, where the outline of a square region is 4."""
    return pictures.largest_blob(frame, region, threshold, dark).perimeter


@built_in("video")
def blob_eccentricity(
    frame: Frame, region: Region | None = None, threshold: float | None = None, dark: bool = False
) -> float:
    """How stretched the largest blob is: 0 for a circle, towards 1 for a slit."""
    return pictures.largest_blob(frame, region, threshold, dark).eccentricity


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


def _check(setting: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise DugongError(f"There is no {setting} {value!r}. Use one of: {', '.join(choices)}.")


BUILT_IN = {name: value for name, value in list(globals().items()) if isinstance(value, BuiltIn)}
