"""The user's tables, and the role of each of their columns."""

from collections.abc import Collection
from typing import Any

import streamlit as st

from dugong_core.cells import loose, number
from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.project.catalog import roles
from dugong_core.project.catalog.metadata import describe, described_by, unused_rows
from dugong_core.project.descriptions import Column, MetadataTable
from dugong_core.web.folders import typed_path
from dugong_core.web.recordings.adding import show_lines
from dugong_core.web.widgets import plain
from dugong_core.wording import count, some_of

_NOTES = "notes_on_the_table"
_COLUMNS_AT_A_TIME = 8


def metadata_tables(project: Project) -> None:
    st.markdown(
        "A table with **one row a recording** or **one row a patient** gives you reports, ages or "
        "diagnoses for rules, for grouping results, or as truth. One in an added folder is found "
        "by itself."
    )
    if notes := st.session_state.pop(_NOTES, None):
        show_lines(st.info, "Please check", [plain(note) for note in notes])
    for table in project.catalog.contents.tables:
        with st.container(border=True):
            _table(project, table)
    with st.form("attach_table", border=False, clear_on_submit=True):
        by_path, by_upload = st.columns(2)
        text = by_path.text_input("Path of a table (CSV or Excel)")
        upload = by_upload.file_uploader("Or upload a table", ["csv", "tsv", "txt", "xlsx"])
        if by_path.form_submit_button("Use this table"):
            try:
                catalog = project.catalog
                if not upload and not text.strip():
                    raise DugongError("Type the path of a table, or upload one.")
                path = catalog.store_upload(upload.name, upload) if upload else typed_path(text)
                st.session_state[_NOTES] = catalog.attach_table(path).notes
            except DugongError as error:
                st.error(plain(error))
            else:
                st.rerun()


def _table(project: Project, table: MetadataTable) -> None:
    contents = project.catalog.contents
    st.markdown(plain(describe(table, contents)), help=plain(table.path))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choices = table.columns if table.by_patient else ["", *table.columns]
        chosen = st.selectbox(
            "Column that names the patient",
            choices,
            choices.index(table.patient_column),
            format_func=lambda column: column or "None",
            help="A patient's recordings stay together when labels are split for testing.",
            key=f"patient_{table.path}_{table.patient_column}",
            width=300,
        )
        st.button(
            "Stop using this table",
            key=f"detach_{table.path}",
            on_click=project.catalog.detach_table,
            args=(table.path,),
        )
    if chosen != table.patient_column:
        try:
            st.session_state[_NOTES] = project.catalog.attach_table(table.path, chosen).notes
        except DugongError as error:
            st.error(plain(error))
        else:
            st.rerun()
    if unused := unused_rows(table, contents):
        title = f"{count(len(unused), 'row')} not used"
        show_lines(st.warning, title, [plain(row) for row in unused])
    described = set(described_by(table, contents))
    without = [each for each in contents.recordings if each.name not in described]
    if table.by_patient:
        lacking, unit = list(dict.fromkeys(r.patient for r in without if r.patient)), "patient"
    else:
        lacking, unit = [each.name for each in without], "recording"
    if lacking:
        title = f"{count(len(lacking), unit)} with no row in it"
        show_lines(st.info, title, [plain(name) for name in lacking])


def column_roles(project: Project) -> None:
    """List the columns, those that are hidden or need a look first, each with its role."""
    contents = project.catalog.contents
    cells = roles.cells_by_column(contents)
    keys = {table.patient_column for table in contents.tables}
    keys.update(
        c for t in contents.tables for _, key, row in t.rows[:1] for c in row if row[c] == key
    )
    columns = [each for each in project.catalog.columns() if each.name not in keys]
    # The order is settled once, so that a row stays in its place when its role is changed.
    order = st.session_state.setdefault("column_order", {})
    for each in columns:
        is_text = roles.is_free_text(cells[each.name])
        has_codes = bool(each.missing or roles.doubtful_codes(each, cells[each.name]))
        order.setdefault(each.name, (each.role == "rules", not is_text, not has_codes))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.caption(
            "Sources and previews see only the columns that are usable by rules. Evaluate can "
            "score against a question's truth.",
            width="stretch",
        )
        words = st.text_input(
            "Find a column",
            placeholder="Find a column",
            label_visibility="collapsed",
            live=True,
            width=260,
        )
    found = [each for each in columns if loose(words) in loose(each.name)]
    found.sort(key=lambda each: order[each.name])
    shown = st.session_state.get("columns_shown", _COLUMNS_AT_A_TIME)
    for column in found[:shown]:
        _column(project, column, cells[column.name])
    if not found:
        st.info("No column matches that.")
    if rest := len(found[shown:]):
        more = ("columns_shown", shown + 4 * _COLUMNS_AT_A_TIME)
        st.button(f"Show more ({rest:,} left)", on_click=st.session_state.__setitem__, args=more)


def _column(project: Project, column: Column, cells: Collection[Any]) -> None:
    name, values, role, missing = st.columns([3, 4, 3, 2], vertical_alignment="center")
    name.markdown(f"**{plain(column.name)}**" + " :gray[by patient]" * column.by_patient)
    values.caption(_values_in_words(column, cells))
    choices = [
        Column(column.name),
        Column(column.name, "grouping"),
        *(Column(column.name, "truth", number) for number in project.question_ids.values()),
        Column(column.name, "truth"),
    ]
    titles = {roles.role_in_words(project, each): each for each in choices}
    now = roles.role_in_words(project, column)
    key = f"role_{column.name}_{now}"

    def save_role() -> None:
        chosen = titles[st.session_state[key]]
        names = {number: name for name, number in project.question_ids.items()}
        question = None if chosen.question is None else names[chosen.question]
        project.catalog.set_role(column.name, chosen.role, question)

    role.selectbox(
        f"Role of {plain(column.name)}",
        list(titles),
        list(titles).index(now),
        key=key,
        on_change=save_role,
        label_visibility="collapsed",
    )
    if any(isinstance(cell, int | float) for cell in cells):
        with missing:
            _missing_codes(project, column)


def _values_in_words(column: Column, cells: Collection[Any]) -> str:
    """Describe a column's values in Markdown. Truth stays unseen, since blind readers come here."""
    if column.role == "truth":
        return count(len(cells), "different value") + ", hidden"
    if roles.is_free_text(cells):
        return "Free text" + ". :orange[Check that it does not give the answer away.]" * (
            column.role == "rules"
        )
    kept = [cell for cell in cells if cell not in column.missing]
    numbers = [cell for cell in kept if isinstance(cell, int | float)]
    if len(numbers) == len(kept) > 4:
        text = plain(f"{min(numbers):g} to {max(numbers):g}")
    else:
        text = plain(some_of(sorted(str(cell)[:24] for cell in kept), 4))
    if codes := roles.doubtful_codes(column, cells):
        text += f". :orange[Is {codes[0]:g} a missing value?]"
    return text


def _missing_codes(project: Project, column: Column) -> None:
    now = " ".join(f"{code:g}" for code in column.missing)
    key = f"missing_{column.name}_{now}"

    def save() -> None:
        typed = st.session_state[key].replace(",", " ").split()
        codes = [code for text in typed if (code := number(text, ".")) is not None]
        if len(codes) < len(typed):
            st.toast("Give only numbers, such as -99. Nothing was changed.")
        else:
            project.catalog.set_missing(column.name, codes)

    with st.popover(f"Missing: {now}" if now else "Missing values", type="tertiary"):
        st.text_input(
            "Numbers that stand for a missing value",
            now,
            key=key,
            placeholder="-99",
            on_change=save,
        )
