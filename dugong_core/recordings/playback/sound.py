"""A video's sound, in pieces on the pictures' clock.

A voice can identify a patient, and a piece is quick to make. So none is ever written to disk.
"""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from io import BytesIO
from itertools import chain, groupby

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.formats.video import first_picture_seconds
from dugong_core.recordings.formats.video_decoder import open_container
from dugong_core.recordings.playback.writing import open_fragment
from dugong_core.recordings.recording import Recording

RATE = 32_000
"""At this rate an AAC packet lasts a whole number of microseconds, which browsers count in."""
_PACKET = 1024
_PIECE = 128 * _PACKET
PIECE_SECONDS = _PIECE / RATE
_OVERLAP = 4 * _PACKET
_SETTINGS = {"b": "160k", "aac_coder": "fast", "aac_pns": "0"}
_WARM_UP_SECONDS = 0.5
_SEEK_BACK_SECONDS = (1, 15, np.inf)
_JITTER = RATE // 25
_LOOSE_END_SECONDS = 3


def has_sound(recording: Recording) -> bool:
    """Say whether the file has sound that can be put in step with its pictures."""
    if recording.file_format != "video":
        return False
    with suppress(OSError, DugongError), open_container(recording.paths[0]) as container:
        return _sound_stream(container) is not None and not _clock_restarts(container, recording)
    return False


def _clock_restarts(container: InputContainer, recording: Recording) -> bool:
    """Say whether the file is several joined end to end, so that a time names several places."""
    video = container.streams.best("video")
    may_restart = av.format.Flags.ts_discont.value
    if not (video and container.format.flags & may_restart):  # type: ignore[operator]
        return False
    first_to_last = float((video.duration or 0) * (video.time_base or 0))
    return abs(first_to_last - recording.duration) > _LOOSE_END_SECONDS


def sound_piece(recording: Recording, number: int) -> bytes:
    """Return `PIECE_SECONDS` of sound as an MP4 fragment, with silence wherever there is none.

    An AAC packet blends with its neighbours. So a little more is encoded at both ends and then
    dropped, and pieces that were made apart join without a click.
    """
    start = number * _PIECE
    stop = min(start + _PIECE, recording.duration * RATE)
    if recording.file_format != "video" or not 0 <= start < stop:
        raise DugongError(f"{recording.name} has no sound at {start / RATE:g} s.")
    samples = _samples(recording, start - _OVERLAP, int(stop) + _OVERLAP)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
    frame.rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), 0
    with open_fragment(file := BytesIO()) as container:
        stream = container.add_stream("aac", RATE, dict(_SETTINGS), layout="stereo")
        for packet in stream.encode(frame) + stream.encode():
            packet.pts = packet.dts = (packet.pts or 0) + start - _OVERLAP
            if start <= packet.pts < stop:
                container.mux(packet)
    return file.getvalue()


_lead_in = lru_cache(8)(first_picture_seconds)


def _samples(recording: Recording, start: int, stop: int) -> NDArray[np.float32]:
    """Return samples `[start, stop)`, counted from the first picture; (2, stop - start)."""
    samples = np.zeros((2, stop - start), np.float32)
    # Damaged sound must not keep the pictures from playing.
    with suppress(OSError, av.FFmpegError, DugongError):
        lead_in = _lead_in(recording)
        with open_container(recording.paths[0]) as container:
            begin = (container.start_time or 0) / av.time_base + lead_in + start / RATE
            place = None
            for frame in _resampled(_decoded(container, begin)):
                stamped = place if frame.time is None else round((frame.time - begin) * RATE)
                # Stamps are rounded or jitter, so only a real gap or overlap breaks the flow.
                if place is None or abs((stamped or 0) - place) > _JITTER:
                    place = stamped or 0
                if place >= stop - start:
                    break
                part = frame.to_ndarray()[:, max(-place, 0) : stop - start - place]
                samples[:, max(place, 0) :][:, : part.shape[1]] = part
                place += frame.samples
    return np.nan_to_num(samples).clip(-1, 1)


def _sound_stream(container: InputContainer) -> av.AudioStream | None:
    stream = container.streams.best("audio")
    return stream if isinstance(stream, av.AudioStream) and stream.codec_context else None


def _decoded(container: InputContainer, begin: float) -> Iterator[av.AudioFrame]:
    """Yield the sound from a little before `begin`, which is in seconds on the file's clock."""
    if (stream := _sound_stream(container)) is None:
        return
    warm_up = begin - _WARM_UP_SECONDS
    first = (container.start_time or 0) / av.time_base
    packets = container.demux(stream)
    # A seek in a file with no index can land too late.
    for back in _SEEK_BACK_SECONDS if begin - first > _SEEK_BACK_SECONDS[0] else ():
        container.seek(int(max(begin - back, first) * av.time_base))
        packets = container.demux(stream)
        head = next(packets)
        packets = chain([head], packets)
        if _seconds(head) <= warm_up:
            break
    for packet in packets:
        if _seconds(packet) + float((packet.duration or 0) * packet.time_base) >= warm_up:
            with suppress(av.InvalidDataError):
                yield from stream.decode(packet)


def _seconds(packet: av.Packet) -> float:
    return np.inf if packet.pts is None else float(packet.pts * packet.time_base)


def _resampled(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    for _, alike in groupby(frames, lambda each: (each.format.name, each.layout.name, each.rate)):
        resampler = av.AudioResampler("fltp", "stereo", RATE)
        for frame in chain(alike, [None]):
            yield from resampler.resample(frame)
