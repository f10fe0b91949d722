"""Filling in what a prior leaves out, and compiling it to a chain."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.prior import Prior, check_order, in_user_form

_USUAL_SHARE, _USUAL_EPISODE = 0.1, 10.0
_MOST_STATES = 10_000


def usual(classes: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the shares of time and the episodes, in frames, that stand where nothing is known."""
    shares = np.append(1 - _USUAL_SHARE, np.full(classes - 1, _USUAL_SHARE / (classes - 1)))
    return shares, _USUAL_EPISODE * np.append(shares[0] / _USUAL_SHARE, np.ones(classes - 1))


def complete(
    prior: Prior, shares: NDArray[np.float64], episode: NDArray[np.float64], rate: float | None
) -> Prior:
    """Fill in the prevalence and the episode length from these, as far as the rest allows."""
    classes = len(shares)
    if prior.patterns is not None:
        return prior
    typical, shortest = prior.episodes(classes, rate), prior.shortest(classes, rate)
    check_order(typical, shortest)
    if prior.prevalence is not None:
        shares = prior.shares(classes)
        if classes == 2 and shares[1] > typical[1] * shares[0] * (1 + 1e-9):
            raise DugongError(
                f"Episodes of {typical[1]:.3g} frames cannot fill {shares[1]:.1%} of the time: the "
                "gaps between them would be shorter than a frame. Lower “Share of time” or "
                "lengthen “Typical episode”."
            )
    elif prior.affected is not None:
        whole = np.isinf(typical[1:]).all()
        finding = (
            min(prior.affected, 1 - 1e-6) if whole else min(1 - shares[0], 0.9 * prior.affected)
        )
        shares = np.append(1 - finding, shares[1:] * finding / shares[1:].sum())
    if prior.prevalence is None:
        prior = replace(prior, prevalence=in_user_form(shares))
    if not np.isnan(typical[1]):
        return prior
    episode = np.maximum.reduce([episode, 2 * shortest - 1, 1 / (1 - shares)])
    if rate is None:
        return replace(prior, episode_frames=in_user_form(episode))
    return replace(prior, episode_seconds=in_user_form(episode / rate))


def chain_of(prior: Prior, classes: int, rate: float | None, susceptible: float = 1.0) -> Chain:
    """Compile a prior that `complete` has filled in, for recordings of this frame rate."""
    allowed = ~np.eye(classes, dtype=bool)
    for pair in prior.forbidden:
        if max(pair) >= classes:
            raise DugongError(
                f"The forbidden transition {pair} names a class that does not exist. "
                f"Use the numbers 0 to {classes - 1}."
            )
        allowed[pair] = False
    table = prior.table(classes)
    if table is not None:
        return Chain.of_patterns(table, allowed, max(susceptible, 1 - table.flat[0]))
    shares, episode = prior.shares(classes), prior.episodes(classes, rate)
    shortest = prior.shortest(classes, rate)
    if shortest[1:].sum() > _MOST_STATES:
        raise DugongError(
            f"“Shortest episode” comes to {shortest[1:].sum():,.0f} frames, and the most is "
            f"{_MOST_STATES:,}. Shorten it, and lengthen “Typical episode” instead."
        )
    return Chain.of_episodes(shares, episode, shortest, allowed, susceptible)


def susceptible_for(
    chain: Chain, lengths: NDArray, counts: NDArray, affected: float | None
) -> float:
    """Return the share of recordings that must follow the chain for `affected` to hold episodes.

    It is the larger figure, since a recording that follows the chain may yet stay background.
    `counts` recordings have each of the `lengths`. If no share is enough, it is 1.
    """
    finding, onsets = -np.expm1(chain.quiet[0]), -np.expm1(chain.quiet[-1]) * np.exp(chain.quiet[0])
    least = (finding + onsets) / 0.98
    if affected is None or onsets < 1e-50 or least >= 1 or not counts.any():
        return 1.0
    trial = np.geomspace(least, 1, 100)[:, None]
    stay = np.maximum(1 - onsets / np.maximum(trial - finding, 1e-12), 0)
    quiet = (1 - finding / trial) * stay ** (lengths[counts > 0] - 1)
    reached = trial[:, 0] * (1 - quiet @ counts[counts > 0] / counts.sum())
    return float(np.interp(affected, np.maximum.accumulate(reached), trial[:, 0]))


def described(
    prior: Prior, chain: Chain, rate: float | None, lengths: NDArray, counts: NDArray
) -> Prior:
    """Return a completed prior with every figure stated, in frames and in seconds."""
    classes = chain.classes
    episode, shortest = prior.episodes(classes, rate), prior.shortest(classes, rate)
    prevalence = prior.prevalence
    if prior.patterns is not None:
        steps = chain.patterns(2).reshape(classes, classes)
        shares = np.maximum(steps.sum(axis=1), 1e-9)
        prevalence = in_user_form(shares / shares.sum())
        episode = shares / (steps - np.diag(steps.diagonal())).sum(axis=1)
        shortest = np.ones(classes)
    least = 1 - Prior(prevalence).shares(classes)[0]
    if classes == 2:
        episode = np.maximum(episode, least / (1 - least))
    affected = 1 - chain.clear(lengths) @ counts / counts.sum() if counts.any() else 1.0
    typical = float(episode[1]) if np.isnan(episode[0]) else in_user_form(episode)
    briefest = in_user_form(shortest) if np.ptp(shortest[1:]) else float(shortest[1])
    return replace(
        prior,
        prevalence=prevalence,
        episode_frames=typical,
        episode_seconds=None if rate is None else np.divide(typical, rate),
        shortest_frames=briefest,
        shortest_seconds=None if rate is None else np.divide(briefest, rate),
        affected=float(np.clip(prior.affected or affected, least, 1)),
    )


def example_labels(
    prior: Prior,
    frames: int,
    count: int = 1,
    *,
    classes: int = 2,
    rate: float | None = None,
    seed: int = 0,
) -> NDArray[np.int8]:
    """Draw recordings' labels from a prior: (count, frames).

    Pass a fitted model's `prior_`; anything left out stands at 10% of the time, in episodes of 10
    frames. Each row has its own random numbers, so it changes little when a slider does.

    >>> example_labels(Prior(prevalence=0.3, episode_frames=4), frames=50, count=3).shape
    (3, 50)
    """
    chain = _chain_alone(prior, classes, rate, frames)
    rows = [chain.sample(frames, np.random.default_rng([seed, row])) for row in range(count)]
    return np.array(rows, np.int8).reshape(count, frames)


def pattern_table(
    prior: Prior, frames: int, *, classes: int = 2, rate: float | None = None
) -> NDArray[np.float64]:
    """Return the probability of each pattern on so many frames, as `Prior.patterns` takes it.

    >>> pattern_table(Prior(prevalence=0.2, episode_frames=2), 2).round(2).tolist()
    [0.7, 0.1, 0.1, 0.1]
    """
    return _chain_alone(replace(prior, affected=None), classes, rate, frames).patterns(frames)


def _chain_alone(prior: Prior, classes: int, rate: float | None, frames: int) -> Chain:
    filled = complete(prior, *usual(classes), rate)
    everyone = chain_of(filled, classes, rate)
    susceptible = susceptible_for(everyone, np.array([max(frames, 1)]), np.ones(1), prior.affected)
    return chain_of(filled, classes, rate, susceptible)
