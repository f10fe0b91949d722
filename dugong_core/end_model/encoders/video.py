"""Dugong's own encoder for video and cine loops: small, and trained from nothing."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dugong_core.end_model.encoders.base import FEATURES, TrainedEncoder, uniform
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.settings import step_frames
from dugong_core.end_model.threads import ahead
from dugong_core.recordings import Recording
from dugong_core.recordings.playback import PlaybackCopy
from dugong_core.recordings.scan import scan_of

CHUNK_STEPS = 64
COPY_SIDE = 512
DECODED_BYTES = 64_000_000
MEMORY_SECONDS = 4.0
PLANES = 5


def shrink(pixels: NDArray[np.uint8], size: int) -> NDArray:
    """Scale a picture to a square, averaging so that speckle does not alias."""
    return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)


def pictures(reading: SharedReading, rate: float, size: int, chunk: int) -> Iterator[NDArray]:
    """Yield each step's picture from the original, as (up to `chunk`, size, size, 3) uint8."""

    def one_by_one() -> Iterator[NDArray]:
        recording = reading.recording
        repeats = np.bincount(step_frames(recording, rate), minlength=recording.frames)
        for count, picture in zip(repeats.tolist(), reading.pictures(), strict=False):
            if count:
                yield from [shrink(picture.pixels, size)] * count

    remaining = one_by_one()
    while batch := list(islice(remaining, chunk)):
        yield np.stack(batch)


def scanned(recording: Recording, chunks: Iterable[NDArray], only: bool) -> Iterator[NDArray]:
    """Yield chunks of pictures. With `only`, what lies outside a scanned area is painted over."""
    return map(scan_of(recording).blanked, chunks) if only else iter(chunks)


def describe_pictures(size: int, scanned_only: bool) -> str:
    """Say how to make a video's ONNX input."""
    blank = " In ultrasound, paint captions outside the scanned area with the ground's own grey."
    return (
        f"uint8 of shape (1, steps, {size}, {size}, 3): upright RGB pictures, each "
        f"scaled whole to {size} × {size} pixels by area averaging.{blank * scanned_only}"
    )


class Motion(nn.Module):
    """This layer adds two planes to RGB pictures: how far each pixel's brightness is from the step
    before's, and from its running mean.

    Unlike the picture, they look alike in every room and scanner.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.decay = math.exp(-1 / (MEMORY_SECONDS * rate))

    def forward(self, clips: Tensor) -> Tensor:
        return self.advance(clips[0], None)[0][None]

    def advance(self, pictures: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
        """Turn (steps, size, size, 3) into (steps, size, size, PLANES), and return the next `past`
        too.

        Args:
            past: (2, pixels) the last step's brightness and running mean. None at the start.
        """
        red, green, blue = pictures.flatten(1, 2).unbind(dim=2)
        gray = (red.float() + green + blue) / 3
        last, mean = (gray[:1], gray[:1]) if past is None else (past[:1], past[1:])
        steps = torch.arange(gray.shape[0] + 1.0)[:, None]
        ages = steps - 1 - steps[:-1].T
        weights = (1 - self.decay) * self.decay ** ages.clamp(min=0) * (ages >= 0)
        means = weights @ gray + self.decay**steps * mean
        changes = torch.stack([gray - torch.cat([last, gray[:-1]]), gray - means[:-1]], dim=2)
        # The root lifts faint motion, and the 4 keeps it from lifting compression noise as much.
        planes = ((changes.abs() + 4).sqrt() * 18 - 36).to(torch.uint8)
        planes = planes.reshape(-1, pictures.shape[1], pictures.shape[2], 2)
        return torch.cat([pictures, planes], dim=3), torch.cat([gray[-1:], means[-1:]])

    def along(self, chunks: Iterable[NDArray]) -> Iterator[NDArray]:
        past = None
        for chunk in chunks:
            planes, past = self.advance(torch.from_numpy(chunk), past)
            yield planes.numpy()


class VideoEncoder(TrainedEncoder):
    """This encoder runs four convolutions over each picture and its motion.

    Args:
        scanned_only: Hide what lies outside a scanned area. A model's file that does not say so
            was trained on whole pictures.
    """

    name = "video"
    kind = "video"
    clip_steps = 16
    batch_clips = 8
    passes = 10
    pass_batches = 25
    most_repeats = 2
    dilations = (1, 2, 4)

    def __init__(self, rate: float, size: int, mirror: bool, scanned_only: bool = False) -> None:
        super().__init__(rate, size=size, mirror=mirror, scanned_only=scanned_only)
        self.size = size
        self.scanned_only = scanned_only
        self.mirror = mirror
        self.motion = Motion(rate)
        self.early = nn.Sequential(_block(PLANES, 16, 4, 4), _block(16, 32, 3, 2))
        side = (size // 4 + 1) // 2
        self.place = nn.Parameter(torch.zeros(1, 32, side, side))
        self.late = nn.Sequential(_block(32, 48, 3, 2), _block(48, 64, 3, 1))
        self.mix = nn.Linear(128, FEATURES)

    def forward(self, clips: Tensor) -> Tensor:
        planes = clips.flatten(0, 1).float().permute(0, 3, 1, 2)
        maps = self.late(self.early(planes) + self.place).flatten(2)
        pooled = torch.cat([maps.mean(dim=2), maps.amax(dim=2)], dim=1)
        return self.mix(pooled).reshape(clips.shape[0], clips.shape[1], FEATURES)

    def stream_from(self, reading: SharedReading) -> Iterator[NDArray]:
        chunks = pictures(reading, self.rate, self.size, CHUNK_STEPS)
        return self.motion.along(ahead(scanned(reading.recording, chunks, self.scanned_only)))

    def prepare(self, recording: Recording, cache: Path, tick: Callable[[], None]) -> Path:
        return cache  # Only the pieces of the playback copy that are read get made.

    def read(self, prepared: Path, recording: Recording, start: int, stop: int) -> NDArray:
        lead = min(start, round(MEMORY_SECONDS * self.rate))  # For the running mean to settle.
        frames = step_frames(recording, self.rate)[start - lead : stop]
        copy = PlaybackCopy(recording, prepared, COPY_SIDE)
        at_once = max(1, DECODED_BYTES // (3 * math.prod(copy.size)))
        batches = (copy.read(frames[i : i + at_once]) for i in range(0, len(frames), at_once))
        chunks = (np.stack([shrink(pixels, self.size) for pixels in batch]) for batch in batches)
        planes = self.motion.along(scanned(recording, chunks, self.scanned_only))
        return np.concatenate(list(planes))[lead:].copy()

    def blank(self, steps: int) -> Tensor:
        return torch.zeros(steps, self.size, self.size, PLANES, dtype=torch.uint8)

    def portable(self) -> tuple[nn.Module, Tensor]:
        return self.motion, self.blank(4)[None, ..., :3]

    def augment(self, clips: Tensor, random: torch.Generator) -> Tensor:
        """Shift, zoom, and change gain and tint, alike for all the pictures of a clip."""
        count = len(clips)
        zoom = 1 + 0.3 * uniform(random, clips, count, 1, 1)
        zoom = zoom * (1 + 0.05 * uniform(random, clips, count, 2, 1))
        if self.mirror:
            zoom[:, 1] *= uniform(random, clips, count, 1).sign()
        middle = (self.size - 1) / 2
        centre = middle + 0.2 * self.size * uniform(random, clips, count, 2, 1)
        offsets = torch.arange(self.size, device=clips.device) - middle
        places = (centre + zoom * offsets).round().clamp(0, self.size - 1).long()
        sources = (places[:, 0, :, None] * self.size + places[:, 1, None, :]).flatten(1)
        gain = 1 + 0.4 * uniform(random, clips, count, 1)
        gain = (gain * (1 + 0.15 * uniform(random, clips, count, PLANES))).repeat(1, self.size)
        changed = torch.empty(clips.shape, device=clips.device)
        for index, rows in enumerate(changed.view(count, -1, self.size * PLANES)):
            moved = clips[index].flatten(1, 2).index_select(1, sources[index])
            rows.copy_(moved.view_as(rows)).mul_(gain[index]).clamp_(max=255)
        return changed

    def describe(self) -> str:
        return describe_pictures(self.size, self.scanned_only)


def _block(channels_in: int, channels: int, kernel: int, stride: int) -> nn.Module:
    padding = (kernel - stride + 1) // 2
    convolution = nn.Conv2d(channels_in, channels, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))
