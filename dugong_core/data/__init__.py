"""The values that the other packages pass around. None of them knows of files or projects."""

from dugong_core.data.checks import ABSTAIN
from dugong_core.data.dataset import Dataset, Question
from dugong_core.data.expert import ExpertLabels
from dugong_core.data.features import Features
from dugong_core.data.labels import BASIS, Labels, Probabilities
from dugong_core.data.layout import Layout, Runs, marked_spans, ranges, runs
from dugong_core.data.prior import Prior
from dugong_core.data.summaries import (
    agreement,
    conflict,
    conflict_mask,
    coverage,
    coverage_mask,
    overlap,
    overlap_mask,
    vote_counts,
)
from dugong_core.data.votes import Claim, SpanVotes, Votes

__all__ = [
    "ABSTAIN",
    "BASIS",
    "Claim",
    "Dataset",
    "ExpertLabels",
    "Features",
    "Labels",
    "Layout",
    "Prior",
    "Probabilities",
    "Question",
    "Runs",
    "SpanVotes",
    "Votes",
    "agreement",
    "conflict",
    "conflict_mask",
    "coverage",
    "coverage_mask",
    "marked_spans",
    "overlap",
    "overlap_mask",
    "ranges",
    "runs",
    "vote_counts",
]
