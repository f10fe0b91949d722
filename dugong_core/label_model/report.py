"""What a fit says about the sources, in a form that a screen can show."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import IDENTICAL, TINY
from dugong_core.label_model.fitting import Fit

NoticeKind = Literal[
    "near_copy",
    "denies_others",
    "looks_inverted",
    "too_few_sources",
    "prior_disagrees",
    "approximate_inference",
]
_DEPENDENT, _NEAR_COPY = 0.2, 0.7
_ODDS_DISAGREE, _LENGTHS_DISAGREE, _AFFECTED_DISAGREE = 2.0, 4.0, 0.4


@dataclass(frozen=True)
class SourceEstimate:
    """A source's behaviour, estimated with no truth. A span source is judged on its spans.

    Attributes:
        sensitivity: how often it votes for the finding where there is one (for the right one).
        specificity: how often it votes for no finding where there is none. Abstaining counts.
        sensitivity_interval, specificity_interval: about 95%, if the model holds.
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
class Dependency:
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
class Notice:
    """Something that the user should know, as a plain sentence about these sources."""

    kind: NoticeKind
    sources: tuple[str, ...]
    message: str


def source_estimates(fit: Fit) -> tuple[SourceEstimate, ...]:
    """Describe each source."""
    c, parameters = fit.constraints, fit.parameters
    accuracy, classes = fit.accuracy, parameters.classes
    mix = c.shares[:, 1:] / c.shares[:, 1:].sum(axis=1, keepdims=True)
    sensitivity = np.einsum("jc,jcc->j", mix, accuracy[:, 1:, 1:classes])
    specificity = 1 - accuracy[:, 0, 1:classes].sum(axis=1)
    checked, believed = _information(fit)
    finding, says_yes = 1 - c.shares[:, 0], c.agreements.rates[:, 1:classes].sum(axis=1)
    # The error of the gap between the two figures, which the rarer class bears the most of.
    gap = says_yes * (1 - says_yes) / (finding * (1 - finding) * (checked + believed))
    samples = c.agreements.samples.diagonal() + 1
    worth = [
        1 / (gap * (1 - share) ** 2 / (value * (1 - value) + TINY) + 1 / (samples * share + 1))
        for value, share in ((sensitivity, finding), (specificity, 1 - finding))
    ]
    assumed = checked < believed
    return tuple(
        SourceEstimate(
            name,
            float(sensitivity[j]),
            float(specificity[j]),
            _wilson(sensitivity[j], worth[0][j]),
            _wilson(specificity[j], worth[1][j]),
            float(parameters.weight[j]),
            bool(assumed[j]),
        )
        for j, name in enumerate(parameters.names)
    )


def dependencies(fit: Fit) -> tuple[Dependency, ...]:
    """List the declared pairs and those whose errors clearly go together, strongest first."""
    agreements, names = fit.constraints.agreements, fit.parameters.names
    strength = np.where(agreements.kappa >= IDENTICAL, agreements.kappa, fit.correlation)
    clear = (strength > _DEPENDENT) & (strength**2 * agreements.samples > 3**2)
    clear &= ~fit.constraints.specialists
    listed = np.triu(clear | fit.declared | (agreements.kappa >= IDENTICAL), 1)
    pairs = [
        Dependency(names[j], names[k], float(strength[j, k]), True, _joint(fit, j, k))
        if fit.declared[j, k]
        else Dependency(names[j], names[k], float(strength[j, k]), False)
        for j, k in np.argwhere(listed)
    ]
    return tuple(sorted(pairs, key=lambda pair: -pair.strength))


def notices(fit: Fit, sources: tuple[SourceEstimate, ...]) -> tuple[Notice, ...]:
    """List what the user should know about this fit."""
    groups = [tuple(sources[j].name for j in group) for group in _groups(_copies(fit))]
    found = [
        Notice("near_copy", group, f"{_listed(group)} are near copies, so they count as about one.")
        for group in groups
    ]
    c = fit.constraints
    leaning = np.einsum("jca,jcd,jda->j", fit.effects, c.own, c.believed)
    size = np.sqrt(np.einsum("jca,jcd,jda->j", c.believed, c.own, c.believed)) + TINY
    for j in np.flatnonzero(leaning / size * np.sqrt(sum(_information(fit))) < -2):
        name = sources[j].name
        message = (
            f"{_listed((name,))} looks inverted: it disagrees with the others more than chance "
            "would. Its votes are read the other way round. Check its rule."
        )
        found.append(Notice("looks_inverted", (name,), message))
    unchecked = np.flatnonzero(c.agreements.voting & ~_checkable(fit))
    if alone := tuple(sources[j].name for j in unchecked if sources[j].assumed):
        message = (
            f"It takes two other independent sources to check a source, so the accuracy of "
            f"{_listed(alone)} is assumed. Add expert labels, or sources that look elsewhere."
        )
        found.append(Notice("too_few_sources", alone, message))
    elif c.agreements.voting.any() and all(source.assumed for source in sources):
        message = (
            "The votes are too few or too alike to check any source, so every accuracy is assumed. "
            "Add recordings, or label some yourself, with and without the finding."
        )
        found.append(Notice("too_few_sources", fit.parameters.names, message))
    return (*found, *_denials(fit), *_disagreements(fit), *_approximations(fit))


def _denials(fit: Fit) -> Iterator[Notice]:
    """Name the sources of one finding that vote background where others see another."""
    names, classes = fit.parameters.names, fit.parameters.classes
    pairs = fit.moments.pairs.sum(axis=0)[: len(names), :, : len(names), 1:classes].sum(axis=2)
    finds = fit.constraints.agreements.rates[:, 1:classes] > 0
    denied, seen = ((counts * ~finds).sum(axis=1) for counts in (pairs[:, 0], pairs.sum(axis=1)))
    narrow = np.flatnonzero((finds.sum(axis=1) == 1) & (denied > seen / 4))
    if sources := tuple(names[j] for j in narrow):
        message = (
            f"Where other sources see another finding, {_listed(sources)} voted for the "
            "background, which counts against them all. A rule for one finding should abstain: "
            "switch off its “no”, or return None in place of False."
        )
        yield Notice("denies_others", sources, message)


def _joint(fit: Fit, j: int, k: int) -> tuple[float, ...]:
    """Share what the accuracies leave unexplained among the classes, as one correlation in all."""
    c = fit.constraints
    first, second = c.accuracy(fit.effects)[[j, k]]
    unexplained = c.residuals(fit.effects)[j, k].T * np.outer(c.scale[j], c.scale[k])
    room = np.sqrt(np.einsum("ca,cb->cab", first * (1 - first), second * (1 - second)))
    room /= np.tensordot(c.shares[j], room, 1) + TINY
    joint = np.maximum(np.einsum("ca,cb->cab", first, second) + unexplained * room, 0)
    return tuple((joint / joint.sum(axis=(1, 2), keepdims=True)).ravel().tolist())


def _copies(fit: Fit) -> NDArray[np.bool_]:
    """Mark the pairs that vote alike and err alike, (sources, sources)."""
    kappa = fit.constraints.agreements.kappa
    return (kappa >= IDENTICAL) | ((kappa > _NEAR_COPY) & (fit.correlation > _NEAR_COPY))


def _checkable(fit: Fit) -> NDArray[np.bool_]:
    """Mark the sources that overlap two independent others (the assumption of section 3.1.2)."""
    copies = _copies(fit)
    return ((fit.constraints.counted > 0) & ~copies) @ (1 / copies.sum(axis=1)) > 1.5


def _information(fit: Fit) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the precision that each source's correlation with its task gets from checks, by
    other sources and expert labels, and from belief."""
    c = fit.constraints
    weights = np.repeat(c.pair_weights(fit.effects) / 2, fit.effects.shape[2], axis=1)
    checked = np.einsum("jb,jbc->j", weights, c.partners(fit.effects) ** 2) * _checkable(fit)
    own, expertise, belief = (np.einsum("jcc->j", t) for t in (c.own, c.expertise, c.belief))
    copies = c.agreements.copies
    return (checked * copies + expertise) / own, belief * copies / own


def _wilson(value: float, samples: float) -> tuple[float, float]:
    spread = 1.96**2 / samples
    half = np.sqrt(spread * (value * (1 - value) + spread / 4))
    low, high = ((value + spread / 2 + side * half) / (1 + spread) for side in (-1, 1))
    return float(np.clip(low, 0, value)), float(np.clip(high, value, 1))


def _disagreements(fit: Fit) -> list[Notice]:
    classes, rate = fit.parameters.classes, fit.parameters.rate
    if not fit.constraints.agreements.rates[:, 1:classes].any():
        return []
    priors, found = (fit.prior, fit.votes_prior), []
    shares = np.maximum([prior.shares(classes) for prior in priors], TINY)
    episodes = np.array([prior.episodes(classes) for prior in priors])
    for c in range(1, classes):
        which = f" for class {c}" if classes > 2 else ""
        if np.ptp(np.log(shares[:, c] / (1 - shares[:, c]))) > np.log(_ODDS_DISAGREE):
            found.append((f"“Share of time”{which}", [f"{share:.1%}" for share in shares[:, c]]))
        if np.log(_LENGTHS_DISAGREE) < np.ptp(np.log(episodes[:, c])) < np.inf:
            lengths = [f"{n / rate:.3g} s" if rate else f"{n:.3g} frames" for n in episodes[:, c]]
            found.append((f"“Typical episode”{which}", lengths))
    affected = np.array([prior.affected for prior in priors], float)
    if fit.parameters.prior.affected is not None and np.ptp(affected) > _AFFECTED_DISAGREE:
        found.append(("“Share of recordings affected”", [f"{share:.0%}" for share in affected]))
    return [
        Notice("prior_disagrees", (), f"{slider} is {yours}, but the votes suggest {theirs}.")
        for slider, (yours, theirs) in found
    ]


def _approximations(fit: Fit) -> list[Notice]:
    moments = fit.moments
    if not moments.crowded[0] or fit.parameters.literal:
        return []
    names = tuple(moments.names[j] for j in np.flatnonzero(moments.claims_any))
    message = (
        f"{moments.crowded[0]:,} spans of {_listed(names)} overlap so many others that the "
        "probabilities there are approximate. A longer step between windows makes them exact."
    )
    return [Notice("approximate_inference", names, message)]


def _groups(linked: NDArray[np.bool_]) -> list[NDArray[np.int64]]:
    """Return the connected groups of two or more sources."""
    group = np.arange(len(linked))
    while (
        group != (lowest := np.where(linked, group, len(group)).min(axis=1, initial=len(group)))
    ).any():
        group = lowest
    return [np.flatnonzero(group == first) for first in np.flatnonzero(np.bincount(group) > 1)]


def _listed(names: tuple[str, ...]) -> str:
    quoted = [f"“{name}”" for name in names]
    if len(quoted) > 6:
        quoted = [*quoted[:5], f"{len(quoted) - 5} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
