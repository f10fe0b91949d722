"""Starting the server, and telling the user where it is."""

import os
import runpy
import secrets
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.files import APP_FOLDER
from dugong_core.warm_up import warm_up
from dugong_core.web import session

TOKEN = os.environ.get("DUGONG_TOKEN") or secrets.token_urlsafe(24)


def serve(project: Path | None, port: int | None, *, browser: bool) -> None:
    """Run app.py until it is stopped. Flags outrank any Streamlit settings in the environment."""
    words = ["streamlit", "run", str(APP_FOLDER / "app.py")]
    words += ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    words += [] if port is None else [f"--server.port={port}"]
    words += [] if browser else ["--server.headless=true"]
    words += [] if project is None else ["--", str(project)]
    sys.argv = words
    runpy.run_module("streamlit", run_name="__main__")  # As `python -m streamlit` does.


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    """Choose the first project, print the address with its token, and open it."""
    # A table's own download would let a recording's name run as a formula in a spreadsheet.
    st.set_option("client.disableDataExport", True)
    session.start_with(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
    address = f"http://127.0.0.1:{st.get_option('server.port')}/?{urlencode({'token': TOKEN})}"
    print(f"Dugong is at {address}\nPress Ctrl+C to stop it.", flush=True)
    if not st.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    warm_up(then=_label_first_project)
    yield


def _label_first_project() -> None:
    """Label from cached votes while the browser loads. The first screen reports what goes wrong."""
    with suppress(DugongError, OSError):
        project = session.latest_project()
        if project and project.is_trusted and not project.run_state().stale and project.recordings:
            project.labels()
