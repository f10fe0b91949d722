"""The user's belief about how labels are distributed (the paper's section 2.1)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.checks import ABSTAIN
from dugong_core.data.expert import ExpertLabels
from dugong_core.data.votes import Votes
from dugong_core.errors import DugongError

PerClass = float | Sequence[float] | NDArray[np.float64]

# What users know each setting as, on the Prior screen and in its errors.
SETTING_TITLES = {
    "prevalence": "Share of time",
    "episode_frames": "Typical episode",
    "episode_seconds": "Typical episode",
    "shortest_frames": "Shortest episode",
    "shortest_seconds": "Shortest episode",
    "affected": "Share of recordings affected",
    "patterns": "Pattern table",
}
LONGEST_PATTERN = 8
MOST_PATTERNS = 1024
_MOST_SHORTEST_FRAMES = 100_000_000  # Far longer than any recording.


@dataclass(frozen=True)
class Prior:
    """A prior says how labels are distributed. What it leaves out is estimated from the votes.

    With more than two classes, `prevalence` lists every class, background first. The durations
    may do so too, or give one number for all findings.

    Attributes:
        prevalence: the finding's share of all frames, unaffected recordings included.
        episode_frames, episode_seconds: an episode's mean length. `inf` makes the finding a
            property of the whole recording. Seconds are used wherever a frame rate is known.
        shortest_frames, shortest_seconds: no episode is shorter, unless a recording's first or
            last frame cuts it.
        affected: the share of recordings that hold any episode.
        forbidden: pairs `(a, b)` such that class b never follows class a directly.
        patterns: the paper's table: a weight for each sequence of labels on up to 8 frames, in
            counting order (000, 001, 010, ...). It replaces the prevalence and the durations.

    >>> Prior(prevalence=0.1, episode_seconds=2).to_dict()
    {'prevalence': 0.1, 'episode_seconds': 2.0}
    """

    prevalence: PerClass | None = None
    episode_frames: PerClass | None = None
    episode_seconds: PerClass | None = None
    shortest_frames: PerClass | None = None
    shortest_seconds: PerClass | None = None
    affected: float | None = None
    forbidden: Sequence[tuple[int, int]] = ()
    patterns: Sequence[float] | NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        for name in SETTING_TITLES:
            object.__setattr__(self, name, _as_numbers(name, getattr(self, name)))
        object.__setattr__(self, "forbidden", _as_pairs(self.forbidden))
        self._check_ranges()
        self._check_combinations()

    @classmethod
    def uniform(cls, classes: int = 2) -> "Prior":
        """Return the prior under which every sequence of labels is as likely as any other."""
        episode = classes / (classes - 1)
        return cls(
            prevalence=in_user_form(np.full(classes, 1 / classes)),
            episode_frames=in_user_form(np.full(classes, episode)),
            affected=1,
        )

    @classmethod
    def from_expert(cls, votes: Votes, expert: ExpertLabels | ArrayLike) -> "Prior":
        """Measure the prior on expert labels: the paper's dev-set prior (section 4.3).

        It is fair only if the labelled stretches were chosen without regard to the finding.
        """
        labels = ExpertLabels.of(votes, expert)
        start, stop, label = votes.layout.runs(labels.on_frames(votes.layout))
        known = label != ABSTAIN
        frames = np.bincount(label[known], (stop - start)[known], votes.classes)
        if not (frames[0] and frames[1:].any()):
            raise DugongError(
                "The expert labels do not hold both the finding and the background yet. "
                "Label a stretch of each, then try again."
            )
        # Only an edge that was seen ends an episode: a stretch may have been cut short.
        seen = known[:-1] & known[1:] & ~np.isin(stop[:-1], votes.offsets)
        edges = np.bincount(np.append(label[:-1][seen], label[1:][seen]), minlength=votes.classes)
        frames = np.maximum(frames, 0.5)
        episode = np.maximum(frames / np.maximum(edges / 2, 0.5), 1)
        episode = episode if seen.any() else np.full(votes.classes, np.inf)
        where = votes.layout.recording_of(start)
        rates = np.array([]) if votes.frame_rates is None else votes.frame_rates[where[known]]
        rates = rates[np.isfinite(rates)]
        share = frames / frames.sum()
        affected = _share_affected(labels, where[label > 0], where[~known])
        return cls(
            prevalence=in_user_form(share),
            episode_frames=None if rates.size else in_user_form(episode),
            episode_seconds=in_user_form(episode / rates.mean()) if rates.size else None,
            affected=None if affected is None else max(affected, 1 - share[0]),
        )

    @property
    def rules_out_sequences(self) -> bool:
        """Say whether it can make some sequences of labels impossible, and not just unlikely.

        >>> Prior(0.1, episode_seconds=2).rules_out_sequences
        False
        >>> Prior(shortest_frames=3).rules_out_sequences
        True
        """
        limits = self.shortest_frames, self.shortest_seconds, self.patterns
        endless = any(np.isinf(x or 0).any() for x in (self.episode_frames, self.episode_seconds))
        return endless or bool(self.forbidden) or any(limit is not None for limit in limits)

    def in_plainest_form(self, classes: int, rate: float | None) -> "Prior":
        """Return the same belief without the settings that say nothing, however they are spelt.

        >>> Prior(shortest_frames=1, shortest_seconds=0.01).in_plainest_form(2, 30) == Prior()
        True
        """
        if (self.shortest(classes, rate) > 1).any():
            return self
        return replace(self, shortest_frames=None, shortest_seconds=None)

    def of_wholes(self) -> "Prior":
        """Return the belief about shares alone, for a class that never changes in a recording."""
        affected = self.affected if self.prevalence is None else None
        return Prior(self.prevalence, episode_frames=math.inf, affected=affected)

    def to_dict(self) -> dict[str, Any]:
        """Return what is set, as numbers and lists that TOML can hold."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {k: np.array(v).tolist() for k, v in values.items() if v not in (None, ())}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Prior":
        """Undo `to_dict`."""
        known = [field.name for field in fields(cls)]
        for name in values:
            if name not in known:
                raise DugongError(f"The prior has no setting {name!r}. Use: {', '.join(known)}.")
        return cls(**values)

    def shares(self, classes: int) -> NDArray[np.float64]:
        """Return each class's share of time, (classes,). It must have been given."""
        given = np.array(self.prevalence, float, ndmin=1)
        shares = np.append(1 - given, given) if given.size == 1 else given
        _check_count("prevalence", shares, classes)
        return shares / shares.sum()

    def episodes(self, classes: int, rate: float | None = None) -> NDArray[np.float64]:
        """Return each class's mean episode in frames at this rate, (classes,); NaN if left out."""
        return self.durations("episode", classes, rate)

    def shortest(self, classes: int, rate: float | None = None) -> NDArray[np.float64]:
        """Return each class's shortest episode in frames at this rate, (classes,)."""
        shortest = np.fmax(self.durations("shortest", classes, rate), 1)
        if shortest[1:].max() > _MOST_SHORTEST_FRAMES:
            raise DugongError(
                f"“Shortest episode” comes to {shortest[1:].max():,.0f} frames, and the most is "
                f"{_MOST_SHORTEST_FRAMES:,}. Shorten it, and lengthen “Typical episode” instead."
            )
        return shortest

    def table(self, classes: int) -> NDArray[np.float64] | None:
        """Return the pattern table as probabilities, with one axis a frame."""
        if self.patterns is None:
            return None
        frames = round(math.log(len(self.patterns), classes))
        if classes**frames != len(self.patterns) or not 1 <= frames <= longest_pattern(classes):
            raise DugongError(
                f"“Pattern table” has {len(self.patterns)} entries. For {classes} classes, give "
                f"{classes}, {classes**2}, … up to {classes ** longest_pattern(classes)}."
            )
        return np.reshape(self.patterns, (classes,) * frames) / np.sum(self.patterns)

    def durations(self, kind: str, classes: int, rate: float | None) -> NDArray[np.float64]:
        """Return each class's "episode" or "shortest" in frames; NaN where it is left out."""
        frames, seconds = getattr(self, f"{kind}_frames"), getattr(self, f"{kind}_seconds")
        if seconds is not None and rate is not None:
            frames = np.multiply(seconds, rate)
        elif seconds is not None and frames is None:
            raise DugongError(
                f"“{SETTING_TITLES[f'{kind}_seconds']}” is in seconds, but no recording has a "
                "frame rate. Give it in frames, or give the recordings their frame rates."
            )
        frames = np.array(frames, float, ndmin=1)
        if frames.size == 1:
            frames = np.append(np.nan, np.repeat(frames, classes - 1))
        _check_count(f"{kind}_frames", frames, classes)
        return np.maximum(frames, 1.0)

    def allowed_transitions(self, classes: int) -> NDArray[np.bool_]:
        """Mark at `[a, b]` whether an episode of b may follow one of a, (classes, classes)."""
        allowed = ~np.eye(classes, dtype=bool)
        for pair in self.forbidden:
            if max(pair) >= classes:
                raise DugongError(
                    f"The forbidden transition {pair} names a class that does not exist. "
                    f"Use the numbers 0 to {classes - 1}."
                )
            allowed[pair] = False
        return allowed

    def check_durations(self, classes: int, rate: float | None) -> None:
        """Refuse durations that cannot hold for so many classes at this frame rate."""
        typical = self.episodes(classes, rate)
        _check_order(typical, self.shortest(classes, rate))
        if self.prevalence is None:
            return
        shares = self.shares(classes)
        if classes == 2 and shares[1] > typical[1] * shares[0] * (1 + 1e-9):
            raise DugongError(
                f"Episodes of {typical[1]:.3g} frames cannot fill {shares[1]:.1%} of the time: the "
                "gaps between them would be shorter than a frame. Lower “Share of time” or "
                "lengthen “Typical episode”."
            )

    def _check_ranges(self) -> None:
        for name in SETTING_TITLES:
            if getattr(self, name) is None:
                continue
            values = np.atleast_1d(getattr(self, name))
            if name == "prevalence" and values.size > 1:
                fine = (values >= 0).all() and abs(values.sum() - 1) < 0.02 and values.max() < 1
                rule = "list shares below 1 that add up to 1"
            elif name == "prevalence":
                fine, rule = 0 < values[0] < 1, "lie above 0 and below 1 (100%)"
            elif name == "affected":
                fine = values.size == 1 and 0 < values[0] <= 1
                rule = "lie above 0 and be at most 1 (100%)"
            elif name == "patterns":
                fine = values.size > 1 and (values >= 0).all() and 0 < values.sum() < np.inf
                rule = "list weights of 0 or more, and not all 0"
            elif name.startswith("episode"):
                fine, rule = (values > 0).all(), "be longer than 0"
            else:
                fine, rule = ((values >= 0) & (values < np.inf)).all(), "be 0 or longer, and finite"
            if not fine:
                raise DugongError(f"“{SETTING_TITLES[name]}” ({name}) must {rule}. Change it.")

    def _check_combinations(self) -> None:
        for unit in ("frames", "seconds"):
            typical, shortest = getattr(self, f"episode_{unit}"), getattr(self, f"shortest_{unit}")
            if typical is not None and shortest is not None:
                _check_order(np.atleast_1d(typical), np.atleast_1d(shortest))
        if self.prevalence is not None and self.affected is not None:
            given = np.atleast_1d(self.prevalence)
            share = given[0] if given.size == 1 else 1 - given[0] / given.sum()
            if share > self.affected + 1e-9:
                raise DugongError(
                    f"The finding cannot fill {share:.1%} of the time if only {self.affected:.1%} "
                    "of recordings hold it. Lower “Share of time” or raise “Share of recordings "
                    "affected”."
                )


def _check_order(typical: NDArray[np.float64], shortest: NDArray[np.float64]) -> None:
    """Refuse a shortest episode that is longer than the typical one."""
    findings = [values[1:] if values.size > 1 else values for values in (typical, shortest)]
    comparable = typical.size == shortest.size or 1 in (typical.size, shortest.size)
    if comparable and (findings[1] > findings[0] * (1 + 1e-9)).any():
        raise DugongError(
            "“Shortest episode” is longer than “Typical episode”. Shorten the first or lengthen "
            "the second."
        )


def longest_pattern(classes: int) -> int:
    """Return the most frames that a pattern table may cover.

    >>> longest_pattern(2), longest_pattern(5)
    (8, 4)
    """
    return min(LONGEST_PATTERN, int(math.log(MOST_PATTERNS + 0.5, classes)))


def in_user_form(values: NDArray[np.float64]) -> PerClass:
    """Return one value a class as `Prior` takes it: of two classes, the finding's alone."""
    return float(values[1]) if len(values) == 2 else tuple(values.tolist())


def _share_affected(
    labels: ExpertLabels, with_finding: NDArray[np.int64], unfinished: NDArray[np.int64]
) -> float | None:
    """Measure it on recordings that were judged whole, if those hold both kinds."""
    affected = labels.recordings > 0
    affected[with_finding] = True
    judged = np.ones(len(affected), bool)
    judged[unfinished] = False
    affected = affected[judged | (labels.recordings != ABSTAIN)]
    return float(affected.mean()) if affected.any() else None


def _check_count(name: str, values: ArrayLike, classes: int) -> None:
    if np.size(values) != classes:
        raise DugongError(
            f"“{SETTING_TITLES[name]}” does not fit {classes} classes. List one value a class, "
            "background first."
        )


def _as_numbers(name: str, value: Any) -> float | tuple[float, ...] | None:
    if value is None:
        return None
    try:
        values = np.asarray(value, float).ravel().tolist()
    except (TypeError, ValueError):
        values = []
    if not values:
        raise DugongError(f"“{SETTING_TITLES[name]}” ({name}) is {value!r}. Give a number.")
    return values[0] if len(values) == 1 else tuple(values)


def _as_pairs(pairs: Any) -> tuple[tuple[int, int], ...]:
    advice = "Forbidden transitions must be pairs of two different classes' numbers, as (2, 1)."
    try:
        result = tuple((int(first), int(second)) for first, second in pairs)
    except (TypeError, ValueError) as error:
        raise DugongError(advice) from error
    if any(first == second or min(first, second) < 0 for first, second in result):
        raise DugongError(advice)
    return result
