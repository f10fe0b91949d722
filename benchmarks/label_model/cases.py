"""Votes with their truth: read from files, and varied in the ways that real projects vary."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Prior, Votes


@dataclass(frozen=True, eq=False)
class Case:
    """Votes, and the truth that scores them."""

    name: str
    votes: Votes
    truth: NDArray[np.int8]

    @classmethod
    def read(cls, path: Path) -> "Case":
        """Read one .npz file."""
        with np.load(path) as data:
            classes = max(data["prevalence"].size, 2)
            names, span_names = list(data["names"]), list(data["span_names"])
            claims = data.get("span_claims", ["any"] * len(span_names))
            present = data.get("present", np.ones((len(data["lengths"]), len(names + span_names))))
            rows, spans = np.split(present, [len(names)], axis=1)
            rates = data.get("frame_rates")
            votes = Votes.from_matrix(data["matrix"], data["lengths"], classes, names, rates, rows)
            for j, name in enumerate(span_names):
                start, stop, vote = data["spans"][data["spans"][:, 0] == j, 1:].T
                votes = votes.with_spans(name, start, stop, vote, claims[j], spans[:, j])
            return cls(path.stem, votes, data["truth"].astype(np.int8))

    def prior(self, odds: float = 1, length: float = 1) -> Prior:
        """Return the prior of a user who knows the field, with its odds and episodes scaled."""
        classes = self.votes.classes
        frames = np.bincount(self.truth, minlength=classes) + 1e-3
        episodes = np.bincount(self.votes.layout.runs(self.truth)[2], minlength=classes) + 1e-3
        shares = frames * np.append(1, np.full(classes - 1, odds))
        shares, episode = shares / shares.sum(), np.maximum(frames / episodes * length, 1)
        if classes > 2:
            return Prior(prevalence=shares, episode_frames=episode)
        return Prior(prevalence=shares[1], episode_frames=max(episode[1], shares[1] / shares[0]))

    def select(self, recordings: NDArray[np.int64]) -> "Case":
        """Keep these recordings."""
        truth = self.truth[self.votes.layout.frames_of(recordings)]
        return Case(self.name, self.votes.select(recordings), truth)

    def cut(self, frames: int) -> "Case":
        """Cut the recordings into clips of at most so many frames, dropping spans across a cut."""
        old = self.votes
        bounds = zip(old.offsets[:-1], old.offsets[1:], strict=True)
        edges = np.concatenate([*(np.arange(a, b, frames) for a, b in bounds), [old.frames]])
        votes = Votes.from_matrix(old.rows.T, np.diff(edges), old.classes, old.frame_names)
        for source in old.span_sources:
            whole = votes.layout.recording_of(source.start) == votes.layout.recording_of(
                source.stop - 1
            )
            spans = source.start[whole], source.stop[whole], source.vote[whole]
            votes = votes.with_spans(source.name, *spans, claim=source.claim)
        return replace(self, votes=votes)

    def with_rows(self, rows: NDArray, classes: int | None = None) -> "Case":
        """Put these frame sources in the place of all sources."""
        classes = classes or self.votes.classes
        return replace(self, votes=Votes.from_matrix(rows.T, self.votes.lengths, classes))


def read_cases(folder: Path) -> list[Case]:
    """Read every case in a folder."""
    return [Case.read(path) for path in sorted(folder.glob("*.npz"))]


def variants(case: Case, seed: int = 0) -> Iterator[tuple[str, Case]]:
    """Yield harder forms of a real case, each with the name of its kind."""
    generator, votes = np.random.default_rng(seed), case.votes
    for name in votes.names:
        yield "one source left out", replace(case, votes=votes.without([name]))
    for kind, size in (("one or two sources", 1), ("one or two sources", 2), ("three sources", 3)):
        choices = list(combinations(votes.names, len(votes.names) - size))
        for choice in generator.permutation(len(choices))[:4]:
            yield kind, replace(case, votes=votes.without(choices[choice]))
    clips = case.cut(100)
    count = len(clips.votes.lengths)
    for _ in range(6):
        yield "20 short clips", clips.select(generator.choice(count, 20, replace=False))
    rows = votes.on_frames().T
    for _ in range(3):
        seen = np.repeat(generator.random((len(rows), count)) < 0.6, clips.votes.lengths, axis=1)
        yield "absent from 40% of clips", clips.with_rows(np.where(seen, rows, ABSTAIN))
    for row in generator.permutation(rows)[:3]:
        yield "one source five times", case.with_rows(np.vstack([rows, *[row] * 4]))
    for label in range(votes.classes if votes.classes > 2 else 0):
        alone = case.with_rows(np.where(rows == ABSTAIN, ABSTAIN, rows == label), 2)
        if np.mean(case.truth == label) < 0.5:
            truth = (case.truth == label).astype(np.int8)
            yield "one class against the rest", replace(alone, truth=truth)
