"""What "Like this" and "Propose rules" achieve on real recordings, and how fast a search is.

python -m benchmarks.examples --data FOLDER [--parts like speed propose] [--encoder NAME]
"""

import argparse
import math
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.paper_experiments import tasks
from dugong_core.authoring import examples as authoring
from dugong_core.authoring.examples import ExampleSet, PickedExample, around
from dugong_core.authoring.proposals import propose
from dugong_core.data import runs
from dugong_core.features import measure
from dugong_core.features.blocks import Block
from dugong_core.features.likeness import Box, Measured
from dugong_core.project import Project
from dugong_core.sources.rules import SignalRule, to_python

DRAWS = 20
FRAMES = 100_000
BOXES: dict[str, Box] = {"urfd": (0, 0.5, 1, 1), "blues": (0.25, 0.25, 0.75, 1)}
"""These are the floor and the deep field, where someone who knows the finding would look."""


@dataclass(frozen=True)
class Study:
    """`truth` has each recording's frames. Where `whole`, only recordings are known and scored."""

    name: str
    project: Project
    truth: dict[str, NDArray[np.bool_]]
    whole: bool = False

    def cases(self, values: dict[str, NDArray], names: list[str]) -> NDArray:
        """Join these recordings' frames, or their means."""
        parts = [values[name] for name in names]
        return np.array([each.mean() for each in parts]) if self.whole else np.concatenate(parts)


def study(name: str, data: Path, folder: Path) -> Study:
    """Make the project, with no sources."""
    if name == "blues":
        project = Project.create(folder)
        project.add(data / "blues" / "videos")
        tasks.set_patients(project, lambda name: name.split("_")[1])
        rows = {row["video_file"]: row for row in tasks.read_rows(data / "blues" / "severity.csv")}
        has = [rows[Path(each.name).stem]["B-lines"] == "yes" for each in project.recordings]
        truth = np.repeat(has, [each.frames for each in project.recordings])
    else:
        task = getattr(tasks, name)(data, folder)
        project, truth = task.project, task.truth == 1
        shutil.rmtree(project.sources_folder)
    project.run()
    names = [each.name for each in project.recordings]
    own = dict(zip(names, project.dataset().layout.split(truth), strict=True))
    return Study(name, project, own, whole=name == "blues")


def like_this(study: Study, shown: int, box: Box | None) -> list[float]:
    """Pause on random frames of the finding, and score the default rule on all other patients."""
    project, stored, figures = study.project, study.project.measuring.examples, []
    affected = [each for each in project.recordings if study.truth[each.name].any()]
    patients = sorted({each.group for each in affected})
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        seen = random.permutation(patients)[: len(patients) // 2]
        pool = [each for each in affected if each.group in seen]
        pool = [pool[at] for at in random.permutation(len(pool))]
        picked = [
            (each, around(each, random.choice(np.flatnonzero(study.truth[each.name]))))
            for each in np.resize(np.array(pool, object), shown)
        ]
        examples = ExampleSet(tuple(PickedExample.of(*each) for each in picked), box)
        found = stored.search(stored.keep(examples))
        rule = SignalRule("like", authoring.measure_of(examples.file))
        rule = replace(rule, resolution="recording", averaged=True) if study.whole else rule
        lines = authoring.first_thresholds(project.dataset(), rule, examples, found.curves)
        own = {recording.group for recording, _ in picked}
        others = [each.name for each in project.recordings if each.group not in own]
        truth, values = study.cases(study.truth, others) > 0, study.cases(found.curves, others)
        right = [study.truth[r.name][sum(span) // 2] for r, span, _ in found.matches]
        yes, no = values > lines.yes, values <= lines.no
        figures.append(
            [
                *(roc_auc_score(truth, values), f1_score(truth, yes), np.mean(right)),
                *(yes[truth].mean(), yes[~truth].mean(), no[truth].mean(), no[~truth].mean()),
            ]
        )
    return [*np.mean(figures, axis=0), *np.quantile(np.array(figures)[:, 0], [0, 1])]


def show_like_this(study: Study, encoder: str) -> None:
    everything = study.cases(study.truth, list(study.truth))
    print(f"\n{study.name}: {everything.mean():.0%} of the cases have the finding")
    print("examples | AUROC, F1, strip | yes on finding, rest | no on finding, rest | AUROC range")
    variants: dict[str, tuple[str, Any]] = {"whole": ("", None)}
    if study.name in BOXES:
        variants |= {"box": ("", BOXES[study.name])}
        variants |= {"encoder": (encoder, None)} if encoder else {}
    for title, (model, box) in variants.items():
        study.project.update_settings(encoder=model)
        study.project.run()
        for shown in (1, 3, 6):
            print(title, shown, *(f"{100 * each:3.0f}" for each in like_this(study, shown, box)))
    study.project.update_settings(encoder="")


def show_speed(study: Study, folder: Path) -> None:
    """Search copies of the recordings. Videos go through a project, as a click in the app does."""
    recordings = study.project.recordings
    copies = math.ceil(FRAMES / sum(each.frames for each in recordings))
    if study.name == "urfd":
        for copy in range(copies):
            shutil.copytree(recordings[0].paths[0].parent, folder / "videos" / str(copy))
        project = Project.create(folder / "project")
        project.add(folder / "videos")
        project.run()
        stored, frames = Project.open(project.folder).measuring.examples, iter(range(5, 50))
        first = project.recordings[0]

        def click() -> None:
            examples = ExampleSet((PickedExample.of(first, around(first, next(frames))),))
            stored.search(stored.keep(examples))

        _timed(f"urfd in a project, {sum(r.frames for r in project.recordings):,} frames", click)

    random = np.random.default_rng(0)
    measured = [Measured(each, measure(each)) for each in recordings]
    encoded = [
        Measured(
            each, {**own, "encoder": Block(random.normal(size=(rows, 768)).astype(np.float16))}
        )
        for each, own in measured
        for rows in [max(1, round(2 * each.duration))]
    ]
    for title, few in {"": measured, " with an encoder's width": encoded}.items():
        if title and study.name == "gait":
            continue
        usual = {each.recording.identity: each for each in few[: authoring.USUAL_RECORDINGS]}
        examples = ExampleSet((PickedExample.of(recordings[0], around(recordings[0], 5)),))
        _timed(
            f"{study.name} in memory{title}, {copies * sum(r.frames for r in recordings):,} frames",
            partial(_fit_and_search, examples, usual, few * copies),
        )


def _fit_and_search(examples: ExampleSet, usual: Any, recordings: Any) -> object:
    return authoring.search(authoring.fit(examples, usual), examples, recordings, 12)


def _timed(title: str, work: Callable[[], object]) -> None:
    seconds = []
    for _ in range(6):
        began = time.process_time()
        work()
        seconds.append(time.process_time() - began)
    print(f"{title}: {seconds[0]:.2f} s of CPU at first, then {np.median(seconds[1:]):.2f} s")


def show_proposals(study: Study) -> None:
    """Give half of the patients their true labels, and score each proposal on the other half."""
    project = study.project
    patients = np.random.default_rng(0).permutation(sorted({r.group for r in project.recordings}))
    dev = patients[: math.ceil(len(patients) / 2)].tolist()
    for name in (each.name for each in project.recordings if each.group in dev):
        truth = study.truth[name]
        if study.whole:
            project.expert.label_recording(name, int(truth[0]))
        for start, stop, label in () if study.whole else zip(*runs(truth), strict=True):
            project.expert.label_span(name, int(start), int(stop), int(label))
    project.split.assign(dict.fromkeys(dev, "dev"))
    began = time.perf_counter()
    found = propose(project.dataset(), project.runner, (), (), "")
    print(
        f"\n{study.name}: {found.tried} rules tried on {found.recordings} recordings of "
        f"{found.patients} patients, in {time.perf_counter() - began:.0f} s"
    )
    others = [each for each in project.recordings if each.group not in dev]
    truth = study.cases(study.truth, [each.name for each in others]) > 0
    for rule, sentence, held_out in found.rules:
        votes = project.runner.try_draft("proposed.py", to_python(rule), others).votes
        yes = votes.on_frames()[:, 0] > 0
        yes = votes.layout.per_recording(yes, np.logical_or) if study.whole else yes
        print(
            f"{sentence}: stated {held_out.score:.0%} ({held_out.low:.0%} to {held_out.high:.0%}),"
            f" on the others {(yes[truth].mean() + 1 - yes[~truth].mean()) / 2:.0%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--studies", nargs="+", default=["urfd", "blues", "gait", "falls"])
    parser.add_argument("--parts", nargs="+", default=["like", "speed", "propose"])
    parser.add_argument("--encoder", default="", help="such as facebook/dinov2-small")
    arguments = parser.parse_args()
    for name in arguments.studies:
        with tempfile.TemporaryDirectory() as folder:
            one = study(name, arguments.data, Path(folder) / name)
            if "like" in arguments.parts:
                show_like_this(one, arguments.encoder)
            if "speed" in arguments.parts and name in ("urfd", "gait"):
                show_speed(one, Path(folder) / "copies")
            if "propose" in arguments.parts:
                show_proposals(one)


if __name__ == "__main__":
    main()
