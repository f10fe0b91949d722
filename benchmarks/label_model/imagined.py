"""Simulated panels and rules on real truth. Their errors follow episodes, as people's do."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.label_model.cases import Case
from dugong_core.data import ABSTAIN
from dugong_core.data.layout import ranges


class Scene:
    """A case's episodes, and decoys that resemble them. Each is about as hard for everyone."""

    def __init__(self, case: Case, generator: np.random.Generator) -> None:
        self.case, self.generator = case, generator
        start, stop, label = case.votes.layout.runs(case.truth)
        start, stop, label = start[label > 0], stop[label > 0], label[label > 0]
        decoys = generator.integers(case.votes.frames, size=len(start))
        self.start = np.append(start, decoys)
        self.stop = np.append(stop, np.minimum(decoys + (stop - start + 1) // 2, case.votes.frames))
        self.label = np.append(label, label)
        self.real = np.arange(len(self.start)) < len(start)
        self.ease = generator.normal(size=len(self.start))

    def marks(self, recall: float, alarms: float, mix_ups: float, blank: int) -> NDArray[np.int8]:
        """Mark about `recall` of the episodes and `alarms` of the decoys, with loose edges."""
        generator, frames = self.generator, self.case.votes.frames
        chance = np.where(self.real, recall, alarms)
        odds = np.log(chance / (1 - chance)) + self.ease
        marked = np.flatnonzero(generator.logistic(size=len(odds)) < odds)[::-1]
        start, stop, label = self.start[marked], self.stop[marked], self.label[marked]
        slack = np.round(generator.normal(size=(2, len(marked))) * (0.3 + 0.05 * (stop - start)))
        start = np.clip(start + slack[0].astype(int), 0, frames)
        stop = np.clip(stop + slack[1].astype(int), start, frames)
        other = generator.integers(1, self.case.votes.classes, len(marked))
        label = np.where(generator.random(len(marked)) < mix_ups, other, label)
        row = np.full(frames, blank, np.int8)
        row[ranges(start, stop)] = np.repeat(label, stop - start)
        return row


def panel(case: Case, generator: np.random.Generator, readers: int, each: float) -> Case:
    """Let readers of uneven skill and diligence mark the clips, about `each` to a clip."""
    scene, lengths = Scene(case, generator), case.votes.lengths
    diligence = generator.lognormal(size=readers)
    rows = []
    for share in diligence / diligence.sum() * each:
        skill = generator.beta(3, 2), generator.beta(1.2, 10), generator.beta(2, 10)
        seen = np.repeat(generator.random(len(lengths)) < share, lengths)
        rows.append(np.where(seen, scene.marks(*skill, blank=0), ABSTAIN))
    return case.with_rows(np.array(rows))


def rules(case: Case, generator: np.random.Generator, ruling_out: int) -> Case:
    """Write rules that only find, from broad to rare, and some that only rule out."""
    scene = Scene(case, generator)
    rows = []
    for recall in np.exp(generator.uniform(np.log(0.03), np.log(0.7), generator.integers(4, 9))):
        row = scene.marks(recall, recall * generator.beta(1.2, 4), 0.05, ABSTAIN)
        own = generator.integers(1, case.votes.classes)
        rows.append(np.where((row == own) | (recall > 0.3), row, ABSTAIN))
    for reach in generator.uniform(0.05, 0.5, ruling_out):
        chance = np.where(case.truth == 0, reach, reach * generator.beta(1, 10))
        rows.append(np.where(generator.random(len(chance)) < chance, 0, ABSTAIN))
    return case.with_rows(np.array(rows))


def imagined(case: Case, seed: int = 0) -> Iterator[tuple[str, Case]]:
    """Yield simulated votes on a case's truth, each with the name of its kind."""
    generator, clips = np.random.default_rng(seed), case.cut(250)
    clips = clips.select(np.arange(min(len(clips.votes.lengths), 250)))
    forms = [clips]
    if case.votes.classes == 2:
        start, stop, label = clips.votes.layout.runs(clips.truth)
        kinds = np.repeat(label * generator.choice([1, 1, 2, 2, 3, 4], len(label)), stop - start)
        forms.append(replace(clips.with_rows(clips.votes.rows, 5), truth=kinds.astype(np.int8)))
    for form in forms:
        yield "simulated panel", panel(form, generator, readers=25, each=3)
        yield "simulated panel", panel(form, generator, readers=45, each=5)
        yield "simulated rules", rules(form, generator, ruling_out=0)
        yield "simulated rules", rules(form, generator, ruling_out=3)
