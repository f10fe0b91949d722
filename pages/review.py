"""Watch the votes against the recording, and label it."""

import streamlit as st

from dugong_core.web.needs import keep_votes_fresh, need_recordings
from dugong_core.web.reader import cookie_name, named_reader
from dugong_core.web.review.gallery import show_gallery
from dugong_core.web.review.own import assignment
from dugong_core.web.session import current_project
from dugong_core.web.timeline import screen_data
from dugong_core.web.widgets import component

SLOW_FROM_PIXELS = 2e9
"""With this much video, about 30 s of 1080p, the screen opens before the run has ended."""

project = current_project()
with st.container(key="needs"):
    need_recordings(project)
    is_fresh = all(keep_votes_fresh(each) for each in project.each_question())
    pixels = sum(each.frames * each.width * each.height for each in project.recordings)
    if not is_fresh and pixels < SLOW_FROM_PIXELS:
        st.stop()

reader, readers = named_reader(project, st.context.cookies), project.readers.by_id
data = screen_data(project) | {"cookie": cookie_name(project), "readers": list(readers.items())}
if reader is None:
    component("review/reader.js")(key="who", data=data)
    st.stop()

asked = component("review/review.js")(
    key="review",
    data=data | {"reader": reader, "assignment": assignment(project, reader), "fresh": is_fresh},
    on_gallery_change=lambda: None,
    on_rerun_change=lambda: None,
)
if asked.gallery:
    show_gallery(project, **asked.gallery)
