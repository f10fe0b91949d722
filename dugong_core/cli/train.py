"""`dugong train` and `dugong predict`: making an end model, and labelling new files with it."""

import argparse
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dugong_core.cli.common import (
    Commands,
    add_question,
    add_read_options,
    add_scheduler,
    add_skip_failed,
    chosen_questions,
    command,
    progress_bars,
    question_folders,
    read_options,
    require_replaceable,
)
from dugong_core.cli.label import run_questions
from dugong_core.errors import DugongError
from dugong_core.wording import count

if TYPE_CHECKING:
    from dugong_core.end_model.prediction import Totals
    from dugong_core.project import Project

MODEL_FILE = "model.dugong"


def register(commands: Commands) -> None:
    _register_train(commands)
    _register_predict(commands)


def _register_train(commands: Commands) -> None:
    parser = command(commands, "train", _run_train, "train an end model on the labels")
    add = parser.add_argument
    add(
        "--out",
        metavar="MODEL",
        type=Path,
        required=True,
        help="the file to write, of any name",
    )
    add(
        "--model",
        choices=("best", "quick", "network"),
        help="the quick model on measured features, the network on pictures or readings, or "
        "whichever does better on left-out patients (best)",
    )
    add(
        "--encoder",
        metavar="NAME",
        help="start from a pretrained picture encoder, by its name on Hugging Face (such as "
        "facebook/dinov2-small) or its folder; by default nothing is downloaded",
    )
    add(
        "--loss",
        choices=("frames", "recordings"),
        help="answer for each frame, or for whole recordings; by default as the prior implies",
    )
    add(
        "--passes",
        metavar="N",
        type=int,
        help="most passes over the data (video 10, sensors 8, notes or a pretrained encoder 30)",
    )
    add("--picture-size", metavar="PIXELS", type=int, help="the side video is scaled to (96)")
    add("--rate", metavar="N", type=float, help="pictures a second; by default from the labels")
    add("--mirror", action="store_true", help="also train on video flipped left to right")
    add(
        "--whole-picture",
        dest="scanned_only",
        action="store_false",
        help="in ultrasound, keep what lies outside the scanned area, such as captions",
    )
    add("--seed", metavar="N", type=int, help="the same seed gives the same model (0)")
    add("--device", metavar="NAME", help="cpu, cuda or mps; by default a GPU if there is one")
    add_question(parser, "all, in one file")
    add_scheduler(parser)
    add_skip_failed(parser)


def _run_train(arguments: argparse.Namespace) -> None:
    """Run the sources, learn from any expert labels, and train a model on the result, leaving
    out the test patients. If it is stopped, the same command goes on from the last checkpoint."""
    from dugong_core.end_model import Settings
    from dugong_core.project import Project
    from dugong_core.project.model_copy import ModelCopy

    given = {field.name: getattr(arguments, field.name, None) for field in fields(Settings)}
    chosen = {name: value for name, value in given.items() if value is not None}
    Settings(**chosen)  # Refuses a wrong value before any long step.
    questions, out = chosen_questions(Project.open(arguments.project), arguments), arguments.out
    several = len(questions) > 1
    if several and not any(each.is_started for each in questions):
        raise DugongError("No question has a source or an expert label to learn from.")
    require_replaceable(out, MODEL_FILE, b"model.json")
    questions = run_questions(arguments)
    for project, _ in question_folders(questions, out):
        if several and not project.is_started:
            print("Left out, with no source and no label yet.")
        else:
            _train(project, chosen)
    copy = ModelCopy.of(
        *(each for each in questions if each.is_started or not several), named=several
    )
    copy.save(out)
    print(f"\nWrote {out}, for {', '.join(copy.models)}." if several else f"Wrote {out}.")


def _train(project: "Project", chosen: dict[str, Any]) -> None:
    from dugong_core.end_model.report import choice_text, score_lines

    training = project.training
    with progress_bars() as progress:
        trained = training.train(replace(training.default_settings(), **chosen), progress=progress)
    tests = len(project.dataset().test().recordings)
    if others := len(project.recordings) - len(trained.recordings) - tests:
        print(f"Note: {others:,} recordings of another kind were left out.", file=sys.stderr)
    left_out = f", leaving out {tests:,} of test patients" if tests else ""
    learned = count(len(trained.recordings), "recording")
    print(f"Trained on {learned} in {trained.seconds:.0f} s{left_out}.")
    print(choice_text(trained.kind, trained.trial), f"Its threshold is {trained.threshold:g}.")
    print("\n".join(score_lines(trained.left_out)))


def _register_predict(commands: Commands) -> None:
    parser = command(
        commands, "predict", _run_predict, "label new files with an end model", project=False
    )
    parser.add_argument("model", metavar="MODEL", type=Path, help="a file from 'dugong train'")
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="files or folders")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="the folder to write into"
    )
    parser.add_argument(
        "--answer-unlike",
        action="store_true",
        help="answer also where a recording is unlike those that the model learned from",
    )
    parser.add_argument(
        "--question",
        metavar="NAME",
        help="where the model answers several (default: all, each in a folder of its name)",
    )
    add_read_options(parser)
    add_scheduler(parser)


def _run_predict(arguments: argparse.Namespace) -> None:
    """Run an end model on files and folders, with no project and no sources, and write frames.csv,
    episodes.csv and recordings.csv. A stretch that is unlike the model's training data gets no
    answer. A file that cannot be read is named, and the rest go on."""
    from dugong_core.end_model.prediction import predict_files

    with progress_bars() as progress:
        done = predict_files(
            arguments.model,
            arguments.paths,
            arguments.out,
            question=arguments.question,
            answer_unlike=arguments.answer_unlike,
            options=read_options(arguments),
            progress=progress,
            scheduler=arguments.scheduler,
        )
    for note in done.notes:
        print(f"Note: {note}", file=sys.stderr)
    for problem in done.problems:
        print(f"Left out: {problem}", file=sys.stderr)
    for question, totals in done.questions.items():
        if question:
            print(f"\n== {question} ==", flush=True)
        _report(totals)


def _report(totals: "Totals") -> None:
    for refusal in totals.refusals:
        print(f"Note: {refusal}", file=sys.stderr)
    print(
        f"Labelled {totals.frames - totals.unlike_frames:,} frames, with a finding in "
        f"{totals.with_finding:,} of {totals.recordings:,} recordings."
    )
    if totals.unlike_frames:
        print(
            f"No answer for {count(totals.unlike_frames, 'frame')}, and for "
            f"{count(totals.unanswered_recordings, 'recording')} as a whole. "
            "To have one all the same, add --answer-unlike."
        )
    print(f"Wrote frames.csv, episodes.csv, recordings.csv in {totals.folder}")
