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
from dugong_core.evaluation.levels import (
    ALWAYS_YES,
    BEST_SOURCE,
    DUGONG,
    END_MODEL,
    LEAST_OVERLAP,
    RULES_ALONE,
    Level,
)
from dugong_core.evaluation.metrics import FEWEST_PATIENTS, Estimate
from dugong_core.wording import count

Rows = list[list[str | Estimate]]
"""A table whose first row is its header."""

TITLES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "f1": "F1",
    "auroc": "AUROC",
    "average_precision": "Average precision",
}
MEANINGS = {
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
}


def percent(value: float, sign: str = "") -> str:
    """Write a score out of 100, or a dash where the labels cannot tell."""
    return "–" if math.isnan(value) else f"{100 * value:{sign}.1f}"


def interval(estimate: Estimate) -> str:
    return (
        "" if math.isnan(estimate.low) else f"{percent(estimate.low)} to {percent(estimate.high)}"
    )


def written(estimate: Estimate) -> str:
    """
    >>> written(Estimate(0.8, 0.75, 0.9)), written(Estimate(0.8, math.nan, math.nan))
    ('80.0 (75.0 to 90.0)', '80.0')
    """
    return percent(estimate.value) + (f" ({interval(estimate)})" if interval(estimate) else "")


def scope(comparison: Comparison) -> str:
    """Say what the scores were measured against."""
    reference = comparison.reference
    against = {
        "test": "the expert labels of the test patients, which nothing was fitted on",
        "dev": "the expert labels of the dev patients, each left out while they were scored",
        "simulated": "simulated truth (this is a generated demo, not real patients)",
        "table": "a table of labels that was not imported",
    }[comparison.against]
    labels = count(len(reference.reviewed), "labelled frame")
    if somewhere := int(((reference.recordings > 0) & (reference.highest <= 0)).sum()):
        labels += f", and {count(somewhere, 'recording')} with a finding somewhere"
    return (
        f"Scored against {against}: {count(reference.patients, 'patient')}, "
        f"{count(len(comparison.recordings), 'recording')}, {labels}."
    )


def too_few(result: LevelResult, level: Level) -> str:
    """Say why the labels at this level cannot tell much, if that is so."""
    if not result.positives:
        return f"None of the labelled {level} has a finding, so sensitivity cannot be measured."
    if not result.negatives:
        return (
            "Only findings are labelled, so no false alarm can show, and only sensitivity is "
            "given. Label some background too."
        )
    if result.patients >= ENOUGH_PATIENTS and result.positive_patients >= ENOUGH_AFFECTED:
        return ""
    intervals = "cannot be given" if result.patients < FEWEST_PATIENTS else "may be too narrow"
    return (
        f"Too few labels to tell: {count(result.patients, 'patient')}, {result.positive_patients} "
        f"with a finding, so the intervals {intervals}. Aim for at least {ENOUGH_PATIENTS} "
        f"patients, {ENOUGH_AFFECTED} of them with a finding."
    )


def verdict(result: LevelResult, level: Level) -> str:
    """Compare Dugong's F1 with the strongest baseline's, claiming no more than the labels show."""
    ours = result.scores[DUGONG]["f1"].value
    if math.isnan(ours) or not result.positives:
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
    names = {BEST_SOURCE: f"the source {result.best_source}", ALWAYS_YES: "always answering yes"}
    name, alone = names.get(rival, rival.lower()), ""
    if RULES_ALONE in result.scores:
        alone = f" The rules alone reach {percent(result.scores[RULES_ALONE]['f1'].value)}."
    spread = f", 95% interval {interval(gain)}" if interval(gain) else ""
    return (
        f"On {level}, Dugong's F1 is {percent(ours)}, against "
        f"{percent(result.scores[rival]['f1'].value)} for the best baseline, {name} "
        f"(difference {percent(gain.value, '+')}{spread}). {finding}.{alone}"
    )


def score_rows(result: LevelResult) -> Rows:
    rows: Rows = [["Method", *TITLES.values()]]
    return rows + [[result.title(name), *_cells(each)] for name, each in result.scores.items()]


def group_rows(column: str, groups: Sequence[ColumnGroup]) -> Rows:
    rows: Rows = [[column, "Patients", "Recordings", *TITLES.values()]]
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
    averaged = len(comparison.classes) > 2 and level != "recordings"
    return (
        "Scores are out of 100, with 95% intervals from resampling patients, where they differ. "
        f"{CASES[level]}{' Each score is a mean over the classes.' if averaged else ''}"
    )


def _cells(scores: Scores) -> list[Estimate]:
    return [scores[name] for name in TITLES]
