"""Watch the votes against the recording, and label it."""

from dugong_core.web.needs import need_votes
from dugong_core.web.review import show_gallery
from dugong_core.web.session import current_project
from dugong_core.web.timeline import screen_data
from dugong_core.web.widgets import component

project = current_project()
need_votes(project, sources=False)

asked = component("review/review.js")(
    key="review",
    data=screen_data(project),
    on_gallery_change=lambda: None,
    on_rerun_change=lambda: None,
)
if asked.gallery:
    show_gallery(project)
