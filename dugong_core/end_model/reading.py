"""Reading one recording for several users: the models of all questions, and the check."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from numpy.typing import NDArray

from dugong_core.features.blocks import Blocks
from dugong_core.features.plain import SharedPass, measure
from dugong_core.features.store import FeatureStore
from dugong_core.recordings import Picture, Recording, Samples, read_frames, read_samples

KEPT_BYTES = 64_000_000


class SharedReading:
    """A reading keeps what was made of a recording, so that its file is seldom decoded twice.

    Args:
        measuring: Measure the features while `pictures` go by, since they will be asked for.
        store: Holds or takes the features, in a project.
        tick: Called for each picture, and may raise to stop.
    """

    def __init__(
        self,
        recording: Recording,
        *,
        measuring: bool = False,
        store: FeatureStore | None = None,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self.recording, self._store, self._tick = recording, store, tick
        self._pass = SharedPass(recording) if measuring and not store else None
        self._kept: dict[str, list[NDArray]] = {}

    @cached_property
    def features(self) -> Blocks:
        """Return the features of the recording's own frames.

        A companion sensor's are not among them, since a model must do without it on new video.
        """
        if self._store:
            return self._store.read_or_measure(replace(self.recording, companion_sensor=None), None)
        if self.recording.kind == "video" and not (self._pass and self._pass.blocks):
            self._pass = SharedPass(self.recording)
            deque(self.pictures(), maxlen=0)
        shared, self._pass = self._pass, None
        return (shared.blocks if shared else None) or measure(self.recording)

    def pictures(self) -> Iterator[Picture]:
        """Yield a video's pictures, from the original file."""
        for index, picture in enumerate(read_frames(self.recording)):
            self._tick()
            if self._pass:
                self._pass.see(index, picture)
            yield picture

    def samples(self, units: Mapping[str, str]) -> Samples:
        """Return a sensor's samples, with its channels in these units."""
        recording = self.recording
        return read_samples(replace(recording, options={**recording.options, "units": units}))

    def shared(self, key: str, chunks: Iterator[NDArray]) -> Iterator[NDArray]:
        """Yield the chunks that came under this key before, if they were few enough to keep."""
        if key in self._kept:
            yield from self._kept[key]
            return
        kept, size = [], 0
        for chunk in chunks:
            kept.append(chunk)
            size += chunk.nbytes
            if size > KEPT_BYTES:
                kept.clear()
            yield chunk
        if size <= KEPT_BYTES:
            self._kept[key] = kept
