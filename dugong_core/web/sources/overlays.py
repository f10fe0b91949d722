"""What the signal on show responds to, as a picture or a lane for the player."""

import base64
import io
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from dugong_core.authoring.overlay import overlay_of, peaks_of
from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.sources import signals
from dugong_core.sources.rules import Measure, SignalRule, from_python
from dugong_core.sources.rules.saving import as_call, from_call
from dugong_core.web.sources.rule_form import Form
from dugong_core.web.sources.state import OpenFile, Screen
from dugong_core.web.timeline import channel_lanes

_COLOUR, _OPACITY = (0, 240, 170), 0.75


def overlay(project: Project, recording: str, frame: int, measure: str) -> dict[str, Any] | None:
    """Return a signal's response as a see-through picture, and the box that it covers."""
    video = project.recording(recording)
    if not 0 <= frame < video.frames:
        raise DugongError(f"{video.name} has no frame {frame}.")
    found = overlay_of(_measure_in(measure), video, project.cache, frame)
    if found is None:
        return None
    opacity = Image.fromarray((255 * _OPACITY * found.strengths).astype(np.uint8))
    picture, file, box = Image.new("RGB", opacity.size, _COLOUR), io.BytesIO(), found.region
    picture.putalpha(opacity)
    picture.save(file, "PNG", compress_level=1)
    return {
        "box": [box.left, box.top, box.right, box.bottom],
        "picture": f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}",
    }


def trace_to_draw(screen: Screen, file: OpenFile) -> dict[str, Any] | None:
    """Return the call that gives a trace's lanes, where the signal on show adds one of its own."""
    if not isinstance(from_python(file.text), SignalRule):
        return None
    measure = Form(screen, file).measure
    call = {"name": "sources.overlays/peaks", "settings": {"measure": as_call(measure)}}
    return call if measure.built_in is signals.sharp_peaks else None


def peaks(project: Project, recording: str, start: int, stop: int, measure: str) -> dict[str, Any]:
    """Return a sensor's channels as lanes, below one of the peaks that `measure` responds to."""
    found = partial(peaks_of, _measure_in(measure))
    return channel_lanes(project.recording(recording), start, stop, {"Sharp peaks": found})


def _measure_in(text: str) -> Measure:
    with suppress(SyntaxError, ValueError, TypeError, KeyError):
        if isinstance(measure := from_call(text), Measure):
            return measure
    raise DugongError("There is no such signal.")


CALLS: dict[str, Callable[..., Any]] = {"overlay": overlay, "peaks": peaks}
