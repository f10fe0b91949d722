"""The rule builder: a form for each kind of rule."""

from functools import partial

import streamlit as st

from dugong_core.authoring import threshold_advice
from dugong_core.authoring.editor import text_places
from dugong_core.authoring.what_if import TrialResult
from dugong_core.sources.cells import is_among, meaning
from dugong_core.sources.rules import ColumnRule, SignalRule, TableRule, WordRule
from dugong_core.sources.rules.column_rule import (
    Cell,
    cells_of,
    columns_of,
    likely_missing,
    shared_values,
)
from dugong_core.sources.rules.saving import is_outdated
from dugong_core.web.sources.overview import percent
from dugong_core.web.sources.rule_form import Form, no_means, threshold_chart
from dugong_core.web.sources.saving import save_buttons
from dugong_core.web.sources.signal_builder import signal_builder
from dugong_core.web.sources.state import OpenFile, Screen
from dugong_core.web.widgets import plain
from dugong_core.wording import count


def show_builder(screen: Screen, file: OpenFile, outcome: TrialResult | None) -> None:
    form = Form(screen, file)
    builders = {
        SignalRule: signal_builder,
        ColumnRule: _column_builder,
        WordRule: _word_builder,
        TableRule: _table_builder,
    }
    with st.container():
        builders[type(form.rule)](form)
    save_row(form, outcome)


def save_row(form: Form, outcome: TrialResult | None) -> None:
    """Show the buttons that end every form, and how often the rule votes."""
    screen, file = form.screen, form.file
    with st.container(horizontal=True, vertical_alignment="center"):
        # Words that were just typed only arrive with the click, so the button must take it.
        save_buttons(screen, file, ready=form.rule.is_complete or isinstance(form.rule, WordRule))
        if outcome and outcome.draft.votes.names:
            row = outcome.draft.votes.on_frames()[:, 0]
            shares = (
                f"Yes on {percent((row > 0).mean())} of frames, no on {percent((row == 0).mean())}"
            )
            st.caption(plain(shares), width="content")
    if is_outdated(file.text):
        st.caption("An earlier Dugong wrote this rule. Save it to have it vote as this form says.")


def _column_builder(form: Form) -> None:
    rule: ColumnRule = form.rule
    project = form.screen.project

    def choose(column: str) -> None:
        form.change(**vars(threshold_advice.on_column(project.dataset(), form.rule, column)))

    with st.container(horizontal=True):
        form.name_and_finding()
        columns = columns_of(project.recordings)
        st.selectbox("Column", **form.bind_choice("column", columns, rule.column, choose))
    cells = cells_of(project.recordings, rule.column)
    offered = shared_values(project.recordings, rule.column)
    if rule.thresholds:
        cases = threshold_advice.column_cases(project.dataset(), rule)
        threshold_chart(form, cases, count(len(cases.values), "recording"))
    else:
        _values(form, rule, cells, offered)
    _missing_codes(form, rule, cells, offered)
    here = form.screen.recording.metadata.get(rule.column, "(empty)")
    st.text(f"In this recording: {here}")


def _missing_codes(form: Form, rule: ColumnRule, cells: list[Cell], offered: list[Cell]) -> None:
    def answer(code: Cell, is_missing: bool) -> None:
        others = (each for each in form.rule.missing if not is_among(each, code))
        form.change(missing=(*others, *[code] * is_missing))

    answers = {True: "The value is missing", False: "It is a real value"}
    for code in likely_missing(cells) if rule.thresholds else ():
        question = f"“{plain(code)}” lies far from the other values. What does it mean?"
        is_missing = is_among(code, *rule.missing)
        chosen = form.bind_choice(f"code {code}", list(answers), is_missing, partial(answer, code))
        st.radio(question, format_func=answers.get, horizontal=True, **chosen)
    _list_of_values(form, "Codes for a missing value", "missing", offered)


def _list_of_values(form: Form, label: str, name: str, offered: list[Cell]) -> None:
    chosen = form.bind_choices(name, offered, lambda values: form.change(**{name: tuple(values)}))
    st.multiselect(label, accept_new_options=True, placeholder="Choose or type values", **chosen)


def _values(form: Form, rule: ColumnRule, cells: list[Cell], offered: list[Cell]) -> None:
    for label, name, other in (
        ("Yes where it is", "yes_values", rule.no_values),
        ("No where it is", "no_values", rule.yes_values),
    ):
        if name == "yes_values" or not rule.others_vote_no:
            _list_of_values(form, label, name, [v for v in offered if not is_among(v, *other)])
    st.checkbox("Any other value votes no", **form.field("others_vote_no"))
    if len(offered) < len(set(map(meaning, set(cells)))):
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
            format_func=lambda column: column or ("The transcript" if spoken else "The note"),
            **form.choice("column", text_places(recordings)),
        )
    st.text_input(
        "Words or phrases, with commas between",
        placeholder="B-line, comet tail, consolidat*",
        **form.field("phrases", ", ".join(rule.phrases), read=WordRule.split),
    )
    denial = "votes no" if rule.denial_votes_no else "abstains"
    st.caption(
        f"A mention votes yes, and a denial such as “no B-lines” {denial}. Capitals, hyphens and "
        "plurals make no difference, and \\* stands for any ending."
    )
    if rule.finding:
        st.checkbox(f"A denial votes {no_means(rule)}", **form.field("denial_votes_no"))
    if not rule.column:
        places = {False: "The place of the words", True: "The whole recording"}
        st.radio(
            "Votes on",
            format_func=places.get,
            horizontal=True,
            **form.choice("whole_recording", list(places)),
        )
    if rule.resolution == "recording":
        st.checkbox("A text without these words votes no", **form.field("silence_votes_no"))
        if not rule.silence_votes_no:
            st.text_input(
                "Otherwise, these words vote no",
                placeholder="normal, unremarkable",
                **form.field("no_phrases", ", ".join(rule.no_phrases), read=WordRule.split),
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
