"""A project's exports and imports."""

import json
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.exchange.exports import codes, manifest
from dugong_core.exchange.exports.options import ExportOptions
from dugong_core.exchange.exports.part import Part, groups
from dugong_core.exchange.exports.staging import files_in, staging
from dugong_core.exchange.exports.table_files import CsvFile
from dugong_core.exchange.exports.writing import labelled_part, write_parts
from dugong_core.exchange.imports.marks import ImportOptions
from dugong_core.exchange.imports.names import Names
from dugong_core.exchange.imports.plan import ImportPlan, plan_import
from dugong_core.exchange.imports.votes import VotePlan, VoteReader
from dugong_core.files import write_text
from dugong_core.progress import Progress, silent
from dugong_core.project.marks import UNREVIEWED, Mark, Marks
from dugong_core.recordings.finding import MANIFEST

if TYPE_CHECKING:
    from dugong_core.project.project import Project

BUNDLE = "dugong-labels.zip"
_EXPORT = ExportOptions()
_IMPORT = ImportOptions()


@dataclass(frozen=True)
class Exported:
    """What an export wrote. `files` are relative to `folder`."""

    folder: Path
    files: list[Path]
    recordings: int
    frames: int
    episodes: int
    recordings_with_episodes: int


class Exchange:
    """Exports take the votes as they stand: call `Project.run` first."""

    def __init__(self, project: "Project") -> None:
        self._project = project
        self.key_path = project.folder / "keys" / "recording_codes.csv"

    @property
    def saved_options(self) -> ExportOptions:
        """The choices last made on the Export screen."""
        saved = self._project.drafts.get("export") or {}
        return ExportOptions(**saved | {"formats": tuple(saved.get("formats", _EXPORT.formats))})

    @saved_options.setter
    def saved_options(self, options: ExportOptions) -> None:
        self._project.drafts.put("export", asdict(options))

    def export(
        self, out: Path, options: ExportOptions = _EXPORT, *, progress: Progress = silent
    ) -> Exported:
        """Write the labels and their manifest into `out`, all or none."""
        project = self._project
        if project.run_state().stale:
            raise DugongError("The sources have not been run on every recording. Run them first.")
        coded = self._assign_codes(out) if options.codes else {}
        before, episodes = project.labelling.key, []

        def counted(part: Part) -> Part:
            part = part.at(options.threshold)
            episodes.append(np.bincount(part.recording_of(part.episodes.start)))
            return part

        with staging(out) as stage:
            parts = map(counted, self._parts(coded, progress))
            write_parts(stage, parts, replace(options, threshold=None))
            self._require_no_inputs([out / file for file in files_in(stage)])
            record = self._manifest(stage, options)
            if project.labelling.key != before:
                raise DugongError("The labels changed while they were written. Export them again.")
            if coded:
                _require_no_others(out, [*files_in(stage), Path(MANIFEST)])
                complete = f"manifest-{record['created'].replace(':', '')[:17]}.json"
                _write_json(self.key_path.with_name(complete), record)
                record = manifest.with_codes(record, coded, project.recordings)
            _write_json(stage / MANIFEST, record)
            files = files_in(stage)
        each, votes = np.concatenate(episodes), project.votes()
        totals = len(votes.lengths), votes.frames, int(each.sum()), int((each > 0).sum())
        return Exported(out, files, *totals)

    def prepare_download(self, options: ExportOptions, progress: Progress = silent) -> Exported:
        """Export into the cache, in place of the last download, with a zip beside the folder."""
        downloads = self._project.cache / "export"
        shutil.rmtree(downloads, ignore_errors=True)
        done = self.export(downloads / secrets.token_hex(4) / "labels", options, progress=progress)
        path = done.folder.with_name(BUNDLE)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
            for at, file in enumerate(done.files):
                progress("Packing the files", at, len(done.files))
                bundle.write(done.folder / file, file)
        return done

    def names(self) -> Names:
        """Matches what other files call the recordings, codes included."""
        return Names(self._project.recordings, codes.read_key(self.key_path))

    def plan_import(self, paths: Sequence[Path], options: ImportOptions = _IMPORT) -> ImportPlan:
        """Say what importing these files as expert labels would set. Nothing is changed."""
        return plan_import(paths, self.names(), self._project.settings.classes, options)

    def import_expert(self, paths: Sequence[Path], options: ImportOptions = _IMPORT) -> ImportPlan:
        """Import expert labels, as one step of `project.expert.undo`."""
        plan = self.plan_import(paths, options)
        self.apply(plan)
        return plan

    def apply(self, plan: ImportPlan) -> None:
        """Lay a plan's labels over those that the project has."""
        if not plan.recordings:
            reason = plan.unmatched[0] if plan.unmatched else "The file holds no labels"
            raise DugongError(f"Nothing was imported. {reason}.")
        recording = self._project.recording
        changes = {n: partial(_with_plan, plan, n, recording(n).frames) for n in plan.recordings}
        self._project.expert.edit(changes)

    def overruled(self, plan: ImportPlan) -> int:
        """Count the frames whose present expert label a plan would change."""
        changed = 0
        for name in plan.recordings.intersection(self._project.expert.marks):
            marks, frames = self._project.expert.of(name), self._project.recording(name).frames
            old, new = (m.on_frames(frames) for m in (marks, _with_plan(plan, name, frames, marks)))
            changed += int(((old != UNREVIEWED) & (old != new)).sum())
        return changed

    def plan_votes(
        self, path: Path, abstain: int, labels: Mapping[str, str | None] = _IMPORT.labels
    ) -> VotePlan:
        """Read a Snorkel matrix, or a list of votes like votes.csv. Nothing is changed."""
        project = self._project
        reader = VoteReader(
            project.recordings, self.names(), project.settings.classes, abstain, labels
        )
        return reader.read(path)

    def apply_votes(self, plan: VotePlan) -> list[str]:
        """Save each of a plan's columns as a source, and return the sources' names."""
        if not plan.runs:
            reason = plan.unmatched[0] if plan.unmatched else "The file holds no votes"
            raise DugongError(f"Nothing was imported. {reason}.")
        self._project.cache.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._project.cache) as folder:
            path = Path(folder) / "imported_votes.csv"
            with closing(CsvFile(path)) as file:
                file.write(plan.table())
            return self._project.source_files.import_votes(path)

    def _require_no_inputs(self, targets: Sequence[Path]) -> None:
        """A user's own table may well be called recordings.csv."""
        if existing := {path.resolve() for path in targets if path.exists()}:
            contents = self._project.catalog.contents
            inputs = {table.path for table in contents.tables}
            inputs.update(side.path for side in contents.sides.values())
            inputs.update(path for each in contents.recordings for path in each.paths)
            if clashes := existing & inputs:
                raise DugongError(
                    f"The export would replace {min(clashes)}, which this project reads. "
                    "Export to another folder. Nothing was changed."
                )

    def _assign_codes(self, out: Path) -> dict[str, str]:
        if self.key_path.is_relative_to(out.resolve()):
            raise DugongError(f"{out} holds the key to the codes. Export to another folder.")
        with self._project.database.write():  # Keeps two exports from giving a name two codes.
            return codes.assign_codes(self.key_path, (r.name for r in self._project.recordings))

    def _parts(self, coded: Mapping[str, str], progress: Progress) -> Iterator[Part]:
        """Label a few recordings at a time. Coded ones go in their codes' order."""
        project = self._project
        recordings, votes, model = project.recordings, project.votes(), project.model()
        order = sorted(range(len(recordings)), key=lambda at: coded.get(recordings[at].name, ""))
        for group in groups([recordings[at].frames for at in order]):
            progress("Writing the labels", group.start, len(recordings))
            chosen = order[group.start : group.stop]
            own, some = [recordings[at] for at in chosen], votes.select(chosen)
            labels = model.predict(some, project.expert.labels(own))
            if coded:
                own = [replace(each, name=coded[each.name], paths=()) for each in own]
            yield labelled_part(own, project.settings.classes, labels, some)

    def _manifest(self, folder: Path, options: ExportOptions) -> dict[str, Any]:
        project = self._project
        sources = [project.sources_folder / file for file in files_in(project.sources_folder)]
        sources = [path for path in sources if "__pycache__" not in path.parts]
        marks, sides, used = project.expert.marks, project.split.sides, project.votes().names
        contents = project.catalog.contents
        recordings = [
            manifest.describe_recording(each)
            | {"file_checksum": contents.file_sets[contents.owners[each.name]].digest}
            | ({"split": sides[each.group]} if each.group in sides else {})
            | ({"expert_labels": marks[each.name].to_json()} if each.name in marks else {})
            for each in project.recordings
        ]
        failures = (*project.runner.definitions().errors, *project.run_state().failures)
        return manifest.describe_export(folder, options, project.model(), sources) | {
            "classes": project.settings.classes,
            "sources": {
                "used": used,
                "switched_off": project.settings.disabled,
                "failed": sorted({each.source or Path(each.file).name for each in failures}),
            },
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


def _with_plan(plan: ImportPlan, name: str, frames: int, marks: Marks) -> Marks:
    if name in plan.whole:
        marks = marks.with_whole(plan.whole[name], frames, "import")
    if name not in plan.frames:
        return marks
    spans = sorted(_overlaid(marks.spans, plan.frames[name]))
    # Painting the last span is what lets `Marks` join neighbours and check `somewhere`.
    return replace(marks, spans=tuple(spans[:-1])).painted(spans[-1], frames)


def _overlaid(old: Sequence[Mark], labels: NDArray[np.int8]) -> Iterator[Mark]:
    """Yield the runs of `labels`, and the old spans where it has none, in time linear in both."""
    owner = np.full(len(labels), -1)
    for at, mark in enumerate(old):
        owner[mark.start : mark.stop] = at
    owner = np.where(labels == UNREVIEWED, owner, len(old) + labels.astype(np.int64))
    edges = np.flatnonzero(np.diff(owner, prepend=-2, append=-2)).tolist()
    for start, stop in pairwise(edges):
        if owner[start] >= len(old):
            yield Mark(start, stop, int(labels[start]), "import")
        elif owner[start] >= 0:
            yield old[owner[start]]._replace(start=start, stop=stop)
