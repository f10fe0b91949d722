"""Measure probabilities as votes, and scores: `python -m benchmarks.votes --data FOLDER`."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score

from benchmarks.label_model.cases import Case, read_cases
from benchmarks.learner.studies import blues_project
from dugong_core import ExpertLabels, LabelModel, Votes
from dugong_core.data import ABSTAIN, Features

CONTEXTS = 1, 5, 25
OVERCONFIDENCE = 5
GRADES = 4
FOLDS = 4


def log_loss(probabilities: NDArray, truth: NDArray) -> float:
    """Return the log loss in hundredths."""
    return -100 * np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-6)).mean()


def stand_in(case: Case, sources: tuple[str, ...]) -> tuple[Case, NDArray]:
    """Train a logistic regression on these sources' votes, in every other recording.

    Return the remaining recordings, and its probabilities there.
    """

    def inputs(part: Case) -> NDArray:
        marks = np.hstack([part.votes.graded_on_frames(name) for name in sources])
        return np.hstack([uniform_filter1d(marks, size, axis=0) for size in CONTEXTS])

    count = len(case.votes.lengths)
    taught, scored = (case.select(np.arange(first, count, 2)) for first in (0, 1))
    model = LogisticRegression(C=0.1, max_iter=300).fit(inputs(taught), taught.truth)
    return scored, model.predict_proba(inputs(scored))


def probability_rows(case: Case) -> Iterator[list]:
    """Yield the log loss with a model as a source, which is cut, calibrated or overconfident."""
    names = case.votes.names
    settings = {"alone": (names, ()), "beside all": (names, names)}
    settings["beside the half it never read"] = names[::2], names[1::2]
    for setting, (read, beside) in settings.items():
        scored, calibrated = stand_in(case, read)
        others = scored.votes.without(set(names) - set(beside))
        too_sure = softmax(OVERCONFIDENCE * np.log(calibrated + 1e-30), axis=1)
        cut = Votes.from_matrix(
            calibrated.argmax(1)[:, None], others.lengths, others.classes, ["model"]
        )
        trials = [others, others.joined(cut)]
        trials += [others.with_probabilities("model", each) for each in (calibrated, too_sure)]
        labelled = [LabelModel().fit(votes).predict_proba(votes) for votes in trials]
        losses = [log_loss(each, scored.truth) for each in (*labelled, calibrated, too_sure)]
        yield [case.name, setting, *losses]


def score_row(
    votes: Votes, features: Features | NDArray | None, truth: NDArray, share: float, seeds: range
) -> list[float]:
    """Return kappa, mean error and log loss on left-out patients, unordered and then ordered.

    The given share of the other patients is labelled.
    """
    layout, measured = votes.layout, Features.of(votes.layout, features)
    figures = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        fold = (random.permutation(layout.patient_count) % FOLDS)[layout.patients]
        known = np.where((random.random(layout.patient_count) < share)[layout.patients], truth, -1)
        for ordered in (False, True):
            grades, chances = np.empty(len(truth), int), np.empty((len(truth), votes.classes))
            for out in (np.flatnonzero(fold == number) for number in range(FOLDS)):
                dev = np.setdiff1d(np.arange(len(truth)), out)
                taught, left = votes.select(dev), votes.select(out)
                expert = ExpertLabels(np.full(taught.frames, ABSTAIN), known[dev])
                model = LabelModel(ordered=ordered, whole=True)
                model.fit(taught, expert, measured.select(dev))
                labels = model.predict(left, features=measured.select(out))
                first = left.offsets[:-1]
                grades[out], chances[out] = labels.labels[first], labels.probabilities[first]
            kappa = 100 * cohen_kappa_score(truth, grades, weights="linear")
            figures.append([kappa, np.abs(truth - grades).mean(), log_loss(chances, truth)])
    return np.reshape(figures, (-1, 2, 3)).mean(axis=0).T.ravel().tolist()


def simulated_score(seed: int, patients: int = 60) -> tuple[dict[str, Votes], NDArray, NDArray]:
    """Return sets of sources, features and grades of clips whose severity is a hidden number."""
    random, clips, length = np.random.default_rng(seed), 3 * patients, 10
    patient = np.arange(clips) // 3
    severity = 0.6 * random.normal(size=patients)[patient] + 0.8 * random.normal(size=clips)
    edges = [-0.4, 0.5, 1.2]

    def read(noise: float) -> NDArray:
        return np.digitize(severity + noise * random.normal(size=clips), edges)

    hidden = np.outer(severity, random.normal(size=20) * 0.35) + random.normal(size=(clips, 20))
    features = np.repeat(hidden, length, axis=0) + random.normal(size=(clips * length, 20))
    none = Votes.from_matrix(
        np.zeros((clips * length, 0)), np.full(clips, length), GRADES, patients=patient
    )
    spans, readers, bounds = (none.offsets[:-1], none.offsets[1:]), none, none
    for grade in range(1, GRADES):
        readers = readers.with_spans(f"reader {grade}", *spans, read(0.7))
        allowed = (np.arange(GRADES) >= grade) == (read(0.7) >= grade)[:, None]
        shares = allowed / allowed.sum(axis=1, keepdims=True)
        bounds = bounds.with_probabilities(f"at least {grade}", shares, *spans)
    sources = {"no sources": none, "three rough graders": readers, "three “at least” rules": bounds}
    return sources, features, np.digitize(severity, edges)


def simulated_rows(seeds: range) -> Iterator[list]:
    cases = {seed: simulated_score(seed) for seed in seeds}
    for name in cases[seeds[0]][0]:
        for share in (0.0, 0.25, 1.0)[name == "no sources" :]:
            rows = [
                score_row(sources[name], features, truth, share, range(seed, seed + 1))
                for seed, (sources, features, truth) in cases.items()
            ]
            yield [f"simulated, {name}", f"{share:.0%}", *np.mean(rows, axis=0)]


def severity_rows(data: Path, seeds: range) -> Iterator[list]:
    with tempfile.TemporaryDirectory() as scratch:
        project, clips = blues_project(data, Path(scratch))
        votes, features = project.votes(), project.features()
    truth = np.array([int(float(clip["Severity Score"])) for clip in clips])
    blocks = {name: block for name, block in features.blocks.items() if name != "signals"}
    patients, plain = votes.layout.patients, Features(blocks, features.appearance)
    none = Votes.from_matrix(np.zeros((votes.frames, 0)), votes.lengths, GRADES, patients=patients)
    for share in (0.5, 1.0):
        yield [
            "COVID-BLUES, no sources",
            f"{share:.0%}",
            *score_row(none, plain, truth, share, seeds),
        ]


def show(headings: str, rows: Iterator[list]) -> None:
    print(f"\n| {headings} |\n|{' --- |' * (headings.count('|') + 1)}")
    for row in rows:
        cells = (cell if isinstance(cell, str) else f"{cell:.{1 + (cell < 2)}f}" for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/figures.md")
    parser.add_argument("--only", choices=("probabilities", "simulated", "severity"))
    arguments = parser.parse_args()
    of_scores = "case | labelled | kappa | ordered | mean error | ordered | log loss | ordered"
    if arguments.only in (None, "probabilities"):
        show(
            "case | the model is | without it | cut | calibrated | overconfident | "
            "calibrated itself | overconfident itself",
            (
                row
                for case in read_cases(arguments.data / "votes")
                for row in probability_rows(case)
            ),
        )
    if arguments.only in (None, "simulated"):
        show(of_scores, simulated_rows(range(5)))
    if arguments.only in (None, "severity"):
        show(of_scores, severity_rows(arguments.data, range(5)))


if __name__ == "__main__":
    main()
