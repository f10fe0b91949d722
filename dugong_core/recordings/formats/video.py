"""Video files, through PyAV: which frames a file has, when, and how to read any of them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings.formats.video_decoder import MOST_REORDERED, Decoder, VideoSource
from dugong_core.recordings.formats.video_index import FrameIndex, indexed_pictures
from dugong_core.recordings.formats.video_pictures import Converter, Shape, deinterlaced
from dugong_core.recordings.formats.video_survey import Survey, survey_packets, survey_pictures
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import Candidate, ProbedRecording, stated_timing
from dugong_core.recordings.recording import Picture, Recording

_PARTLY_READ = (
    "The video is cut short or damaged, and only the frames that could be read were taken. Copy or "
    "export it again, unless it was recorded that way."
)
_WORTH_LISTING_FROM = 100
"""A read from an earlier frame than this does not wait for a missing index to be made."""


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    return [probe_video(candidate.path, options)]


def frames(recording: Recording, start: int) -> Iterator[Picture]:
    index = _index_of(recording) if start >= _WORTH_LISTING_FROM else recording.index
    return video_frames(recording.paths[0], index, start)


def seek_points(recording: Recording) -> NDArray[np.intp]:
    return key_frames(_index_of(recording))


def probe_video(source: VideoSource, options: ReadOptions) -> ProbedRecording:
    """Find the frames from the packets where those can be trusted, and otherwise decode them all.

    The count and the times in a header can be wrong, and are never used.
    """
    survey = survey_packets(source) or survey_pictures(source)
    size, notes = survey.shape.upright_size, (_PARTLY_READ,) if survey.damaged else ()
    if survey.nominal_step is None:
        times, duration = stated_timing(len(survey.seconds), options)
        how = {"frame_rate": options.frame_rate}
        return ProbedRecording("video", times, duration, *size, options=how, notes=notes, index=b"")
    index = survey.index.to_bytes() if survey.index else b""
    return ProbedRecording("video", *_timing(survey), *size, notes=notes, index=index)


def video_frames(source: VideoSource, index: bytes | None, start: int) -> Iterator[Picture]:
    """Yield the pictures from frame `start` on. Without an index, all before it are decoded."""
    if index:
        yield from indexed_pictures(source, FrameIndex.from_bytes(index), start)
        return
    with Decoder(source) as decoder:
        decoded = decoder.pictures()
        for first in islice(decoded, 1):
            converter = Converter(Shape.of(decoder.stream, first))
            for frame in islice(deinterlaced(chain([first], decoded)), start, None):
                yield converter.picture(frame, frame.is_corrupt)


def key_frames(index: bytes | None) -> NDArray[np.intp]:
    """Return the frames at which decoding can begin, from 0."""
    return FrameIndex.from_bytes(index).keys.astype(np.intp) if index else np.zeros(1, np.intp)


def _index_of(recording: Recording) -> bytes:
    """Return a recording's index. One that an earlier Dugong added gets it from its packets."""
    if recording.index is not None:
        return recording.index
    if recording.frames <= _WORTH_LISTING_FROM:
        return b""
    return _index_for_counted_frames(
        recording.paths[0], recording.checksum, recording.times.tobytes()
    )


@lru_cache(16)
def _index_for_counted_frames(path: Path, checksum: str, times: bytes) -> bytes:
    """Return an index if the packets list the very frames that decoding them all once gave."""
    survey = survey_packets(path)
    if not (survey and survey.index and _timing(survey)[0].tobytes() == times):
        return b""
    return replace(survey.index, is_counted=True).to_bytes()


def _timing(survey: Survey) -> tuple[NDArray[np.float64], float]:
    """Return rising times from 0, and the end of the last frame.

    AVI stamps its frames in stored order, MPEG stamps only some, and joined files restart their
    clock. A step that is unknown or not forward becomes the usual one.
    """
    stamps, nominal_step, last_step = survey.seconds, survey.nominal_step or 1, survey.last_step
    in_order = np.sort(stamps)
    furthest = MOST_REORDERED * nominal_step
    if (np.diff(in_order) > 0).all() and np.abs(in_order - stamps).max() < furthest:
        stamps = in_order
    steps = np.diff(stamps)
    forward = steps > 0
    usual = float(np.median(steps[forward])) if forward.any() else nominal_step
    if forward.all():
        times = np.nan_to_num(stamps - stamps[0])
    else:
        times = np.concatenate([[0.0], np.cumsum(np.where(forward, steps, usual))])
    return times, float(times[-1] + (last_step if last_step > 0.75 * usual else usual))


def first_picture_seconds(recording: Recording) -> float:
    """Return when a player shows the first frame, which is after 0 if the sound starts earlier."""
    if recording.file_format != "video" or not recording.paths[0].is_file():
        return 0.0
    with Decoder(recording.paths[0]) as decoder:
        first = next(decoder.pictures(), None)
        if first is None or first.pts is None or decoder.format == "avi":
            return 0.0  # AVI has no clock of its own: every stream starts at once.
        return max(round(first.time - (decoder.container.start_time or 0) / av.time_base, 4), 0.0)
