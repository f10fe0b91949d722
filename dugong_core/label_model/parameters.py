"""All that a fitted model needs in order to label votes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.completion import chain_of
from dugong_core.label_model.moments import claims_of
from dugong_core.label_model.prior import Prior
from dugong_core.votes import Votes


@dataclass(frozen=True, eq=False)
class Parameters:
    """The prior and each source's behaviour. Symbols are the classes, then abstention.

    Attributes:
        claims: "frame", "any" or "most" for each source.
        prior: filled in, with each duration in the unit that it was given in.
        susceptible: see `Chain`.
        rate: the frame rate for recordings that have none.
        accuracy: the paper's mu, P(symbol | task); (positions, sources, classes, symbols).
        log_ratio: what a symbol says for each finding against the background, once weighted;
            (positions, sources, findings, symbols). For a claim of "any": for a hit against a miss.
        literal: whether a span's log ratio counts in full on each of its frames.
        weight: the share of each source's log likelihood that counts, (sources,).
        ballot: each source's part in the majority that frames lean to, (sources,); see `hedge`.
        length: the mean length of each source's spans, (sources,).
        absent_if_silent: whether a recording without a vote says nothing, (sources,).
    """

    names: tuple[str, ...]
    claims: tuple[str, ...]
    classes: int
    prior: Prior
    susceptible: float
    rate: float | None
    accuracy: NDArray[np.float64]
    log_ratio: NDArray[np.float64]
    literal: bool
    weight: NDArray[np.float64]
    ballot: NDArray[np.float64]
    length: NDArray[np.float64]
    absent_if_silent: NDArray[np.bool_]

    def chain(self, rate: float | None) -> Chain:
        """Compile the prior for recordings of this frame rate."""
        return chain_of(self.prior, self.classes, rate, self.susceptible)

    def rates_of(self, votes: Votes) -> NDArray[np.float64]:
        """Return the rate at which to compile the prior for each recording; 0 stands for none."""
        usual = np.full(len(votes.lengths), self.rate or 0.0)
        in_seconds = self.prior.episode_seconds, self.prior.shortest_seconds
        if votes.frame_rates is None or in_seconds == (None, None):
            return usual
        # Rates that differ by under 0.1% share a chain.
        fraction, exponent = np.frexp(votes.frame_rates)
        rounded = np.ldexp(np.round(fraction * 1024) / 1024, exponent)
        return np.where(np.isnan(rounded), usual, rounded)

    def episode(self, rate: float | None) -> NDArray[np.float64]:
        """Return each class's mean episode in frames. A pattern table's length stands in for it."""
        table = self.prior.table(self.classes)
        if table is not None:
            return np.full(self.classes, float(table.ndim))
        return self.prior.episodes(self.classes, rate)

    def order(self, votes: Votes) -> list[str]:
        """Check that the model knows the votes' sources, and return their names, sorted.

        The votes may lack a source, which then says nothing.
        """
        if votes.classes != self.classes:
            raise DugongError(
                f"The model was fitted on {self.classes} classes, but these votes have "
                f"{votes.classes}. Fit it again on these votes."
            )
        known = set(zip(self.names, self.claims, strict=True))
        for name, claim in zip(votes.names, claims_of(votes), strict=True):
            if (name, claim) not in known:
                raise DugongError(
                    f"The model was not fitted on the source {name!r} as it is now. "
                    "Fit it again, or leave that source out."
                )
        return sorted(votes.names)
