"""A result that a screen computes in the background, and again whenever its inputs change."""

from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

import streamlit as st

from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.project.jobs import Job
from dugong_core.web.widgets import job_progress

T = TypeVar("T")
QUICK_SECONDS = 1.5
_keys: WeakKeyDictionary[Job, object] = WeakKeyDictionary()


def is_started(project: Project, name: str, key: object) -> bool:
    job = project.jobs.get(name)
    return job is not None and _keys.get(job) == key


def derived(project: Project, name: str, key: object, work: Callable[[Progress], T]) -> T | None:
    """Return what `work` gave for `key`. Until there is that, show its bar or its error."""
    job = project.jobs.get(name)
    if job is not None and not is_started(project, name, key):
        job.cancel()
        job.wait(QUICK_SECONDS)
    if job is None or not (job.running or is_started(project, name, key)):
        job = project.jobs.start(name, work)
        _keys[job] = key
        job.wait(QUICK_SECONDS)
    if job_progress(job, name):
        return None
    if job.state == "done" and is_started(project, name, key):
        return job.result
    st.button("Try again", key=f"again_{name}", on_click=project.jobs.forget, args=(name,))
    return None
