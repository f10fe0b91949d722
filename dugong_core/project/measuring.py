"""The project's features, and the run that brings them and the votes up to date."""

from collections.abc import Sequence
from dataclasses import replace

from dugong_core.data.features import Features
from dugong_core.engine.reports import RunState
from dugong_core.features import line_up
from dugong_core.features.encoder import EncoderChoice, cost_of
from dugong_core.features.store import FeatureStore
from dugong_core.progress import Progress
from dugong_core.project.examples import ExampleFiles
from dugong_core.project.memo import Memo
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.stores import Stores
from dugong_core.workers.local import cores


class Measuring:
    """This keeps the features of all recordings, which no label has a part in.

    Questions share them, through `sibling`. Each adds only the signals that its own sources use.
    """

    def __init__(
        self, stores: Stores, source_files: SourceFiles, sibling: "Measuring | None" = None
    ) -> None:
        self._stores, self._source_files = stores, source_files
        self._store: FeatureStore = sibling._store if sibling else FeatureStore(stores.cache)
        self._measured: Memo[Features] = sibling._measured if sibling else Memo()
        self._features: Memo[Features] = Memo()
        self.examples = ExampleFiles(stores, self._store, self._encoder)

    @property
    def key(self) -> tuple[str, str]:
        """Return a value that changes when `features` do. It reads none of them."""
        return self.key_with(self._source_files.run_state())

    def key_with(self, sources: RunState) -> tuple[str, str]:
        """Return `key`, for a caller that has just asked the runner for its state."""
        return self._store.state(self._stores.recordings, self._encoder()).key, sources.signals_key

    def features(self) -> Features:
        """Return what has been measured so far, with the signals that the sources use."""
        recordings, choice, runner = (
            self._stores.recordings,
            self._encoder(),
            self._source_files.runner,
        )
        key = self._store.state(recordings, choice).key

        def with_signals() -> Features:
            measured = self._measured.get(
                key, lambda: line_up(self._store.read(recordings, choice))
            )
            signals = runner.used_signals(recordings, self._source_files.source_names())
            if not any(values.size for values in signals):
                return measured
            return replace(measured, blocks={**measured.blocks, "signals": signals})

        return self._features.get((key, self._source_files.run_state().signals_key), with_signals)

    def run_state(self) -> RunState:
        """Say what is still to be run or measured, and what has failed."""
        recordings, state = self._stores.recordings, self._source_files.run_state()
        features = self._store.state(recordings, self._encoder())
        if features.missing:
            stale = {*state.stale, *(each.recording for each in features.missing)}
            state = replace(state, stale=tuple(each for each in recordings if each in stale))
        if self.examples.are_outdated(self._source_files.runner.definitions):
            state = replace(state, stale=recordings)
        return replace(state, unmeasured=features.failures, damaged=features.damaged)

    def run_sources(
        self, progress: Progress, scheduler: str | None, others: Sequence[SourceFiles] = ()
    ) -> RunState:
        """Run the sources, and those of `others`, and measure the videos in the same pass."""
        recordings, names = self._stores.recordings, self._source_files.source_names()
        self._store.try_again(recordings, self._encoder())
        self.examples.prepare(progress, scheduler)
        return self._source_files.runner.run(
            recordings,
            names,
            progress=progress,
            scheduler=scheduler,
            features=self._store,
            others=[(each.runner, each.source_names()) for each in others],
        )

    def measure(self, progress: Progress, scheduler: str | None) -> None:
        """Measure the features that are missing."""
        self._store.run(self._stores.recordings, self._encoder(), progress, scheduler)

    def encoder_cost(self, setting: str | None = None) -> str:
        """Say how long this encoder, or the saved one, has yet to work. "" means not at all."""
        missing = self._store.state(self._stores.recordings, self._encoder(setting)).missing
        videos = [each.recording for each in missing if each.kind == "encoder"]
        return cost_of(videos, cores()) if videos else ""

    def _encoder(self, setting: str | None = None) -> EncoderChoice | None:
        setting = self._stores.settings.encoder if setting is None else setting
        return EncoderChoice.of(setting, self._stores.folder)
