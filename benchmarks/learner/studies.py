"""Votes and features with their truth, and the methods that learn from a part of it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from benchmarks.label_model.cases import Case
from benchmarks.paper_experiments import tasks
from dugong_core import LabelModel, Project
from dugong_core.data import ABSTAIN, ExpertLabels, Features, Labels, Votes
from dugong_core.data.labels import cut
from dugong_core.evaluation.metrics import f1
from dugong_core.learner import best_threshold
from dugong_core.learner.examples import episode_frames
from dugong_core.learner.inputs import Inputs

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Study:
    """The truth stands in for an expert wherever a method is given labels.

    Attributes:
        truth: each frame's class, or each recording's where `by_recording`.
    """

    name: str
    votes: Votes
    truth: NDArray[np.int8]
    features: Features = field(default_factory=Features)
    by_recording: bool = False

    @classmethod
    def of_case(cls, case: Case) -> "Study":
        return cls(case.name, case.votes, case.truth)

    @classmethod
    def of_task(cls, task: tasks.Task) -> "Study":
        return cls(task.name, task.project.votes(), task.truth, task.project.features())

    def without_sources(self) -> "Study":
        """Leave out the votes, and the signals that the sources measured."""
        blocks = {name: block for name, block in self.features.blocks.items() if name != "signals"}
        features = replace(self.features, blocks=blocks)
        return replace(self, votes=self.votes.without(self.votes.names), features=features)

    def draw(self, patients: int, seed: int) -> tuple[Mask, Mask]:
        """Label patients at random. Mark the dev and the test patients' recordings."""
        layout = self.votes.layout
        chosen = np.random.default_rng(seed).permutation(layout.patient_count)[:patients]
        test = chosen[: patients // 3]
        return np.isin(layout.patients, chosen[len(test) :]), np.isin(layout.patients, test)

    def label(self, labelled: Mask, test: Mask | None = None) -> Labels:
        """Fit with the truth on the marked frames or recordings, and label everything unaided."""
        layout, known = self.votes.layout, np.where(labelled, self.truth, ABSTAIN).astype(np.int8)
        blank = ExpertLabels.of(self.votes, None)
        expert = replace(blank, **{"recordings" if self.by_recording else "frames": known})
        dev = np.arange(len(layout.lengths)) if test is None else np.flatnonzero(~test)
        fitted_on = self.votes.select(dev), expert.select(layout, dev), self.features.select(dev)
        return LabelModel().fit(*fitted_on).predict(self.votes, features=self.features)

    def forest(self, labelled: Mask) -> NDArray[np.int8]:
        """Label frames by a random forest, with the learner's inputs and threshold but no votes."""
        plain = self.without_sources()
        episode = episode_frames(plain.votes.layout, np.where(labelled, self.truth, ABSTAIN), 10)
        inputs = Inputs.fit(plain.votes, plain.features, episode)
        rows = inputs.at(plain.votes, plain.features, np.arange(plain.votes.frames))
        forest = RandomForestClassifier(n_jobs=-1, random_state=0)
        forest.fit(rows[labelled][::2], self.truth[labelled][::2])
        probabilities = forest.predict_proba(rows)
        return cut(probabilities, best_threshold(probabilities[~labelled]))

    def f1(self, labels: NDArray, where: Mask | slice = slice(None)) -> float:
        """Return F1 in points on these frames."""
        return 100 * f1(self.truth[where], labels[where], self.votes.classes)


def blues_project(data: Path, folder: Path) -> tuple[Project, list[dict[str, str]]]:
    """Return COVID-BLUES with the four picture rules for B-lines, and each clip's true findings."""
    project = tasks.real_project(folder, "lung_ultrasound", [data / "blues" / "videos"])
    tasks.set_patients(project, lambda name: name.split("_")[1])
    project.update_settings(disabled=("report_says",))
    project.run()
    rows = {row["video_file"]: row for row in tasks.read_rows(data / "blues" / "severity.csv")}
    return project, [rows[Path(each.name).stem] for each in project.recordings]


def blues(data: Path, folder: Path) -> list[Study]:
    """Return COVID-BLUES for A-lines and for B-lines."""
    project, clips = blues_project(data, folder)
    votes, features = project.votes(), project.features()
    return [
        Study(kind, votes, np.array([row[kind] == "yes" for row in clips], np.int8), features, True)
        for kind in ("A-lines", "B-lines")
    ]
