"""All that a viewer needs to show one recording."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from dugong_core.project import Project
from dugong_core.recordings import Recording, playback_rate
from dugong_core.web.api import api_url
from dugong_core.web.components import component
from dugong_core.web.routes import video_url
from dugong_core.web.session import project_key
from dugong_core.web.timeline.lanes import Lane, packed


def scene(project: Project, recording: Recording, lanes: Sequence[Lane]) -> dict[str, Any]:
    """Return a `Scene` of assets/player/viewer.js."""
    shown: dict[str, Any] = {
        "id": recording.id,
        "name": recording.name,
        "checksum": recording.checksum,
        "kind": recording.kind,
        "frames": recording.frames,
        "edges": packed(np.append(recording.times, recording.duration), "float64"),
        "api": api_url(project),
    }
    if recording.kind == "video":
        shown |= {"video": video_url(project, recording), "rate": playback_rate(recording)}
    return {"recording": shown, "classes": project.settings.classes, "lanes": lanes}


def viewer(
    project: Project,
    recording: Recording,
    lanes: Sequence[Lane],
    *,
    key: str,
    height: int = 420,
    frame: int | None = None,
) -> None:
    """Put a player and a timeline on the page. It plays on across reruns, and seeks to `frame`
    whenever that changes."""
    data = {"scene": json.dumps(scene(project, recording, lanes)), "frame": frame, "height": height}
    component("player/viewer.js")(key=key, data=data)


def screen_data(project: Project) -> dict[str, Any]:
    """Return for a screen that fetches the rest itself.

    `votes` changes when it has to fetch again.
    """
    votes = str(project.run_state().key)
    return {"api": api_url(project), "project": project_key(project), "votes": votes}
