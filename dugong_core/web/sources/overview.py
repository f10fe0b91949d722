"""The Overview: failures, the table of sources, and warnings."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from dugong_core.authoring.source_report import Score, SourceFigures
from dugong_core.authoring.what_if import LabelChange, Stretch
from dugong_core.engine.reports import Failure
from dugong_core.project import Project
from dugong_core.project.jobs import Job
from dugong_core.web.sources.frames import open_frames
from dugong_core.web.sources.inputs import bind_component
from dugong_core.web.sources.state import Screen, follow
from dugong_core.web.widgets import component, plain
from dugong_core.wording import count

KEY = "sources_table"
QUICK_SECONDS = 0.3


class Column(NamedTuple):
    group: str
    title: str
    help: str


class Cell(NamedTuple):
    text: str
    below: str = ""
    opens: str = ""


_SENSITIVITY = "How often it votes for the finding where there is one."
_SPECIFICITY = "How often it does not vote for the finding where there is none."
_SOMEWHERE = "A recording labelled as a whole is one case: did it vote yes anywhere in it?"
COLUMNS = (
    Column("Share of frames", "Coverage", "Where it votes."),
    Column("Share of frames", "Overlap", "Where it votes, and another source does too."),
    Column("Share of frames", "Conflict", "Where it votes, and another source disagrees."),
    Column("Estimated", "Sensitivity", f"{_SENSITIVITY} Estimated from how the sources agree."),
    Column("Estimated", "Specificity", f"{_SPECIFICITY} Estimated from how the sources agree."),
    Column(
        "On your labels", "Sensitivity", f"{_SENSITIVITY} Measured on dev patients. {_SOMEWHERE}"
    ),
    Column("On your labels", "Specificity", f"{_SPECIFICITY} Measured on dev patients."),
    Column("", "Weight", "How much of its evidence counts. Repeated or shared errors lower it."),
    Column("", "Run time", "On all recordings, without the time to decode them."),
    Column("", "If left out", "The share of labels that would change without it."),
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
    report, defined, state = (
        project.labelling.source_report(),
        project.runner.definitions(),
        project.run_state(),
    )
    with st.container():
        for at, failure in enumerate((*defined.errors, *state.failures)):
            _failure(screen, failure, at)
    figures = report.figures if fresh else {}
    cautions = report.cautions if fresh else []
    job: Job | None = _leaving_out(project) if figures else None
    if job:
        job.wait(QUICK_SECONDS)
    left_out = job.result if job and job.result else {}
    failed, disabled = {failure.source for failure in state.failures}, project.settings.disabled
    rows = []
    for source in defined.sources:
        name = source.name
        row: dict[str, Any] = {
            "name": name,
            "doc": source.doc.split("\n")[0],
            "on": name not in disabled,
        }
        row |= {"resolution": f"{source.resolution}s", "cells": [], "note": ""}
        row["warning"] = " ".join(each.message for each in cautions if name in each.sources)
        if name in figures:
            cells = _cells(figures[name], state.seconds.get(name, 0), left_out.get(name))
            row["cells"] = [cell._asdict() for cell in cells]
        elif name in disabled:
            row["note"] = "Switched off: it has no say in the labels."
        else:
            row["note"] = (
                "Failed: it has no say in the labels." if name in failed else "Waiting for the run…"
            )
        rows.append(row)
    if rows:
        component("sources/table.js")(
            key=KEY,
            data={"columns": [column._asdict() for column in COLUMNS], "rows": rows},
            **bind_component(KEY, "clicked", partial(_clicked, screen)),
        )
        st.caption("Click a name to edit the source, or an underlined figure to see those frames.")
    for caution in cautions:
        st.warning(plain(caution.message))
    follow(job, "left_out", awaited=not left_out)


def _failure(screen: Screen, failure: Failure, at: int) -> None:
    def go() -> None:
        screen.open(failure.file, failure.line or 1)
        if failure.recording:
            screen.show_frame(failure.recording, failure.frame or 0)

    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.error(plain(failure))
        st.button("Fix it", key=f"fix_{at}", on_click=go)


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
