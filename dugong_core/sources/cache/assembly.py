"""From cached entries to `Votes`."""

from collections.abc import Sequence

import numpy as np

from dugong_core.data import Votes
from dugong_core.recordings import Recording
from dugong_core.sources.cache.ledger import Standing
from dugong_core.sources.reports import SourceInfo

_ABSTAIN = b"\xff"
_SPAN_BYTES = 12


def assemble(
    recordings: Sequence[Recording], standings: dict[SourceInfo, Standing], classes: int
) -> Votes:
    """Of the sources that are complete."""
    entries = {
        source: [entry for entry in standing.entries if entry]
        for source, standing in standings.items()
        if standing.complete
    }
    lengths = [recording.frames for recording in recordings]
    by_frame = [source for source in entries if source.resolution == "frame"]
    rows = b"".join(
        [
            entry.data or _ABSTAIN * length
            for source in by_frame
            for entry, length in zip(entries[source], lengths, strict=True)
        ]
    )
    present = np.array([[not entry.lack for entry in entries[s]] for s in by_frame], bool)
    votes = Votes.from_matrix(
        np.frombuffer(rows, np.int8).reshape(len(by_frame), sum(lengths)).T,
        np.array(lengths, np.int64),
        classes,
        [source.name for source in by_frame],
        [recording.frame_rate for recording in recordings],
        present.reshape(len(by_frame), len(lengths)).T,
    )
    for source, own in entries.items():
        if source.resolution != "frame":
            spans = np.frombuffer(b"".join([entry.data for entry in own]), np.int32)
            start, stop, vote = spans.reshape(-1, 3).T
            counts = np.array([len(entry.data) // _SPAN_BYTES for entry in own], np.int64)
            shift = np.repeat(votes.offsets[:-1], counts)
            votes = votes.with_spans(
                source.name,
                start + shift,
                stop + shift,
                vote,
                source.claim,
                [not entry.lack for entry in own],
            )
    return votes
