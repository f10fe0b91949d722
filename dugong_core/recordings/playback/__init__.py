"""What the browser and training are given of a video: its playback copy, sound and small views.

Neither browsers nor decord can be trusted to find a frame in an original. So they get pictures
that Dugong has read itself, and has encoded in a form that seeks exactly.
"""

from pathlib import Path
from typing import Any

from dugong_core.recordings.playback.excerpts import thumbnail
from dugong_core.recordings.playback.pieces import PlaybackCopy
from dugong_core.recordings.playback.writing import write_video
from dugong_core.recordings.recording import Recording

__all__ = ["PlaybackCopy", "thumbnail", "write_video"]

read_batch = PlaybackCopy.read


def playback_copy(recording: Recording, cache: Path, *_: Any) -> PlaybackCopy:
    return PlaybackCopy(recording, cache)


def playback_rate(recording: Recording) -> float:
    return recording.frame_rate
