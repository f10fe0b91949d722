"""Files that the browser fetches directly: assets, videos, thumbnails and downloads.

No route takes a path. Recordings go by id, and a download by a key that a page gave out.
"""

import hashlib
import importlib.util
import os
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from dugong_core import recordings
from dugong_core.errors import DugongError
from dugong_core.files import ASSETS
from dugong_core.project import Project
from dugong_core.recordings import Recording
from dugong_core.recordings.excerpts import excerpt
from dugong_core.web import session

# Streamlit would compress each response, which on loopback costs more time than it saves.
_AS_IT_IS = {"Content-Encoding": "identity"}
PATIENT_DATA = {"Cache-Control": "no-store", **_AS_IT_IS}

_downloads: dict[str, tuple[Path, str]] = {}


def video_url(project: Project, recording: Recording) -> str:
    """Return the address of the playback copy, which is made on the first request."""
    key = session.project_key(project)
    return f"/dugong/{key}/video/{recording.id}?v={recording.checksum[:12]}"


def excerpt_url(project: Project, recording: Recording, start: int, stop: int) -> str:
    return f"/dugong/{session.project_key(project)}/excerpt/{recording.id}/{start}/{stop}"


def thumbnail_url(project: Project, recording: Recording, frame: int | None = None) -> str:
    url = f"/dugong/{session.project_key(project)}/thumbnail/{recording.id}"
    return url if frame is None else f"{url}/{frame}"


def download_url(path: Path, file_name: str) -> str:
    key = hashlib.sha256(os.fsencode(f"{path}\n{file_name}")).hexdigest()[:32]
    _downloads[key] = (path, file_name)
    return f"/dugong/download/{key}"


def _picture(request: Request) -> Response:
    parameters = request.path_params
    project = session.project_with_key(parameters["project"])
    if project is None:
        raise HTTPException(404)
    try:
        recording = project.recording(parameters["recording"])
        if recording.kind != "video" or parameters.get("frame", 0) >= recording.frames:
            raise HTTPException(404)
        if parameters.get("what") == "video":
            path = recordings.playback_copy(recording, project.cache)
        elif "stop" in parameters:
            path = excerpt(recording, project.cache, parameters["frame"], parameters["stop"])
        else:
            path = recordings.thumbnail(recording, project.cache, parameters.get("frame"))
    except DugongError as error:
        raise HTTPException(404, str(error)) from error
    return FileResponse(path, headers=PATIENT_DATA)


def _download(request: Request) -> Response:
    path, file_name = _downloads.get(request.path_params["key"], (None, ""))
    if path is None or not path.is_file():
        raise HTTPException(404, "This file is no longer here. Make it again in Dugong.")
    return FileResponse(path, filename=file_name, headers=PATIENT_DATA)


def _plotly(request: Request) -> Response:
    spec = importlib.util.find_spec("plotly")
    assert spec is not None
    script = Path(str(spec.origin)).parent / "package_data" / "plotly.min.js"
    return FileResponse(script, headers={"Cache-Control": "private, max-age=86400", **_AS_IT_IS})


ROUTES: list[BaseRoute] = [
    Mount("/dugong/assets", StaticFiles(directory=ASSETS)),
    Route("/dugong/plotly.min.js", _plotly),
    Route("/dugong/download/{key}", _download),
    Route("/dugong/{project}/thumbnail/{recording}/{frame:int}", _picture),
    Route("/dugong/{project}/excerpt/{recording}/{frame:int}/{stop:int}", _picture),
    Route("/dugong/{project}/{what}/{recording}", _picture),
]
