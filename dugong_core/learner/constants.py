"""Every number of the learner that was chosen once, and not from the user's own labels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LearnerConstants:
    """The constants are grouped by the step that uses them.

    Evidence is counted in *observations*: an episode, or `frames_an_observation` of a long one.
    """

    # Doubting the rules (doubt.py).
    # Where sources repeat their errors, a frame's majority vote gains these log odds.
    majority_log_odds: float = 1.0
    # A class leads another by at most this, in log odds, beyond what the prior gives it,
    usual_lead: float = 1.0
    # plus this times the log ratio of their nearby votes,
    lead_by_votes: float = 1.5
    # less this times the size of the log ratio of their shares of time,
    lead_lost_to_rarity: float = 1.2
    # but the limit is never under this.
    least_lead: float = 0.7
    # This share of a lead is kept besides, up to the longest, so that sure frames keep their order.
    lead_kept: float = 0.08
    longest_lead: float = 10.0
    # Rules that no label has checked never make a finding likelier than this,
    surest_finding: float = 0.94
    # nor leave the background a frame without this share of each finding's prior.
    prior_kept: float = 0.05

    # Choosing examples (examples.py).
    frames_an_observation: float = 25.0
    steps_an_episode: int = 12
    most_examples: int = 2400
    folds: int = 4
    # Labels that hold under this share of the agreement that the rules expect were picked out.
    least_agreement: float = 0.25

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
    landmarks: int = 200
    resemblance_scale: float = 10.0
    trees: int = 48
    trees_a_fold: int = 16

    # Blending them (blend.py).
    # One patient's labels, however many, are worth at most so many observations.
    observations_a_patient: float = 60.0
    # Before any label, the rules alone have won so many observations, and all candidates so many.
    head_start_of_rules: float = 1.5
    head_start_of_candidates: float = 2.0
    X: bool = False
    # Features count half as much as they seem to deserve when so many patients are labelled.
    patients_for_half_trust: float = 2.5
    least_weight: float = 0.03
    sharpness_penalty: float = 8.0

    # Judging whole recordings (recordings.py).
    # Until labels say otherwise, false alarms are this share of the time that the rules call a
    # finding.
    false_alarms: float = 0.15
    # The label model's probability of a recording is believed up to this share.
    trust_in_claims: float = 0.85
    # These are the head starts of the frames' own verdict, and of all the candidates.
    head_starts_on_recordings: tuple[float, float] = (0.5, 1.0)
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


CONSTANTS = LearnerConstants()
