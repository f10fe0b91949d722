"""Files that the browser fetches directly: assets, video, sound, thumbnails and downloads.

No route takes a path. Recordings go by id, and a download by a key that a page gave out.
"""

import asyncio
import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from dugong_core.errors import DugongError
from dugong_core.files import ASSETS
from dugong_core.progress import Cancelled
from dugong_core.project import Project
from dugong_core.recordings import Recording
from dugong_core.recordings.playback import excerpts, pieces
from dugong_core.recordings.playback.cursors import Tick
from dugong_core.recordings.playback.writing import TICKS_A_SECOND
from dugong_core.web import session

# Streamlit would compress each response, which on loopback costs more time than it saves.
_AS_IT_IS = {"Content-Encoding": "identity"}
PATIENT_DATA = {"Cache-Control": "no-store", **_AS_IT_IS}
_TRIM_EVERY_PIECES = 16

_downloads: dict[str, tuple[Path, str]] = {}


def video_url(project: Project, recording: Recording) -> str:
    """Return the address that describes the playback copy. Its pieces lie below it."""
    return f"/dugong/{session.project_key(project)}/video/{recording.id}"


def excerpt_url(project: Project, recording: Recording, start: int, stop: int) -> str:
    return f"/dugong/{session.project_key(project)}/excerpt/{recording.id}/{start}/{stop}"


def thumbnail_url(project: Project, recording: Recording, frame: int | None = None) -> str:
    url = f"/dugong/{session.project_key(project)}/thumbnail/{recording.id}"
    return url if frame is None else f"{url}/{frame}"


def download_url(path: Path, file_name: str) -> str:
    key = hashlib.sha256(os.fsencode(f"{path}\n{file_name}")).hexdigest()[:32]
    _downloads[key] = (path, file_name)
    return f"/dugong/download/{key}"


def _video(recording: Recording, cache: Path, tick: Tick) -> Response:
    """Answer with a `Copy` of assets/player/pieces.js."""
    from dugong_core.recordings.playback import sound

    copy = pieces.PlaybackCopy(recording, cache)
    seconds = copy.ticks / TICKS_A_SECOND
    own = np.append(recording.times, recording.duration)
    moved = np.flatnonzero(np.abs(seconds - own) > 1 / TICKS_A_SECOND)
    described = {
        "pieceFrames": pieces.PIECE_FRAMES,
        "pixels": copy.size[0] * copy.size[1],
        "isReduced": copy.is_reduced,
        "moved": list(zip(moved.tolist(), seconds[moved].tolist(), strict=True)),
        "soundSeconds": sound.PIECE_SECONDS if sound.has_sound(recording) else None,
    }
    return JSONResponse(described)


def _piece(recording: Recording, cache: Path, tick: Tick, number: int) -> Response:
    copy = pieces.PlaybackCopy(recording, cache)
    if number % _TRIM_EVERY_PIECES == 0:
        copy.trim()
    return Response(copy.piece(number, tick), media_type="video/mp4")


def _sound(recording: Recording, cache: Path, tick: Tick, number: int) -> Response:
    from dugong_core.recordings.playback import sound

    return Response(sound.sound_piece(recording, number), media_type="audio/mp4")


def _still(recording: Recording, cache: Path, tick: Tick, frame: int) -> Response:
    return Response(excerpts.still(recording, frame, tick), media_type="image/jpeg")


def _thumbnail(recording: Recording, cache: Path, tick: Tick, frame: int | None = None) -> Response:
    return Response(excerpts.thumbnail(recording, cache, frame, tick), media_type="image/jpeg")


def _excerpt(recording: Recording, cache: Path, tick: Tick, start: int, stop: int) -> Response:
    return FileResponse(excerpts.excerpt(recording, cache, start, stop, tick))


def _video_route(path: str, respond: Callable[..., Response]) -> Route:
    """Return a route for something that is made of a video, for as long as the browser waits."""

    def answer(tick: Tick, project: str, recording: str, **numbers: int) -> Response:
        opened = session.project_with_key(project)
        if opened is None or (video := opened.recording(recording)).kind != "video":
            raise HTTPException(404)
        return respond(video, opened.cache, tick, **numbers)

    async def endpoint(request: Request) -> Response:
        given_up = threading.Event()

        def tick() -> None:
            if given_up.is_set():
                raise Cancelled

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            given_up.set()

        watching = asyncio.create_task(watch())
        try:
            response = await run_in_threadpool(answer, tick, **request.path_params)
        except (DugongError, Cancelled) as error:
            raise HTTPException(404, str(error)) from error
        finally:
            watching.cancel()
        response.headers.update(PATIENT_DATA)
        return response

    return Route(f"/dugong/{{project}}/{path}", endpoint)


def _download(request: Request) -> Response:
    path, file_name = _downloads.get(request.path_params["key"], (None, ""))
    if path is None or not path.is_file():
        raise HTTPException(404, "This file is no longer here. Make it again in Dugong.")
    return FileResponse(path, filename=file_name, headers=PATIENT_DATA)


ROUTES: list[BaseRoute] = [
    Mount("/dugong/assets", StaticFiles(directory=ASSETS)),
    Route("/dugong/download/{key}", _download),
    _video_route("video/{recording}", _video),
    _video_route("video/{recording}/piece/{number:int}", _piece),
    _video_route("video/{recording}/sound/{number:int}", _sound),
    _video_route("video/{recording}/still/{frame:int}", _still),
    _video_route("thumbnail/{recording}", _thumbnail),
    _video_route("thumbnail/{recording}/{frame:int}", _thumbnail),
    _video_route("excerpt/{recording}/{start:int}/{stop:int}", _excerpt),
]
