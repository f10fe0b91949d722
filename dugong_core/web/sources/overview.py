"""The Overview: failures, a verdict on each source, and on demand the figures behind it."""

from collections.abc import Mapping
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import streamlit as st

from dugong_core.authoring.source_report import Score, SourceFigures
from dugong_core.authoring.verdicts import KINDS, Verdict, verdicts
from dugong_core.authoring.what_if import LabelChange, Stretch
from dugong_core.engine.reports import Failure
from dugong_core.project import Project
from dugong_core.project.jobs import Job
from dugong_core.web.sources.frames import open_frames
from dugong_core.web.sources.inputs import bind_component, bind_widget
from dugong_core.web.sources.state import Screen, follow
from dugong_core.web.widgets import component, plain
from dugong_core.wording import count

KEY = "sources_table"
QUICK_SECONDS = 0.3


class FigureColumn(NamedTuple):
    group: str
    title: str
    help: str


class Cell(NamedTuple):
    text: str
    below: str = ""
    opens: str = ""


_OFF = Verdict("unknown", "Switched off", "It has no say in the labels.")
_FAILED = Verdict("poor", "Failed", "It has no say in the labels until it is fixed.")
_WAITING = Verdict("unknown", "Waiting for the run…")
_LABELS = "On your labels"
_SENSITIVITY = "How often it votes for the finding where there is one."
_SPECIFICITY = "How often it does not vote for the finding where there is none."
_SOMEWHERE = "A recording labelled as a whole is one case: did it vote yes anywhere in it?"
COLUMNS = (
    FigureColumn("Share of frames", "Coverage", "Where it votes."),
    FigureColumn("Share of frames", "Overlap", "Where it votes, and another source does too."),
    FigureColumn("Share of frames", "Conflict", "Where it votes, and another source disagrees."),
    FigureColumn(
        "Estimated", "Sensitivity", f"{_SENSITIVITY} Estimated from how the sources agree."
    ),
    FigureColumn(
        "Estimated", "Specificity", f"{_SPECIFICITY} Estimated from how the sources agree."
    ),
    FigureColumn(_LABELS, "Sensitivity", f"{_SENSITIVITY} Measured on dev patients. {_SOMEWHERE}"),
    FigureColumn(_LABELS, "Specificity", f"{_SPECIFICITY} Measured on dev patients."),
    FigureColumn(
        "", "Weight", "How much of its evidence counts. Repeated or shared errors lower it."
    ),
    FigureColumn("", "Run time", "On all recordings, without the time to decode them."),
    FigureColumn("", "If left out", "The share of labels that would change without it."),
)
_TITLES = {
    "coverage": "Where {} votes",
    "overlap": "Where {} votes beside another source",
    "conflict": "Where {} disagrees with another source",
    "missed": "Findings that {} misses",
    "false_alarms": "False alarms of {}",
    "left_out": "Labels that would change without {}",
}


def show_overview(screen: Screen, fresh: bool) -> None:
    project = screen.project
    report, state = project.labelling.source_report(), project.run_state()
    failures = project.source_files.failures()
    with st.container():
        for at, failure in enumerate(failures):
            _failure(screen, failure, at)
        for note in state.damaged:
            st.caption(plain(note))
    figures, judged = (report.figures, verdicts(report)) if fresh else ({}, {})
    job: Job | None = _leaving_out(project) if figures and screen.all_figures else None
    if job:
        job.wait(QUICK_SECONDS)
    left_out = job.result if job and job.result else {}
    has_labels = any(each.sensitivity.of or each.specificity.of for each in figures.values())
    shown = [screen.all_figures or (has_labels and each.group == _LABELS) for each in COLUMNS]
    judged |= {failure.source: _FAILED for failure in failures}
    judged |= dict.fromkeys(project.settings.disabled, _OFF)
    rows = []
    for source in project.runner.definitions().sources:
        name, cells = source.name, []
        if name in figures:
            cells = _cells(figures[name], state.seconds.get(name, 0), left_out.get(name))
        rows.append(
            {
                "name": name,
                "doc": source.doc.split("\n")[0],
                "on": judged.get(name) != _OFF,
                "resolution": f"{source.resolution}s",
                "verdict": judged.get(name, _WAITING)._asdict(),
                "cells": [cell._asdict() for cell in compress(cells, shown)],
            }
        )
    if rows:
        _table(screen, list(compress(COLUMNS, shown)), rows)
    for caution in report.cautions if fresh else ():
        if caution.kind not in KINDS:
            st.warning(plain(caution.message))
    follow(job, "left_out", awaited=not left_out)


def _table(screen: Screen, columns: list[FigureColumn], rows: list[dict[str, Any]]) -> None:
    component("sources/table.js")(
        key=KEY,
        data={
            "columns": [column._asdict() for column in columns],
            "rows": rows,
            "detailed": screen.all_figures,
        },
        **bind_component(KEY, "clicked", partial(_clicked, screen)),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        figures = ", or an underlined figure to see those frames" if columns else ""
        st.caption(f"Click a name to edit the source{figures}.", width="stretch")
        show = partial(setattr, screen, "all_figures")
        st.toggle("All figures", **bind_widget("sources_all_figures", screen.all_figures, show))


def _failure(screen: Screen, failure: Failure, at: int) -> None:
    def go() -> None:
        screen.open(failure.file, failure.line or 1)
        if failure.recording:
            screen.show_frame(failure.recording, failure.frame or 0)

    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.error(plain(failure))
        if failure.file in screen.project.source_files.texts():
            st.button("Fix it", key=f"fix_{at}", on_click=go)
        else:
            st.caption("It is under another question.", width="content")


def _leaving_out(project: Project) -> Job:
    """Work out in the background how the labels would change without each source."""
    report = project.labelling.source_report()
    return project.jobs.keyed("leaving out").ask(report, report.left_out)


def _clicked(screen: Screen, event: Mapping[str, Any]) -> None:
    name, what, project = event["name"], event["what"], screen.project
    if what in ("on", "off"):
        project.source_files.switch(name, what == "on")
    elif what == "edit":
        screen.open_source(name)
    else:
        open_frames(screen, _TITLES[what].format(f"“{name}”"), _stretches(project, name, what))


def _stretches(project: Project, name: str, what: Any) -> list[Stretch]:
    if what != "left_out":
        return project.labelling.source_report().frames(name, what)
    job = _leaving_out(project)
    job.wait()
    return job.result[name].stretches if job.result else []


def _cells(figures: SourceFigures, seconds: float, left_out: LabelChange | None) -> list[Cell]:
    estimate = figures.estimate
    shares = {
        "coverage": figures.coverage,
        "overlap": figures.overlap,
        "conflict": figures.conflict,
    }
    estimates = (
        (estimate.sensitivity, estimate.sensitivity_interval),
        (estimate.specificity, estimate.specificity_interval),
    )
    return [
        *(Cell(percent(share), opens=which if share else "") for which, share in shares.items()),
        *(
            Cell(percent(value), "assumed" if estimate.assumed else f"{100 * low:.0f}–{high:.0%}")
            for value, (low, high) in estimates
        ),
        _measured(figures.sensitivity, "missed"),
        _measured(figures.specificity, "false_alarms"),
        Cell(percent(estimate.weight)),
        Cell(f"{seconds:,.1f} s" if seconds >= 0.1 else "<0.1 s"),
        _without(left_out) if left_out else Cell("…"),
    ]


def _measured(score: Score, mistakes: str) -> Cell:
    if not score.of:
        return Cell("–")
    opens = mistakes if score.right < score.of else ""
    return Cell(percent(score.right / score.of), f"{score.right:,} of {score.of:,}", opens)


def _without(change: LabelChange) -> Cell:
    net = change.broken - change.fixed
    effect = f"{count(abs(net), 'error')} {'more' if net > 0 else 'fewer'}" if net else ""
    return Cell(
        percent(change.changed / change.frames), effect, "left_out" if change.changed else ""
    )


def percent(share: float) -> str:
    """
    >>> [percent(share) for share in (0, 0.0004, 0.034, 0.5, 0.999, 1)]
    ['0%', '<0.1%', '3.4%', '50%', '>99%', '100%']
    """
    if 0 < share < 0.0995:
        return "<0.1%" if share < 0.001 else f"{share:.1%}"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"
