"""A project's exports."""

import json
import secrets
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.exchange.exports import ExportOptions, manifest
from dugong_core.exchange.exports.batch import LabelledBatch, LabelTotals
from dugong_core.exchange.exports.files import earlier_manifest, files_in, staging
from dugong_core.exchange.exports.writing import (
    dataset_batches,
    require_no_predictions,
    write_batches,
)
from dugong_core.files import write_text
from dugong_core.progress import Progress, silent
from dugong_core.project.code_keys import CodeKeys
from dugong_core.project.labelling import Labelling
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.stores import Stores, StrPath
from dugong_core.recordings.finding import MANIFEST
from dugong_core.wording import count

BUNDLE = "dugong-labels.zip"
_EXPORT = ExportOptions()


@dataclass(frozen=True)
class Exported:
    """This says what an export wrote. `files` are relative to `folder`."""

    folder: Path
    files: list[Path]
    totals: LabelTotals
    threshold: float


class Exchange:
    """This exports the labels from the votes as they stand, so call `Project.run` first."""

    def __init__(self, stores: Stores, source_files: SourceFiles, labelling: Labelling) -> None:
        self._stores = stores
        self._source_files = source_files
        self._labelling = labelling
        self._keys = CodeKeys(stores)
        self.key_path = self._keys.path

    @property
    def saved_options(self) -> ExportOptions:
        """Return the choices last made on the Export screen."""
        saved = self._stores.drafts.get(self._stores.own_name("export")) or {}
        return ExportOptions(**saved | {"formats": tuple(saved.get("formats", _EXPORT.formats))})

    @saved_options.setter
    def saved_options(self, options: ExportOptions) -> None:
        self._stores.drafts.put(self._stores.own_name("export"), asdict(options))

    def totals(self) -> LabelTotals:
        """Count what an export at the model's threshold would hold."""
        dataset, labels = self._labelling.dataset(), self._labelling.labels()
        return LabelledBatch.of(
            dataset.recordings, dataset.question.classes, labels, dataset.votes
        ).totals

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
        self._labelling.require_run()
        require_no_predictions(out)
        sources = self._sources()
        coded = self._keys.for_export(out, sources) if options.codes else None
        before, totals = self._labelling.key, []
        model = copy(self._labelling.model())
        model.threshold_ = options.threshold or model.threshold_

        def counted(batch: LabelledBatch) -> LabelledBatch:
            totals.append(batch.totals)
            return batch

        with staging(out) as stage:
            batches = dataset_batches(self._labelling.dataset(), model, coded, progress)
            write_batches(stage, map(counted, batches), options, out)
            record, earlier = self._manifest(stage, options, sources), earlier_manifest(out)
            if not coded and manifest.are_same_labels(earlier, record):
                record["files"] = earlier["files"] | record["files"]
            outdated = [out / file for file in earlier["files"] if file not in record["files"]]
            self._require_no_inputs([*(out / file for file in files_in(stage)), *outdated])
            if self._labelling.key != before:
                raise DugongError("The labels changed while they were written. Export them again.")
            if coded:
                require_no_others(out, [*files_in(stage), Path(MANIFEST)])
                complete = f"manifest-{record['created'].replace(':', '')[:17]}.json"
                _write_json(self.key_path.with_name(complete), record)
                in_order = [coded.recordings[each.name] for each in self._stores.recordings]
                record = manifest.with_codes(record, in_order, coded.sources)
            _write_json(stage / MANIFEST, record)
            files = files_in(stage)
        for path in outdated:
            path.unlink(missing_ok=True)
        in_all = LabelTotals(*map(sum, zip(*totals, strict=True)))
        return Exported(out, files, in_all, model.threshold_)

    def prepare_download(self, options: ExportOptions, progress: Progress = silent) -> Exported:
        """Export into the cache, in place of the last download, with a zip beside the folder."""
        downloads = self._stores.cache / self._stores.own_name("export")
        shutil.rmtree(downloads, ignore_errors=True)
        done = self.export(downloads / secrets.token_hex(4) / "labels", options, progress=progress)
        path = done.folder.with_name(BUNDLE)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
            for at, file in enumerate(done.files):
                progress("Packing the files", at, len(done.files))
                bundle.write(done.folder / file, file)
        return done

    def _require_no_inputs(self, targets: Sequence[Path]) -> None:
        """Refuse to replace a file that the project reads, such as a user's own recordings.csv."""
        if existing := {path.resolve() for path in targets if path.exists()}:
            contents = self._stores.recording_store.contents
            inputs = {table.path for table in contents.tables}
            inputs.update(each.path for each in contents.companions.values())
            inputs.update(path for each in contents.recordings for path in each.paths)
            if clashes := existing & inputs:
                raise DugongError(
                    f"The export would replace {min(clashes)}, which this project reads. "
                    "Export to another folder. Nothing was changed."
                )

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
        question = dataset.question
        return manifest.describe_export(folder, options, self._labelling.untaught(), files) | {
            "threshold": options.threshold or model.threshold_,
            "learner": manifest.describe_learner(model, dataset),
            "question": {
                "name": question.name,
                "ordered": question.ordered,
                "whole": question.whole,
            },
            "classes": self._stores.settings.classes,
            "sources": sources,
            "recordings": recordings,
        }


def require_no_others(out: Path, written: Sequence[Path]) -> None:
    """Refuse a folder for a coded export if it holds more than these files and folders."""
    own = set(written)
    if others := sorted(file for file in files_in(out) if own.isdisjoint([file, *file.parents])):
        raise DugongError(
            f"{out} also holds {others[0]}, which may name recordings. "
            "Export with codes into an empty folder."
        )


def _write_json(path: Path, record: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(record, indent=1, ensure_ascii=False) + "\n")
