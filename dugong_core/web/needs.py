"""What a screen needs before it can show anything, and what it shows until then."""

from functools import partial

import streamlit as st

from dugong_core.progress import Progress
from dugong_core.project import Project, user
from dugong_core.project.jobs import Job
from dugong_core.web.widgets import empty_state, job_progress, plain

SOURCES_JOB = "sources"
QUICK_SECONDS = 0.7


def need_recordings(project: Project) -> None:
    if not project.recordings:
        empty_state(
            "No recordings yet",
            "Start with a folder of videos, cine loops, sensor traces or notes.",
            "recordings",
            "Add recordings",
        )


def need_votes(project: Project, *, sources: bool = True) -> None:
    """End the screen unless the votes are up to date. `sources=False` accepts having none.

    It takes one fixed place on the page, so components below it are not remounted.
    """
    with st.container(key="needs"):
        need_recordings(project)
        if not keep_votes_fresh(project):
            st.stop()
        show_failures(project)
        if sources and not project.source_names():
            empty_state(
                "No sources yet",
                "A source is a rough rule that votes on frames. Labels come from their votes.",
                "sources",
                "Write a source",
            )


def run_sources(project: Project) -> Job:
    return project.jobs.start(SOURCES_JOB, partial(_run, project))


def keep_votes_fresh(project: Project) -> bool:
    """Run what is stale in the background, with a bar. Returns whether the votes are fresh."""
    job = project.jobs.get(SOURCES_JOB)
    if not (job and job.running and project.jobs.is_own(job)):
        if not project.run_state().stale:
            return True
        if job is None or job.state in ("done", "running"):
            job = run_sources(project)
            job.wait(QUICK_SECONDS)
    if job_progress(job, SOURCES_JOB):
        return False
    if not project.run_state().stale:
        return True
    st.info("The sources and measurements have not been run on every recording.")
    if st.button("Run the sources" if project.source_names() else "Measure them", type="primary"):
        run_sources(project)
        st.rerun()
    return False


def show_failures(project: Project) -> None:
    """Name the sources that failed, since they have no say in the labels."""
    state, failures = project.run_state(), project.source_files.failures()
    if state.unmeasured and not failures:
        st.warning(plain(state.unmeasured_notice))
    if failures:
        more = f" ({len(failures) - 1:,} more on the Sources screen)" if len(failures) > 1 else ""
        st.warning(f"**Left out of the labels until it is fixed:** {plain(failures[0])}{more}")


def _run(project: Project, progress: Progress) -> None:
    project.run(progress=progress, scheduler=user.scheduler(), skip_failed=True)
