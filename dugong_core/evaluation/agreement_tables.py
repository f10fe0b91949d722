"""The readers' agreement as tables: to read, and as CSV files."""

import csv
import io
import math
from collections.abc import Iterable, Sequence

from dugong_core.cells import as_spreadsheet_text
from dugong_core.evaluation.agreement import Agreement, EdgeDistance
from dugong_core.evaluation.intervals import Estimate
from dugong_core.evaluation.levels import DUGONG, Level
from dugong_core.wording import count

PAIR_COLUMNS = (
    *("question", "reader_a", "reader_b", "level", "kappa", "low", "high", "weights"),
    *("same_answer", "cases", "patients", "start_median_s", "start_p90_s"),
    *("stop_median_s", "stop_p90_s"),
)
ALPHA_COLUMNS = ("question", "level", "alpha", "low", "high", "readers", "cases", "patients")
CASES: dict[Level, str] = {
    "frames": "A case is a frame that both have labelled.",
    "episodes": "A case is an episode that either marked, or a stretch in which neither saw one.",
    "recordings": "A case is a recording that both have an answer for.",
}
FEW_PATIENTS = 10


def pairs_csv(found: Agreement) -> str:
    weights = "quadratic" if found.question.ordered else "none"
    rows = (
        [
            *(found.question.name, pair.reader_a, pair.reader_b, pair.level, *pair.kappa, weights),
            *(pair.same, pair.cases, pair.patients),
            *(cell for own in (pair.starts, pair.stops) for cell in (own[1:] if own else ("", ""))),
        ]
        for pair in found.pairs
    )
    return as_csv(PAIR_COLUMNS, rows)


def alpha_csv(found: Agreement) -> str:
    rows = (
        [found.question.name, each.level, *each.alpha, each.readers, each.cases, each.patients]
        for each in found.overall
    )
    return as_csv(ALPHA_COLUMNS, rows)


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Write a table in which users' text stays text, and a figure that is undefined is empty.

    >>> as_csv(["=north", "kappa"], [["@Ann", math.nan]]).split()
    ["'=north,kappa", "'@Ann,"]
    """

    def cell(value: object) -> object:
        if isinstance(value, float):
            return "" if math.isnan(value) else round(value, 10)
        return as_spreadsheet_text(value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in (columns, *rows))
    return text.getvalue()


def pair_rows(found: Agreement, level: Level) -> list[list[str]]:
    """Tabulate the pairs at one level, under a row of headings."""
    name = "Weighted kappa" if found.question.ordered else "Kappa"
    headings = ["Readers", f"{name} (95% interval)", "Same answer", "Cases", "Patients"]
    rows = [headings + ["Starts apart (median)", "Stops apart (median)"] * (level == "episodes")]
    for pair in (pair for pair in found.pairs if pair.level == level):
        cells = [f"{pair.reader_a} and {pair.reader_b}", written(pair.kappa), f"{pair.same:.1%}"]
        cells += [f"{pair.cases:,}", f"{pair.patients:,}"]
        rows.append(cells + [_apart(pair.starts), _apart(pair.stops)] * (level == "episodes"))
    return rows


def overall_sentence(found: Agreement, level: Level) -> str:
    """Give Krippendorff's alpha at one level, or "" if no two readers share a case there."""
    for each in (each for each in found.overall if each.level == level):
        kind = "ordinal alpha" if found.question.ordered else "alpha"
        return (
            f"All {each.readers} readers: Krippendorff's {kind} is {written(each.alpha)}, "
            f"on {count(each.patients, 'patient')}."
        ).replace("All 2", "Both", each.readers == 2)
    return ""


def cautions(found: Agreement, level: Level) -> list[str]:
    """Say what limits the figures at one level."""
    pairs, said = [pair for pair in found.pairs if pair.level == level], []
    if level != "recordings" and not all(pair.has_background for pair in pairs):
        said.append(
            "Some pairs share no frame that either called background, so a missed finding cannot "
            "show. If imported recordings were watched throughout, import them again and say so."
        )
    if any(pair.patients < FEW_PATIENTS and not math.isnan(pair.kappa.low) for pair in pairs):
        said.append(f"With under {FEW_PATIENTS} patients, an interval may still be too narrow.")
    if any(pair.reader_b == DUGONG for pair in pairs):
        said.append(
            f"{DUGONG} labelled each patient without that patient's labels. "
            "Readers who saw its answers will tend to agree with it more."
        )
    return said


def written(estimate: Estimate) -> str:
    """Write a kappa or an alpha.

    >>> written(Estimate(0.742, 0.61, 0.838)), written(Estimate(1.0, math.nan, math.nan))
    ('0.74 (0.61 to 0.84)', '1.00')
    """
    value, low, high = estimate
    if math.isnan(value):
        return "undefined, as only one class was used"
    return f"{value:.2f}" + ("" if math.isnan(low) else f" ({low:.2f} to {high:.2f})")


def _apart(distance: EdgeDistance | None) -> str:
    if distance is None:
        return ""
    median, most = (f"{round(seconds, 2 * (seconds < 10)):,g} s" for seconds in distance[1:])
    return f"{median} (9 in 10 within {most})"
