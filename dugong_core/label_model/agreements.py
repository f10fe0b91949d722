"""The observable side of the paper's equation (3): how the sources vary together.

None of it depends on the prior.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.constants import CONSTANTS, TINY
from dugong_core.label_model.moments import EXPERT, MAJORITY, Moments

_NUMBERS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Agreements:
    """The agreements are the moments, centred. Symbols are the classes, then abstention.

    Attributes:
        absent_if_silent: whether a recording without a vote is one that the source never saw.
        rates: the share of its frames on which a source shows each symbol, (sources, symbols).
        covariance: of two sources' symbols, where both are present;
            (sources, symbols, sources, symbols).
        together: the frames on which both are present, (sources, sources).
        samples: about how many independent observations those frames are worth.
        kappa: Cohen's kappa, (sources, sources).
        independent: 0 for a source with itself, a copy or a declared partner, and otherwise 1.
        copies: how many sources are alike to each, itself included; (sources,).
        length: the mean length of a source's spans, 1 for a frame source; (sources,).
        memory: for how many frames its vote tends to stay as it is, (sources,).
        against_majority, against_expert: frames by that row's symbol and the source's,
            (sources, symbols, symbols).
    """

    absent_if_silent: NDArray[np.bool_]
    rates: NDArray[np.float64]
    covariance: NDArray[np.float64]
    together: NDArray[np.float64]
    samples: NDArray[np.float64]
    kappa: NDArray[np.float64]
    independent: NDArray[np.float64]
    copies: NDArray[np.float64]
    length: NDArray[np.float64]
    memory: NDArray[np.float64]
    against_majority: NDArray[np.float64]
    against_expert: NDArray[np.float64]

    @classmethod
    def of(
        cls, moments: Moments, declared: NDArray[np.bool_], position: int | None = None
    ) -> "Agreements":
        """Centre the counts at one position, or at all together."""
        everywhere = moments.pairs_anywhere
        absent = _absent_if_silent(moments, everywhere)
        counts = _resolve_silence(
            everywhere if position is None else moments.pairs[position], absent
        )
        patients = _weigh_by_patient(moments, absent, counts)
        pairs = counts[:MAJORITY, :, :MAJORITY]
        together = pairs.sum(axis=(1, 3))
        against = counts[MAJORITY:, :, :MAJORITY].transpose(0, 2, 1, 3).copy()
        # With many sources and classes these are the largest arrays, so they are changed in place.
        pairs /= np.maximum(together, 1)[:, None, :, None]
        rates, by_chance = np.einsum("jaja->ja", pairs).copy(), np.empty(together.shape)
        for some in few_at_a_time(pairs):
            joint = pairs[some]
            chance = joint.sum(axis=3, keepdims=True) * joint.sum(axis=1, keepdims=True)
            by_chance[some] = np.einsum("jaka->jk", chance)
            joint -= chance
        covariance = pairs
        kappa = _kappa(covariance, by_chance, together)
        length = np.maximum(moments.spans[1] / np.maximum(moments.spans[0], 1), 1)
        memory = _memory(moments, covariance, together, length)
        samples = np.where(patients > 0, patients, together / np.sqrt(np.outer(memory, memory)))
        own = patients.diagonal()
        np.divide(together.diagonal(), own, out=memory, where=own > 0)
        return cls(
            absent_if_silent=absent,
            rates=rates,
            covariance=covariance,
            together=together,
            samples=samples,
            kappa=kappa,
            independent=((kappa < CONSTANTS.identical_kappa) & ~declared).astype(float),
            copies=(kappa > CONSTANTS.alike_kappa).sum(axis=1).astype(float),
            length=length,
            memory=memory,
            against_majority=against[MAJORITY],
            against_expert=against[EXPERT],
        )

    @property
    def voting(self) -> NDArray[np.bool_]:
        """Mark the sources that ever do more than abstain, (sources,)."""
        return np.asarray(self.rates[:, :-1].any(axis=1))

    @cached_property
    def scale(self) -> NDArray[np.float64]:
        """Return the root of each symbol's rate, (sources, symbols)."""
        return np.sqrt(np.maximum(self.rates, TINY))

    def effects_of(self, accuracy: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn P(symbol | class), (sources, classes, symbols), into their effects."""
        return (accuracy[:, 1:] - accuracy[:, :1]) / self.scale[:, None]

    @property
    def present_together(self) -> NDArray[np.float64]:
        """Return the share of source j's frames on which source k is present too."""
        return self.together / np.maximum(self.together.diagonal(), 1)[:, None]


def few_at_a_time(table: NDArray) -> list[slice]:
    """Cut a table's sources, its first axis, into runs that are small enough to work on."""
    step = max(1, _NUMBERS_AT_ONCE * len(table) // max(table.size, 1))
    return [slice(first, first + step) for first in range(0, max(len(table), 1), step)]


def half_variogram(
    moments: Moments, together: NDArray[np.float64], features: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return how far the covariance of two sources' features has fallen at each lag.

    `features` gives each symbol a value, (sources, features, symbols). The result is
    (lags, features, sources, sources), and 0 for the pairs that were not compared.
    """
    weights = features[..., :-1] - features[..., -1:]
    sums = np.zeros((len(moments.lagged), weights.shape[1], *together.shape))
    for own, changes in moments.groups():
        halfway = np.einsum("jfa,ljakb->lfjkb", weights[own], changes)
        sums[..., own, own] = np.einsum("lfjkb,kfb->lfjk", halfway, weights[own])
    sums *= (moments.frames / 2 / moments.lagged)[:, None, None, None]
    sums /= np.maximum(together, 1)
    return sums


def _resolve_silence(pairs: NDArray, absent: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Count silence on a whole recording as abstention, or for an absent source not at all."""
    counts = pairs.astype(float)
    abstains = np.append(~absent, [True, True])
    counts[:, -2] += counts[:, -1] * abstains[:, None, None]
    counts[..., -2] += counts[..., -1] * abstains
    return counts[:, :-1, :, :-1]


def _weigh_by_patient(
    moments: Moments, absent: NDArray[np.bool_], counts: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Give every patient the same part in the `counts` of a source that counts once a patient.

    Return how many patients each pair with such a source shares, or else 0; (sources, sources).
    """
    patients = np.zeros((len(counts), len(counts)))
    if moments.patients.any():
        shares = _resolve_silence(np.pad(moments.patients, [(0, 2), *[(0, 0)] * 3]), absent)
        for j in np.flatnonzero(shares.any(axis=(1, 2, 3))):
            patients[j] = patients[:, j] = shares[j].sum(axis=(0, 2))
            frames_a_patient = counts[j].sum(axis=(0, 2)) / np.maximum(patients[j], TINY)
            counts[j] = shares[j] * frames_a_patient[:, None]
            counts[:, :, j] = counts[j].transpose(1, 2, 0)
    return patients[:MAJORITY, :MAJORITY]


def _kappa(covariance: NDArray, by_chance: NDArray, together: NDArray) -> NDArray[np.float64]:
    """Return Cohen's kappa, or 0 for a pair that shares at most half of either one's frames."""
    kappa = np.einsum("jaka->jk", covariance) / (1 - by_chance + TINY)
    kappa *= together / np.maximum(np.maximum.outer(*[together.diagonal()] * 2), 1) > 0.5
    np.fill_diagonal(kappa, 1)
    return kappa


def _memory(
    moments: Moments,
    covariance: NDArray[np.float64],
    together: NDArray[np.float64],
    length: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return for how many frames each source's vote tends to stay as it is, (sources,)."""
    variance = np.einsum("jaja->j", covariance[:, :-1, :, :-1]) * together.diagonal()
    flips = moments.flips / 2
    stays = np.where(flips > 0, variance / np.maximum(flips, TINY), np.inf)
    return np.maximum(np.minimum(stays, moments.mean_length), length)


def _absent_if_silent(moments: Moments, counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Tell a reader who skipped recordings from a rule that found nothing in them.

    A source was absent if, wherever it speaks at all, it usually says yes or no, or says no on
    every frame.
    """
    own = np.einsum("jaja->ja", counts)[: len(moments.names)]
    spoken = own[:, :-1].sum(axis=1)
    two_sided = (own[:, 0] > 0) & own[:, 1:-2].any(axis=1)
    thorough = own[:, :-2].sum(axis=1) > spoken / 2
    found_nothing = (own[:, 0] == spoken) & (np.array(moments.claims, str) == "frame")
    return (two_sided & thorough) | found_nothing
