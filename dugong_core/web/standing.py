"""Where a project stands: the stages of the loop, what the labels say, and the next step."""

import streamlit as st

from dugong_core.project import Project
from dugong_core.project.next_step import (
    ADD_RECORDINGS,
    NAME_THE_PATIENTS,
    WRITE_A_RULE,
    NextStep,
    Place,
    Stage,
    next_step,
)
from dugong_core.web.needs import keep_votes_fresh, show_failures
from dugong_core.web.recordings.patients import pattern_on_offer
from dugong_core.web.widgets import plain
from dugong_core.wording import count

PLACES: dict[Place, tuple[str, dict[str, str]]] = {
    "recordings": ("recordings", {}),
    "sources": ("sources", {}),
    "teaching queue": ("review", {"queue": "teaching"}),
    "curve": ("evaluate", {"view": "curve"}),
    "random queue": ("review", {"queue": "random"}),
    "results": ("results", {}),
}
"""Each place's page and query."""
STAGES: dict[Stage, tuple[Place, str, str]] = {
    "recordings": ("recordings", "1. Add recordings", "Videos, traces or notes"),
    "rules": ("sources", "2. Write rough rules", "With or without Python"),
    "teach": ("teaching queue", "3. Teach", "Label what helps the most"),
    "check": ("curve", "4. Check", "How good are the labels?"),
    "results": ("results", "5. Take the results", "Figures, labels and a model"),
}


def show_standing(project: Project) -> None:
    """Show what the labels say so far, and the next step. This waits for the learner."""
    if step := _step_after_running(project):
        _next_step(NAME_THE_PATIENTS if pattern_on_offer(project) else step)


def _step_after_running(project: Project) -> NextStep | None:
    """Run the sources and show their totals. There is no next step while they are running."""
    if not project.recordings:
        return ADD_RECORDINGS
    if not (project.is_started or project.settings.encoder):
        return WRITE_A_RULE
    if not keep_votes_fresh(project):
        return None
    show_failures(project)
    if not (project.votes().names or project.expert.marks):
        return WRITE_A_RULE
    _totals(project)
    curve = project.evaluation.drawn_curve
    return next_step(project.dataset(), project.labels(), curve.advice if curve else None)


def _totals(project: Project) -> None:
    found, settings = project.exchange.totals(), project.settings
    findings = " or ".join(f"**{plain(name)}**" for name in settings.classes[1:])
    if settings.ordered:
        findings = f"**{plain(settings.name)}** above {plain(settings.classes[0])}"
    episodes, share = count(found.episodes, "episode"), found.finding_frames / found.frames
    when = "" if settings.whole else f": {episodes}, {share:.1%} of the time"
    if found.unplaced and not settings.whole:
        when += f". In {count(found.unplaced, 'recording')}, Dugong cannot tell when"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"The labels show {findings} in **{found.positive:,} of "
            f"{count(found.recordings, 'recording')}**{when}.  \n"
            f":small[{project.exchange.how_labelled()}]",
            width="stretch",
        )
        action = "Watch the votes" if project.votes().names else "Watch the labels"
        if st.button(action, icon=":material/play_arrow:"):
            st.switch_page("pages/review.py")


def _next_step(step: NextStep) -> None:
    with st.container(key=f"now_{step.stage}").container(  # The style sheet marks that stage.
        horizontal=True, vertical_alignment="center", wrap=False, key="next_step"
    ):
        st.markdown("**Next step**", width="content")
        _link(step.place, f"**{step.action}**")
        st.markdown(plain(step.why), width="stretch")


def show_stages(project: Project) -> None:
    """Show a card for each stage of the loop, with what has been done there."""
    recordings, sources = len(project.recordings), len(project.source_names())
    marks = project.expert.marks
    reviewed = sum(each.name in marks for each in project.recordings)
    done = {
        "recordings": recordings and count(recordings, "recording"),
        "rules": sources and count(sources, "source"),
        "teach": reviewed and f"{count(reviewed, 'recording')} labelled",
    }
    columns = st.container(key="steps").columns(len(STAGES))
    for column, (stage, (place, title, hint)) in zip(columns, STAGES.items(), strict=True):
        with column.container(border=True, gap=None, height="stretch", key=f"stage_{stage}"):
            _link(place, f"**{title}**")
            st.caption(f":green[✓] {done[stage]}" if done.get(stage) else hint)


def _link(place: Place, label: str) -> None:
    page, query = PLACES[place]
    st.page_link(f"pages/{page}.py", label=label, query_params=query)
