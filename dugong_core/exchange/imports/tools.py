"""The files of ELAN (.eaf) and Label Studio (JSON)."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.exchange.exports.tools import ELAN_RECORDING
from dugong_core.exchange.imports import AnnotatedFile, Annotation
from dugong_core.exchange.imports.matching import RecordingNames
from dugong_core.recordings import Recording, read_note, read_samples
from dugong_core.recordings.formats.table import open_table

_NOTES = {
    "rate": "The file does not state Label Studio's frame rate, so its frames were taken to be "
    "the recordings' own. That is right if the project's frameRate was the videos' rate.",
    "predictions": "Some tasks hold only predictions, which nobody checked in Label Studio. "
    "They become expert labels too.",
    "several": "Where one person annotated a task more than once, the latest was taken.",
    "times": "Regions of time series were read as values of each trace's time column.",
    "rows": "Regions of time series that do not fit a time column were read as row numbers.",
}
_UPLOAD = re.compile(r"(?:^|/upload/(?:\d+/)?)[0-9a-f]{8}-([^/]+)$")


def read_elan(path: Path, names: RecordingNames) -> AnnotatedFile:
    """Read every tier's timed annotations. An empty one takes its tier's name as its label."""
    try:
        root = ElementTree.parse(path).getroot()
        recording, origin = _linked_recording(root, path, names)
        slots = {
            slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")
        }
        marks = [Annotation(path.name, recording, "listed")]
        for tier in root.iter("TIER"):
            name = tier.get("TIER_ID", "")
            listed = marks[0]._replace(
                reader=tier.get("ANNOTATOR", ""), tier="" if name == "Dugong" else name
            )
            marks.append(listed)
            for annotation in tier.iter("ALIGNABLE_ANNOTATION"):
                where = f"{path.name}, annotation {annotation.get('ANNOTATION_ID')}"
                label = annotation.findtext("ANNOTATION_VALUE", "").strip() or name
                mark = listed._replace(where=where, kind="seconds", label=label)
                start, stop = (slots[annotation.get(f"TIME_SLOT_REF{end}")] for end in (1, 2))
                if start is None or stop is None:
                    marks.append(mark.unusable("it is not aligned in time"))
                else:
                    start_s, stop_s = ((int(edge) + origin) / 1000 for edge in (start, stop))
                    marks.append(mark._replace(start=start_s, stop=stop_s))
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise DugongError(f"{path.name} is damaged. Open it in ELAN and save it again.") from error
    if root.tag != "ANNOTATION_DOCUMENT":
        raise DugongError(f"{path.name} is not an ELAN file. Choose an .eaf file that ELAN saved.")
    return AnnotatedFile("ELAN", [mark._replace(on_file_clock=True) for mark in marks])


def _linked_recording(
    root: ElementTree.Element, path: Path, names: RecordingNames
) -> tuple[str, int]:
    """Return the recording's name, and the millisecond in it at which ELAN's clock starts."""
    # ELAN writes a path as it is. Other programs write it as a web address.
    linked = [
        (spelt(media.attrib[link]), int(media.get("TIME_ORIGIN", "0")))
        for media in root.iter("MEDIA_DESCRIPTOR")
        for link in ("MEDIA_URL", "RELATIVE_MEDIA_URL")
        for spelt in (str, unquote)
        if media.get(link)
    ]
    stated = root.findtext(f"HEADER/PROPERTY[@NAME='{ELAN_RECORDING}']")
    candidates = [(stated, linked[0][1] if linked else 0)] if stated else []
    candidates += linked or [(path.stem, 0)]
    return next((pair for pair in candidates if len(names.matching(pair[0])) == 1), candidates[0])


def read_label_studio(path: Path, names: RecordingNames) -> AnnotatedFile:
    """Read an export of tasks, one task, or a webhook's message about one annotation."""
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        marks: list[Annotation] = []
        noted: set[str] = set()
        for number, task in enumerate(content if isinstance(content, list) else [content], 1):
            marks += _task_marks(task, f"{path.name}, task {number}", names, noted)
    except DugongError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DugongError(
            f"{path.name} is not a Label Studio export. Export the project there as JSON "
            "(not JSON-MIN), and choose that file."
        ) from error
    return AnnotatedFile("Label Studio", marks, [_NOTES[key] for key in _NOTES if key in noted])


def _task_marks(
    task: dict[str, Any], where: str, names: RecordingNames, noted: set[str]
) -> Iterator[Annotation]:
    data = task["task"]["data"] if "annotation" in task else task["data"]
    made = [task["annotation"]] if "annotation" in task else task.get("annotations") or []
    done = [annotation for annotation in made if not annotation.get("was_cancelled")]
    if not made and _is_ours(task):
        noted.add("predictions")
        done = task["predictions"]
    if not done:
        return
    latest = {_reader(each): each for each in sorted(done, key=lambda a: a.get("updated_at") or "")}
    if len(latest) < len(done):
        noted.add("several")
    name, found = _recording(data, task.get("file_upload") or "", names)
    if len(found) != 1:
        for each in [recording.name for recording in found] or [name]:
            yield Annotation(where, each, "unusable", names.why_not(found))
        return
    results = _Results(found[0], data, _rate(task, data), noted)
    for reader, annotation in latest.items():
        listed = Annotation(where, name, "listed", reader=reader)
        yield listed
        for result in annotation["result"]:
            unread = listed.unusable(f"this {result.get('type')} result cannot be placed")
            yield from results.marks(listed, result.get("value", {})) or [unread]


class _Results:
    """This places the results of one task on its recording."""

    def __init__(
        self, recording: Recording, data: dict[str, Any], rate: float | None, noted: set[str]
    ) -> None:
        self._recording, self._data, self._rate, self._noted = recording, data, rate, noted

    def marks(self, listed: Annotation, value: dict[str, Any]) -> list[Annotation]:
        """Return a mark for each label and stretch of a result, or none if it cannot be read."""
        kind, places = self._recording.kind, []
        labels = value.get("timelinelabels") or value.get("timeserieslabels") or value.get("labels")
        if value.keys() == {"choices"}:
            labels, places = value["choices"], [listed._replace(kind="whole")]
        elif "timelinelabels" in value:
            places = [self._frames(listed, frames) for frames in value["ranges"]]
        elif "timeserieslabels" in value:
            places = self._samples(listed, value) if self._recording.file_format == "table" else []
        elif labels and "start" in value and kind == "note":
            places = self._words(listed, value)
        elif labels and "start" in value and "text" not in value:
            start, stop = float(value["start"]), float(value["end"])
            places = [listed._replace(kind="seconds", start=start, stop=stop, on_file_clock=True)]
        return [place._replace(label=label) for label in labels or () for place in places]

    def _frames(self, listed: Annotation, frames: dict[str, Any]) -> Annotation:
        """Place a range of frames, which counts from 1 and includes its end."""
        start, stop = max(int(frames["start"]) - 1, 0), int(frames["end"])
        mark = listed._replace(kind="frames", start=start, stop=stop, on_file_clock=True)
        if self._rate:
            return mark._replace(kind="seconds", start=start / self._rate, stop=stop / self._rate)
        self._noted.add("rate")
        return mark

    def _samples(self, listed: Annotation, value: dict[str, Any]) -> list[Annotation]:
        """Place a region whose edges are cells of the time column, or else row numbers."""
        times, cells = self._clock
        edges = [value["start"], value["end"]]
        if any(isinstance(edge, str) for edge in edges):
            rows = [at for edge in edges for at in np.flatnonzero(cells.astype(str) == edge)[:1]]
            found = times[np.array(rows, int)].tolist()
        elif cells.dtype == float and cells[0] <= edges[0] <= edges[1] <= cells[-1]:
            self._noted.add("times")
            found = np.interp(edges, cells, times).tolist()
        else:
            self._noted.add("rows")
            found = [float(times[int(edge)]) for edge in edges if edge in range(len(times))]
        if len(found) < 2:
            return []
        return [listed._replace(kind="seconds", start=found[0], stop=found[1])]

    @cached_property
    def _clock(self) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """Return each row's seconds from the first, and its cell in the time column, if there is
        one.
        """
        times = read_samples(self._recording).times[:]
        column = self._recording.options["time_column"]
        if not column:
            return times, np.array([], str)
        table = open_table(self._recording.paths[0])
        return times, np.array((table.numbers if table.is_numeric(column) else table.text)(column))

    def _words(self, listed: Annotation, value: dict[str, Any]) -> list[Annotation]:
        """Place words by their characters in the task's text, which may be one line of the note."""
        note = read_note(self._recording)
        texts = (
            each.replace("\r\n", "\n") for each in self._data.values() if isinstance(each, str)
        )
        inline = max((text for text in texts if text in note.text), key=len, default="")
        if len(inline) >= value["end"]:
            if note.text.count(inline) > 1:
                return []
            start, stop = (note.text.index(inline) + value[edge] for edge in ("start", "end"))
        else:  # A Windows line break is two characters in the file, and one in the note.
            raw = self._recording.paths[0].read_bytes().decode("utf-8-sig")
            start, stop = (value[e] - raw.count("\r\n", 0, value[e]) for e in ("start", "end"))
        quoted = value.get("text", note.text[start:stop]).replace("\\n", "\n")
        inside = [
            at for at, (_, first, last) in enumerate(note.tokens) if first < stop and last > start
        ]
        if not inside or quoted.split() != note.text[start:stop].split():
            return []
        return [listed._replace(kind="frames", start=inside[0], stop=inside[-1] + 1)]


def _reader(annotation: dict[str, Any]) -> str:
    person = annotation.get("completed_by") or ""
    return str(person.get("email") or person.get("id") if isinstance(person, dict) else person)


def _is_ours(task: dict[str, Any]) -> bool:
    """Say whether this is Dugong's own export, which Label Studio has not handled.

    In Label Studio's exports, a task that nobody annotated is unreviewed, whatever was predicted.
    """
    return "id" not in task and "recording" in task["data"] and bool(task.get("predictions"))


def _recording(
    data: dict[str, Any], upload: str, names: RecordingNames
) -> tuple[str, list[Recording]]:
    """Find the recording in an address such as /data/upload/3/1a2b3c4d-clip.mp4."""
    keys = sorted(data, key=lambda key: (key != "recording", "video" not in key))
    spellings = []
    for text in [*(data[key] for key in keys if isinstance(data[key], str)), upload]:
        address = unquote(text.partition("?d=")[2] or text.partition("?")[0])
        if stored := _UPLOAD.search(address):
            if len(found := names.uploaded_as(stored[1])) > 1:
                return text, found
            spellings += [recording.name for recording in found]
        spellings += [text, address, re.sub(r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)", "", address)]
    name = names.first_known(spellings)
    return name, names.matching(name)


def _rate(task: dict[str, Any], data: dict[str, Any]) -> float | None:
    """Return the rate at which Label Studio counted frames, where the file says."""
    project = task.get("project")
    interface = project.get("label_config", "") if isinstance(project, dict) else ""
    stated = re.search(r"framerate=[\"']([\d.]+)", interface, re.IGNORECASE)
    rate = stated[1] if stated else data.get("fps") or (24 if "<Video" in interface else None)
    return float(rate) if rate else None
