"""Running a model on files that are not in the project."""

from functools import partial

import pyarrow as pa
import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.exchange.exports.preview import first_rows
from dugong_core.project import Project, user
from dugong_core.recordings.finding import existing
from dugong_core.recordings.options import UNIT_NAMES, ReadOptions
from dugong_core.web.chooser import typed_path
from dugong_core.web.recordings.adding import show_lines
from dugong_core.web.widgets import download_link, job_progress, plain
from dugong_core.wording import count

JOB = "predict_new"
TABLES = ("frames.csv", "episodes.csv", "recordings.csv")
SHOWN = ("recording", "answer", "probability", "episodes")


def label_new_files(project: Project) -> None:
    st.subheader("Label new files", anchor=False)
    has_model = project.training.trained is not None
    job = project.jobs.get(JOB)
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
        job = project.jobs.start(JOB, lambda progress: (predict(progress=progress), used))
    if not job_progress(job, JOB):
        _show_result(project)


def _timing() -> ReadOptions:
    st.caption("Only for files that do not say:")
    with st.container(horizontal=True):
        frame_rate = st.number_input("Frames a second", 0.001, value=None, format="%g")
        sample_rate = st.number_input("Samples a second", 0.001, value=None, format="%g")
    unit = st.selectbox("Unit of a sensor's times", UNIT_NAMES, None, UNIT_NAMES.__getitem__)
    return ReadOptions(frame_rate=frame_rate, sample_rate=sample_rate, time_unit=unit)


def _show_result(project: Project) -> None:
    job = project.jobs.get(JOB)
    if job is None or job.state != "done":
        return
    done, used = job.result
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
    if done.problems:
        lines = [f"**{plain(each.path.name)}**: {plain(each.message)}" for each in done.problems]
        show_lines(st.error, f"Left out {count(len(lines), 'file')}", lines)
    if done.notes:
        show_lines(st.info, "Please check", [plain(note) for note in done.notes])
