"""The dialog of "Propose rules"."""

from dataclasses import replace
from functools import partial

import streamlit as st

from dugong_core.authoring.editor import first_finding
from dugong_core.authoring.proposals import Proposal, Proposals, labelled_for, propose
from dugong_core.authoring.rule_search import FOLDS
from dugong_core.errors import DugongError
from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.sources.rules import SignalRule, from_python, to_python
from dugong_core.sources.rules.writing import identifier
from dugong_core.web.sources.state import Screen, close_dialog
from dugong_core.web.widgets import job_progress, plain
from dugong_core.wording import count

QUICK_SECONDS = 0.4


def open_proposals(screen: Screen) -> None:
    screen.dialog = partial(_dialog, screen)


@st.dialog("Proposed rules", width="medium", on_dismiss=close_dialog)
def _dialog(screen: Screen) -> None:
    if screen.dialog is None:  # A second click came while the first was closing it.
        st.rerun()
    project = screen.project
    if finding := first_finding(project.settings.classes):
        ordered = project.question.ordered
        finding = st.selectbox(
            "Rules that find",
            project.settings.classes[1:],
            format_func=lambda name: f"{name} or higher" if ordered else name,
        )
    try:
        labelled_for(project.dataset(), finding)
    except DugongError as advice:
        st.info(plain(advice))
        return
    key = project.labelling.key, finding
    job = screen.proposing.ask(key, partial(proposals_for, project, finding))
    job.wait(QUICK_SECONDS)
    if job_progress(job, "proposing"):
        st.caption(
            "Many signals are being measured on your labelled recordings. That is done once."
        )
    elif job.state == "done":
        _show(screen, job.result)
    else:
        screen.proposing.stop()
        if job.state == "cancelled":
            close_dialog()
            st.rerun()


def proposals_for(project: Project, finding: str, progress: Progress) -> Proposals:
    """Search the built-in signals, the project's own, and the regions that its rules look at."""
    files = project.source_files
    rules = {name: rule for name, text in files.texts().items() if (rule := from_python(text))}
    own = [each for each in files.own_measures() if f"{each.module}.py" not in rules]
    present = {each.file for each in project.runner.definitions().sources}
    used = [r.measure for name, r in rules.items() if name in present and isinstance(r, SignalRule)]
    return propose(project.dataset(), project.runner, own, used, finding, progress)


def _show(screen: Screen, found: Proposals) -> None:
    basis = f"{count(found.recordings, 'recording')} of {count(found.patients, 'dev patient')}"
    if not found.rules:
        st.info(
            f"Of {count(found.tried, 'rule')} that were tried on {basis}, none is both useful and "
            "unlike your sources. Try **Like this**, or label more."
        )
        return
    for at, proposal in enumerate(found.rules):
        with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(_card(proposal, found.patients), width="stretch")
            if st.button("Open rule", key=f"proposal_{at}"):
                _open(screen, proposal)
    st.caption(
        f"The best of {found.tried:,} that were tried on {basis}. Each score is the mean of "
        f"sensitivity and specificity, by {'frame' if found.by_frame else 'recording'}, and a coin "
        "gets 50%. For it the whole search was repeated without some patients, and its choice for "
        "that place was tested on them."
    )


def _card(proposal: Proposal, patients: int) -> str:
    """Describe a proposal. An interval over very few patients would be too narrow, so has none."""
    figures, has_interval = proposal.held_out, patients >= FOLDS
    is_sure = has_interval and figures.low > 0.5
    colour = "gray" if not is_sure else "green" if figures.score >= 0.75 else "orange"
    score = f"{figures.score:.0%} on unseen patients{'' if is_sure else ', may be luck'}"
    detail = f"Finds {figures.sensitivity:.0%}, with {1 - figures.specificity:.0%} false alarms."
    if has_interval:
        detail = f"Likely {100 * figures.low:.0f}–{figures.high:.0%}. {detail}"
    return f"**{plain(proposal.sentence)}**  \n:{colour}-badge[{score}] :small[:gray[{detail}]]"


def _open(screen: Screen, proposal: Proposal) -> None:
    name = screen.project.source_files.free_name(identifier(proposal.rule.name))
    screen.open(f"{name}.py", text=to_python(replace(proposal.rule, name=name)))
    screen.dialog = None
    st.rerun()
