"""Calls that screens make between reruns.

A rerun of the page takes several times as long as a refit, and drops input that arrives faster,
so whatever follows a key or a dragged slider comes here instead, as JSON.

To add a call, put its function in a dictionary named `CALLS` in any module of this package. It gets
the project, as seen for the question that the address names. If it has a parameter named `reader`,
that is the number of the reader whom the body names, or else of the browser's.
"""

import inspect
import logging
import pkgutil
import sqlite3
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from dugong_core import web
from dugong_core.errors import DugongError, explain, is_expected
from dugong_core.project import Project
from dugong_core.project.readers import FIRST_READER
from dugong_core.web import routes, session
from dugong_core.web.reader import named_reader

# Streamlit would compress each answer, which takes longer than sending it across one computer.
_HEADERS = {**routes.PATIENT_DATA, "Content-Encoding": "identity"}


def api_url(project: Project) -> str:
    """Return the address at which PART/NAME runs `CALLS[NAME](project, **body)` of web/PART.py."""
    return f"/dugong/api/{session.question_key(project)}"


@cache
def _modules() -> frozenset[str]:
    return frozenset(each.name for each in pkgutil.walk_packages(web.__path__, f"{web.__name__}."))


def _calls(module: str) -> dict[str, Callable[..., Any]]:
    return getattr(import_module(module), "CALLS", {}) if module in _modules() else {}


async def _call(request: Request) -> Response:
    return await run_in_threadpool(
        _answer, await request.json(), request.cookies, **request.path_params
    )


def _answer(
    body: dict[str, Any], cookies: Mapping[str, str], key: str, part: str, name: str
) -> Response:
    """Answer a call. 422 refuses it for good, and after any other failure it may be sent again."""
    project = session.project_with_key(key.partition("-")[0])
    call = _calls(f"{web.__name__}.{part}").get(name)
    if project is None or call is None or not project.is_trusted:
        raise HTTPException(404)
    try:
        if (asked := session.project_with_key(key)) is None:
            raise DugongError("Not done: its question has been removed from the project.")
        reader = body.pop("reader", None)
        if "reader" in inspect.signature(call).parameters:
            own = named_reader(asked, cookies) or FIRST_READER if reader is None else reader
            body["reader"] = asked.readers.id_of(own)
        return JSONResponse(call(asked, **body), headers=_HEADERS)
    except Exception as error:
        if not is_expected(error):
            logging.getLogger(__name__).error("A call failed", exc_info=error)
        passing = isinstance(error.__cause__ or error, OSError | sqlite3.Error)
        return JSONResponse({"error": explain(error)}, 503 if passing else 422)


ROUTES: list[BaseRoute] = [Route("/dugong/api/{key}/{part}/{name}", _call, methods=["POST"])]
