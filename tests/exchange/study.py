"""A small project of simulated sensor traces, with three noisy sources and known truth."""

import shutil

import numpy as np

from dugong_core.project import Project

PATIENTS, FRAMES = 12, 80
SOURCES = "from dugong_core import frame_source\n" + "".join(
    f'\n\n@frame_source\ndef high_{channel}(frame):\n    """<b>{channel}</b> is high."""\n'
    f'    return frame.samples("{channel}").mean() > 0.5\n'
    for channel in "xyz"
)


def write_study(folder):
    """Two recordings a patient, named for them. Returns each recording's true labels."""
    data, rng, truth = folder / "data", np.random.default_rng(0), {}
    data.mkdir()
    for patient, visit in np.ndindex(PATIENTS, 2):
        labels = np.zeros(FRAMES, np.int8)
        start = rng.integers(FRAMES - 20)
        labels[start : start + 20] = visit
        noise = rng.normal(0, [0.45, 0.6, 0.7], (FRAMES, 3))
        rows = np.column_stack([np.arange(FRAMES) / 4, labels[:, None] + noise])
        truth[name := f"smith{patient:02}_{visit}.csv"] = labels
        np.savetxt(data / name, rows, "%.3f", ",", header="time_s,x,y,z", comments="")
    table = [
        f"{name},{name[:7]},{'north' if at < 12 else '<i>south'}" for at, name in enumerate(truth)
    ]
    (folder / "patients.csv").write_text("\n".join(["file,patient,site", *table]))
    frames = [f"{n},{at},{at + 1},{c}" for n, row in truth.items() for at, c in enumerate(row)]
    (folder / "truth.csv").write_text(
        "\n".join(["recording,start_frame,stop_frame,label", *frames])
    )
    project = Project.create(folder / "project", ("background", "freeze"))
    (project.sources_folder / "levels.py").write_text(SOURCES)
    project.add(data)
    project.catalog.attach_table(folder / "patients.csv", "patient")
    project.run()
    return truth


def copy_of(folder, destination):
    """The study's project, with its votes already cached, for a test to change."""
    project = Project.open(shutil.copytree(folder / "project", destination))
    project.trust()
    return project
