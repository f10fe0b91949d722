"""A token tagger for notes, which keeps no vocabulary and so no patient's text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dugong_core.end_model.encoders.base import FEATURES, TrainedEncoder, uniform
from dugong_core.end_model.reading import SharedReading
from dugong_core.features.notes import VIEWS, token_hashes
from dugong_core.recordings import read_note

WIDTH = 24
CHUNK_TOKENS = 4096
FEWEST_PATIENTS = 3


class NoteEncoder(TrainedEncoder):
    """A note encoder embeds hashes of each token's views.

    Those that few patients have count for nothing.
    """

    name = "note"
    kind = "note"
    dilations = (1, 2, 4)
    keeps_inputs = False
    common: Tensor

    def __init__(self, rate: float, buckets: int = 32_768) -> None:
        super().__init__(rate, buckets=buckets)
        self.buckets = buckets
        self.register_buffer("common", torch.ones(buckets, dtype=torch.int64))
        self.embedding = nn.Embedding(buckets, WIDTH, padding_idx=0)
        self.mix = nn.Linear(VIEWS * WIDTH, FEATURES)

    def forward(self, clips: Tensor) -> Tensor:
        return self.mix(self.embedding(clips * self.common[clips]).flatten(2))

    def stream_from(self, reading: SharedReading) -> Iterator[NDArray]:
        tokens = read_note(reading.recording).tokens
        for first in range(0, len(tokens), CHUNK_TOKENS):
            yield token_hashes(tokens[first : first + CHUNK_TOKENS]) % (self.buckets - 1) + 1

    def blank(self, steps: int) -> Tensor:
        return torch.zeros(steps, VIEWS, dtype=torch.int64)

    def adapt(self, inputs: Iterable[tuple[str, NDArray]]) -> None:
        used: dict[str, list[NDArray]] = defaultdict(list)
        for patient, hashes in inputs:
            used[patient].append(np.unique(hashes))
        patients = np.zeros(self.buckets, dtype=np.int64)
        for hashes_used in used.values():
            patients[np.unique(np.concatenate(hashes_used))] += 1
        self.common.copy_(torch.from_numpy(patients >= min(FEWEST_PATIENTS, len(used))))

    def augment(self, clips: Tensor, random: torch.Generator) -> Tensor:
        """Hide some views, so that words never seen are tagged by their context."""
        return clips * (uniform(random, clips, *clips.shape) > -0.7)

    def describe(self) -> str:
        return (
            f"int64 of shape (1, tokens, {VIEWS}): for each token, `crc32(view) % "
            f"{self.buckets - 1} + 1` of four UTF-8 views: `w ` and the word in lower case, `p ` "
            "and its first three letters, `s ` and its last three, and `x ` and its shape (each "
            "run of capitals, small letters or digits as `A`, `a` or `0`, and repeats dropped)."
        )
