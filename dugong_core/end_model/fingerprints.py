"""Recognising the recordings that a model learned from, without its file naming any."""

from collections.abc import Iterable, Mapping
from typing import Any

from dugong_core.digests import digest
from dugong_core.recordings import Recording


def fingerprints_of(recordings: Iterable[Recording]) -> dict[str, Any]:
    """Return digests that tell nothing to someone who lacks the recordings' files.

    They are salted, so that two models do not show which recordings they share.
    """
    contents = sorted(set(map(_content, recordings)))
    salt = digest(" ".join(contents))
    return {"salt": salt, "digests": sorted(_salted(salt, content) for content in contents)}


def recognised(fingerprints: Mapping[str, Any], recordings: Iterable[Recording]) -> list[Recording]:
    """Return those of the recordings whose files the fingerprints were taken from."""
    salt, known = fingerprints["salt"], set(fingerprints["digests"])
    return [each for each in recordings if _salted(salt, _content(each)) in known]


def _content(recording: Recording) -> str:
    """Return the identity without the part that tells copies within one project apart."""
    return recording.identity.rpartition(":")[0] or recording.checksum


def _salted(salt: str, content: str) -> str:
    return digest(f"{salt} {content}")[:16]
