"""The keys that say which recording, patient and source each code in an export stands for."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.exchange.exports import codes
from dugong_core.project.stores import Stores

_GONE = " (no longer in the project)"


class CodeKeys:
    """This gives out codes, and keeps their keys in the project's keys/ folder."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self.path = stores.folder / "keys" / "recording_codes.csv"

    def for_export(self, out: Path, sources: Mapping[str, Sequence[str]]) -> codes.Codes:
        """Return the codes for an export into `out`, with those of every source in these lists."""
        names = (name for some in sources.values() for name in some)
        recordings = self._for_recordings(out)
        return codes.Codes(recordings, self.for_patients(), self._assign("source", names))

    def for_patients(self) -> dict[str, str]:
        """Return each patient's code, by `Recording.group`."""
        return self._assign("patient", (each.group for each in self._stores.recordings))

    def _for_recordings(self, out: Path) -> dict[str, str]:
        if self.path.is_relative_to(out.resolve()):
            raise DugongError(f"{out} holds the key to the codes. Export to another folder.")
        recordings = self._stores.recordings
        with self._stores.database.write() as db:  # Keeps two exports from giving two codes.
            coded = codes.assign_codes(self.path, self.names(), (r.name for r in recordings))
            rows = [(each.identity, coded[each.name]) for each in recordings]
            db.executemany("INSERT OR IGNORE INTO codes VALUES (?, ?)", rows)
        return {each.name: coded[each.name] for each in recordings}

    def names(self) -> codes.Key:
        """Return the name behind each code. A code follows its recording, whatever its name."""
        key = codes.read_key(self.path)
        names = {each.identity: each.name for each in self._stores.recordings}
        with self._stores.database.read() as db:
            bound = db.execute("SELECT identity, code FROM codes").fetchall()
        for identity, code in bound:
            if identity in names:
                key[code] = names[identity]
            elif code in key:
                key[code] = key[code].removesuffix(_GONE) + _GONE
        return key

    def _assign(self, heading: str, names: Iterable[str]) -> dict[str, str]:
        path = self.path.with_name(f"{heading}_codes.csv")
        with self._stores.database.write():
            return codes.assign_codes(path, codes.read_key(path, heading), names, heading)
