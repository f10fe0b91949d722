"""A comparison in words and tables, shared by the screen, the command and the report."""

import math
from collections.abc import Sequence

from dugong_core.evaluation.comparison import (
    ColumnGroup,
    Comparison,
    LevelResult,
    Scores,
    ThresholdSuggestion,
)
from dugong_core.evaluation.intervals import FEWEST_PATIENTS, Estimate, PlainEstimate
from dugong_core.evaluation.levels import (
    ALWAYS_YES,
    BEST_SOURCE,
    DATA_PROGRAMMING,
    DUGONG,
    END_MODEL,
    LEAST_OVERLAP,
    RULES_ALONE,
    WHOLE_LEVELS,
    Level,
)
from dugong_core.wording import count

Rows = list[list[str | Estimate]]
"""A table whose first row is its header."""

TITLES = {
    "kappa": "Weighted kappa",
    "mean_error": "Mean error",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "f1": "F1",
    "auroc": "AUROC",
    "average_precision": "Average precision",
}
MEANINGS = {
    "Weighted kappa": "Agreement beyond chance, in which a near miss costs little; 0 is chance",
    "Mean error": "How many grades from the truth the answer is, on average",
    "Sensitivity": "Of the true findings, the share that was found",
    "Specificity": "Of the true background, the share that was left alone",
    "PPV": "Of what was called a finding, the share that is one",
    "F1": "Sensitivity and PPV in one number, high only if both are",
    "AUROC": "How often a finding gets a higher probability than background; 50 is chance",
    "Average precision": "PPV, averaged over every sensitivity",
}
ENOUGH_PATIENTS = 10
ENOUGH_AFFECTED = 5
CASES: dict[Level, str] = {
    "frames": "Each reviewed frame is one case.",
    "episodes": "A reported episode is right if it pairs with a true one that it overlaps by at "
    f"least {LEAST_OVERLAP:.0%} of their joint length; each pairs only once. The negatives are "
    "the stretches between true episodes.",
    "recordings": "A recording is positive if any frame has a finding, and negative only if all "
    "of it was reviewed.",
    "patients": "A patient is positive if any of their scored recordings is, and has the "
    "probability of the likeliest. For a score they have the highest grade.",
}


def percent(value: float, sign: str = "") -> str:
    """Write a score out of 100, or a dash where the labels cannot tell."""
    return "–" if math.isnan(value) else f"{100 * value:{sign}.1f}"


def on_scale(estimate: Estimate, value: float | None = None, sign: str = "") -> str:
    """Write an estimate's value, or another on its scale."""
    value = estimate.value if value is None else value
    is_plain = isinstance(estimate, PlainEstimate) and not math.isnan(value)
    return f"{value:{sign}.2f}" if is_plain else percent(value, sign)


def interval(estimate: Estimate) -> str:
    low, high = (on_scale(estimate, edge) for edge in (estimate.low, estimate.high))
    return "" if math.isnan(estimate.low) else f"{low} to {high}"


def written(estimate: Estimate) -> str:
    """
    >>> written(Estimate(0.8, 0.75, 0.9)), written(Estimate(0.8, math.nan, math.nan))
    ('80.0 (75.0 to 90.0)', '80.0')
    """
    return on_scale(estimate) + (f" ({interval(estimate)})" if interval(estimate) else "")


def scope(comparison: Comparison) -> str:
    """Say what the scores were measured against."""
    reference = comparison.reference
    against = {
        "test": "the expert labels of the test patients, which nothing was fitted on",
        "dev": "the expert labels of the dev patients, each left out while they were scored",
        "simulated": "simulated truth (this is a generated demo, not real patients)",
        "table": "a table of labels that was not imported",
        "column": "a column of reference truth, which no source can see",
    }[comparison.against]
    sizes = [count(reference.patients, "patient"), count(len(comparison.recordings), "recording")]
    if reference.finest == "frames":
        sizes.append(count(len(reference.reviewed), "labelled frame"))
        if somewhere := int(((reference.recordings > 0) & (reference.highest <= 0)).sum()):
            sizes.append(f"and {count(somewhere, 'recording')} with a finding somewhere")
    return f"Scored against {against}: {', '.join(sizes)}. {comparison.basis}".rstrip()


def too_few(result: LevelResult, level: Level) -> str:
    """Say why the labels at this level cannot tell much, if that is so."""
    if not result.positives:
        return f"None of the labelled {level} has a finding, so sensitivity cannot be measured."
    if not result.negatives and not math.isfinite(result.scores[DUGONG][result.metric].value):
        return (
            "Only findings are labelled, so no false alarm can show, and only sensitivity is "
            "given. Label some background too."
        )
    if result.patients >= ENOUGH_PATIENTS and result.positive_patients >= ENOUGH_AFFECTED:
        if level == "patients" and result.metric == "f1" and result.negatives < ENOUGH_AFFECTED:
            spared = count(result.negatives, "patient")
            return f"With only {spared} free of the finding, specificity and AUROC say little."
        return ""
    intervals = "cannot be given" if result.patients < FEWEST_PATIENTS else "are rough or missing"
    return (
        f"Too few labels to tell: {count(result.patients, 'patient')}, {result.positive_patients} "
        f"with a finding, so the intervals {intervals}. Aim for at least {ENOUGH_PATIENTS} "
        f"patients, {ENOUGH_AFFECTED} of them with a finding."
    )


def verdict(result: LevelResult, level: Level) -> str:
    """Compare Dugong with the strongest baseline, claiming no more than the labels show."""
    scores = {method: own[result.metric] for method, own in result.scores.items()}
    if math.isnan(scores[DUGONG].value) or not result.positives:
        return ""
    baselines = [method for method in result.gains if method not in (END_MODEL, RULES_ALONE)]
    rival = min(baselines, key=lambda method: result.gains[method].value)
    gain = result.gains[rival]
    if too_few(result, level):
        finding = "There are too few patients to be sure of this"
    elif not (gain.low > 0 or gain.high < 0):
        finding = "These labels cannot tell the two apart"
    else:
        finding = f"Dugong is {'better' if gain.low > 0 else 'worse'}, beyond chance"
    guess = "always answering yes" if result.metric == "f1" else "always giving the same grade"
    names = {BEST_SOURCE: f"the source {result.best_source}", ALWAYS_YES: guess}
    names[DATA_PROGRAMMING] = "Dugong's own version of data programming"
    name, alone = names.get(rival, rival.lower()), ""
    if RULES_ALONE in result.scores:
        alone = f" The rules alone reach {on_scale(scores[RULES_ALONE])}."
    spread = f", 95% interval {interval(gain)}" if interval(gain) else ""
    metric = "F1" if result.metric == "f1" else TITLES[result.metric].lower()
    return (
        f"On {level}, Dugong's {metric} is {on_scale(scores[DUGONG])}, against "
        f"{on_scale(scores[rival])} for the best baseline, {name} "
        f"(difference {on_scale(gain, sign='+')}{spread}). {finding}.{alone}"
    )


def score_rows(result: LevelResult) -> Rows:
    rows: Rows = [["Method", *_titles(result.scores[DUGONG])]]
    return rows + [[result.title(name), *_cells(each)] for name, each in result.scores.items()]


def group_rows(column: str, groups: Sequence[ColumnGroup]) -> Rows:
    rows: Rows = [[column, "Patients", "Recordings", *_titles(groups[0].scores)]]
    return rows + [
        [g.value, f"{g.patients:,}", f"{g.recordings:,}", *_cells(g.scores)] for g in groups
    ]


def suggested(suggestion: ThresholdSuggestion) -> str:
    scores = suggestion.scores
    chosen = (
        f"A threshold of {suggestion.threshold:.6g} finds at least {suggestion.wanted:.0%} of the "
        f"{suggestion.level} with a finding in the {count(suggestion.chosen_on, 'patient')} it was "
        "chosen on, as labelled by a model that had not learned from them."
    )
    checked = (
        f"{chosen} Checked on {count(suggestion.checked_on, 'other patient')}: sensitivity "
        f"{written(scores['sensitivity'])}"
    )
    if math.isnan(scores["specificity"].value):
        return f"{checked}. Only findings are labelled there, so its false alarms are unknown."
    return f"{checked}, specificity {written(scores['specificity'])}, PPV {written(scores['ppv'])}."


def too_low(suggestion: ThresholdSuggestion) -> str:
    """Say so if the sensitivity is only reached by calling most of the background a finding."""
    if not suggestion.scores["specificity"].value < 0.5:
        return ""
    return (
        "At this threshold most of the background counts as a finding. Ask for a lower "
        "sensitivity, or add a source that catches what the others miss."
    )


def how_to_read(comparison: Comparison, level: Level) -> str:
    reference, cases = comparison.reference, CASES[level]
    if reference.whole and level == "recordings":
        cases = "Each recording is one case."
    by_class = level == "episodes" or reference.tells_classes_apart(level)
    if reference.ordered and level in WHOLE_LEVELS:
        cases += " Sensitivity and those after it ask only whether the grade is above the lowest."
    elif by_class and len(comparison.classes) > 2:
        cases += " Each score out of 100 is a mean over the classes."
    return f"{scales(comparison)} {cases}"


def scales(comparison: Comparison) -> str:
    """Say in what units the scores are."""
    units = "Scores are out of 100"
    if comparison.reference.ordered:
        units = "Kappa has quadratic weights, and the error is in grades. The rest are out of 100"
    return f"{units}, with 95% intervals from a jackknife over patients, where they differ."


def _titles(scores: Scores) -> list[str]:
    return [title for name, title in TITLES.items() if name in scores]


def _cells(scores: Scores) -> list[Estimate]:
    return [scores[name] for name in TITLES if name in scores]
