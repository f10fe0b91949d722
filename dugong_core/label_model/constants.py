"""Every number of the label model that was chosen, and does not follow from the paper.

Limits of memory and of floating point, which change no result, stay beside the code that they
serve. Admit a new special case only with a row in `benchmarks/label_model` that shows its gain.
"""

from dataclasses import dataclass

# This keeps a divisor or the argument of a logarithm above 0.
TINY = 1e-12


@dataclass(frozen=True)
class Constants:
    """The constants are grouped by the step of the fit that uses them."""

    # Completing a prior (chain.py, fitting.py).
    default_prevalence: float = 0.1
    default_episode_frames: float = 10.0
    # False alarms make every long recording look affected, so some always stay open to be clear.
    most_susceptible: float = 0.95
    # With no parameter sharing, so many parts of a recording stand for the paper's 5 frames.
    unshared_positions: int = 5

    # Telling copies apart (agreements.py), by Cohen's kappa.
    alike_kappa: float = 0.8
    identical_kappa: float = 0.98

    # Reading graded votes and scores (meanings.py).
    # No vote gives a class less than about this probability, or when votes are pooled, this.
    surest_vote: float = 0.002
    least_pooled: float = 0.02
    # Before any check, a score's neighbour is taken for it so many times as often as it is itself.
    near_miss: float = 0.15
    # Votes whose log odds vary less than this cannot be checked, and are taken at face value.
    unchecked_spread: float = 0.01
    # A source that is too timid has its log odds multiplied by at most this.
    steepest_calibration: float = 3.0

    # Estimating accuracies (constraints.py, estimators.py).
    # Before any check, a source is believed to reach this share of the best that its rates allow,
    believed_accuracy: float = 0.95
    # give or take this share. The belief has Student's heavy tails, so that it can give way.
    belief_spread: float = 0.2
    belief_degrees_of_freedom: float = 20.0
    # No symbol is rarer in a class than this share of its overall rate. Sources that share errors
    # look perfect to each other, and the floor keeps any one of them from ruling alone.
    rarest_symbol: float = 0.07
    rarest_symbol_reported: float = 0.002
    # Specialists together fire at most so many times as often as the finding occurs.
    specialists_reach: float = 2.0
    # So many observations of a fair source are added, which matters only in a tiny project.
    imagined_observations: float = 0.5
    reweighting_rounds: int = 6
    least_squares_steps: int = 4
    sgd_steps: int = 60
    sgd_learning_rate: float = 0.5
    sgd_momentum: float = 0.5

    # Suggesting a prior (suggestion.py).
    # Trust fades at these correlations of errors: in one pair, and in third moments as a whole.
    dependent_pair: float = 0.15
    dependent_overall: float = 0.05
    # This is how far, in log odds, majority vote may misjudge the prevalence.
    majority_spread: float = 0.4
    # The votes may move the odds of a stated prevalence by at most this factor.
    prevalence_odds_moved: float = 2.0
    # Third moments count half at this precision, in log odds.
    half_trusted_precision: float = 2.0
    # A symbol that is rarer in a class than this share of its overall rate is suspiciously rare.
    plausible_rarity: float = 0.1

    # Counting evidence once (weighting.py).
    # A correlation that nobody declared counts from so many standard errors on.
    correlation_standard_errors: float = 2.0
    # At least this share of a source's variance is error, however well it fits.
    least_error: float = 0.02
    # Errors are followed over this share of an episode, and over at least so many frames.
    horizon_episodes: float = 0.75
    shortest_horizon_frames: int = 8
    # This outweighs what any estimated prior asks for one episode of one frame.
    trusted_log_odds: float = 50.0

    # Reporting (report.py).
    # Shared errors may account for this share of what a source seems to score above chance,
    flattered: float = 0.25
    # and other faults of the model for so many standard deviations of a single vote.
    misjudged: float = 0.1
    # So many labelled observations halve both, and count as much as all the agreements.
    labels_for_half_trust: float = 60.0
    reported_correlation: float = 0.2
    near_copy: float = 0.7
    # A prior is at odds with the votes beyond these factors, and this difference in share.
    prevalence_odds_disagree: float = 2.0
    episodes_disagree: float = 4.0
    affected_disagree: float = 0.4


CONSTANTS = Constants()
