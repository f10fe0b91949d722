"""The two ways to find a video's frames: listing its packets, and decoding all its pictures."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

import av
import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.formats.video_decoder import MOST_REORDERED, Decoder, VideoSource
from dugong_core.recordings.formats.video_index import (
    FrameIndex,
    UnexpectedPictureError,
    pictures_from_key,
)
from dugong_core.recordings.formats.video_pictures import Shape
from dugong_core.recordings.probe import check_frames, check_picture

CHECKED_FRAMES = 24
"""At least this many are decoded at a file's start, middle and end before it is trusted."""

# These store each packet's time, where MPEG program streams leave most to be guessed. AVI's times
# hold only where pictures are stored in the order in which they are shown.
_FORMATS_WITH_STAMPS = ("mov", "matroska", "mpegts", "mxf", "avi")
_ONE_PICTURE_A_PACKET = (
    *("h264", "hevc", "av1", "vp9", "mpeg2video", "mpeg4"),
    *("mjpeg", "prores", "dnxhd", "dvvideo", "ffv1", "huffyuv", "utvideo", "rawvideo"),
)
# A key frame of these needs nothing from before it. Of other codecs, it may need a palette.
_SEEKABLE = (
    *_ONE_PICTURE_A_PACKET,
    *("vp8", "mpeg1video", "wmv1", "wmv2", "wmv3", "vc1", "msmpeg4v2", "msmpeg4v3", "flv1"),
)
_MPEG4_PLACEHOLDER_BYTES = 19
"""An MPEG-4 packet up to this size may stand for a frame that was not coded."""


@dataclass(frozen=True, eq=False)
class Survey:
    """A survey holds what was found out about a video's frames.

    Attributes:
        seconds: (frames,) each frame's timestamp, NaN where it has none.
        nominal_step: The seconds between frames that the file states. None if it has no clock.
        last_step: The seconds for which the last frame shows, or 0.
        index: None where the file can only be read from its start.
    """

    seconds: NDArray[np.float64]
    nominal_step: float | None
    last_step: float
    shape: Shape
    damaged: bool
    index: FrameIndex | None


@dataclass(frozen=True, eq=False)
class _Sample:
    """A sample holds what some pictures in a row were like; `is_whole` if none was damaged."""

    stamps: list[int]
    shape: Shape
    last: av.VideoFrame
    is_whole: bool


def survey_pictures(source: VideoSource) -> Survey:
    """Decode every picture. This is right for any file."""
    with Decoder(source) as decoder:
        _check_limits(decoder.stream)
        stamps: list[int | None] = []
        key_sizes: dict[int | None, int] = {}
        shape: Shape | None = None
        for frame in decoder.pictures():
            shape = shape or Shape.of(decoder.stream, frame)
            if frame.key_frame and not frame.is_corrupt:
                key_sizes[frame.pts] = decoder.key_sizes.get(frame.pts, 0)
            stamps.append(frame.pts)
            check_frames(len(stamps))
        if shape is None:
            raise DugongError("It holds no pictures that can be read. Copy or export it again.")
        index = None
        if decoder.codec in _SEEKABLE and len(set(stamps) - {None}) == len(stamps):
            index = _index(decoder, np.array(stamps, np.int64), key_sizes, shape, is_counted=True)
        seeks = index is not None and len(index.keys) > 1
        damaged = decoder.damaged or decoder.ends_abruptly()
        return _survey(
            decoder, np.array(stamps, float), frame, shape, damaged, index if seeks else None
        )


def survey_packets(source: VideoSource) -> Survey | None:
    """List the frames from the packets, or return None unless all that can be checked agrees.

    It also returns None where the checks would decode much of the file anyway.
    """
    with Decoder(source) as decoder:
        _check_limits(decoder.stream)
        if not _may_be_listed(decoder) or (stamps := _listed_stamps(decoder)) is None:
            return None
        key_sizes, is_cut = decoder.key_sizes, decoder.damaged or decoder.ends_abruptly()
    with Decoder(source) as decoder:
        opening = _sample(decoder, islice(decoder.pictures(), CHECKED_FRAMES))
        if not (opening and opening.is_whole):
            return None
        # A file may begin in the middle of a group of pictures, which cannot be decoded.
        stamps = stamps[stamps >= opening.stamps[0]]
        if opening.stamps != stamps[:CHECKED_FRAMES].tolist():
            return None
        index = _index(decoder, stamps, key_sizes, opening.shape, is_counted=False)
        middle = index.key_before(len(stamps) // 2)
        end = index.key_before(max(len(stamps) - CHECKED_FRAMES, 0))
        if index.keys[end] < len(stamps) // 2:
            return None
        if middle and not _is_as_listed(decoder, index, middle):
            return None
        if not (ending := _sample_from_key(decoder, index, end)):
            return None
        before, listed = np.split(stamps, [index.keys[end]])
        if is_cut:  # Its last packets are expected to give no pictures, or damaged ones.
            listed = listed[np.isin(listed, ending.stamps)]
        if ending.stamps != listed.tolist() or not (is_cut or ending.is_whole):
            return None
        stamps = np.concatenate([before, listed])
        index = _index(decoder, stamps, key_sizes, opening.shape, is_counted=False)
        return _survey(decoder, stamps, ending.last, opening.shape, is_cut, index)


def _check_limits(stream: av.VideoStream) -> None:
    check_picture(stream.width, stream.height)
    check_frames(stream.frames)


def _may_be_listed(decoder: Decoder) -> bool:
    return (
        decoder.format in _FORMATS_WITH_STAMPS
        and decoder.codec in _ONE_PICTURE_A_PACKET
        and decoder.has_clock
        and not (decoder.format == "avi" and decoder.stream.codec_context.has_b_frames)
        and not 0 < decoder.stream.frames < 6 * CHECKED_FRAMES
    )


def _listed_stamps(decoder: Decoder) -> NDArray[np.int64] | None:
    """Return the rising timestamps of the packets that are to be shown, or None if any is odd."""
    shown: list[int] = []
    trimmed: list[int] = []
    smallest = _MPEG4_PLACEHOLDER_BYTES if decoder.codec == "mpeg4" else 0
    follows_damage = False
    for packet in decoder.packets():
        if not packet.size:
            continue
        if packet.pts is None or follows_damage or packet.size <= smallest:
            return None
        follows_damage = packet.is_corrupt
        decoder.damaged = decoder.damaged or follows_damage
        (trimmed if packet.is_discard else shown).append(packet.pts)
        check_frames(len(shown))
    if not shown:
        return None
    order = np.argsort(shown)
    stamps = np.array(shown, np.int64)[order]
    has_one_clock = np.abs(order - np.arange(len(order))).max() < 2 * MOST_REORDERED
    is_cut_inside = any(stamps[0] <= stamp <= stamps[-1] for stamp in trimmed)
    return stamps if has_one_clock and np.diff(stamps).all() and not is_cut_inside else None


def _sample(decoder: Decoder, pictures: Iterable[av.VideoFrame]) -> _Sample | None:
    """Decode pictures. Return None if any is interlaced, as each field may then have a packet."""
    shape: Shape | None = None
    stamps, is_whole = [], True
    for frame in pictures:
        if frame.pts is None or frame.interlaced_frame:
            return None
        shape = shape or Shape.of(decoder.stream, frame)
        stamps.append(frame.pts)
        is_whole = is_whole and not frame.is_corrupt
    return _Sample(stamps, shape, frame, is_whole) if shape else None


def _sample_from_key(
    decoder: Decoder, index: FrameIndex, key: int, most: int | None = None
) -> _Sample | None:
    try:
        return _sample(decoder, islice(pictures_from_key(decoder, index, key), most))
    except UnexpectedPictureError:
        return None


def _is_as_listed(decoder: Decoder, index: FrameIndex, key: int) -> bool:
    sample = _sample_from_key(decoder, index, key, CHECKED_FRAMES)
    listed = index.stamps[index.keys[key] :][:CHECKED_FRAMES].tolist()
    return sample is not None and sample.is_whole and sample.stamps == listed


def _index(
    decoder: Decoder,
    stamps: NDArray[np.int64],
    key_sizes: Mapping[int | None, int],
    shape: Shape,
    is_counted: bool,
) -> FrameIndex:
    """Make an index, given the bytes in each key frame's packet by its timestamp."""
    sizes = np.array([key_sizes.get(stamp, 0) for stamp in stamps.tolist()], np.int64)
    keys = np.union1d([0], np.flatnonzero(sizes))
    return FrameIndex(stamps, keys, sizes[keys], shape, decoder.container.size or 0, is_counted)


def _survey(
    decoder: Decoder,
    stamps: NDArray[np.int64] | NDArray[np.float64],
    last: av.VideoFrame,
    shape: Shape,
    damaged: bool,
    index: FrameIndex | None,
) -> Survey:
    tick, rate = float(decoder.stream.time_base or 0), decoder.stream.guessed_rate
    step = 1 / float(rate) if rate and decoder.has_clock else None
    times = np.multiply(stamps, tick, dtype=np.float64)
    return Survey(times, step, last.duration * tick, shape, damaged, index)
