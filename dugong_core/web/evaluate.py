"""The Evaluate screen: the scores, ways of looking into them, and the patients' split."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from html import escape

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.evaluation import summary
from dugong_core.evaluation.comparison import (
    Comparison,
    ScoredStretch,
    ThresholdSuggestion,
)
from dugong_core.evaluation.figures import TABLE_STYLE, html_table, learning_plot, plots
from dugong_core.evaluation.levels import WHOLE_LEVELS, Level, MainLevel
from dugong_core.project import Project
from dugong_core.project.evaluation import Truth
from dugong_core.project.split import Side
from dugong_core.web.reader import browser_reader
from dugong_core.web.widgets import derived, download_link, download_name, plain, review_url
from dugong_core.wording import count

SPLIT_SAVED = "split_saved_at_revision"
MOST_STRETCHES = 25


def chosen_truth(truths: list[Truth | None]) -> Truth | None:
    """Let the user choose what to score against, where there is a choice."""
    if len(truths) == 1:
        return truths[0]
    if not any(truth and truth.column for truth in truths):
        return None if st.toggle("Score against my own labels") else truths[0]

    def title(truth: Truth | None) -> str:
        if truth is None:
            return "Against the expert labels"
        return f"Against the column “{truth.column}”" if truth.column else "Against simulated truth"

    return st.selectbox(
        "Score against", truths, format_func=title, label_visibility="collapsed", width=300
    )


def scores(comparison: Comparison, level: Level) -> None:
    result = comparison.levels[level]
    if cautions := list(filter(None, [summary.too_few(result, level), *comparison.cautions])):
        st.warning("  \n".join(f":small[{plain(caution)}]" for caution in cautions))
    st.markdown(plain(summary.verdict(result, level)))
    _table(html_table(summary.score_rows(result), compared=True))
    st.caption(summary.how_to_read(comparison, level))


def curves(comparison: Comparison, level: Level) -> None:
    figures = plots(comparison.levels[level])
    if not figures:
        st.info("Curves need labels both with and without a finding.")
    for column, figure in zip(st.columns(3), figures, strict=False):
        column.plotly_chart(figure, config={"displayModeBar": False})


def learning_curve(project: Project, test: Comparison | None = None, level: str = "") -> bool:
    """Show the curve, its last point first. Return whether the dev patients have been left out."""
    evaluation, key = project.evaluation, (project.labelling.key, project.settings.classes)
    if reason := evaluation.why_no_curve:
        st.info(reason)
        return True
    plot, words = st.columns([3, 2], gap="large")
    with words:
        draw = evaluation.learning_curve
        curve = derived(project, "left_out", key, lambda bar: draw(whole=False, progress=bar))
        if curve is None:
            return False
        whole = derived(project, "curve", key, lambda bar: draw(progress=bar))
        if whole:
            st.subheader(whole.advice[0], anchor=False)
            st.markdown(whole.advice[1])
        if test:
            st.markdown(curve.beside(test))
        st.caption(curve.how_to_read)
    plot.plotly_chart(learning_plot(whole or curve), config={"displayModeBar": False})
    dev = curve.comparison
    shown = next((each for each in dev.levels if each == level), curve.level)
    st.markdown(f"**Dev patients, cross-validated**, on {shown}")
    st.caption(" ".join([summary.scope(dev), *map(plain, dev.cautions)]))
    _table(html_table(summary.score_rows(dev.levels[shown]), compared=True))
    return True


def mistakes(project: Project, comparison: Comparison, level: Level) -> None:
    """Show the confusion matrix. A click on a cell lists what is in it, with links."""
    classes, table = [plain(name) for name in comparison.classes], comparison.confusion
    unit = "frames"
    list_cell: Callable[..., tuple[list[ScoredStretch], int]] = comparison.stretches
    if are_whole := level in WHOLE_LEVELS:
        table, unit = comparison.case_confusion(level), level
        list_cell = partial(comparison.cases, level)
        classes = classes if len(table) == len(classes) else [classes[0], "a finding"]
    matrix, listed = st.columns([2, 3] if len(classes) < 4 else [3, 2], gap="large")
    choice = f"confusion_{unit}_{comparison.against}"
    true, given = st.session_state.get(choice, (-1, -1))
    with matrix:
        for column, name in zip(st.columns(len(classes) + 1)[1:], classes, strict=True):
            column.caption(f"Dugong says {name}", text_alignment="center")
        for row, name in enumerate(classes):
            title, *cells = st.columns(len(classes) + 1, vertical_alignment="center")
            title.caption(f"Truly {name}")
            for at, cell in enumerate(cells):
                cell.button(
                    f"{table[row, at]:,}",
                    key=f"cell_{row}_{at}",
                    type="primary" if (row, at) == (true, given) else "secondary",
                    width="stretch",
                    on_click=st.session_state.__setitem__,
                    args=(choice, (row, at)),
                )
        st.caption(
            f"Counts are {unit}. Click one to list them. Rules that you fit to these mistakes will "
            "score better here than on new patients."
        )
    if true < 0:  # Nothing is listed unasked, since whoever sees a list is no longer blind to it.
        return
    with listed:
        found, total = list_cell(true, given, MOST_STRETCHES)
        project.review.note_shown(browser_reader(project), [each.recording for each in found])
        shown = "1 stretch" if total == 1 else f"{total:,} stretches"
        shown = count(total, unit[:-1]) if are_whole else shown
        first = "surest" if are_whole else "longest"
        shown = f"The {first} {len(found)} of {shown}" if total > len(found) else shown
        shown += ", each by their likeliest recording" * (level == "patients")
        st.markdown(f"**Truly {classes[true]}. Dugong says {classes[given]}.**")
        st.caption(f"{shown}. Links open in a new tab." if found else f"No {unit}.")
        if found:
            head = "<tr><th>Recording</th><th>From</th><th>Length</th><th>Probability</th></tr>"
            _table(f'<table class="scores">{head}{"".join(map(_stretch_row, found))}</table>')


def threshold(project: Project, level: Level, truth: Truth | None) -> ThresholdSuggestion | None:
    of: MainLevel = "frames" if level == "episodes" else level
    st.markdown(
        f"Dugong calls a finding from a probability of **{project.model().threshold_:g}**, which "
        "promises the best F1. To miss fewer findings, or to have fewer false alarms, choose here."
    )
    wanted = st.slider(f"Sensitivity wanted, on {of}", 50, 100, 90, format="%d%%", width=420)
    try:
        suggestion = project.evaluation.suggest_threshold(wanted / 100, of, truth)
    except DugongError as error:
        st.info(plain(error))
        return None
    st.markdown(summary.suggested(suggestion))
    if caution := summary.too_low(suggestion):
        st.warning(caution)
    exchange = project.exchange
    if st.button("Use this threshold on the Export screen"):
        exchange.saved_options = replace(exchange.saved_options, threshold=suggestion.threshold)
        st.switch_page("pages/export.py")
    return suggestion


def by_column(comparison: Comparison, level: Level) -> list[str]:
    """Show the scores by a column that the user picks, and return that column."""
    if not comparison.columns:
        st.info("Attach a table on the Recordings screen to compare sites, devices or ages.")
        return []
    column = st.selectbox("Dugong's scores by", comparison.columns, None, width=320)
    if column is None:
        return []
    _table(html_table(summary.group_rows(column, comparison.by_column(column, level))))
    return [column]


def report(
    project: Project,
    truth: Truth | None,
    suggestion: ThresholdSuggestion | None,
    columns: list[str],
) -> None:
    st.markdown(
        "One HTML file with the scores, the plots, the learning curve, the threshold, any column "
        "chosen under *Subgroups*, and a description of the data and the methods."
    )
    if st.button("Write the report", type="primary"):
        path = project.cache / f"{project.own_name('evaluation-report')}.html"
        with st.spinner("Writing"):
            project.reporting.write_report(path, truth, suggestion, columns)
        download_link(
            "evaluation-report.html", path, download_name(project, "evaluation-report.html")
        )


def _stretch_row(stretch: ScoredStretch) -> str:
    recording = stretch.recording
    start_s, stop_s = recording.seconds((stretch.start, stretch.stop))
    place = [f"{start_s:.1f} s", f"{stop_s - start_s:.2f} s"]
    if recording.kind == "note":
        place = [f"word {stretch.start + 1}", count(stretch.stop - stretch.start, "word")]
    url = escape(review_url(recording.name, stretch.start))
    cells = [
        f'<a href="{url}" target="_blank">{escape(recording.name)}</a>',
        *place,
        f"{stretch.probability:.0%}",
    ]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _table(html: str) -> None:
    st.html(f"<div><style>{TABLE_STYLE}</style>{html}</div>")


def show_split(project: Project) -> None:
    patients = project.evaluation.patients()
    if not patients:
        st.info("No patient has expert labels yet. One in three who get some is kept to test on.")
        return
    tests = sum(patient.side == "test" for patient in patients)
    st.markdown(
        f"**{count(len(patients) - tests, 'dev patient')}**, whose labels Dugong learns from, and "
        f"**{count(tests, 'test patient')}**, who only score: a third of those with a finding, and "
        "a third of the others. Settle this early: moving patients after seeing scores "
        "flatters them."
    )
    rows = [
        {
            "Patient": patient.patient,
            "Side": patient.side,
            "Labelled recordings": patient.recordings,
            "Seconds reviewed": round(patient.reviewed_seconds, 1),
            "Finding": "yes" if patient.has_finding else "no",
        }
        for patient in patients
    ]
    listed, editor = st.columns([3, 2], gap="large")
    listed.dataframe(rows, hide_index=True)
    sides = project.split.sides
    chosen = editor.multiselect(
        "Test patients",
        list(sides),
        [patient for patient, side in sides.items() if side == "test"],
        key=f"split_{project.expert.revision}",
    )
    wanted: dict[str, Side] = {each: "test" if each in chosen else "dev" for each in sides}
    moved = {patient: side for patient, side in wanted.items() if side != sides[patient]}
    if editor.button("Save the split", disabled=not moved):
        project.split.assign(moved)
        st.session_state[SPLIT_SAVED] = project.expert.revision
        st.rerun()


def no_test_labels(project: Project) -> None:
    """Say what scoring needs, and offer the ways to supply it."""
    with st.container(border=True, horizontal_alignment="center", key="empty_state"):
        st.subheader("No test labels yet", anchor=False, width="content")
        st.markdown(plain(project.evaluation.why_no_test_labels))
        st.page_link("pages/review.py", label="Label some frames", icon=":material/arrow_forward:")
        st.page_link(
            "pages/export.py",
            label="Import labels that you already have",
            icon=":material/arrow_forward:",
            query_params={"view": "import"},
        )
        if project.catalog.contents.tables:
            label = "Or mark a column of your table as the truth"
            st.page_link("pages/recordings.py", label=label, icon=":material/arrow_forward:")
    if not project.evaluation.why_no_curve:
        learning_curve(project)
    if project.split.sides:
        show_split(project)
