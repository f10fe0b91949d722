"""A rule that repeats the votes of another model or reader."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.sources.rules import writing
from dugong_core.sources.views import Frame, MissingInput, MissingReason, RecordingView

Answer = int | dict[int, float] | None


@dataclass(frozen=True)
class TableRule:
    """This rule repeats imported votes.

    They are patient data, so `file` is outside the sources folder.

    Attributes:
        whole_recording: Whether the table gave one vote for each recording.
        rest_votes_no: Whether frames without a vote, in a recording that the table names, vote no.
    """

    name: str
    file: str
    whole_recording: bool = False
    rest_votes_no: bool = False

    @property
    def is_complete(self) -> bool:
        return True

    def python(self) -> str:
        resolution = "recording" if self.whole_recording else "frame"
        vote = f"VOTES.on({resolution})" + (" or False" if self.rest_votes_no else "")
        source = writing.source(resolution, self.name, "Imported votes.", [f"return {vote}"])
        return (
            f"from dugong_core import {resolution}_source\n"
            "from dugong_core.sources.rules import VoteTable\n\n"
            f"VOTES = VoteTable({writing.literal(self.file)})\n\n\n{source}"
        )


@dataclass(frozen=True)
class VoteTable:
    """This reads a JSON file of `[start, stop, vote]` runs by recording, named by its checksum.

    Recordings are known by their identity, or in older files by their name. A graded vote is a list
    of each class's probability.
    """

    file: str

    def on(self, part: Frame | RecordingView) -> Answer:
        """Return the vote on a frame or a recording.

        One that the table never named is missing input.
        """
        recording = part._session.recording
        keys = recording.identity, recording.name
        votes = _on_frames(Path.cwd(), self.file, keys, recording.frames)
        if votes is None:
            raise MissingInput(MissingReason("votes"))
        return votes[part.span.start]


@lru_cache(maxsize=32)
def _on_frames(folder: Path, file: str, keys: tuple[str, str], frames: int) -> list[Answer] | None:
    stored = _read(folder / file)
    runs = next((stored[key] for key in keys if key in stored), None)
    if runs is None:
        return None
    votes: list[Answer] = [None] * frames
    for start, stop, vote in runs:
        answer = dict(enumerate(vote)) if isinstance(vote, list) else None if vote < 0 else vote
        votes[start:stop] = [answer] * len(votes[start:stop])
    return votes


@lru_cache(maxsize=32)
def _read(path: Path) -> dict[str, list[list[Any]]]:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        raise DugongError(
            f"Its votes, {path.parent.name}/{path.name}, are not in the project's folder. "
            "Copy that file here, or import the table again."
        ) from None
