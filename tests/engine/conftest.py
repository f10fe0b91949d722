import textwrap
from dataclasses import replace

import pytest

from dugong_core.engine.runner import Runner
from dugong_core.recordings import probe_file
from tests.clips import clip_recording

HEADER = (
    "import numpy as np; from dugong_core import signal, frame_source, window_source, "
    "span_source, recording_source; from dugong_core.sources import Region, signals, spans, text\n"
)


class Bench:
    """A sources folder and a runner. The code that `write` is given starts at line 2."""

    def __init__(self, folder):
        self.folder = folder
        self.classes = ("background", "finding")
        (folder / "sources").mkdir()
        self.restart()

    def restart(self, limits=None, cache="cache"):
        self.runner = Runner(self.folder / "sources", self.folder / cache, self.classes, limits)
        return self

    def code(self, code):
        return HEADER + textwrap.dedent(code).lstrip("\n")

    def write(self, code, file="rules.py"):
        (self.folder / "sources" / file).write_text(self.code(code), encoding="utf-8")
        return self

    @property
    def names(self):
        return [source.name for source in self.runner.definitions().sources]

    def state(self, recordings):
        return self.runner.state(recordings, self.names)

    def run(self, recordings, **options):
        return self.runner.run(recordings, self.names, **options)

    def votes(self, recordings, **options):
        assert not self.runner.definitions().errors
        assert not self.run(recordings, **options).failures
        return self.runner.votes(recordings, self.names)

    def rows(self, recordings, **options):
        votes = self.votes(recordings, **options)
        return dict(zip(votes.names, votes.on_frames().T.tolist(), strict=True))

    def measure(self, expression, recording):
        """The value of an expression in `recording`, as a signal of it."""
        code = f"@signal(whole_recording=True)\ndef it(recording): return {expression}"
        draft = self.runner.try_draft("draft.py", self.code(code), [recording])
        assert not draft.failures
        return draft.signals["it"][recording.name]

    def evaluate(self, expression, recording):
        """What an expression in `recording` prints."""
        code = f"@recording_source\ndef it(recording): print({expression}, end='')"
        draft = self.runner.try_draft("draft.py", self.code(code), [recording])
        return draft.failures[0].message if draft.failures else draft.printed


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Numbered clips of 10, 13 and 7 frames at 5 a second. The last has no report."""
    folder = tmp_path_factory.mktemp("clips")
    reports = [{"report": "bicuspid", "age": 70}, {"report": "normal", "age": 50}, {"age": 60}]
    return tuple(
        replace(clip_recording(folder / f"{name}.mp4", frames, rate=5), metadata=metadata)
        for name, frames, metadata in zip("abc", (10, 13, 7), reports, strict=True)
    )


@pytest.fixture
def file_recording(tmp_path):
    def make(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return probe_file(tmp_path / name)[0]

    return make
