"""The Train screen's "Label new files": running a model on files that do not join the project."""

from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.progress import Progress
from dugong_core.project import Project, user
from dugong_core.project.model_copy import ModelCopy
from dugong_core.recordings.finding import existing
from dugong_core.recordings.options import UNIT_NAMES, ReadOptions
from dugong_core.web.export import first_rows
from dugong_core.web.folders import browse_button, typed_path
from dugong_core.web.recordings.adding import show_lines
from dugong_core.web.widgets import download_link, job_progress, plain
from dugong_core.wording import count

if TYPE_CHECKING:
    from dugong_core.end_model.prediction import Totals

NEW_FILES_JOB = "predict_new"
TABLES = ("frames.csv", "episodes.csv", "recordings.csv")
SHOWN = ("recording", "answer", "probability", "episodes")


def label_new_files(project: Project) -> None:
    st.subheader("Label new files", anchor=False)
    has_model = project.training.trained is not None
    job = project.jobs.get(project.own_name(NEW_FILES_JOB))
    with st.form("new_files", border=False):
        uploads = st.file_uploader("New files", accept_multiple_files=True, key="new_uploads")
        typed = st.text_input("Or a folder or file on this computer", key="new_path")
        with st.container(horizontal=True):
            pressed = st.form_submit_button(
                "Run the model",
                type="primary" if has_model else "secondary",
                disabled=bool(job and job.running),
            )
            browse_button("new_path")
        with_models = [each for each in project.each_question() if each.training.trained]
        label = f"Answer all {len(with_models)} questions that have a model"
        together = has_model and len(with_models) > 1 and st.checkbox(label, value=True)
        with st.expander("Use another model, or say how fast the files are"):
            model = st.file_uploader("A model's file, in place of this project's", key="new_model")
            options = _timing()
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
        _start(project, predict, with_models if together else [project])
    if not job_progress(project.jobs.get(project.own_name(NEW_FILES_JOB)), NEW_FILES_JOB):
        _show_result(project)


def _start(project: Project, predict: partial, asked: list[Project]) -> None:
    """Run a call of `predict_new` with the `asked` questions' models, unless it has its own.

    The job's result keeps the call, for "Answer them anyway".
    """
    used = {} if predict.keywords["model"] else {each: each.training.trained for each in asked}

    def run(progress: Progress) -> object:
        together = {"model": ModelCopy.of(*used).without_graphs()} if len(used) > 1 else {}
        return predict(progress=progress, **together), used, predict

    project.jobs.start(project.own_name(NEW_FILES_JOB), run)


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
    done, used, predict = job.result
    if not all(
        (own.folder / table).exists() for own in done.questions.values() for table in TABLES
    ):
        st.info("The last answers were cleared with the cache. Run the model again for new ones.")
        return
    name = next(iter(done.questions))
    if len(done.questions) > 1:
        name = st.selectbox("Answers to", list(done.questions))
    totals = done.questions[name]
    if any(each.training.trained != trained for each, trained in used.items()):
        st.warning("**These answers are the earlier model's.** Run the model again for new ones.")
    elif answered := totals.frames - totals.unlike_frames:
        recordings = count(totals.recordings - totals.unanswered_recordings, "recording")
        st.success(
            f"**Labelled {count(answered, 'frame')}**, with a finding in "
            f"{totals.with_finding:,} of {recordings}."
        )
    if totals.refusals:
        _offer_to_answer(project, totals, predict, list(used))
    elif predict.keywords.get("answer_unlike"):
        st.warning("Some files are unlike what the model learned from. Check those answers by eye.")
    _show_tables(totals, f"{name}-" if name else "")
    if done.problems:
        lines = [f"**{plain(each.path.name)}**: {plain(each.message)}" for each in done.problems]
        show_lines(st.error, f"Left out {count(len(lines), 'file')}", lines)
    if done.notes:
        show_lines(st.info, "Please check", [plain(note) for note in done.notes])


def _offer_to_answer(
    project: Project, totals: "Totals", predict: partial, asked: list[Project]
) -> None:
    frames, recordings = count(totals.unlike_frames, "frame"), len(totals.refusals)
    title = f"No answer on {frames}, in {recordings:,} of {count(totals.recordings, 'recording')}"
    show_lines(st.warning, title, [plain(each) for each in totals.refusals])
    st.button(
        "Answer them anyway",
        help="On data unlike its own, a model can be sure and wrong. Check such answers by eye.",
        on_click=_start,
        args=(project, partial(predict, answer_unlike=True), asked),
    )


def _show_tables(totals: "Totals", prefix: str) -> None:
    with st.container(horizontal=True):
        for table in TABLES:
            download_link(table, totals.folder / table, prefix + table)
    rows = first_rows(totals.folder / "recordings.csv")
    answers = pa.array(totals.classes).take(rows["label"].cast(pa.int64()))
    rows = rows.append_column("answer", answers.fill_null("no answer"))
    st.container(key="preview").dataframe(rows, hide_index=True, column_order=SHOWN, placeholder="")
    if len(rows) < totals.recordings:
        st.caption(f"The first {len(rows)}. All are in recordings.csv.")
