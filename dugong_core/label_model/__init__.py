"""Turns votes and a prior into a probability for every frame. docs/method.md explains how."""

from dugong_core.label_model.baselines import data_programming, majority_vote
from dugong_core.label_model.completion import example_labels, pattern_table
from dugong_core.label_model.explanation import Explanation
from dugong_core.label_model.labels import BASIS, Labels
from dugong_core.label_model.model import LabelModel
from dugong_core.label_model.moments import Moments
from dugong_core.label_model.prior import Prior
from dugong_core.label_model.report import Dependency, Notice, SourceEstimate

__all__ = [
    "BASIS",
    "Dependency",
    "Explanation",
    "LabelModel",
    "Labels",
    "Moments",
    "Notice",
    "Prior",
    "SourceEstimate",
    "data_programming",
    "example_labels",
    "majority_vote",
    "pattern_table",
]
