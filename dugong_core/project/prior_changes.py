"""What moving one control of the Prior screen does to a prior."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Prior
from dugong_core.data.prior import in_user_form
from dugong_core.label_model import pattern_table

Unit = Literal["seconds", "frames"]


@dataclass(frozen=True)
class Change:
    """One control, set to `value`. None hands it back to the votes.

    Attributes:
        index: The class, or for "pattern" the place in a table over so many `frames`.
        value: A share, a duration, or for "forbidden" all the pairs.
    """

    name: Literal["prevalence", "episode", "shortest", "affected", "pattern", "forbidden"]
    value: Any = None
    index: int = 1
    frames: int = 1


@dataclass(frozen=True)
class Figures:
    """A prior with every figure stated. The arrays are (classes,), with durations in `unit`."""

    stated: Prior
    classes: int
    unit: Unit

    @property
    def rate(self) -> float | None:
        """The frames a second at which the prior's seconds and frames agree."""
        if self.stated.shortest_seconds is None:
            return None
        return float(np.max(self.stated.shortest_frames) / np.max(self.stated.shortest_seconds))  # type: ignore[arg-type]

    @property
    def prevalence(self) -> NDArray[np.float64]:
        return np.asarray(self.stated.shares(self.classes))

    @property
    def episode(self) -> NDArray[np.float64]:
        lengths = self._durations("episode")
        if np.isnan(lengths[0]):  # Left out, the background fills the gap after each episode.
            with np.errstate(divide="ignore"):
                lengths[0] = self.prevalence[0] / (self.prevalence[1:] / lengths[1:]).sum()
        return lengths

    @property
    def shortest(self) -> NDArray[np.float64]:
        return np.nan_to_num(self._durations("shortest"))

    def patterns(self, frames: int) -> NDArray[np.float64]:
        return pattern_table(self.stated, frames, classes=self.classes, rate=self.rate)

    def _durations(self, kind: str) -> NDArray[np.float64]:
        frames = np.asarray(self.stated.durations(kind, self.classes, self.rate))
        return frames / (self.rate if self.rate and self.unit == "seconds" else 1)


def changed(prior: Prior, change: Change, now: Figures) -> Prior:
    """Where a figure lists every class, the other classes keep what they have `now`.

    The pattern table and the sliders say the same things in two ways, so each replaces the other.
    """
    name, value = change.name, change.value
    if name == "forbidden":
        return replace(prior, forbidden=value or ())
    if name == "affected":
        return replace(prior, affected=value)
    if name == "pattern":
        if value is None:
            return replace(prior, patterns=None)
        table = with_share(now.patterns(change.frames), change.index, value)
        return Prior(patterns=table, affected=prior.affected, forbidden=prior.forbidden)
    if prior.patterns is not None:
        episode: dict[str, Any] = {f"episode_{now.unit}": in_user_form(now.episode)}
        prior = replace(prior, patterns=None, prevalence=in_user_form(now.prevalence), **episode)
    if name == "prevalence":
        if value is None:
            return replace(prior, prevalence=None)
        shares = with_share(now.prevalence, change.index, value)
        return replace(prior, prevalence=in_user_form(shares))
    durations: dict[str, Any] = {f"{name}_frames": None, f"{name}_seconds": None}
    if value is not None:
        lengths = getattr(now, name)
        lengths[change.index] = float(value)
        durations[f"{name}_{now.unit}"] = in_user_form(lengths)
    return replace(prior, **durations)


def with_share(shares: NDArray[np.float64], index: int, share: float) -> NDArray[np.float64]:
    """Set one share, and scale the others so that all still add up to 1.

    >>> with_share(np.array([0.6, 0.2, 0.2]), 0, 0.5).tolist()
    [0.5, 0.25, 0.25]
    """
    others = np.maximum(np.delete(shares, index), 1e-12)
    return np.insert(others / others.sum() * (1 - share), index, share)
