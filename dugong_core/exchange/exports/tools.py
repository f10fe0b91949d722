"""Episodes in the formats of video players, ELAN and Label Studio."""

import html
import math
import mimetypes
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from dugong_core.exchange.exports.batch import Episode
from dugong_core.recordings import Recording
from dugong_core.recordings.formats.video import first_picture_seconds

ELAN_RECORDING = "dugong:recording"
"""The property of an ELAN file that names its recording."""
_ELAN_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def webvtt(recording: Recording, episodes: Sequence[Episode]) -> str:
    """Return captions that name each episode while it lasts."""
    blocks = ["WEBVTT"]
    for number, (episode, seconds) in enumerate(_played(recording, episodes), 1):
        start, stop = map(_clock, _milliseconds(*seconds))
        label = html.escape(" ".join(episode.label.split()), quote=False)
        blocks.append(f"{number}\n{start} --> {stop}\n{label} ({episode.probability:.0%})")
    return "\n\n".join(blocks) + "\n"


def elan(recording: Recording, episodes: Sequence[Episode], link_from: Path | None) -> str:
    """Return an EAF 3.0 document with one tier.

    Args:
        link_from: The folder that it will lie in, or None to leave out the link to its recording.
    """
    now = datetime.now(UTC).isoformat(timespec="seconds")
    about = {"AUTHOR": "Dugong", "DATE": now, "FORMAT": "3.0", "VERSION": "3.0"}
    root = Element("ANNOTATION_DOCUMENT", about | _ELAN_SCHEMA)
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if link_from:
        SubElement(header, "MEDIA_DESCRIPTOR", _link(recording.paths[0].absolute(), link_from))
    SubElement(header, "PROPERTY", NAME=ELAN_RECORDING).text = recording.name
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(episodes))
    order = SubElement(root, "TIME_ORDER")
    tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="episode", TIER_ID="Dugong")
    for number, (episode, seconds) in enumerate(_played(recording, episodes), 1):
        slots = {"TIME_SLOT_REF1": f"ts{2 * number - 1}", "TIME_SLOT_REF2": f"ts{2 * number}"}
        for slot, time in zip(slots.values(), _milliseconds(*seconds), strict=True):
            SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))
        holder = SubElement(tier, "ANNOTATION")
        annotation = SubElement(holder, "ALIGNABLE_ANNOTATION", slots, ANNOTATION_ID=f"a{number}")
        SubElement(annotation, "ANNOTATION_VALUE").text = episode.label
    alignable = {"GRAPHIC_REFERENCES": "false", "TIME_ALIGNABLE": "true"}
    SubElement(root, "LINGUISTIC_TYPE", alignable, LINGUISTIC_TYPE_ID="episode")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def label_studio_task(recording: Recording, episodes: Sequence[Episode]) -> dict[str, Any]:
    """Return a task with the episodes as predictions, since no person has checked them yet.

    Label Studio counts frames from 1 at one even rate, and a range includes its last frame.
    """
    rate = _even_rate(recording)
    results = []
    for number, (episode, (start_s, stop_s)) in enumerate(_played(recording, episodes), 1):
        frames = {"start": round(start_s * rate) + 1, "end": round(stop_s * rate)}
        results.append(
            {
                "id": f"episode{number}",
                "type": "timelinelabels",
                "from_name": "episodes",
                "to_name": "video",
                "score": episode.probability,
                "value": {"ranges": [frames], "timelinelabels": [episode.label]},
            }
        )
    return {
        "data": {"video": recording.name, "recording": recording.name, "fps": rate},
        "predictions": [{"model_version": "Dugong", "result": results}],
    }


def label_studio_interface(classes: Sequence[str]) -> str:
    """Return the labelling interface that those tasks go with."""
    view = Element("View")
    labels = SubElement(view, "TimelineLabels", name="episodes", toName="video")
    for name in classes[1:]:
        SubElement(labels, "Label", value=name)
    SubElement(view, "Video", name="video", value="$video", frameRate="$fps")
    indent(view)
    return tostring(view, "unicode") + "\n"


def _even_rate(recording: Recording) -> float:
    """Return the recording's own rate, or where frames are uneven, one that can tell them all
    apart.
    """
    rate = recording.frame_rate
    if rate >= 1 and np.abs(recording.times * rate - np.arange(recording.frames)).max() < 0.25:
        return rate
    steps = np.diff(recording.times, append=recording.duration)
    return float(math.ceil(1.5 / steps[steps > 0].min()))


def _link(path: Path, folder: Path) -> dict[str, str]:
    """Link to a file as ELAN does, which reads a path after "file://" and does not decode "%20"."""
    kind = mimetypes.guess_type(path.name)[0] or "unknown"
    link = {"MEDIA_URL": unquote(path.as_uri()), "MIME_TYPE": kind}
    with suppress(ValueError):  # No relative path leads from one Windows drive to another.
        relative = Path(os.path.relpath(path, folder.resolve())).as_posix()
        link["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    return link


def _played(
    recording: Recording, episodes: Sequence[Episode]
) -> list[tuple[Episode, tuple[float, float]]]:
    """Pair each episode with its start and stop on the file's clock, by which players count."""
    lead_in = first_picture_seconds(recording) if episodes else 0.0
    times = (recording.seconds((episode.start, episode.stop)) for episode in episodes)
    return [(e, (lead_in + a, lead_in + b)) for e, (a, b) in zip(episodes, times, strict=True)]


def _milliseconds(start_s: float, stop_s: float) -> tuple[int, int]:
    return round(start_s * 1000), max(round(stop_s * 1000), round(start_s * 1000) + 1)


def _clock(milliseconds: int) -> str:
    """
    >>> _clock(3_662_500)
    '01:01:02.500'
    """
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
