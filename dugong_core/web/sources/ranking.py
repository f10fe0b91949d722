"""The signals that would help most where the model is wrong."""

import math
from dataclasses import replace
from functools import partial

import streamlit as st

from dugong_core.authoring.signal_search import RankedSignal, labels_to_rank_on, rank_signals
from dugong_core.errors import DugongError
from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.sources.rules import Measure, SignalRule
from dugong_core.web.sources.rule_form import Form
from dugong_core.web.sources.state import close_dialog
from dugong_core.web.widgets import job_progress, plain

SHOWN = 8
_HEADINGS = ("Signal", "Right where the model is wrong", "Right where it is right", "")
_ROWS, _COLUMNS = ("top", "middle", "bottom"), ("left", "centre", "right")


@st.dialog("Signals that would help most", width="medium", on_dismiss=close_dialog)
def ranking_dialog(form: Form) -> None:
    project, rule = form.screen.project, form.rule
    try:
        labels_to_rank_on(project.dataset(), rule)
    except DugongError as advice:
        st.info(plain(advice))
        return
    key = (project.labelling.key, rule.measure.region, rule.measure.oval, rule.finding)
    job = form.screen.ranking.ask(key, partial(_rank, project, rule))
    job.wait(0.4)
    job_progress(job, "ranking")
    if job.state == "cancelled":
        form.screen.ranking.stop()
        close_dialog()
        st.rerun()
    if job.state != "done":
        return
    st.caption(
        "Each is judged with one threshold, on your dev patients' labels. "
        "With few labels, the best may be best by luck: watch it on other recordings."
    )
    widths = [5, 3, 3, 2]
    for column, heading in zip(st.columns(widths), _HEADINGS, strict=True):
        column.caption(heading)
    others = [each for each in job.result if f"{each.rule.measure.module}.py" != form.file.name]
    for at, candidate in enumerate(others[:SHOWN]):
        title, mended, kept, use = st.columns(widths, vertical_alignment="center")
        title.markdown(plain(_title(candidate.rule.measure, rule.measure)))
        for column, share in ((mended, candidate.mended), (kept, candidate.kept)):
            column.markdown("–" if math.isnan(share) else f"{share:.0%}")
        if use.button("Use", key=f"use_signal_{at}"):
            _use(form, candidate)


def _use(form: Form, candidate: RankedSignal) -> None:
    rule = candidate.applied_to(form.rule)
    form.change(measure=rule.measure, thresholds=rule.thresholds)
    form.screen.automatic, form.screen.dialog = rule.thresholds, None
    st.rerun()


def _title(measure: Measure, drawn: Measure) -> str:
    name = str(replace(measure, region=None)).capitalize()
    if measure.region is None:
        return f"{name} (from {measure.module}.py)" if measure.module else name
    if measure.region == drawn.region:
        return f"{name}, in your region"
    left, top = (round(3 * edge) for edge in measure.region[:2])
    return f"{name}, {_ROWS[top]} {_COLUMNS[left]}"


def _rank(project: Project, rule: SignalRule, progress: Progress) -> list[RankedSignal]:
    own = project.source_files.own_measures()
    return rank_signals(project.dataset(), project.model(), project.runner, own, rule, progress)
