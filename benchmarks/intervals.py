"""How often Evaluate's 95% intervals hold the true score, beside a bootstrap's percentiles.

Studies are drawn from a population of patients whose counts are known. Each patient has true and
false positives and negatives under two methods, so that a difference can be checked too.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.agreement import by_second
from dugong_core.evaluation.intervals import SHARE, SIGNED, Estimate, leave_out_patients

STUDIES = 1000
DRAWS = 1000
POPULATION = 4000
BOUNDS = {
    "Sensitivity": SHARE,
    "Specificity": SHARE,
    "PPV": SHARE,
    "F1": SHARE,
    "Difference in F1": SIGNED,
}


def simulated(affected: float, spread: float, *, most_clips: int = 0) -> np.ndarray:
    """Return (patients, 8) counts. `spread` is how much patients differ, in log odds.

    The cases are frames, or with `most_clips` whole recordings.
    """
    random = np.random.default_rng(0)
    is_affected = random.random(POPULATION) < affected
    cases = random.lognormal(6, 0.7, POPULATION).astype(int) + 10
    positives = (cases * random.beta(1.5, 5, POPULATION) * is_affected).astype(int)
    if most_clips:
        cases = random.integers(1, most_clips + 1, POPULATION)
        positives = np.maximum(random.binomial(cases, 0.5), 1) * is_affected
    usual = np.array([[1.5], [-2 if most_clips else -3.5]])
    own, counts = usual + random.normal(0, spread, (2, POPULATION)), []
    for worse in (0, np.array([[-0.5], [0.5]])):
        chances = expit(own + worse + random.normal(0, 0.5, own.shape))
        found, alarms = random.binomial([positives, cases - positives], chances)
        counts += [found, alarms, positives - found, cases - positives - alarms]
    return np.column_stack(counts)


def of_readers(table: Path) -> np.ndarray:
    """Return (patients, 8) counts of seconds: two readers, scored against the first."""
    return np.array(
        [
            [
                np.count_nonzero((first == true) & (other == given))
                for other in others
                for true, given in ((1, 1), (0, 1), (1, 0), (0, 0))
            ]
            for first, *others in by_second(pd.read_csv(table)).values()
        ]
    )


def scores(counts: np.ndarray) -> np.ndarray:
    """Turn (..., 8) counts into the scores of `BOUNDS`, (5, ...)."""
    tp, fp, fn, tn, other_tp, other_fp, other_fn, _ = counts.T
    with np.errstate(invalid="ignore"):
        f1 = np.where(tp + fn > 0, 2 * tp / (2 * tp + fp + fn), np.nan)
        gain = f1 - 2 * other_tp / (2 * other_tp + other_fp + other_fn)
        return np.array([tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), f1, gain])


def percentiles(drawn: np.ndarray) -> np.ndarray:
    drawn = drawn[np.isfinite(drawn)]
    ends = np.percentile(drawn, [2.5, 97.5]) if len(drawn) else np.zeros(2)
    return ends if np.ptp(ends) > 1e-12 else np.full(2, np.nan)


def coverage(name: str, population: np.ndarray, patients: int) -> None:
    """Print a row for each kind of interval: the share that hold, and their median width."""
    random, truth = np.random.default_rng(0), scores(population.sum(0))
    draws = random.multinomial(patients, np.full(patients, 1 / patients), DRAWS) * 1.0
    estimate = partial(Estimate.of, of_wholes=population[:, :4].sum(axis=1).max() < 10)
    found: dict[str, list] = {"Dugong": [], "Bootstrap": []}
    for study in population[random.integers(len(population), size=(STUDIES, patients))]:
        left_out = scores(leave_out_patients(patients) @ study)
        found["Dugong"].append([each[1:] for each in map(estimate, left_out, BOUNDS.values())])
        found["Bootstrap"].append([percentiles(each) for each in scores(draws @ study)])
    for kind, ends in found.items():
        low, high = np.moveaxis(np.array(ends), 2, 0)
        held = ((low <= truth) & (truth <= high)).sum(0) / np.isfinite(low).sum(0)
        cells = map("{:.0%} ({:.0f})".format, held, 100 * np.nanmedian(high - low, 0))
        print(f"| {name} | {patients} | {kind} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with readers/")
    populations = {
        "Seizure readers": of_readers(parser.parse_args().data / "readers/neonatal_seizures.csv"),
        "Simulated, alike": simulated(1, 0.5),
        "Simulated, varied": simulated(0.6, 1.2),
        "Simulated, one case each": simulated(0.5, 0.3, most_clips=1),
        "Simulated, up to 8 cases each": simulated(0.5, 1.2, most_clips=8),
    }
    print("The share of the intervals given that hold the true score, and (their median width).\n")
    print(f"| Population | Patients | Interval | {' | '.join(BOUNDS)} |\n|{' --- |' * 8}")
    for name, population in populations.items():
        for patients in (5, 10, 20):
            coverage(name, population, patients)


if __name__ == "__main__":
    main()
