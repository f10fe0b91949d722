"""Features from a pretrained picture model, and what they cost."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dugong_core.features.blocks import Block, middle_frames
from dugong_core.recordings import Recording, read_frames
from dugong_core.recordings.scan import scan_of
from dugong_core.wording import count

if TYPE_CHECKING:
    from dugong_core.features.backbone import Backbone

SUGGESTED_ENCODER = "facebook/dinov2-small"
PICTURES_A_SECOND = 2
_SECONDS_A_PICTURE = 0.2  # For the suggested encoder, on one core.
_BATCH = 4


class EncoderChoice(NamedTuple):
    """`source` is a model's name or folder, and `stamp` changes with a folder's contents."""

    source: str
    stamp: str

    @classmethod
    def of(cls, setting: str, project: Path) -> "EncoderChoice | None":
        """Read the setting, in which a folder may be given from the project's own."""
        if not (name := setting.strip()):
            return None
        folder = project / Path(name).expanduser()
        if not folder.is_dir():
            return cls(name, name)
        files = sorted([*folder.glob("*config.json"), *folder.glob("*.safetensors")])
        stamps = [_checksum(file, file.stat().st_mtime_ns) for file in files if file.is_file()]
        return cls(str(folder), " ".join(stamps))


def pictures_of(recording: Recording) -> int:
    """Return how many of a video's pictures are encoded."""
    return min(recording.frames, max(1, round(PICTURES_A_SECOND * recording.duration)))


def cost_of(videos: Sequence[Recording], cores: int) -> str:
    """Say how long encoding these videos takes. One video is never shared between cores."""
    pictures = [pictures_of(video) for video in videos]
    minutes = max(sum(pictures) / cores, *pictures) * _SECONDS_A_PICTURE / 60
    time = f"about {minutes / 60:,.1f} hours" if minutes > 90 else f"about {minutes:.0f} minutes"
    return (
        f"Encoding {count(sum(pictures), 'picture')} takes "
        f"{time if minutes >= 1.5 else 'a minute or so'} on {count(cores, 'core')}, "
        f"with a model the size of {SUGGESTED_ENCODER}. It is done only once."
    )


def check(choice: EncoderChoice) -> None:
    """Load the model, which downloads it if need be."""
    _load(choice)


def encode(choice: EncoderChoice, recording: Recording) -> dict[str, Block]:
    """Run the model on pictures spread evenly over a video."""
    import cv2
    import torch

    backbone, size = _load(choice)
    wanted = np.zeros(recording.frames, bool)
    wanted[middle_frames(recording.frames, pictures_of(recording))] = True
    pictures = (
        cv2.resize(picture.pixels, (size, size), interpolation=cv2.INTER_AREA)
        for picture in compress(read_frames(recording), wanted)
    )
    rows = []
    while batch := list(islice(pictures, _BATCH)):
        scanned = torch.from_numpy(scan_of(recording).blanked(np.stack(batch)))
        with torch.no_grad():
            rows.append(backbone(scanned[None])[0].half().numpy())
    return {"encoder": Block(np.concatenate(rows))}


@lru_cache(maxsize=1)
def _load(choice: EncoderChoice) -> tuple["Backbone", int]:
    from dugong_core.features.backbone import Backbone, load_pretrained

    model, _, size, mean, spread = load_pretrained(choice.source)
    return Backbone(model, mean, spread), size


@lru_cache(maxsize=64)
def _checksum(file: Path, modified: int) -> str:
    """`modified` only tells when the file must be read again."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
