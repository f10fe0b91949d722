"""Thumbnails of the recordings, to sort, filter and choose from."""

from typing import Any

import pandas as pd
import streamlit as st

from dugong_core.evaluation import gallery
from dugong_core.project import Project
from dugong_core.web.components import component
from dugong_core.web.routes import thumbnail_url
from dugong_core.wording import count

CARDS_A_PAGE = 21


@st.dialog("Gallery", width="large")
def show_gallery(project: Project) -> None:
    table = gallery.results(project.dataset(), project.labels())
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input("Search", placeholder="Name, patient or report")
        keep = _filter(table)
        sort = st.selectbox("Sort by", table.columns, index=1)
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
        data = [_card(project, index, row, sort) for index, row in shown.iterrows()]
        component("review/gallery.js")(key="gallery", data={"cards": data})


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


def _card(project: Project, index: int, row: pd.Series, sort: str) -> dict[str, Any]:
    recording = project.recordings[index]
    facts = [count(row[gallery.EPISODES], "episode")]
    if row[gallery.REVIEWED] != "not yet":
        facts.append(f"{row[gallery.REVIEWED]} reviewed")
    if sort not in (gallery.NAME, gallery.PROBABILITY, gallery.EPISODES) and pd.notna(row[sort]):
        facts.append(f"{row[sort]:.3g}" if isinstance(row[sort], float) else str(row[sort]))
    return {
        "id": recording.id,
        "name": recording.name,
        "kind": recording.kind,
        "picture": thumbnail_url(project, recording) if recording.kind == "video" else None,
        "probability": float(row[gallery.PROBABILITY]),
        "facts": " · ".join(facts),
    }
