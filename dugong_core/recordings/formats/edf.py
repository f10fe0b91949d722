"""EDF, EDF+ and BDF, through edfio. The header's patient fields never become metadata."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import edfio
import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.formats.traces import Trace, frame_edges, probed
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import (
    MAX_TABLE_BYTES,
    MAX_VOLUME_BYTES,
    Candidate,
    ProbedRecording,
    check_bytes,
)
from dugong_core.recordings.recording import Recording, Samples

_POWER_OF = {"k": 3, "": 0, "c": -2, "m": -3, "µ": -6, "n": -9, "p": -12, "f": -15}
_UNIT = re.compile(rf"([{''.join(_POWER_OF)}]?)(V|A|T|g|m|s|Pa|Ohm|S|[lL](?:/s|/min)?|m/s\^?2)")
_HEART_LEAD = re.compile(r"(?i)\be[ck]g|^(lead ?|ml)?(i{1,3}|av[rlf]|v[1-6])$")


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    with _opened(candidate.path) as edf:
        signals = _signals(edf)
        if not signals:
            raise DugongError("It holds annotations but no signals.")
        names = list(signals)
        channels = [_channel_called(name, names) for name in options.channels or names]
        rates = [signals[name].sampling_frequency for name in channels]
        check_bytes(edf.duration * max(rates) * 4 * len(rates), MAX_VOLUME_BYTES)
        times = _times(edf, max(signals[name].samples_per_data_record for name in channels))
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
    with _opened(path) as edf:
        return {name: tidy(own.physical_dimension) for name, own in _signals(edf).items()}


def annotations(path: Path) -> list[tuple[float, float, str]]:
    """Return each annotation's start and stop, in seconds from the first sample, and its text."""
    with _opened(path) as edf:
        return [(onset, onset + (lasts or 0), text) for onset, lasts, text in edf.annotations]


def read_trace(path: Path, how: Mapping[str, Any]) -> Trace:
    """Read the channels. One for which `how` gives no unit keeps the values that the file has."""
    with _opened(path) as edf:
        signals = [_signals(edf)[name] for name in how["channels"]]
        times = _times(edf, max(signal.samples_per_data_record for signal in signals))
        values = np.empty((len(times), len(signals)), np.float32, order="F")
        for place, signal in enumerate(signals):
            data = signal.data
            if len(data) < len(times):
                data = data[np.arange(len(times)) * len(data) // len(times)]
            values[:, place] = data
            wanted = how.get("units", {}).get(how["channels"][place], "")
            values[:, place] *= factor(tidy(signal.physical_dimension), wanted) or 1
    return Trace(times, values, tuple(how["channels"]))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    check_bytes(path.stat().st_size, MAX_TABLE_BYTES)
    read = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "Incomplete data record|.*header indicates [0-9]")
            yield read(path, header_encoding="latin-1")
    except DugongError:
        raise
    except (ValueError, LookupError, ArithmeticError, UserWarning):
        raise DugongError("The EDF file is cut short or damaged. Export it again.") from None


def _signals(edf: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for place, signal in enumerate(edf.signals, start=1):
        name = signal.label.strip()
        named[f"{name} ({place})".strip() if not name or name in named else name] = signal
    return named


def _channel_called(name: str, names: list[str]) -> str:
    for place, known in enumerate(names, start=1):
        if name.strip().casefold() in (known.casefold(), str(place)):
            return known
    raise DugongError(f"It has no channel {name!r}. Its channels are: {', '.join(names)}.")


def _times(edf: Any, per_record: int) -> NDArray[np.float64]:
    """Return the samples' times. In a discontinuous file, each record says when it starts."""
    count, seconds = edf.num_data_records, edf.data_record_duration
    starts = np.arange(count) * float(seconds)
    if edf.reserved[3:5] == "+D":
        records = edf._timekeeping_signal.digital.reshape(count, -1)
        starts = np.array([float(record.tobytes().split(b"\x14")[0]) for record in records])
    return (starts[:, None] - starts[0] + np.arange(per_record) * (seconds / per_record)).ravel()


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
