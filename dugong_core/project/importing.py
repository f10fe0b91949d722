"""Files of labels or votes, brought into a project."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.exchange.exports import codes
from dugong_core.exchange.imports import ImportOptions
from dugong_core.exchange.imports.matching import RecordingNames
from dugong_core.exchange.imports.plan import (
    ImportPlan,
    Unmatched,
    contradicts,
    plan_import,
    plan_over_marks,
    plan_under_marks,
)
from dugong_core.exchange.imports.votes import VotePlan, plan_votes, read_votes
from dugong_core.project.code_keys import CodeKeys
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.stores import Stores, StrPath
from dugong_core.tables import Table

_IMPORT = ImportOptions()


class Importing:
    """An import is planned first, so that the user sees what it would do, and then applied."""

    def __init__(self, stores: Stores, source_files: SourceFiles) -> None:
        self._stores, self._source_files, self._keys = stores, source_files, CodeKeys(stores)

    def names(self, key: StrPath | None = None) -> RecordingNames:
        """Return a matcher for the recordings' names, which also knows our codes and `key`'s."""
        if key and not Path(key).is_file():
            raise DugongError(f"There is no file {key}. Check its name.")
        theirs = codes.read_key(Path(key)) if key else {}
        return RecordingNames(self._stores.recordings, self._keys.names() | theirs)

    def plan_import(self, paths: Sequence[StrPath], options: ImportOptions = _IMPORT) -> ImportPlan:
        """Say what importing these files as expert labels would set. Nothing is changed.

        Another project's key to its codes may be among them.
        """
        keys = [path for path in map(Path, paths) if path.name == self._keys.path.name]
        files = [path for path in map(Path, paths) if path not in keys] or keys
        key = options.key or next(iter(keys), None)
        plan = plan_import(files, self.names(key), self._stores.settings.classes, options)
        if not plan.recordings and not key:
            _require_no_codes(plan.unmatched)
        return plan

    def import_expert(
        self, paths: Sequence[StrPath], options: ImportOptions = _IMPORT, *, overwrite: bool = False
    ) -> ImportPlan:
        """Import expert labels, as one step of `project.expert.undo`. See `apply`."""
        plan = self.plan_import(paths, options)
        self.apply(plan, overwrite=overwrite)
        return plan

    def apply(self, plan: ImportPlan, *, overwrite: bool = False) -> None:
        """Add a plan's labels. Those that the project has stay as they are, unless `overwrite`."""
        if not plan.recordings:
            reasons = [*plan.disputed, *plan.unmatched, "The file holds no labels"]
            advice = " Choose one reader (--reader), or import them as votes." * bool(plan.readers)
            raise DugongError(f"Nothing was imported. {reasons[0]}.{advice}")
        change = plan_over_marks if overwrite else plan_under_marks
        recording = self._stores.recording
        changes = {n: partial(change, plan, n, recording(n).frames) for n in plan.recordings}
        self._stores.expert.edit(changes)

    def contradicted(self, plan: ImportPlan) -> list[str]:
        """Name the recordings on which a plan says otherwise than the labels that they have."""
        marks, recording = self._stores.expert.marks, self._stores.recording
        labelled = sorted(plan.recordings.intersection(marks))
        return [n for n in labelled if contradicts(plan, n, recording(n).frames, marks[n])]

    def plan_votes(self, table: Table, options: ImportOptions = _IMPORT) -> VotePlan:
        """Say which sources a table from `read_votes` would add. Nothing is changed."""
        plan = plan_votes(table, self.names(options.key), self._stores.settings.classes, options)
        if not plan.sources and not options.key:
            _require_no_codes(plan.unmatched)
        return plan

    def apply_votes(self, plan: VotePlan, *, rest_votes_no: bool = False) -> list[str]:
        """Save a plan's sources, and return their names. See `TableRule` for `rest_votes_no`."""
        if not plan.sources:
            reason = plan.unmatched[0] if plan.unmatched else "The file holds no votes"
            raise DugongError(f"Nothing was imported. {reason}.")
        add = self._source_files.add_vote_table
        return [
            add(name, votes.to_json(self._stores.recordings), votes.whole_recording, rest_votes_no)
            for name, votes in plan.sources.items()
        ]

    def import_votes(self, path: StrPath, options: ImportOptions = _IMPORT) -> list[str]:
        """Save a source for each reader or model in a file of votes, and return their names."""
        return self.apply_votes(self.plan_votes(read_votes(Path(path)), options))


def _require_no_codes(unmatched: Sequence[Unmatched]) -> None:
    if coded := next((row for row in unmatched if codes.is_code(row.recording)), None):
        raise codes.MissingKeyError(
            f"{coded.where} names its recording by a code that another project gave. Give the key "
            "too (--key): it is keys/recording_codes.csv in that project's folder."
        )
