"""Kill the app and the commands at random moments, and check that nothing is lost.

python -m benchmarks.kills [--kills 240] [--seed 0]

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
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from benchmarks.large_project import large_project
from dugong_core import Prior, Project
from dugong_core.end_model import EndModel
from dugong_core.web.api import api_url
from tests.browser.driver import DUGONG, kill_tree, running_app
from tests.clips import write_clip

RECORDINGS, FRAMES, CLIPS, CLIP_FRAMES = 40, 1000, 24, 30
BUSY_SECONDS = 0.3

_EDIT_SOURCES = """
import itertools, sys
from dugong_core import Project
files = Project(sys.argv[1]).source_files
for n in itertools.count():
    files.save("edited.py", f"# {n}\\n" * 5000, files.texts().get("edited.py"))
    files.set_aside("draft.py", f"# {n}")
    print(n, flush=True)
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
        words = [sys.executable, "-c", _EDIT_SOURCES, str(self._fresh().folder)]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
            assert process.stdout
            said = process.stdout.readline()
            time.sleep(self._random.uniform(0, BUSY_SECONDS))
            kill_tree(process)
            last = int((said + process.stdout.read()).split()[-1])
        texts = self._reopened().source_files.texts()
        assert set(texts) == {"edited.py", "levels.py"}
        assert texts["edited.py"] in (f"# {last}\n" * 5000, f"# {last + 1}\n" * 5000)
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

    def _fresh(self) -> Project:
        for folder in (self._work, self._out):
            shutil.rmtree(folder, ignore_errors=True)
        project = Project.open(shutil.copytree(self._original.folder, self._work))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=240, help="in all; shared out evenly")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DUGONG_HOME"] = str(Path(folder) / "home")
        trials = Trials(Path(folder), arguments.seed)
        steps = [trials.label_in_the_app, trials.edit_sources, trials.add]
        steps += [trials.run_sources_and_export, trials.export, trials.train]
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
