"""What a fit says about the sources and the prior, as figures and names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.constants import CONSTANTS, TINY
from dugong_core.label_model.fitting import Fit


@dataclass(frozen=True)
class SourceEstimate:
    """A source's behaviour, estimated with no truth. A span source is judged on its spans.

    Attributes:
        sensitivity: how often it votes for the finding where there is one (for the right one).
        specificity: how often it votes for no finding where there is none. Abstaining counts.
        sensitivity_interval, specificity_interval: about 95%. They allow for errors that all the
            sources share, as far as expert labels have not ruled those out.
        weight: the share of its evidence that counts. Persistent or shared errors lower it.
        assumed: whether these figures rest more on belief than on checks by other sources.
    """

    name: str
    sensitivity: float
    specificity: float
    sensitivity_interval: tuple[float, float]
    specificity_interval: tuple[float, float]
    weight: float
    assumed: bool


@dataclass(frozen=True)
class DependentPair:
    """Two sources that err together.

    Attributes:
        strength: their errors' correlation, from -1 to 1.
        joint: for a declared pair, the paper's phi (equation 2): P(both symbols | class),
            flattened from (classes, symbols, symbols). Symbols are the classes, then abstention.
    """

    first: str
    second: str
    strength: float
    declared: bool
    joint: tuple[float, ...] = ()


@dataclass(frozen=True)
class PriorDisagreement:
    """The prior and the votes differ on one setting, for the class `label` if it has one."""

    setting: Literal["prevalence", "episode_frames", "affected"]
    label: int | None
    stated: float
    suggested: float


def source_estimates(fit: Fit) -> tuple[SourceEstimate, ...]:
    """Turn each source's mu into a sensitivity and a specificity, with their intervals.

    Agreements can mislead however many there are, so expert labels take over as they add up.
    """
    c, classes = fit.constraints, fit.parameters.classes
    checked, believed = _information(fit)
    labelled = np.einsum("jcc->j", c.expert_precision) / np.einsum("jcc->j", c.own)
    verified = labelled / (labelled + CONSTANTS.labels_for_half_trust)
    information = 1 / (verified**2 / (labelled + TINY) + (1 - verified) ** 2 / (checked + believed))

    mix = c.shares[:, 1:] / c.shares[:, 1:].sum(axis=1, keepdims=True)
    measured = np.clip(c.accuracy(c.measured), 0, 1)
    accuracy = fit.accuracy + verified[:, None, None] * (measured - fit.accuracy)
    sensitivity = np.einsum(
        "jc,jca,jac->j", mix, accuracy[:, 1:, 1:classes], _allows(fit)[:, 1:, 1:]
    )
    specificity = np.maximum(1 - accuracy[:, 0, 1:classes].sum(axis=1), 0)
    on_findings, on_background = _effective_samples(fit, sensitivity, specificity, information)
    says_yes = c.agreements.rates[:, 1:classes]
    return tuple(
        SourceEstimate(
            name,
            float(sensitivity[j]),
            float(specificity[j]),
            _interval(sensitivity[j], on_findings[j], mix[j] @ says_yes[j], verified[j]),
            _interval(specificity[j], on_background[j], 1 - says_yes[j].sum(), verified[j]),
            float(fit.parameters.weight[j]),
            bool(checked[j] < believed[j]),
        )
        for j, name in enumerate(fit.parameters.names)
    )


def dependencies(fit: Fit) -> tuple[DependentPair, ...]:
    """List the declared pairs and those whose errors clearly go together, strongest first."""
    agreements, names = fit.constraints.agreements, fit.parameters.names
    strength = np.where(
        agreements.kappa >= CONSTANTS.identical_kappa, agreements.kappa, fit.correlation
    )
    clear = (strength > CONSTANTS.reported_correlation) & (strength**2 * agreements.samples > 3**2)
    clear &= ~fit.constraints.specialists
    listed = np.triu(clear | fit.declared | (agreements.kappa >= CONSTANTS.identical_kappa), 1)
    pairs = [
        DependentPair(names[j], names[k], float(strength[j, k]), True, _joint(fit, j, k))
        if fit.declared[j, k]
        else DependentPair(names[j], names[k], float(strength[j, k]), False)
        for j, k in np.argwhere(listed)
    ]
    return tuple(sorted(pairs, key=lambda pair: -pair.strength))


def near_copies(fit: Fit) -> list[tuple[str, ...]]:
    """Return each group of two or more sources that vote alike and err alike."""
    linked = _copies(fit)
    group = np.arange(len(linked))
    for _ in group:
        group = np.where(linked, group, len(group)).min(axis=1)
    return [_names(fit, group == first) for first in np.flatnonzero(np.bincount(group) > 1)]


def inverted_sources(fit: Fit) -> tuple[str, ...]:
    """Name the sources that lie over two standard errors below chance."""
    own, believed = fit.constraints.own, fit.constraints.believed
    leaning = np.einsum("jca,jcd,jda->j", fit.effects, own, believed)
    size = np.sqrt(np.einsum("jca,jcd,jda->j", believed, own, believed)) + TINY
    return _names(fit, leaning / size * np.sqrt(sum(_information(fit))) < -2)


def uncheckable_sources(fit: Fit) -> tuple[str, ...]:
    """Name the sources that vote, but do not overlap two independent others."""
    return _names(fit, fit.constraints.agreements.voting & ~_checkable(fit))


def denying_sources(fit: Fit) -> tuple[str, ...]:
    """Name the sources of one finding that vote background where others see another."""
    sources, classes = len(fit.parameters.names), fit.parameters.classes
    pairs = fit.moments.pairs_anywhere[:sources, :, :sources, 1:classes].sum(axis=2)
    finds = fit.constraints.agreements.rates[:, 1:classes] > 0
    denied, seen = ((counts * ~finds).sum(axis=1) for counts in (pairs[:, 0], pairs.sum(axis=1)))
    plain = ~fit.parameters.graded & (not fit.moments.ordered)
    return _names(fit, plain & (finds.sum(axis=1) == 1) & (denied > seen / 4))


def approximated_sources(fit: Fit) -> tuple[str, ...]:
    """Name the sources that claim "any", if their spans are too crowded for exact inference."""
    approximate = bool(fit.moments.crowded[0]) and not fit.parameters.trust_votes
    return _names(fit, fit.moments.claims_any & approximate)


def prior_disagreements(fit: Fit) -> Iterator[PriorDisagreement]:
    """Yield each figure of the prior that lies far from what the votes suggest."""
    classes = fit.parameters.classes
    if not fit.constraints.agreements.rates[:, 1:classes].any():
        return
    priors = fit.prior, fit.votes_prior
    shares = np.maximum([prior.shares(classes) for prior in priors], TINY)
    log_odds = np.log(shares / (1 - shares))
    episodes = np.array([prior.episodes(classes) for prior in priors])
    for c in range(1, classes):
        if np.ptp(log_odds[:, c]) > np.log(CONSTANTS.prevalence_odds_disagree):
            yield PriorDisagreement("prevalence", c, *shares[:, c])
        if np.log(CONSTANTS.episodes_disagree) < np.ptp(np.log(episodes[:, c])) < np.inf:
            yield PriorDisagreement("episode_frames", c, *episodes[:, c])
    affected = np.array([prior.affected for prior in priors], float)
    if fit.parameters.prior.affected is not None and np.ptp(affected) > CONSTANTS.affected_disagree:
        yield PriorDisagreement("affected", None, *affected)


def _allows(fit: Fit) -> NDArray[np.bool_]:
    """Mark where each vote is right, for its class or its set; (sources, votes, classes)."""
    meanings = fit.moments.meanings
    return meanings >= meanings.max(axis=2, keepdims=True) * (1 - 1e-6)


def _names(fit: Fit, marked: NDArray[np.bool_]) -> tuple[str, ...]:
    return tuple(fit.parameters.names[j] for j in np.flatnonzero(marked))


def _effective_samples(
    fit: Fit, sensitivity: NDArray, specificity: NDArray, information: NDArray
) -> list[NDArray[np.float64]]:
    """Return how many true labels each source's sensitivity, and its specificity, are worth."""
    agreements, finding = fit.constraints.agreements, 1 - fit.constraints.shares[:, 0]
    says_yes = agreements.rates[:, 1 : fit.parameters.classes].sum(axis=1)
    # The variance of the gap between the two figures, which the rarer class bears the most of.
    gap = says_yes * (1 - says_yes) / (finding * (1 - finding) * information)
    samples = agreements.samples.diagonal() + 1
    return [
        1 / (gap * (1 - share) ** 2 / (value * (1 - value) + TINY) + 1 / (samples * share + 1))
        for value, share in ((sensitivity, finding), (specificity, 1 - finding))
    ]


def _joint(fit: Fit, j: int, k: int) -> tuple[float, ...]:
    """Return phi of equation (2) for a pair of sources.

    What their accuracies leave unexplained is shared among the classes, as one correlation in all.
    """
    c = fit.constraints
    first, second = c.accuracy(fit.effects)[[j, k]]
    unexplained = c.residuals(fit.effects, slice(j, j + 1))[0, k].T * np.outer(
        c.scale[j], c.scale[k]
    )
    room = np.sqrt(np.einsum("ca,cb->cab", first * (1 - first), second * (1 - second)))
    room /= np.tensordot(c.shares[j], room, 1) + TINY
    joint = np.maximum(np.einsum("ca,cb->cab", first, second) + unexplained * room, 0)
    return tuple((joint / joint.sum(axis=(1, 2), keepdims=True)).ravel().tolist())


def _copies(fit: Fit) -> NDArray[np.bool_]:
    """Mark the pairs that vote alike and err alike, (sources, sources)."""
    kappa = fit.constraints.agreements.kappa
    return (kappa >= CONSTANTS.identical_kappa) | (
        (kappa > CONSTANTS.near_copy) & (fit.correlation > CONSTANTS.near_copy)
    )


def _checkable(fit: Fit) -> NDArray[np.bool_]:
    """Mark the sources that overlap two independent others (the assumption of section 3.1.2)."""
    copies = _copies(fit)
    return ((fit.constraints.counted > 0) & ~copies) @ (1 / copies.sum(axis=1)) > 1.5


def _information(fit: Fit) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the precision that each source's estimate gets from checks, and from belief.

    The checks are those by other sources and by expert labels.
    """
    c = fit.constraints
    weights = np.repeat(c.pair_weights(fit.effects) / 2, fit.effects.shape[2], axis=1)
    checked = _checkable(fit) * c.by_source(
        lambda some: np.einsum("jb,jbc->j", weights[some], c.partners(fit.effects, some) ** 2)
    )
    own, expert_precision, belief = (
        np.einsum("jcc->j", t) for t in (c.own, c.expert_precision, c.belief)
    )
    copies = c.agreements.copies
    return (checked * copies + expert_precision) / own, belief * copies / own


def _interval(value: float, samples: float, chance: float, verified: float) -> tuple[float, float]:
    """Widen Wilson's interval for what no agreement between sources can show.

    Shared errors flatter a source, so the lower end moves toward what `chance` would score. A
    finding that the other sources miss makes it look worse, so both ends also move apart a little.
    """
    ends = np.array(_wilson(value, samples))
    ends[0] -= (1 - verified) * CONSTANTS.flattered * max(ends[0] - max(chance, 0), 0)
    reach = (1 - verified) * CONSTANTS.misjudged * np.sqrt(np.maximum(ends * (1 - ends), 0))
    return float(max(ends[0] - reach[0], 0)), float(min(ends[1] + reach[1], 1))


def _wilson(value: float, samples: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share that was measured on so many samples."""
    spread = 1.96**2 / samples
    half = np.sqrt(spread * (value * (1 - value) + spread / 4))
    low, high = ((value + spread / 2 + side * half) / (1 + spread) for side in (-1, 1))
    return float(np.clip(low, 0, value)), float(np.clip(high, value, 1))
