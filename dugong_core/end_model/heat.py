"""Where an end model looks: how far its answer moves when each part of its input is covered.

Covering needs nothing from a model but its answers, so it serves every encoder alike, even one
that reads only features. The model is run on the few seconds around a frame.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, logit

from dugong_core.end_model.encoders import Encoder
from dugong_core.end_model.encoders.pretrained import PretrainedEncoder
from dugong_core.end_model.model import EndModel
from dugong_core.end_model.network import pool
from dugong_core.end_model.reading import SharedReading
from dugong_core.features.blocks import Blocks
from dugong_core.features.sensors import sensor_blocks
from dugong_core.features.video import VideoMeter
from dugong_core.recordings import Picture, Recording, Samples, read_frames, read_samples
from dugong_core.recordings.recording import Pixels, Span
from dugong_core.recordings.scan import scan_of

CELLS = 6
"""A picture has this many cells each way. A cover hides two by two, so that covers overlap, and
nothing smaller than a cell is always left half in view."""
MEMORY_SECONDS = 4.0
"""Inputs compare a frame with others, so this much more is read on either side of a context."""
MOST_SECONDS = 6.0
"""Of video, on either side. It keeps the wait short."""
SMALLEST_SIDE = 128
PAINT_SIDE = 4 * CELLS
NO_SIGN = 0.1
"""Below this chance and the model's threshold there is no sign of a finding, and a part matters
only if it hides one. There is no such limit above, since a model that reads both a mark and the
finding stays near 1 when either is covered."""
LEAST_MOVE, LEAST_SHARE = np.log(3), 0.15
"""A part matters if covering it moves the log odds by this much, and by this share of them."""


class Heat(NamedTuple):
    """The heat says how much each part matters to the answer at one frame.

    Attributes:
        values: From 0 to 1, for the part that matters most; (CELLS, CELLS) for a picture, and
            (channels,) for a sensor. All are 0 where no part matters.
        finding: The name of the likeliest.
        chance, covered_chance: Of that, as it is and with the strongest cover on.
    """

    values: NDArray[np.float64]
    finding: str
    chance: float
    covered_chance: float


def heat_at(
    model: EndModel, recording: Recording, frame: int, known: Sequence[float] | None = None
) -> Heat:
    """Cover each part of a video's picture, or each channel of a sensor, around a frame.

    Args:
        known: The frame's probabilities from the whole recording. The moves then start from these.
    """
    encoder = model.network.encoder
    span = _context(model, recording, frame)
    excerpt = _excerpt(recording, span)
    step = int(excerpt.times[frame - span.start] * encoder.rate)
    if recording.kind == "video":
        parts = _squares()
        inputs = _with_squares_covered(encoder, recording, span, frame, parts)
    else:
        parts = np.eye(len(recording.channels), dtype=bool)
        inputs = _with_channels_flat(encoder, recording, span)
    answers = np.array([_answer_at(model, each, step) for each in inputs])
    probabilities = answers[0] if known is None else np.asarray(known)
    label = int(probabilities[1:].argmax()) + 1
    log_odds = _log_odds(probabilities, label)
    covered = log_odds + _log_odds(answers[1:], label) - _log_odds(answers[0], label)
    faintest = logit(min(NO_SIGN, model.threshold))
    moves = abs(covered - log_odds) if log_odds >= faintest else np.maximum(covered - faintest, 0)
    # A cell gets the mean move of the covers that hide it.
    values = np.tensordot(moves, parts, 1) / parts.sum(axis=0)
    matters = moves.max() >= max(LEAST_MOVE, LEAST_SHARE * log_odds)
    chances = expit([log_odds, covered[moves.argmax()]]).tolist()
    return Heat(values / values.max() if matters else 0 * values, model.classes[label], *chances)


def _log_odds(probabilities: NDArray, label: int) -> NDArray:
    """Return a class's log odds, from (..., classes), also where its probability rounds to 1."""
    positive = np.maximum(probabilities, np.finfo(np.float32).tiny, dtype=np.float64)
    return np.log(positive[..., label] / np.delete(positive, label, axis=-1).sum(axis=-1))


def _context(model: EndModel, recording: Recording, frame: int) -> Span:
    """Return the frames that the answer at a frame depends on, or the nearest of them."""
    encoder, now = model.network.encoder, recording.times[frame]
    reach = (encoder.margin + model.network.head.margin + 1) / encoder.rate
    if not isinstance(encoder, PretrainedEncoder):
        reach += MEMORY_SECONDS
    if recording.kind == "video":
        reach = min(reach, MOST_SECONDS)
    return Span(recording.frame_at(now - reach), recording.frame_at(now + reach) + 1)


def _excerpt(recording: Recording, span: Span) -> Recording:
    start_s, stop_s = recording.seconds(span)
    times = recording.times[span.start : span.stop] - start_s
    return replace(recording, times=times, duration=stop_s - start_s)


def _answer_at(model: EndModel, inputs: NDArray, step: int) -> NDArray:
    """Return the probabilities at one step, (classes,)."""
    network, is_pooled = model.network, model.loss == "recordings"
    reach = len(inputs) if is_pooled else network.encoder.margin + network.head.margin
    step = min(step, len(inputs) - 1)
    first = max(step - reach, 0)
    with torch.no_grad():
        logits = network(
            torch.from_numpy(inputs[first : step + reach + 1])[None].to(network.device)
        )
        probabilities = (pool(logits) if is_pooled else logits)[0].softmax(dim=1).cpu().numpy()
    return probabilities[min(step - first, len(probabilities) - 1)]


def _inputs(encoder: Encoder, reading: SharedReading) -> NDArray:
    return np.concatenate(list(encoder.stream_from(reading)))


def _squares() -> NDArray[np.bool_]:
    """Return the cells that each cover hides, (covers, CELLS, CELLS)."""
    squares = np.zeros((CELLS - 1, CELLS - 1, CELLS, CELLS), bool)
    for top, left in product(range(CELLS - 1), repeat=2):
        squares[top, left, top : top + 2, left : left + 2] = True
    return squares.reshape(-1, CELLS, CELLS)


def _with_squares_covered(
    encoder: Encoder, recording: Recording, span: Span, frame: int, squares: NDArray[np.bool_]
) -> Iterator[NDArray]:
    """Yield the inputs as they are, and then with each square painted over."""
    side = max(encoder.options.get("size", 0), SMALLEST_SIDE)
    pictures = np.stack([each.resized(side, side) for each in read_frames(recording, *span)])
    excerpt = _excerpt(recording, span)
    scan_of(excerpt, read_frames(recording))  # The scanned area is the whole recording's.
    plain = _inputs(encoder, _Pictures(excerpt, pictures))
    yield plain
    small = [_picture(each).resized(PAINT_SIDE, PAINT_SIDE) for each in pictures]
    usual = np.median(small, axis=0).astype(np.uint8)
    if not isinstance(encoder, PretrainedEncoder):
        for square in squares:
            yield _inputs(encoder, _Pictures(excerpt, _painted(pictures, square, usual)))
        return
    # This encoder takes each picture by itself, and is slow. So a cover is tried on one picture,
    # and the others' inputs are changed by as much.
    still = replace(excerpt, times=np.zeros(1), duration=1 / encoder.rate)
    scan_of(still, read_frames(recording))
    picture = pictures[frame - span.start, None]
    as_it_is = _inputs(encoder, _Pictures(still, picture))
    for square in squares:
        yield (
            plain - as_it_is + _inputs(encoder, _Pictures(still, _painted(picture, square, usual)))
        )


def _painted(pictures: Pixels, square: NDArray[np.bool_], usual: Pixels) -> Pixels:
    """Paint a square over with a still blur of its surroundings in the `usual` picture.

    A black or grey patch would be a new thing in the picture, to which a model also responds.
    """
    side, hidden = pictures.shape[1], square.repeat(4, axis=0).repeat(4, axis=1)
    paint = cv2.resize(cv2.inpaint(usual, hidden.view(np.uint8), 3, cv2.INPAINT_NS), (side, side))
    cells = np.arange(side) * CELLS // side
    rows, columns = (np.flatnonzero(np.take(square.any(axis), cells)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    painted = pictures.copy()
    painted[:, *box] = paint[box]
    return painted


def _with_channels_flat(encoder: Encoder, recording: Recording, span: Span) -> Iterator[NDArray]:
    """Yield the inputs as they are, and then with each channel held at its median."""
    whole, excerpt = read_samples(recording), _excerpt(recording, span)
    bounds = whole.bounds[span.start : span.stop + 1]
    rows = slice(bounds[0], bounds[-1])
    times, values = whole.times[rows] - recording.times[span.start], whole.values[rows]
    samples = replace(whole, times=times, values=values, bounds=bounds - bounds[0])
    yield _inputs(encoder, _Samples(excerpt, samples))
    for channel in range(values.shape[1]):
        flat = values.copy()
        flat[:, channel] = np.nanmedian(values[:, channel])
        yield _inputs(encoder, _Samples(excerpt, replace(samples, values=flat)))


class _Pictures(SharedReading):
    """This reading gives the pictures that it holds, in place of the file's."""

    def __init__(self, recording: Recording, pixels: Pixels) -> None:
        super().__init__(recording)
        self._pixels = pixels

    def pictures(self) -> Iterator[Picture]:
        return map(_picture, self._pixels)

    @cached_property
    def features(self) -> Blocks:
        meter = VideoMeter(self.recording)
        # Under a cover the meter may not find the scanned area, and would then see the captions.
        for pixels in scan_of(self.recording).blanked(self._pixels):
            meter.add(_picture(pixels))
        return meter.blocks()


class _Samples(SharedReading):
    """This reading gives the samples that it holds, in place of the file's."""

    def __init__(self, recording: Recording, samples: Samples) -> None:
        super().__init__(recording)
        self._samples = samples

    def samples(self, units: Mapping[str, str]) -> Samples:
        return self._samples

    @cached_property
    def features(self) -> Blocks:
        return sensor_blocks(self.recording, self._samples)


def _picture(pixels: Pixels) -> Picture:
    return Picture(pixels=partial(np.asarray, pixels))
