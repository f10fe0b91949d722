"""The Train screen: starting a run, following it, and what to do with the model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from dugong_core.end_model import Round
from dugong_core.end_model.report import MODEL_NAMES
from dugong_core.end_model.settings import (
    PRETRAINED_ENCODERS,
    Loss,
    ModelChoice,
    Settings,
    models_for,
)
from dugong_core.evaluation.figures import TABLE_STYLE, html_table
from dugong_core.evaluation.summary import Rows
from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.project.model_copy import ModelCopy
from dugong_core.project.training import Trained
from dugong_core.recordings.recording import Kind, duration_text
from dugong_core.web.folders import browse_button
from dugong_core.web.widgets import download_link, job_progress
from dugong_core.wording import count

TRAINING_JOB = "train"
OWN, OTHER = "", "other"
NETWORKS = {
    OWN: ("Small", "No download"),
    PRETRAINED_ENCODERS[0]: ("DINOv2", "Pretrained, 88 MB"),
    PRETRAINED_ENCODERS[1]: ("ResNet-50", "Pretrained, 102 MB"),
    OTHER: ("Other", "Name or folder"),
}
MODELS: dict[ModelChoice, tuple[str, str]] = {
    "best": ("The better one", "Tries both"),
    "quick": ("Quick", "Takes seconds"),
    "network": ("Network", "Takes minutes or more"),
}
ANSWERS: dict[Loss, str] = {"frames": "Each frame", "recordings": "Each whole recording"}
AGAINST = {"expert_labels": "Your expert labels", "all_labels": "All the project's labels"}
MEASURES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "PPV",
    "f1": "F1",
}
COPY_JOB = "copy_model"
CURVE_SECONDS = 1.5


def start(project: Project, settings: Settings) -> None:
    def train(progress: Progress) -> None:
        project.training.train(settings, progress=progress)
        project.end_model_review.answer_all()

    project.training.curves = ()
    project.jobs.start(project.own_name(TRAINING_JOB), train)
    st.rerun()


def training_form(project: Project) -> None:
    training = project.training
    recordings, trained, unfinished = training.recordings(), training.trained, training.unfinished
    last = unfinished or (trained.settings if trained else training.default_settings())
    top = st.container(horizontal=True, vertical_alignment="center", wrap=False)
    with st.expander("More settings"):
        settings = _more_settings(last, training.usable()[0].kind)

    label = "Train again" if trained else "Train a model"
    if top.button(
        "Resume training" if training.would_resume(settings) else label,
        type="primary" if not trained or training.is_stale else "secondary",
        disabled=settings.encoder == "",
    ):
        start(project, settings)
    top.caption(_what_it_learns_from(project, len(recordings)))


def _more_settings(settings: Settings, kind: Kind) -> Settings:
    """Ask only for what the chosen model, on this kind of recording, has a use for."""
    if kind != "note":
        model = st.radio(
            "Model",
            list(MODELS),
            list(MODELS).index(settings.model),
            format_func=lambda name: MODELS[name][0],
            captions=[caption for _, caption in MODELS.values()],
            horizontal=True,
        )
        settings = replace(settings, model=model)
    loss = st.radio(
        "Give one answer for",
        list(ANSWERS),
        list(ANSWERS).index(settings.loss),
        format_func=ANSWERS.__getitem__,
        horizontal=True,
        help="Whole recordings suit a finding that is always there, like a valve's shape.",
    )
    if settings.model == "quick":
        return replace(settings, loss=loss, encoder=None, scanned_only=True)
    encoder = _choose_encoder(settings.encoder) if kind == "video" else None
    with st.container(horizontal=True):
        passes = st.number_input(
            "Most passes over the data", 1, value=settings.passes, placeholder="Automatic"
        )
        same = "The same seed gives the same model."
        seed = st.number_input("Random seed", 0, 2**32 - 1, settings.seed, help=same)
    settings = replace(settings, loss=loss, encoder=encoder, passes=passes, seed=seed)
    if kind == "video" and encoder is None:
        settings = _picture_settings(settings)
    if kind == "video" and settings.model == "best" and "quick" not in models_for(kind, settings):
        st.caption("With these settings, only the network is trained.")
    return settings


def _picture_settings(settings: Settings) -> Settings:
    cost = "Raise it for a very small finding. Twice the size takes four times as long."
    size = st.number_input("Picture size (pixels)", 32, 512, settings.picture_size, 32, help=cost)
    mirror = st.checkbox(
        "Left and right do not matter: also train on mirror images", settings.mirror
    )
    scanned_only = st.checkbox(
        "In ultrasound, hide captions and all else outside the scanned area", settings.scanned_only
    )
    return replace(settings, picture_size=size, mirror=mirror, scanned_only=scanned_only)


def _choose_encoder(last: str | None) -> str | None:
    """Return none for Dugong's own network, and "" while the user has yet to name another."""
    known = (last or OWN) if (last or OWN) in NETWORKS else OTHER
    choice = st.radio(
        "Kind of network",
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
    st.session_state.setdefault("own_encoder", last if known == OTHER else "")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Its name on Hugging Face, or its folder", key="own_encoder")
        browse_button("own_encoder", in_form=False)
    return (name or "").strip().strip("\"'")


def _what_it_learns_from(project: Project, recordings: int) -> str:
    has_basis = project.source_names() or project.model().learner_.inputs
    whose = "the labels" if has_basis else "your expert labels"
    sentences = [f"Learns from {whose} of {count(recordings, 'recording')}."]
    if tests := len(project.dataset().test().recordings):
        sentences.append(f"It never sees the {count(tests, 'recording')} of test patients.")
    if others := len(project.recordings) - recordings - tests:
        sentences.append(f"It leaves out {count(others, 'recording')} of another kind.")
    return " ".join(sentences)


def follow_run(project: Project) -> None:
    """Show the run under way, and its quick model once there is one."""
    trained = project.training.trained
    if trained and trained.is_choosing and not project.training.is_stale:
        st.success(
            "**A quick model is ready to use.** The network is still training, and will replace "
            "it if it does better."
        )
        _show_use(project, trained)
    _live_curves(project, trained)


@st.fragment(run_every=CURVE_SECONDS)
def _live_curves(project: Project, shown: Trained | None) -> None:
    if project.training.trained != shown:
        st.rerun()
    st.caption("You can leave this screen, or close the tab. After Cancel, training can resume.")
    if curves := project.training.curves:
        _show_curves(curves)


def show_model(project: Project, trained: Trained) -> None:
    if project.training.is_stale:
        st.warning("**This model is older than the labels.** Train again to bring it up to date.")
    else:
        learned = (
            f"{count(len(trained.recordings), 'recording')} in {duration_text(trained.seconds)}"
        )
        whole = " It answers once for each recording." * (trained.settings.loss == "recordings")
        st.success(f"**The model is ready.** {_which(trained)} It learned from {learned}.{whole}")
    _show_use(project, trained)
    if trained.history:
        with st.expander("How the network's training went"):
            _show_curves(trained.history, trained.kept_round)


def _which(trained: Trained) -> str:
    """Say which kind of model this is, and why."""
    name = MODEL_NAMES[trained.kind]
    if trained.is_choosing:
        return f"It is {name}, since the network's training was cut short."
    if not trained.trial:
        return f"It is {name}."
    (other,) = MODEL_NAMES.keys() - {trained.kind}
    losses = trained.trial["losses"]
    how = "better than" if losses[trained.kind] < losses[other] else "about as well as"
    return f"It is {name}, which did {how} {MODEL_NAMES[other]} on data that neither had seen."


def _show_use(project: Project, trained: Trained) -> None:
    _show_scores(trained.left_out, trained.settings.loss)
    _offer_checks()
    _offer_download(project)
    _offer_answers(project, trained)  # Last, since its bar comes and goes.


def _show_scores(left_out: Mapping[str, Any], loss: Loss) -> None:
    """Show the scores on left-out dev patients, of which an older model has none."""
    scored = {title: left_out[key] for key, title in AGAINST.items() if left_out.get(key)}
    if not scored:
        return
    rows: Rows = [["Against", "Patients", *MEASURES.values()]]
    for title, own in scored.items():
        shares = ["–" if own[name] is None else f"{own[name]:.0%}" for name in MEASURES]
        rows.append([title, f"{own['patients']:,}", *shares])
    whom = "patients" if left_out["unit"] == "patients" else "stretches of your one patient"
    st.markdown(f"**On {whom} that it had not learned from**, counting {loss}")
    st.html(f"<div><style>{TABLE_STYLE}</style>{html_table(rows)}</div>")
    st.caption(
        "Sensitivity is the share of the findings that it finds, and PPV the share of its findings "
        "that are real. The project's labels can be wrong themselves. These patients also helped "
        "to tune the model, so the scores to report are the test patients'."
    )


def _offer_checks() -> None:
    arrow = ":material/arrow_forward:"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link(
            "pages/review.py",
            label="See where it differs from the labels",
            icon=arrow,
            query_params={"queue": "end_model"},
            help="In Review, H also shows where it looks.",
        )
        st.page_link("pages/evaluate.py", label="Score it on the test patients", icon=arrow)


def _offer_answers(project: Project, trained: Trained) -> None:
    review = project.end_model_review
    is_answering = job_progress(review.job, "answers")
    if not (is_answering or trained.is_choosing) and (waiting := project.training.unanswered()):
        label = f"Add its answers for {count(len(waiting), 'recording')} to Review"
        st.button(label, on_click=review.answer_all)


def _offer_download(project: Project) -> None:
    with_models = [each for each in project.each_question() if each.training.trained]
    job = project.own_name(COPY_JOB)
    if job_progress(project.jobs.get(job), COPY_JOB):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        place, label = st.container(width="content"), f"One file for all {len(with_models)} models"
        together = len(with_models) > 1 and st.checkbox(label, help="One for each question.")
    copy = ModelCopy.of(*with_models) if together else ModelCopy.of(project)
    with place:
        if copy.path.exists():
            is_one_of_several = len(project.questions) > 1 and not together
            name = project.name + f" {project.settings.folder_name}" * is_one_of_several
            download_link("Download the model", copy.path, f"{name}.dugong")
        else:

            def prepare() -> None:
                project.jobs.start(job, copy.make)

            st.button(
                "Prepare the model's file",
                help="To use it elsewhere. This takes seconds.",
                on_click=prepare,
            )


def _show_curves(history: Sequence[Round], kept: int | None = None) -> None:
    numbers = [finished.number for finished in history]
    figure = go.Figure()
    losses = [finished.loss for finished in history]
    figure.add_scatter(x=numbers, y=losses, name="Patients it learns from", line_color="#1a93a8")
    if history[0].held_out_loss is not None:
        held_out = [finished.held_out_loss for finished in history]
        figure.add_scatter(x=numbers, y=held_out, name="Patients kept aside", line_color="#e8590c")
        if kept:
            figure.add_vline(kept, line={"dash": "dot", "color": "gray"}, annotation_text="kept")
    figure.update_traces(mode="lines+markers", hovertemplate="%{y:.3f}")
    figure.update_layout(
        height=230,
        margin={"l": 0, "r": 0, "t": 30, "b": 0},
        showlegend=True,
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        xaxis={"title": "Round of training", "range": [0.5, history[0].planned + 1]},
        yaxis={"title": "Error (lower is better)", "rangemode": "tozero"},
    )
    st.plotly_chart(figure, key="curves", config={"displayModeBar": False})
