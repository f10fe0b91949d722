"""EDF, EDF+ and BDF, through edfio. The header's patient fields never become metadata."""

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
from dugong_core.recordings import limits
from dugong_core.recordings.contents import Samples
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import Candidate, Probed
from dugong_core.recordings.readers.traces import Trace, frame_edges, probed
from dugong_core.recordings.recording import Recording


def probe(candidate: Candidate, options: ReadOptions) -> list[Probed]:
    with _opened(candidate.path) as edf:
        signals = _signals(edf)
        if not signals:
            raise DugongError("It holds annotations but no signals.")
        names = list(signals)
        channels = [_channel_called(name, names) for name in options.channels or names]
        rates = [signals[name].sampling_frequency for name in channels]
        limits.check_bytes(edf.duration * max(rates) * 4 * len(rates), limits.MAX_VOLUME_BYTES)
        times = _times(edf, max(signals[name].samples_per_data_record for name in channels))
        code = edf.local_patient_identification.split(" ")[0]
        patient = code if edf.reserved[3:4] == "+" and code != "X" else ""
    notes = []
    if len(set(rates)) > 1:
        notes.append(f"Slower channels repeat each value, to match the {max(rates):g} Hz ones.")
    trace = Trace(times, np.empty((len(times), 0), np.float32), tuple(channels))
    (part,) = probed(trace, {"channels": channels}, options, notes)
    return [replace(part, patient_id=patient)]


def samples(recording: Recording) -> Samples:
    trace = read_trace(recording.paths[0], recording.options)
    return trace.samples(frame_edges(trace, recording.options))


def read_trace(path: Path, how: Mapping[str, Any]) -> Trace:
    with _opened(path) as edf:
        signals = [_signals(edf)[name] for name in how["channels"]]
        times = _times(edf, max(signal.samples_per_data_record for signal in signals))
        values = np.empty((len(times), len(signals)), np.float32, order="F")
        for place, signal in enumerate(signals):
            data = signal.data
            if len(data) < len(times):
                data = data[np.arange(len(times)) * len(data) // len(times)]
            values[:, place] = data
    return Trace(times, values, tuple(how["channels"]))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    limits.check_bytes(path.stat().st_size, limits.MAX_TABLE_BYTES)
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
    """In a discontinuous file, each record's annotations begin with the time at which it starts."""
    count, seconds = edf.num_data_records, edf.data_record_duration
    starts = np.arange(count) * float(seconds)
    if edf.reserved[3:5] == "+D":
        records = edf._timekeeping_signal.digital.reshape(count, -1)
        starts = np.array([float(record.tobytes().split(b"\x14")[0]) for record in records])
    return (starts[:, None] - starts[0] + np.arange(per_record) * (seconds / per_record)).ravel()
