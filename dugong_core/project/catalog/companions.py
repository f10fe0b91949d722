"""Transcripts, sensors and reports that lie beside recordings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from dugong_core.progress import Progress
from dugong_core.project.catalog.adding import AddReport
from dugong_core.project.recording_store import TOPIC, Role, StoredCompanion, stamp_of
from dugong_core.project.stores import Stores
from dugong_core.recordings.loading import merged_notes
from dugong_core.recordings.options import NO_OPTIONS, ReadOptions
from dugong_core.recordings.probe import (
    Candidate,
    Problem,
    file_digest,
    format_module,
    formats_holding,
    in_workers,
)
from dugong_core.wording import count

ROLES: dict[str, Role] = {
    "transcript": "transcript",
    "note": "report",
    **dict.fromkeys(formats_holding("samples"), "sensor"),
}
_TAKEN = {
    "transcript": "Took a transcript for {}.",
    "sensor": "Took a sensor file for {}.",
    "report": "Took a text file as the 'report' of {}.",
}


@dataclass(frozen=True)
class NewCompanion:
    """This is a file to put beside the file set `host`.

    With no `offset`, an earlier one is kept.
    """

    file: Candidate
    host: str
    options: ReadOptions = NO_OPTIONS
    offset: float | None = None


def read_companions(
    stores: Stores,
    wanted: Sequence[NewCompanion],
    report: AddReport,
    progress: Progress,
    scheduler: str | None,
) -> None:
    """Check companion files in workers, and store them."""
    known = stores.recording_store.contents.companions
    chosen: dict[tuple[str, Role], NewCompanion] = {}
    for item in wanted:
        key = item.host, ROLES[item.file.file_format]
        if key in chosen:
            message = f"{item.host} already has a {key[1]}, {chosen[key].file.path.name}."
            report.problems.append(Problem(item.file.path, message))
            continue
        options, offset = item.options.for_format(item.file.file_format), item.offset
        if (old := known.get(key)) and old.path.name == item.file.path.name:
            options = ReadOptions.from_dict(old.options).updated(options)
            offset = old.offset if offset is None else offset
        chosen[key] = replace(item, options=options, offset=offset)
    done: dict[Candidate, tuple[StoredCompanion, Sequence[str]]] = {}
    for options in dict.fromkeys(item.options for item in chosen.values()):
        files = [item.file for item in chosen.values() if item.options == options]
        task = partial(_read, options=options)
        results, problems = in_workers(task, files, "Reading companion files", progress, scheduler)
        done.update(results)
        report.problems += problems
    read = {key: item for key, item in chosen.items() if item.file in done}
    companions = {key: replace(done[i.file][0], offset=i.offset or 0.0) for key, i in read.items()}
    if changed := {
        key: companion for key, companion in companions.items() if companion != known.get(key)
    }:
        with stores.database.write(TOPIC) as db:
            for (host, role), companion in changed.items():
                stores.recording_store.put_companion(db, host, role, companion)
    counts = Counter(role for _, role in companions)
    report.attached += [_TAKEN[role].format(count(n, "recording")) for role, n in counts.items()]
    report.notes += merged_notes(
        (item.file.path.name, note) for item in read.values() for note in done[item.file][1]
    )


def _read(file: Candidate, options: ReadOptions) -> tuple[StoredCompanion, Sequence[str]]:
    companion = StoredCompanion(
        file.path, file.file_format, stamp_of(file.paths), file_digest(file.paths)
    )
    if file.file_format == "transcript":
        from dugong_core.recordings.transcripts import captions

        return companion, () if captions(file.path) else ("It holds no captions.",)
    if file.file_format == "note":
        from dugong_core.recordings.formats.note import read_text

        return replace(companion, how={"report": read_text(file.path).strip()}), ()
    (probed,) = format_module(file).probe(file, options)
    return replace(companion, options=options.to_dict(), how=probed.options), probed.notes
