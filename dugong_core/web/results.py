"""The Results screen: the overall figures, groups, a strip for each recording, and downloads."""

import math
from html import escape

import streamlit as st

from dugong_core.evaluation import result_figures, result_text
from dugong_core.evaluation.figures import TABLE_STYLE
from dugong_core.evaluation.results import Figure, Results
from dugong_core.evaluation.strips import STRIP_STYLE, draw_strips, strip_rows
from dugong_core.project import Project
from dugong_core.recordings import Recording
from dugong_core.web.reader import browser_reader
from dugong_core.web.widgets import download_link, download_name, plain, review_url
from dugong_core.wording import count

STRIPS_A_PAGE = 50
PATIENTS_A_PAGE = 200
MOST_LINKS = 5
PLOTS_A_ROW = 3


def overall(results: Results) -> None:
    """Show the figures for everyone, what they rest on, and the way to firmer ones."""
    _html(result_figures.cards(result_text.of_class(results.overall, 0)))
    words, link = st.columns([5, 1], vertical_alignment="center")
    advice = result_text.advice(results)
    words.markdown(f"{result_text.basis(results)} {advice}", help=result_text.POPULATION)
    if advice:
        link.page_link(
            "pages/review.py",
            label="Label the random sample",
            icon=":material/arrow_forward:",
            query_params={"queue": "random"},
        )
    for caution in result_text.cautions(results):
        st.caption(f":material/warning: {caution}")
    if len(unfinished := results.sample.unfinished) and results.main.method != "all labelled":
        stretches, recordings = results.sample.stretches, results.dataset.recordings
        links = (
            _link(recordings[stretches.recording[at]], int(stretches.start[at]))
            for at in unfinished[:MOST_LINKS]
        )
        st.html(f"<small>Finish: {', '.join(links)}</small>")
    if len(results.dataset.question.classes) > 2:
        with st.expander("Each grade" if results.dataset.question.ordered else "Each finding"):
            _html(result_figures.finding_table(results))


def groups(project: Project, results: Results) -> str | None:
    """Show the figures by a column that the user picks, and return that column."""
    if not (columns := [each.name for each in project.catalog.columns()]):
        st.info("Attach a table on the Recordings screen to compare sites, treatments or ages.")
        return None
    choices = st.container(horizontal=True, vertical_alignment="bottom")
    column = choices.selectbox("Group by", columns, None, placeholder="Choose a column", width=260)
    if column is None:
        return None
    label, classes = 0, results.dataset.question.classes
    if len(classes) > 2:
        titles = ["Any", *classes[1:]]
        kind = "Grade" if results.dataset.question.ordered else "Finding"
        label = choices.selectbox(kind, range(len(titles)), 0, titles.__getitem__, width=180)
    shown = result_text.each_of_class(results.by_group(project.reporting.groups(column)), label)
    rows, names = list(shown.values()), [n for n in shown if n not in result_text.LEFT_OVER]
    if len(names) > 1:
        first = choices.selectbox("Compare", names, len(names) - 1, width=200)
        second = choices.selectbox("with", [name for name in names if name != first], width=200)
        rows.append(list(map(Figure.minus, shown[first], shown[second])))
    _html(result_figures.table(column, rows))
    st.caption(result_text.how_to_read(rows))
    plots = result_figures.group_plots(shown)
    for start in range(0, len(plots), PLOTS_A_ROW):
        for place, plot in zip(st.columns(PLOTS_A_ROW), plots[start:], strict=False):
            place.plotly_chart(plot, config=result_figures.PLOT_OPTIONS)
    return column


def strips(project: Project, results: Results, column: str | None) -> None:
    """Show a page of recordings, each as a strip of its labels."""
    choices = st.container(horizontal=True, vertical_alignment="bottom")
    places = results.dataset.places
    order = choices.selectbox("Order", ["Most affected first", "By name"], width=220)
    if column:
        grouped = project.reporting.groups(column)
        group = choices.selectbox(plain(column), list(grouped), None, placeholder="All", width=220)
        places = places if group is None else grouped[group]
    rows = strip_rows(results, places, by_share=order != "By name")
    size, page = (PATIENTS_A_PAGE if results.dataset.question.whole else STRIPS_A_PAGE), 1
    if (pages := math.ceil(len(rows) / size)) > 1:
        page = choices.number_input(f"Page, of {pages:,}", 1, pages, width=150)
    shown = rows[(page - 1) * size : page * size]
    has_names = choices.toggle(
        "Names and links",
        help="Once you have seen a recording's answer, your labels on it no longer count as blind.",
    )
    if has_names:
        recordings = [results.dataset.recordings[at] for row in shown for at in row]
        project.review.note_shown(browser_reader(project), recordings)
    choices.caption(f"{count(len(places), 'recording')}, as labelled and not corrected.")
    _html(draw_strips(results, shown, review_url if has_names else None))


def downloads(project: Project, results: Results, column: str | None) -> None:
    reporting, columns = project.reporting, [column] if column else []
    grouped = f", overall and by {plain(column)}" if column else ""

    def for_a_paper() -> str:
        by_group = results.by_group(reporting.groups(column)) if column else {}
        figures = [results.overall, *result_text.with_differences(by_group).values()]
        return result_text.paper_csv(figures)

    tables = {
        "results.csv": (
            lambda: result_text.results_csv(reporting.rows(columns)),
            f"Every figure as a number{grouped}, for a statistician.",
        ),
        "table.csv": (for_a_paper, "The same, rounded and laid out as a table for a paper."),
    }
    for name, (make, about) in tables.items():
        row = st.container(horizontal=True, vertical_alignment="center")
        saved = download_name(project, name)
        row.download_button(
            name, make, saved, "text/csv", on_click="ignore", icon=":material/download:", width=170
        )
        row.markdown(about)
    row = st.container(horizontal=True, vertical_alignment="center")
    place = row.container(width=170).empty()
    is_asked = place.button("Write the report", type="primary", width="stretch")
    row.markdown(
        "One HTML file with the results, the labels' accuracy and a methods section. "
        "It names no patient or file."
    )
    if is_asked:
        path = project.cache / f"report-{project.question_id}.html"
        with place, st.spinner("Writing"):
            reporting.write_report(path, project.evaluation.simulated_truth, columns=columns)
        with place:
            download_link("report.html", path, download_name(project, "report.html"))
    st.page_link(
        "pages/export.py",
        label="Tables of each patient, recording and episode are on the Export screen",
        icon=":material/arrow_forward:",
    )


def _link(recording: Recording, frame: int) -> str:
    url, name = escape(review_url(recording.name, frame)), escape(recording.name)
    return f'<a href="{url}" target="_blank">{name}</a>'


def _html(html: str) -> None:
    st.html(
        f"<div><style>{TABLE_STYLE}{result_figures.RESULT_STYLE}{STRIP_STYLE}</style>{html}</div>"
    )
