"""The paper's label model: arrays in, arrays out. docs/developers/method.md maps it to the paper.

Fitting reads in this order: moments, meanings, agreements, chain, tasks,
constraints, estimators, weighting, and `fitting.fit`, which joins them.
Labelling reads: evidence, inference, labels.
`dugong_core.LabelModel` is the public class on top of both.
"""

from dugong_core.label_model.baselines import data_programming, majority_vote
from dugong_core.label_model.chain import example_labels, pattern_table
from dugong_core.label_model.explanation import Explanation
from dugong_core.label_model.moments import Moments
from dugong_core.label_model.report import DependentPair, SourceEstimate

__all__ = [
    "DependentPair",
    "Explanation",
    "Moments",
    "SourceEstimate",
    "data_programming",
    "example_labels",
    "majority_vote",
    "pattern_table",
]
