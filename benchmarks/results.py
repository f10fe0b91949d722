"""python -m benchmarks.results --data FOLDER [--draws N] [--taught-draws N]

Do the intervals of the Results screen hold? FOLDER holds votes/, urfd/ and urfd_falls.csv.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from benchmarks.label_model.accuracy import Table, print_table
from benchmarks.label_model.cases import Case
from benchmarks.learner.studies import Study
from benchmarks.paper_experiments import tasks
from dugong_core import LabelModel
from dugong_core.data import ABSTAIN, Dataset, Labels, Layout, Question, Votes
from dugong_core.data.expert import Mark, Marks
from dugong_core.data.layout import runs
from dugong_core.evaluation.queue import random_queue
from dugong_core.evaluation.results import Figure, Kind, Results
from dugong_core.evaluation.sample import left_out_guesses
from dugong_core.labelling import label_dataset, teach
from dugong_core.recordings import Recording

STRETCHES = 200
SAMPLES = (20, 40)
FRAME_RATE = 25
EVENTS = Question(("background", "finding"))
SCORE = Question(("0", "1", "2", "3"), ordered=True, whole=True)
PATIENTS, CLIPS_CHECKED, CLIP_FRAMES = 80, 50, 100


def dataset_of(study: Study, draw: int, question: Question = EVENTS) -> Dataset:
    """Name the patients afresh for each draw, which gives the random queue another order."""
    layout = study.votes.layout
    recordings = [
        Recording(
            f"{at}",
            "video",
            "video",
            (),
            "",
            np.arange(frames) / FRAME_RATE,
            frames / FRAME_RATE,
            patient=f"{study.name} {draw} {patient}",
        )
        for at, (frames, patient) in enumerate(zip(layout.lengths, layout.patients, strict=True))
    ]
    return Dataset.of(question, recordings, study.votes, {}, (), lambda: study.features)


def labelled_at_random(dataset: Dataset, truth: NDArray, entries: int) -> Dataset:
    """Give the truth for the random queue's first entries, which here are whole recordings."""
    marks, by_recording = list(dataset.marks), dataset.layout.split(truth)
    for at, *_ in random_queue(dataset.recordings, {}, dataset.question.whole)[:entries]:
        spans = np.column_stack(runs(by_recording[at])).tolist()
        marks[at] = Marks(tuple(Mark(start, stop, label, "random") for start, stop, label in spans))
    return replace(dataset, marks=tuple(marks))


def results_with(dataset: Dataset, labels: Labels) -> Results:
    """Return the results of a model that learns from no label, and so needs none left out."""
    return Results(dataset, labels, [(dataset.places, labels)])


def certain(layout: Layout, classes: int, labels: NDArray) -> Labels:
    anywhere = layout.per_recording(labels > 0, np.logical_or).astype(float)
    return Labels(np.eye(classes)[labels], np.ones(len(labels), np.int8), anywhere)


def true_values(dataset: Dataset, truth: NDArray, recordings: NDArray) -> dict[str, float]:
    """Work out each measure on some recordings, with none of the product's tallies."""
    layout = dataset.layout.select(recordings)
    truth = truth[dataset.layout.frames_of(recordings)]
    highest, episodes = layout.per_recording(truth, np.maximum), (layout.runs(truth)[2] > 0).sum()
    return {
        "patients": np.mean(np.bincount(layout.patients, highest) > 0),
        "recordings": np.mean(highest > 0),
        "time": np.mean(truth > 0),
        "rate": episodes / len(truth) * FRAME_RATE * 3600,
        "length": np.count_nonzero(truth) / FRAME_RATE / episodes,
        "score": highest.mean(),
    }


def holds(figure: Figure, truth: float) -> float:
    """Say whether the interval holds the truth, or return NaN where there is no interval."""
    _, low, high = figure.estimate
    return np.nan if np.isnan(low) else float(low <= truth <= high)


def students_interval(dataset: Dataset, truth: float) -> tuple[bool, float]:
    """Say whether the textbook's interval for a ratio holds the truth, and give its width."""
    sample = dataset.labelled()
    found, frames = sample.layout.per_recording(sample.expert.frames > 0), sample.layout.lengths
    share = found.sum() / frames.sum()
    margin = stats.t.ppf(0.975, len(frames) - 1) * stats.sem(found - share * frames) / frames.mean()
    return abs(share - truth) <= margin, 2 * margin


def with_bad_rules(study: Study) -> Iterator[tuple[str, Study]]:
    yield "as they are", study
    votes = study.votes
    rows, is_odd = votes.on_frames().T, votes.layout.per_frame(votes.layout.patients % 2 == 1)
    spoiled = {
        "blind in half": np.where(is_odd & (rows > 0), 0, rows),
        "out of step": np.roll(rows, votes.frames // 3, axis=1),
        "inverted": np.where(rows == ABSTAIN, ABSTAIN, 1 - rows),
    }
    for name, own in spoiled.items():
        yield name, replace(study, votes=Votes.from_matrix(own.T, votes.lengths))


def summary(draws: list[tuple[Figure, Figure]], truth: float) -> list[float]:
    """Compare the figures with those from the labels alone. A missing interval is a miss."""
    ours, alone = zip(*draws, strict=True)
    widths = [
        100 * np.mean([f.estimate.high - f.estimate.low for f in own]) for own in (ours, alone)
    ]
    held = [100 * np.mean([holds(f, truth) == 1 for f in own]) for own in (ours, alone)]
    return [*held, *widths, 100 * (1 - widths[0] / widths[1])]


_HEADS = ["% held", "by labels alone", "width", "of labels alone", "% narrower"]


def real_data(studies: list[Study], draws: int) -> Iterator[Table]:
    rows, others, plain = [], [], []
    for study in studies:
        layout, first = study.votes.layout, dataset_of(study, 0)
        truth = true_values(first, study.truth, first.places)
        models = {
            name: LabelModel().fit(own.votes).predict(own.votes)
            for name, own in with_bad_rules(study)
        }
        silent = certain(layout, 2, 0 * study.truth)
        for entries in SAMPLES:
            found, held, textbook = defaultdict(list), defaultdict(list), []
            for draw in range(draws):
                dataset = labelled_at_random(dataset_of(study, draw), study.truth, entries)
                alone = results_with(dataset, silent).main
                textbook.append(students_interval(dataset, truth["time"]))
                for name, labels in models.items():
                    results = results_with(dataset, labels)
                    found[name].append((results.main, alone))
                    for figure in results.overall:
                        kind = figure.measure.kind
                        held[kind, name].append(holds(figure, truth[kind]))
            for name, labels in models.items():
                shares = 100 * truth["time"], 100 * np.mean(labels.labels)
                scores = summary(found[name], truth["time"])
                rows.append(
                    [study.name, name, str(entries), study.f1(labels.labels), *shares, *scores]
                )
            kinds: list[Kind] = ["patients", "rate", "length"]
            worst = [min(100 * np.nanmean(held[kind, name]) for name in models) for kind in kinds]
            others.append([study.name, str(entries), *worst])
            plain.append([study.name, str(entries), *100 * np.mean(textbook, axis=0)])
    heads = ["case", "rules", "labelled", "F1", "true share", "model's share", *_HEADS]
    yield "Share of time, with the rules alone as the model", heads, rows
    yield "A t interval from the labels alone", ["case", "labelled", "% held", "width"], plain
    heads = ["case", "labelled", "patients affected", "episodes an hour", "episode length"]
    yield "The other measures: % held, with the worst of the four sets of rules", heads, others


def with_the_learner(studies: list[Study], draws: int) -> Table:
    rows = []
    for study in studies:
        untaught, found = LabelModel().fit(study.votes), []
        rules = untaught.rules_alone(study.votes)
        silent = certain(study.votes.layout, 2, 0 * study.truth)
        for draw in range(draws):
            dataset = labelled_at_random(dataset_of(study, draw), study.truth, SAMPLES[0])
            is_test = np.isin(dataset.places, np.flatnonzero(dataset.is_labelled)[::3])
            dataset = replace(dataset, is_test=is_test)
            model = teach(untaught, dataset, rules)
            labels = label_dataset(model, dataset, rules=rules)
            results = Results(dataset, labels, left_out_guesses(model, dataset, rules))
            found.append((results.main, results_with(dataset, silent).main))
        rows.append([study.name, *summary(found, float(np.mean(study.truth > 0)))])
    title = f"Share of time, with the learner taught on the {SAMPLES[0]} labelled: {draws} draws"
    return title, ["case", *_HEADS], rows


def simulate(
    question: Question, patients: int, risk: float, rng: np.random.Generator
) -> tuple[Study, dict[str, NDArray]]:
    """Draw patients of 1 to 4 clips, of whom about `risk` are ill. Add two ways to group them."""
    owner = np.repeat(np.arange(patients), rng.integers(1, 5, patients))
    site, view = rng.integers(2, size=patients), rng.integers(2, size=len(owner))
    illness = rng.gamma(2, 0.5, patients) * (rng.random(patients) < risk * (0.7 + 0.6 * site))
    events = rng.poisson(illness[owner] * (1 + view))
    truth = np.zeros((len(owner), CLIP_FRAMES), np.int8)
    if question.whole:
        truth[:] = np.minimum(events, 3)[:, None]
    else:
        for clip in np.repeat(np.arange(len(owner)), events):
            start = rng.integers(CLIP_FRAMES)
            truth[clip, start : start + 1 + int(rng.exponential(10))] = 1
    lengths, silent = [CLIP_FRAMES] * len(owner), np.full((truth.size, 1), ABSTAIN)
    votes = Votes.from_matrix(silent, lengths, len(question.classes), patients=owner)
    return Study("simulated", votes, truth.ravel()), {"site": site[owner], "view": view}


def simulated_studies(draws: int) -> Table:
    """Check against the population that the patients come from, which is what a paper claims."""
    rows, rng = [], np.random.default_rng(0)
    for question, risk in ((EVENTS, 0.6), (EVENTS, 0.15), (SCORE, 0.6), (SCORE, 0.15)):
        everyone, columns = simulate(question, 20_000, risk, rng)
        of = partial(true_values, dataset_of(everyone, 0, question), everyone.truth)
        truths = {"all": of(np.arange(len(everyone.votes.lengths)))}
        for column, values in columns.items():
            first, second = (of(np.flatnonzero(values == side)) for side in (0, 1))
            truths[column] = {kind: second[kind] - first[kind] for kind in first}
        held: dict[str, dict[tuple[str, str], list[float]]] = defaultdict(lambda: defaultdict(list))
        for draw in range(draws):
            study, columns = simulate(question, PATIENTS, risk, rng)
            dataset = dataset_of(study, draw, question)
            dataset = labelled_at_random(dataset, study.truth, CLIPS_CHECKED)
            clips = study.truth.reshape(-1, CLIP_FRAMES)
            for name, wrong in (("good", 0.1), ("bad", 0.3 + 0.6 * columns["site"])):
                is_wrong = (rng.random(len(clips)) < wrong)[:, None]
                guessed = np.where(is_wrong, rng.permutation(clips), clips).ravel()
                results = results_with(
                    dataset, certain(dataset.layout, study.votes.classes, guessed)
                )
                figures = {"all": results.overall}
                for column, values in columns.items():
                    sides = [results.of_group("", np.flatnonzero(values == v)) for v in (1, 0)]
                    figures[column] = list(map(Figure.minus, *sides))
                for key, figure in ((by, each) for by, own in figures.items() for each in own):
                    if not figure.measure.label:
                        truth = truths[key][figure.measure.kind]
                        held[figure.measure.title][key, name].append(holds(figure, truth))
        for title, own in held.items():
            shares = [
                100 * np.nanmean(own[key, name]) for key in truths for name in ("good", "bad")
            ]
            missing = 100 * np.mean(np.isnan(list(own.values())))
            rows.append(
                ["score" if question.whole else "events", f"{risk:.0%}", title, *shares, missing]
            )
    heads = [
        f"{key}, {model}" for key in ("all", "by site", "by view") for model in ("good", "bad")
    ]
    return "Simulated studies: % held", ["kind", "ill", "measure", *heads, "% with none"], rows


def in_stretches(case: Case) -> Study:
    """Cut a case with no patients into equal stretches, each of which stands for one."""
    return Study.of_case(case.cut(-(-case.votes.frames // STRETCHES)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--taught-draws", type=int, default=20)
    arguments = parser.parse_args()
    cases = (Case.read(arguments.data / "votes" / f"{n}.npz") for n in ("tennis", "commercial"))
    with tempfile.TemporaryDirectory() as scratch:
        urfd = Study.of_task(tasks.urfd(arguments.data, Path(scratch) / "urfd"))
        studies = [urfd, *map(in_stretches, cases)]
        for table in real_data(studies, arguments.draws):
            print_table(table)
        print_table(simulated_studies(arguments.draws))
        print_table(with_the_learner(studies, arguments.taught_draws))


if __name__ == "__main__":
    main()
