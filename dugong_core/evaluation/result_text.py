"""The results in words and tables, for the screen, the command, results.csv and the report."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dugong_core.evaluation.agreement_tables import as_csv
from dugong_core.evaluation.comparison import NOT_GIVEN
from dugong_core.evaluation.intervals import FEWEST_PATIENTS
from dugong_core.evaluation.results import Figure, Quantity, Results
from dugong_core.recordings.recording import duration_text
from dugong_core.wording import count

Columns = Mapping[str, Sequence[Figure]]
"""Each group's figures, in the order of `Results.measures`."""
SMALL_GROUPS = "(smaller groups)"
LEFT_OVER = (NOT_GIVEN, SMALL_GROUPS)
HEADER = "question,group,measure,estimate,low,high,method"
POPULATION = (
    "Each figure is what a reader would find in patients like these. Its 95% interval allows for "
    "the luck of which patients are in the project, and of which were checked."
)
MOST_UNSURE = 0.1
"""Unsure time is worth a caution from this share of the findings' time."""


def written(value: float, measure: Quantity) -> str:
    """Write a value to a useful precision, without its unit. Shares are out of 100."""
    if math.isnan(value):
        return "–"
    value *= 100 if measure.unit == "%" else 1
    digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 1 or not value else 2
    return f"{value:,.{2 if measure.kind == 'score' else digits}f}".replace("-", "−")


def headline(figure: Figure) -> str:
    """Write the estimate with its unit."""
    measure, value = figure.measure, figure.estimate.value
    unit = " points" if figure.is_difference and measure.unit == "%" else measure.unit
    return written(value, measure) + unit * (not math.isnan(value))


def interval(figure: Figure) -> str:
    """Write the 95% interval, or why there is none."""
    _, low, high = figure.estimate
    if not math.isnan(low):
        ends = (written(end, figure.measure) for end in (low, high))
        return " to ".join(ends)
    if math.isnan(figure.estimate.value):
        return "no episodes" if figure.measure.kind == "length" else "nothing to count"
    return "unchecked" if figure.method == "unchecked" else "too few patients for an interval"


def written_in_full(figure: Figure) -> str:
    return f"{headline(figure)} ({interval(figure)})"


def of_class(figures: Sequence[Figure], label: int) -> list[Figure]:
    """Keep the figures about one class, or about any finding if `label` is 0."""
    return [each for each in figures if each.measure.label == label]


def each_of_class(groups: Columns, label: int) -> dict[str, list[Figure]]:
    return {name: of_class(figures, label) for name, figures in groups.items()}


def with_differences(groups: Columns) -> dict[str, Sequence[Figure]]:
    """Add each group less the first. One that only gathers the rest is compared with nothing."""
    named = [figures for name, figures in groups.items() if name not in LEFT_OVER]
    differences = [list(map(Figure.minus, figures, named[0])) for figures in named[1:]]
    return {**groups, **{figures[0].group: figures for figures in differences}}


def basis(results: Results) -> str:
    """Say what the figures rest on."""
    layout, main = results.dataset.layout, results.main
    whole = f"{count(len(layout.lengths), 'recording')} of {count(layout.patient_count, 'patient')}"
    if main.method == "all labelled":
        return f"All {whole} have expert labels, so the figures owe nothing to the model."
    if main.method == "unchecked":
        is_mixed = any(figure.method != "unchecked" for figure in results.overall)
        return (
            f"{'Those marked as unchecked' if is_mixed else 'These'} are the model's own figures "
            f"for {whole}, with any expert labels in force. "
            "A model's mistakes can bias them by any amount, so they have no interval."
        )
    checked = (
        f"{entries(results, int(results.sample.is_drawn.sum()))} from the random sample, in "
        f"{count(main.checked_patients, 'patient')}"
    )
    if main.method == "random labels alone":
        return f"The figures for {whole} rest on {checked}. The model adds little to those."
    return f"The model's figures for {whole} are corrected with {checked}."


def advice(results: Results) -> str:
    """Say what more labels from the random sample would do, or "" where they would do nothing."""
    sample = results.sample
    if results.main.method == "all labelled":
        return ""
    if (forecast := results.more_to_halve()) is None:
        if results.dataset.layout.patient_count < FEWEST_PATIENTS:
            return f"An interval needs {FEWEST_PATIENTS} patients or more in the project."
        if len(sample.unfinished) > 1:
            return (
                "To check them, finish the entries of the random sample that are labelled in part."
            )
        return (
            "To check them, label the random sample from its start, each entry in full. Intervals "
            f"appear from {FEWEST_PATIENTS} patients on, and are of use from about 10."
        )
    (more, left), title = forecast, results.main.measure.title.lower()
    if left <= 0.5:
        return f"About {entries(results, more, 'more ')} would halve the interval for {title}."
    return (
        f"Labelling all {entries(results, more, 'other ')} would narrow the interval for {title} "
        f"by about {max(1 - left, 0):.0%}. To halve it, the study needs more patients."
    )


def cautions(results: Results) -> list[str]:
    """List what weakens the figures. None names a recording."""
    sample, found = results.sample, []
    is_sampled = results.main.method != "all labelled"
    if is_sampled and sample.skipped:
        found.append(
            f"The random sample has {entries(results, sample.skipped)} with no label before the "
            "last that has one: skipped, or added since. If they differ from the others, the "
            "figures are biased. The queue offers them first."
        )
    if is_sampled and (unfinished := len(sample.unfinished)):
        effect = "" if results.main.method == "unchecked" else " The model's labels fill the rest."
        found.append(
            f"The random sample has {entries(results, unfinished)} labelled only in part, or only "
            f"with a finding “somewhere”.{effect}"
        )
    unsure, affected = results.unsure_and_found
    if unsure > max(MOST_UNSURE * affected, 0.0005):
        found.append(
            f"Of what was checked, {unsure:.1%} is unsure or in dispute. The figures "
            "are about the rest."
        )
    if results.main.corrected and results.overall_of("patients").method == "unchecked":
        found.append(
            "The share of patients is unchecked, since too few were watched throughout. Only that "
            "shows a patient to be unaffected."
        )
    if not any(recording.patient for recording in results.dataset.recordings):
        found.append(
            "No patient is named, so each recording counts as its own patient. If some people have "
            "several, the intervals are too narrow."
        )
    return found


def entries(results: Results, number: int, adjective: str = "") -> str:
    """Count entries of the random sample, with about how long they last."""
    recordings, units = results.dataset.recordings, len(results.sample.is_drawn)
    if units == len(recordings):
        counted = count(number, f"{adjective}recording")
    else:
        counted = f"{number:,} {adjective}{'stretch' if number == 1 else 'stretches'}"
    if results.are_notes or not adjective:
        return counted
    seconds = np.sum([each.duration for each in recordings]) * number / units
    return f"{counted} ({duration_text(seconds)} in all)"


def how_to_read(groups: Sequence[Sequence[Figure]]) -> str:
    """Explain a table of groups."""
    figures, said = [figure for own in groups for figure in own], []
    if any(figure.corrected for figure in figures):
        said.append("Below each figure is its 95% interval.")
    if any(each.is_difference and not math.isnan(each.estimate.low) for each in figures):
        said.append("A difference whose interval includes 0 may be chance.")
    if any(figure.method == "unchecked" for figure in figures):
        said.append(
            "An unchecked figure is the model's own, and may be biased: a group needs "
            f"{FEWEST_PATIENTS} patients from the random sample for its check."
        )
    return " ".join(said)


def paper_csv(groups: Sequence[Sequence[Figure]]) -> str:
    """Tabulate a row for each measure and a column for each group, as a paper would."""
    by_measure = zip(*groups, strict=True)
    rows = [[own[0].measure.title, *map(written_in_full, own)] for own in by_measure]
    mark = "\ufeff"  # Without it, Excel misreads the minus signs.
    return mark + as_csv(["Measure (95% interval)", *map(heading, groups)], rows)


def heading(figures: Sequence[Figure]) -> str:
    """Name a group, with its size."""
    first = figures[0]
    return first.group + ("" if first.is_difference else f" ({count(first.patients, 'patient')})")


def result_rows(question: str, column: str, columns: Columns) -> list[list[object]]:
    """Return rows of results.csv, for groups of the metadata `column`, or "" for everyone."""
    return [
        [
            question,
            figure.group,
            figure.measure.name,
            *figure.estimate,
            figure.method,
            column,
            figure.uncorrected,
            *(["", ""] if figure.is_difference else [figure.patients, figure.checked_patients]),
        ]
        for figures in columns.values()
        for figure in figures
    ]


def results_csv(rows: Iterable[Sequence[object]]) -> str:
    return as_csv([*HEADER.split(","), "column", "uncorrected", "patients", "checked"], rows)
