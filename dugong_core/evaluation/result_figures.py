"""The results as cards, tables and plots, for the screen and the report. All text is escaped."""

from collections.abc import Sequence
from html import escape

import numpy as np
import plotly.graph_objects as go

from dugong_core.evaluation import result_text as text
from dugong_core.evaluation.results import Figure, Results
from dugong_core.wording import count

PLOT_OPTIONS = {
    "displaylogo": False,
    "modeBarButtons": [["toImage"]],
    "toImageButtonOptions": {"format": "svg"},
}
_CHECKED, _UNCHECKED = "#1a93a8", "#8a949b"
RESULT_STYLE = """
.result-cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(12.5rem, 1fr));
  gap: .8rem; font-variant-numeric: tabular-nums; }
.result-cards > div { border: 1px solid #8884; border-radius: .5rem; padding: .6rem .9rem; }
.result-cards strong { display: block; font-size: 1.9rem; font-weight: 600; line-height: 1.25; }
.result-cards small { display: block; opacity: .75; }
.result-cards .unchecked { border-style: dashed; }
.unchecked strong, td.unchecked { opacity: .65; font-style: italic; }
.scores.results th { vertical-align: bottom; }
.scores.results { width: auto; }
.scores.results th { width: 12rem; }
"""


def cards(figures: Sequence[Figure]) -> str:
    """Show each figure large, with its interval and what the model alone would have said."""

    def card(figure: Figure) -> str:
        notes, measure = [text.interval(figure)], figure.measure
        if figure.corrected:
            notes = [f"95% interval {notes[0]}"]
        if figure.corrected and figure.method != "all labelled":
            before = text.written(figure.uncorrected, measure)
            notes.append(f"{before}{measure.unit * (before != '–')} before correction")
        lines = "".join(f"<small>{note}</small>" for note in notes)
        title, value = escape(measure.title), text.headline(figure)
        return f'<div class="{_look(figure)}">{title}<strong>{value}</strong>{lines}</div>'

    return f'<div class="result-cards">{"".join(map(card, figures))}</div>'


def table(column: str, groups: Sequence[Sequence[Figure]]) -> str:
    """Write a row for each of a column's groups or differences, with a cell for each measure."""

    def title(figures: Sequence[Figure]) -> str:
        first, checked = figures[0], max(each.checked_patients for each in figures)
        size = f"{count(first.patients, 'patient')}, {checked or 'too few'} checked"
        return (
            f"{escape(first.group)}<small>{'difference' if first.is_difference else size}</small>"
        )

    return _table(column, [title(figures) for figures in groups], groups)


def finding_table(results: Results) -> str:
    """Write a row of overall figures for each of several findings."""
    classes = results.dataset.question.classes
    rows = [text.of_class(results.overall, label) for label in range(1, len(classes))]
    heading = "Grade" if results.dataset.question.ordered else "Finding"
    return _table(heading, [escape(name) for name in classes[1:]], rows)


def _table(heading: str, titles: Sequence[str], rows: Sequence[Sequence[Figure]]) -> str:
    def cell(each: Figure) -> str:
        note = f"<small>{text.interval(each)}</small>"
        return f'<td class="{_look(each)}">{text.headline(each)}{note}</td>'

    head = "".join(f"<th>{each.measure.title.partition(':')[0]}</th>" for each in rows[0])
    pairs = zip(titles, rows, strict=True)
    body = "".join(f"<tr><td>{title}</td>{''.join(map(cell, row))}</tr>" for title, row in pairs)
    parts = f"<thead><tr><th>{escape(heading)}</th>{head}</tr></thead><tbody>{body}</tbody>"
    return f'<table class="scores results">{parts}</table>'


def group_plots(groups: text.Columns) -> list[go.Figure]:
    """Plot each measure in each group, with its interval. Unchecked figures are hollow."""
    return [_plot(figures) for figures in zip(*groups.values(), strict=True)]


def _plot(figures: Sequence[Figure]) -> go.Figure:
    measure = figures[0].measure
    value, low, high = (100 if measure.unit == "%" else 1) * np.array(
        [f.estimate for f in figures]
    ).T
    is_checked = [each.method != "unchecked" for each in figures]
    names = [
        escape(each.group[:23] + "…" if len(each.group) > 24 else each.group) for each in figures
    ]
    places = list(range(len(figures)))
    plot = go.Figure(
        layout={
            "title": {"text": escape(measure.title), "font": {"size": 14}, "y": 1, "pad": {"t": 8}},
            "xaxis": {"ticksuffix": measure.unit, "rangemode": "tozero", "showgrid": True},
            "yaxis": {
                "tickvals": places,
                "ticktext": names,
                "range": [len(figures) - 0.5, -0.5],
                "automargin": True,
                "showgrid": False,
                "zeroline": False,
            },
            "height": 75 + 30 * len(figures),
            "margin": {"l": 10, "r": 20, "t": 35, "b": 30},
            "dragmode": False,
        }
    )
    plot.add_scatter(
        x=value.tolist(),
        y=places,
        mode="markers",
        error_x={
            "array": (high - value).tolist(),
            "arrayminus": (value - low).tolist(),
            "color": _CHECKED,
            "thickness": 1.5,
        },
        marker={
            "size": 10,
            "color": [_CHECKED if each else _UNCHECKED for each in is_checked],
            "symbol": ["circle" if each else "circle-open" for each in is_checked],
        },
        hovertext=[f"{text.headline(each)} ({text.interval(each)})" for each in figures],
        hoverinfo="text",
        cliponaxis=False,
    )
    return plot


def _look(figure: Figure) -> str:
    return "unchecked" if figure.method == "unchecked" else ""
