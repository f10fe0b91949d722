"""One HTML file from which to write a paper's methods and results. report.html has its text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from dugong_core.data import Votes, coverage
from dugong_core.engine.reports import SourceInfo
from dugong_core.evaluation import summary
from dugong_core.evaluation.comparison import Comparison, ThresholdSuggestion
from dugong_core.evaluation.figures import TABLE_STYLE, html_table, learning_plot, plots
from dugong_core.evaluation.learning import LearningCurve
from dugong_core.evaluation.levels import DUGONG, END_MODEL, Level
from dugong_core.evaluation.metrics import DRAWS, Estimate
from dugong_core.evaluation.summary import Rows
from dugong_core.exchange.exports.manifest import versions
from dugong_core.model import LabelModel
from dugong_core.recordings import Recording
from dugong_core.version import __version__
from dugong_core.wording import count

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
    in an export's manifest. `curve` is the learning curve, or else why there is none.
    """

    recordings: Sequence[Recording]
    sources: Sequence[SourceInfo]
    votes: Votes
    model: LabelModel
    dev_patients: int
    test_patients: int
    end_model: Mapping[str, object]
    learner: Mapping[str, object]
    curve: LearningCurve | str


def report(
    study: Study,
    comparison: Comparison,
    suggestion: ThresholdSuggestion | None,
    columns: Sequence[str],
) -> str:
    """Return the page, with Plotly inside it and results by each of the metadata `columns`."""
    return _template().render(
        study=study,
        comparison=comparison,
        suggestion=suggestion,
        columns=columns,
        confusion=_confusion_rows(comparison),
        group_rows=partial(_group_rows, comparison),
        has_end_model=END_MODEL in comparison.predictions,
        kinds=sorted({recording.kind for recording in study.recordings}),
        patients=len({recording.group for recording in study.recordings}),
        median_frames=np.median(study.votes.lengths),
        software=[f"{name} {version}" for name, version in versions().items()],
        today=date.today(),
    )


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
        table=lambda rows, **style: Markup(html_table(rows, **style)),
        plots=lambda result: _drawn(plots(result)),
        learning_plot=lambda curve: _drawn([learning_plot(curve)]),
    )
    environment.globals.update(
        version=__version__,
        draws=DRAWS,
        plotly=get_plotlyjs(),
        table_style=TABLE_STYLE,
        summary=summary,
        source_rows=_source_rows,
        prior_rows=_prior_rows,
    )
    return environment.get_template("report.html")


def _drawn(figures: Sequence[go.Figure]) -> Markup:
    options = {"full_html": False, "include_plotlyjs": False, "config": {"displaylogo": False}}
    white = (figure.update_layout(template="plotly_white") for figure in figures)
    return Markup("".join(figure.to_html(**options) for figure in white))


def _confusion_rows(comparison: Comparison) -> Rows:
    rows: Rows = [["", *(f"{DUGONG}: {name}" for name in comparison.classes)]]
    for name, cells in zip(comparison.classes, comparison.confusion, strict=True):
        rows.append([f"Truly {name}", *(f"{cell:,}" for cell in cells)])
    return rows


def _group_rows(comparison: Comparison, column: str, level: Level) -> Rows:
    """Score each value of a column, but hide a value that would point to one patient."""
    groups = [
        group if group.patients > 1 else group._replace(value="(one patient)")
        for group in comparison.by_column(column, level)
    ]
    return summary.group_rows(column, groups)


def _source_rows(study: Study) -> Rows:
    described = {source.name: source for source in study.sources}
    headings = ("Source", "Rule", "Votes on", "Coverage", "Sensitivity", "Specificity", "Basis")
    rows: Rows = [[*headings]]
    for fitted, covered in zip(study.model.sources_, coverage(study.votes), strict=True):
        source = described[fitted.name]
        rows.append(
            [
                fitted.name,
                source.doc.partition("\n\n")[0],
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
