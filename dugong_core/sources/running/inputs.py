"""One recording's contents: each read once, when first needed, and noted as needed."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dugong_core import recordings
from dugong_core.recordings import Cue, Note, Samples, Span
from dugong_core.recordings.contents import read_only
from dugong_core.sources.cache.entry import Lack
from dugong_core.sources.cache.stamps import Need
from dugong_core.sources.running.film import Film, Still

if TYPE_CHECKING:
    from pathlib import Path

    from dugong_core.sources.running.session import Session

SENSOR = Need("sensor")


class MissingInput(KeyError):  # noqa: N818 - not an error
    """The recording lacks what the function needs. That is no vote, and no abstention either."""

    def __init__(self, lack: Lack | str = "") -> None:
        self.lack = lack if isinstance(lack, Lack) else Lack("other", lack)
        super().__init__(self.lack.name or self.lack.kind)


class NoSamples(Exception):  # noqa: N818 - not an error
    """The sensor has a gap here, so this one call abstains."""


class Metadata(Mapping[str, Any]):
    def __init__(self, session: "Session") -> None:
        self._session, self._cells = session, session.recording.metadata

    def __getitem__(self, column: str) -> Any:
        job = self._session.job
        job.needs.add(Need("column", str(column)))
        if column not in self._cells:
            job.went_without = True
            raise MissingInput(Lack("column", str(column)))
        return self._cells[column]

    def __iter__(self) -> Iterator[str]:
        self._session.job.needs.add(Need("metadata"))
        return iter(sorted(self._cells))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr(dict(self))


class Inputs:
    def __init__(self, session: "Session") -> None:
        self._session, self._recording = session, session.recording
        self._contents: dict[Callable[..., Any], Any] = {}
        self._cue_spans: NDArray[np.int64] | None = None
        self.duration = session.recording.duration
        self.film = Film(session.recording)
        self.metadata = Metadata(session)

    def still(self, index: int) -> Still:
        while not (still := self.film.kept(index)):
            if self._recording.kind != "video":
                self._lack(Lack("pixels"))
            self._session.reading(self.film.step_towards, index)
        return still

    def path(self) -> "Path":
        self._session.job.needs.add(Need("path"))
        return self._recording.paths[0]

    def samples(self) -> Samples:
        self._session.job.needs.add(SENSOR)
        if self._recording.kind == "sensor":
            return self._read(recordings.read_samples)
        return self._read(recordings.read_side_sensor) or self._lack(Lack("sensor"))

    def channel(self, channel: str | int | None) -> NDArray[np.float32]:
        """All its samples: (samples,), or (samples, channels) for None."""
        samples = self.samples()
        if channel is None:
            return samples.values
        if channel in samples.channels:
            return samples.values[:, samples.channels.index(channel)]
        if isinstance(channel, int | np.integer) and 0 <= channel < len(samples.channels):
            return samples.values[:, channel]
        return self._lack(Lack("channel", str(channel), choices=samples.channels))

    def readings(self, span: Span, channel: str | int | None) -> NDArray[np.float32]:
        samples, values, job = self.samples(), self.channel(channel), self._session.job
        rows = values[samples.bounds[span.start] : samples.bounds[span.stop]]
        if not len(rows):
            if not job.spans_gaps or not len(values):
                raise NoSamples("The sensor has no samples here")
            job.unsampled.add(span)
            start, stop = self._recording.seconds(span)
            count = max(1, round((stop - start) * samples.rate))
            rows = np.full((count, *values.shape[1:]), np.nan, np.float32)
        return read_only(rows)

    def has_transcript(self) -> bool:
        self._session.job.needs.add(Need("transcript"))
        self._session.job.went_without |= self._recording.transcript is None
        return self._recording.transcript is not None

    def cues(self) -> tuple[Cue, ...]:
        if not self.has_transcript():
            self._lack(Lack("transcript"))
        return self._read(recordings.read_transcript)

    def note(self) -> Note:
        return self._read(recordings.read_note)

    def text(self, span: Span) -> str:
        if self._recording.kind == "note":
            text, tokens = self.note()
            if span.start == span.stop:
                return ""
            return text[tokens[span.start].start : tokens[span.stop - 1].stop]
        cues = self.cues()
        if self._cue_spans is None:
            self._cue_spans = np.array([cue.span for cue in cues], np.int64).reshape(-1, 2)
        start, stop = self._cue_spans.T
        during = np.flatnonzero((start < span.stop) & (stop > span.start))
        return " ".join(cues[number].text for number in during)

    def close(self) -> None:
        self.film.close()
        self._contents.clear()

    def _read(self, reader: Callable[..., Any]) -> Any:
        if reader not in self._contents:
            self._contents[reader] = self._session.reading(reader, self._recording)
        return self._contents[reader]

    def _lack(self, lack: Lack) -> NoReturn:
        self._session.job.went_without = True
        raise MissingInput(lack)
