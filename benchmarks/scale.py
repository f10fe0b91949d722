"""Time and memory at ten times the work, and the server's memory over a long day.

python -m benchmarks.scale [--recordings 2000 20000] [--frames 500] [--projects FOLDER]

Memory is the peak resident size of a process and all its workers together.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.sync_api import Browser

from benchmarks.large_project import RATE, SOURCES, large_project, write_recordings
from benchmarks.steps.screens import READY, visit, wait_for, with_labels
from dugong_core import Project
from tests.browser.driver import DUGONG, chromium, new_page, running_app

INTERACTIONS = 2000


@dataclass
class Cost:
    seconds: float = 0
    megabytes: float = 0
    processor_seconds: float = 0


def processor_seconds(pid: int) -> float:
    """Add up a process's time and that of its children, living and ended."""
    total = 0.0
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def megabytes(pid: int) -> float:
    total = 0
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total / 1e6


@contextmanager
def watching(pid: int) -> Iterator[Cost]:
    cost, finished, began = Cost(), threading.Event(), time.perf_counter()

    def watch() -> None:
        while not finished.wait(0.1):
            cost.megabytes = max(cost.megabytes, megabytes(pid))

    threading.Thread(target=watch, daemon=True).start()
    used = processor_seconds(pid)
    yield cost
    finished.set()
    cost.seconds = time.perf_counter() - began
    cost.processor_seconds = max(0, processor_seconds(pid) - used)


def command(*words: object) -> Cost:
    process = subprocess.Popen([*DUGONG, *map(str, words)], stdout=subprocess.DEVNULL)
    with watching(process.pid) as cost:
        if process.wait():
            raise SystemExit(f"dugong {words[0]} failed")
    return cost


def costs(browser: Browser, folder: Path, recordings: int, frames: int) -> dict[str, Cost]:
    shutil.rmtree(folder, ignore_errors=True)
    files = write_recordings(folder, recordings, frames)
    found = {"add": command("add", folder, files, "--frame-seconds", 1 / RATE)}
    (folder / "sources" / "levels.py").write_text(SOURCES, encoding="utf-8")
    for name in ("label, running 12 sources", "label, from cached votes"):
        found[name] = command("label", folder, "--out", folder / "labels")
    with running_app(with_labels(Project.open(folder)).folder) as server:
        page = new_page(browser)
        with watching(server.process.pid) as found["open the app"]:
            page.goto(server.url())
            wait_for(page, READY["Project"])
        for title in list(READY)[1:]:
            with watching(server.process.pid) as found[f"open {title}, the first time"]:
                # A large export waits to be asked for, so the screen's title stands for it.
                visit(page, title, "Import votes" if title == "Export" else None)
        page.context.close()
    return found


def long_day(browser: Browser, folder: Path) -> None:
    """Each round of 20: 8 screens opened, then 4 steps, 4 labels and 4 moves of a slider."""
    print("\n| interactions | the server's memory, MB |\n| ---: | ---: |")
    with running_app(with_labels(large_project(folder, 20)).folder) as server:
        page = new_page(browser)
        page.goto(server.url("recordings"))
        for done in range(20, INTERACTIONS + 1, 20):
            for title in READY:
                visit(page, title)
                if title == "Review":
                    for _ in range(4):
                        page.keyboard.press("ArrowRight")
                        with page.expect_response("**/review/edit"):
                            page.keyboard.press("01"[done // 20 % 2])
                if title == "Prior":
                    for key in ("ArrowRight", "ArrowLeft") * 2:
                        with page.expect_response("**/prior/save"):
                            page.get_by_role("slider", name="Share of time").press(key)
            if done in (100, 200) or done % 400 == 0:
                print(f"| {done:,} | {megabytes(server.process.pid):.0f} |", flush=True)
        page.context.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, nargs=2, default=(2000, 20000))
    parser.add_argument("--frames", type=int, default=500, help="in each recording")
    parser.add_argument("--projects", type=Path, help="leave the generated projects here")
    parser.add_argument("--only", choices=("growth", "day"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        os.environ["DUGONG_HOME"] = str(Path(scratch) / "home")
        folder, frames = arguments.projects or Path(scratch), arguments.frames
        if arguments.only != "day":
            sizes = arguments.recordings
            few, many = (costs(browser, folder / f"{n}x{frames}", n, frames) for n in sizes)
            print(f"| step | {sizes[0]:,}: seconds | MB | {sizes[1]:,}: seconds | MB | growth |")
            print("| --- | ---: | ---: | ---: | ---: | ---: |")
            for step in few:
                both = (f"{c.seconds:.1f} | {c.megabytes:,.0f}" for c in (few[step], many[step]))
                growth = many[step].seconds / few[step].seconds
                print(f"| {step} | {' | '.join(both)} | {growth:.1f}× |", flush=True)
        if arguments.only != "growth":
            long_day(browser, Path(scratch) / "day")


if __name__ == "__main__":
    main()
