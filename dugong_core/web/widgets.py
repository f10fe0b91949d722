"""Small pieces that most screens use."""

import html
import math
import re
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlencode

import streamlit as st

from dugong_core.project.jobs import Job
from dugong_core.web.routes import download_url

POLL_SECONDS = 0.4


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
