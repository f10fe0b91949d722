"""Where a project stands, in a few numbers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dugong_core.project.project import Project


@dataclass(frozen=True)
class Found:
    """How much the labels give to findings, as against the background."""

    recordings: int
    episodes: int
    share_of_frames: float


def found(project: "Project") -> Found:
    votes, labels = project.votes(), project.labels().labels
    start, _, label = votes.layout.runs(labels)
    episodes = start[label > 0]
    return Found(
        len(set(votes.layout.recording_of(episodes).tolist())),
        len(episodes),
        float((labels > 0).mean()),
    )
