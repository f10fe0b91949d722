"""The top of the screen: its views, the run's progress, and the ways to start a source."""

from dataclasses import replace
from functools import partial

import streamlit as st

from dugong_core.authoring import threshold_advice
from dugong_core.authoring.editor import (
    TEMPLATES,
    Template,
    first_finding,
    first_rules,
    for_question,
    from_template,
)
from dugong_core.authoring.examples import ExampleSet, measure_of
from dugong_core.errors import DugongError
from dugong_core.sources.rules import ColumnRule, Rule, SignalRule, to_python
from dugong_core.warm_up import start_workers
from dugong_core.web.imports import vote_form, vote_uploader
from dugong_core.web.needs import keep_votes_fresh
from dugong_core.web.sources.inputs import bind_button, bind_segments
from dugong_core.web.sources.proposals import open_proposals
from dugong_core.web.sources.state import VIEWS, Screen, close_dialog
from dugong_core.web.widgets import derived, plain

WATCH_SECONDS = 2
LOADING_JOB = "loading sources"


def follow_address(screen: Screen) -> None:
    """Open what a link asks for: `source`, or else the `file` that was open before a reload."""
    files = screen.project.source_files
    source, file = st.query_params.pop("source", None), st.query_params.get("file")
    if source is not None and not screen.open_source(source):
        screen.notify(f"There is no source named “{source}”.")
    if "sources_visited" in st.session_state:
        return
    st.session_state["sources_visited"] = True
    start_workers()
    if source is None and file and file in (*files.texts(), *files.drafted()):
        screen.open(file)


def keep_address(screen: Screen) -> None:
    file = screen.file.name if screen.file and screen.view == "Edit" else None
    if file is None:
        st.query_params.pop("file", None)
    elif st.query_params.get("file") != file:
        st.query_params["file"] = file


def show_header(screen: Screen) -> tuple[bool, bool]:
    """Return whether the files are loaded, and whether their votes are up to date."""
    project, texts = screen.project, screen.project.source_files.texts()
    views, status, new = st.columns([5, 6, 2], vertical_alignment="center")
    with views.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.subheader("Sources", anchor=False, width="content")
        chosen = bind_segments("sources_view", VIEWS, screen.view, partial(setattr, screen, "view"))
        st.segmented_control("View", label_visibility="collapsed", **chosen)
    corner = new.container(horizontal_alignment="right")
    menu = corner.popover(
        "New source", type="primary", key=f"sources_new_{screen.started}", on_change="rerun"
    )
    if menu.open:
        with menu:
            _starting_points(screen, "menu")
    with status:
        # A file's top level may take long, or never end, and the editor must work meanwhile.
        loaded = derived(project, LOADING_JOB, texts, project.runner.definitions) is not None
        if loaded:
            screen.defined = project.runner.definitions()
        fresh = loaded and keep_votes_fresh(project)
    _watch_folder(screen, texts)
    return loaded, fresh


def show_first_steps(screen: Screen) -> None:
    with st.container(border=True, horizontal_alignment="center", key="empty_state"):
        st.subheader("No sources yet", anchor=False, width="content")
        st.markdown(
            "A source is a rough rule that votes yes or no, or abstains. It need not be right: "
            "Dugong learns how far to trust it from the others. Three or more work best."
        )
        _starting_points(screen, "first")


def _starting_points(screen: Screen, key: str) -> None:
    project = screen.project
    finding = first_finding(project.settings.classes)
    rules, code = st.container(width=430).columns([3, 2])

    def offer(label: str, start: partial[None]) -> None:
        def choose() -> None:
            screen.started += 1
            start()

        st.button(label, width="stretch", **bind_button(f"{key} {label}", choose))

    with rules:
        st.caption("With no code")
        if any(each.kind != "note" for each in project.recordings):
            offer("Like this: from an example", partial(_start_like_this, screen, finding))
        for label, rule in first_rules(project.recordings, finding).items():
            offer(label, partial(_start_rule, screen, rule))
        offer(
            "From a table of votes",
            partial(setattr, screen, "dialog", partial(import_dialog, screen)),
        )
        st.caption("It also accepts a Dugong model's file.")
        offer("Propose rules from my labels", partial(open_proposals, screen))
    with code:
        st.caption("In Python")
        for template in TEMPLATES:
            offer(template.title, partial(_start_code, screen, template, finding))


def _start_rule(screen: Screen, rule: Rule) -> None:
    name = screen.project.source_files.free_name(rule.name)
    rule = for_question(rule, screen.project.question)
    if isinstance(rule, ColumnRule):
        rule = threshold_advice.on_column(screen.project.dataset(), rule, rule.column)
    screen.open(f"{name}.py", text=to_python(replace(rule, name=name)))


def _start_like_this(screen: Screen, finding: str) -> None:
    project = screen.project
    measure = measure_of(project.measuring.examples.keep(ExampleSet()))
    if screen.recording.name in project.split.test_recordings:
        screen.recording_name = ""
    _start_rule(screen, SignalRule("like_this", measure, finding=finding))


def _start_code(screen: Screen, template: Template, finding: str) -> None:
    name = screen.project.source_files.free_name(template.name)
    screen.open(f"{name}.py", text=from_template(template, name, screen.recording.kind, finding))


@st.fragment(run_every=WATCH_SECONDS)
def _watch_folder(screen: Screen, seen: dict[str, str]) -> None:
    """Redraw the screen when a file is changed by another tab or an outside editor."""
    if screen.project.source_files.texts() != seen:
        st.rerun()


@st.dialog("Sources from a table of votes or a model", width="medium", on_dismiss=close_dialog)
def import_dialog(screen: Screen) -> None:
    if screen.dialog is None:  # A second click came while the first was closing it.
        st.rerun()
    file = vote_uploader("sources_vote_table")
    try:
        names = vote_form(screen.project, file) if file else []
    except DugongError as error:
        st.error(plain(error))
        return
    if names:
        screen.open_source(names[0])
        screen.view, screen.dialog = "Overview" if names[1:] else "Edit", None
        st.rerun()
