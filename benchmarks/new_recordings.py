"""How a project's end model does on recordings that were never in the project.

python -m benchmarks.new_recordings --data FOLDER [--only clips|traces]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.paper_experiments import tasks
from dugong_core.data.labels import cut
from dugong_core.data.layout import marked_spans
from dugong_core.demo import gait, write_demo
from dugong_core.end_model.reading import SharedReading
from dugong_core.evaluation.metrics import f1
from dugong_core.recordings import probe_file

DRAWS = 5
IN_PROJECT, LABELLED = 47, 24
LONG_FRAMES, LONG_TRACES_OF_EACH_KIND = 7200, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=("clips", "traces"))
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + DRAWS)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "traces":
            new_clips(arguments.data, Path(scratch), seeds)
        if arguments.only != "clips":
            long_traces(Path(scratch), seeds)


def new_clips(data: Path, folder: Path, seeds: range) -> None:
    """Label some urfd clips with the truth, train by default, and score the clips kept outside."""
    everything = tasks.urfd(data, folder / "urfd")
    recordings = everything.project.recordings
    truth = everything.project.votes().layout.split(everything.truth)
    print(
        "| draw | clips that taught | model | F1 on the other clips |", "| --- " * 4 + "|", sep="\n"
    )
    for seed in seeds:
        order = np.random.default_rng(seed).permutation(len(recordings))
        paths = [recordings[index].paths[0] for index in order[:IN_PROJECT]]
        project = tasks.real_project(folder / f"urfd {seed}", "falls", paths)
        project.run()
        for index in order[:LABELLED]:
            name = recordings[index].name
            for start, stop in marked_spans(truth[index] > 0).tolist():
                project.review.label_span(name, start, stop, 1)
            project.review.label_rest(name, 0, recordings[index].frames)
        project.training.train(replace(project.training.default_settings(), seed=seed))
        model, others = project.training.model(), order[IN_PROJECT:]
        readings = (SharedReading(recordings[index], measuring=True) for index in others)
        called = np.concatenate([model.answer(each).probabilities for each in readings])
        score = f1(np.concatenate([truth[index] for index in others]), cut(called, model.threshold))
        taught = model.summary["recordings"] - (IN_PROJECT - LABELLED)
        print(f"| {seed} | {taught} | {model.summary['model']} | {100 * score:.1f} |", flush=True)


def long_traces(folder: Path, seeds: range) -> None:
    """Train on the gait demo's two-minute walks, and ask about half an hour of new people."""
    heads = (
        "| seed | model | clean: with any episode | called positive | affected: called positive |"
    )
    print("", heads, "| --- " * 5 + "|", sep="\n")
    for seed in seeds:
        project = write_demo(folder / f"gait {seed}", "gait", seed=seed)
        project.run()
        project.training.train()
        model, number = project.training.model(), len(project.recordings)
        calls: dict[bool, list[tuple[bool, bool]]] = {False: [], True: []}
        while min(map(len, calls.values())) < LONG_TRACES_OF_EACH_KIND:
            case, number = gait.write_case(folder, number, seed, LONG_FRAMES), number + 2
            if len(own := calls[bool(case.truth.any())]) < LONG_TRACES_OF_EACH_KIND:
                answer = model.answer(SharedReading(probe_file(folder / case.name)[0]))
                has_episode = bool(cut(answer.probabilities, model.threshold).any())
                own.append((has_episode, answer.recording_probability >= model.threshold))
            (folder / case.name).unlink()
        counts = [*np.sum(calls[False], axis=0), np.sum(calls[True], axis=0)[1]]
        cells = " | ".join(f"{count} of {LONG_TRACES_OF_EACH_KIND}" for count in counts)
        print(f"| {seed} | {model.summary['model']} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
