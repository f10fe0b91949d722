"""A project's exports and imports."""

import json
import secrets
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.exchange.exports import ExportOptions, codes, manifest
from dugong_core.exchange.exports.files import earlier_manifest, files_in, staging
from dugong_core.exchange.exports.part import LabelTotals, Part
from dugong_core.exchange.exports.writing import dataset_parts, require_no_predictions, write_parts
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
from dugong_core.files import write_text
from dugong_core.progress import Progress, silent
from dugong_core.project.labelling import Labelling
from dugong_core.project.measuring import Measuring
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.stores import Stores, StrPath
from dugong_core.recordings.finding import MANIFEST
from dugong_core.tables import Table
from dugong_core.wording import count

BUNDLE = "dugong-labels.zip"
_GONE = " (no longer in the project)"
_EXPORT = ExportOptions()
_IMPORT = ImportOptions()


@dataclass(frozen=True)
class Exported:
    """This says what an export wrote. `files` are relative to `folder`."""

    folder: Path
    files: list[Path]
    totals: LabelTotals
    threshold: float


class Exchange:
    """This exports and imports.

    Exports take the votes as they stand, so call `Project.run` first.
    """

    def __init__(
        self, stores: Stores, source_files: SourceFiles, measuring: Measuring, labelling: Labelling
    ) -> None:
        self._measuring = measuring
        self._stores = stores
        self._source_files = source_files
        self._labelling = labelling
        self.key_path = self._stores.folder / "keys" / "recording_codes.csv"

    @property
    def saved_options(self) -> ExportOptions:
        """Return the choices last made on the Export screen."""
        saved = self._stores.drafts.get("export") or {}
        return ExportOptions(**saved | {"formats": tuple(saved.get("formats", _EXPORT.formats))})

    @saved_options.setter
    def saved_options(self, options: ExportOptions) -> None:
        self._stores.drafts.put("export", asdict(options))

    def require_run(self) -> None:
        """Refuse to go on while a recording lacks votes or features, which would change labels."""
        if self._measuring.run_state().stale:
            raise DugongError("The sources have not been run on every recording. Run them first.")

    def totals(self) -> LabelTotals:
        """Count what an export at the model's threshold would hold."""
        dataset, labels = self._labelling.dataset(), self._labelling.labels()
        return Part.of(dataset.recordings, dataset.question.classes, labels, dataset.votes).totals

    def how_labelled(self) -> str:
        """Say what the labels rest on, in a sentence or two."""
        dataset = self._labelling.dataset()
        learner = manifest.describe_learner(self._labelling.model(), dataset)
        yours = f"your labels on {count(learner['labelled_patients'], 'dev patient')}"
        if not dataset.votes.names:
            if learner["used"]:
                return f"With no working source, Dugong learned from {yours}."
            return (
                "There is no working source, and too few expert labels to learn from, so the other "
                "frames have only the prior. Write a source, or label some recordings."
            )
        if learner["used"]:
            return f"Dugong corrected the sources from {yours}."
        if learner["labelled_patients"]:
            return f"The sources decide, since {yours} taught nothing better yet."
        return "The sources decide, since no dev patient has expert labels yet."

    def export(
        self, out: StrPath, options: ExportOptions = _EXPORT, *, progress: Progress = silent
    ) -> Exported:
        """Write the labels and their manifest into `out`, all or none."""
        out = Path(out).expanduser()
        self.require_run()
        require_no_predictions(out)
        coded = self._assign_codes(out) if options.codes else {}
        sources = self._sources()
        source_codes = self._assign_source_codes(sources) if options.codes else {}
        before, totals = self._labelling.key, []
        model = copy(self._labelling.model())
        model.threshold_ = options.threshold or model.threshold_

        def counted(part: Part) -> Part:
            totals.append(part.totals)
            return part

        with staging(out) as stage:
            parts = dataset_parts(self._labelling.dataset(), model, coded, source_codes, progress)
            write_parts(stage, map(counted, parts), options, out)
            record, earlier = self._manifest(stage, options, sources), earlier_manifest(out)
            if not coded and manifest.are_same_labels(earlier, record):
                record["files"] = earlier["files"] | record["files"]
            outdated = [out / file for file in earlier["files"] if file not in record["files"]]
            self._require_no_inputs([*(out / file for file in files_in(stage)), *outdated])
            if self._labelling.key != before:
                raise DugongError("The labels changed while they were written. Export them again.")
            if coded:
                _require_no_others(out, [*files_in(stage), Path(MANIFEST)])
                complete = f"manifest-{record['created'].replace(':', '')[:17]}.json"
                _write_json(self.key_path.with_name(complete), record)
                in_order = [coded[recording.name] for recording in self._stores.recordings]
                record = manifest.with_codes(record, in_order, source_codes)
            _write_json(stage / MANIFEST, record)
            files = files_in(stage)
        for path in outdated:
            path.unlink(missing_ok=True)
        in_all = LabelTotals(*map(sum, zip(*totals, strict=True)))
        return Exported(out, files, in_all, model.threshold_)

    def prepare_download(self, options: ExportOptions, progress: Progress = silent) -> Exported:
        """Export into the cache, in place of the last download, with a zip beside the folder."""
        downloads = self._stores.cache / "export"
        shutil.rmtree(downloads, ignore_errors=True)
        done = self.export(downloads / secrets.token_hex(4) / "labels", options, progress=progress)
        path = done.folder.with_name(BUNDLE)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
            for at, file in enumerate(done.files):
                progress("Packing the files", at, len(done.files))
                bundle.write(done.folder / file, file)
        return done

    def names(self, key: StrPath | None = None) -> RecordingNames:
        """Return a matcher for the recordings' names, which also knows our codes and `key`'s."""
        if key and not Path(key).is_file():
            raise DugongError(f"There is no file {key}. Check its name.")
        theirs = codes.read_key(Path(key)) if key else {}
        return RecordingNames(self._stores.recordings, self._key() | theirs)

    def plan_import(self, paths: Sequence[StrPath], options: ImportOptions = _IMPORT) -> ImportPlan:
        """Say what importing these files as expert labels would set. Nothing is changed.

        Another project's key to its codes may be among them.
        """
        keys = [path for path in map(Path, paths) if path.name == self.key_path.name]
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

    def _require_no_inputs(self, targets: Sequence[Path]) -> None:
        """Refuse to replace a file that the project reads, such as a user's own recordings.csv."""
        if existing := {path.resolve() for path in targets if path.exists()}:
            contents = self._stores.recording_store.contents
            inputs = {table.path for table in contents.tables}
            inputs.update(side.path for side in contents.companions.values())
            inputs.update(path for each in contents.recordings for path in each.paths)
            if clashes := existing & inputs:
                raise DugongError(
                    f"The export would replace {min(clashes)}, which this project reads. "
                    "Export to another folder. Nothing was changed."
                )

    def _assign_codes(self, out: Path) -> dict[str, str]:
        if self.key_path.is_relative_to(out.resolve()):
            raise DugongError(f"{out} holds the key to the codes. Export to another folder.")
        recordings = self._stores.recordings
        with self._stores.database.write() as db:  # Keeps two exports from giving two codes.
            coded = codes.assign_codes(self.key_path, self._key(), (r.name for r in recordings))
            rows = [(each.identity, coded[each.name]) for each in recordings]
            db.executemany("INSERT OR IGNORE INTO codes VALUES (?, ?)", rows)
        return {each.name: coded[each.name] for each in recordings}

    def _key(self) -> codes.Key:
        """Return the name behind each code. A code follows its recording, whatever its name."""
        key = codes.read_key(self.key_path)
        names = {each.identity: each.name for each in self._stores.recordings}
        with self._stores.database.read() as db:
            bound = db.execute("SELECT identity, code FROM codes").fetchall()
        for identity, code in bound:
            if identity in names:
                key[code] = names[identity]
            elif code in key:
                key[code] = key[code].removesuffix(_GONE) + _GONE
        return key

    def _assign_source_codes(self, sources: Mapping[str, Sequence[str]]) -> dict[str, str]:
        names = (name for some in sources.values() for name in some)
        path = self.key_path.with_name("source_codes.csv")
        with self._stores.database.write():
            return codes.assign_codes(path, codes.read_key(path, "source"), names, "source")

    def _sources(self) -> dict[str, Sequence[str]]:
        failures = (
            *self._source_files.runner.definitions().errors,
            *self._source_files.run_state().failures,
        )
        return {
            "used": self._labelling.votes().names,
            "switched_off": self._stores.settings.disabled,
            "failed": sorted({each.source or Path(each.file).name for each in failures}),
        }

    def _manifest(
        self, folder: Path, options: ExportOptions, sources: Mapping[str, Sequence[str]]
    ) -> dict[str, Any]:
        files = [
            self._stores.sources_folder / file for file in files_in(self._stores.sources_folder)
        ]
        files = [path for path in files if "__pycache__" not in path.parts]
        marks, sides = self._stores.expert.marks, self._stores.split.sides
        contents = self._stores.recording_store.contents
        recordings = [
            manifest.describe_recording(each)
            | {"file_checksum": contents.file_sets[contents.owners[each.name]].digest}
            | ({"split": sides[each.group]} if each.group in sides else {})
            | ({"expert_labels": marks[each.name].to_json()} if each.name in marks else {})
            for each in self._stores.recordings
        ]
        model, dataset = self._labelling.model(), self._labelling.dataset()
        return manifest.describe_export(folder, options, self._labelling.untaught(), files) | {
            "threshold": options.threshold or model.threshold_,
            "learner": manifest.describe_learner(model, dataset),
            "classes": self._stores.settings.classes,
            "sources": sources,
            "recordings": recordings,
        }


def _require_no_others(out: Path, written: list[Path]) -> None:
    if others := sorted(set(files_in(out)) - set(written)):
        raise DugongError(
            f"{out} also holds {others[0]}, which may name recordings. "
            "Export with codes into an empty folder."
        )


def _write_json(path: Path, record: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(record, indent=1, ensure_ascii=False) + "\n")


def _require_no_codes(unmatched: Sequence[Unmatched]) -> None:
    if coded := next((row for row in unmatched if codes.is_code(row.recording)), None):
        raise codes.MissingKeyError(
            f"{coded.where} names its recording by a code that another project gave. Give the key "
            "too (--key): it is keys/recording_codes.csv in that project's folder."
        )
