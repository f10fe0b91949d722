"""What the browser and training are given of a video: its playback copy, sound and small views.

Neither browsers nor decord can be trusted to find a frame in an original. So they get pictures
that Dugong has read itself, and has encoded in a form that seeks exactly.
"""

from dugong_core.recordings.playback.excerpts import thumbnail
from dugong_core.recordings.playback.pieces import PlaybackCopy
from dugong_core.recordings.playback.writing import write_video

__all__ = ["PlaybackCopy", "thumbnail", "write_video"]
