"""The features that need no download, for a recording of any kind."""

from contextlib import suppress
from typing import TYPE_CHECKING

from dugong_core import recordings
from dugong_core.features.blocks import Block
from dugong_core.features.notes import note_blocks
from dugong_core.features.sensors import sensor_blocks
from dugong_core.recordings import Picture, Recording

if TYPE_CHECKING:
    from dugong_core.features.video import VideoMeter


def measure(recording: Recording) -> dict[str, Block]:
    """Read a recording's own frames, and measure them."""
    if recording.kind == "sensor":
        return sensor_blocks(recording, recordings.read_samples(recording))
    if recording.kind == "note":
        return note_blocks(recordings.read_note(recording).tokens)
    meter = _video_meter(recording)
    for picture in recordings.read_frames(recording):
        meter.add(picture)
    return meter.blocks()


def measure_companion_sensor(recording: Recording) -> dict[str, Block]:
    """Measure the sensor that goes with a recording, on that recording's frames."""
    samples = recordings.read_companion_sensor(recording)
    return sensor_blocks(recording, samples) if samples else {}


class SharedPass:
    """This measures a video from the pictures that are being decoded for the sources.

    It never fails them: whatever it cannot finish is left for `measure`, which says why.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording, self._next = recording, 0
        self._meter: VideoMeter | None = None
        self.blocks: dict[str, Block] | None = None

    @property
    def wanted(self) -> int | None:
        """Return the frame that it needs next, or None once it has finished or given up."""
        return self._next if 0 <= self._next < self._recording.frames else None

    def see(self, index: int, picture: Picture) -> None:
        """Take a picture. The sources may go through the video more than once."""
        if index != self._next:
            return
        self._next = -1
        with suppress(Exception):
            self._meter = self._meter or _video_meter(self._recording)
            self._meter.add(picture)
            if index + 1 == self._recording.frames:
                self.blocks = self._meter.blocks()
            self._next = index + 1


def _video_meter(recording: Recording) -> "VideoMeter":
    from dugong_core.features.video import VideoMeter  # OpenCV is slow to load.

    return VideoMeter(recording)
