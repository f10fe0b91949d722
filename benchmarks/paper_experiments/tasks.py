"""The tasks: projects whose sources have run, with their truth and their folds."""

import csv
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Prior
from dugong_core.demo import DEMOS, write_demo
from dugong_core.project import Project
from dugong_core.recordings import ReadOptions, Recording

REAL_SOURCES = Path(__file__).parents[1] / "real_sources"
REAL = ("gait", "falls", "urfd")
GENERATED_RECORDINGS = 60
GAIT_CHANNELS = [
    f"{place}_{axis}"
    for place in ("ankle", "thigh", "trunk")
    for axis in ("forward", "vertical", "lateral")
]

# What a user would answer from knowing the field. Like the sources, fixed before any scoring.
STATED_PRIORS = {
    "gait": Prior(prevalence=0.15, episode_seconds=7),
    "falls": Prior(prevalence=0.3, episode_seconds=4),
    "urfd": Prior(prevalence=0.3, episode_seconds=4),  # As for falls, whose rules it has.
    "valve": Prior(prevalence=0.1, episode_seconds=0.35),
    "shots": Prior.from_dict(DEMOS["shots"].prior),
}


@dataclass(frozen=True, eq=False)
class Task:
    """A project whose sources have run.

    Attributes:
        truth: (frames,) of all recordings, end to end.
        folds: For each fold, (recordings,) whether each is held out for testing.
    """

    name: str
    project: Project
    truth: NDArray[np.int8]
    folds: Sequence[NDArray[np.bool_]]

    @property
    def prior(self) -> Prior:
        return STATED_PRIORS[self.name]


def build(name: str, data: Path, folder: Path) -> Task:
    """Make the named task's project in `folder`."""
    if name in REAL:
        return {"gait": gait, "falls": falls, "urfd": urfd}[name](data, folder)
    return generated(name, folder)


def falls(data: Path, folder: Path) -> Task:
    """GMDCSA-24. The finding runs from the start of a fall through the time on the floor."""
    clips = {row["file"]: row for row in read_rows(data / "falls" / "clips.csv")}
    project = real_project(folder, "falls", [data / "falls" / name for name in clips])
    set_patients(project, lambda name: clips[name]["subject"])
    columns = "fall_start_s", "fall_end_s"
    truth = [_between(each, clips[each.name], *columns) for each in project.recordings]
    return _ready("falls", project, truth, _each_person(project))


def urfd(data: Path, folder: Path) -> Task:
    """UR Fall Detection, with the rules that were written for `falls`. It names no people."""
    clips = {row["file"]: row for row in read_rows(data / "urfd_falls.csv")}
    project = real_project(folder, "falls", [data / "urfd"])
    truth = [_between(each, clips[each.name], "start_s", "stop_s") for each in project.recordings]
    return _ready("urfd", project, truth, [np.arange(len(truth)) % 3 == k for k in range(3)])


def gait(data: Path, folder: Path) -> Task:
    """Daphnet. Each stretch inside the protocol is a recording, copied without its label."""
    (folder / "recordings").mkdir(parents=True)
    frozen = {}
    for path in sorted((data / "gait").glob("*.txt")):
        table = np.loadtxt(path, dtype=np.int64)
        parts = np.split(table, np.flatnonzero(np.diff(table[:, -1] > 0)) + 1)
        for number, part in enumerate(part for part in parts if part[0, -1] > 0):
            copy = folder / "recordings" / f"{path.stem}_{number + 1}.csv"
            np.savetxt(copy, part[:, 1:-1], "%d", ",", header=",".join(GAIT_CHANNELS), comments="")
            frozen[copy.name] = part[:, -1] == 2
    rate = 64
    project = real_project(folder, "gait", [folder / "recordings"], ReadOptions(sample_rate=rate))
    set_patients(project, lambda name: name[:3])
    truth = []
    for recording in project.recordings:
        middles = (recording.times + 0.5 / recording.frame_rate) * rate
        truth.append(frozen[recording.name].take(middles.astype(int), mode="clip"))
    return _ready("gait", project, truth, _each_person(project))


def generated(kind: str, folder: Path, recordings: int = GENERATED_RECORDINGS) -> Task:
    """A demo with more recordings than usual. Every third patient is held out."""
    project = write_demo(folder, kind, recordings=recordings)
    truth = {recording.name: np.zeros(recording.frames, bool) for recording in project.recordings}
    for row in read_rows(project.folder / project.settings.truth):
        truth[row["recording"]][int(row["start_frame"]) : int(row["stop_frame"])] = int(
            row["label"]
        )
    return _ready(kind, project, truth.values(), [np.any(_each_person(project)[2::3], axis=0)])


def real_project(
    folder: Path, name: str, paths: list[Path], options: ReadOptions | None = None
) -> Project:
    project = Project.create(folder)
    shutil.copytree(REAL_SOURCES / name, project.sources_folder, dirs_exist_ok=True)
    if problems := project.add(paths, options=options or ReadOptions()).problems:
        raise SystemExit(str(problems[0]))
    return project


def set_patients(project: Project, patient_of: Callable[[str], str]) -> None:
    """Through a table of nothing else, so that no source can reach a column of truth."""
    rows = "".join(f"{each.name},{patient_of(each.name)}\n" for each in project.recordings)
    table = project.folder / "patients.csv"
    table.write_text(f"file,patient\n{rows}", encoding="utf-8")
    project.catalog.attach_table(table, patient_column="patient")


def _between(recording: Recording, row: dict[str, str], start: str, stop: str) -> NDArray[np.bool_]:
    """Mark the frames between the times in two columns, which are empty where there is no fall."""
    first, last = (float(row[column] or "nan") for column in (start, stop))
    return (recording.times >= first) & (recording.times < last)


def _each_person(project: Project) -> list[NDArray[np.bool_]]:
    patients = np.array([recording.group for recording in project.recordings])
    return [patients == patient for patient in dict.fromkeys(patients)]


def _ready(
    name: str, project: Project, truth: Iterable[NDArray], folds: Sequence[NDArray[np.bool_]]
) -> Task:
    project.run()
    return Task(name, project, np.concatenate(list(truth)).astype(np.int8), folds)


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
