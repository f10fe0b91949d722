"""The check of how unlike its training data a recording is.

A model keeps the range of each trait in training, widened by a margin. A stretch in which any
trait stays out of its range gets no answer. A false refusal loses a finding, so the margins are
wide: the check is for faults and for another kind of data, and lets a new person or room pass.
"""

import json
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.layout import marked_spans
from dugong_core.digests import digest
from dugong_core.end_model.encoders import Encoder, encoder_for
from dugong_core.end_model.encoders.sensor import SensorEncoder
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.settings import Example, Settings, choose_rate
from dugong_core.end_model.threads import in_threads
from dugong_core.end_model.traits import TRAITS, Traits, picture_traits, trace_traits
from dugong_core.features.store import FeatureStore
from dugong_core.files import replacing
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Recording
from dugong_core.version import __version__

STRAY_SHARE = 0.01
SHORTEST_SECONDS, FEWEST_ROWS = 2.0, 3
STEP = "Noting what is usual"


@dataclass(frozen=True)
class Usual:
    """This is what a model's training data was like.

    Attributes:
        limits: The lowest and highest accepted value of each trait. With none, all is accepted.
        sensor: The options of the sensor encoder through which traces are read.
        whole_only: The limits are too rough for a stretch, and judge only whole recordings.
    """

    limits: Mapping[str, Sequence[float]]
    sensor: Mapping[str, Any] | None = None
    whole_only: bool = False

    @classmethod
    def from_described(cls, described: Mapping[str, Any] | None, encoder: Encoder) -> Self:
        """Undo `asdict`. A file of format 1 has only its encoder's statistics of traces."""
        if described is None and isinstance(encoder, SensorEncoder):
            return cls(_limits_of_format_1(encoder), encoder.options, whole_only=True)
        if described is None:
            return cls({})
        limits = {
            name: (float(low), float(high)) for name, (low, high) in described["limits"].items()
        }
        usual = cls(limits, described["sensor"], bool(described["whole_only"]))
        if limits and encoder.kind != ("sensor" if usual.reader else "video"):
            raise ValueError("The limits are for another kind of recording.")
        return usual

    @cached_property
    def reader(self) -> SensorEncoder | None:
        return SensorEncoder(**self.sensor) if self.sensor else None

    def unlike(self, reading: SharedReading) -> tuple[NDArray[np.bool_], str]:
        """Mark the frames that are unlike the training data, (frames,), and say how most are."""
        recording = reading.recording
        if not self.limits:
            return np.zeros(recording.frames, bool), ""
        if reader := self.reader:
            traits = trace_traits(recording, reader.inputs(reading), reader.rate, reader.channels)
        else:
            traits = picture_traits(recording, reading.features["look"].values)
        edges = np.append(traits.starts, recording.frames)
        seconds = np.append(recording.times, recording.duration)[edges]
        reasons = self._rows_by_reason(traits, seconds)
        if not reasons:
            return np.zeros(recording.frames, bool), ""
        reason = max(reasons, key=lambda each: reasons[each].sum())
        rows = np.any(list(reasons.values()), axis=0)
        return np.repeat(rows, np.diff(edges)), reason if rows.any() else ""

    def _rows_by_reason(self, traits: Traits, seconds: NDArray) -> dict[str, NDArray[np.bool_]]:
        reasons: dict[str, NDArray[np.bool_]] = {}
        for name, values in traits.values.items():
            if name not in self.limits:
                continue
            kind, _, channel = name.partition(": ")
            trait, (low, high) = TRAITS[kind], self.limits[name]
            for out, clause in ((values < low, trait.if_low), (values > high, trait.if_high)):
                if clause is None:
                    continue
                share = out.sum() / max(1, np.isfinite(values).sum())
                if self.whole_only:
                    rows = np.full(len(out), share > 0.9)
                else:
                    rows = _lasting(out, seconds) | (trait.is_unit and share > 0.5)
                reason = clause.format(channel=channel)
                reasons[reason] = reasons.get(reason, False) | rows
        return reasons


def _lasting(out: NDArray[np.bool_], seconds: NDArray) -> NDArray[np.bool_]:
    """Keep the runs of rows that are too long for a flash or a jolt, which may be the finding."""
    kept = np.full(len(out), out.all())
    for start, stop in marked_spans(out):
        if stop - start >= FEWEST_ROWS and seconds[stop] - seconds[start] >= SHORTEST_SECONDS:
            kept[start:stop] = True
    return kept


def usual_of(examples: Sequence[Example], cache: Path, progress: Progress = silent) -> Usual:
    """Find what is usual in the training data. Notes have no traits, so any note is accepted.

    Args:
        cache: Holds or takes video's features and traces' traits.
    """
    recordings = [example.recording for example in examples]
    if recordings[0].kind == "note":
        return Usual({})
    is_sensor = recordings[0].kind == "sensor"
    reader = encoder_for(recordings, Settings(), choose_rate(examples)) if is_sensor else None
    store = FeatureStore(cache)

    def measure(recording: Recording, tick: Callable[[], None]) -> Traits:
        if isinstance(reader, SensorEncoder):
            return _cached_trace_traits(recording, reader, cache, tick)
        look = SharedReading(recording, store=store).features["look"]
        return picture_traits(recording, look.values)

    measured = in_threads(measure, recordings, STEP, progress)
    return Usual(limits_of(examples, measured), reader.options if reader else None)


def _cached_trace_traits(
    recording: Recording, reader: SensorEncoder, cache: Path, tick: Callable[[], None]
) -> Traits:
    """Return a trace's traits, for which the whole of it is read only the first time."""
    key = json.dumps([__version__, reader.options, recording.checksum], sort_keys=True)
    path = cache / "end_model" / "traits" / f"{digest(key)}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        saved = np.load(file)
        values = dict(zip(saved["names"].tolist(), saved["values"], strict=True))
        return Traits(saved["starts"], values)

    def chunks() -> Iterator[NDArray]:
        for chunk in reader.stream(recording):
            tick()
            yield chunk

    traits = trace_traits(recording, chunks(), reader.rate, reader.channels)
    with replacing(path, durable=False) as partial:
        names, rows = zip(*traits.values.items(), strict=True)
        np.savez(partial, starts=traits.starts, names=names, values=rows)
    return traits


def limits_of(
    examples: Sequence[Example], measured: Sequence[Traits]
) -> dict[str, tuple[float, float]]:
    """Return each trait's range, widened by its margin or by as much as patients differ.

    The range is that of all but a few stray rows, in each class by itself. So a finding that is
    rare and looks like a fault, as a flat trace does in apnoea, is usual too.
    """
    classes, patients = [], []
    for example, traits in zip(examples, measured, strict=True):
        likeliest = np.maximum.reduceat(example.probabilities[:, 1:], traits.starts)
        classes.append(np.where(likeliest.max(axis=1) >= 0.25, likeliest.argmax(axis=1) + 1, 0))
        patients.append(example.recording.group)
    row_class = np.concatenate(classes)
    row_patient = np.repeat(np.unique(patients, return_inverse=True)[1], list(map(len, classes)))

    limits, medians = {}, {}
    for name in measured[0].values:
        values = np.concatenate([traits.values[name] for traits in measured])
        known = np.isfinite(values)
        if 2 * known.sum() <= len(values):
            continue
        values, ends = values[known], [STRAY_SHARE, 1 - STRAY_SHARE]
        ranges = [np.quantile(own, ends) for own in _grouped(values, row_class[known])]
        between = np.ptp([np.median(own) for own in _grouped(values, row_patient[known])])
        margin = max(TRAITS[name.partition(": ")[0]].margin, float(between))
        low, high = float(np.min(ranges)) - margin, float(np.max(ranges)) + margin
        limits[name], medians[name] = (round(low, 2), round(high, 2)), np.median(values)
    # A level pins the unit down only where it is most of the size, as gravity is.
    if "steady level" in limits and medians["steady level"] < medians["size"] - 0.5:
        del limits["steady level"]
    return limits


def _grouped(values: NDArray, groups: NDArray) -> list[NDArray]:
    order = np.argsort(groups, kind="stable")
    return np.split(values[order], np.flatnonzero(np.diff(groups[order])) + 1)


def _limits_of_format_1(encoder: SensorEncoder) -> dict[str, tuple[float, float]]:
    """Turn each channel's mean and spread in training into limits on the size and the level.

    They say nothing of how quiet or loud a stretch got, so the size gets a wider margin.
    """
    mean, spread = encoder.standardise.mean.cpu().numpy(), encoder.standardise.spread.cpu().numpy()
    spread = np.where(spread == 1, 0, spread)  # A channel that never changed was given 1.
    level, size = (float(np.linalg.norm(each)) for each in (mean, np.hypot(mean, spread)))
    if not spread.any():
        return {}
    wide, narrow = math.log2(200), TRAITS["steady level"].margin
    limits = {"size": (math.log2(size) - wide, math.log2(size) + wide)}
    if level**2 > size**2 / 2:
        limits["steady level"] = math.log2(level) - narrow, math.log2(size) + narrow
    return limits
