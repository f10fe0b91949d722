"""What sources and experts said about each frame, and summaries of it."""

from dugong_core.votes.checks import ABSTAIN
from dugong_core.votes.expert import ExpertLabels
from dugong_core.votes.spans import Claim, SpanVotes
from dugong_core.votes.summaries import (
    agreement,
    conflict,
    conflict_mask,
    coverage,
    coverage_mask,
    overlap,
    overlap_mask,
    vote_counts,
)
from dugong_core.votes.votes import Votes

__all__ = [
    "ABSTAIN",
    "Claim",
    "ExpertLabels",
    "SpanVotes",
    "Votes",
    "agreement",
    "conflict",
    "conflict_mask",
    "coverage",
    "coverage_mask",
    "overlap",
    "overlap_mask",
    "vote_counts",
]
