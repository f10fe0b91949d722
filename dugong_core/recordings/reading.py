"""Reading a recording's contents, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from dugong_core.errors import DugongError
from dugong_core.recordings.contents import Cue, Note, Picture, Samples
from dugong_core.recordings.finding import format_of
from dugong_core.recordings.probe import CHANGED, reader_of
from dugong_core.recordings.recording import Kind, Recording


def read_frames(recording: Recording) -> Iterator[Picture]:
    """Every picture in order, from the original files."""
    with _reading(recording, "video"):
        count = 0
        for count, picture in enumerate(reader_of(recording).frames(recording), start=1):
            if count > recording.frames:
                break
            yield picture
        if count != recording.frames:
            raise DugongError(CHANGED)


def read_samples(recording: Recording) -> Samples:
    with _reading(recording, "sensor"):
        samples: Samples = reader_of(recording).samples(recording)
        if len(samples.bounds) != recording.frames + 1:
            raise DugongError(CHANGED)
        return samples


def read_note(recording: Recording) -> Note:
    with _reading(recording, "note"):
        note: Note = reader_of(recording).note(recording)
        if len(note.tokens) != recording.frames:
            raise DugongError(CHANGED)
        return note


def read_transcript(recording: Recording) -> tuple[Cue, ...] | None:
    """The cues that fall within the recording, or None where it has no transcript."""
    if recording.transcript is None:
        return None
    from dugong_core.recordings.transcripts import read_cues

    with _reading(recording, recording.kind):
        return read_cues(recording.transcript, recording)


def read_side_sensor(recording: Recording) -> Samples | None:
    """The sensor beside a recording, on the recording's clock and cut into its frames."""
    if recording.side_sensor is None:
        return None
    side = recording.side_sensor
    reader = "edf" if format_of(side.path) == "edf" else "table"
    with _reading(recording, recording.kind):
        trace = reader_of(replace(recording, reader=reader)).read_trace(side.path, side.options)
    samples: Samples = trace.samples(np.append(recording.times, recording.duration), side.offset)
    return samples


@contextmanager
def _reading(recording: Recording, kind: Kind) -> Iterator[None]:
    """Put the recording's name in front of whatever goes wrong."""
    if recording.kind != kind:
        raise DugongError(f"{recording.name} is a {recording.kind} recording, not a {kind} one.")
    try:
        yield
    except FileNotFoundError as error:
        raise DugongError(
            f"{recording.name}: A file of it is no longer where it was added from. "
            "Relink it on the Recordings screen, or with `dugong relink`."
        ) from error
    except OSError as error:
        raise DugongError(f"{recording.name}: {error.strerror or error}") from error
    except DugongError as error:
        raise DugongError(f"{recording.name}: {error}") from error
