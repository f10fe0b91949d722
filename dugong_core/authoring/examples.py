"""The examples of a "Like this" rule, and the search for more."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring.threshold_advice import signal_cases
from dugong_core.data import Dataset
from dugong_core.errors import DugongError
from dugong_core.features.likeness import Box, LikenessMatcher, Measured, Shown
from dugong_core.recordings import Recording, Span
from dugong_core.sources.rules import Measure, Rule, SignalRule, Thresholds

EXAMPLES_FILE = re.compile(r"examples/[0-9a-f]{16}\.json")
PAUSE_SECONDS = 0.5
MOST_EXAMPLES = 60
USUAL_RECORDINGS = 40
_APART_SECONDS = 10
_PATIENT_REPEAT = 8  # Points of likeness that each match costs its patient's next.
_RECORDING_REPEAT = 25
_YES, _NO = 20.0, 0.0


class PickedExample(NamedTuple):
    """An example is a stretch of the recording with this identity.

    It is kept in seconds, since a sensor's frames can be given another length.
    """

    identity: str
    start_seconds: float
    stop_seconds: float
    is_like: bool = True

    @classmethod
    def of(
        cls, recording: Recording, span: tuple[int, int], is_like: bool = True
    ) -> "PickedExample":
        return cls(recording.identity, *recording.seconds(span), is_like)

    def span_in(self, recording: Recording) -> Span:
        start, stop = recording.span_at(self.start_seconds, self.stop_seconds)
        start = min(start, recording.frames - 1)
        return Span(start, max(stop, start + 1))


@dataclass(frozen=True)
class ExampleSet:
    """A set holds a rule's examples, and the part of the picture in which they are compared."""

    examples: tuple[PickedExample, ...] = ()
    box: Box | None = None

    @classmethod
    def from_json(cls, text: str) -> "ExampleSet":
        stored = json.loads(text)
        examples = tuple(PickedExample(*each) for each in stored["examples"])
        return cls(examples, stored["box"] and tuple(stored["box"]))

    def to_json(self) -> str:
        return json.dumps({"examples": self.examples, "box": self.box})

    @property
    def file(self) -> str:
        """Name the set's file by its content, so that a rule's older versions keep theirs."""
        return f"examples/{hashlib.sha256(self.to_json().encode()).hexdigest()[:16]}.json"

    def adding(self, new: PickedExample) -> "ExampleSet":
        """Add an example, in place of any that it overlaps."""
        kept = tuple(
            old
            for old in self.examples
            if old.identity != new.identity
            or not (old.start_seconds < new.stop_seconds and new.start_seconds < old.stop_seconds)
        )
        if len(kept) >= MOST_EXAMPLES:
            raise DugongError(
                f"A rule takes up to {MOST_EXAMPLES} examples. Remove one, or label on the Review "
                "screen, where any number teaches Dugong."
            )
        return replace(self, examples=(*kept, new))

    def without(self, old: PickedExample) -> "ExampleSet":
        return replace(self, examples=tuple(each for each in self.examples if each != old))


class Match(NamedTuple):
    recording: Recording
    span: Span
    likeness: float


class Search(NamedTuple):
    """A search gives the likeness of every frame, by recording's name, and the best matches."""

    curves: dict[str, NDArray[np.float64]]
    matches: list[Match]


def measure_of(file: str) -> Measure:
    """Return the signal of likeness to the examples in this file."""
    return Measure("likeness", options=(("examples", file),))


def examples_of(rule: Rule | None) -> str:
    """Return the file of a rule's examples, or "" for any other kind of rule."""
    if isinstance(rule, SignalRule) and rule.measure.signal == "likeness":
        return str(dict(rule.measure.options).get("examples", ""))
    return ""


def around(recording: Recording, frame: int, seconds: float = PAUSE_SECONDS) -> Span:
    """Return the stretch that a paused frame stands for."""
    length = max(1, round(seconds * recording.frame_rate))
    return Span(max(frame - length // 2, 0), min(frame - length // 2 + length, recording.frames))


def usual_recordings(dev: Sequence[Recording], kind: str) -> list[Recording]:
    """Choose the recordings that say what is ordinary, whatever they are called."""
    return sorted((r for r in dev if r.kind == kind), key=lambda r: r.identity)[:USUAL_RECORDINGS]


def fit(examples: ExampleSet, measured: Mapping[str, Measured]) -> LikenessMatcher:
    """Learn a matcher. `measured` has the examples' recordings and the usual ones, by identity."""
    shown = [
        Shown(own := measured[each.identity], each.span_in(own.recording), each.is_like)
        for each in sorted(examples.examples, key=lambda each: not each.is_like)
    ]
    return LikenessMatcher.fit(shown, list(measured.values()), examples.box)


def search(
    matcher: LikenessMatcher, examples: ExampleSet, dev: Sequence[Measured], most: int
) -> Search:
    """Find the likest moments, where each recording and each patient takes a turn."""
    curves, peaks = {}, []
    for measured in dev:
        if (curve := matcher.likeness(measured)) is not None:
            curves[measured.recording.name] = curve
            peaks.append(_peaks(measured.recording, curve, examples, matcher.window_seconds, most))
    found = [match for own in peaks for match in own]
    turns = np.array([turn for own in peaks for turn in range(len(own))])
    worth = np.array([each.likeness for each in found]) - _RECORDING_REPEAT * turns
    patients, matches = np.array([each.recording.group for each in found]), []
    for _ in range(min(most, len(found))):
        best = worth.argmax()
        matches.append(found[best])
        worth[patients == patients[best]] -= _PATIENT_REPEAT
        worth[best] = -np.inf
    return Search(curves, sorted(matches, key=lambda each: -each.likeness))


def first_thresholds(
    dataset: Dataset, rule: SignalRule, examples: ExampleSet, curves: Mapping[str, NDArray]
) -> Thresholds:
    """Vote yes on what is clearly like the examples, but on at most a fifth of all.

    Convincing labels set the lines instead. Those of the examples' own patients do not count,
    since all of their moments are alike.
    """
    identities = {each.identity for each in examples.examples}
    own = {each.group for each in dataset.recordings if each.identity in identities}
    others = [r.name for r in dataset.recordings if r.name in curves and r.group not in own]
    cases = signal_cases(dataset, rule, {name: curves[name] for name in others})
    if (lines := cases.first_thresholds()) == cases.suggestion() and lines.above:
        return lines
    usual = Thresholds.to_start(signal_cases(dataset, rule, curves).values)
    return Thresholds(round(max(_YES, usual.yes)), _NO)


def _peaks(
    recording: Recording, curve: NDArray, examples: ExampleSet, seconds: float, most: int
) -> list[Match]:
    """List a recording's best moments, each well apart from the others and from the examples."""
    left, apart = np.nan_to_num(curve, nan=-np.inf), round(_APART_SECONDS * recording.frame_rate)
    for example in examples.examples:
        if example.identity == recording.identity:
            start, stop = example.span_in(recording)
            left[max(start - apart, 0) : stop + apart] = -np.inf
    matches: list[Match] = []
    while len(matches) < most and left[best := int(left.argmax())] > -np.inf:
        matches.append(Match(recording, around(recording, best, seconds), float(curve[best])))
        left[max(best - apart, 0) : best + apart + 1] = -np.inf
    return matches
