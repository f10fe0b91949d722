"""Making sources from a table of other models' or readers' votes."""

import tempfile
from dataclasses import replace
from pathlib import Path

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.exchange.imports.intervals import MissingColumnError, MissingUnitError
from dugong_core.exchange.imports.marks import UNITS
from dugong_core.project import Project, vote_tables
from dugong_core.project.vote_tables import VoteImport, VoteOptions
from dugong_core.tables import TABLE_SUFFIXES, Table
from dugong_core.web.sources.state import Screen, close_dialog
from dugong_core.web.widgets import plain
from dugong_core.wording import count

MOST_UNKNOWN = 12


@st.dialog("Sources from a table of votes", width="medium", on_dismiss=close_dialog)
def import_dialog(screen: Screen) -> None:
    if screen.dialog is None:  # A second click came while the first was closing it.
        st.rerun()
    st.caption(
        "It needs a column that names the recording, and one of votes or probabilities. For votes "
        "on part of a recording, add start_s and stop_s, or frame. Each reader becomes a source."
    )
    upload = st.file_uploader(
        "Table of votes", sorted(TABLE_SUFFIXES), label_visibility="collapsed"
    )
    if upload is None:
        return
    project = screen.project
    try:
        project.cache.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=project.cache) as folder:
            path = Path(folder) / Path(upload.name).name
            path.write_bytes(upload.getvalue())
            table = vote_tables.read(path)
        plan = _questions(project, table)
        rest = _summary(plan)
        if st.button(
            "Make the sources",
            type="primary",
            disabled=not plan.readers or bool(plan.unknown),
        ):
            first, *others = vote_tables.save(project, plan, rest_votes_no=rest)
            screen.open_source(first)
            screen.view = "Overview" if others else "Edit"
            screen.dialog = None
            st.rerun()
    except DugongError as error:
        st.error(plain(error))


def _questions(project: Project, table: Table) -> VoteImport:
    """Ask only what the table leaves open."""
    usual_vote = table.find(*vote_tables.VOTE_COLUMNS, *project.settings.classes[1:])
    usual_reader = table.find(*vote_tables.READER_COLUMNS)
    row = st.container(horizontal=True)
    vote = row.selectbox(
        "Column of votes",
        dict.fromkeys([usual_vote or "", *table.columns]),
        format_func=lambda column: column or "None: each row marks the finding",
    )
    reader = row.selectbox(
        "Column of readers or models",
        dict.fromkeys([usual_reader or "", "", *table.columns]),
        format_func=lambda column: column or "None: there is only one",
    )
    options = VoteOptions(vote, reader)
    try:
        plan = vote_tables.plan(project, table, options)
    except MissingColumnError:
        raise DugongError("The table has no start and stop. Choose its column of votes.") from None
    except MissingUnitError:
        unit = st.radio("Start and stop are in", UNITS, index=None, horizontal=True)
        if unit is None:
            return VoteImport()
        options = replace(options, unit=unit)
        plan = vote_tables.plan(project, table, options)
    if plan.are_probabilities:
        cuts = st.slider("Probabilities between these abstain", 0.0, 1.0, (0.5, 0.5), 0.05)
        return vote_tables.plan(project, table, replace(options, cuts=cuts))
    if len(plan.unknown) > MOST_UNKNOWN:
        raise DugongError(
            f"“{vote}” has {len(plan.unknown):,} values that are no class. Choose another."
        )
    labels: dict[str, str | None] = {}
    for text in plan.unknown:
        meaning = st.selectbox(
            f"“{plain(text)}” means",
            [*project.settings.classes, ""],
            index=None,
            format_func=lambda name: name or "(abstain)",
        )
        if meaning is not None:
            labels[text] = meaning or None
    return vote_tables.plan(project, table, replace(options, labels=labels)) if labels else plan


def _summary(plan: VoteImport) -> bool:
    """Say what was found. Returns whether frames without a vote are to vote no."""
    named = {name for votes in plan.readers.values() for name in votes.frames}
    if plan.readers:
        st.markdown(
            f"{count(len(plan.readers), 'source')}, with votes on {count(len(named), 'recording')}."
        )
    if plan.unmatched:
        st.warning(
            f"{count(len(plan.unmatched), 'row')} will be left out. "
            f"The first: {plain(plan.unmatched[0])}."
        )
    timed = not all(votes.whole_recording for votes in plan.readers.values())
    return timed and st.checkbox("In the recordings that it names, time outside the rows votes no")
