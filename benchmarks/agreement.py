"""Three readers' seizure marks, imported and compared: kappa and alpha beside the libraries'.

The table comes with no signal, so each recording is a flat trace of its length, at one frame a
second. The libraries get arrays that are built here, straight from the table.
"""

import argparse
import tempfile
import time
from itertools import combinations
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from dugong_core.cli import main as dugong
from dugong_core.evaluation.agreement import with_interval
from dugong_core.evaluation.metrics import kappa

STUDIES = 1000


def by_second(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return each recording's labels, (readers, seconds)."""
    readers, found = sorted(table.reader.unique()), {}
    for name, rows in table.groupby("recording"):
        labels = found[str(name)] = np.zeros((len(readers), rows.duration_s.iloc[0]), int)
        for row in rows.dropna().itertuples():
            labels[readers.index(row.reader), int(row.start_s) : int(row.stop_s)] = 1
    return found


def through_dugong(source: Path, labels: dict[str, np.ndarray], folder: Path) -> None:
    (folder / "traces").mkdir(parents=True)
    for number, (name, own) in enumerate(labels.items()):
        rows = "".join(f"{second},{number}\n" for second in range(own.shape[1]))
        (folder / "traces" / f"{name}.csv").write_text(f"time_s,flat\n{rows}")
    project = str(folder / "project")
    for words in (
        ["add", project, str(folder / "traces"), "--frame-seconds", "1"],
        ["question", project, "seizure"],
        ["import", project, str(source), "--rest-is-background"],
        ["agreement", project, "--out", str(folder)],
    ):
        started = time.process_time()
        if dugong(words):
            raise SystemExit(1)
        print(f"[dugong {words[0]}: {time.process_time() - started:.1f} s of processor time]\n")


def beside_libraries(labels: dict[str, np.ndarray], readers: list[str], folder: Path) -> None:
    pairs = pd.read_csv(folder / "agreement.csv").set_index(["level", "reader_a", "reader_b"])
    overall = pd.read_csv(folder / "alpha.csv").set_index("level")
    arrays = {
        "frames": np.hstack(list(labels.values())),
        "recordings": np.column_stack([own.max(1) for own in labels.values()]),
    }
    print("| Level | Readers | Dugong | Library |\n| --- | --- | --- | --- |")
    for level, answers in arrays.items():
        for (a, first), (b, second) in combinations(zip(readers, answers, strict=True), 2):
            ours, theirs = pairs.kappa[level, a, b], cohen_kappa_score(first, second)
            print(f"| {level} | {a} and {b} | {ours:.8f} | {theirs:.8f} |")
        theirs = krippendorff.alpha(answers, level_of_measurement="nominal")
        print(f"| {level} | all (alpha) | {overall.alpha[level]:.8f} | {theirs:.8f} |")


def coverage(level: str, labels: dict[str, np.ndarray]) -> None:
    """Draw studies from these patients, and count the intervals that hold the kappa of them all."""
    rng = np.random.default_rng(0)
    by_pair = [
        np.array([confusion_matrix(*own[list(two)], labels=[0, 1]) for own in labels.values()])
        for two in combinations(range(3), 2)
    ]
    print(f"\n| Patients | Intervals that hold, by {level} | Median width | Studies with none |")
    for patients in (5, 10, 20, 40, 79):
        held, widths = [], []
        for tables in by_pair:
            for drawn in rng.integers(len(tables), size=(STUDIES, patients)):
                found = with_interval(kappa, tables[drawn])
                if np.isfinite(found.low):
                    held.append(found.low <= kappa(tables.sum(0)) <= found.high)
                    widths.append(found.high - found.low)
        without = 1 - len(held) / (STUDIES * len(by_pair))
        print(f"| {patients} | {np.mean(held):.1%} | {np.median(widths):.2f} | {without:.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/figures.md")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the project")
    arguments = parser.parse_args()
    source = arguments.data / "readers" / "neonatal_seizures.csv"
    table = pd.read_csv(source)
    labels = by_second(table)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        through_dugong(source, labels, folder)
        beside_libraries(labels, sorted(table.reader.unique()), folder)
    coverage("second", labels)
    coverage("recording", {name: own.max(1, keepdims=True) for name, own in labels.items()})


if __name__ == "__main__":
    main()
