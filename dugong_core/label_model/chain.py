"""Every prior compiles to one small state machine, so one inference routine serves them all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
        quiet: the log probability of each step along the path that stays background, beginning
            with its start. The last one repeats for ever.
        susceptible: the share of recordings that follow the chain. The rest are background.
    """

    label: NDArray[np.int64]
    start: NDArray[np.float64]
    origin: NDArray[np.int64]
    target: NDArray[np.int64]
    chance: NDArray[np.float64]
    quiet: NDArray[np.float64]
    susceptible: float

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

        A class's episode passes through `shortest - 1` states of one frame each, and then stays
        in the state with the class's own number. `allowed[a, b]` lets b follow a.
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

        label = np.append(np.arange(classes), np.repeat(np.arange(classes), forced))
        entry = np.where(forced > 0, classes + np.cumsum(forced) - forced, np.arange(classes))
        passing = np.arange(classes, len(label))
        onward = np.where(np.append(np.diff(label[passing]), 1)[: len(passing)], 0, passing + 1)
        origin, target = np.divmod(np.arange(classes**2), classes)
        stay = np.maximum(1 - moves.sum(axis=1), LEAK)
        steps = (
            np.append(origin, passing),
            np.append(
                np.where(origin == target, target, entry[target]),
                np.where(onward, onward, label[passing]),
            ),
            np.append((moves + np.diag(stay)).ravel(), np.ones(len(passing))),
        )
        start = np.append(shares - flow * forced, flow[label[passing]])
        return cls._leaking(label, start, steps, np.log([shares[0], stay[0]]), susceptible)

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
        quiet = np.log([start[0], *(chance[0] for chance in chances)])
        return cls._leaking(np.arange(first[-1]) % classes, start, steps, quiet, susceptible)

    @classmethod
    def _leaking(
        cls,
        label: NDArray[np.int64],
        start: NDArray[np.float64],
        steps: tuple[NDArray, NDArray, NDArray],
        quiet: NDArray[np.float64],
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
            quiet,
            susceptible,
        )

    @property
    def classes(self) -> int:
        """How many classes there are."""
        return int(self.label.max()) + 1

    def log_quiet(self, lengths: ArrayLike) -> NDArray[np.float64]:
        """Return the log probability that the chain stays background for so many frames."""
        known = len(self.quiet)
        head = np.interp(np.asarray(lengths), np.arange(known + 1), np.cumsum([0, *self.quiet]))
        return head + np.maximum(np.subtract(lengths, known), 0) * self.quiet[-1]

    def clear(self, lengths: ArrayLike) -> NDArray[np.float64]:
        """Return the probability that a span of so many frames holds only background."""
        return 1 - self.susceptible + self.susceptible * np.exp(self.log_quiet(lengths))

    def patterns(self, frames: int) -> NDArray[np.float64]:
        """Return the probability of each sequence of labels on so many frames, counting order."""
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
        state, frame = generator.choice(len(self.start), p=self.start / self.start.sum()), 0
        while frame < frames:
            exits = (self.origin == state) & (self.target != state)
            chances = np.cumsum(self.chance[exits])
            stay = min(generator.geometric(min(chances[-1], 1)), frames)
            labels[frame : frame + stay] = self.label[state]
            frame += stay
            state = self.target[exits][np.searchsorted(chances, generator.random() * chances[-1])]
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
