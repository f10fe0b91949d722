"""A video's index, and exact reads from any frame by means of it.

Seeking to a time can silently give a neighbouring frame. So a read finds the very packet of a key
frame, and checks each picture's timestamp against the index. On any surprise it begins again
further back, in the end at the start of the file.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import av
import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.formats.video_decoder import MOST_REORDERED, Decoder, VideoSource
from dugong_core.recordings.formats.video_pictures import Converter, Shape, deinterlaced
from dugong_core.recordings.probe import CHANGED
from dugong_core.recordings.recording import Picture

_Frames = Iterator[tuple[av.VideoFrame, bool]]
"""These are decoded frames, each with whether it is damaged."""


@dataclass(frozen=True, eq=False)
class FrameIndex:
    """An index lists a video's frames, and those at which decoding can begin.

    Attributes:
        stamps: (frames,) each frame's timestamp, in the file's own ticks. No two are the same.
        keys: (keys,) frame 0, and the key frames after it.
        key_sizes: (keys,) the bytes in each one's packet.
        is_counted: Whether frame i is the i-th picture that decoding the whole file gives.
            Otherwise the stamps are the packets', frame i is the picture with the i-th of them, and
            where decoding gives no such picture, it is the one before. Either way no later finding
            about the file moves a frame, so labels keep their pictures.
    """

    stamps: NDArray[np.int64]
    keys: NDArray[np.int64]
    key_sizes: NDArray[np.int64]
    shape: Shape
    file_size: int
    is_counted: bool

    def to_bytes(self) -> bytes:
        """Pack the index. Projects store these bytes, so `from_bytes` must always read them."""
        head = json.dumps([len(self.keys), self.shape, self.file_size, self.is_counted])
        steps = np.diff(np.concatenate([self.keys, self.key_sizes, self.stamps]), prepend=0)
        return head.encode() + b"\n" + zlib.compress(steps.astype("<i8").tobytes())

    @classmethod
    def from_bytes(cls, packed: bytes) -> "FrameIndex":
        head, _, steps = packed.partition(b"\n")
        key_count, shape, file_size, is_counted = json.loads(head)
        numbers = np.frombuffer(zlib.decompress(steps), "<i8").cumsum()
        keys, key_sizes, stamps = np.split(numbers, [key_count, 2 * key_count])
        return cls(stamps, keys, key_sizes, Shape(*shape), file_size, is_counted)

    def key_before(self, frame: int) -> int:
        """Return the place in `keys` of the last one that is not after a frame."""
        return int(np.searchsorted(self.keys, frame, side="right")) - 1


class UnexpectedPictureError(Exception):
    """A read that began in the middle of a file did not give what the index lists."""


def indexed_pictures(source: VideoSource, index: FrameIndex, start: int) -> Iterator[Picture]:
    """Yield the pictures from frame `start` on, as a read from frame 0 gives them."""
    converter, keys_back = Converter(index.shape), 0
    while True:
        key = max(index.key_before(start) - keys_back, 0)
        with Decoder(source) as decoder:
            if (decoder.container.size or 0) != index.file_size:
                raise DugongError(CHANGED)
            # A gap that is still there after a run-up is in the file, and not made by the seek.
            frames = _frames_from(decoder, index, key, believe_gaps=keys_back > 0)
            try:
                for frame, is_damaged in _whole_frames(frames, int(index.keys[key]), start):
                    yield converter.picture(frame, is_damaged)
                    start += 1
                return
            except UnexpectedPictureError:
                keys_back = 2 * keys_back or 1


def pictures_from_key(decoder: Decoder, index: FrameIndex, key: int) -> Iterator[av.VideoFrame]:
    """Yield what decoding gives from the picture of `index.keys[key]` on, which must be sound."""
    frame, stamps = index.keys[key], index.stamps
    pictures = decoder.pictures(_packets_from_key(decoder, index, key))
    # In an open group of pictures, those shown before its key frame need the group before.
    for picture in islice(pictures, MOST_REORDERED):
        if picture.pts == stamps[frame] and picture.key_frame and not picture.is_corrupt:
            return chain([picture], pictures)
    raise UnexpectedPictureError


def _packets_from_key(decoder: Decoder, index: FrameIndex, key: int) -> Iterator[av.Packet]:
    """Land a little before a key frame, as containers seek by differing clocks, and walk to it."""
    frame, stamps = index.keys[key], index.stamps
    earlier = int(stamps[max(frame - MOST_REORDERED, 0)])
    later = stamps[min(frame + 2 * MOST_REORDERED, len(stamps) - 1)]
    try:
        decoder.container.seek(earlier, stream=decoder.stream)
    except av.FFmpegError:
        raise UnexpectedPictureError from None
    packets = decoder.packets()
    for packet in packets:
        if (packet.pts, packet.size) == (stamps[frame], index.key_sizes[key]):
            return chain([packet], packets)
        if packet.pts is not None and packet.pts > later and not packet.is_discard:
            break
        if packet.has_sidedata("new_extradata"):
            decoder.take_settings(packet)
    raise UnexpectedPictureError


def _frames_from(decoder: Decoder, index: FrameIndex, key: int, believe_gaps: bool) -> _Frames:
    """Yield one picture for each frame from `index.keys[key]` on."""
    if key == 0:
        pictures = decoder.pictures()
    else:
        # Some files state their settings, or the encoder whose quirks to allow for, only once.
        decoder.take_settings(next(decoder.packets()))
        pictures = pictures_from_key(decoder, index, key)
    stamps = index.stamps[index.keys[key] :]
    if key == 0 and index.is_counted:
        yield from ((picture, picture.is_corrupt) for picture in pictures)
    elif key == 0 or (believe_gaps and not index.is_counted):
        yield from _one_for_each(stamps, pictures)
    else:
        for stamp in stamps:
            picture = next(pictures, None)
            if picture is None or picture.pts != stamp:
                raise UnexpectedPictureError
            yield picture, picture.is_corrupt


def _one_for_each(stamps: NDArray[np.int64], pictures: Iterable[av.VideoFrame]) -> _Frames:
    """Yield the picture with each of these rising stamps, or the one before where none has it.

    The file's first and last pictures were decoded when it was added, so no gap is at either end.
    """
    done, before = 0, None
    for picture in pictures:
        place = len(stamps) if picture.pts is None else int(stamps.searchsorted(picture.pts))
        if not done <= place < len(stamps) or stamps[place] != picture.pts:
            continue
        for _ in range(done, place):
            if before is None:
                raise DugongError(CHANGED)
            yield before, True
        yield picture, picture.is_corrupt
        done, before = place + 1, picture


def _whole_frames(frames: _Frames, first: int, start: int) -> _Frames:
    """Of frames that are numbered from `first`, yield those from `start` on, deinterlaced."""
    damaged = set()
    lead_in = max(first, start - 1)  # Deinterlacing looks one frame back.

    def needed() -> Iterator[av.VideoFrame]:
        for number, (frame, is_damaged) in enumerate(frames, first):
            if 0 < number == first == start and frame.interlaced_frame:
                raise UnexpectedPictureError
            if is_damaged:
                damaged.add(number)
            if number >= lead_in:
                yield frame

    for number, frame in enumerate(deinterlaced(needed()), lead_in):
        if number >= start:
            yield frame, number in damaged
