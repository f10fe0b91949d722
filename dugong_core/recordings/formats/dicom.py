"""DICOM, through pydicom: multi-frame files, and series of single frames."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, get_decoder, iter_pixels, pixel_array

from dugong_core.errors import DugongError
from dugong_core.recordings.formats import arrays, dicom_tags
from dugong_core.recordings.formats.dicom_loops import (
    Loop,
    even_starts,
    is_scan,
    loops_of,
    missing_phases,
)
from dugong_core.recordings.formats.dicom_tags import metadata, warnings_of
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import (
    Candidate,
    ProbedRecording,
    check_frames,
    stated_timing,
    timing,
)
from dugong_core.recordings.recording import Picture, Recording

_DAMAGED = "The DICOM file is cut short or damaged. Export it again."
_CINE_TAGS = ("TriggerTime", "FrameTime", "TemporalPositionIdentifier")
_STILLS = ("US", "CR", "DX", "MG")


@dataclass(frozen=True, eq=False)
class LookupTable:
    """A lookup table maps `first` to the first entry.

    Values beyond either end take that end's entry.
    """

    entries: NDArray[Any]
    first: int
    bits: int

    @classmethod
    def of(cls, descriptor: Any, data: Any, header: Dataset) -> Self:
        """Read a table from a header. Eight-bit entries may take one byte each, or two."""
        count, first, bits = descriptor
        count = count % 2**16 or 2**16
        if isinstance(data, bytes):
            order = ">" if header.original_encoding[1] is False else "<"
            data = np.frombuffer(data, f"{order}u2" if len(data) >= 2 * count else "u1")
        return cls(np.array(data, np.uint16, ndmin=1)[:count], first, bits)

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        return self.entries.take(values.astype(np.int64) - self.first, axis=0, mode="clip")


def table_in(header: Dataset, sequence: str) -> LookupTable | None:
    """Return the first table of `ModalityLUTSequence` or `VOILUTSequence`, if there is one."""
    for item in header.get(sequence) or ():
        if item.get("LUTDescriptor") and item.get("LUTData"):
            return LookupTable.of(item.LUTDescriptor, item.LUTData, header)
    return None


def palette(header: Dataset) -> LookupTable:
    """Return the table of eight-bit RGB colours."""
    descriptor = header.RedPaletteColorLookupTableDescriptor
    if "RedPaletteColorLookupTableData" in header:
        # pydicom would keep only eight bits of an index into a table of eight-bit entries.
        data = (header[f"{n}PaletteColorLookupTableData"].value for n in ("Red", "Green", "Blue"))
        colours = np.stack([LookupTable.of(descriptor, own, header).entries for own in data], 1)
    else:
        indices = descriptor[1] + np.arange(descriptor[0] or 2**16)
        colours = apply_color_lut(indices, header)[:, :3]
    colours = colours >> 8 if colours.max() > 255 else colours
    return LookupTable(colours.astype(np.uint8), descriptor[1], 8)


def series_of(path: Path) -> tuple[str, str] | None:
    """Return what a file shares with the other frames of its series, and the series' number.

    The key is empty for a file that stands alone. None for a report or an index, with no picture.
    """
    with _quietly():
        header = _header(path)
        if "Rows" not in header:
            kind = header.file_meta.get("MediaStorageSOPClassUID")
            if kind and "Image" not in kind.name:
                return None
            raise DugongError(_DAMAGED)
        still = header.get("Modality") in _STILLS and not any(tag in header for tag in _CINE_TAGS)
        if still or dicom_tags.frame_count(header) > 1:
            return "", ""
        shared = ("SeriesInstanceUID", "SeriesNumber", "Rows", "Columns", "SamplesPerPixel")
        key = repr([str(header.get(keyword)) for keyword in shared])
        return key, f"{dicom_tags.number(header, 'SeriesNumber') or 0:.0f}"


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    with _quietly():
        header = _header(candidate.paths[0])
        check_frames(dicom_tags.frame_count(header))
        tags = dicom_tags.flattened(header, 0)
        parts = _probe_loops(candidate, header, options)
        known, notes = metadata(tags), warnings_of(header)
        patient = str(header.get("PatientID") or "").strip()
        return [
            replace(part, metadata=known, patient_id=patient, notes=part.notes + notes)
            for part in parts
        ]


def seek_points(recording: Recording) -> NDArray[np.intp]:
    if recording.options.get("holds_video"):
        from dugong_core.recordings.formats.video import key_frames

        return key_frames(recording.index)
    files = len(recording.paths)
    is_direct = files == recording.frames or (files == 1 and not recording.options["deflated"])
    return np.arange(recording.frames if is_direct else 1)


def frames(recording: Recording, start: int) -> Iterator[Picture]:
    options = recording.options
    if options.get("holds_video"):
        from dugong_core.recordings.formats.video import video_frames

        yield from video_frames(_video_inside(recording.paths[0]), recording.index, start)
        return
    size, rescales = (recording.width, recording.height), options["rescales"]
    curve = None
    if options.get("display_table"):
        with _quietly():
            curve = _display_table(recording.paths[0], (options["indices"] or [0])[0])
    for index, stored in enumerate(_stored_from(recording, start), start):
        yield arrays.picture(
            stored,
            size,
            options["window"],
            rescale=rescales[index % len(rescales)],
            curve=curve,
            inverted=options["inverted"],
        )


def _probe_video(path: Path, header: Dataset, options: ReadOptions) -> ProbedRecording:
    """Probe a DICOM file that holds a video stream, which takes its clock from the header."""
    from dugong_core.recordings.formats.video import probe_video

    timed = even_starts(header, dicom_tags.frame_count(header)) is not None
    video = probe_video(_video_inside(path), ReadOptions(frame_rate=1) if timed else options)
    how = {**video.options, "holds_video": True}
    if timed and how.pop("frame_rate", None) and len(video.times) > 1:
        starts = even_starts(header, len(video.times))
        times, duration = (
            stated_timing(len(video.times), options) if starts is None else timing(starts)
        )
        video = replace(video, times=times, duration=duration)
    return replace(video, options=how)


def _probe_loops(
    candidate: Candidate, header: Dataset, options: ReadOptions
) -> list[ProbedRecording]:
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax in uid.MPEGTransferSyntaxes:
        return [_probe_video(candidate.path, header, options)]
    if dicom_tags.frame_count(header) > candidate.paths[0].stat().st_size:
        raise DugongError(_DAMAGED)
    unique: dict[object, dicom_tags.FrameTags] = {}
    for path in candidate.paths:
        own = header if path == candidate.paths[0] else _header(path)
        for frame in dicom_tags.frame_tags(path, own):
            copy_of = own.get("SOPInstanceUID") or path, replace(frame, path=Path())
            unique.setdefault(copy_of, frame)
    loops = loops_of(list(unique.values()), header)
    fullest = max(loops, key=lambda loop: len(loop.frames))
    parts = []
    for place, loop in enumerate(loops):
        note = missing_phases(loop, fullest if is_scan(header) else loop)
        part = _probe_loop(loop, header, options)
        parts.append(
            replace(part, part=str(place) if len(loops) > 1 else "", notes=(note,) if note else ())
        )
    return parts


def _probe_loop(loop: Loop, header: Dataset, options: ReadOptions) -> ProbedRecording:
    indices = [frame.index for frame in loop.frames]
    rescales = [list(frame.rescale) for frame in loop.frames]
    paths = tuple(dict.fromkeys(frame.path for frame in loop.frames))
    tags = dicom_tags.flattened(header, indices[0])
    size = arrays.square_size(header.Columns, header.Rows, dicom_tags.pixel_aspect(tags))
    whole = len(paths) > 1 or indices == list(range(dicom_tags.frame_count(header)))
    how: dict[str, Any] = {
        "indices": None if whole else indices,
        "rescales": rescales[:1] if rescales.count(rescales[0]) == len(rescales) else rescales,
        "inverted": header.PhotometricInterpretation == "MONOCHROME1",
        "palette": header.PhotometricInterpretation == "PALETTE COLOR",
        "deflated": header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian,
    }
    if header.get("ModalityLUTSequence") and header.SamplesPerPixel == 1:
        rescales = [[1.0, 0.0]] * len(indices)
        how |= {"value_table": True, "rescales": rescales[:1]}
    if header.PhotometricInterpretation == "YBR_FULL_422" and not _is_compressed(header):
        how["subsampled"] = True
    if loop.starts is None:
        times, duration = stated_timing(len(indices), options)
        how["frame_rate"] = len(indices) / duration
    else:
        times, duration = timing(loop.starts)
    ends = [
        np.array(arrays.value_range([stored])) * slope + intercept
        for stored, (slope, intercept) in zip(_stored(paths, how), rescales, strict=True)
    ]
    how["window"] = list(_window(loop, header, how) or arrays.value_range(ends))
    gray = header.PhotometricInterpretation.startswith("MONOCHROME")
    if gray and "VOILUTSequence" in tags and (curve := _display_table(paths[0], indices[0])):
        how |= {"display_table": True, "window": [0, 2**curve.bits - 1]}
    return ProbedRecording("video", times, duration, *size, options=how, paths=paths)


def _window(loop: Loop, header: Dataset, how: Mapping[str, Any]) -> Sequence[float] | None:
    """Return one window for the whole loop, so that brightness can be compared between frames."""
    if how["palette"]:
        return arrays.EIGHT_BITS
    if header.SamplesPerPixel == 3:
        return 0, 2**header.BitsStored - 1
    as_stored = how["rescales"] == [[1, 0]] and not how.get("value_table")
    if header.BitsStored == 8 and not header.PixelRepresentation and as_stored:
        return arrays.EIGHT_BITS
    windows = [frame.window for frame in loop.frames if frame.window]
    return np.median(windows, axis=0).tolist() if windows else None


def _display_table(path: Path, index: int) -> LookupTable | None:
    """Return the first frame's display table, which serves for the whole loop."""
    return table_in(dicom_tags.flattened(_header(path), index), "VOILUTSequence")


def _is_compressed(header: Dataset) -> bool:
    return header.file_meta.get("TransferSyntaxUID") not in uid.UncompressedTransferSyntaxes


def _stored_from(recording: Recording, start: int) -> Iterator[NDArray[Any]]:
    paths, how = recording.paths, recording.options
    if len(paths) == recording.frames:
        return _stored(paths[start:], how)
    if len(paths) == 1 and start:
        indices = how["indices"] or range(recording.frames)
        return _stored(paths, {**how, "indices": indices[start:]})
    return islice(_stored(paths, how), start, None)


def _stored(paths: Sequence[Path], how: Mapping[str, Any]) -> Iterator[NDArray[Any]]:
    """Yield each frame's values before rescaling, or its RGB colours.

    pydicom itself converts YBR.
    """
    for path in paths:
        try:
            source = pydicom.dcmread(path) if how["deflated"] else path
            table = None
            if how["palette"]:
                table = palette(_header(path))
            elif how.get("value_table"):
                table = table_in(_header(path), "ModalityLUTSequence")
            if how.get("subsampled"):  # `iter_pixels` forgets the subsampling after one frame.
                indices = how["indices"] or range(dicom_tags.frame_count(_header(path)))
                decoded = (pixel_array(source, index=index) for index in indices)
            else:
                decoded = (array for array in iter_pixels(source, indices=how["indices"]))
            yield from map(table, decoded) if table else decoded
        except OSError:
            raise
        except Exception as error:
            raise DugongError(_why_undecodable(path, len(paths) > 1)) from error


def _why_undecodable(path: Path, name_it: bool) -> str:
    with _quietly():
        syntax = _header(path).file_meta.get("TransferSyntaxUID")
    try:
        known = syntax is None or get_decoder(syntax).is_available
    except NotImplementedError:
        known = False
    reason = _DAMAGED
    if syntax and (not known or syntax == uid.JPEGExtended12Bit):
        reason = f"Its compression ({syntax.name}) cannot be read. Export it uncompressed."
    return f"{path.name}: {reason}" if name_it else reason


def _video_inside(path: Path) -> BytesIO:
    _offsets, *fragments = pydicom.encaps.generate_fragments(pydicom.dcmread(path).PixelData)
    return BytesIO(b"".join(fragments))


def _header(path: Path) -> Dataset:
    return pydicom.dcmread(path, stop_before_pixels=True)


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide pydicom's warnings and errors, which quote tags that may hold a patient's name."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (DugongError, FileNotFoundError, PermissionError):
            raise
        except Exception:
            raise DugongError(_DAMAGED) from None
