"""One HTML file from which to write a paper's methods and results. report.html has its text."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup
from numpy.typing import NDArray
from plotly.offline import get_plotlyjs

from dugong_core.data import coverage
from dugong_core.engine.reports import SourceInfo
from dugong_core.evaluation import result_figures, result_text, summary
from dugong_core.evaluation.agreement import Agreement
from dugong_core.evaluation.agreement_tables import written
from dugong_core.evaluation.comparison import Comparison, ThresholdSuggestion
from dugong_core.evaluation.figures import TABLE_STYLE, html_table, learning_plot, plots
from dugong_core.evaluation.intervals import Estimate
from dugong_core.evaluation.learning import FOLDS, LearningCurve
from dugong_core.evaluation.levels import DUGONG, END_MODEL, Level
from dugong_core.evaluation.methods import ReadingSummary
from dugong_core.evaluation.results import Figure, Groups, Results
from dugong_core.evaluation.strips import STRIP_STYLE, draw_strips, strip_rows
from dugong_core.evaluation.summary import Rows
from dugong_core.exchange.exports.manifest import versions
from dugong_core.model import LabelModel
from dugong_core.recordings import Recording
from dugong_core.version import __version__
from dugong_core.wording import count

SMALLEST_GROUP = 5
"""The report pools values that fewer patients share, since those could point to a person."""
MOST_STRIPS = 40
_PRIOR_TITLES = {
    "prevalence": "Share of time",
    "episode": "Mean episode",
    "shortest": "Shortest episode",
    "affected": "Share of recordings affected",
}
_ESTIMATED = ("prevalence", "episode", "affected")


@dataclass(frozen=True)
class Study:
    """A study holds what the methods section needs to know of the whole project.

    `end_model` holds its training settings, and is empty where there is none. `learner` is as
    in an export's manifest. `curve` is the learning curve, or else why there is none. `encoder`
    names the pretrained model that added features, if any.
    """

    results: Results
    sources: Sequence[SourceInfo]
    model: LabelModel
    reading: ReadingSummary
    agreement: Agreement
    dev_patients: int
    test_patients: int
    end_model: Mapping[str, object]
    learner: Mapping[str, object]
    encoder: str
    curve: LearningCurve | str


def report(
    study: Study,
    comparison: Comparison | None,
    column_comparison: Comparison | None,
    suggestion: ThresholdSuggestion | None,
    groupings: Mapping[str, Groups],
) -> str:
    """Return the page, with Plotly inside it, and the figures for each column's groups.

    Without a `comparison`, it says that the labels were not scored. `column_comparison` scores
    them against a column of truth as well.
    """
    results, dataset = study.results, study.results.dataset
    rows = strip_rows(results, dataset.places, by_share=True)
    spread = np.unique(np.linspace(0, len(rows) - 1, MOST_STRIPS).round().astype(int))
    return _template().render(
        study=study,
        results=results,
        dataset=dataset,
        comparison=comparison,
        column_comparison=column_comparison,
        suggestion=suggestion,
        groupings={name: _pooled(results, groups) for name, groups in groupings.items()},
        strips=Markup(draw_strips(results, [rows[at] for at in spread])),
        shows_every_strip=len(spread) == len(rows),
        has_end_model=bool(comparison and END_MODEL in comparison.predictions),
        kinds=sorted({recording.kind for recording in dataset.recordings}),
        has_patients=any(recording.patient for recording in dataset.recordings),
        median_frames=np.median(dataset.layout.lengths),
        unnamed=partial(_unnamed, dataset.recordings),
        software=[f"{name} {version}" for name, version in versions().items()],
        today=date.today(),
    )


def _pooled(results: Results, groups: Groups) -> dict[str, list[Figure]]:
    """Work out the groups' figures. Small groups go together, or are left out if still small."""

    def is_large(places: NDArray[np.int64]) -> bool:
        return len(np.unique(results.dataset.layout.patients[places])) >= SMALLEST_GROUP

    kept = {name: places for name, places in groups.items() if is_large(places)}
    small = [places for name, places in groups.items() if name not in kept]
    if kept and small and is_large(rest := np.sort(np.concatenate(small))):
        kept[result_text.SMALL_GROUPS] = rest
    return results.by_group(kept)


def _unnamed(recordings: Sequence[Recording], text: str) -> str:
    """Take the names of recordings and patients out of what a user wrote about a source.

    A name that is only a number stays, since it cannot be told from a threshold.
    """
    names = {name for each in recordings for name in (each.name, each.patient, each.paths[0].stem)}
    folded = text.casefold()
    found = [name for name in names if len(name) > 1 and name.casefold() in folded]
    for name in sorted((name for name in found if not name.isdecimal()), key=len, reverse=True):
        text = re.sub(rf"(?i)(?<![^\W_]){re.escape(name)}(?![^\W_])", "[name]", text)
    return text


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("dugong_core", "evaluation"),
        autoescape=True,
        trim_blocks=True,
        undefined=StrictUndefined,
    )
    environment.filters.update(
        counted=count,
        thousands="{:,.0f}".format,
        share=_share,
        written=written,
        group_plots=lambda groups: _drawn(result_figures.group_plots(groups)),
        table=lambda rows, **style: Markup(html_table(rows, **style)),
        plots=lambda result: _drawn(plots(result)),
        learning_plot=lambda curve: _drawn([learning_plot(curve)]),
    )
    environment.globals.update(
        version=__version__,
        plotly=get_plotlyjs(),
        folds=FOLDS,
        smallest_group=SMALLEST_GROUP,
        table_style=TABLE_STYLE + result_figures.RESULT_STYLE + STRIP_STYLE,
        figures=result_figures,
        text=result_text,
        replace=replace,
        group_rows=_group_rows,
        confusion_rows=_confusion_rows,
        summary=summary,
        source_rows=_source_rows,
        prior_rows=_prior_rows,
    )
    return environment.get_template("report.html")


def _share(value: float) -> str:
    """Write a share so that only all is 100%, and only none is 0%.

    >>> _share(0.999), _share(1), _share(0.001)
    ('over 99%', '100%', 'under 1%')
    """
    return "under 1%" if 0 < value < 0.01 else "over 99%" if 0.99 < value < 1 else f"{value:.0%}"


def _drawn(figures: Sequence[go.Figure]) -> Markup:
    options = {"full_html": False, "include_plotlyjs": False, "config": {"displaylogo": False}}
    white = (figure.update_layout(template="plotly_white") for figure in figures)
    return Markup("".join(figure.to_html(**options) for figure in white))


def _confusion_rows(comparison: Comparison) -> Rows:
    level, classes = comparison.main_level, comparison.classes
    table = comparison.confusion if level == "frames" else comparison.case_confusion(level)
    classes = classes if len(table) == len(classes) else [classes[0], "a finding"]
    rows: Rows = [["", *(f"{DUGONG}: {name}" for name in classes)]]
    for name, cells in zip(classes, table, strict=True):
        rows.append([f"Truly {name}", *(f"{cell:,}" for cell in cells)])
    return rows


def _group_rows(comparison: Comparison, column: str, level: Level, large: Collection[str]) -> Rows:
    """Score each value of a column, but hide those that few share. `large` lists safe ones."""
    groups = [
        group
        if group.value in large or group.patients >= SMALLEST_GROUP
        else group._replace(value="(one patient)" if group.patients == 1 else "(a small group)")
        for group in comparison.by_column(column, level)
    ]
    return summary.group_rows(column, groups)


def _source_rows(study: Study, unnamed: Callable[[str], str]) -> Rows:
    votes = study.results.dataset.votes
    described = {source.name: source for source in study.sources}
    headings = ("Source", "Rule", "Votes on", "Coverage", "Sensitivity", "Specificity", "Basis")
    rows: Rows = [[*headings]]
    for fitted, covered in zip(study.model.sources_, coverage(votes), strict=True):
        source = described[fitted.name]
        rows.append(
            [
                unnamed(fitted.name),
                unnamed(source.doc.partition("\n\n")[0]),
                f"{source.resolution}s",
                f"{covered:.0%}",
                Estimate(fitted.sensitivity, *fitted.sensitivity_interval),
                Estimate(fitted.specificity, *fitted.specificity_interval),
                "assumed" if fitted.assumed else "checked",
            ]
        )
    return rows


def _prior_rows(model: LabelModel) -> Rows:
    stated, used = model.prior.to_dict(), model.prior_.to_dict()
    origin = "the user's pattern table" if "patterns" in stated else "the votes"
    rows: Rows = [["Prior", "Value", "From"]]
    for name, value in used.items():
        numbers = ", ".join(f"{v:.3g}" if isinstance(v, float) else str(v) for v in np.ravel(value))
        by_user = any(key.rsplit("_")[0] == name.rsplit("_")[0] for key in stated)
        title = _PRIOR_TITLES.get(name.partition("_")[0], name.partition("_")[0].capitalize())
        unit = f", in {name.partition('_')[2]}" if "_" in name else ""
        otherwise = origin if name.startswith(_ESTIMATED) else "the default"
        rows.append([title + unit, numbers, "the user" if by_user else otherwise])
    return rows
