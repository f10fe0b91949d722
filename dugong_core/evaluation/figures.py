"""Tables of scores and plots of curves, for the screen and the report. All text is escaped."""

from functools import partial
from html import escape

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from dugong_core.evaluation import metrics
from dugong_core.evaluation.comparison import LevelResult
from dugong_core.evaluation.intervals import Estimate
from dugong_core.evaluation.learning import LearningCurve
from dugong_core.evaluation.levels import (
    ALWAYS_YES,
    BEST_SOURCE,
    DATA_PROGRAMMING,
    DUGONG,
    END_MODEL,
    MAJORITY_VOTE,
    RULES_ALONE,
)
from dugong_core.evaluation.summary import MEANINGS, TITLES, Rows, interval, on_scale

TABLE_STYLE = """
table.scores { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
.scores th, .scores td { padding: .3rem .7rem; border-bottom: 1px solid #8884; text-align: right; }
.scores tr > :first-child, .scores .words { text-align: left; overflow-wrap: break-word; }
.scores small { display: block; opacity: .7; white-space: nowrap; font-size: .78em; }
.scores.compared tbody tr:first-child { font-weight: 600; background: #1a93a818; }
"""
_LINES = {
    DUGONG: {"color": "#1a93a8", "width": 3},
    RULES_ALONE: {"color": "#009e73", "width": 1.5},
    ALWAYS_YES: {"color": "#8a949b", "width": 1.5, "dash": "dash"},
    END_MODEL: {"color": "#5b4bc4", "width": 2},
    MAJORITY_VOTE: {"color": "#e69f00", "width": 1.5, "dash": "dash"},
    DATA_PROGRAMMING: {"color": "#cc79a7", "width": 1.5, "dash": "dot"},
    BEST_SOURCE: {"color": "#8a949b", "width": 1.5, "dash": "dashdot"},
}
_AT = "%{x:.0%}, %{y:.0%} at threshold %{customdata:.3g}"


def html_table(rows: Rows, *, compared: bool = False) -> str:
    """Write a table with each interval below its score. `compared` sets the first row apart."""
    columns = zip(*rows, strict=True)
    kinds = ["words" if any(map(_is_prose, column[1:])) else "" for column in columns]
    head = "".join(map(partial(_cell, "th"), kinds, rows[0]))
    body = "".join(f"<tr>{''.join(map(partial(_cell, 'td'), kinds, row))}</tr>" for row in rows[1:])
    kind = "scores compared" if compared else "scores"
    return f'<table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _is_prose(value: str | Estimate) -> bool:
    return isinstance(value, str) and value[:1].isalpha()


def _cell(tag: str, kind: str, value: str | Estimate) -> str:
    if isinstance(value, Estimate):
        return f"<td>{on_scale(value)}<small>{interval(value)}</small></td>"
    hint = f' title="{MEANINGS[value]}"' if tag == "th" and value in MEANINGS else ""
    return f'<{tag} class="{kind}"{hint}>{escape(value)}</{tag}>'


def plots(result: LevelResult) -> list[go.Figure]:
    """Return the three plots, or none where the labels are all of one kind."""
    if not result.positives or not result.negatives:
        return []
    roc = _figure("ROC", "False alarms (1 − specificity)", "Sensitivity", diagonal=True)
    precision = _figure("Precision–recall", "Sensitivity", "PPV", diagonal=False)
    calibration = _figure(
        "Calibration", "Stated probability", "Share with a finding", diagonal=True
    )
    for method, cases in result.finding.items():
        if method == ALWAYS_YES:
            continue
        style = {"name": method, "line": _LINES[method], "zorder": int(method == DUGONG)}
        curve = metrics.curve(cases.truth, cases.score).thinned()
        along = {**style, "mode": "lines", "hovertemplate": _AT}
        along["customdata"], found = _from(1, curve.thresholds), _from(0, curve.sensitivity)
        roc.add_scatter(x=_from(0, 1 - curve.specificity), y=found, **along)
        precision.add_scatter(x=found, y=_from(curve.ppv[0], curve.ppv), line_shape="vh", **along)
        if method != BEST_SOURCE:  # A source states no probabilities.
            stated, observed, sizes = metrics.calibration(cases.truth, cases.score)
            calibration.add_scatter(
                x=stated,
                y=observed,
                customdata=sizes,
                mode="lines+markers",
                marker_size=4 + 10 * (sizes / sizes.max()) ** 0.5,
                hovertemplate="%{x:.0%} stated, %{y:.0%} seen, in %{customdata:,} cases",
                **style,
            )
    return [roc, precision, calibration]


def learning_plot(curve: LearningCurve) -> go.Figure:
    """Plot the score on left-out patients, with its interval, against the amount labelled."""
    amounts = [point.amount for point in curve.points]
    value, low, high = 100 * np.array([point.score for point in curve.points]).T
    figure = go.Figure(
        layout={
            "xaxis": {
                "title": f"{curve.unit.capitalize()} labelled",
                "range": [0, 1.08 * amounts[-1]],
            },
            "yaxis": {"title": f"{TITLES[curve.metric]} on {curve.level}", "range": [0, 102]},
            "height": 320,
            "margin": {"l": 60, "r": 15, "t": 35, "b": 50},
            "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
            "dragmode": False,
        }
    )
    figure.add_scatter(
        x=amounts,
        y=value,
        error_y={"array": high - value, "arrayminus": value - low, "thickness": 1},
        customdata=[point.patients for point in curve.points],
        hovertemplate="%{y:.1f} after learning from about %{customdata:.0f} patients",
        name=DUGONG,
        mode="lines+markers",
        marker_size=9,
        line=_LINES[DUGONG],
    )
    for method, score in curve.rivals.items():
        across = {"x": [0, 1.08 * amounts[-1]], "y": [round(100 * score, 1)] * 2}
        figure.add_scatter(**across, name=method, mode="lines", line=_LINES[method])
    return figure


def _from(first: float, values: NDArray) -> NDArray:
    return np.concatenate([[first], values])


def _figure(title: str, across: str, up: str, *, diagonal: bool) -> go.Figure:
    axis = {"range": [-0.02, 1.02], "tickformat": ".0%", "dtick": 0.25, "fixedrange": True}
    figure = go.Figure(
        layout={
            "title": {"text": title, "font": {"size": 15}, "y": 0.97},
            "xaxis": {"title": across, **axis},
            "yaxis": {"title": up, **axis},
            "height": 350,
            "margin": {"l": 60, "r": 15, "t": 95, "b": 50},
            "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "font": {"size": 11}},
        }
    )
    if diagonal:
        figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": "#8884", "width": 1})
    return figure
