"""Which reader each browser is. It keeps their number in a cookie, which is no login."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from dugong_core.project import Project
from dugong_core.project.readers import FIRST_READER
from dugong_core.web.session import project_key


def cookie_name(project: Project) -> str:
    return f"dugong-reader-{project_key(project)}"


def named_reader(project: Project, cookies: Mapping[str, str]) -> int | None:
    """Return a browser's reader, or None if there are several and it has not said which."""
    known, said = project.readers.by_id, cookies.get(cookie_name(project))
    if len(known) == 1:
        return FIRST_READER
    return next((number for number in known if str(number) == said), None)


def browser_reader(project: Project) -> int:
    """Return the reader of this screen's browser, or the first reader if it has named none."""
    return named_reader(project, st.context.cookies) or FIRST_READER


def add(project: Project, name: str) -> dict[str, int]:
    return {"id": project.readers.add(name)}


CALLS: dict[str, Callable[..., Any]] = {"add": add}
