"""The Train screen: choosing a network, following its run, and labelling new files with it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

from dugong_core.end_model import Round
from dugong_core.end_model.settings import PRETRAINED_ENCODERS, Settings
from dugong_core.errors import DugongError
from dugong_core.project import Project, user
from dugong_core.project.model_copy import ModelCopy
from dugong_core.project.training import Trained
from dugong_core.recordings.finding import existing
from dugong_core.recordings.options import UNIT_NAMES, ReadOptions
from dugong_core.recordings.recording import duration_text
from dugong_core.web.chooser import typed_path
from dugong_core.web.export import first_rows
from dugong_core.web.recordings.adding import show_lines
from dugong_core.web.widgets import download_link, job_progress, plain
from dugong_core.wording import count

TRAINING_JOB = "train"
OWN, OTHER = "", "other"
NETWORKS = {
    OWN: ("Small", "No download"),
    PRETRAINED_ENCODERS[0]: ("DINOv2", "Pretrained, 88 MB"),
    PRETRAINED_ENCODERS[1]: ("ResNet-50", "Pretrained, 102 MB"),
    OTHER: ("Other", "Name or folder"),
}
ANSWERS = {"frames": "Each frame", "recordings": "Each whole recording"}
REVIEW_JOB = "predict_project"
COPY_JOB = "copy_model"
CURVE_SECONDS = 1.5
NEW_FILES_JOB = "predict_new"
TABLES = ("frames.csv", "episodes.csv", "recordings.csv")
SHOWN = ("recording", "answer", "probability", "episodes")


def start(project: Project, settings: Settings) -> None:
    project.training.curves = ()
    project.jobs.start(
        project.own_name(TRAINING_JOB),
        lambda progress: project.training.train(settings, progress=progress),
    )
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
        scanned_only = st.checkbox(
            "In ultrasound, hide captions and all else outside the scanned area",
            settings.scanned_only,
        )
    return replace(settings, picture_size=size, mirror=mirror, scanned_only=scanned_only)


def _what_it_learns_from(project: Project, recordings: int) -> str:
    has_basis = project.source_names() or project.model().learner_.inputs
    whose = "the labels" if has_basis else "your expert labels"
    sentences = [f"Learns from {whose} of {count(recordings, 'recording')}."]
    if tests := len(project.dataset().test().recordings):
        sentences.append(f"It never sees the {count(tests, 'recording')} of test patients.")
    if others := len(project.recordings) - recordings - tests:
        sentences.append(f"It leaves out {count(others, 'recording')} of another kind.")
    return " ".join(sentences)


@st.fragment(run_every=CURVE_SECONDS)
def live_curves(project: Project) -> None:
    if curves := project.training.curves:
        _show_curves(curves)
    st.caption("You can leave this screen, or close the tab. After Cancel, training can resume.")


def show_model(project: Project, trained: Trained) -> None:
    training = project.training
    took = duration_text(sum(finished.seconds for finished in trained.history))
    if training.is_stale:
        st.warning("**This model is older than the labels.** Train again to bring it up to date.")
    else:
        learned = count(len(trained.recordings), "recording")
        whole = " It answers once for each recording." * (trained.settings.loss == "recordings")
        st.success(f"**The model is ready.** It learned from {learned} in {took}.{whole}")
    _show_curves(trained.history, trained.kept_round)
    with st.container(horizontal=True, vertical_alignment="center"):
        _offer_download(project)
        _offer_review(project)
        st.page_link("pages/evaluate.py", label="Is it right?", icon=":material/arrow_forward:")
    job_progress(project.jobs.get(project.own_name(REVIEW_JOB)), REVIEW_JOB)
    job_progress(project.jobs.get(project.own_name(COPY_JOB)), COPY_JOB)


def _offer_download(project: Project) -> None:
    copy = ModelCopy.of(project)
    if copy.path.exists():
        question = f" {project.settings.folder_name}" * (len(project.questions) > 1)
        download_link("Download the model", copy.path, f"{project.name}{question}.dugong")
    elif st.button("Prepare the model's file", help="To use it elsewhere. This takes seconds."):
        project.jobs.start(project.own_name(COPY_JOB), copy.make)


def _offer_review(project: Project) -> None:
    training = project.training
    waiting, total = training.unanswered(), len(training.usable())
    if len(waiting) < total:
        st.page_link("pages/review.py", label="See it in Review", icon=":material/arrow_forward:")
    which = (
        "the project's own recordings"
        if len(waiting) == total
        else f"the {count(len(waiting), 'recording')} that it has not answered for"
    )
    if waiting and st.button("Add its answers to Review", help=f"Runs it on {which}."):
        project.jobs.start(
            project.own_name(REVIEW_JOB), lambda progress: len(training.predict(waiting, progress))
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


def label_new_files(project: Project) -> None:
    st.subheader("Label new files", anchor=False)
    has_model = project.training.trained is not None
    job = project.jobs.get(project.own_name(NEW_FILES_JOB))
    with st.form("new_files", border=False):
        uploads = st.file_uploader("New files", accept_multiple_files=True, key="new_uploads")
        typed = st.text_input("Or a folder or file on this computer")
        with st.expander("Use another model, or say how fast the files are"):
            model = st.file_uploader("A model's file, in place of this project's", key="new_model")
            options = _timing()
        pressed = st.form_submit_button(
            "Run the model",
            type="primary" if has_model else "secondary",
            disabled=bool(job and job.running),
        )
    if pressed:
        try:
            if not (has_model or model):
                raise DugongError("Train a model first, or choose a model's file above.")
            if not (uploads or typed.strip()):
                raise DugongError("Upload a file, or type a path, first.")
            paths = existing([typed_path(typed)]) if typed.strip() else []
        except DugongError as error:
            st.error(plain(error))
            return
        named = [(upload.name, upload) for upload in uploads]
        predict = partial(
            project.training.predict_new,
            paths,
            named,
            model=model,
            options=options,
            scheduler=user.scheduler(),
        )
        used = None if model else project.training.trained
        job = project.jobs.start(
            project.own_name(NEW_FILES_JOB), lambda progress: (predict(progress=progress), used)
        )
    if not job_progress(job, NEW_FILES_JOB):
        _show_result(project)


def _timing() -> ReadOptions:
    st.caption("Only for files that do not say:")
    with st.container(horizontal=True):
        frame_rate = st.number_input("Frames a second", 0.001, value=None, format="%g")
        sample_rate = st.number_input("Samples a second", 0.001, value=None, format="%g")
    unit = st.selectbox("Unit of a sensor's times", UNIT_NAMES, None, UNIT_NAMES.__getitem__)
    return ReadOptions(frame_rate=frame_rate, sample_rate=sample_rate, time_unit=unit)


def _show_result(project: Project) -> None:
    job = project.jobs.get(project.own_name(NEW_FILES_JOB))
    if job is None or job.state != "done":
        return
    predicted, used = job.result
    done = next(iter(predicted.questions.values()))
    if not all((done.folder / table).exists() for table in TABLES):
        st.info("The last answers were cleared with the cache. Run the model again for new ones.")
        return
    if used and used != project.training.trained:
        st.warning("**These answers are the earlier model's.** Run the model again for new ones.")
    else:
        st.success(
            f"**Labelled {count(done.frames, 'frame')}**, with a finding in "
            f"{done.with_finding:,} of {count(done.recordings, 'recording')}."
        )
    with st.container(horizontal=True):
        for table in TABLES:
            download_link(table, done.folder / table)
    rows = first_rows(done.folder / "recordings.csv")
    rows = rows.append_column("answer", pa.array(done.classes).take(rows["label"]))
    st.container(key="preview").dataframe(rows, hide_index=True, column_order=SHOWN)
    if len(rows) < done.recordings:
        st.caption(f"The first {len(rows)}. All are in recordings.csv.")
    if predicted.problems:
        lines = [
            f"**{plain(each.path.name)}**: {plain(each.message)}" for each in predicted.problems
        ]
        show_lines(st.error, f"Left out {count(len(lines), 'file')}", lines)
    if notes := [*predicted.notes, *done.refusals]:
        show_lines(st.info, "Please check", [plain(note) for note in notes])
