"""Choosing a network, and starting to train it."""

from dataclasses import replace

import streamlit as st

from dugong_core.end_model.settings import PRETRAINED_ENCODERS, Settings
from dugong_core.project import Project
from dugong_core.wording import count

JOB = "train"
OWN, OTHER = "", "other"
NETWORKS = {
    OWN: ("Small", "No download"),
    PRETRAINED_ENCODERS[0]: ("DINOv2", "Pretrained, 88 MB"),
    PRETRAINED_ENCODERS[1]: ("ResNet-50", "Pretrained, 102 MB"),
    OTHER: ("Other", "Name or folder"),
}
ANSWERS = {"frames": "Each frame", "recordings": "Each whole recording"}


def start(project: Project, settings: Settings) -> None:
    project.training.curves = ()
    project.jobs.start(JOB, lambda progress: project.training.train(settings, progress=progress))
    st.rerun()


def training_form(project: Project) -> None:
    training = project.training
    recordings, trained, unfinished = training.recordings(), training.trained, training.unfinished
    last = unfinished or (trained.settings if trained else training.default_settings())
    is_video = training.usable()[0].kind == "video"
    encoder = _choose_encoder(last.encoder) if is_video else None
    settings = _more_settings(
        replace(last, encoder=encoder or None), own=is_video and encoder is None
    )

    label = "Train again" if trained else "Train a model"
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if st.button(
            "Resume training" if training.would_resume(settings) else label,
            type="primary" if not trained or training.is_stale else "secondary",
            disabled=encoder == "",
        ):
            start(project, settings)
        st.caption(_what_it_learns_from(project, len(recordings)))


def _choose_encoder(last: str | None) -> str | None:
    """Return none for Dugong's own network, and "" while the user has yet to name another."""
    known = (last or OWN) if (last or OWN) in NETWORKS else OTHER
    choice = st.radio(
        "Network",
        list(NETWORKS),
        list(NETWORKS).index(known),
        format_func=lambda name: NETWORKS[name][0],
        captions=[caption for _, caption in NETWORKS.values()],
        horizontal=True,
        help="A pretrained network already knows everyday scenes, and often does better on a few "
        "dozen videos. It is fetched once from Hugging Face; none of your data is sent. Its first "
        "pass over your videos is slow without a GPU, and training again then takes seconds.",
    )
    if choice != OTHER:
        return choice or None
    name = st.text_input("Its name on Hugging Face, or its folder", last if known == OTHER else "")
    return (name or "").strip().strip("\"'")


def _more_settings(settings: Settings, *, own: bool) -> Settings:
    with st.expander("More settings"):
        loss = st.radio(
            "Give one answer for",
            list(ANSWERS),
            list(ANSWERS).index(settings.loss),
            format_func=ANSWERS.__getitem__,
            horizontal=True,
            help="Whole recordings suit a finding that is always there, like a valve's shape.",
        )
        with st.container(horizontal=True):
            passes = st.number_input(
                "Most passes over the data", 1, value=settings.passes, placeholder="Automatic"
            )
            seed = st.number_input(
                "Random seed",
                0,
                2**32 - 1,
                settings.seed,
                help="The same seed gives the same model.",
            )
            settings = replace(settings, loss=loss, passes=passes, seed=seed)  # type: ignore[arg-type]
            if not own:
                return settings
            size = st.number_input(
                "Picture size (pixels)",
                32,
                512,
                settings.picture_size,
                32,
                help="Raise it for a very small finding. Twice the size takes four times as long.",
            )
        mirror = st.checkbox(
            "Left and right do not matter: also train on mirror images", settings.mirror
        )
    return replace(settings, picture_size=size, mirror=mirror)


def _what_it_learns_from(project: Project, recordings: int) -> str:
    whose = "the labels" if project.source_names() else "your expert labels"
    sentences = [f"Learns from {whose} of {count(recordings, 'recording')}."]
    if tests := len(project.dataset().test().recordings):
        sentences.append(f"It never sees the {count(tests, 'recording')} of test patients.")
    if others := len(project.recordings) - recordings - tests:
        sentences.append(f"It leaves out {count(others, 'recording')} of another kind.")
    return " ".join(sentences)
