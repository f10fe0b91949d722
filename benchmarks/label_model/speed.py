"""Time and memory, on generated votes. Rivals take turns, and each keeps its best time."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.label_model import peers
from benchmarks.label_model.accuracy import Table
from dugong_core.data import Prior, Votes
from dugong_core.label_model import Moments
from dugong_core.model import LabelModel

_PRIOR = Prior(prevalence=0.15, episode_frames=24)
_RECORDING = 500


def generated(frames: int, sources: int) -> NDArray[np.int8]:
    """Return votes that are 80% right and abstain on 30% of the frames."""
    generator = np.random.default_rng(0)
    truth = np.repeat(generator.random(frames // 20) < 0.15, 20)
    luck = generator.integers(100, size=(frames, sources), dtype=np.int8)
    return np.where(luck < 30, np.int8(-1), truth[:, None] ^ (luck >= 86))


def best_seconds(*tasks: Callable[[], object], rounds: int = 5) -> list[float]:
    """Run the tasks in turn, once to warm up and then so many times."""
    seconds = np.empty((rounds + 1, len(tasks)))
    for at in np.ndindex(seconds.shape):
        began = time.perf_counter()
        tasks[at[1]]()
        seconds[at] = time.perf_counter() - began
    return seconds[1:].min(axis=0).tolist()


def tables() -> Iterator[Table]:
    """Yield the three timings."""
    yield _against_snorkel()
    yield _after_a_slider()
    yield _one_long_recording()


def _label(votes: Votes) -> NDArray[np.float64]:
    return LabelModel(_PRIOR).fit(votes).predict_proba(votes)


def _in_recordings(matrix: NDArray) -> Votes:
    return Votes.from_matrix(matrix, np.full(len(matrix) // _RECORDING, _RECORDING))


def _against_snorkel() -> Table:
    matrix = generated(1_000_000, 10).astype(np.int64)
    votes = _in_recordings(matrix)
    tasks = {
        "Snorkel": lambda: peers.snorkel(matrix, _PRIOR.shares(2)),
        "Dugong, from the same int64 matrix": lambda: _label(_in_recordings(matrix)),
        "Dugong, from Votes": lambda: _label(votes),
    }
    seconds = best_seconds(*tasks.values(), rounds=8)
    rows = [[name, 1000 * s, seconds[0] / s] for name, s in zip(tasks, seconds, strict=True)]
    return "Fit and predict 1,000,000 frames x 10 sources", ["", "ms", "times as fast"], rows


def _after_a_slider() -> Table:
    def refit(votes: Votes, moments: Moments) -> None:
        LabelModel(_PRIOR).fit_moments(moments).predict(votes.select([7]))

    projects = [_in_recordings(generated(frames, 12)) for frames in (100_000, 10_000_000)]
    seconds = best_seconds(*(partial(refit, v, Moments.of(v)) for v in projects), rounds=100)
    rows = [[f"{v.frames:,}", 1000 * s] for v, s in zip(projects, seconds, strict=True)]
    return "Refit 12 sources and label one recording", ["frames in the project", "ms"], rows


def _one_long_recording() -> Table:
    rows = []
    for frames in (100_000, 400_000, 1_600_000):
        matrix = generated(frames, 7)
        votes = Votes.from_matrix(matrix[:, :4])
        for column, (size, step) in enumerate([(10, 10), (60, 20), (500, 500)], 4):
            start = np.arange(0, frames - size, step)
            votes = votes.with_spans(f"{size}", start, start + size, matrix[start, column])
        [seconds] = best_seconds(partial(_label, votes), rounds=3)
        tracemalloc.start()
        _label(votes)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        spans = sum(len(source.start) for source in votes.span_sources)
        rows.append([f"{frames:,}", f"{spans:,}", 1e9 * seconds / frames, peak / frames])
    heads = ["frames", "spans", "ns a frame", "peak bytes a frame"]
    return "Fit and predict one recording, with 4 frame and 3 window sources", heads, rows
