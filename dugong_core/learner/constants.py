"""The learner's numbers that were tuned once, and are not chosen from the user's own labels."""

from dataclasses import dataclass
from typing import NamedTuple


class Leads(NamedTuple):
    """These limit how far, in log odds, one class may lead another beyond what the prior gives it.

    Attributes:
        usual: the limit where the nearby votes are level and the classes equally common.
        by_votes: it rises by this times the log ratio of the two classes' nearby votes.
        by_rarity: it falls by this times the size of the log ratio of their shares of time.
        least: it is never under this.
        kept, longest: this share of a lead, up to the longest, is kept besides, so that sure
            frames keep their order.
        surest_finding: rules that no label has checked never make a finding likelier than this,
        prior_kept: nor leave the background a frame without this share of each finding's prior.
    """

    usual: float = 1.0
    by_votes: float = 1.5
    by_rarity: float = 1.2
    least: float = 0.7
    kept: float = 0.08
    longest: float = 10.0
    surest_finding: float = 0.94
    prior_kept: float = 0.05


@dataclass(frozen=True)
class LearnerConstants:
    """The constants are grouped by the step that uses them.

    Evidence is counted in *observations*: half an episode, but no more than so many frames.
    """

    # Doubting the rules (doubt.py).
    # Where sources repeat their errors, a frame's majority vote gains these log odds.
    majority_log_odds: float = 1.0
    leads: Leads = Leads()  # noqa: RUF009
    # Doubt gives back this share of what it took from a lead that a graded source states.
    stated_lead_kept: float = 0.75

    # Choosing examples (examples.py).
    frames_an_observation: float = 25.0
    steps_an_episode: int = 12
    most_examples: int = 2400
    folds: int = 4
    # Labels that hold under this share of the agreement that the rules expect were picked out.
    least_agreement: float = 0.25

    # Each kind of mistake that was corrected is taken to fill at least this share of the time.
    rarest_mistake: float = 0.06
    # The frames of a finding that is "somewhere" are guessed again so many times.
    placing_rounds: int = 2

    # Building inputs (inputs.py).
    components_in_all: int = 128
    components_a_block: int = 32
    block_variance: float = 3.0

    # Fitting candidates (candidates.py).
    penalties: tuple[float, ...] = (2.0, 0.5, 0.12, 0.03)
    # A weaker penalty must lower the loss on left-out patients by this share, and this much more.
    least_gain: float = 0.03
    least_gain_in_observations: float = 1.0
    # A correction of the rules is expected to shift their log odds by this much, and a fresh start
    # those of the labels by this much.
    shift_of_rules: float = 0.5
    shift_of_labels: float = 3.0
    landmarks: int = 150
    resemblance_scale: float = 10.0
    trees: int = 40
    trees_a_fold: int = 10

    # Blending them (blend.py).
    # One patient's labels, however many, are worth at most so many observations.
    observations_a_patient: float = 15.0
    # Before any label, the rules alone have won so many observations, each favourite among the
    # candidates so many, and the other candidates so many between them.
    head_start_of_rules: float = 2.0
    head_start_of_favourite: float = 2.0
    head_start_of_others: float = 2.0
    # Features count half as much as they seem to deserve when so many patients are labelled.
    patients_for_half_trust: float = 2.5
    least_weight: float = 0.04
    sharpness_penalty: float = 8.0

    # Judging whole recordings (recordings.py).
    # Until labels say otherwise, this share of what the rules find is taken for false alarms.
    false_alarms: float = 0.15
    # The label model's probability of a recording is believed up to this share.
    trust_in_claims: float = 0.85
    # These are the head starts of the frames' own verdict, and of all the candidates.
    head_starts_on_recordings: tuple[float, float] = (0.75, 2.0)
    # A recording that the votes clear keeps this share of the usual recording's probability.
    recording_doubt: float = 0.2

    # Choosing what to label next (teaching.py).
    stretch_seconds: float = 10.0
    fewest_stretch_frames: int = 30
    # After so many labelled stretches, the queue is halfway from variety to doubt.
    stretches_for_half_experience: float = 2.0

    # Setting the threshold (threshold.py).
    # Probabilities that promise less F1 than this over always answering yes are cut at one half.
    least_gain_over_guessing: float = 0.03
    # A score's thresholds go this far from the least mean error toward the highest weighted kappa.
    toward_kappa: float = 0.5


CONSTANTS = LearnerConstants()
