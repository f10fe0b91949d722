"""Reading a recording's contents, whatever its format."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.finding import format_of
from dugong_core.recordings.formats.traces import gap_spans
from dugong_core.recordings.probe import CHANGED, format_module, formats_holding
from dugong_core.recordings.recording import Cue, Kind, Note, Picture, Recording, Samples
from dugong_core.wording import count

_gaps_by_checksum: dict[str, list[list[int]]] = {}


def read_frames(recording: Recording, start: int = 0, stop: int | None = None) -> Iterator[Picture]:
    """Yield pictures `[start, stop)` from the original files, as the pass in order gives them.

    The read begins at the last of `seek_points` that is not after `start`.
    """
    stop = recording.frames if stop is None else stop
    with _reading(recording, "video"):
        if not 0 <= start <= stop <= recording.frames:
            raise DugongError(f"It has no frames {start:,} to {stop - 1:,}.")
        if start == stop:
            return
        # A read of some frames cannot tell by their number, and what it gives may be cached.
        if recording.file_size and recording.paths[0].stat().st_size != recording.file_size:
            raise DugongError(CHANGED)
        with closing(format_module(recording).frames(recording, start)) as pictures:
            taken = 0
            for picture in islice(pictures, stop - start):
                taken += 1
                yield picture
            is_longer = stop == recording.frames and next(pictures, None) is not None
        if taken < stop - start or is_longer:
            raise DugongError(CHANGED)


def seek_points(recording: Recording) -> NDArray[np.intp]:
    """Return the frames at which a read begins without decoding earlier ones, rising from 0."""
    with _reading(recording, "video"):
        points: NDArray[np.intp] = format_module(recording).seek_points(recording)
        return points


def damage_note(recording: Recording, frames: Sequence[int]) -> str:
    """Return what to tell the user about the frames whose pictures are `is_damaged`."""
    minutes, seconds = divmod(int(recording.times[min(frames)]), 60)
    return (
        f"{recording.name}: {count(len(frames), 'frame')} of it, from {minutes}:{seconds:02} on, "
        "could not be read whole. A lost frame shows the picture before it, so labels stay in "
        "place. Copy or export the video again, unless it was recorded that way."
    )


def read_samples(recording: Recording) -> Samples:
    with _reading(recording, "sensor"):
        samples: Samples = format_module(recording).samples(recording)
        if len(samples.bounds) != recording.frames + 1:
            raise DugongError(CHANGED)
        return samples


def gaps_of(recording: Recording) -> list[list[int]]:
    """Return `[start, stop]` of each run of frames in which a sensor recording has no samples."""
    if "gaps" in recording.options or "frame_seconds" not in recording.options:
        return recording.options.get("gaps", [])
    # Projects of format 1 did not keep them.
    if recording.checksum not in _gaps_by_checksum:
        with suppress(DugongError):
            found = gap_spans(read_samples(recording), recording.duration)
            _gaps_by_checksum[recording.checksum] = found
    return _gaps_by_checksum.get(recording.checksum, [])


def gap_frames(recording: Recording) -> NDArray[np.bool_]:
    """Return whether each frame lies in a gap, (frames,)."""
    blank = np.zeros(recording.frames, bool)
    for start, stop in gaps_of(recording):
        blank[start:stop] = True
    return blank


def channel_titles(recording: Recording) -> list[str]:
    """Return each channel's name, with its unit where that is known."""
    units = recording.options.get("units", {})
    return [f"{name} ({units[name]})" if units.get(name) else name for name in recording.channels]


def units_in_use(recordings: Iterable[Recording]) -> tuple[tuple[str, str], ...]:
    """Return each EDF channel's unit in the first of these recordings that states one."""
    units: dict[str, str] = {}
    for each in recordings:
        if each.file_format == "edf" and not units.keys() >= set(each.channels):
            # Projects of format 1 kept no units, and read each file in its own.
            with suppress(DugongError, OSError):
                own = each.options.get("units") or format_module(each).stated_units(each.paths[0])
                units = {name: own[name] for name in each.channels if own.get(name)} | units
    return tuple(units.items())


def read_note(recording: Recording) -> Note:
    with _reading(recording, "note"):
        note: Note = format_module(recording).note(recording)
        if len(note.tokens) != recording.frames:
            raise DugongError(CHANGED)
        return note


def read_transcript(recording: Recording) -> tuple[Cue, ...] | None:
    """Return the cues that fall within the recording, or None where it has no transcript."""
    if recording.transcript is None:
        return None
    from dugong_core.recordings.transcripts import read_cues

    with _reading(recording, recording.kind):
        return read_cues(recording.transcript, recording)


def read_companion_sensor(recording: Recording) -> Samples | None:
    """Return the sensor beside a recording, on the recording's clock and cut into its frames."""
    if recording.companion_sensor is None:
        return None
    companion = recording.companion_sensor
    known = format_of(companion.path)
    file_format = known if known and known in formats_holding("samples") else "table"
    with _reading(recording, recording.kind):
        trace = format_module(replace(recording, file_format=file_format)).read_trace(
            companion.path, companion.options
        )
    samples: Samples = trace.samples(
        np.append(recording.times, recording.duration), companion.offset
    )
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
