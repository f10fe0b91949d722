"""What the runner tells its callers."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Claim, Votes
from dugong_core.recordings import Recording, Span
from dugong_core.sources.decorators import Resolution
from dugong_core.wording import count

Curves = dict[str, dict[str, NDArray[np.float64]]]
"""By signal, then by recording's name: (frames,). Recordings that lack its input are left out."""


@dataclass(frozen=True)
class Failure:
    """A failure says why a source gave no votes, or a file could not be loaded.

    Attributes:
        source: Empty where the whole file failed.
        file: Its name in the sources folder.
        others: On how many more recordings the source failed.

    >>> print(Failure("dark", "light.py", 4, "a.mp4", 7, "ZeroDivisionError: division by zero"))
    Source 'dark' (light.py, line 4) failed on a.mp4, frame 7: ZeroDivisionError: division by zero.
    """

    source: str
    file: str
    line: int | None
    recording: str | None
    frame: int | None
    message: str
    others: int = 0

    def of(self, culprit: "SourceInfo | SignalInfo") -> "Failure":
        """Name the source. A failure that has no file yet counts its line from the source's."""
        if self.file:
            return replace(self, source=culprit.name)
        return replace(
            self, source=culprit.name, file=culprit.file, line=culprit.line + (self.line or 0)
        )

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        text = f"Source {self.source!r} ({place})" if self.source else place
        if self.recording:
            text += f" failed on {self.recording}"
            text += "" if self.frame is None else f", frame {self.frame}"
            text += f" (and on {self.others:,} more)" if self.others else ""
        message = " ".join(self.message.split())
        return f"{text}: {message}{'' if message.endswith(('.', '?')) else '.'}"


@dataclass(frozen=True)
class SourceInfo:
    """This describes a source.

    `line` is its decorator's, and `key` changes whenever its behaviour may. `question` is
    the one that it names, if any.

    Attributes:
        on_shares: The keys, with spaces between, of `LoadedFunction.on_shares`.
        reads_in_order: It may look at pictures in a way that workers cannot share.
    """

    name: str
    resolution: Resolution
    claim: Claim
    file: str
    line: int
    doc: str
    key: str = ""
    question: str | None = None
    on_shares: str = ""
    reads_in_order: bool = False


@dataclass(frozen=True)
class SignalInfo:
    name: str
    file: str
    line: int
    doc: str
    key: str = ""
    on_shares: str = ""
    reads_in_order: bool = False


@dataclass(frozen=True)
class UnloadedFile:
    """This file could not be loaded. Its `error` may lie in another, which it imports.

    Attributes:
        questions: Those that its text names, from `owners.named_questions`.
    """

    file: str
    error: Failure
    questions: tuple[str | None, ...]


@dataclass(frozen=True)
class Definitions:
    """The definitions are in the order of their files' names, then of their lines.

    `unloaded` says which files the `errors` of loading came from.
    """

    sources: tuple[SourceInfo, ...] = ()
    signals: tuple[SignalInfo, ...] = ()
    errors: tuple[Failure, ...] = ()
    unloaded: tuple[UnloadedFile, ...] = ()


@dataclass(frozen=True)
class RunState:
    """The state says how far the cache has got with some sources on some recordings.

    Attributes:
        key: Changes whenever the votes would.
        stale: Recordings that a source which has not failed is still to be run on. A project adds
            those whose features are missing.
        failures: The first of each source that failed.
        seconds: By source, the time that it and its signals took, without decoding.
        signals_key: Changes whenever the signals that the sources use would.
        unmeasured: In a project, a sentence for each recording that could not be given features.
        damaged: In a project, a sentence for each video with frames that could not be read whole.
    """

    key: str
    stale: tuple[Recording, ...]
    failures: tuple[Failure, ...]
    seconds: dict[str, float]
    signals_key: str = ""
    unmeasured: tuple[str, ...] = ()
    damaged: tuple[str, ...] = ()

    @property
    def unmeasured_notice(self) -> str:
        """Say how many recordings are `unmeasured`, and why the first is."""
        recordings = count(len(self.unmeasured), "recording")
        first = self.unmeasured[0]
        return f"{recordings} could not be measured, and may be labelled less well. {first}"


@dataclass(frozen=True)
class Draft:
    """A draft holds what an unsaved file did on some recordings.

    Attributes:
        definitions: The file's own.
        votes: Of its sources that worked.
        signals: Its own, and any others that it used.
        failures: The file's errors too.
        within: The only frames that it was run on, if this is a first look at a long video.
    """

    definitions: Definitions
    votes: Votes
    signals: Curves
    printed: str
    failures: tuple[Failure, ...]
    within: Span | None = None
