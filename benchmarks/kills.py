"""Kill the app and the commands at random moments, and check that nothing is lost.

python -m benchmarks.kills [--kills 240] [--seed 0] [--only STEP ...]

Each kill ends the process and its workers with no chance to tidy up. The project is then opened
afresh: it must hold every change that was acknowledged, and every visible file must be whole.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np

from benchmarks.large_project import large_project
from dugong_core import Prior, Project
from dugong_core.end_model import EndModel, Settings
from dugong_core.features.store import FeatureStore
from dugong_core.files import PARTIAL_PREFIX
from dugong_core.recordings import PlaybackCopy
from dugong_core.web.api import api_url
from tests.browser.driver import DUGONG, kill_tree, running_app
from tests.clips import Clip, clip_recording, frame_number, write_clip

RECORDINGS, FRAMES, CLIPS, CLIP_FRAMES = 40, 1000, 24, 30
BUSY_SECONDS = 0.3
PLAYED_FRAMES = 240
# The least that makes three sections with a working copy.
LONG_VIDEO = Clip(options={"g": "5", "preset": "ultrafast"}, frames=1360, size=(1280, 720))

_EDIT_SOURCES = """
import itertools, sys
from dugong_core import Project
files = Project(sys.argv[1]).source_files
for n in itertools.count():
    files.save("edited.py", f"# {n}\\n" * 5000, files.texts().get("edited.py"))
    files.set_aside("draft.py", f"# {n}")
    print(n, flush=True)
"""
_READ_AND_ASK = """
import itertools, sys
from dugong_core import Project
project = Project(sys.argv[1])
for n in itertools.count():
    project.readers.add(f"reader {n}")
    if n < 4:
        project.define_question(f"q{n}", ["none", "mild", "severe"], ordered=True)
    expert = project.for_question(f"q{n % 4}").expert.by(f"reader {n}")
    expert.label_span(project.recordings[0].name, n, n + 2, n % 3)
    print(n, flush=True)
"""
_RUN = "import sys, dugong_core; dugong_core.Project(sys.argv[1]).run()"
_COPY_MODEL = """
import pathlib, sys
from dugong_core import Project
from dugong_core.project.model_copy import ModelCopy
ModelCopy.of(Project(sys.argv[1])).save(pathlib.Path(sys.argv[2]))
"""
_PLAY = """
import pathlib, sys
from dugong_core.recordings import PlaybackCopy, probe_file
[video] = probe_file(pathlib.Path(sys.argv[1]))
PlaybackCopy(video, pathlib.Path(sys.argv[2])).read(range(video.frames))
"""
_LONG_SOURCES = """
from dugong_core import frame_source
from dugong_core.sources import signals

@frame_source
def moves(frame):
    return min(signals.motion(frame) / 100, 1.0)

@frame_source
def lit(frame):
    return frame.gray[0, 0] > 127
"""


class Trials:
    """Each trial works on its own copy of one project, and returns whether it cut work short."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._folder, self._random = folder, random.Random(seed)
        self._original = large_project(folder / "original", RECORDINGS, FRAMES, videos=0)
        self._work, self._out = folder / "work", folder / "out"
        self._seconds: dict[str, float] = {}
        (folder / "clips").mkdir()
        for number in range(CLIPS):
            write_clip(folder / "clips" / f"{number}.mp4", CLIP_FRAMES, width=96 + 2 * number)
        self._exports: list[Path] = []
        for prior in (Prior(prevalence=0.3), Prior()):
            self._original.set_prior(prior)
            done = self._original.exchange.export(folder / f"export{len(self._exports)}")
            self._exports.append(done.folder)

    def label_in_the_app(self) -> bool:
        project, acknowledged = self._fresh(), []
        name = project.recordings[0].name
        with running_app(project.folder) as server:
            killer = threading.Timer(self._random.uniform(0, BUSY_SECONDS), server.kill)
            connection = HTTPConnection("127.0.0.1", server.port)
            address = f"{api_url(project)}/review/edit?token={server.token}"
            with suppress(OSError, HTTPException):
                for frame in range(FRAMES):
                    span = {"start": frame, "stop": frame + 1, "label": frame % 2}
                    edit = {"receipt": str(frame), "recording": name, "action": "span", **span}
                    connection.request("POST", address, json.dumps(edit))
                    response = connection.getresponse()
                    assert response.status == 200, response.read()
                    acknowledged.append(frame % 2)
                    if frame == 0:
                        killer.start()
                    response.read()
            killer.join()
        expert = self._reopened().expert
        saved = [mark.label for mark in expert.of(name).spans]
        assert saved in (acknowledged, [*acknowledged, len(acknowledged) % 2])
        assert expert.steps() == (len(saved), 0)
        return len(acknowledged) < FRAMES

    def edit_sources(self) -> bool:
        last = self._kill_loop(_EDIT_SOURCES)
        texts = self._reopened().source_files.texts()
        assert set(texts) == {"edited.py", "levels.py"}
        assert texts["edited.py"] in (f"# {last}\n" * 5000, f"# {last + 1}\n" * 5000)
        return True

    def readers_and_questions(self) -> bool:
        last, project = self._kill_loop(_READ_AND_ASK), self._reopened()
        for n in range(last + 1):
            expert = project.for_question(f"q{n % 4}").expert.by(f"reader {n}")
            [mark] = expert.of(project.recordings[0].name).spans
            assert mark[:3] == (n, n + 2, n % 3)
        assert len(project.readers.names) in (last + 2, last + 3)
        return True

    def add(self) -> bool:
        cut = self._kill_command("add", [self._folder / "clips"])
        project = self._reopened()
        frames = [each.frames for each in project.recordings]
        assert frames.count(FRAMES) == RECORDINGS
        assert frames.count(CLIP_FRAMES) == (len(frames) - RECORDINGS if cut else CLIPS)
        project.add(self._folder / "clips")
        assert len(project.recordings) == RECORDINGS + CLIPS
        return cut

    def run_sources_and_export(self) -> bool:
        def prepare() -> None:
            shutil.copytree(self._exports[0], self._out)
            shutil.rmtree(self._work / "cache")

        cut = self._kill_command("label", ["--out", self._out], prepare)
        self._check_export(self._exports if cut else self._exports[1:])
        project = self._reopened()
        project.run()
        project.exchange.export(self._out)
        self._check_export(self._exports[1:])
        return cut

    def export(self) -> bool:
        cut = self._kill_command(
            "export", ["--out", self._out], lambda: shutil.copytree(self._exports[0], self._out)
        )
        self._check_export(self._exports if cut else self._exports[1:])
        self._reopened()
        return cut

    def train(self) -> bool:
        cut = self._kill_command("train", ["--out", self._out / "model", "--passes=2"])
        project = self._reopened()
        assert cut or project.training.trained
        for path in (self._out / "model", project.training.model_path):
            if path.exists() or not cut:
                assert len(EndModel.load(path).predict(project.recordings[0])) == FRAMES
        return cut

    def quick_model(self) -> bool:
        return self._kill_training(files=0)

    def chosen_model(self) -> bool:
        return self._kill_training(files=2)  # The quick model and its record.

    def model_copy(self) -> bool:
        project, out = self._fresh(self._trained), self._out / "model"
        self._out.mkdir()
        shutil.copy(project.training.model_path, out)
        cut = self._kill_writing(["-c", _COPY_MODEL, self._work, out], self._out)
        answers = [
            EndModel.load(path).predict(project.recordings[0])
            for path in (out, self._reopened().training.model_path)
        ]
        assert np.array_equal(answers[0], answers[1])
        return cut

    def playback_pieces(self) -> bool:
        cache, video = self._fresh().cache, clip_recording(self._work / "a.mp4", PLAYED_FRAMES)
        words = ["-c", _PLAY, *video.paths, cache]
        cut = self._kill_writing(words, cache / "playback", self._random.randrange(6))
        pictures = PlaybackCopy(video, cache).read(range(PLAYED_FRAMES))
        assert list(map(frame_number, pictures)) == list(range(PLAYED_FRAMES))
        return cut

    def sections_and_shares(self) -> bool:
        # There are seven files: the cuts, and each section's copy and thumbnails.
        return self._kill_run(self._long, "sections", self._random.randrange(1, 7))

    def features(self) -> bool:
        return self._kill_run(self._original, "features", self._random.randrange(RECORDINGS // 2))

    @cached_property
    def _trained(self) -> Project:
        project = Project.open(shutil.copytree(self._original.folder, self._folder / "trained"))
        project.trust()
        project.training.train(Settings(model="quick"))
        return project

    @cached_property
    def _long(self) -> Project:
        project = Project.create(self._folder / "long")
        (project.sources_folder / "rules.py").write_text(_LONG_SOURCES, encoding="utf-8")
        project.add(LONG_VIDEO.write(self._folder / "long.mp4"))
        project.run()
        assert len(list(project.cache.glob("sections/*.copy"))) == 3
        return project

    def _kill_training(self, files: int) -> bool:
        folder = self._fresh().training.model_path.parent
        words = [*DUGONG[1:], "train", self._work, "--out", self._out / "model", "--passes=1"]
        cut = self._kill_writing(words, folder, files)
        project = self._reopened()
        if files or project.training.model_path.exists():
            assert project.training.trained
            assert len(project.training.predict(project.recordings[:1])[0]) == FRAMES
        return cut

    def _kill_run(self, finished: Project, folder: str, files: int) -> bool:
        """Kill a run that began with no cache. The next must end as one that was never stopped."""
        shutil.rmtree(cache := self._fresh(finished).cache)
        cut = self._kill_writing(["-c", _RUN, self._work], cache / folder, files)
        (project := self._reopened()).run()
        assert _measured(project) == _measured(finished)
        return cut

    def _kill_loop(self, script: str) -> int:
        """Kill a script that counts its changes, and return the last that it acknowledged."""
        words = [sys.executable, "-c", script, str(self._fresh().folder)]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
            assert process.stdout
            said = process.stdout.readline()
            time.sleep(self._random.uniform(0, BUSY_SECONDS))
            kill_tree(process)
            return int((said + process.stdout.read()).split()[-1])

    def _kill_writing(self, words: Sequence[object], folder: Path, files: int = 0) -> bool:
        """Kill Python as soon as it begins a file, once `folder` holds so many whole ones."""
        known: set[str] | None = None
        command, quiet = [sys.executable, *map(str, words)], subprocess.DEVNULL
        with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
            while process.poll() is None:
                names = {name for _, _, names in os.walk(folder) for name in names}
                if known is not None and names - known:
                    kill_tree(process)
                    return True
                if sum(not name.startswith(PARTIAL_PREFIX) for name in names) >= files:
                    known = names
                time.sleep(0.002)
        assert process.returncode == 0
        return False

    def _fresh(self, original: Project | None = None) -> Project:
        for folder in (self._work, self._out):
            shutil.rmtree(folder, ignore_errors=True)
        project = Project.open(shutil.copytree((original or self._original).folder, self._work))
        project.trust()
        return project

    def _reopened(self) -> Project:
        project = Project.open(self._work)
        with project.database.read() as db:
            assert db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        return project

    def _kill_command(
        self, name: str, words: Sequence[object], prepare: Callable[[], object] = int
    ) -> bool:
        """The first call lets the command finish, to learn how long it takes.

        The later ones kill it, more often toward its end, where it writes.
        """
        self._fresh()
        prepare()
        command, started = [*DUGONG, name, self._work, *words], time.perf_counter()
        wait = self._seconds.get(name) and self._seconds[name] * self._random.random() ** 0.4
        quiet = subprocess.DEVNULL
        with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as process:
            try:
                assert process.wait(wait) == 0
            except subprocess.TimeoutExpired:
                kill_tree(process)
                return True
        self._seconds[name] = time.perf_counter() - started
        return False

    def _check_export(self, allowed: Sequence[Path]) -> None:
        for table in allowed[0].glob("*.csv"):
            written = (self._out / table.name).read_bytes()
            assert any(written == (folder / table.name).read_bytes() for folder in allowed)
        assert json.loads((self._out / "manifest.json").read_bytes())


STEPS = [name for name in vars(Trials) if not name.startswith("_")]


def _measured(project: Project) -> list[bytes]:
    """Return the votes and features, bit for bit."""
    features = FeatureStore(project.cache).read(project.recordings, None)
    assert all(features)
    blocks = [block.values.tobytes() for own in features for block in own.values()]
    votes = project.votes()
    return [votes.on_frames().tobytes(), *blocks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=240, help="in all; shared out evenly")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=STEPS, default=STEPS, metavar="STEP")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DUGONG_HOME"] = str(Path(folder) / "home")
        trials = Trials(Path(folder), arguments.seed)
        steps = [getattr(trials, name) for name in arguments.only]
        print("| killed during | kills, all checked | finished first |\n| --- | --- | --- |")
        for step in steps:
            kills = 0
            for tries in itertools.count(1):
                kills += step()
                if kills * len(steps) >= arguments.kills:
                    print(f"| {step.__name__.replace('_', ' ')} | {kills} | {tries - kills} |")
                    break


if __name__ == "__main__":
    main()
