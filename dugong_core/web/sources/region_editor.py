"""A rule's region: its controls in the builder, and what is drawn over the picture."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.recordings import Recording
from dugong_core.recordings.scan import Scan, scan_of
from dugong_core.sources.region import box_around
from dugong_core.sources.rules import Measure, SignalRule, from_python
from dugong_core.sources.rules.measure import Box
from dugong_core.sources.rules.saving import as_call
from dugong_core.web.sources.rule_form import Form
from dugong_core.web.sources.state import OpenFile, Screen

_FIRST_BOX = (0.3, 0.3, 0.7, 0.7)
_WHOLE_FAN = (0.05, 0.1, 0.95, 0.95)
_HINTS = {
    "polygon": "Drag a pale dot to add a corner. Double-click a corner to remove it.",
    "line": "Drag on the picture to draw the line, or drag its ends.",
}


def region_controls(form: Form) -> None:
    """Show the region's settings, in a row. Those that the shape has no use for are left out."""
    measure, scan = form.measure, _scan(form.screen.recording)
    shape = _shape_of(measure)

    def change(reshape: Callable[..., Measure], *entered: object) -> None:
        form.change_measure(reshape(form.measure, *entered), same_scale=True)

    if not shape:
        st.markdown("Measured on the whole picture. **Drag on it to draw a region.**")
    elif shape == "fan":
        st.toggle(
            "Adjust the fan",
            help="Drag the white dots. Every recording then gets this fan, not its own.",
            **form.bind_widget("own fan", bool(measure.fan), partial(change, _with_fan(scan))),
        )
    elif shape in _HINTS:
        st.markdown(f"{shape.capitalize()} region", help=_HINTS[shape], width="content")
    else:
        oval = partial(change, lambda measure, oval: replace(measure, oval=oval))
        st.toggle("Oval region", **form.bind_widget("oval", measure.oval, oval))
    is_relative = measure.within == "scan"
    if shape not in ("", "fan") and (is_relative or (scan and scan.is_found)):
        st.toggle(
            "Follow the scan",
            help="Keep its place in each recording's scanned area, so that it fits other machines.",
            **form.bind_widget("follows", is_relative, partial(change, _following(scan))),
        )
    shapes = {"Box": "box", "Polygon": "polygon", "Line": "line", "Ultrasound fan": "fan"}
    offered = {
        title: partial(change, reshaped, new)
        for title, new in (shapes | {"The whole picture": ""}).items()
        if new != shape
    }
    st.menu_button("Shape", type="tertiary", **form.bind_menu("shape", offered))


def reshaped(measure: Measure, shape: str) -> Measure:
    """Give a measure a region of another shape, about where its present one is."""
    whole = measure.in_region_of(Measure(measure.signal))
    if shape in ("", "fan"):
        return replace(whole, region=_WHOLE_FAN, within="fan") if shape else whole
    is_drawn = measure.region is not None and measure.within != "fan"
    box = measure.region if measure.region and is_drawn else _FIRST_BOX
    left, top, right, bottom = box if min(box[2] - box[0], box[3] - box[1]) > 0.02 else _FIRST_BOX
    points = {
        "polygon": [(left, top), (right, top), (right, bottom), (left, bottom)],
        "line": [(left, (top + bottom) / 2), (right, (top + bottom) / 2)],
        "box": [(left, top), (right, bottom)],
    }[shape]
    start = replace(whole, within=measure.within if is_drawn else "picture")
    return _through(start, points, is_box=shape == "box")


def box_to_draw(screen: Screen, file: OpenFile, box: Box | None) -> dict[str, Any]:
    """Return a plain box for assets/builder/region.js, which is no signal's region."""
    return {
        "shape": "box",
        "points": box and np.reshape(box, (2, 2)).tolist(),
        "owner": [file.id],
        "width": screen.recording.width,
        "height": screen.recording.height,
    }


def box_drawn(file: OpenFile, take: Callable[[Box], object], drawn: dict[str, Any]) -> None:
    if drawn["owner"] == [file.id]:
        take(_box_around(drawn["points"]))


def region_to_draw(screen: Screen, file: OpenFile) -> dict[str, Any] | None:
    """Return the region for assets/builder/region.js, where the rule has a use for one."""
    form, recording = Form(screen, file), screen.recording
    if not (isinstance(from_python(file.text), SignalRule) and form.measure.takes_region):
        return None
    measure = form.measure
    scan = None if measure.within == "picture" else _scan(recording)
    return box_to_draw(screen, file, None) | {
        "shape": _shape_of(measure) or "box",
        "points": measure.region and _points_of(measure),
        "area": scan.box if scan and measure.within == "scan" else None,
        "fan": (measure.fan or scan.fan) if scan and measure.within == "fan" else None,
        "adjustable": bool(measure.fan),
        "measure": as_call(measure),
        "owner": [file.id, *form.focus],
    }


def region_drawn(screen: Screen, drawn: dict[str, Any]) -> None:
    """Take a drawn region. It names its owner, since the player stays when another is opened."""
    shown = screen.file and region_to_draw(screen, screen.file)
    if screen.file and shown and all(shown[key] == drawn[key] for key in ("owner", "shape")):
        form = Form(screen, screen.file)
        measure = _through(form.measure, drawn["points"], is_box=not form.measure.points)
        if measure.fan and drawn["fan"]:
            measure = replace(measure, fan=_rounded(drawn["fan"]))
        measure.as_region()  # This refuses a fan that has been dragged inside out.
        form.change_measure(measure, same_scale=True)


def _scan(recording: Recording) -> Scan | None:
    with suppress(DugongError):  # It is no video, or its file is gone, which the trial reports.
        return scan_of(recording)
    return None


def _shape_of(measure: Measure) -> str:
    if not measure.region:
        return ""
    if measure.points:
        return "line" if len(measure.points) == 2 else "polygon"
    return "fan" if measure.within == "fan" else "oval" if measure.oval else "box"


def _points_of(measure: Measure) -> Any:
    """Return a polygon's or a line's points, or two opposite corners of a box."""
    return measure.points or np.reshape(measure.region or (), (2, 2)).tolist()


def _through(measure: Measure, points: Any, *, is_box: bool) -> Measure:
    """Return the measure with its region through these points; the inverse of `_points_of`."""
    kept: Any = tuple(map(_rounded, np.clip(points, 0, 1)))
    return replace(measure, region=_box_around(kept), points=() if is_box else kept)


def _box_around(points: Any) -> Box:
    left, top, right, bottom = _rounded(box_around(points))
    return left, top, right, bottom


def _with_fan(scan: Scan | None) -> Callable[[Measure, bool], Measure]:
    return lambda measure, own: replace(measure, fan=_rounded(scan.fan) if own and scan else None)


def _following(scan: Scan | None) -> Callable[[Measure, bool], Measure]:
    """Return a switch between shares of the picture and of `scan` that moves no region."""
    corner, far = np.reshape(scan.box if scan else (0, 0, 1, 1), (2, 2))

    def switch(measure: Measure, follows: bool) -> Measure:
        if not measure.region or measure.within != ("picture" if follows else "scan"):
            return measure
        points, size = np.array(_points_of(measure)), far - corner
        moved = (points - corner) / size if follows else corner + points * size
        measure = replace(measure, within="scan" if follows else "picture")
        return _through(measure, moved, is_box=not measure.points)

    return switch


def _rounded(numbers: Any) -> tuple[float, ...]:
    return tuple(round(float(number), 3) for number in numbers)
