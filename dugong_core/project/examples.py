"""The folder examples/: what "Like this" rules were shown, and the matchers made from that.

A matcher is made again whenever an example may no longer be used, or features are measured in
another way. The rules that read it are then stale, as after a change to any file.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dugong_core.authoring import examples as authoring
from dugong_core.authoring.examples import EXAMPLES_FILE, ExampleSet, PickedExample, Search
from dugong_core.digests import digest, engine_version, features_version
from dugong_core.errors import DugongError
from dugong_core.features.encoder import EncoderChoice
from dugong_core.features.likeness import NO_EXAMPLES_FILE, Measured, StoredMatcher
from dugong_core.features.store import FeatureStore
from dugong_core.files import write_text
from dugong_core.progress import Progress, silent
from dugong_core.project.memo import Memo
from dugong_core.project.stores import Stores
from dugong_core.recordings import Recording

MATCHES = 12
REMOVED, TESTED = "from a recording that was removed", "from a patient who is now a test patient"


class ExampleFiles:
    """This keeps examples, which are patient data, apart from the rules that refer to them.

    Wherever a method takes a `file`, that is the examples' path from the project's folder.
    """

    def __init__(
        self, stores: Stores, features: FeatureStore, encoder: Callable[[], EncoderChoice | None]
    ) -> None:
        self._stores, self._features, self._encoder = stores, features, encoder
        self._outdated: Memo[list[str]] = Memo()

    def read(self, file: str) -> ExampleSet | None:
        """Return a rule's examples, or None if their file is lost or damaged."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            if EXAMPLES_FILE.fullmatch(file):
                return ExampleSet.from_json((self._stores.folder / file).read_text("utf-8"))
        return None

    def keep(self, examples: ExampleSet) -> str:
        """Store examples, and return their file."""
        if self.read(examples.file) != examples:
            write_text(self._stores.folder / examples.file, examples.to_json())
        return examples.file

    def adding(
        self, examples: ExampleSet, recording: Recording, span: tuple[int, int], is_like: bool
    ) -> ExampleSet:
        """Add a stretch. Its patient becomes a dev patient, since a rule learns from them."""
        if recording.name in self._stores.split.test_recordings:
            raise DugongError(
                f"{recording.name} is a test patient's, and no rule may learn from those. "
                "Take the example from another recording."
            )
        recordings = self.recordings()
        kinds = {recordings[each.identity].kind for each in self._usable(examples).examples}
        if recording.kind == "note" or kinds - {recording.kind}:
            raise DugongError("A rule's examples must all be from videos, or all from sensors.")
        more = examples.adding(PickedExample.of(recording, span, is_like))
        if recording.group not in self._stores.split.sides:
            self._stores.split.assign({recording.group: "dev"})
        return more if recording.kind == "video" else replace(more, box=None)

    def recordings(self) -> dict[str, Recording]:
        """Return the project's recordings by identity."""
        return {each.identity: each for each in self._stores.recordings}

    def patients(self) -> set[str]:
        """Return the patients who gave the saved sources their examples."""
        recordings, sets = self.recordings(), filter(None, map(self.read, self._in_sources()))
        used = (each for examples in sets for each in self._usable(examples).examples)
        return {recordings[each.identity].group for each in used}

    def left_out(self, examples: ExampleSet) -> dict[PickedExample, str]:
        """Say why, of each example that may not be used."""
        recordings, test = self.recordings(), self._stores.split.test_recordings
        return {
            each: TESTED if each.identity in recordings else REMOVED
            for each in examples.examples
            if each.identity not in recordings or recordings[each.identity].name in test
        }

    def are_outdated(self, definitions: Callable[[], object]) -> bool:
        """Say whether a saved source needs `prepare`. `definitions` change when the sources do."""
        try:
            written = (self._stores.folder / "examples").stat().st_mtime_ns
        except OSError:
            return False
        stores = self._stores
        test = stores.split.test_recordings
        key = definitions(), written, stores.recordings, test, self._encoder()
        return bool(self._outdated.get(key, self._find_outdated))

    def prepare(self, progress: Progress = silent, scheduler: str | None = None) -> None:
        """Bring the saved sources' matchers up to date, before the sources are run."""
        matchers = [self._current(file, progress, scheduler) for file in self._in_sources()]
        self._outdated = Memo()
        if any(each.encoder for each in matchers):  # Encoding is too slow for a source's limit.
            self._features.run(self._stores.recordings, self._encoder(), progress, scheduler)

    def search(self, file: str, progress: Progress = silent) -> Search:
        """Look through the dev recordings' cached features for moments like the examples."""
        stored, examples = self._current(file, progress, None), self.read(file)
        if not (stored.matcher and examples):
            raise DugongError(stored.problem)
        dev = self._measured(self._dev(), stored.encoder)
        return authoring.search(stored.matcher, examples, dev, MATCHES)

    def _in_sources(self) -> list[str]:
        files: set[str] = set()
        for path in self._stores.sources_folder.glob("[!.]*.py"):
            with suppress(OSError):
                files.update(EXAMPLES_FILE.findall(path.read_text("utf-8", "replace")))
        return sorted(files)

    def _find_outdated(self) -> list[str]:
        return [
            file
            for file in self._in_sources()
            if StoredMatcher.read(self._matcher_path(file)).stamp != self._stamp(file)
        ]

    def _current(self, file: str, progress: Progress, scheduler: str | None) -> StoredMatcher:
        stamp, path = self._stamp(file), self._matcher_path(file)
        stored = StoredMatcher.read(path)
        if stored.stamp != stamp or stored.problem:
            made = self._make(file, stamp, progress, scheduler)
            if made != stored:
                made.write(path)
            return made
        return stored

    def _make(
        self, file: str, stamp: str, progress: Progress, scheduler: str | None
    ) -> StoredMatcher:
        if not (examples := self.read(file)):
            return StoredMatcher("", problem=NO_EXAMPLES_FILE)
        usable, recordings = self._usable(examples), self.recordings()
        if not any(each.is_like for each in usable.examples):
            return StoredMatcher(stamp, problem=self._why_none(examples))
        own = [recordings[each.identity] for each in usable.examples]
        needed = list(dict.fromkeys([*own, *authoring.usual_recordings(self._dev(), own[0].kind)]))
        encoder = self._encoder_for(examples)
        self._features.run(needed, encoder, progress, scheduler)
        measured = {each.recording.identity: each for each in self._measured(needed, encoder)}
        if unread := [each.name for each in own if not measured[each.identity].blocks]:
            return StoredMatcher(
                stamp,
                problem=f"Its example in {unread[0]} could not be measured. Check that file on the "
                "Recordings screen, or open the rule and remove the example.",
            )
        matcher = authoring.fit(usable, measured)
        return StoredMatcher(stamp, matcher, encoder if matcher.uses("encoder") else None)

    def _why_none(self, examples: ExampleSet) -> str:
        reasons = [why for each, why in self.left_out(examples).items() if each.is_like]
        why = f" Its last was {reasons[-1]}." if reasons else ""
        return f"It has no example to go by.{why} Open the rule, and pick an example."

    def _stamp(self, file: str) -> str:
        """Return a text that changes with all that a matcher is made of, or "" with no examples."""
        if not (examples := self.read(file)):
            return ""
        recordings, encoder = self.recordings(), self._encoder_for(examples)
        used = [(e, recordings[e.identity].checksum) for e in self._usable(examples).examples]
        encoded = encoder and (encoder, features_version("encoder"))
        return digest(f"{used} {engine_version()} {features_version('plain')} {encoded}")

    def _usable(self, examples: ExampleSet) -> ExampleSet:
        left_out = self.left_out(examples)
        return replace(examples, examples=tuple(e for e in examples.examples if e not in left_out))

    def _encoder_for(self, examples: ExampleSet) -> EncoderChoice | None:
        """An encoder describes the whole picture, so a box does without it."""
        return None if examples.box else self._encoder()

    def _dev(self) -> list[Recording]:
        test = self._stores.split.test_recordings
        return [each for each in self._stores.recordings if each.name not in test]

    def _measured(
        self, recordings: Sequence[Recording], encoder: EncoderChoice | None
    ) -> list[Measured]:
        """Read through the whole project's features, which the store then keeps in memory."""
        everything = self._stores.recordings
        blocks = dict(
            zip(everything, self._features.read(everything, self._encoder()), strict=True)
        )
        return [Measured(each, blocks[each]) for each in recordings]

    def _matcher_path(self, file: str) -> Path:
        return self._stores.folder / StoredMatcher.file_of(file)
