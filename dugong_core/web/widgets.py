"""Small pieces that most screens use: text, links, JavaScript components and background results."""

import html
import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlencode

import streamlit as st

from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.project.jobs import Job
from dugong_core.web.routes import download_url

POLL_SECONDS = 0.4
T = TypeVar("T")
QUICK_SECONDS = 1.5


def plain(text: object) -> str:
    r"""Return users' text, made to stay text wherever Streamlit reads Markdown.

    >>> print(plain("<b>x</b> *y*"))
    \<b\>x\<\/b\> \*y\*
    """
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))


def review_url(name: str, frame: int = 0) -> str:
    return "/review?" + urlencode({"recording": name, "frame": frame})


def download_link(label: str, path: Path, file_name: str | None = None) -> None:
    """Show a button that streams `path` from disk. `st.download_button` would hold it in memory."""
    url = download_url(path, file_name or path.name)
    st.html(
        f'<a class="dugong-download" href="{url}" download>{html.escape(label)}</a>',
        width="content",
    )


def download_name(project: Project, name: str) -> str:
    """Name a question's file so that it does not meet another's in the folder of downloads."""
    return f"{project.settings.folder_name}-{name}" if len(project.questions) > 1 else name


def empty_state(title: str, advice: str, page: str, action: str) -> NoReturn:
    """End the screen with what is missing, and a link to the screen that supplies it."""
    with st.container(border=True, horizontal_alignment="center", key="empty_state"):
        st.subheader(title, anchor=False, width="content")
        st.markdown(advice, width="content")
        st.page_link(f"pages/{page}.py", label=action, icon=":material/arrow_forward:")
    st.stop()


def job_progress(job: Job | None, key: str) -> bool:
    """Show a running job's bar and Cancel button, or a failed job's error.

    The page reruns when the job ends. Returns whether it is still running.
    """
    if job is None:
        return False
    if job.running:
        _live_bar(job, key)
        return True
    if job.state == "failed":
        st.error(plain(job.error))
    return False


@st.fragment(run_every=POLL_SECONDS)
def _live_bar(job: Job, key: str) -> None:
    if not job.running:
        st.rerun()
    done, total = job.done, job.total
    text = f"{plain(job.step)}: {done:,} of {total:,}" if total else plain(job.step)
    if left := job.seconds_left:
        text += f", about {math.ceil(left / 60):,} min left" if left > 60 else ", under 1 min left"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(min(done / total, 1.0) if total else 0.0, text)
        st.button("Cancel", key=f"cancel_{key}", on_click=job.cancel)


@cache
def component(module: str) -> Any:
    """Return the mounting command for assets/`module`, such as "player/player.js".

    The module's default export is called on every rerun, as `st.components.v2` describes. It
    may import its neighbours, and `loadStyles` from assets/load.js.
    """
    address = f'location.origin + "/dugong/assets/{module}"'
    return st.components.v2.component(
        "dugong_" + module.removesuffix(".js").replace("/", "_"),
        js=f"const loaded = await import({address});\nexport default loaded.default;",
        isolate_styles=False,
    )


def derived(project: Project, name: str, key: object, work: Callable[[Progress], T]) -> T | None:
    """Return what `work` gave for `key`. Until there is that, show its bar or its error."""
    keyed = project.jobs.keyed(name)
    is_new, job = not keyed.is_for(key), keyed.ask(key, work)
    if is_new:
        job.wait(QUICK_SECONDS)
    if job_progress(job, name):
        return None
    if job.state == "done":
        return job.result
    st.button("Try again", key=f"again_{name}", on_click=keyed.stop)
    return None
