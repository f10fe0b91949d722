"""All that a fitted model needs in order to label votes."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.data.prior import Prior
from dugong_core.errors import DugongError
from dugong_core.label_model.chain import Chain, compile_prior
from dugong_core.label_model.moments import claims_of


@dataclass(frozen=True, eq=False)
class Parameters:
    """The parameters describe the prior and each source. Symbols are the classes, then abstention.

    Attributes:
        claims: "frame", "any" or "most" for each source.
        prior: filled in, with each duration in the unit that it was given in.
        susceptible: see `Chain`.
        rate: the frame rate for recordings that have none.
        accuracy: the paper's mu, P(symbol | task); (positions, sources, classes, symbols).
        log_ratio: what a symbol says for each finding against the background, once weighted;
            (positions, sources, findings, symbols). For a claim of "any": for a hit against a miss.
        graded: whether each source gives probabilities, or sets of classes; (sources,).
        states_doubt: whether it gives probabilities. A set is as rough as a plain vote.
        slope: a graded vote adds its own log odds times this to its symbol's, (sources,).
        trust_votes: whether a span's log ratio counts in full on each of its frames.
        weight: the share of each source's log likelihood that counts, (sources,).
        majority_weight: each source's part in a count of votes, (sources,). Copies share one.
        repeats_errors: whether some source makes each of its errors twice or more, on average.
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
    graded: NDArray[np.bool_]
    states_doubt: NDArray[np.bool_]
    slope: NDArray[np.float64]
    trust_votes: bool
    weight: NDArray[np.float64]
    majority_weight: NDArray[np.float64]
    repeats_errors: bool
    length: NDArray[np.float64]
    absent_if_silent: NDArray[np.bool_]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Parameters":
        """Rebuild parameters that were saved as JSON, and refuse any that no fit can give."""
        sources, classes, positions = len(saved["names"]), saved["classes"], len(saved["accuracy"])
        shapes = {
            "accuracy": (positions, sources, classes, classes + 1),
            "log_ratio": (positions, sources, classes - 1, classes + 1),
            "slope": (sources,),
            "weight": (sources,),
            "majority_weight": (sources,),
            "length": (sources,),
        }
        arrays = {key: np.array(saved[key], float).reshape(shape) for key, shape in shapes.items()}
        plausible = 0 < saved["susceptible"] <= 1 and (arrays["length"] >= 1).all()
        if not (plausible and all(np.isfinite(array).all() for array in arrays.values())):
            raise DugongError("it holds a number that no fit can give")
        rebuilt: dict[str, Any] = {
            "names": tuple(saved["names"]),
            "claims": tuple(saved["claims"]),
            "prior": Prior.from_dict(saved["prior"]),
        }
        for key in ("graded", "states_doubt", "absent_if_silent"):
            rebuilt[key] = np.array(saved[key], bool).reshape(sources)
        return cls(**{**saved, **arrays, **rebuilt})

    def chain(self, rate: float | None) -> Chain:
        """Compile the prior for recordings of this frame rate."""
        return compile_prior(self.prior, self.classes, rate, self.susceptible)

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

    def check_sources(self, votes: Votes) -> list[str]:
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
