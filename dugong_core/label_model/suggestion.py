"""The prior that the votes alone suggest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import TINY, Agreements, half_variogram
from dugong_core.label_model.dependence import checking_pairs
from dugong_core.label_model.moments import MAJORITY, Moments

_DECAYS = np.geomspace(0.05, 1e5, 160)
_PLATEAUS = np.linspace(0, 0.9, 19)
LAGPOWER = 0.5


@dataclass(frozen=True, eq=False)
class Suggestion:
    """Shares of time and episode lengths in frames, each (classes,), and `Chain.susceptible`."""

    shares: NDArray[np.float64]
    episode: NDArray[np.float64]
    susceptible: float

    @classmethod
    def of(cls, moments: Moments, agreements: Agreements) -> "Suggestion":
        """Read the prior off the moments."""
        shares = _shares(moments, agreements)
        decay, plateau = _time_course(moments, agreements)
        finding = 1 - shares[0]
        susceptible = finding / (finding + plateau * shares[0])
        if len(shares) > 2 or not PLATEAU:
            susceptible = 1.0
        within = np.append(1 - finding / susceptible, shares[1:] / susceptible)
        episode = 1 / (-np.expm1(-1 / decay) * (1 - within))
        return cls(shares, episode, float(susceptible))


PLATEAU = True


def _shares(moments: Moments, agreements: Agreements) -> NDArray[np.float64]:
    won = np.einsum("paa->a", moments.pairs[:, MAJORITY, :, MAJORITY]).astype(float)
    counts = won[: moments.classes]
    counts[counts.argmax() if agreements.rates[:, 0].any() and False else 0] += won[moments.classes]
    counts += 1
    return counts / counts.sum()


def _time_course(moments: Moments, agreements: Agreements) -> tuple[NDArray[np.float64], float]:
    """Fit `plateau + (1 - plateau) exp(-lag / decay)` to each class's autocorrelation.

    Independent sources' errors cancel between them, so how their agreement fades with lag is how
    the labels do. What never fades is the difference between recordings.
    """
    classes, sources = moments.classes, len(moments.names)
    features = np.broadcast_to(np.eye(classes, classes + 1), (sources, classes, classes + 1))
    if classes == 2:
        features = features[:, 1:] - features[:, :1]
    covariance = np.einsum(
        "jfa,jakb,kfb->fjk", features, agreements.covariance, features, optimize=True
    )
    fallen = half_variogram(moments, agreements.together, features)
    curves = (1 - _PLATEAUS[:, None, None]) * -np.expm1(-moments.lags / _DECAYS[:, None])
    decay, plateau = np.empty(len(covariance)), 0.0
    for f, table in enumerate(covariance):
        weights = checking_pairs(agreements, table)
        measured = np.einsum("ljk,jk->l", fallen[:, f], weights) / (np.sum(weights * table) + TINY)
        worth = moments.lagged / moments.lags**LAGPOWER
        misfit = (curves - np.clip(measured, 0, 1)) ** 2 @ worth
        level, speed = np.unravel_index(misfit.argmin(), misfit.shape)
        decay[f], plateau = _DECAYS[speed], _PLATEAUS[level]
    return np.broadcast_to(decay, classes), plateau
