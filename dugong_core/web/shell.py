"""What surrounds every screen: styles, the first start, the question of trust, and errors."""

import logging
from functools import partial
from html import escape
from itertools import zip_longest
from pathlib import Path

import streamlit as st

from dugong_core.errors import DugongError, explain, is_expected
from dugong_core.files import ASSETS
from dugong_core.progress import Progress
from dugong_core.project import Project, user
from dugong_core.web import session
from dugong_core.web.chooser import choose_project
from dugong_core.web.folders import show_browser
from dugong_core.web.widgets import job_progress, plain

_TRIM_EVERY_SECONDS = 300  # As text, Streamlit would load pandas to read it.
_SCRIPT = '<script>import(location.origin + "/dugong/assets/shell.js");</script>'
_OFFLINE = (
    '<p class="dugong-offline">Dugong has stopped. Start it again, and this page will carry on. '
    "Labels that you set meanwhile are kept in this browser.</p>"
)


def show(page: st.Page) -> None:
    """Run `page`, once there is a project that it may work on."""
    st.set_page_config(page_icon=ASSETS / "icon.svg", layout="wide")
    st.logo(ASSETS / "logo.svg", size="large")
    st.html(ASSETS / "app.css")
    frame = st.container(key="shell")
    frame.html(_OFFLINE + _SCRIPT, unsafe_allow_javascript=True)
    try:
        folder = session.follow_address()
        name = _distinct_name(folder)
        st.set_page_config(f"{page.title} · {name} · Dugong")
        frame.html(f'<p class="dugong-project" title="{escape(str(folder))}">{escape(name)}</p>')
        ready = _demo_is_ready(folder) and _may_run(session.follow_question())
    except session.QuestionGoneError as error:
        _offer_other_questions(error)
        return
    except DugongError as error:
        show_error(error)
        ready = False
    show_browser()
    if not ready:
        choose_project()
        return
    frame.html(_switch(session.current_project()))
    _trim_cache(folder)
    try:
        page.run()
    except (DugongError, OSError) as error:
        show_error(error)


def show_error(error: Exception) -> bool:
    """Show `error` as a sentence, in place of Streamlit's traceback."""
    if not is_expected(error):
        logging.getLogger(__name__).error("A screen failed", exc_info=error)
    st.error(plain(explain(error)))
    return True


def _switch(project: Project) -> str:
    """Return the switch between questions, which assets/shell.js makes work. One needs none."""
    ids = project.question_ids
    options = "".join(
        f'<option value="{number}"{" selected" * (number == project.question_id)}>'
        f"{escape(name)}</option>"
        for name, number in ids.items()
    )
    select = f'<select aria-label="Question" autocomplete="off">{options}</select>'
    return (
        f'<label class="dugong-question">Question {select}</label>' if len(ids) > 1 else "<i></i>"
    )


def _offer_other_questions(error: session.QuestionGoneError) -> None:
    st.warning(f"{error} You can bring it back on the Project screen.")
    for name, number in error.project.question_ids.items():
        st.button(f"Go to {plain(name)}", on_click=session.choose_question, args=(number,))


def _distinct_name(folder: Path) -> str:
    """Return the folder's name, with what tells its path from a recent namesake's."""
    for other in user.recent_projects():
        if other != folder and other.name == folder.name and Project.exists(other):
            pairs = zip_longest(reversed(folder.parts), reversed(other.parts))
            differing = next(own for own, theirs in pairs if own != theirs)
            return f"{folder.name} ({differing})"
    return folder.name


@st.cache_resource(ttl=_TRIM_EVERY_SECONDS, show_spinner=False)
def _trim_cache(folder: Path) -> None:
    """Trim the cache now and then, since playback copies pile up while the app is in use."""
    project = session.current_project()
    project.jobs.start("trim", lambda progress: project.trim_cache())


def _demo_is_ready(folder: Path) -> bool:
    """Generate the demo that `folder` is meant for, if it is meant for one that is not there."""
    if Project.exists(folder) or folder.parent != session.demo_folder().parent:
        return True
    kind = folder.name.removesuffix("-demo")
    start = partial(session.server_jobs.start, kind, partial(_write_demo, folder, kind))
    job = session.server_jobs.get(kind)
    if job is None or job.state == "done":
        job = start()
    st.title("Welcome to Dugong", anchor=False)
    st.write("The demo's recordings are generated, not real. Making them happens only once.")
    if not job_progress(job, "demo") and st.button("Generate the demo", type="primary"):
        start()
        st.rerun()
    return False


def _write_demo(folder: Path, kind: str, progress: Progress) -> None:
    from dugong_core.demo import write_demo

    write_demo(folder, kind, progress=progress)


def _may_run(project: Project) -> bool:
    if project.is_trusted:
        return True
    st.title("Do you trust this project?", anchor=False)
    st.write(
        f"**{plain(project.folder)}** was made elsewhere, or has been moved. Its sources are "
        "Python programs: once run, they can read and change any of your files. "
        "None has been run yet."
    )
    for path in sorted(project.sources_folder.rglob("*.py")):
        with st.expander(plain(path.relative_to(project.folder))):
            st.code(path.read_text(encoding="utf-8", errors="replace"))
    st.button("Trust it and run its sources", type="primary", on_click=project.trust)
    return False
