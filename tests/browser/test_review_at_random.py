"""Random keys and clicks, at random speeds and with reloads, against a plain model of Review."""

import copy
import random

import numpy as np
import pytest

from dugong_core import LabelModel
from dugong_core.data import ExpertLabels
from dugong_core.data.expert import UNREVIEWED, UNSURE
from tests.browser.driver import slowed
from tests.browser.reviewing import at_frame, learned, on_lane, open_review, saved, showing
from tests.project.traces import FINDING, FRAMES, write_traces

STEPS = 70
NAMES = [f"t{number}.csv" for number in range(6)]
LABELS = {"0": 0, "1": 1, "u": UNSURE, "x": UNREVIEWED}
MOVES = {"ArrowLeft": -1, "ArrowRight": 1, "Shift+ArrowLeft": -10, "Shift+ArrowRight": 10}
KEYS = [*LABELS, *(f"Shift+{key}" for key in LABELS), *MOVES, *"iioreeaazzynp", "Escape"]
BUTTONS = {
    "i": "Mark in",
    "o": "Mark out",
    "1": f"Label as {FINDING}",
    "a": "Accept the proposed episode",
    "e": "Next episode",
    "n": "Next recording",
    "ArrowRight": "Next frame",
}


class Reference:
    """What the manual says that each key does, on one array of labels a recording."""

    def __init__(self, project):
        self.project = project
        self.labels = {name: ([UNREVIEWED] * FRAMES, UNREVIEWED) for name in NAMES}
        self.undos, self.redos = [], []
        self.name, self.frame, self.first, self.marked = NAMES[1], 0, None, None

    def press(self, key):
        frames, somewhere = self.labels[self.name]
        first = self.frame if self.first is None else self.first
        span = self.marked or (min(first, self.frame), max(first, self.frame) + 1)
        if key in MOVES:
            self.frame = min(max(self.frame + MOVES[key], 0), FRAMES - 1)
        elif key in LABELS:
            self.paint(range(*span), LABELS[key])
        elif key == "r":
            scope = range(*span) if self.marked or self.first is not None else range(FRAMES)
            self.paint([frame for frame in scope if frames[frame] == UNREVIEWED], 0)
        elif key.startswith("Shift+"):
            self.store(*self.with_whole(frames, somewhere, LABELS[key[-1]]))
        elif key in "io":
            self.mark(key)
        elif key in "ea":
            self.follow_episodes(key)
        elif key in "zy":
            self.travel(*((self.undos, self.redos) if key == "z" else (self.redos, self.undos)))
        elif key in "np":
            self.name, self.frame = NAMES[NAMES.index(self.name) + (1 if key == "n" else -1)], 0
        if key in (*LABELS, *"rnp", "Escape"):
            self.first = self.marked = None

    def mark(self, key):
        if key == "o":
            first = self.marked[0] if self.marked else self.first or 0
            self.first, self.marked = None, (min(first, self.frame), max(first, self.frame) + 1)
        elif self.marked and self.frame < self.marked[1]:
            self.marked = (self.frame, self.marked[1])
        else:
            self.first, self.marked = self.frame, None

    def paint(self, chosen, label):
        frames, somewhere = self.labels[self.name]
        frames = [label if frame in chosen else old for frame, old in enumerate(frames)]
        if somewhere != 1 or {1, UNREVIEWED, UNSURE} & set(frames):
            self.store(frames, somewhere)

    @staticmethod
    def with_whole(frames, somewhere, label):
        blank = [UNREVIEWED] * FRAMES
        if label == 0:
            return [0] * FRAMES, UNREVIEWED
        if label == UNREVIEWED:
            return blank if somewhere == UNREVIEWED else frames, UNREVIEWED
        return blank if label == 1 and not any(frames) else frames, label

    def store(self, frames, somewhere):
        if (frames, somewhere) != self.labels[self.name]:
            self.undos.append(copy.copy(self.labels))
            self.redos.clear()
            self.labels[self.name] = frames, somewhere

    def travel(self, source, target):
        if source:
            target.append(self.labels)
            self.labels = source.pop()

    def follow_episodes(self, key):
        found = np.pad(self.model_labels(), 1)
        episodes = np.flatnonzero(np.diff(found)).reshape(-1, 2).tolist()
        if key == "e":
            self.frame = next((start for start, _ in episodes if start > self.frame), self.frame)
        for start, stop in episodes if key == "a" else ():
            if start <= self.frame < stop:
                self.paint(range(start, stop), 1)

    def model_labels(self):
        votes, frames, wholes = self.project.votes(), [], []
        for each in self.project.recordings:
            own, somewhere = self.labels.get(each.name, ([UNREVIEWED] * each.frames, UNREVIEWED))
            frames += [max(label, UNREVIEWED) for label in own]
            wholes.append(1 if somewhere == 1 else UNREVIEWED if any(own) else 0)
        expert = ExpertLabels(np.array(frames, np.int8), np.array(wholes, np.int8))
        features = self.project.features()
        labels = LabelModel().fit(votes, expert, features).predict(votes, expert, features).labels
        return labels[votes.layout.frames_of(np.array([self.project.index(self.name)]))]


def stored(project, name):
    marks, frames = project.expert.of(name), [UNREVIEWED] * FRAMES
    for mark in marks.spans:
        frames[mark.start : mark.stop] = [mark.label] * (mark.stop - mark.start)
    return frames, marks.somewhere


def plan(reference, rng):
    """Draw the steps up to the next reload, and play them on `reference`."""
    steps = []
    for _ in range(STEPS // 2):
        step = rng.randrange(FRAMES) if rng.random() < 0.15 else rng.choice(KEYS)
        if (step, reference.name) in (("p", NAMES[0]), ("n", NAMES[-1])):
            continue
        if isinstance(step, int):
            reference.frame = step
        else:
            reference.press(step)
        steps.append(step)
    return steps


def play(page, steps, rng):
    for step in steps:
        if step in ("e", "a"):  # They act on what is shown, which changes with the learner.
            learned(page)
        if isinstance(step, int):
            page.mouse.click(*on_lane(page, "Probability", (step + 0.5) / FRAMES))
        elif step in BUTTONS and rng.random() < 0.3:
            page.get_by_role("button", name=BUTTONS[step], exact=True).click(force=True)
        else:
            page.keyboard.press(step)
        page.wait_for_timeout(rng.choice([0, 0, 0, 0, 20, 150]))


@pytest.mark.parametrize(("seed", "slowness"), [(0, 1), (1, 2)])
def test_any_keys_and_clicks_end_in_the_labels_of_a_plain_model(
    page, serve, tmp_path, seed, slowness
):
    project = write_traces(tmp_path)
    server = serve(project.folder)
    project.split.assign({each.group: "dev" for each in project.recordings})
    reference, rng = Reference(project), random.Random(seed)
    open_review(page, server, reference.name)
    for _ in range(2):
        steps = plan(reference, rng)
        with slowed(page, slowness):
            play(page, steps, rng)
        saved(page)
        showing(page, reference.name)  # The last key may have asked for another recording.
        page.reload()
        assert {name: stored(project, name) for name in NAMES} == reference.labels, steps
        showing(page, reference.name)
        at_frame(page, reference.frame)
        reference.press("Escape")
