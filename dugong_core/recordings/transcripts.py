"""SRT and WebVTT transcripts, through webvtt-py."""

import html
from io import StringIO
from pathlib import Path

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from dugong_core.errors import DugongError
from dugong_core.recordings.contents import Cue
from dugong_core.recordings.readers.note import read_text
from dugong_core.recordings.recording import Recording, SideFile


def captions(path: Path) -> list[tuple[float, float, str]]:
    """Each caption's start and stop in seconds, and its words on one line without markup."""
    text = read_text(path).lstrip()
    try:
        parsed = webvtt.from_buffer(StringIO(text), "vtt" if text.startswith("WEBVTT") else "srt")
    except (MalformedFileError, MalformedCaptionError) as error:
        raise DugongError("It is not an SRT or WebVTT transcript. Export it again.") from error
    return [
        (_seconds(caption.start), _seconds(caption.end), " ".join(caption.text.split()))
        for caption in parsed.captions
    ]


def read_cues(transcript: SideFile, recording: Recording) -> tuple[Cue, ...]:
    cues = []
    for start_s, stop_s, text in sorted(captions(transcript.path)):
        start_s, stop_s = start_s + transcript.offset, stop_s + transcript.offset
        span = recording.span_at(start_s, stop_s)
        if span.start < span.stop:
            cues.append(Cue(span, html.unescape(text), start_s, stop_s))
    return tuple(cues)


def _seconds(stamp: str) -> float:
    hours, minutes, seconds = stamp.split(":")
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds)
