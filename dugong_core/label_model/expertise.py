"""What expert labels measure of the sources' effects, which `constraints` defines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import TINY, Agreements
from dugong_core.label_model.moments import EXPERT, MAJORITY, Moments
from dugong_core.label_model.tasks import Tasks


class Measurement(NamedTuple):
    """Effects, (sources, findings, symbols), and their precision, (sources, findings, findings)."""

    effects: NDArray[np.float64]
    precision: NDArray[np.float64]


def measure(
    moments: Moments, agreements: Agreements, tasks: Tasks, best: NDArray[np.float64]
) -> Measurement:
    """Measure each source in the more precise of two ways.

    Only rates within a class are used, so it does no harm that users label findings more often
    than the background. The frames of one episode count as one observation.

    Args:
        best: The effects of sources that are right as often as their rates allow.
    """
    counts = agreements.against_expert[:, :-1]
    frames = counts.sum(axis=2)
    rates = counts / np.maximum(frames, 1)[..., None]
    samples = frames / np.maximum(agreements.memory, tasks.episode)[:, None]
    direct = _between_classes(rates, samples, agreements, tasks, best)
    implied = _on_background(rates[:, 0], samples[:, 0], agreements, tasks, best)
    better = np.einsum("jcc->j", implied.precision - direct.precision)[:, None, None] > 0
    return Measurement(
        np.where(better, implied.effects, direct.effects),
        np.where(better, implied.precision, direct.precision) * _fairness(moments),
    )


def _between_classes(
    rates: NDArray, samples: NDArray, agreements: Agreements, tasks: Tasks, best: NDArray
) -> Measurement:
    """Compare the votes on labelled findings with those on labelled background."""
    effects = agreements.effects_of(rates) / tasks.dilution
    total = samples.sum(axis=1)
    shares = samples[:, 1:] / (total[:, None] + TINY)
    spread = shares[..., None] * (np.eye(shares.shape[1]) - shares[:, None])
    # A rare vote varies more within the class that it marks than its overall rate suggests.
    noise = 1 + tasks.strength(best) / (4 * tasks.shares[:, 1:].mean(axis=1))
    return Measurement(effects, spread * (total / noise * (samples[:, 0] > 0))[:, None, None])


def _on_background(
    rates: NDArray, samples: NDArray, agreements: Agreements, tasks: Tasks, best: NDArray
) -> Measurement:
    """Whatever a source does beyond its rate on the background, it must do on the findings.

    Labels on whole recordings place nothing else. A wrong prevalence, or background that was picked
    for its false alarms, would make all sources look poor at once. So this only compares them: the
    best is taken to be as good as its rates allow, and a lone source is not judged.
    """
    shares = tasks.shares[:, 1:]
    found = shares.sum(axis=1, keepdims=True)
    effects = np.clip((agreements.rates - rates) / found, -rates, 1 - rates) / agreements.scale
    ideal = np.einsum("jc,jca->ja", shares / found, best)
    reached = (effects * ideal).sum(axis=1) / ((ideal**2).sum(axis=1) + TINY)
    compared = agreements.voting & (samples > 0)
    top = np.clip(reached[compared].max(), 0, 1) if compared.sum() > 1 else 0.0
    # Background that was not picked for its false alarms holds fewer alarms than all frames do.
    alarms = rates[compared, 1:-1].sum() / (agreements.rates[compared, 1:-1].sum() + TINY)
    trust = top**2 * np.sqrt(max(1 - alarms, 0))
    precision = np.einsum("j,jc,jd->jcd", samples * trust, shares, shares)
    return Measurement((effects / (top or 1))[:, None], precision)


def _fairness(moments: Moments) -> float:
    """Judge from 0 to 1 whether the expert labels are a fair sample, and not mostly corrections.

    Corrections alone would make every source look worse than chance. They show as a majority vote
    that is right less often, on the labelled background or findings, than guessing would be.
    """
    classes = moments.classes
    counts = moments.pairs[:, EXPERT, :classes, MAJORITY].sum(axis=0)
    right = counts.diagonal().astype(float)
    right[0] += counts[0, classes:].sum()
    guessed = counts.sum(axis=1) * moments.majority / max(moments.frames, 1)
    shortfall = max(
        (guessed[side] - right[side]).sum() / (guessed[side].sum() + TINY)
        for side in (slice(1), slice(1, None))
    )
    return float(np.clip(1 - 2 * shortfall, 0, 1) ** 2)
