"""What a signal responds to in a picture or a trace, worked out by the signal's own code."""

from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings import Picture, Recording, Samples
from dugong_core.recordings.playback import PlaybackCopy
from dugong_core.recordings.scan import Scan, scan_of
from dugong_core.sources import pictures, signals, traces
from dugong_core.sources.region import Region
from dugong_core.sources.rules import Measure
from dugong_core.sources.views import DecodedFrame, Frame, RecordingView

_LONGEST_SIDE = 384


class Overlay(NamedTuple):
    """An overlay holds strengths from 0 to 1, (height, width), which cover `region`'s box."""

    region: Region
    strengths: NDArray[np.float32]


class _PausedVideo:
    """This stands in for the engine's session, with one frame and the one before it.

    They come from the playback copy, which is what the user sees.
    """

    def __init__(self, recording: Recording, cache: Path, index: int) -> None:
        self.recording, self.frames = recording, recording.frames
        self.inputs = session = cast(Any, self)  # Built-in signals need only these parts of one.
        self.view = RecordingView(session, 0, self.frames)
        indices = [max(index - 1, 0), index]
        batch = PlaybackCopy(recording, cache).read(indices)
        self._decoded = {
            at: DecodedFrame(Picture(pixels=pixels.copy), {})
            for at, pixels in zip(indices, batch, strict=True)
        }

    def decoded(self, index: int) -> DecodedFrame:
        return self._decoded[index]

    def scan(self) -> Scan:
        return scan_of(self.recording)


def overlay_of(measure: Measure, recording: Recording, cache: Path, index: int) -> Overlay | None:
    """Return a built-in signal's response, or None if it has none to show."""
    if not (measure.built_in and measure.takes_region and recording.kind == "video"):
        return None
    drawn = measure.as_region()
    signal = measure.built_in.using(drawn, **dict(measure.options))
    read = (signal.parts[0] if signal.parts else signal).read
    region = (drawn or Region(0, 0, 1, 1)).placed(scan_of(recording))
    response = read and read(Frame(_PausedVideo(recording, cache, index).inputs, index)).response
    if not response:
        return None
    strengths = np.clip(response(), 0, 1).astype(np.float32)
    cv2 = pictures.opencv()
    scale = _LONGEST_SIDE / max(strengths.shape)
    size = [max(1, round(side * scale)) for side in strengths.shape[::-1]]
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    strengths = cv2.resize(strengths, size, interpolation=how)
    mask = region.mask(strengths)
    return Overlay(region, strengths if mask is None else strengths * (mask > 0))


def peaks_of(measure: Measure, samples: Samples, rows: slice) -> NDArray[np.float64]:
    """Return how far each of these samples stands out for `sharp_peaks`, or NaN with no channel."""
    settings: Any = signals.sharp_peaks.options | dict(measure.options)
    channel, values = settings["channel"], samples.values[rows]
    if not len(values) or channel not in (None, *samples.channels):
        return np.full(len(values), np.nan)
    own = values if channel is None else values[:, samples.channels.index(channel)]
    readings = traces.one_channel(own)
    return traces.peak_heights(readings, samples.rate, settings["width"], settings["pointing"])
