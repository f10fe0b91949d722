"""`Learner`, which moves from the rules alone only as far as the expert labels justify."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, Features, Layout, Probabilities, Votes, ranges
from dugong_core.errors import DugongError
from dugong_core.learner.blend import Blend
from dugong_core.learner.candidates import TrainingSet, try_forest, try_linear, try_resemblance
from dugong_core.learner.constants import CONSTANTS
from dugong_core.learner.examples import (
    Examples,
    choose_examples,
    episode_frames,
    split_into_folds,
)
from dugong_core.learner.inputs import Inputs
from dugong_core.learner.recordings import RecordingJudge, Summaries
from dugong_core.learner.threads import on_all_cores
from dugong_core.learner.wholes import as_single_frames

_STEPS_IN_A_PROJECT = 60_000
_FEWEST_STEPS_AN_EPISODE = 2
# Answering takes longer than learning in a large project, so there only the best few answer.
_LARGE_PROJECT_FRAMES, _FEW_CANDIDATES = 300_000, 3
# The line on the votes keeps a head start as if features always lacked at least this much trust.
_LEAST_UNVOUCHED = 0.1
_FEWEST_LONE_FINDINGS = 3
_OBSERVATIONS_OF_FALSE_ALARMS = 20.0


@dataclass(frozen=True, eq=False)
class Learner:
    """A learner with no inputs has learned nothing, and only judges whole recordings.

    Attributes:
        judge: gives the probabilities of whole recordings.
        inputs: what the candidates see.
        blend: gives the probabilities of frames.
        stride: the candidates answer once in so many frames, and the answers are interpolated.
        ordered: whether the classes are a score.
        whole: whether each recording has one class, and so is one example.
    """

    judge: RecordingJudge
    inputs: Inputs | None = None
    blend: Blend = Blend()  # noqa: RUF009
    stride: int = 1
    ordered: bool = False
    whole: bool = False

    def taught(
        self, votes: Votes, features: Features, expert: ExpertLabels, rules: Probabilities
    ) -> "Learner":
        """Learn from expert labels. Leave the test patients out of every argument.

        Args:
            rules: the probabilities of the rules alone.
        """
        if self.whole:
            votes, features, rules = as_single_frames(votes, features, rules)
            expert = ExpertLabels(expert.recordings, np.full_like(expert.recordings, ABSTAIN))
        layout = votes.layout
        usual = self.judge.by_frames(_summarise(layout, rules.frames, rules.recordings))
        judge = replace(self.judge, usual=float(usual.sum() / max(len(usual), 1)))
        if not layout.frames or expert.is_blank:
            return replace(self, judge=judge)
        if not votes.names and _too_little_to_contrast(layout, expert):
            return replace(self, judge=judge)
        labels = expert.on_frames(layout)
        episode = episode_frames(layout, labels, min(judge.episode, layout.lengths.max()))
        examples = choose_examples(layout, expert, rules.frames, episode)
        inputs = Inputs.fit(votes, features, episode)
        folds = split_into_folds(layout, examples)
        if not folds.fold.any() or (folds.patients == 1 and _shows_nothing_new(examples, rules)):
            return replace(self, judge=judge)

        seen, said = inputs.at(votes, features, examples.frames), rules.frames[examples.frames]
        training = TrainingSet(
            seen, said, examples.targets, examples.weights, folds.evidence, folds.fold, self.ordered
        )
        if self.whole:
            blend = _blend_candidates(training, inputs, folds.patients, None, blocks_alone=True)[0]
            return replace(self, inputs=inputs, blend=blend) if blend.candidates else self
        # With no sources to say where in a recording its finding is, the features must.
        unplaced = bool(examples.claimed.any()) and not inputs.widths[0]
        for _ in range(CONSTANTS.placing_rounds * unplaced):
            guess = try_linear(training, inputs.widths[2], corrects_rules=False).answers
            examples = examples.placed(layout, guess)
            training = training._replace(targets=examples.targets)
        most = _FEW_CANDIDATES if layout.frames > _LARGE_PROJECT_FRAMES else None
        blend, left_out = _blend_candidates(training, inputs, folds.patients, most)
        judge = replace(
            judge,
            episode=episode,
            false_share=_false_share(examples, left_out, judge.false_share),
            trust=judge.trust * blend.weight_of_rules,
        )
        judge = judge.taught(
            *_labelled_recordings(layout, expert, examples, seen, left_out, rules),
            inputs.parts,
            frames_are_fair=not unplaced,
        )
        if not (blend.candidates or judge.blend.candidates):
            return replace(self, judge=judge)
        return Learner(judge, inputs, blend, _stride(episode, layout.frames), self.ordered)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Learner":
        """Rebuild a learner from `dataclasses.asdict`, after a trip through JSON."""
        inputs = saved["inputs"] and Inputs.from_dict(saved["inputs"])
        judge, blend = RecordingJudge.from_dict(saved["judge"]), Blend.from_dict(saved["blend"])
        kind = bool(saved.get("ordered")), bool(saved.get("whole"))
        return cls(judge, inputs, blend, max(int(saved["stride"]), 1), *kind)

    def predict(self, votes: Votes, features: Features, rules: Probabilities) -> Probabilities:
        """Correct the probabilities of the rules alone. No frame is likelier than its recording."""
        layout, frames, means = votes.layout, rules.frames, None
        if self.whole:
            votes, features, (classes, _) = as_single_frames(votes, features, rules)
            if self.inputs and layout.frames:
                classes = self._correct(self.inputs, votes, features, classes)[0]
            return Probabilities(layout.per_frame(classes.T).T, 1 - classes[:, 0])
        if self.inputs and layout.frames:
            frames, means = self._correct(self.inputs, votes, features, rules.frames)
        elif self.inputs:
            return rules
        summaries = _summarise(layout, frames, rules.recordings, means)
        recordings = self.judge(summaries)
        if (summaries.peak > recordings).any():
            frames = _capped(frames, layout.per_frame(recordings))
        return Probabilities(frames, recordings)

    def _correct(
        self, inputs: Inputs, votes: Votes, features: Features, rules: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.floating]]:
        """Return the frames' probabilities, and each recording's mean inputs."""
        if inputs.blocks and not inputs.blocks.keys() & features.blocks.keys():
            raise DugongError("The model was fitted with features. Give `features=` here too.")
        layout = votes.layout
        steps = _steps(layout, self.stride)
        recording = layout.recording_of(steps)
        learned = np.empty((len(steps), votes.classes))
        totals = np.zeros((len(layout.lengths), inputs.widths[2]), np.float32)

        def answer(places: slice, seen: NDArray[np.float32]) -> None:
            learned[places] = self.blend.learned_part(seen, rules[steps[places]])
            if self.judge.blend.candidates:
                owners, firsts = np.unique(recording[places], return_index=True)
                totals[owners] += np.add.reduceat(seen, firsts)

        inputs.visit(votes, features, steps, answer)
        if len(steps) < layout.frames:
            every = np.arange(layout.frames)
            learned = np.stack([np.interp(every, steps, column) for column in learned.T]).T
        counts = np.maximum(np.bincount(recording, minlength=len(totals)), 1)
        return self.blend.with_rules(learned, rules), totals / counts[:, None]


def _too_little_to_contrast(layout: Layout, expert: ExpertLabels) -> bool:
    """Say whether the labels hold no finding, or one or two with no background beside them."""
    marked = layout.runs(expert.on_frames(layout)).value
    findings = np.count_nonzero(marked > 0) + np.count_nonzero(expert.recordings > 0)
    return bool(findings < (1 if 0 in marked else _FEWEST_LONE_FINDINGS))


def _shows_nothing_new(examples: Examples, rules: Probabilities) -> bool:
    """Say whether the labels are all background, and mostly where the rules say so too.

    Whatever always says no fits such labels best, and would lower every finding in the project.
    """
    labelled = examples[examples.spans > 0]
    agreed = labelled.weights @ (rules.frames[labelled.frames, 0] > 0.5)
    return not labelled.targets[:, 1:].any() and bool(2 * agreed > labelled.weights.sum())


def _blend_candidates(
    training: TrainingSet,
    inputs: Inputs,
    patients: float,
    most: int | None,
    blocks_alone: bool = False,
) -> tuple[Blend, NDArray[np.float64]]:
    """Try candidates on the votes alone, with the portable features, and with all the inputs.

    The smooth ones that see everything are the favourites. But features can fit a few patients
    well and fail on the next, so they need several to count fully. Until then, what the favourites
    lose goes to a line on the votes. With one example a recording there are few, and the rest can
    drown the block that tells them apart, so `blocks_alone` tries each by itself.
    """
    votes, portable, everything = inputs.widths
    line, resemblance = partial(try_linear, training), partial(try_resemblance, training)
    vouched = 1 / (1 + (CONSTANTS.patients_for_half_trust / patients) ** 2) if votes else 1.0
    favourite = CONSTANTS.head_start_of_favourite
    favourites = {partial(line, everything, False): favourite}
    others = [partial(try_forest, training, width) for width in sorted({votes, portable} - {0})]
    if everything > votes:
        favourites[partial(resemblance, everything)] = favourite
        favourites[partial(line, votes, False)] = 2 * favourite * (1 - vouched + _LEAST_UNVOUCHED)
    if votes < portable < everything:
        others += [partial(resemblance, portable)]
    if votes:
        others += [partial(line, votes, True), partial(resemblance, votes, True)]
    if blocks_alone and len(inputs.blocks) > 1:
        others += [partial(line, part.stop, False, first=part.start) for part in inputs.parts[1:]]
    tryouts = on_all_cores([*favourites, *others])

    head_starts = [CONSTANTS.head_start_of_rules * bool(votes), *favourites.values()]
    head_starts += [CONSTANTS.head_start_of_others / len(others) for _ in others]
    trust = [1.0, *(vouched if tryout.width > votes else 1.0 for tryout in tryouts)]
    return Blend.fit(training, tryouts, head_starts, trust, most)


def _false_share(examples: Examples, left_out: NDArray, expected: float) -> float:
    """Measure how much of the labelled background was called a finding while it was left out."""
    clean = examples.weights * (examples.targets[:, 0] == 1)
    alarms = clean @ (left_out[:, 0] < 0.5)
    prior = _OBSERVATIONS_OF_FALSE_ALARMS
    return float((alarms + prior * expected) / (clean.sum() + prior))


def _labelled_recordings(
    layout: Layout,
    expert: ExpertLabels,
    examples: Examples,
    seen: NDArray[np.float32],
    left_out: NDArray[np.float64],
    rules: Probabilities,
) -> tuple[Summaries, NDArray[np.bool_], NDArray[np.int64]]:
    """Summarise the recordings that are labelled from end to end, or as a whole.

    Whether each holds a finding, and whose it is, are returned too.
    """
    labels = expert.on_frames(layout)
    highest = layout.per_recording(labels, np.maximum)
    complete = layout.per_recording(labels, np.minimum) != ABSTAIN
    whole = complete | ((expert.recordings > 0) & (highest <= 0))
    recording = layout.recording_of(examples.frames)
    rows = np.flatnonzero(whole[recording])
    known, firsts = np.unique(recording[rows], return_index=True)
    finding, spans = 1 - left_out[rows, 0], examples.spans[rows]
    covered = np.add.reduceat(spans, firsts)
    summaries = Summaries(
        peak=np.maximum.reduceat(finding, firsts),
        found=np.add.reduceat(spans * (finding > 0.5), firsts),
        lengths=layout.lengths[known],
        claimed=rules.recordings[known],
        inputs=np.add.reduceat(seen[rows] * spans[:, None], firsts) / covered[:, None],
    )
    affected = np.maximum(highest, expert.recordings)[known] > 0
    return summaries, affected, layout.patients[known]


def _summarise(
    layout: Layout, frames: NDArray, claimed: NDArray, inputs: NDArray | None = None
) -> Summaries:
    finding = 1 - frames[:, 0]
    peak, found = layout.per_recording(finding, np.maximum), layout.per_recording(finding > 0.5)
    means = np.empty((len(peak), 0), np.float32) if inputs is None else inputs
    return Summaries(peak, found, layout.lengths, claimed, means)


def _capped(frames: NDArray[np.float64], most: NDArray[np.float64]) -> NDArray[np.float64]:
    """Lower each frame's probability of a finding to `most`, where it is higher."""
    over = np.flatnonzero(1 - frames[:, 0] > most)
    capped = frames.copy(order="K")
    capped[over] *= (most[over] / (1 - frames[over, 0]))[:, None]
    capped[over, 0] = 1 - most[over]
    return capped


def _stride(episode: float, frames: int) -> int:
    """Answer many times an episode, or in a large project only twice."""
    fine, coarse = episode / CONSTANTS.steps_an_episode, episode / _FEWEST_STEPS_AN_EPISODE
    return max(1, int(np.clip(frames / _STEPS_IN_A_PROJECT, fine / 2, coarse)))


def _steps(layout: Layout, stride: int) -> NDArray[np.int64]:
    """Return every `stride`-th frame of each recording, and its last.

    >>> _steps(Layout.of([6, 0, 1]), 3).tolist()
    [0, 3, 5, 6]
    """
    counts = (layout.lengths > 0) * ((layout.lengths + stride - 2) // stride + 1)
    within = ranges(np.zeros_like(counts), counts) * stride
    last = np.repeat(layout.lengths - 1, counts)
    return np.repeat(layout.offsets[:-1], counts) + np.minimum(within, last)
