"""What the prior says about the things that sources vote on (the paper's tasks, section 2.1)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import Agreements, few_at_a_time
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.constants import TINY
from dugong_core.label_model.moments import LENGTHS, Moments


@dataclass(frozen=True, eq=False)
class Tasks:
    """A source's task is the label of a frame or, for a claim of "any", of a whole span.

    A span is background if all its frames are. Two spans are both background if their union is,
    which is how one resolution checks another.

    Attributes:
        shares: the prior of each source's task, (sources, classes).
        covariance: of two tasks' findings, (sources, sources, findings, findings).
        dilution: the share of background frames whose task is background too, (sources, 1, 1).
        episode: the findings' mean episode, in frames, cut to the mean recording.
    """

    shares: NDArray[np.float64]
    covariance: NDArray[np.float64]
    dilution: NDArray[np.float64]
    episode: float

    @classmethod
    def of(cls, moments: Moments, agreements: Agreements, chain: Chain) -> "Tasks":
        """Work out the tasks of these sources under this prior."""
        steps = chain.patterns(2).reshape(moments.classes, moments.classes)
        frame = np.maximum(steps.sum(axis=1), 1e-9)
        frame /= frame.sum()
        both = _both_clear(moments, chain, frame[0])
        clear, mix = both.diagonal(), frame[1:] / frame[1:].sum()
        shares = np.column_stack([clear, np.outer(1 - clear, mix)])
        covariance = np.multiply.outer(1 - np.add.outer(clear, clear) + both, np.diag(mix))

        local = _where_present(moments, agreements, shares)
        stretch = np.sqrt(local * (1 - local) / (shares * (1 - shares)))[:, 1:]
        for some in few_at_a_time(covariance):
            covariance[some] -= np.einsum("jc,kd->jkcd", shares[some, 1:], shares[:, 1:])
            covariance[some] *= np.einsum("jc,kd->jkcd", stretch[some], stretch)
        own = local[:, 1:, None] * (np.eye(len(mix)) - local[:, None, 1:])
        covariance[np.diag_indices(len(own))] = own
        ends = (steps - np.diag(steps.diagonal()))[1:].sum()
        episode = min(frame[1:].sum() / (ends + TINY), moments.mean_length)
        return cls(local, covariance, (clear / frame[0])[:, None, None], max(episode, 1))

    def strength(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return how much of each source's variation its task explains, (sources,)."""
        return np.einsum("jca,jjcd,jda->j", effects, self.covariance, effects) / effects.shape[1]


def _both_clear(moments: Moments, chain: Chain, background: float) -> NDArray[np.float64]:
    """Return the probability that two sources' tasks are both background, (sources, sources)."""
    spanning = np.flatnonzero(moments.claims_any)
    among = spanning - moments.claims.count("frame")
    unions = moments.unions[np.ix_(among, among)]
    covered = unions.sum(axis=2)
    union = unions @ chain.background_probability(LENGTHS) / np.maximum(covered, TINY)
    clear = np.full(len(moments.names), background)
    clear[spanning] = np.clip(union.diagonal(), 1e-3, background)
    both = np.minimum.outer(clear, clear)
    block = np.ix_(spanning, spanning)
    both[block] = np.where(covered > 0, np.minimum(union, both[block]), both[block])
    np.fill_diagonal(both, clear)
    return both


def _where_present(
    moments: Moments, agreements: Agreements, shares: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Adjust the shares of a source that saw only some recordings, by the majority's there."""
    seen = agreements.against_majority.sum(axis=2)
    seen[:, 0] += seen[:, -1]
    seen = seen[:, :-1] / np.maximum(seen[:, :-1].sum(axis=1, keepdims=True), 1)
    overall = moments.majority / max(moments.frames, 1)
    samples = agreements.samples.diagonal()[:, None]
    local = shares * (seen * samples + 0.5) / (overall * samples + 0.5)
    local /= local.sum(axis=1, keepdims=True)
    return np.where(moments.claims_any[:, None], shares, local)
