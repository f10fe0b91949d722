"""The project's questions on the Project screen: adding, changing and removing them."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project import Project, ProjectSettings
from dugong_core.web import session
from dugong_core.web.widgets import plain

COMES_AND_GOES, WHOLE, SCORE = (
    "It comes and goes",
    "It is true of a whole recording",
    "It is a score",
)
KINDS = {
    COMES_AND_GOES: "Such as a fall. Dugong finds when it starts and stops.",
    WHOLE: "Such as a bicuspid valve. Each recording gets one answer.",
    SCORE: "Such as severity from 0 to 3. The next grade counts as a near miss.",
}
NOTES = "question_notes"
USUAL_GRADES = ("0", "1", "2", "3")


def show_questions(project: Project) -> None:
    questions = project.each_question()
    for note in st.session_state.pop(NOTES, ()):
        st.info(plain(note))
    for each in questions:
        settings = each.settings
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            answers = plain(", ".join(settings.classes))
            about = f":small[:gray[{settings.kind.capitalize()}: {answers}]]"
            st.markdown(f"**{plain(settings.name)}**  \n{about}", width="stretch")
            if st.button("Change", key=f"change_question_{each.question_id}"):
                _change(each)
    for number, settings in project.all_settings.items():
        if settings.removed:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.caption(f"{plain(settings.name)} was removed.", width="stretch")
                if st.button("Bring it back", key=f"restore_question_{number}"):
                    _carry_out(project, partial(project.define_question, settings.name))
    if st.button("Add a question", icon=":material/add:"):
        _add(project)
    if len(questions) == 1:
        st.caption("Findings that can show at the same time each need a question of their own.")


@st.dialog("Add a question", width="medium")
def _add(project: Project) -> None:
    name = st.text_input("What do you want to label?", placeholder="B-lines")
    classes, ordered, whole = _ask_kind_and_classes(None)

    def add() -> None:
        # A finding that the user named when making the project is theirs, even if still unused.
        keep_first = project.settings.classes != ProjectSettings.classes
        if keep_first or len(project.all_settings) > 1:
            project.question_editor.require_free(name)
        added = project.define_question(
            name, classes or None, ordered=ordered, whole=whole, keep_first=keep_first
        )
        session.choose_question(added.question_id)

    if st.button("Add it", type="primary"):
        _carry_out(project, add)


@st.dialog("Change the question", width="medium")
def _change(project: Project) -> None:
    settings, editor = project.settings, project.question_editor
    name = st.text_input("Its name", settings.name)
    classes, ordered, whole = _ask_kind_and_classes(settings)

    def save() -> None:
        editor.require_free(name, project.question_id)
        project.name_classes(classes)
        if name.strip() != settings.name:
            editor.rename(project.question_id, name)
        if (ordered, whole) != (settings.ordered, settings.whole):
            project.define_question(project.settings.name, ordered=ordered, whole=whole)

    def remove() -> None:
        shown = session.current_project()
        editor.remove(project.question_id)
        if shown is project:
            session.choose_question(project.each_question()[0].question_id)

    with st.container(horizontal=True):
        is_saved = st.button("Save", type="primary")
        is_removed = len(project.questions) > 1 and st.button(
            "Remove the question", help="Its sources and labels are kept, so you can bring it back."
        )
    if is_saved or is_removed:
        _carry_out(project, save if is_saved else remove)


def _ask_kind_and_classes(old: ProjectSettings | None) -> tuple[list[str], bool, bool]:
    """Return the classes, which may be none, and whether the question is ordered and whole."""
    was = SCORE if old and old.ordered else WHOLE if old and old.whole else COMES_AND_GOES
    kind = st.radio("What kind is it?", KINDS, list(KINDS).index(was), captions=[*KINDS.values()])
    ordered, whole = kind == SCORE, kind == WHOLE
    if ordered:
        whole = st.checkbox("One grade for each whole recording", old.whole if old else True)
    if old:
        first = "lowest grade" if ordered else "background"
        text = st.text_area(
            f"Its answers: one name a line, the {first} first",
            "\n".join(old.classes),
            key=f"classes_{old.question_id}",
            help="A new name on the same line keeps that line's labels. A new last line adds an "
            "answer, and resets the prior.",
        )
    elif ordered:
        text = st.text_area("Its grades: one a line, the lowest first", "\n".join(USUAL_GRADES))
    else:
        text = st.text_area(
            "Its answers, if there are more than yes and no",
            placeholder="One a line, with the one that means “nothing” first",
        )
    return [line.strip() for line in text.splitlines() if line.strip()], ordered, whole


def _carry_out(project: Project, action: Callable[[], object]) -> None:
    """Redraw the screen, with no dialog, once the action has worked, or else say why it did not."""
    try:
        action()
    except DugongError as error:
        st.error(plain(error))
    else:
        st.session_state[NOTES] = project.catalog.suggest_roles()
        st.rerun()
