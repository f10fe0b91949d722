"""Which shares of a long video the workers still have to run which functions on."""

from collections import defaultdict
from collections.abc import Mapping

from dugong_core.engine.cache import CacheEntry, EntryChecker, EntryStore
from dugong_core.engine.task import RunPlan, ShareResult
from dugong_core.features.sections import Sections
from dugong_core.recordings import Span

_ANSWERS_A_SHARE = 50  # So many functions' answers are kept, of drafts that were never finished.


class SharePlan:
    """The plan keeps each share's answers as they come, so a stopped run goes on where it was.

    Args:
        targets: Those of the run that are wanted on this video.
        cached: Its signals that need no computing, by key.
    """

    def __init__(
        self,
        run: RunPlan,
        targets: tuple[int, ...],
        sections: Sections,
        cached: Mapping[str, CacheEntry],
        store: EntryStore,
    ) -> None:
        self._recording, self.shares = sections.recording, sections.shares
        self._cached, self._store = cached, store
        self._wanted = {key for number in targets for key in run.keys_on_shares(number)}
        self._wanted -= cached.keys()
        self.answers: dict[str, dict[int, CacheEntry]] = defaultdict(dict)
        checker = EntryChecker(run.folder.path.parent)
        for _, place, entry in store.read(self._recording.name):
            key, start = place.split()
            if checker.holds(entry, self._recording):
                self.answers[key][int(start)] = entry

    def wanted_on(self, share: Span) -> frozenset[str]:
        """Return the keys of the functions that have yet to answer on a share."""
        return frozenset(key for key in self._wanted if share.start not in self.answers[key])

    def cached_on(self, share: Span) -> dict[str, CacheEntry]:
        """Return the cached signals, cut down to a share."""
        own = slice(8 * share.start, 8 * share.stop)
        return {key: entry._replace(data=entry.data[own]) for key, entry in self._cached.items()}

    def record(self, share: Span, result: ShareResult) -> None:
        """Keep a share's answers. What stopped there is tried on no more, so it fails at once."""
        self._wanted -= result.stopped
        name = self._recording.name
        for key, entry in result.answers.items():
            self.answers[key][share.start] = entry
        if rows := [(name, f"{key} {share.start}", e) for key, e in result.answers.items()]:
            self._store.write(rows, _ANSWERS_A_SHARE * len(self.shares))

    def give_up(self) -> None:
        """Leave the rest to the run over the whole video."""
        self._wanted = set()

    def forget(self, keys: set[str]) -> None:
        """Delete the answers of functions whose results on the whole video are cached."""
        places = [f"{key} {start}" for key in keys for start in self.answers.get(key, ())]
        self._store.delete(self._recording.name, places)
