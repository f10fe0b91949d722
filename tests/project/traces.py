"""A small project of sensor traces and a note, whose names try to be markup."""

import numpy as np

from dugong_core.project import Project
from dugong_core.project.label_rows import LAYERS

FRAMES = 80
FINDING = "<b>x</b>"
ODD_NAME = "=1+1 &amp; #2.csv"
EPISODE = (30, 50)
SOURCES = """
from dugong_core import frame_source, signal, window_source

@signal
def level(frame):
    return frame.samples("x").mean()

@frame_source
def high_x(frame):
    return int(level(frame) > 0.5)

@frame_source
def high_y(frame):
    return int(frame.samples("y").mean() > 0.5)

@frame_source
def high_z(frame):
    return int(frame.samples("z").mean() > 0.5)

@window_source(frames=10)
def peak(window):
    return int(level(window).max() > 1)
"""


def write_traces(folder, classes=("background", FINDING)):
    """Traces t0.csv to t5.csv, of which the odd ones hold `EPISODE`, then u.txt; ODD_NAME first."""
    files, rng = folder / "recordings", np.random.default_rng(0)
    files.mkdir(parents=True)
    for number, name in enumerate([*(f"t{number}.csv" for number in range(6)), ODD_NAME]):
        truth = np.zeros(FRAMES)
        truth[slice(*EPISODE)] = number % 2
        values = truth[:, None] + rng.normal(0, [0.2, 0.35, 0.45], (FRAMES, 3))
        rows = np.column_stack([np.arange(FRAMES) / 4, values])
        np.savetxt(files / name, rows, "%.3f", ",", header="time_s,x,y,z", comments="")
    (folder / "u.txt").write_text("No <i>murmur</i> was heard.\nShe has mild asthma today.")
    project = Project.create(folder, classes)
    (project.sources_folder / "levels.py").write_text(SOURCES)
    project.add([files, folder / "u.txt"])
    project.run()
    return project


def start_afresh(project):
    """Back to no expert labels, no prior and no history of either, with every source on."""
    with project.database.write("expert") as db:
        for table in (*LAYERS, "expert_history", "answers_shown", "splits", "drafts"):
            db.execute(f"DELETE FROM {table}")
    project.update_settings(prior={}, disabled=())
    return project


def spans_of(project, name):
    return [mark[:3] for mark in project.expert.of(name).spans]
