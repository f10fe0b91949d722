"""The parts of the Project screen."""

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.features.encoder import SUGGESTED_ENCODER
from dugong_core.project import Project, cache, user
from dugong_core.web.needs import SOURCES_JOB, keep_votes_fresh, show_failures
from dugong_core.web.questions import show_questions
from dugong_core.web.widgets import plain
from dugong_core.wording import count
from dugong_core.workers.cluster import count_threads

STEPS = (
    ("recordings", "1. Add recordings", "Videos, traces or notes"),
    ("sources", "2. Write rough rules", "With or without Python"),
    ("review", "3. Watch and correct", "Nothing reviewed yet"),
    ("prior", "4. Say how common it is", "Estimated from the votes"),
    ("evaluate", "5. Check the labels", "Against expert labels"),
    ("results", "6. See the results", "Figures for a paper"),
    ("export", "7. Take the labels", "Or train a model on them"),
)


def show_results(project: Project) -> None:
    with st.container():
        has_work = project.source_names() or project.expert.marks or project.settings.encoder
        if not (project.recordings and has_work and keep_votes_fresh(project)):
            return
        show_failures(project)
        if not (project.votes().names or project.expert.marks):
            return
        found = project.exchange.totals()
        settings = project.settings
        findings = " or ".join(f"**{plain(name)}**" for name in settings.classes[1:])
        if settings.ordered:
            findings = f"**{plain(settings.name)}** above {plain(settings.classes[0])}"
        episodes, share = count(found.episodes, "episode"), found.finding_frames / found.frames
        when = "" if settings.whole else f": {episodes}, {share:.1%} of the time"
        with st.container(horizontal=True, vertical_alignment="center", key="results"):
            st.markdown(
                f"The labels show {findings} in **{found.positive:,} of "
                f"{count(found.recordings, 'recording')}**{when}.  \n"
                f":small[{project.exchange.how_labelled()}]",
                width="stretch",
            )
            action = "Watch the votes" if project.votes().names else "Watch the labels"
            if st.button(action, type="primary", icon=":material/play_arrow:"):
                st.switch_page("pages/review.py")


def show_steps(project: Project) -> None:
    recordings, sources = len(project.recordings), len(project.source_names())
    marks = project.expert.marks
    reviewed = sum(each.name in marks for each in project.recordings)
    done = {
        "recordings": recordings and count(recordings, "recording"),
        "sources": sources and count(sources, "source"),
        "review": reviewed and f"{reviewed:,} with expert labels",
        "prior": project.settings.prior and "Your own prior",
    }
    columns = st.container(key="steps").columns(len(STEPS))
    for column, (page, action, hint) in zip(columns, STEPS, strict=True):
        with column.container(border=True, gap=None, height="stretch"):
            st.page_link(f"pages/{page}.py", label=f"**{action}**")
            st.caption(f":green[✓] {done[page]}" if done.get(page) else hint)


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
    name = st.text_input("Its name on Hugging Face, or its folder", SUGGESTED_ENCODER).strip()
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
