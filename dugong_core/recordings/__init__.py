"""Files to recordings, one module a format, and playback copies."""

from dugong_core.recordings.loading import LoadedRecordings, load_recordings, probe_file
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.playback import PlaybackCopy, thumbnail, write_video
from dugong_core.recordings.probe import Problem
from dugong_core.recordings.reading import (
    channel_titles,
    damage_note,
    gap_frames,
    gaps_of,
    read_companion_sensor,
    read_frames,
    read_note,
    read_samples,
    read_transcript,
    seek_points,
    units_in_use,
)
from dugong_core.recordings.recording import (
    CompanionFile,
    Cue,
    Note,
    Picture,
    Recording,
    Samples,
    Span,
    Token,
)

__all__ = [
    "CompanionFile",
    "Cue",
    "LoadedRecordings",
    "Note",
    "Picture",
    "PlaybackCopy",
    "Problem",
    "ReadOptions",
    "Recording",
    "Samples",
    "Span",
    "Token",
    "channel_titles",
    "damage_note",
    "gap_frames",
    "gaps_of",
    "load_recordings",
    "probe_file",
    "read_companion_sensor",
    "read_frames",
    "read_note",
    "read_samples",
    "read_transcript",
    "seek_points",
    "thumbnail",
    "units_in_use",
    "write_video",
]
