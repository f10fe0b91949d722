"""The settings on the Project screen."""

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.features.encoder import SUGGESTED_ENCODER
from dugong_core.project import Project, cache, user
from dugong_core.web.folders import browse_button
from dugong_core.web.needs import SOURCES_JOB
from dugong_core.web.questions import show_questions
from dugong_core.web.widgets import plain
from dugong_core.wording import count
from dugong_core.workers.cluster import count_threads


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
