"""python -m benchmarks.learner --data FOLDER [--draws N] [--only PART...] [--chart FILE]

FOLDER holds votes/, urfd/, urfd_falls.csv, falls/, gait/ and blues/. Every fit has the defaults.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from sklearn.metrics import roc_auc_score

from benchmarks.label_model import peers
from benchmarks.label_model.accuracy import Table, print_table, with_mean
from benchmarks.label_model.cases import Case, read_cases
from benchmarks.learner.chart import STYLES, draw_curve
from benchmarks.learner.studies import Mask, Study, blues
from benchmarks.paper_experiments import tasks
from dugong_core import LabelModel
from dugong_core.data import vote_counts
from dugong_core.label_model import majority_vote
from dugong_core.learner import most_instructive

# The learner was developed on draws with lower seeds.
FIRST_SEED = 20_000
STRETCHES = 200
PARTS = ("curve", "priors", "rest")


def with_no_labels(studies: list[Study]) -> Table:
    rows = []
    for study in studies:
        votes, model = study.votes, LabelModel().fit(study.votes)
        exact, final = model.posterior(votes), model.predict(votes)
        rivals = min(_log_loss(study, shares) for shares in _smoothed_shares(study))
        losses = rivals, _log_loss(study, exact), _log_loss(study, final.probabilities)
        wrong = [_wrong_when_sure(study, each) for each in (exact, final.probabilities)]
        rows.append(
            [study.name, *losses, *wrong, study.f1(_majority(study)), study.f1(final.labels)]
        )
    heads = ["case", "log loss: share of votes", "posterior", "Dugong"]
    heads += ["% wrong over 95%: posterior", "Dugong", "F1: majority", "Dugong"]
    return "No labels", heads, with_mean(rows)


def source_intervals(studies: list[Study]) -> Table:
    """Check the 95% intervals of the sources that vote on frames."""
    held, widths = [], []
    for study in studies:
        truth, sources = study.truth, LabelModel().fit(study.votes).sources_
        for row, source in zip(study.votes.rows, sources, strict=False):
            true = np.mean(row[truth > 0] == truth[truth > 0]), np.mean(row[truth == 0] <= 0)
            low, high = np.transpose([source.sensitivity_interval, source.specificity_interval])
            held.append((low <= true) & (true <= high))
            widths.append(high - low)
    rows = [
        ["% that hold the truth", *100 * np.mean(held, 0)],
        ["width", *100 * np.mean(widths, 0)],
    ]
    return f"Intervals of {len(held)} sources, no labels", ["", "sensitivity", "specificity"], rows


def a_tenth_labelled(studies: list[Study], seeds: range) -> Table:
    rows = []
    for study in studies:
        stretch = np.arange(study.votes.frames) * STRETCHES // study.votes.frames
        majority, alone, scores = _majority(study), study.label(stretch < 0).labels, []
        for seed in seeds:
            chosen = np.random.default_rng(seed).permutation(STRETCHES)[: STRETCHES // 10]
            labelled = np.isin(stretch, chosen)
            taught = study.label(labelled).labels
            scores.append([study.f1(each, ~labelled) for each in (majority, alone, taught)])
        rows.append([study.name, *np.mean(scores, axis=0)])
    heads = ["case", "majority", "rules alone", "Dugong"]
    return "Votes alone, with a tenth of the frames labelled: F1", heads, with_mean(rows)


def with_a_stated_prior(studies: dict[str, Study]) -> Table:
    """Compare no prior with the one that was written down for each task before any scoring."""
    rows = []
    for name, study in studies.items():
        models = LabelModel(), LabelModel(tasks.STATED_PRIORS[name])
        ours = [model.fit(study.votes).predict(study.votes).labels for model in models]
        rows.append([name, *map(study.f1, [_majority(study), _snorkel(study), *ours])])
    return "No labels: F1", ["case", "majority", "Snorkel", "Dugong", "with a stated prior"], rows


def clips_labelled(study: Study, seeds: range) -> Table:
    """Score the clips that were not labelled. A third of the labelled ones are test patients'."""
    layout, plain = study.votes.layout, study.without_sources()
    wholes = layout.per_recording(study.truth, np.maximum)
    alone = study.label(np.zeros(layout.frames, bool)).labels
    untaught = [_majority(study), _snorkel(study), alone]
    rows = [["0", *map(study.f1, [*untaught, alone]), *[np.nan] * 4]]
    for clips in (6, 12, 24):
        scores = []
        for seed in seeds:
            dev, test = study.draw(clips, seed)
            labelled = layout.per_frame(dev)
            methods = [
                *untaught,
                study.label(labelled, test).labels,
                plain.label(labelled, test).labels,
                study.forest(labelled) if study.truth[labelled].any() else 0 * alone,
                replace(study, truth=wholes, by_recording=True).label(dev, test).labels,
            ]
            scores.append([study.f1(each, layout.per_frame(~dev & ~test)) for each in methods])
        rows.append([str(clips), *np.mean(scores, axis=0), np.min(scores, axis=0)[len(untaught)]])
    heads = ["clips labelled", "majority", "Snorkel", "rules alone", "Dugong", "with no sources"]
    heads += ["random forest", "Dugong, from whole clips", "Dugong's worst draw"]
    return f"{study.name}: F1", heads, rows


def chart_of(curve: Table) -> str:
    """Draw the table of `clips_labelled`."""
    _, heads, rows = curve
    columns = {name: heads.index(name) for name in STYLES}
    curves = {
        name: {int(row[0]): float(row[at]) for row in rows if not np.isnan(row[at])}
        for name, at in columns.items()
    }
    return draw_curve("Falls in 70 real videos: F1 on the clips that were not labelled", curves)


def the_queue(study: Study, seeds: range) -> Table:
    """Set aside a random third of the clips for scoring, and choose from the others."""
    layout, scores = study.votes.layout, []
    for seed in seeds:
        order = np.random.default_rng(seed).permutation(len(layout.lengths))
        test = order < len(order) // 3
        at_random = [layout.per_frame(order >= len(order) - count) for count in (8, 16)]
        methods = [
            study.label(_queued(study, test, 8), test).labels,
            study.label(at_random[0], test).labels,
            study.forest(at_random[1]),
        ]
        scores.append([study.f1(each, layout.per_frame(test)) for each in methods])
    heads = ["Dugong, 8 from the queue", "Dugong, 8 at random", "random forest, 16 at random"]
    return f"{study.name}, by how the dev clips were chosen: F1", heads, [list(np.mean(scores, 0))]


def a_new_person(studies: dict[str, Study]) -> Table:
    """Label all but one person, of whom one is a test patient, in every way."""
    rows = []
    for name, study in studies.items():
        layout, scores = study.votes.layout, []
        nothing = np.zeros(layout.frames, bool)
        alone = study.label(nothing).labels
        for new, tested in permutations(range(layout.patient_count), 2):
            test, scored = layout.patients == tested, layout.per_frame(layout.patients == new)
            labelled = ~scored & ~layout.per_frame(test)
            if study.truth[scored].any():
                split, taught = (study.label(each, test).labels for each in (nothing, labelled))
                methods = alone, split, taught, study.forest(labelled)
                scores.append([study.f1(each, scored) for each in methods])
        worst = [min(score[2] - score[before] for score in scores) for before in (0, 1)]
        rows.append([name, *np.mean(scores, axis=0), *worst])
    heads = ["case", "rules alone", "the same without the test patient", "Dugong", "random forest"]
    heads += ["worst change from the first", "from the second"]
    return "On a person who was not labelled: mean F1", heads, rows


def labels_on_clips(studies: list[Study], seeds: range) -> Table:
    rows = []
    for study in (form for each in studies for form in (each, each.without_sources())):
        scores, alone = [], study.label(study.truth < 0).recording_probabilities
        for seed in seeds:
            dev, test = study.draw(study.votes.layout.patient_count // 2, seed)
            rest, taught = ~dev & ~test, study.label(dev, test).recording_probabilities
            areas = [roc_auc_score(study.truth[rest], each[rest]) for each in (alone, taught)]
            guess = np.full(len(rest), study.truth[dev].mean())
            briers = [np.mean((each - study.truth)[rest] ** 2) for each in (guess, taught)]
            scores.append([*areas, *briers])
        rows.append([study.name, str(len(study.votes.names)), *100 * np.mean(scores, axis=0)])
    heads = ["finding", "sources", "AUROC: rules alone", "Dugong", "Brier: base rate", "Dugong"]
    return "blues, with half the patients' clips labelled as wholes", heads, rows


def corrections_alone(studies: list[Study], seeds: range) -> Table:
    """Label ten runs of one kind, as a user does who labels nothing else."""
    rows = []
    for study in studies:
        truth, alone = study.truth, study.label(study.truth < 0).labels
        kinds = alone != truth, alone > truth, alone < truth, truth > 0
        changes = np.empty((len(seeds), len(kinds)))
        for draw, kind in np.ndindex(changes.shape):
            start, stop, marked = study.votes.layout.runs(kinds[kind])
            labelled = np.zeros(len(truth), bool)
            for run in np.random.default_rng(seeds[draw]).permutation(np.flatnonzero(marked))[:10]:
                labelled[start[run] : stop[run]] = True
            taught = study.label(labelled).labels
            changes[draw, kind] = study.f1(taught, ~labelled) - study.f1(alone, ~labelled)
        rows.append([study.name, *changes.mean(axis=0)])
    heads = ["case", "any mistake", "false alarms", "misses", "findings"]
    return "Ten labels of one kind: change in F1 elsewhere", heads, rows


def _queued(study: Study, test: Mask, count: int) -> Mask:
    """Label what the queue offers first, one stretch at a time."""
    layout = study.votes.layout
    labelled, dev = np.zeros(layout.frames, bool), np.flatnonzero(~test)
    votes, features, frames = (
        study.votes.select(dev),
        study.features.select(dev),
        layout.frames_of(dev),
    )
    episode = LabelModel().fit(votes).doubt_.episode_frames
    for _ in range(count):
        probabilities, seen = study.label(labelled, test).probabilities[frames], labelled[frames]
        [[start, stop]] = most_instructive(votes, features, probabilities, ~seen, seen, episode, 1)
        labelled[np.arange(layout.frames)[frames][start:stop]] = True
    return labelled


def _majority(study: Study) -> NDArray:
    prior = Case(study.name, study.votes, study.truth).prior()
    return majority_vote(study.votes, prior).argmax(axis=1)


def _snorkel(study: Study) -> NDArray:
    """Label by Snorkel's own label model, which is given the true class balance."""
    shares = np.bincount(study.truth) / len(study.truth)
    return peers.snorkel(study.votes.on_frames().astype(np.int64), shares).argmax(axis=1)


def _smoothed_shares(study: Study) -> Iterator[NDArray[np.float64]]:
    """Yield the share of votes for each class, smoothed in several ways. The best one counts."""
    cast = vote_counts(study.votes).astype(float)
    silence_as_no = np.column_stack([len(study.votes.names) - cast[:, 1:].sum(axis=1), cast[:, 1:]])
    for counts in (cast, silence_as_no):
        for frames in (1, 9):
            nearby = np.maximum(uniform_filter1d(counts, frames, axis=0), 0)
            for imagined in (0.1, 0.5, np.bincount(study.truth) / len(study.truth)):
                yield (nearby + imagined) / (nearby + imagined).sum(axis=1, keepdims=True)


def _log_loss(study: Study, probabilities: NDArray) -> float:
    right = probabilities[np.arange(len(study.truth)), study.truth]
    return -100 * float(np.log(np.maximum(right, 1e-6)).mean())


def _wrong_when_sure(study: Study, probabilities: NDArray) -> float:
    frames, findings = np.nonzero(probabilities[:, 1:] > 0.95)
    return 100 * float(np.mean(study.truth[frames] != findings + 1)) if len(frames) else np.nan


def other_tables(
    data: Path, scratch: Path, study_of: Callable[[str], Study], seeds: range
) -> Iterator[Table]:
    voted = [Study.of_case(case) for case in read_cases(data / "votes")]
    urfd, falls = study_of("urfd"), study_of("falls")
    gait = replace(study_of("gait"), name="gait traces")
    yield with_no_labels([*voted, urfd, falls, gait])
    yield source_intervals([*voted, urfd, falls, gait])
    yield a_tenth_labelled(voted, seeds)
    yield the_queue(urfd, seeds)
    people = {"falls": falls, gait.name: gait, "the same, no sources": gait.without_sources()}
    yield a_new_person(people)
    yield labels_on_clips(blues(data, scratch / "blues"), seeds)
    yield corrections_alone([urfd, falls, gait], seeds[:3])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--chart", type=Path, help="draw the curve into this SVG file")
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.draws)
    with tempfile.TemporaryDirectory() as scratch:

        @cache
        def study_of(name: str) -> Study:
            return Study.of_task(getattr(tasks, name)(arguments.data, Path(scratch) / name))

        if "curve" in arguments.only:
            print_table(curve := clips_labelled(study_of("urfd"), seeds))
            if arguments.chart:
                arguments.chart.write_text(chart_of(curve), encoding="utf-8")
        if "priors" in arguments.only:
            print_table(with_a_stated_prior({name: study_of(name) for name in ("falls", "gait")}))
        if "rest" in arguments.only:
            for table in other_tables(arguments.data, Path(scratch), study_of, seeds):
                print_table(table)


if __name__ == "__main__":
    main()
