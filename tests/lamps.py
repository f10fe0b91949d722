"""A small project for the Sources screen: in every other clip, a lamp comes on for a while."""

import numpy as np

from dugong_core.project import Project
from dugong_core.recordings import write_video

FRAMES, RATE = 50, 25
LAMP = (0.7, 0.05, 0.95, 0.3)
LIT = range(20, 32)
BLINK = 5
"""The lamp is also on for this one frame, in all clips. That is no finding."""


def lit_frames(index):
    return LIT if index % 2 == 0 else range(0)


def picture(index, frame):
    """A second lamp, at bottom left, is on whenever the first is off, so the mean says nothing."""
    pixels = np.full((60, 96), 40 + 2 * index, np.uint8)
    if frame in lit_frames(index) or frame == BLINK:
        pixels[:20, 64:] = 200
    else:
        pixels[40:, :32] = 200
    return pixels


def lamp_project(folder, clips=6, classes=("dark", "lit")):
    videos = folder / "clips"
    videos.mkdir(parents=True)
    rows = ["recording,report,ward,watts"]
    for index in range(clips):
        write_video(videos / f"c{index}.mp4", (picture(index, f) for f in range(FRAMES)), RATE)
        report = "The lamp was glowing." if index % 2 == 0 else "No glowing was seen."
        rows.append(f"c{index}.mp4,{report},{'east' if index % 2 == 0 else 'west'},{index + 0.5}")
    (folder / "table.csv").write_text("\n".join(rows), encoding="utf-8")
    project = Project.create(folder / "project", classes)
    project.add(videos)
    project.catalog.attach_table(folder / "table.csv")
    return project


def truth(clips=6):
    return np.array(
        [[frame in lit_frames(i) for frame in range(FRAMES)] for i in range(clips)], int
    )


def label_truly(project, sides):
    """Label the first clips as an expert would, and put them on these sides."""
    for index in range(len(sides)):
        project.expert.label_recording(f"c{index}.mp4", 0)
        if lit := lit_frames(index):
            project.expert.label_span(f"c{index}.mp4", lit.start, lit.stop, 1)
    project.split.assign({f"c{index}.mp4": side for index, side in enumerate(sides)})


def frame_source(name, expression):
    """A source that needs no pixels. `lit` is the truth, and `clip` the clip's number."""
    return (
        f"from dugong_core import frame_source\n\n\n@frame_source\ndef {name}(frame):\n"
        "    clip = int(frame.recording.name[1])\n"
        f"    lit = clip % 2 == 0 and frame.index in {LIT}\n"
        f"    return {expression}\n"
    )


def votes_of(votes, name):
    """(clips, frames)."""
    return votes.on_frames()[:, votes.index(name)].reshape(-1, FRAMES)
