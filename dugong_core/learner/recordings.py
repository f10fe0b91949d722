"""The probability that a recording holds any finding.

Frames' probabilities cannot simply be combined: their errors go together, and a long recording
gives false alarms more chances. So a recording is as likely as its likeliest frame, unless it holds
no more findings than false alarms alone would give it. Labelled recordings then correct that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.learner.blend import Blend
from dugong_core.learner.candidates import TrainingSet, try_linear
from dugong_core.learner.constants import CONSTANTS
from dugong_core.learner.doubt import Doubt
from dugong_core.learner.examples import deal

_FEWEST_OF_EACH_KIND = 2


class Summaries(NamedTuple):
    """Summaries say what the frames of each recording come to. Each has one row a recording.

    Attributes:
        peak: the probability of a finding on the likeliest frame.
        found: the frames on which a finding is likelier than not.
        lengths: all frames.
        claimed: the label model's probability of a finding, which counts claims of "somewhere".
        inputs: the mean of the learner's inputs, (recordings, width).
    """

    peak: NDArray[np.float64]
    found: NDArray
    lengths: NDArray[np.int64]
    claimed: NDArray[np.float64]
    inputs: NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class RecordingJudge:
    """The judge turns summaries into probabilities of whole recordings.

    Attributes:
        episode: the mean episode in frames.
        false_share: the share of a clean recording's frames that false alarms are expected to fill.
        trust: how far the label model's own probability of a recording is believed.
        usual: the mean probability of the recordings that were fitted on.
        blend: what labelled recordings taught.
    """

    episode: float = 1.0
    false_share: float = 0.0
    trust: float = 1.0
    usual: float = 0.0
    blend: Blend = Blend()  # noqa: RUF009

    @classmethod
    def untaught(
        cls, doubt: Doubt, found_share: float, *, votes_stand: bool, affected_is_stated: bool
    ) -> "RecordingJudge":
        """Return the judge for a project with no expert labels.

        The rules call `found_share` of all frames a finding, and some of those are false alarms.
        Votes that are taken as they stand are not called false alarms. With no sources, the label
        model's probability of a recording only reflects its length, unless the prior states it.
        """
        if not doubt.vote_weights:
            return cls(doubt.episode_frames, trust=float(affected_is_stated))
        false_share = 0 if votes_stand else CONSTANTS.false_alarms * found_share
        return cls(doubt.episode_frames, false_share, CONSTANTS.trust_in_claims)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "RecordingJudge":
        """Rebuild a judge that was saved as JSON."""
        return replace(cls(**saved), blend=Blend.from_dict(saved["blend"]))

    def __call__(self, summaries: Summaries) -> NDArray[np.float64]:
        by_frames = self.by_frames(summaries)
        if not self.blend.candidates:
            return by_frames
        rules = _both_classes(by_frames)
        learned = self.blend.learned_part(_with_log_odds(by_frames, summaries.inputs), rules)
        return self.blend.with_rules(learned, rules)[:, 1]

    def by_frames(self, summaries: Summaries) -> NDArray[np.float64]:
        """Return what the frames and the votes say of each recording, (recordings,)."""
        seen = (summaries.found + self.episode) ** 2
        beyond_chance = seen / (seen + (self.false_share * summaries.lengths) ** 2)
        likely = np.maximum(summaries.peak, self.trust * summaries.claimed)
        likely += CONSTANTS.recording_doubt * np.maximum(self.usual - likely, 0)
        return likely * beyond_chance

    def taught(
        self,
        summaries: Summaries,
        affected: NDArray[np.bool_],
        patients: NDArray[np.int64],
        parts: Sequence[slice],
        frames_are_fair: bool,
    ) -> "RecordingJudge":
        """Learn from labelled recordings, whose summaries were made while they were left out.

        Each of the `parts` of the inputs is also tried alone, since the rest can drown the one
        that tells recordings apart. Frames whose targets were guessed from these same recordings
        look better than they are, and so are not fair: their verdict counts only once recalibrated.
        """
        patients = np.unique(patients, return_inverse=True)[1]
        if (
            min(affected.sum(), (~affected).sum(), patients.max(initial=0) + 1)
            < _FEWEST_OF_EACH_KIND
        ):
            return self
        by_frames = self.by_frames(summaries)
        inputs = _with_log_odds(by_frames, summaries.inputs)
        targets, folds = (
            _both_classes(affected.astype(float)),
            deal(patients, affected.astype(float)),
        )
        once = np.ones(len(targets))
        training = TrainingSet(inputs, _both_classes(by_frames), targets, once, once, folds)
        tryouts = [
            try_linear(training, 0, corrects_rules=False),
            try_linear(training, 1, corrects_rules=False, scale=0.25),
            try_linear(training, inputs.shape[1], corrects_rules=False, scale=4),
            *(
                try_linear(training, part.stop + 1, False, scale=2, first=part.start + 1)
                for part in parts
            ),
        ]
        of_frames, of_all = CONSTANTS.head_starts_on_recordings
        head_starts = [of_frames, *[of_all / len(tryouts)] * len(tryouts)]
        trust = [float(frames_are_fair), *[1.0] * len(tryouts)]
        return replace(self, blend=Blend.fit(training, tryouts, head_starts, trust)[0])


def _both_classes(finding: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.column_stack([1 - finding, finding])


def _with_log_odds(by_frames: NDArray, inputs: NDArray) -> NDArray[np.float32]:
    log_odds = np.log((by_frames + 0.01) / (1.01 - by_frames))
    return np.column_stack([log_odds, inputs]).astype(np.float32)
