"""Calls that screens make between reruns.

A rerun of the page takes several times as long as a refit, and drops input that arrives faster,
so whatever follows a key or a dragged slider comes here instead, as JSON.

To add a call, put its function in a dictionary named `CALLS` in any module of this package.
"""

import logging
import pkgutil
import sqlite3
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from dugong_core import web
from dugong_core.errors import explain, is_expected
from dugong_core.project import Project
from dugong_core.web import routes, session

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
    return await run_in_threadpool(_answer, await request.json(), **request.path_params)


def _answer(body: dict[str, Any], key: str, part: str, name: str) -> Response:
    """Answer a call. 422 refuses it for good, and after any other failure it may be sent again."""
    project = session.project_with_key(key)
    call = _calls(f"{web.__name__}.{part}").get(name)
    if project is None or call is None or not project.is_trusted:
        raise HTTPException(404)
    try:
        return JSONResponse(call(project, **body), headers=_HEADERS)
    except Exception as error:
        if not is_expected(error):
            logging.getLogger(__name__).error("A call failed", exc_info=error)
        passing = isinstance(error.__cause__ or error, OSError | sqlite3.Error)
        return JSONResponse({"error": explain(error)}, 503 if passing else 422)


ROUTES: list[BaseRoute] = [Route("/dugong/api/{key}/{part}/{name}", _call, methods=["POST"])]
