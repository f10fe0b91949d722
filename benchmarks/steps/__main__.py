"""Time each step through Python, the command line and the browser, beside its floor.

python -m benchmarks.steps --data FOLDER [--projects FOLDER]

A command's floor runs as a process of its own. A floor in the browser is Python's, plus one page
change in an empty Streamlit app.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

import dugong_core
from benchmarks.large_project import large_project
from benchmarks.steps import floors
from benchmarks.steps.screens import READY, empty_app, seconds_until, visit, wait_for, with_labels
from dugong_core import Project
from dugong_core.exchange import ExportOptions
from tests.browser.driver import DUGONG, chromium, new_page, running_app

SOURCE = "from dugong_core import *\n@frame_source\ndef bright(f): return f.gray[0, 0] > 40\n"
REPEATS = 3


def timed(
    work: Callable[[], object], before: Callable[[], object] = int, repeats: int = 1
) -> float:
    """The median, in seconds."""
    times = []
    for _ in range(repeats):
        before()
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times)


def process(*words: object, **variables: str) -> Callable[[], object]:
    command, environment = list(map(str, words)), os.environ | variables
    return partial(subprocess.run, command, check=True, capture_output=True, env=environment)


def floor(name: str, folder: Path) -> tuple[float, float]:
    """Seconds in this process, and as a command."""
    alone = process(sys.executable, "-m", floors.__name__, name, folder)
    return timed(partial(getattr(floors, name), folder), repeats=REPEATS), timed(alone)


def row(step: str, on: str, way: str, ours: float, beside: str, least: float) -> None:
    cells = (step, on, way, f"{ours:.2f}", beside, f"{least:.2f}", f"{ours / least:.1f}")
    print(f"| {' | '.join(cells)} |", flush=True)


class Steps:
    def __init__(self, scratch: Path, browser: Browser) -> None:
        self._scratch, self._browser = scratch, browser
        self._folder, self._out = scratch / "project", scratch / "out"
        self._empty_start, self._empty_turn = empty_app(browser, scratch)

    def start(self, project: Project) -> None:
        bare = timed(process(sys.executable, "-c", "import argparse"), repeats=5)
        ours = timed(process(*DUGONG, "--help"), repeats=5)
        row("Start", "--help", "command", ours, "Python with argparse", bare)
        label = partial(process, *DUGONG, "label", project.folder, "--out", self._out)
        compiled = str(self._scratch / "compiled")
        first, later = (timed(label(NUMBA_CACHE_DIR=compiled)) for _ in range(2))
        row("First fit after install", "20 recordings", "command", first, "the second", later)

    def videos(self, videos: Path) -> None:
        """Add a folder, and run one trivial source on it."""
        on, turn = videos.name, self._empty_turn
        least, alone = floor("decode", videos)
        ours = timed(lambda: Project.open(self._folder).add(videos), self._new, REPEATS)
        row("Add", on, "Python", ours, "decoding", least)
        ours = timed(process(*DUGONG, "add", self._folder, videos), self._new)
        row("Add", on, "command", ours, "decoding", alone)
        self._new()
        with running_app(self._folder) as server:
            page = new_page(self._browser)
            page.goto(server.url("recordings"))
            page.get_by_label("Folder or file on this computer").fill(str(videos))
            page.keyboard.press("Tab")
            ours = seconds_until(page, "button", "Add recordings", "Added ")
            row("Add", on, "browser", ours, "decoding", least + turn)
            (self._folder / "sources" / "bright.py").write_text(SOURCE, encoding="utf-8")
            in_browser = visit(page, "Review")
            page.context.close()

        least, alone = floor("decode_to_grey", videos)
        forget = partial(shutil.rmtree, self._folder / "cache")
        ours = timed(lambda: Project.open(self._folder).run(), forget, REPEATS)
        row("Run a source", on, "Python", ours, "decoding to grey", least)
        ours = timed(process(*DUGONG, "label", self._folder, "--out", self._out), forget)
        row("Run, fit and write", on, "command", ours, "decoding to grey", alone)
        row("Run, fit and show", on, "browser", in_browser, "decoding to grey", least + turn)

    def labels(self, project: Project) -> None:
        """Fit, write and show a project whose votes are cached."""
        on, turn = f"{len(project.recordings):,} recordings", self._empty_turn
        project.exchange.export(self._scratch / "tables", ExportOptions(formats=("parquet",)))
        least, alone = floor("write_tables", self._scratch / "tables")
        ours = timed(lambda: Project.open(project.folder).exchange.export(self._out), int, REPEATS)
        row("Fit and write", on, "Python", ours, "pandas to_csv", least)
        ours = timed(process(*DUGONG, "label", project.folder, "--out", self._out))
        row("Fit and write", on, "command", ours, "pandas to_csv", alone)
        page, began = new_page(self._browser), time.perf_counter()
        with running_app(project.folder) as server:
            page.goto(server.url())
            wait_for(page, "1. Add recordings")
            ours = time.perf_counter() - began
            row("Start", on, "browser", ours, "an empty app", self._empty_start)
            wait_for(page, READY["Project"])
            ours = time.perf_counter() - began
            row("Start, fit and show totals", on, "browser", ours, "the same", self._empty_start)
            row(
                "Fit and write", on, "browser", visit(page, "Export"), "pandas to_csv", least + turn
            )
            rounds = [[visit(page, title) for title in READY] for _ in range(REPEATS + 1)]
            for title, (first, *later) in zip(READY, zip(*rounds, strict=True), strict=True):
                step = f"Open {title} ({first:.1f} s at first)"
                row(step, on, "browser", median(later), "an empty page", turn)
            page.context.close()

    def end_model(self, project: Project) -> None:
        """What the command and the screen add to Python's own time, which end_model.py judges."""
        on, model = f"{len(project.recordings)} recordings", self._scratch / "model"
        files = [recording.paths[0] for recording in project.training.usable()]
        torch = timed(process(sys.executable, "-c", "import torch"))
        forget = partial(shutil.rmtree, project.cache / "end_model", ignore_errors=True)
        project.training.train()
        least = timed(project.training.train, forget)
        ours = timed(process(*DUGONG, "train", project.folder, "--out", model), forget)
        row("Train", on, "command", ours, "Python, and importing torch", least + torch)
        forget()
        shutil.rmtree(project.training.model_path.parent)
        with running_app(project.folder) as server:
            page = new_page(self._browser)
            page.goto(server.url("train"))
            ours = seconds_until(page, "button", "Train a model", "The model is ready")
            row("Train", on, "browser", ours, "Python, and importing torch", least + torch)
            page.context.close()
        least = timed(lambda: project.training.predict(project.training.usable()), forget)
        ours = timed(process(*DUGONG, "predict", model, *files, "--out", self._scratch / "new"))
        row("Predict", on, "command", ours, "Python, and importing torch", least + torch)

    def _new(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        Project.create(self._folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="holds falls/ and lung_ultrasound/"
    )
    parser.add_argument("--projects", type=Path, help="keep the generated projects here")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(dugong_core.__file__).parent, quiet=1)  # As an install does.
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        scratch = Path(name)
        os.environ["DUGONG_HOME"] = str(scratch / "home")
        small = large_project(scratch / "small", 20)
        large = large_project((arguments.projects or scratch) / "2000x500", 2000)
        print("| step | on | through | seconds | floor | its seconds | ratio |")
        print("| --- | --- | --- | ---: | --- | ---: | ---: |")
        steps = Steps(scratch, browser)
        steps.start(small)
        for videos in ("falls", "lung_ultrasound"):
            steps.videos((arguments.data / videos).resolve())
        for project in (small, large):
            steps.labels(with_labels(project))
        steps.end_model(small)


if __name__ == "__main__":
    main()
