"""The learner corrects the label model's posterior from expert labels, votes and features.

It reads in this order: doubt, examples, inputs, candidates, blend, recordings, threshold, and
`learner.Learner`, which joins them. docs/developers/learner.md explains the method.
"""

from dugong_core.learner.doubt import Doubt
from dugong_core.learner.learner import Learner
from dugong_core.learner.recordings import RecordingJudge
from dugong_core.learner.teaching import most_alike, most_instructive
from dugong_core.learner.threshold import best_grade_thresholds, best_threshold

__all__ = [
    "Doubt",
    "Learner",
    "RecordingJudge",
    "best_grade_thresholds",
    "best_threshold",
    "most_alike",
    "most_instructive",
]
