"""Labels that the user set. They outrank every vote."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.errors import DugongError
from dugong_core.votes.checks import ABSTAIN, as_votes
from dugong_core.votes.votes import Votes


@dataclass(frozen=True, eq=False)
class ExpertLabels:
    """Expert labels on the recordings of some `Votes`.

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

    def select(self, votes: Votes, recording_indices: ArrayLike) -> "ExpertLabels":
        """Return the labels that go with `votes.select(recording_indices)`."""
        chosen = votes.chosen(recording_indices)
        return ExpertLabels(self.frames[votes.frames_of(chosen)], self.recordings[chosen])

    def on_frames(self, votes: Votes) -> NDArray[np.int8]:
        """Return the frame labels, with recordings that are background throughout filled in."""
        clear = self.recordings == 0
        if not clear.any():
            return self.frames
        return np.where(np.repeat(clear, votes.lengths), np.maximum(self.frames, 0), self.frames)
