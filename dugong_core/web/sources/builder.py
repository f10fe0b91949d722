"""The rule builder: a form for each kind of rule."""

import streamlit as st

from dugong_core.project import signal_search
from dugong_core.project.open_file import OpenFile
from dugong_core.project.trials import Outcome
from dugong_core.sources.rules import ColumnRule, SignalRule, TableRule, WordRule
from dugong_core.sources.rules.column_rule import (
    Cell,
    cells_of,
    columns_of,
    is_measurement,
    shared_values,
)
from dugong_core.sources.rules.starting import text_places
from dugong_core.web.sources.inputs import bound
from dugong_core.web.sources.overview import percent
from dugong_core.web.sources.rule_form import Form, with_own
from dugong_core.web.sources.saving import save_buttons
from dugong_core.web.sources.signal_builder import signal_builder
from dugong_core.web.sources.state import Screen
from dugong_core.web.sources.threshold_chart import threshold_chart
from dugong_core.web.widgets import plain
from dugong_core.wording import count


def show_builder(screen: Screen, file: OpenFile, outcome: Outcome | None) -> None:
    form = Form(screen, file)
    builders = {
        SignalRule: signal_builder,
        ColumnRule: _column_builder,
        WordRule: _word_builder,
        TableRule: _table_builder,
    }
    with st.container():
        builders[type(form.rule)](form)
    with st.container(horizontal=True, vertical_alignment="center"):
        # Words that were just typed only arrive with the click, so the button must take it.
        save_buttons(screen, file, ready=form.rule.is_complete or isinstance(form.rule, WordRule))
        if outcome and outcome.draft.votes.names:
            row = outcome.draft.votes.on_frames()[:, 0]
            shares = (
                f"Yes on {percent((row > 0).mean())} of frames, no on {percent((row == 0).mean())}"
            )
            st.caption(plain(shares), width="content")


def _column_builder(form: Form) -> None:
    rule: ColumnRule = form.rule
    project = form.screen.project

    def choose(column: str) -> None:
        thresholds = None
        if is_measurement(cells_of(project.recordings, column)):
            cases = signal_search.column_cases(project, column, rule.finding)
            thresholds = cases.first_thresholds().for_finding(rule.finding)
        form.change(column=column, thresholds=thresholds, yes_values=(), no_values=())

    with st.container(horizontal=True):
        form.name_and_finding()
        columns = with_own(columns_of(project.recordings), rule.column)
        st.selectbox("Column", columns, **bound("rule_column", rule.column, choose))
    cells = cells_of(project.recordings, rule.column)
    if rule.thresholds and not any(isinstance(cell, str) for cell in cells):
        cases = signal_search.column_cases(project, rule.column, rule.finding)
        threshold_chart(form, cases, f"{count(len(cells), 'recording')}")
    else:
        _values(form, rule, cells)
    here = form.screen.recording.metadata.get(rule.column, "(empty)")
    st.text(f"In this recording: {here}")


def _values(form: Form, rule: ColumnRule, cells: list[Cell]) -> None:
    offered = shared_values(form.screen.project.recordings, rule.column)
    by_text = {str(cell): cell for cell in cells}

    def typed(values: list[object]) -> tuple[object, ...]:
        return tuple(by_text.get(str(value), value) for value in values)

    for label, name, other in (
        ("Yes where it is", "yes_values", rule.no_values),
        ("No where it is", "no_values", rule.yes_values),
    ):
        if name == "yes_values" or not rule.others_vote_no:
            own = list(getattr(rule, name))
            options = with_own([value for value in offered if value not in other], *own)
            st.multiselect(
                label,
                options,
                accept_new_options=True,
                placeholder="Choose values",
                **form.field(name, typed, own),
            )
    st.checkbox("Any other value votes no", **form.field("others_vote_no"))
    if len(offered) < len(by_text):
        st.caption(
            "Values that only one patient has are not listed: the rule's file may be shared, "
            "and they could identify someone. For free text, make a rule from words."
        )


def _word_builder(form: Form) -> None:
    rule: WordRule = form.rule
    recordings = form.screen.project.recordings
    spoken = any(each.transcript for each in recordings)
    with st.container(horizontal=True):
        form.name_and_finding()
        st.selectbox(
            "Look in",
            with_own(text_places(recordings), rule.column),
            format_func=lambda column: column or ("The transcript" if spoken else "The note"),
            **form.field("column"),
        )
    st.text_input(
        "Words or phrases, with commas between",
        placeholder="B-line, comet tail, consolidat*",
        **form.field("phrases", WordRule.split, ", ".join(rule.phrases)),
    )
    denial = "votes no" if rule.denial_votes_no else "abstains"
    st.caption(
        f"A mention votes yes, and a denial such as “no B-lines” {denial}. Capitals, hyphens and "
        "a plural s make no difference, and \\* stands for any ending."
    )
    if rule.finding:
        st.checkbox("A denial rules out every finding", **form.field("denial_votes_no"))
    if not rule.column:
        places = {False: "The place of the words", True: "The whole recording"}
        st.radio(
            "Votes on",
            places,
            format_func=places.get,
            horizontal=True,
            **form.field("whole_recording"),
        )
    if rule.resolution == "recording":
        st.checkbox("A text without these words votes no", **form.field("silence_votes_no"))
        if not rule.silence_votes_no:
            st.text_input(
                "Otherwise, these words vote no",
                placeholder="normal, unremarkable",
                **form.field("no_phrases", WordRule.split, ", ".join(rule.no_phrases)),
            )
    elif spoken:
        st.number_input(
            "Reach before and after the words (s)",
            0.0,
            step=0.5,
            format="%g",
            **form.field("margin_seconds"),
        )
    if rule.column:
        st.caption("In this recording")
        st.text(form.screen.recording.metadata.get(rule.column, "(empty)"))


def _table_builder(form: Form) -> None:
    form.name_and_finding()
    st.checkbox(
        "In a recording that the table names, whatever has no vote is a no",
        help="Right for a reader who watched each throughout, and marked only the finding.",
        **form.field("rest_votes_no"),
    )
    st.caption(
        "On recordings that the table does not name, this source has no say. Its votes are kept in "
        "the project's folder vote_tables, apart from the code."
    )
