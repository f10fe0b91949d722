"""ELAN's annotation files (.eaf)."""

from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from dugong_core.errors import DugongError
from dugong_core.exchange.exports.tools import ELAN_RECORDING
from dugong_core.exchange.imports.marks import AnnotatedFile, Annotation
from dugong_core.exchange.imports.names import RecordingNames


def read_elan(path: Path, names: RecordingNames) -> AnnotatedFile:
    """Read every tier's timed annotations. An empty one takes its tier's name as its label."""
    try:
        root = ElementTree.parse(path).getroot()
        recording, origin = _recording(root, path, names)
        slots = {
            slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")
        }
        marks = [Annotation(path.name, recording, "listed")]
        for tier in root.iter("TIER"):
            for annotation in tier.iter("ALIGNABLE_ANNOTATION"):
                where = f"{path.name}, annotation {annotation.get('ANNOTATION_ID')}"
                label = (
                    annotation.findtext("ANNOTATION_VALUE", "").strip() or tier.attrib["TIER_ID"]
                )
                start, stop = (slots[annotation.get(f"TIME_SLOT_REF{end}")] for end in (1, 2))
                if start is None or stop is None:
                    marks.append(
                        Annotation(where, recording, "unusable", "it is not aligned in time")
                    )
                else:
                    times = (int(start) + origin) / 1000, (int(stop) + origin) / 1000
                    marks.append(Annotation(where, recording, "seconds", label, *times))
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise DugongError(f"{path.name} is damaged. Open it in ELAN and save it again.") from error
    if root.tag != "ANNOTATION_DOCUMENT":
        raise DugongError(f"{path.name} is not an ELAN file. Choose an .eaf file that ELAN saved.")
    return AnnotatedFile("ELAN", [mark._replace(on_file_clock=True) for mark in marks])


def _recording(root: ElementTree.Element, path: Path, names: RecordingNames) -> tuple[str, int]:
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
