"""The Review screen's gallery: a card for each recording, to search, filter and sort."""

from typing import Any

import pandas as pd
import streamlit as st

from dugong_core.evaluation import gallery
from dugong_core.project import Project
from dugong_core.project.editing import Sight
from dugong_core.recordings import Recording
from dugong_core.web.routes import thumbnail_url
from dugong_core.web.widgets import component
from dugong_core.wording import count

CARDS_A_PAGE = 21


@st.dialog("Gallery", width="large")
def show_gallery(project: Project, reader: int, sight: Sight) -> None:
    """Show the cards. Where the model is hidden, so are the results and the metadata."""
    has_model = sight == "model"
    table = (
        gallery.results(project.dataset(), project.labels())
        if has_model
        else _blind_table(project, reader)
    )
    hint = "Name, patient or report" if has_model else "Name"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input("Search", placeholder=hint)
        keep = _filter(table)
        sort = st.selectbox("Sort by", table.columns, index=int(has_model))
        descending = st.toggle("Highest first", pd.api.types.is_numeric_dtype(table[sort]))
    rows = gallery.narrowed(table, search=search, keep=keep, sort=sort, descending=descending)
    cards, foot = st.container(), st.container(horizontal=True, vertical_alignment="center")
    foot.caption(f"{len(rows):,} of {count(len(table), 'recording')}")
    pages = -(-len(rows) // CARDS_A_PAGE)
    page = foot.pagination(pages, key=f"page_{pages}") if pages > 1 else 1
    with cards:
        if rows.empty:
            st.info("No recording matches. Clear the search or the filter.")
            return
        shown = rows.iloc[(page - 1) * CARDS_A_PAGE : page * CARDS_A_PAGE]
        recordings = [project.recordings[index] for index in shown.index]
        project.review.note_shown(reader, recordings, "model" if has_model else "own")
        data = [
            _card(project, project.recordings[index], row)
            | (_results(row, sort) if has_model else {})
            for index, row in shown.iterrows()
        ]
        found = [project.recordings[index].id for index in rows.index]
        component("review/gallery.js")(key="gallery", data={"cards": data, "found": found})


def _filter(table: pd.DataFrame) -> dict[str, Any]:
    name = st.selectbox("Filter on", table.columns[1:], index=None, placeholder="Nothing")
    if name is None:
        return {}
    column = table[name].dropna()
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        chosen = st.multiselect("Keep", sorted(column.astype("string").unique()), key=f"is_{name}")
        return {name: chosen} if chosen else {}
    ends = float(column.min()), float(column.max())
    if ends[0] == ends[1]:
        return {name: ends}
    step = 1.0 if (column % 1 == 0).all() else (ends[1] - ends[0]) / 100
    return {name: st.slider("Keep", *ends, ends, step, "%.3g", key=f"within_{name}")}


def _blind_table(project: Project, reader: int) -> pd.DataFrame:
    def reviewed(recording: Recording) -> str:
        if not (marks := own.of(recording.name)):
            return "not yet"
        return "partly" if marks.unreviewed(recording.frames).any() else "fully"

    own = project.expert.by(reader)
    rows = [(each.name, reviewed(each), each.duration) for each in project.recordings]
    return pd.DataFrame(rows, columns=[gallery.NAME, gallery.REVIEWED, "Length in seconds"])


def _card(project: Project, recording: Recording, row: pd.Series) -> dict[str, Any]:
    return {
        "id": recording.id,
        "name": recording.name,
        "kind": recording.kind,
        "picture": thumbnail_url(project, recording) if recording.kind == "video" else None,
        "facts": f"{row[gallery.REVIEWED]} reviewed",
    }


def _results(row: pd.Series, sort: str) -> dict[str, Any]:
    episodes = row[gallery.EPISODES]
    unplaced = row[gallery.RESULT] == "positive" and not episodes
    facts = ["positive, no episode" if unplaced else count(episodes, "episode")]
    if row[gallery.REVIEWED] != "not yet":
        facts.append(f"{row[gallery.REVIEWED]} reviewed")
    if sort not in (gallery.NAME, gallery.PROBABILITY, gallery.EPISODES) and pd.notna(row[sort]):
        facts.append(f"{row[sort]:.3g}" if isinstance(row[sort], float) else str(row[sort]))
    return {"probability": float(row[gallery.PROBABILITY]), "facts": " · ".join(facts)}
