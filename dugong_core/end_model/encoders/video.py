"""Dugong's own encoder for video and cine loops: small, and trained from nothing."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dugong_core.end_model.encoders.base import FEATURES, Encoder, uniform
from dugong_core.end_model.steps import step_frames
from dugong_core.recordings import Recording, playback_copy, read_batch, read_frames

CHUNK_STEPS = 64
DECODED_BYTES = 64_000_000


def shrink(pixels: NDArray[np.uint8], size: int) -> NDArray:
    """Scale a picture to a square, averaging so that speckle does not alias."""
    return cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)


def pictures(recording: Recording, rate: float, size: int, chunk: int) -> Iterator[NDArray]:
    """Each step's picture from the original, as (up to `chunk`, size, size, 3) uint8."""

    def one_by_one() -> Iterator[NDArray]:
        repeats = np.bincount(step_frames(recording, rate))
        for count, picture in zip(repeats.tolist(), read_frames(recording), strict=False):
            if count:
                yield from [shrink(picture.pixels, size)] * count

    remaining = one_by_one()
    while batch := list(islice(remaining, chunk)):
        yield np.stack(batch)


class VideoEncoder(Encoder):
    """Four convolutions over each picture and its change since the step before."""

    name = "video"
    kind = "video"
    margin = 1
    clip_steps = 16
    batch_clips = 8
    pass_batches = 25
    most_repeats = 2
    dilations = (1, 2, 4)

    def __init__(self, rate: float, size: int, mirror: bool) -> None:
        super().__init__(rate, size=size, mirror=mirror)
        self.size = size
        self.mirror = mirror
        self.patches = nn.Conv2d(4, 16, 4, 4, bias=False)
        self.early = nn.Sequential(nn.BatchNorm2d(16), nn.ReLU(inplace=True), _block(16, 32, 2))
        side = (size // 4 + 1) // 2
        self.place = nn.Parameter(torch.zeros(1, 32, side, side))
        self.late = nn.Sequential(_block(32, 48, 2), _block(48, 64, 1))
        self.mix = nn.Linear(128, FEATURES)

    def forward(self, clips: Tensor) -> Tensor:
        green = clips[..., 1:2]
        before = torch.cat([green[:, :1], green[:, :-1]], dim=1)
        features = self.look(torch.cat([clips, before], dim=-1).flatten(0, 1))
        return features.reshape(clips.shape[0], clips.shape[1], FEATURES)

    def look(self, pictures: Tensor) -> Tensor:
        """(n, size, size, 4) red, green, blue and the step before's green, to (n, FEATURES)."""
        planes = pictures.float().permute(0, 3, 1, 2)
        # The fourth filter is for the change in green. Subtracting filters, and not pictures,
        # gives the same and spares most of the traffic to memory.
        r, g, b, change = (self.patches.weight / 64).split(1, dim=1)
        filters = torch.cat([r, g + 2 * change, b, -2 * change], dim=1)
        patches = nn.functional.conv2d(planes, filters, stride=self.patches.stride)
        maps = self.late(self.early(patches) + self.place).flatten(2)
        pooled = torch.cat([maps.mean(dim=2), maps.amax(dim=2)], dim=1)
        return self.mix(pooled)

    def stream(self, recording: Recording) -> Iterator[NDArray]:
        return pictures(recording, self.rate, self.size, CHUNK_STEPS)

    def prepare(self, recording: Recording, cache: Path, tick: Callable[[], None]) -> Path:
        return playback_copy(recording, cache, lambda *_: tick())

    def read(self, prepared: Path, recording: Recording, start: int, stop: int) -> NDArray:
        frames = step_frames(recording, self.rate)[start:stop]
        at_once = max(1, DECODED_BYTES // (3 * recording.width * recording.height))
        return np.stack(
            [
                shrink(pixels, self.size)
                for first in range(0, len(frames), at_once)
                for pixels in read_batch(prepared, frames[first : first + at_once])
            ]
        )

    def blank(self, steps: int) -> Tensor:
        return torch.zeros(steps, self.size, self.size, 3, dtype=torch.uint8)

    def augment(self, clips: Tensor, random: torch.Generator) -> Tensor:
        """Shift, zoom, and change gain and tint, alike for all the pictures of a clip."""
        count = len(clips)
        zoom = 1 + 0.15 * uniform(random, clips, count, 1, 1)
        zoom = zoom * (1 + 0.05 * uniform(random, clips, count, 2, 1))
        if self.mirror:
            zoom[:, 1] *= uniform(random, clips, count, 1).sign()
        middle = (self.size - 1) / 2
        centre = middle + 0.1 * self.size * uniform(random, clips, count, 2, 1)
        offsets = torch.arange(self.size, device=clips.device) - middle
        places = (centre + zoom * offsets).round().clamp(0, self.size - 1).long()
        sources = (places[:, 0, :, None] * self.size + places[:, 1, None, :]).flatten(1)
        sources = (3 * sources[..., None] + torch.arange(3, device=clips.device)).flatten(1)
        gain = 1 + 0.25 * uniform(random, clips, count, 1, 1)
        gain = (gain * (1 + 0.05 * uniform(random, clips, count, 1, 3))).repeat(1, 1, self.size**2)
        changed = torch.empty_like(clips)
        for index, clip in enumerate(clips.flatten(2)):
            moved = clip.gather(1, sources[index].expand_as(clip))
            changed[index] = (moved * gain[index]).clamp_(max=255).view_as(clips[0])
        return changed

    def describe(self) -> str:
        return (
            f"uint8 of shape (1, steps, {self.size}, {self.size}, 3): upright RGB pictures, each "
            f"scaled whole to {self.size} × {self.size} pixels by area averaging."
        )


def _block(channels_in: int, channels: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(channels_in, channels, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))
