"""Labels that the user set. They outrank every vote."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.checks import ABSTAIN, as_votes
from dugong_core.data.layout import Layout
from dugong_core.data.votes import Votes
from dugong_core.errors import DugongError


@dataclass(frozen=True, eq=False)
class ExpertLabels:
    """These are the expert labels on the recordings of some `Votes`.

    Attributes:
        frames: a class for each frame, -1 where it is unreviewed; (frames,).
        recordings: -1 for no label, 0 for background throughout, or a class that occurs somewhere
            in the recording; (recordings,). Where the two disagree, the frame labels hold.
    """

    frames: NDArray[np.int8]
    recordings: NDArray[np.int8]

    @classmethod
    def of(cls, votes: Votes, expert: "ExpertLabels | ArrayLike | None") -> "ExpertLabels":
        """Check labels against the votes. A plain array labels frames, and None labels nothing."""
        recordings = np.full(len(votes.lengths), ABSTAIN, np.int8)
        if expert is None:
            return cls(np.full(votes.frames, ABSTAIN, np.int8), recordings)
        owner = "The list of expert labels"
        if isinstance(expert, ExpertLabels):
            recordings = as_votes(expert.recordings, votes.classes, owner)
            expert = expert.frames
        frames = as_votes(expert, votes.classes, owner)
        if frames.shape != (votes.frames,) or recordings.shape != votes.lengths.shape:
            raise DugongError(
                f"The expert labels cover {frames.size} frames in {recordings.size} recordings, "
                f"but the votes cover {votes.frames} in {len(votes.lengths)}. "
                "Give a label for each, with -1 where there is none."
            )
        return cls(frames, recordings)

    def select(self, layout: Layout, recordings: ArrayLike) -> "ExpertLabels":
        """Return the labels of these recordings, in the order given."""
        chosen = layout.indices(recordings)
        return ExpertLabels(self.frames[layout.frames_of(chosen)], self.recordings[chosen])

    def on_frames(self, layout: Layout) -> NDArray[np.int8]:
        """Return the frame labels, with recordings that are background throughout filled in."""
        clear = self.recordings == 0
        if not clear.any():
            return self.frames
        return np.where(layout.per_frame(clear), np.maximum(self.frames, 0), self.frames)
