"""Generated example projects, with sources to learn from and simulated truth to score against.

This file is light enough to import for a menu or for `--help`.
"""

import csv
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from dugong_core.errors import DugongError
from dugong_core.files import PARTIAL_PREFIX
from dugong_core.progress import Progress, silent

if TYPE_CHECKING:
    from dugong_core.demo.case import GeneratedRecording
    from dugong_core.project import Project

TRUTH = "simulated_truth.csv"
REPORTS = "reports.csv"
SOURCES = Path(__file__).with_name("sources")


@dataclass(frozen=True)
class Demo:
    """A demo's generator and its folder of sources have the name that `DEMOS` gives it."""

    title: str
    description: str
    classes: tuple[str, str]
    recordings: int
    prior: Mapping[str, float] = field(default_factory=dict)


DEMOS = {
    "valve": Demo(
        "Leaking heart valve",
        "Generated echo loops. In some patients, on some beats, the mitral valve swings open "
        "backwards and leaks.",
        ("normal", "leak"),
        36,
    ),
    "gait": Demo(
        "Freezing of gait",
        "Generated ankle-sensor traces of people who walk, stand, turn and sometimes freeze.",
        ("no freeze", "freeze"),
        24,
    ),
    "shots": Demo(
        "Shot cuts",
        "Generated film with cuts to find, among pans, flashes and things that pass the lens.",
        ("same shot", "cut"),
        36,
        {"prevalence": 0.02, "episode_frames": 1},  # A cut every two seconds, of one frame.
    ),
    "interview": Demo(
        "Interviews, with captions",
        "Generated news programmes with captions. Find the interviews with the health minister.",
        ("other", "interview"),
        20,
    ),
    "notes": Demo(
        "Disorders in clinical notes",
        "Generated notes, in which to mark the words that name a disorder.",
        ("other", "disorder"),
        80,
    ),
}


def write_demo(
    folder: str | os.PathLike[str],
    kind: str = "valve",
    *,
    recordings: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> "Project":
    """Generate a project in a new or empty folder. Its sources are yet to be run.

    The project is built out of sight, and its settings file is moved into place last, so a
    generation that is cut short never passes for a project.

    Args:
        kind: A key of `DEMOS`.
        recordings: How many to generate, if not the usual number. The first are always the same.
    """
    from dugong_core.project import Project
    from dugong_core.project.settings import FILE_NAME

    if kind not in DEMOS:
        raise DugongError(f"There is no demo named {kind!r}. Choose one of: {', '.join(DEMOS)}.")
    count = DEMOS[kind].recordings if recordings is None else recordings
    if count < 1 or seed < 0:
        raise DugongError("A demo needs 1 recording or more, and a seed of 0 or more.")
    path = Path(folder).expanduser().resolve()
    _make_empty(path)
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path) as hidden:
        _build(Path(hidden), kind, count, seed, progress)
        for entry in sorted(Path(hidden).iterdir(), key=lambda entry: entry.name == FILE_NAME):
            entry.rename(path / entry.name)
    project = Project.open(path)
    project.trust()
    return project


def _make_empty(folder: Path) -> None:
    """Create `folder`, or clear it of what an earlier, killed generation left."""
    if folder.is_file() or any(folder.glob("[!.]*")) or (folder / ".gitignore").exists():
        raise DugongError(
            f"{folder} is already in use, and a demo never overwrites anything. "
            "Choose a new or empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(f"{PARTIAL_PREFIX}*"):
        shutil.rmtree(leftover, ignore_errors=True)


def _build(folder: Path, kind: str, count: int, seed: int, progress: Progress) -> None:
    from dugong_core.data import runs
    from dugong_core.project import Project

    demo = DEMOS[kind]
    project = Project.create(
        folder, demo.classes, description=demo.description, prior=demo.prior, truth=TRUTH
    )
    for source in (SOURCES / kind).glob("*.py"):
        shutil.copyfile(source, project.sources_folder / source.name)
    media = project.folder / "recordings"
    media.mkdir()
    cases = _generate(media, kind, count, seed, progress)
    _write_table(media / REPORTS, [{"file": case.name, **case.details} for case in cases])
    _write_table(
        folder / TRUTH,
        [
            {"recording": case.name, "start_frame": start, "stop_frame": stop, "label": int(label)}
            for case in cases
            for start, stop, label in zip(*runs(case.truth), strict=True)
        ],
    )
    added = project.add([media / case.name for case in cases], progress=progress)
    if added.problems:
        raise DugongError(f"The demo could not be read back. {added.problems[0]}")
    project.catalog.attach_table(media / REPORTS, patient_column="patient")


def _generate(
    folder: Path, kind: str, count: int, seed: int, progress: Progress
) -> list["GeneratedRecording"]:
    from dugong_core.workers import TaskFailure, run_tasks

    task = partial(_write_case, folder, kind, seed)
    cases = {}
    with closing(
        run_tasks(task, range(count), step="Generating the demo", progress=progress)
    ) as results:
        for number, result in results:
            if isinstance(result, TaskFailure):
                raise DugongError(f"The demo could not be generated. {result.message}")
            cases[number] = result
    return [cases[number] for number in range(count)]


def _write_case(folder: Path, kind: str, seed: int, number: int) -> "GeneratedRecording":
    """Generate one recording in a worker, so that only workers load the generator's libraries."""
    return import_module(f"dugong_core.demo.{kind}").write_case(folder, number, seed)


def _write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
