"""The Train screen: teach a network the labels, download it, and run it on new files."""

import streamlit as st

from dugong_core.web.needs import need_votes
from dugong_core.web.new_files import label_new_files
from dugong_core.web.session import current_project
from dugong_core.web.train import (
    TRAINING_JOB,
    follow_run,
    show_model,
    training_form,
)
from dugong_core.web.widgets import job_progress

project = current_project()
st.title("Train", anchor=False)
learning, using = st.columns([3, 2], gap="large")

# Filled first, since a model from elsewhere can be run even where there is nothing to train on.
with using:
    label_new_files(project)

with learning:
    st.write("An end model learns from your labels, then labels new recordings with no sources.")
    if job_progress(project.jobs.get(project.own_name(TRAINING_JOB)), TRAINING_JOB):
        follow_run(project)
    else:
        need_votes(project, sources=not project.expert.marks)
        training_form(project)
        if trained := project.training.trained:
            show_model(project, trained)
