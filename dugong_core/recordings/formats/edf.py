"""EDF, EDF+ and BDF. The header's patient fields never become metadata.

edfio reads the header and the annotations. The samples are read here, a few records at a time.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import edfio
import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.formats.traces import Trace, frame_edges, probed
from dugong_core.recordings.long_arrays import FileRanges, Rows, piece_rows, stored
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import (
    MAX_TABLE_BYTES,
    MAX_VOLUME_BYTES,
    Candidate,
    ProbedRecording,
    check_bytes,
)
from dugong_core.recordings.recording import Recording, Samples

_HEADER_BYTES, _RECORD_COUNT = slice(184, 192), slice(236, 244)
_POWER_OF = {"k": 3, "": 0, "c": -2, "m": -3, "µ": -6, "n": -9, "p": -12, "f": -15}
_UNIT = re.compile(rf"([{''.join(_POWER_OF)}]?)(V|A|T|g|m|s|Pa|Ohm|S|[lL](?:/s|/min)?|m/s\^?2)")
_HEART_LEAD = re.compile(r"(?i)\be[ck]g|^(lead ?|ml)?(i{1,3}|av[rlf]|v[1-6])$")


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    with _checked(candidate.path):
        records = _Records(candidate.path)
        edf, signals = records.header, records.signals
        if not signals:
            raise DugongError("It holds annotations but no signals.")
        names = list(signals)
        channels = [_channel_called(name, names) for name in options.channels or names]
        rates = [signals[name].sampling_frequency for name in channels]
        seconds = records.count * edf.data_record_duration
        check_bytes(seconds * max(rates) * 4 * len(rates), MAX_VOLUME_BYTES)
        times = records.times(max(signals[name].samples_per_data_record for name in channels))
        stated = {name: tidy(signals[name].physical_dimension) for name in channels}
        code = edf.local_patient_identification.split(" ")[0]
        patient = code if edf.reserved[3:4] == "+" and code != "X" else ""
    wanted, read_in = dict(options.units or ()), {}
    for name, unit in stated.items():
        fits = factor(unit, wanted.get(name, "")) is not None
        read_in[name] = wanted[name] if fits else usual_unit(name, unit)
    changes = {(stated[name], read_in[name]) for name in channels if stated[name] != read_in[name]}
    notes = [f"Converted its readings in {old} to {new}." for old, new in sorted(changes)]
    if other := [n for n in channels if read_in[n] != (wanted.get(n) or read_in[n])]:
        notes.append(
            f"{other[0]!r} is in {read_in[other[0]] or 'no stated unit'}, and in other recordings "
            f"it is in {wanted[other[0]]}. One threshold will not suit both."
        )
    if len(set(rates)) > 1:
        notes.append(f"Slower channels repeat each value, to match the {max(rates):g} Hz ones.")
    trace = Trace(times, np.empty((len(times), 0), np.float32), tuple(channels))
    (part,) = probed(trace, {"channels": channels, "units": read_in}, options, notes)
    return [replace(part, patient_id=patient)]


def samples(recording: Recording) -> Samples:
    trace = read_trace(recording.paths[0], recording.options)
    return trace.samples(frame_edges(trace, recording.options))


def stated_units(path: Path) -> dict[str, str]:
    with _checked(path):
        return {name: tidy(own.physical_dimension) for name, own in _Records(path).signals.items()}


def annotations(path: Path) -> list[tuple[float, float, str]]:
    """Return each annotation's start and stop, in seconds from the first sample, and its text."""
    with _checked(path):
        found = _Records(path).annotations_alone().annotations
        return [(onset, onset + (lasts or 0), text) for onset, lasts, text in found]


def read_trace(path: Path, how: Mapping[str, Any]) -> Trace:
    """Read the channels. One for which `how` gives no unit keeps the values that the file has."""
    with _checked(path):
        records, units = _Records(path), how.get("units", {})
        signals = [records.signals[name] for name in how["channels"]]
        per_record = max(signal.samples_per_data_record for signal in signals)
        factors = [
            factor(tidy(signal.physical_dimension), units.get(name, "")) or 1
            for name, signal in zip(how["channels"], signals, strict=True)
        ]
        times = records.times(per_record)
        read = partial(records.readings, signals, factors, per_record)
        values = stored(read, (len(times), len(signals)), np.float32)
    return Trace(times, values, tuple(how["channels"]))


class _Records:
    """These are a file's data records. Each holds some samples of every signal in turn.

    Attributes:
        header: The file as edfio reads it, without the records.
        signals: By name, without those that hold annotations.
    """

    def __init__(self, path: Path) -> None:
        is_bdf, size = path.suffix.lower() == ".bdf", path.stat().st_size
        self._parse = partial(
            edfio.read_bdf if is_bdf else edfio.read_edf, header_encoding="latin-1"
        )
        self._sample_bytes, self._file = 3 if is_bdf else 2, FileRanges(path.open("rb"))
        self._start = int(self._file.read(0, min(size, 256)).tobytes()[_HEADER_BYTES])
        if not 256 <= self._start <= size:
            raise ValueError
        self._text = self._file.read(0, self._start).tobytes()
        self.header = self._parse(_with_field(self._text, _RECORD_COUNT, 0))
        self.signals = _signals(self.header)
        self._places, self._bytes = {}, 0
        for signal in self.header._signals:
            start = self._bytes
            self._bytes += signal.samples_per_data_record * self._sample_bytes
            self._places[id(signal)] = slice(start, self._bytes)
        self.count, rest = divmod(size - self._start, self._bytes)
        stated = int(self._text[_RECORD_COUNT])  # A recorder that is still running writes -1.
        if rest or not self.count or 0 <= stated != self.count:
            raise ValueError

    def times(self, per_record: int) -> Rows:
        """Return the samples' times. In a discontinuous file, each record says when it starts."""
        seconds = self.header.data_record_duration
        starts = np.arange(self.count) * float(seconds)
        if self.header.reserved[3:5] == "+D":
            stamps = self._bytes_of([self.header._timekeeping_signal])
            starts = np.array([float(stamp.tobytes().split(b"\x14")[0]) for stamp in stamps])
        starts, within = starts - starts[0], np.arange(per_record) * (seconds / per_record)

        def read(start: int, stop: int, _: int | None) -> NDArray[np.float64]:
            first, skipped = divmod(start, per_record)
            times = starts[first : -(-stop // per_record), None] + within
            return times.ravel()[skipped : skipped + stop - start]

        return stored(read, (self.count * per_record,), np.float64)

    def readings(
        self,
        signals: list[Any],
        factors: list[float],
        per_record: int,
        start: int,
        stop: int,
        column: int | None,
    ) -> NDArray[np.float32]:
        """Return samples `[start, stop)` of one signal or of all, at `per_record` a record."""
        chosen = range(len(signals)) if column is None else [column]
        values = np.empty((stop - start, len(chosen)), np.float32, order="F")
        for first, records in self._some(start // per_record, -(-stop // per_record)):
            row = first * per_record
            low, high = max(start, row), min(stop, row + len(records) * per_record)
            for place, number in enumerate(chosen):
                data = self._physical(records, signals[number])
                if (own := data.shape[1]) < per_record:
                    data = data[:, np.arange(per_record) * own // per_record]
                values[low - start : high - start, place] = data.ravel()[low - row : high - row]
        values *= np.array([factors[number] for number in chosen], np.float32)
        return values if column is None else values[:, 0]

    def annotations_alone(self) -> Any:
        """Return the file as edfio reads it if every other signal has no samples."""
        every: Any = self.header._signals
        text = self._text
        kept = list(self.header._annotation_signals)
        for place, signal in enumerate(every):
            if not signal._is_annotation_signal:
                at = 256 + 216 * len(every) + 8 * place
                text = _with_field(text, slice(at, at + 8), 0)
        return self._parse(text + self._bytes_of(kept).tobytes()) if kept else self.header

    def _physical(self, records: NDArray[np.uint8], signal: Any) -> NDArray[Any]:
        """Return a signal's readings in its own unit, (records, samples)."""
        raw = np.ascontiguousarray(records[:, self._places[id(signal)]])
        if self._sample_bytes == 2:
            digital = raw.view("<i2")
        else:
            highest = raw[:, 2::3].view(np.int8).astype(np.int32)
            digital = highest << 16 | raw[:, 1::3].astype(np.int32) << 8 | raw[:, ::3]
        with suppress(ZeroDivisionError, ValueError):  # Without its ranges, it stays as stored.
            top, digital_top = signal.physical_max, signal.digital_max
            gain = (top - signal.physical_min) / (digital_top - signal.digital_min)
            return (digital + (top / gain - digital_top)) * gain
        return digital

    def _bytes_of(self, signals: list[Any]) -> NDArray[np.uint8]:
        """Return these signals' part of every record, (records, bytes)."""
        places = [self._places[id(signal)] for signal in signals]
        return np.concatenate(
            [
                np.hstack([records[:, place] for place in places])
                for _, records in self._some(0, self.count)
            ]
        )

    def _some(self, start: int, stop: int) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        """Yield records `[start, stop)` a few at a time: the first's number, and their bytes."""
        step = 2 + piece_rows((self.count, self._bytes // self._sample_bytes))
        for first in range(start, stop, step):
            edges = (self._start + at * self._bytes for at in (first, min(first + step, stop)))
            yield first, self._file.read(*edges).reshape(-1, self._bytes)


def _with_field(header: bytes, field: slice, number: int) -> bytes:
    return header[: field.start] + b"%-8d" % number + header[field.stop :]


@contextmanager
def _checked(path: Path) -> Iterator[None]:
    check_bytes(path.stat().st_size, MAX_TABLE_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except DugongError:
        raise
    except (ValueError, LookupError, ArithmeticError):
        raise DugongError("The EDF file is cut short or damaged. Export it again.") from None


def _signals(edf: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for place, signal in enumerate(edf.signals, start=1):
        name = signal.label.strip()
        named[f"{name} ({place})".strip() if not name or name in named else name] = signal
    return named


def _channel_called(name: str, names: list[str]) -> str:
    """Return a channel by its name, or failing that by its number from 1."""
    spellings = [known.casefold() for known in names]
    for key, choices in ((name, names), (name.strip().casefold(), spellings)):
        if key in choices:
            return names[choices.index(key)]
    if name.strip().isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise DugongError(f"It has no channel {name!r}. Its channels are: {', '.join(names)}.")


def tidy(unit: str) -> str:
    """Spell a unit in one way, where the writer's meaning is plain.

    >>> tidy("uV "), tidy("UV"), tidy("Volts"), tidy("degC")
    ('µV', 'µV', 'V', 'degC')
    """
    unit = unit.strip()
    if volts := re.fullmatch(r"(?i)(u|µ|micro|m|milli|n|)v(olts?)?", unit):
        prefix = volts[1].lower()
        return {"u": "µ", "μ": "µ", "micro": "µ", "milli": "m"}.get(prefix, prefix) + "V"
    return f"µ{unit[1:]}" if unit.startswith("u") and _UNIT.fullmatch(f"µ{unit[1:]}") else unit


def usual_unit(channel: str, unit: str) -> str:
    """Return the unit in which a channel is read: voltages in µV, but an ECG in mV."""
    if factor(unit, "V") is None:
        return unit
    return "mV" if _HEART_LEAD.search(channel) else "µV"


def factor(unit: str, wanted: str) -> float | None:
    """Return what turns values in `unit` into `wanted`, or None where they measure other things.

    >>> factor("mV", "µV"), factor("g", "mg"), factor("mV", "%")
    (1000.0, 1000.0, None)
    """
    have, want = _UNIT.fullmatch(unit), _UNIT.fullmatch(wanted)
    if have and want and have[2].replace("^", "") == want[2].replace("^", ""):
        return 10.0 ** (_POWER_OF[have[1]] - _POWER_OF[want[1]])
    return None
