"""Score rules that were built in the browser, on patients who were not looked at meanwhile."""

import argparse
import hashlib
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from benchmarks.paper_experiments import tasks
from dugong_core.evaluation.metrics import f1
from dugong_core.project import Project
from dugong_core.sources.rules import SignalRule, from_python, to_python

DEV_SHARE = 2 / 3
DRAWS = 1000


def on_side(names: Iterable[str], side: str) -> set[str]:
    """Return the dev or the test ones among patients, in an order that their names alone fix."""
    ordered = sorted(set(names), key=lambda name: hashlib.sha256(name.encode()).digest())
    cut = round(DEV_SHARE * len(ordered))
    return set(ordered[:cut] if side == "dev" else ordered[cut:])


def patient_of(name: str) -> str:
    return name.split("_")[1]


def b_lines(data: Path, folder: Path, side: str) -> None:
    """Print the clip AUROC of the exported probability, with the rule by degree and without."""
    videos = sorted((data / "blues" / "videos").iterdir())
    patients = on_side((patient_of(each.name) for each in videos), side)
    chosen = [each for each in videos if patient_of(each.name) in patients]
    project = tasks.real_project(folder, "b_lines_no_code", chosen)
    tasks.set_patients(project, patient_of)
    project.define_question(project.settings.name, whole=True)
    project.run()
    rows = {row["video_file"]: row for row in tasks.read_rows(data / "blues" / "severity.csv")}
    truth = np.array([rows[Path(r.name).stem]["B-lines"] == "yes" for r in project.recordings])
    [(file, text)] = project.source_files.texts().items()
    rule = from_python(text)
    assert isinstance(rule, SignalRule)
    scores = {"the rule by degree": project.labels().recording_probabilities}
    project.source_files.save(file, to_python(replace(rule, by_degree=False)), text)
    project.run()
    scores["yes, abstain or no"] = project.labels().recording_probabilities.round(6)
    print(
        f"blues, {side}: {len(patients)} patients, {len(truth)} clips, {truth.sum()} with B-lines"
    )
    for title, score in scores.items():
        resampled = [
            roc_auc_score(truth, score, sample_weight=weights)
            for weights in _weights(project)
            if weights[truth].any() and weights[~truth].any()
        ]
        print(f"  AUROC of {title}: {_with_interval(roc_auc_score(truth, score), resampled)}")


def falls(data: Path, folder: Path, side: str) -> None:
    """Print the frame F1 of three no-code rules and of seven in Python, each set with no labels."""
    rows = {row["file"]: row for row in tasks.read_rows(data / "urfd_falls.csv")}
    videos = [data / "urfd" / name for name in sorted(on_side(rows, side))]
    with_fall = sum(bool(rows[each.name]["start_s"]) for each in videos)
    print(f"urfd, {side}: {len(videos)} clips, {with_fall} with a fall")
    resampled = {}
    for rules in ("falls_no_code", "falls"):
        project = tasks.real_project(folder / rules, rules, videos)
        project.run()
        truth = [
            (each.times >= float(rows[each.name]["start_s"] or "nan"))
            & (each.times < float(rows[each.name]["stop_s"] or "nan"))
            for each in project.recordings
        ]
        labels = project.labels().labels
        called = np.split(labels > 0, np.cumsum([len(each) for each in truth])[:-1])
        counts = np.array(
            [(2 * (t & c).sum(), t.sum() + c.sum()) for t, c in zip(truth, called, strict=True)]
        )
        hits, cases = (_weights(project) @ counts).T
        resampled[rules] = hits / np.maximum(cases, 1)
        score = f1(np.concatenate(truth).astype(np.int8), labels)
        print(f"  F1 of {rules}: {_with_interval(score, resampled[rules])}")
    low, high = 100 * np.quantile(resampled["falls_no_code"] - resampled["falls"], [0.025, 0.975])
    print(f"  their difference lies from {low:.1f} to {high:.1f}")


def _weights(project: Project) -> NDArray[np.float64]:
    """Draw patients with replacement, and return each recording's count; (draws, recordings)."""
    names, places = np.unique([each.group for each in project.recordings], return_inverse=True)
    shares = np.full(len(names), 1 / len(names))
    return np.random.default_rng(0).multinomial(len(names), shares, DRAWS)[:, places].astype(float)


def _with_interval(score: float, resampled: Sequence[float] | NDArray[np.float64]) -> str:
    low, high = 100 * np.quantile(resampled, [0.025, 0.975])
    return f"{100 * score:.1f} ({low:.0f} to {high:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with blues/ and urfd/")
    parser.add_argument("--side", choices=("dev", "test"), default="test")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        b_lines(arguments.data, Path(folder) / "blues", arguments.side)
        falls(arguments.data, Path(folder), arguments.side)


if __name__ == "__main__":
    main()
