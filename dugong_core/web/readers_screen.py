"""The parts of the Readers screen."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import streamlit as st

from dugong_core.data.expert import Marks
from dugong_core.errors import DugongError
from dugong_core.evaluation import agreement_tables as tables
from dugong_core.evaluation.agreement import Agreement
from dugong_core.project import Project
from dugong_core.project.readers import FIRST_READER, Readers
from dugong_core.web.needs import keep_votes_fresh
from dugong_core.web.widgets import derived, plain
from dugong_core.wording import count

USUAL_DRAW = 20
_WHICH = {True: "Drawn at random", False: "Chosen by name"}


def show_readers(project: Project) -> None:
    readers, rows = project.readers.by_id, st.container(gap=None)
    for number, name in readers.items():
        marks = project.expert.by(number).marks
        with rows.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(name)}** &nbsp; :gray[{_work_done(marks)}]", width="stretch")
            with st.popover("Rename", type="tertiary"):
                _name_form(
                    f"rename_{number}_{name}", "Rename", partial(project.readers.rename, number)
                )
                has_labels = any(each.expert.by(number).marks for each in project.each_question())
                if number != FIRST_READER and not has_labels:
                    remove = partial(_attempt, partial(project.readers.remove, number))
                    st.button("Remove this reader", key=f"remove_{number}", on_click=remove)
    _name_form(f"add_reader_{len(readers)}", "Add a reader", project.readers.add)
    if trouble := st.session_state.pop("reader_trouble", None):
        st.error(plain(trouble))
    st.caption("Each reader picks their name on Review. A name is not a login.")


def _work_done(marks: Mapping[str, Marks]) -> str:
    if not marks:
        return "no labels yet"
    blind = sum(
        all(mark.blind for mark in own.spans) and (own.blind or own.somewhere < 0)
        for own in marks.values()
    )
    return count(len(marks), "recording") + f", {blind:,} of them blind" * bool(blind)


def _name_form(key: str, action: str, save: Callable[[str], object]) -> None:
    with st.form(key, border=False), st.container(horizontal=True):
        st.text_input(action, key=f"{key}_name", placeholder="Name", label_visibility="collapsed")
        st.form_submit_button(
            action, on_click=lambda: _attempt(lambda: save(st.session_state[f"{key}_name"]))
        )


def _attempt(change: Callable[[], object]) -> None:
    try:
        change()
    except DugongError as error:
        st.session_state.reader_trouble = str(error)


def show_assignments(project: Project) -> None:
    st.subheader("Assignments", anchor=False)
    assignments = project.readers.assignments()
    for each in assignments:
        done, total = len(each.done), len(each.recordings)
        how = ("random" if each.is_random else "chosen") + ", to read blind" * each.is_blind
        with st.container(horizontal=True, vertical_alignment="bottom"):
            text = f"**{plain(each.reader)}**: {done:,} of {count(total, 'recording')} ({how})"
            st.progress(done / max(total, 1), text)
            st.button(
                "Withdraw",
                key=f"withdraw_{each.id}",
                type="tertiary",
                help="The labels that were made in it stay.",
                on_click=project.readers.withdraw,
                args=(each.id,),
            )
    if assignments:
        st.page_link("pages/review.py", label="Read yours on Review", icon=":material/play_arrow:")
    # Each assignment gives the form new keys, so that a double click makes only one.
    key = f"assign_{max((each.id for each in assignments), default=0)}_{len(project.readers.names)}"
    with st.expander("Ask readers to label the same recordings", expanded=not assignments, key=key):
        _assignment_form(project, key)


def _assignment_form(project: Project, key: str) -> None:
    readers, names = project.readers, [each.name for each in project.recordings]
    who = st.multiselect("Readers", readers.names, readers.names, key=f"{key}_who")
    at_random = st.radio(
        "Recordings",
        _WHICH,
        format_func=_WHICH.__getitem__,
        horizontal=True,
        key=f"{key}_which",
        help="Only labels on a random draw give fair scores, and can correct the results.",
    )
    assign: Callable[..., None]
    if at_random:
        number = st.number_input("How many", 1, len(names), min(USUAL_DRAW, len(names)))
        assign = partial(Readers.assign_at_random, readers=who, count=number)
    else:
        chosen = st.multiselect("Which", names, key=f"{key}_names")
        assign = partial(Readers.assign, readers=who, recordings=chosen)
    questions = project.each_question()
    if len(questions) > 1 and not st.checkbox("For every question", True):
        questions = [project]
    with st.container(horizontal=True, vertical_alignment="center"):
        blind = st.checkbox(
            "Blind",
            True,
            key=f"{key}_blind",
            help="Hides the model, the votes, the reports and the other readers.",
            width="stretch",
        )
        if st.button("Assign", type="primary", key=f"{key}_go"):
            try:
                with project.database.write():
                    for question in questions:
                        assign(question.readers, blind=blind)
            except DugongError as error:
                st.error(plain(error))
            else:
                st.rerun()


def show_disagreements(project: Project) -> None:
    readers, disputed = project.readers, project.expert.disagreements()
    in_all = sum(len(each.expert.disagreements()) for each in project.each_question())
    if in_all:
        recordings = count(len({each.recording for each in disputed}), "recording")
        where = (
            f"on {recordings}"
            if len(disputed) == in_all
            else f"({len(disputed):,} in this question)"
        )
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"**{count(in_all, 'open disagreement')}** {where}.  \n"
                ":small[They are neither learned from nor scored until they are settled.]",
                width="stretch",
            )
            if st.button("Settle them", type="primary"):
                st.switch_page("pages/review.py", query_params={"queue": "disagreements"})
    if readers.by_majority or len(project.expert.readings()) > 2:
        key = f"by_majority_{readers.by_majority}"
        st.toggle(
            "Let the majority settle a disagreement",
            readers.by_majority,
            key=key,
            help="A label then needs more than half of those who read it. A tie stays open. "
            "This holds for every question.",
            on_change=lambda: readers.settle_by_majority(st.session_state[key]),
        )


def show_agreement(project: Project) -> None:
    top = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
    top.subheader("Agreement", anchor=False, width="content")
    figures, below = st.container(), st.container(horizontal=True, vertical_alignment="center")
    with_dugong = bool(project.expert.marks) and below.toggle(
        "Set Dugong beside the readers", bool(project.source_names()), width="stretch"
    )
    with figures:
        if with_dugong and not keep_votes_fresh(project):
            return
        found = derived(
            project,
            "agreement",
            project.agreement.key(with_dugong),
            lambda bar: project.agreement.measure(with_dugong=with_dugong, progress=bar),
        )
        if found is None:
            return
        if not found.pairs:
            st.info(
                "Once two readers have labelled the same recordings, their agreement shows here. "
                "Add a reader and assign some, or import a colleague's labels."
            )
            st.page_link("pages/export.py", label="Import labels", query_params={"view": "import"})
            return
        level = top.segmented_control(
            "Agreement on",
            found.levels,
            default=found.levels[0],
            required=True,
            format_func=str.capitalize,
            label_visibility="collapsed",
        )
        _show_table(tables.pair_rows(found, level))
        st.markdown(tables.overall_sentence(found, level))
        st.caption(
            f"Kappa is 1 for perfect agreement, and 0 for what chance gives. {tables.CASES[level]} "
            f"Intervals are over patients. {' '.join(tables.cautions(found, level))}"
        )
    with below.popover("Download", icon=":material/download:"):
        _downloads(project, found)


def _show_table(rows: Sequence[Sequence[str]]) -> None:
    headings, *body = rows
    st.table(
        [dict(zip(headings, map(plain, row), strict=True)) for row in body], border="horizontal"
    )


def _downloads(project: Project, found: Agreement) -> None:
    for label, name, text in (
        ("Kappa of each pair", "agreement.csv", partial(tables.pairs_csv, found)),
        ("Alpha of all readers", "alpha.csv", partial(tables.alpha_csv, found)),
        ("Each reader's labels", "reader_labels.csv", project.agreement.labels_csv),
    ):
        st.download_button(label, text, name, "text/csv", on_click="ignore", width="stretch")
