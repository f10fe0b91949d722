"""Say how common and how long the finding is, and watch the labels follow."""

from dugong_core.web.needs import need_votes
from dugong_core.web.session import current_project
from dugong_core.web.timeline import screen_data
from dugong_core.web.widgets import component

project = current_project()
need_votes(project)

component("prior/prior.js")(key="prior", data=screen_data(project), on_rerun_change=lambda: None)
