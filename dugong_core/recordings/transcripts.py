"""SRT and WebVTT transcripts.

A caption is a line of times and the lines below it. Strict parsers drop the captions of a file that
was edited by hand, in silence, and take "EF < 40 and HR > 100" for markup.
"""

import html
import re
from pathlib import Path

from dugong_core.cells import seconds
from dugong_core.errors import DugongError
from dugong_core.recordings.formats.note import read_text
from dugong_core.recordings.recording import CompanionFile, Cue, Recording

_TIMES = re.compile(r"(?:^ *\d+ *\n)?^ *(\d+:\S*?) *--> *(\S*).*", re.MULTILINE)
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|<\d+:[\d:.]+>|\{\\[^{}]*\}")


def captions(path: Path) -> list[tuple[float, float, str]]:
    """Yield each caption's start and stop in seconds, and its words on one line without markup."""
    head, *pieces = _TIMES.split(read_text(path))
    if not pieces and not head.lstrip().startswith("WEBVTT"):
        raise DugongError("It is not an SRT or WebVTT transcript. Export it again.")
    found = []
    for start, stop, below in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        start_s, stop_s = seconds(start, "."), seconds(stop, ".")
        if start_s is None or stop_s is None:
            raise DugongError(f"Write the times {start} --> {stop} as 00:01:02.500 is written.")
        if words := html.unescape(_MARKUP.sub("", below.partition("\n\n")[0])).split():
            found.append((start_s, stop_s, " ".join(words)))
    return found


def read_cues(transcript: CompanionFile, recording: Recording) -> tuple[Cue, ...]:
    """Read a transcript.

    It follows a player's clock, on which the pictures may start after the sound.
    """
    cues, shift = [], transcript.offset
    if recording.file_format == "video":
        from dugong_core.recordings.formats.video import first_picture_seconds

        shift -= first_picture_seconds(recording)
    for start_s, stop_s, text in sorted(captions(transcript.path)):
        start_s, stop_s = start_s + shift, stop_s + shift
        span = recording.span_at(start_s, stop_s)
        if span.start < span.stop:
            cues.append(Cue(span, text, start_s, stop_s))
    return tuple(cues)
