"""Label Studio's JSON: timeline labels, labels on a time span, and choices for a whole video."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dugong_core.errors import DugongError
from dugong_core.exchange.imports.marks import Annotations, Mark
from dugong_core.exchange.imports.names import Names

_NOTES = {
    "rate": "The file does not state Label Studio's frame rate, so its frames were taken to be "
    "the recordings' own. That is right if the project's frameRate was the videos' rate.",
    "predictions": "Some tasks hold only predictions, which nobody checked in Label Studio. "
    "They become expert labels too.",
    "several": "Some tasks were annotated more than once. The latest annotation was taken.",
}


def read_label_studio(path: Path, names: Names) -> Annotations:
    """Read an export of tasks, one task, or a webhook's message about one annotation."""
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        marks: list[Mark] = []
        noted: set[str] = set()
        for number, task in enumerate(content if isinstance(content, list) else [content], 1):
            marks += _task_marks(task, f"{path.name}, task {number}", names, noted)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DugongError(
            f"{path.name} is not a Label Studio export. Export the project there as JSON "
            "(not JSON-MIN), and choose that file."
        ) from error
    return Annotations("Label Studio", marks, [_NOTES[key] for key in _NOTES if key in noted])


def _task_marks(task: dict[str, Any], where: str, names: Names, noted: set[str]) -> Iterator[Mark]:
    data = task["task"]["data"] if "annotation" in task else task["data"]
    made = [task["annotation"]] if "annotation" in task else task.get("annotations") or []
    done = [annotation for annotation in made if not annotation.get("was_cancelled")]
    if len(done) > 1:
        noted.add("several")
    if not made and _is_ours(task):
        noted.add("predictions")
        done = task["predictions"]
    if not done:
        return
    recording, rate = _recording(data, names), _rate(task, data)
    yield Mark(where, recording, "listed")
    latest = max(reversed(done), key=lambda annotation: annotation.get("updated_at") or "")
    for result in latest["result"]:
        value = result.get("value", {})
        for label in value.get("timelinelabels", ()):
            for frames in value["ranges"]:
                # Frames count from 1, and a range includes its end.
                start, stop = max(int(frames["start"]) - 1, 0), int(frames["end"])
                if rate:
                    yield Mark(where, recording, "seconds", label, start / rate, stop / rate)
                else:
                    noted.add("rate")
                    yield Mark(where, recording, "frames", label, start, stop)
        timed = "start" in value and "text" not in value
        for label in value.get("labels", ()) if timed else ():
            yield Mark(
                where, recording, "seconds", label, *map(float, (value["start"], value["end"]))
            )
        for label in value.get("choices", ()) if value.keys() == {"choices"} else ():
            yield Mark(where, recording, "whole", label)
        if not timed and not value.keys() & {"timelinelabels", "choices"}:
            yield Mark(where, recording, "unusable", f"{result.get('type')} results are not read")


def _is_ours(task: dict[str, Any]) -> bool:
    """Whether this is Dugong's own export, which Label Studio has not handled.

    In Label Studio's exports, a task that nobody annotated is unreviewed, whatever was predicted.
    """
    return "id" not in task and "recording" in task["data"] and bool(task.get("predictions"))


def _recording(data: dict[str, Any], names: Names) -> str:
    """Find the recording in an address such as /data/upload/3/1a2b3c4d-clip.mp4."""
    keys = sorted(data, key=lambda key: (key != "recording", "video" not in key))
    candidates = []
    for text in (data[key] for key in keys if isinstance(data[key], str)):
        address = unquote(text.partition("?d=")[2] or text.partition("?")[0])
        candidates += [text, address, re.sub(r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)", "", address)]
    return next((name for name in candidates if len(names.matching(name)) == 1), candidates[0])


def _rate(task: dict[str, Any], data: dict[str, Any]) -> float | None:
    """The rate at which Label Studio counted frames, where the file says."""
    project = task.get("project")
    interface = project.get("label_config", "") if isinstance(project, dict) else ""
    stated = re.search(r"framerate=[\"']([\d.]+)", interface, re.IGNORECASE)
    rate = stated[1] if stated else data.get("fps") or (24 if "<Video" in interface else None)
    return float(rate) if rate else None
