"""The paper's distribution prior P(Y) (section 2.1), filled in and compiled to a Markov chain.

Every prior becomes one small state machine, so one inference routine serves them all.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.prior import Prior, in_user_form
from dugong_core.label_model.constants import CONSTANTS

# The chance of a step that the prior rules out. It lets expert labels overrule the prior.
LEAK = 1e-100
_RAREST_PATTERN = 1e-30
_BALANCING_ROUNDS = 200


@dataclass(frozen=True, eq=False)
class Chain:
    """A Markov chain whose states each carry a class. State 0 begins a run of background.

    Attributes:
        label: each state's class, (states,).
        start: each state's probability on a recording's first frame, (states,).
        origin, target, chance: the steps between states, (steps,).
        background_steps: the log probability of each step along the path that stays background,
            beginning with its start. The last one repeats for ever.
        susceptible: the share of recordings that follow the chain. The rest are background.
        waits: for how many frames a path that moves to each state must wait before it arrives,
            (states,). It has that state's class meanwhile, and can only leak out.
        waiting_start: the probability of each frame of that wait on a recording's first frame.
    """

    label: NDArray[np.int64]
    start: NDArray[np.float64]
    origin: NDArray[np.int64]
    target: NDArray[np.int64]
    chance: NDArray[np.float64]
    background_steps: NDArray[np.float64]
    susceptible: float
    waits: NDArray[np.int64]
    waiting_start: NDArray[np.float64]

    @classmethod
    def of_episodes(
        cls,
        shares: NDArray[np.float64],
        episode: NDArray[np.float64],
        shortest: NDArray[np.float64],
        allowed: NDArray[np.bool_],
        susceptible: float = 1.0,
    ) -> "Chain":
        """Compile shares of time and durations in frames, each (classes,).

        A class's episode waits for `shortest - 1` frames, and then stays in the state with the
        class's own number. `allowed[a, b]` lets b follow a.
        """
        classes = len(shares)
        shares = np.append(0, shares[1:] / susceptible)
        shares[0] = max(1 - shares.sum(), LEAK)
        forced = np.append(0, np.round(shortest[1:]) - 1).astype(np.int64)
        # Episodes are never briefer than chance makes them: that would forbid a second frame.
        episode = np.maximum(episode, forced + 1 / np.maximum(1 - shares, 1e-6))
        flow = shares / episode
        flow[0] = _background_flow(flow, shares[0])
        episode[0] = shares[0] / flow[0] if flow[0] else np.inf
        moves = _destinations(flow, allowed) / (episode - forced)[:, None]

        stay = np.maximum(1 - moves.sum(axis=1), LEAK)
        origin, target = np.divmod(np.arange(classes**2), classes)
        steps = origin, target, (moves + np.diag(stay)).ravel()
        start, background = shares - flow * forced, np.log([shares[0], stay[0]])
        chain = cls._with_leaks(np.arange(classes), start, steps, background, susceptible)
        return replace(chain, waits=forced, waiting_start=np.maximum(flow, LEAK))

    @classmethod
    def of_patterns(
        cls, table: NDArray[np.float64], allowed: NDArray[np.bool_], susceptible: float = 1.0
    ) -> "Chain":
        """Compile the paper's table over T frames to states that remember T - 1 labels.

        A recording's first T frames follow the table exactly, and each later frame follows what
        the table says comes after the T - 1 before it.
        """
        classes = len(table)
        table = table.copy()
        table.flat[0] -= 1 - susceptible
        table = np.multiply.outer(table, table) if table.ndim == 1 else table
        table = np.maximum(table / table.sum(), _RAREST_PATTERN)
        first = np.cumsum([0, *(classes**size for size in range(1, table.ndim))])
        origins, targets, chances = [], [], []
        for size in range(1, table.ndim):
            joint = table.reshape(classes**size, classes, -1).sum(axis=2)
            joint *= (allowed | np.eye(classes, dtype=bool))[np.arange(len(joint)) % classes]
            longer = np.arange(joint.size)
            full = size == table.ndim - 1
            origins.append(first[size - 1] + longer // classes)
            targets.append(first[size - 1] + longer % len(joint) if full else first[size] + longer)
            chances.append((joint / joint.sum(axis=1, keepdims=True)).ravel())
        start = np.zeros(first[-1])
        start[:classes] = table.reshape(classes, -1).sum(axis=1)
        steps = np.concatenate(origins), np.concatenate(targets), np.concatenate(chances)
        background_steps = np.log([start[0], *(chance[0] for chance in chances)])
        return cls._with_leaks(
            np.arange(first[-1]) % classes, start, steps, background_steps, susceptible
        )

    @classmethod
    def _with_leaks(
        cls,
        label: NDArray[np.int64],
        start: NDArray[np.float64],
        steps: tuple[NDArray, NDArray, NDArray],
        background_steps: NDArray[np.float64],
        susceptible: float,
    ) -> "Chain":
        """Let every state reach every class, if only by a leak."""
        origin, target, chance = steps
        reached = np.zeros((len(label), label.max() + 1), bool)
        reached[origin, label[target]] = True
        stuck, missed = np.nonzero(~reached)
        return cls(
            label,
            np.maximum(start, LEAK),
            np.append(origin, stuck),
            np.append(target, missed),
            np.maximum(np.append(chance, np.zeros(len(stuck))), LEAK),
            background_steps,
            susceptible,
            np.zeros(len(label), np.int64),
            np.full(len(label), LEAK),
        )

    def unrolled(self, frames: float = np.inf) -> "Chain":
        """Return the chain with a state for each frame of a wait, as it is on so many frames."""
        if not self.waits.any():
            return self
        classes, waits = self.classes, np.minimum(self.waits, frames).astype(np.int64)
        label, steps = _with_forced_states(self.chance.reshape(classes, classes), waits)
        start = np.append(self.start, self.waiting_start[label[classes:]])
        # A wait that is cut begins with a state that stands for all those left out.
        left_out = self.waiting_start * (self.waits - waits)
        start[(classes + np.cumsum(waits) - waits)[waits > 0]] += left_out[waits > 0]
        return self._with_leaks(label, start, steps, self.background_steps, self.susceptible)

    @property
    def classes(self) -> int:
        """Count the classes."""
        return int(self.label.max()) + 1

    def log_background(self, lengths: ArrayLike) -> NDArray[np.float64]:
        """Return the log probability that the chain stays background for so many frames."""
        known = len(self.background_steps)
        head = np.interp(
            np.asarray(lengths), np.arange(known + 1), np.cumsum([0, *self.background_steps])
        )
        return head + np.maximum(np.subtract(lengths, known), 0) * self.background_steps[-1]

    def background_probability(self, lengths: ArrayLike) -> NDArray[np.float64]:
        """Return the probability that a span of so many frames holds only background."""
        return 1 - self.susceptible + self.susceptible * np.exp(self.log_background(lengths))

    def patterns(self, frames: int) -> NDArray[np.float64]:
        """Return the probability of each sequence of labels on so many frames, counting order."""
        if self.waits.any():
            return self.unrolled(frames).patterns(frames)
        of_class = np.eye(self.classes)[self.label].T
        joint = self.start * of_class
        for _ in range(frames - 1):
            moved = np.zeros_like(joint)
            np.add.at(moved.T, self.target, (joint[:, self.origin] * self.chance).T)
            joint = (moved[:, None] * of_class).reshape(-1, len(self.label))
        table = joint.sum(axis=1) * self.susceptible
        table[0] += 1 - self.susceptible
        return table

    def sample(self, frames: int, generator: np.random.Generator) -> NDArray[np.int8]:
        """Draw one recording's labels, a stay in one state at a time: (frames,)."""
        labels = np.zeros(frames, np.int8)
        if generator.random() >= self.susceptible:
            return labels
        starts = np.append(self.start, self.waiting_start * self.waits)
        is_waiting, state = divmod(
            generator.choice(len(starts), p=starts / starts.sum()), len(self.start)
        )
        frame, wait = 0, generator.integers(self.waits[state]) + 1 if is_waiting else 0
        while frame < frames:
            exits = (self.origin == state) & (self.target != state)
            chances = np.cumsum(self.chance[exits])
            stay = wait + min(generator.geometric(min(chances[-1], 1)), frames)
            labels[frame : frame + stay] = self.label[state]
            frame += stay
            state = self.target[exits][np.searchsorted(chances, generator.random() * chances[-1])]
            wait = self.waits[state]
        return labels


def _background_flow(flow: NDArray[np.float64], share: float) -> float:
    """Return the background's episodes a frame, as near its own figure as the others allow."""
    most = flow[1:].sum()
    least = 2 * flow[1:].max() - most
    return min(most if np.isnan(flow[0]) else np.clip(flow[0], least, most), share)


def _destinations(flow: NDArray[np.float64], allowed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Choose what follows each class so that as many episodes begin as end (Sinkhorn scaling)."""
    moves = allowed.astype(float)
    if len(flow) > 2:
        wanted = np.maximum(flow, _RAREST_PATTERN)
        pull = wanted
        for _ in range(_BALANCING_ROUNDS):
            pull = wanted / (wanted / (moves @ pull + LEAK) @ moves + LEAK)
            pull = np.maximum(pull / pull[allowed.any(axis=0)].max(initial=LEAK), _RAREST_PATTERN)
        moves = moves * pull
    return moves / np.maximum(moves.sum(axis=1, keepdims=True), LEAK)


def _with_forced_states(
    transitions: NDArray[np.float64], forced: NDArray[np.int64]
) -> tuple[NDArray[np.int64], tuple[NDArray, NDArray, NDArray]]:
    """Put `forced[c]` states of one frame each before class c's own state.

    Return each state's class, and the `origin, target, chance` of the steps between the states.
    """
    classes = len(forced)
    label = np.append(np.arange(classes), np.repeat(np.arange(classes), forced))
    entry = np.where(forced > 0, classes + np.cumsum(forced) - forced, np.arange(classes))
    passing = np.arange(classes, len(label))
    is_last = np.append(np.diff(label[passing]), 1)[: len(passing)] != 0
    origin, target = np.divmod(np.arange(classes**2), classes)
    target = np.where(origin == target, target, entry[target])
    return label, (
        np.append(origin, passing),
        np.append(target, np.where(is_last, label[passing], passing + 1)),
        np.append(transitions.ravel(), np.ones(len(passing))),
    )


def default_figures(classes: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the shares of time and the episodes, in frames, that stand where nothing is known."""
    share, episode = CONSTANTS.default_prevalence, CONSTANTS.default_episode_frames
    shares = np.append(1 - share, np.full(classes - 1, share / (classes - 1)))
    return shares, episode * np.append(shares[0] / share, np.ones(classes - 1))


def complete_prior(
    prior: Prior, shares: NDArray[np.float64], episode: NDArray[np.float64], rate: float | None
) -> Prior:
    """Fill in the prevalence and the episode length from these, as far as the rest allows."""
    classes = len(shares)
    if prior.patterns is not None:
        return prior
    prior.check_durations(classes, rate)
    typical, shortest = prior.episodes(classes, rate), prior.shortest(classes, rate)
    if prior.prevalence is not None:
        shares = prior.shares(classes)
    else:
        if prior.affected is not None:
            shares = _within_affected(shares, prior.affected, np.isinf(typical[1:]).all())
        prior = replace(prior, prevalence=in_user_form(shares))
    if not np.isnan(typical[1]):
        return prior
    episode = np.maximum.reduce([episode, 2 * shortest - 1, 1 / (1 - shares)])
    if rate is None:
        return replace(prior, episode_frames=in_user_form(episode))
    return replace(prior, episode_seconds=in_user_form(episode / rate))


def _within_affected(
    shares: NDArray[np.float64], affected: float, endless: bool | np.bool_
) -> NDArray[np.float64]:
    """Scale the findings' shares to fit the affected recordings, which endless episodes fill."""
    finding = min(affected, 1 - 1e-6) if endless else min(1 - shares[0], 0.9 * affected)
    return np.append(1 - finding, shares[1:] * finding / shares[1:].sum())


def compile_prior(
    prior: Prior, classes: int, rate: float | None, susceptible: float = 1.0
) -> Chain:
    """Compile a prior that `complete_prior` has filled in, for recordings of this frame rate."""
    allowed, table = prior.allowed_transitions(classes), prior.table(classes)
    if table is not None:
        return Chain.of_patterns(table, allowed, max(susceptible, 1 - table.flat[0]))
    shares, episode = prior.shares(classes), prior.episodes(classes, rate)
    return Chain.of_episodes(shares, episode, prior.shortest(classes, rate), allowed, susceptible)


def susceptible_share(
    chain: Chain, lengths: NDArray, counts: NDArray, affected: float | None
) -> float:
    """Return the share of recordings that must follow the chain for `affected` to hold episodes.

    It is the larger figure, since a recording that follows the chain may yet stay background.
    `counts` recordings have each of the `lengths`. If no share is enough, it is 1.
    """
    finding, onsets = (
        -np.expm1(chain.background_steps[0]),
        -np.expm1(chain.background_steps[-1]) * np.exp(chain.background_steps[0]),
    )
    least = (finding + onsets) / 0.98
    if affected is None or onsets < 1e-50 or least >= 1 or not counts.any():
        return 1.0
    trial = np.geomspace(least, 1, 100)[:, None]
    stay = np.maximum(1 - onsets / np.maximum(trial - finding, 1e-12), 0)
    unaffected = (1 - finding / trial) * stay ** (lengths[counts > 0] - 1)
    reached = trial[:, 0] * (1 - unaffected @ counts[counts > 0] / counts.sum())
    return float(np.interp(affected, np.maximum.accumulate(reached), trial[:, 0]))


def state_every_figure(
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
    affected = (
        1 - chain.background_probability(lengths) @ counts / counts.sum() if counts.any() else 1.0
    )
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
    chain = _compile_without_votes(prior, classes, rate, frames)
    rows = [chain.sample(frames, np.random.default_rng([seed, row])) for row in range(count)]
    return np.array(rows, np.int8).reshape(count, frames)


def pattern_table(
    prior: Prior, frames: int, *, classes: int = 2, rate: float | None = None
) -> NDArray[np.float64]:
    """Return the probability of each pattern on so many frames, as `Prior.patterns` takes it.

    >>> pattern_table(Prior(prevalence=0.2, episode_frames=2), 2).round(2).tolist()
    [0.7, 0.1, 0.1, 0.1]
    """
    return _compile_without_votes(replace(prior, affected=None), classes, rate, frames).patterns(
        frames
    )


def _compile_without_votes(prior: Prior, classes: int, rate: float | None, frames: int) -> Chain:
    filled = complete_prior(prior, *default_figures(classes), rate)
    everyone = compile_prior(filled, classes, rate)
    susceptible = susceptible_share(
        everyone, np.array([max(frames, 1)]), np.ones(1), prior.affected
    )
    return compile_prior(filled, classes, rate, susceptible)
