"""A result that a screen computes in the background, and again whenever its inputs change."""

from collections.abc import Callable
from typing import TypeVar

import streamlit as st

from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.web.widgets import job_progress

T = TypeVar("T")
QUICK_SECONDS = 1.5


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
