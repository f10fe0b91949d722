"""Notes in plain text. Each word, number or punctuation mark is a frame."""

import re
from pathlib import Path

import numpy as np

from dugong_core.errors import DugongError
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import (
    MAX_TEXT_BYTES,
    Candidate,
    ProbedRecording,
    check_bytes,
    check_frames,
)
from dugong_core.recordings.recording import Note, Recording, Token

_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|[\w\u0300-\u036f]+(?:['’]\w+)*|\S")


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    count = len(_TOKEN.findall(read_text(candidate.path)))
    if not count:
        raise DugongError("The note has no words in it.")
    check_frames(count)
    return [ProbedRecording("note", np.arange(count, dtype=float), float(count))]


def note(recording: Recording) -> Note:
    text = read_text(recording.paths[0])
    return Note(text, tokens_of(text))


def tokens_of(text: str) -> tuple[Token, ...]:
    """Cut a text into frames.

    >>> [token.text for token in tokens_of("Doesn't ache; 2.5 mg.")]
    ["Doesn't", 'ache', ';', '2.5', 'mg', '.']
    """
    return tuple(Token(match[0], *match.span()) for match in _TOKEN.finditer(text))


def read_text(path: Path) -> str:
    check_bytes(path.stat().st_size, MAX_TEXT_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DugongError("It is not UTF-8 text. Save it again with UTF-8 encoding.") from error
