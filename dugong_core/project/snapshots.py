"""Named copies of the sources and the prior, to compare with and to go back to."""

import json
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring import what_if
from dugong_core.data import Dataset
from dugong_core.errors import DugongError
from dugong_core.labelling import label_dataset
from dugong_core.project.labelling import Labelling
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.source_history import difference
from dugong_core.project.stores import Stores
from dugong_core.recordings import Recording

SETTINGS = ("prior", "disabled", "dependencies", "estimator", "share_parameters")


@dataclass(frozen=True)
class Snapshot:
    """A snapshot holds sources, settings, and the episodes that they gave with no learner.

    An episode is `[start, stop, label]`. Recordings are known by their identity, or in older
    snapshots by their name.
    """

    files: dict[str, str]
    settings: dict[str, Any]
    episodes: dict[str, list[list[int]]]

    def episodes_of(self, recording: Recording) -> list[list[int]] | None:
        return self.episodes.get(recording.identity, self.episodes.get(recording.name))

    def labels(self, dataset: Dataset) -> NDArray[np.int8]:
        """Paint the episodes onto these recordings' frames."""
        labels = np.zeros(dataset.layout.frames, np.int8)
        for recording, own in zip(dataset.recordings, dataset.layout.split(labels), strict=True):
            for start, stop, label in self.episodes_of(recording) or ():
                own[start:stop] = label
        return labels


@dataclass(frozen=True)
class SnapshotDifference:
    """This says what differs from one snapshot to another.

    Attributes:
        files: The diff of each file that differs.
        settings: Both values of each setting that differs.
        labels: On the recordings that both have.
    """

    files: dict[str, str]
    settings: dict[str, tuple[Any, Any]]
    labels: what_if.LabelChange


class Snapshots:
    """These are one question's snapshots."""

    def __init__(self, stores: Stores, source_files: SourceFiles, labelling: Labelling) -> None:
        self._stores = stores
        self._source_files = source_files
        self._labelling = labelling
        self._question = stores.question_id

    def times(self) -> dict[str, float]:
        """Return when each was taken, by name, newest first."""
        with self._stores.database.read() as db:
            query = "SELECT name, time FROM snapshots WHERE question = ? ORDER BY -time"
            return dict(db.execute(query, (self._question,)).fetchall())

    def take(self, name: str) -> None:
        """Keep the present state. The sources must have been run."""
        if not name.strip():
            raise DugongError("Give the snapshot a name, such as “before the Doppler rule”.")
        now = self.get(None)
        row = (name.strip(), *map(json.dumps, (now.files, now.settings, now.episodes)), time.time())
        with self._stores.database.write() as db:
            query = "INSERT OR IGNORE INTO snapshots VALUES (?,?,?,?,?,?)"
            if not db.execute(query, (*row, self._question)).rowcount:
                raise DugongError(f"There is a snapshot named “{row[0]}”. Choose another name.")

    def get(self, name: str | None) -> Snapshot:
        """Return a snapshot, or for None the present state."""
        if name is None:
            return self._present()
        with self._stores.database.read() as db:
            query = (
                "SELECT files, settings, episodes FROM snapshots WHERE name = ? AND question = ?"
            )
            row = db.execute(query, (name, self._question)).fetchone()
        if row is None:
            raise DugongError(f"There is no snapshot named “{name}” any more.")
        return Snapshot(*map(json.loads, row))

    def compare(self, first: str, second: str | None) -> SnapshotDifference:
        old, new = self.get(first), self.get(second)
        files = {
            file: difference(old.files.get(file, ""), new.files.get(file, ""))
            for file in sorted({*old.files, *new.files})
            if old.files.get(file) != new.files.get(file)
        }
        pairs = {key: (old.settings[key], new.settings[key]) for key in SETTINGS}
        dataset = self._labelling.dataset()
        shared = dataset.select(
            [
                None not in (old.episodes_of(each), new.episodes_of(each))
                for each in dataset.recordings
            ]
        )
        change = what_if.LabelChange.between(shared, old.labels(shared), new.labels(shared))
        return SnapshotDifference(
            files, {k: pair for k, pair in pairs.items() if pair[0] != pair[1]}, change
        )

    def restore(self, name: str) -> str:
        """Go back to a snapshot. Returns the name of a new one, of the state that it replaces.

        Where nothing differs, nothing is replaced, and the name is empty.
        """
        wanted, files = self.get(name), self._source_files
        if (wanted.files, wanted.settings) == (files.texts(), self._settings()):
            return ""
        changes = self._changes_back_to(wanted)
        backup = f"Before restoring “{name}”"
        while backup in self.times():
            backup += " again"
        self.take(backup)
        files.change(changes, self.get(backup).files)
        settings = wanted.settings
        settings["disabled"] = tuple(settings["disabled"])
        settings["dependencies"] = tuple(map(tuple, settings["dependencies"]))
        self._stores.update_settings(**settings)
        return backup

    def delete(self, name: str) -> None:
        with self._stores.database.write() as db:
            query = "DELETE FROM snapshots WHERE name = ? AND question = ?"
            db.execute(query, (name, self._question))

    def _changes_back_to(self, wanted: Snapshot) -> dict[str, str | None]:
        """Return the text that each file must get, or None to delete it.

        No other question's sources may change.
        """
        files, own = self._source_files, {self._stores.question_id}
        present = files.all_texts()
        changes: dict[str, str | None] = {
            name: None for name, text in present.items() if files.questions_of(name, text) == own
        }
        for name, text in wanted.files.items():
            now = present.get(name, "")
            if text != now and (others := files.questions_of(name, now) - own):
                other = self._stores.all_settings[min(others)].name
                raise DugongError(
                    f"The snapshot would change {name}, which also holds sources of “{other}”. "
                    "Nothing was changed. Go back to that file's earlier version first."
                )
            changes[name] = text
        return changes

    def _present(self) -> Snapshot:
        dataset = self._labelling.dataset()
        recordings, votes = dataset.recordings, dataset.votes
        rules = label_dataset(self._labelling.untaught(), dataset, clamp=False)
        start, stop, label = votes.layout.runs(rules.labels)
        index = votes.layout.recording_of(start)
        rows = np.column_stack(
            [index, start - votes.offsets[index], stop - votes.offsets[index], label]
        )
        episodes: dict[str, list[list[int]]] = {each.identity: [] for each in recordings}
        for at, *episode in rows[label > 0].tolist():
            episodes[recordings[at].identity].append(episode)
        return Snapshot(self._source_files.texts(), self._settings(), episodes)

    def _settings(self) -> dict[str, Any]:
        settings = self._stores.settings
        return json.loads(json.dumps({key: getattr(settings, key) for key in SETTINGS}))
