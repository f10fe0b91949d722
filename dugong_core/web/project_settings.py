"""The parts of the Project screen."""

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.features.encoder import SUGGESTED_ENCODER
from dugong_core.project import Project, cache, user
from dugong_core.project.next_step import (
    ADD_RECORDINGS,
    NAME_THE_PATIENTS,
    WRITE_A_RULE,
    NextStep,
    Place,
    Stage,
    next_step,
)
from dugong_core.web.folders import browse_button
from dugong_core.web.needs import SOURCES_JOB, keep_votes_fresh, show_failures
from dugong_core.web.questions import show_questions
from dugong_core.web.recordings.patients import pattern_on_offer
from dugong_core.web.widgets import plain
from dugong_core.wording import count
from dugong_core.workers.cluster import count_threads

PLACES: dict[Place, tuple[str, dict[str, str]]] = {
    "recordings": ("recordings", {}),
    "sources": ("sources", {}),
    "teaching queue": ("review", {"queue": "teaching"}),
    "curve": ("evaluate", {"view": "curve"}),
    "random queue": ("review", {"queue": "random"}),
    "results": ("results", {}),
}
"""Each place's page and query."""
STAGES: dict[Stage, tuple[Place, str, str]] = {
    "recordings": ("recordings", "1. Add recordings", "Videos, traces or notes"),
    "rules": ("sources", "2. Write rough rules", "With or without Python"),
    "teach": ("teaching queue", "3. Teach", "Label what helps the most"),
    "check": ("curve", "4. Check", "How good are the labels?"),
    "results": ("results", "5. Take the results", "Figures, labels and a model"),
}


def show_standing(project: Project) -> None:
    """Show what the labels say so far, the next step, and where that lies in the loop."""
    with st.container():
        step = _step_after_running(project)
        if step and pattern_on_offer(project):
            step = NAME_THE_PATIENTS
        if step:
            _next_step(step)
    _stages(project, step.stage if step else None)


def _step_after_running(project: Project) -> NextStep | None:
    """Run the sources and show their totals. There is no next step while they are running."""
    if not project.recordings:
        return ADD_RECORDINGS
    if not (project.is_started or project.settings.encoder):
        return WRITE_A_RULE
    if not keep_votes_fresh(project):
        return None
    show_failures(project)
    if not (project.votes().names or project.expert.marks):
        return WRITE_A_RULE
    _totals(project)
    curve = project.evaluation.drawn_curve
    return next_step(project.dataset(), project.labels(), curve.advice if curve else None)


def _totals(project: Project) -> None:
    found, settings = project.exchange.totals(), project.settings
    findings = " or ".join(f"**{plain(name)}**" for name in settings.classes[1:])
    if settings.ordered:
        findings = f"**{plain(settings.name)}** above {plain(settings.classes[0])}"
    episodes, share = count(found.episodes, "episode"), found.finding_frames / found.frames
    when = "" if settings.whole else f": {episodes}, {share:.1%} of the time"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"The labels show {findings} in **{found.positive:,} of "
            f"{count(found.recordings, 'recording')}**{when}.  \n"
            f":small[{project.exchange.how_labelled()}]",
            width="stretch",
        )
        action = "Watch the votes" if project.votes().names else "Watch the labels"
        if st.button(action, icon=":material/play_arrow:"):
            st.switch_page("pages/review.py")


def _next_step(step: NextStep) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="next_step"):
        st.markdown("**Next step**", width="content")
        _link(step.place, f"**{step.action}**")
        st.markdown(plain(step.why), width="stretch")


def _stages(project: Project, current: Stage | None) -> None:
    recordings, sources = len(project.recordings), len(project.source_names())
    marks = project.expert.marks
    reviewed = sum(each.name in marks for each in project.recordings)
    done = {
        "recordings": recordings and count(recordings, "recording"),
        "rules": sources and count(sources, "source"),
        "teach": reviewed and f"{count(reviewed, 'recording')} labelled",
    }
    columns = st.container(key="steps").columns(len(STAGES))
    for column, (stage, (place, title, hint)) in zip(columns, STAGES.items(), strict=True):
        key = "current_stage" if stage == current else None
        with column.container(border=True, gap=None, height="stretch", key=key):
            _link(place, f"**{title}**")
            tick = "" if stage == current else ":green[✓] "
            st.caption(f"{tick}{done[stage]}" if done.get(stage) else hint)


def _link(place: Place, label: str) -> None:
    page, query = PLACES[place]
    st.page_link(f"pages/{page}.py", label=label, query_params=query)


def show_settings(project: Project) -> None:
    questions, encoder, storage, cluster = st.tabs(
        ["Questions", "Encoder", "Storage", "Cluster"], key="settings", on_change="rerun"
    )
    with questions:
        show_questions(project)
    if encoder.open:
        with encoder:
            _encoder(project)
    if storage.open:
        with storage:
            _storage(project)
    if cluster.open:
        with cluster:
            _cluster(project)


def _encoder(project: Project) -> None:
    if (
        not any(each.kind == "video" for each in project.recordings)
        and not project.settings.encoder
    ):
        st.caption("A pretrained encoder looks at pictures, and this project has no video.")
        return
    if chosen := project.settings.encoder:
        st.markdown(f"Dugong also learns from what **{plain(chosen)}** sees in your pictures.")
        if cost := project.measuring.encoder_cost():
            st.caption(plain(cost))
        st.button("Turn the encoder off", on_click=_use_encoder, args=(project, ""))
        return
    st.markdown(
        "A pretrained picture model can help Dugong learn from your labels where a finding is a "
        "matter of texture, as in ultrasound. Try without it first."
    )
    st.session_state.setdefault("encoder_name", SUGGESTED_ENCODER)
    name = st.text_input("Its name on Hugging Face, or its folder", key="encoder_name").strip()
    browse_button("encoder_name", in_form=False)
    if not name:
        return
    if cost := project.measuring.encoder_cost(name):
        st.markdown(f"{plain(cost)} The other screens wait for it.")
        st.caption("A model that is given by name is downloaded. Your pictures are sent nowhere.")
    st.button("Use this encoder", on_click=_use_encoder, args=(project, name))


def _use_encoder(project: Project, name: str) -> None:
    project.update_settings(encoder=name)
    if job := project.jobs.get(SOURCES_JOB):  # It may be encoding, or have failed to.
        job.cancel()
        job.wait()
        project.jobs.forget(SOURCES_JOB)


def _storage(project: Project) -> None:
    st.markdown(f"The project is in {plain(project.folder)}")
    st.number_input(
        "Largest size of the cache, in GB",
        min_value=0.001,
        value=max(float(project.settings.cache_limit_gb), 0.001),
        step=5.0,
        format="%g",
        key="cache_limit",
        on_change=lambda: project.update_settings(cache_limit_gb=st.session_state.cache_limit),
    )
    st.button(
        f"Clear the cache ({cache.size(project.cache) / 1e6:,.0f} MB)",
        help="No work is lost. Votes, features and playback copies are made again when needed.",
        on_click=cache.clear,
        args=(project.cache,),
    )


def _cluster(project: Project) -> None:
    with st.form("cluster", border=False):
        address = st.text_input(
            "Address of a Dask scheduler",
            user.scheduler() or "",
            placeholder="Leave empty to work on this computer",
        ).strip()
        if st.form_submit_button("Check and save"):
            _use_cluster(address)
            project.jobs.forget(SOURCES_JOB)  # It may have failed for want of the old cluster.
    st.caption(
        "Adding recordings, running sources and predicting then happen on that cluster. Its "
        "workers must see your files under the same paths. Use only a cluster that you trust."
    )


def _use_cluster(address: str) -> None:
    """Save a cluster's address if it answers. One that does not would stop every screen's work."""
    try:
        with st.spinner("Calling the scheduler"):
            threads = count_threads(address) if address else 0
    except DugongError as error:
        st.error(f"{plain(error)} The address was not saved.")
        return
    user.set_scheduler(address)
    if not address:
        st.success("Dugong works on this computer.")
    elif threads:
        st.success(f"Connected. The cluster runs {count(threads, 'task')} at a time.")
    else:
        st.warning("Connected, but the cluster has no workers yet. Work will wait for the first.")
