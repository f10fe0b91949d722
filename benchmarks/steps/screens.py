"""Clocks for the browser, which stop when a screen shows what the user came for."""

import socket
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page

from benchmarks.steps.floors import EMPTY_APP
from dugong_core.files import APP_FOLDER
from dugong_core.project import Project
from tests.browser.driver import new_page, settle

READY = {
    "Project": "Watch the votes",
    "Recordings": "Metadata table",
    "Sources": "Verdict",
    "Review": "Neighbouring frames",
    "Prior": "Labels show|Typical episode",
    "Evaluate": "Subgroups",
    "Train": "Train a model",
    "Export": "frames.csv",
}
_CLICK_AND_WAIT = """async (element, text) => {
  const began = performance.now();
  element.click();
  while (!text.split("|").every((part) => document.body.textContent.includes(part))) {
    if (performance.now() - began > 180_000) throw new Error(`The page never showed "${text}"`);
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - began) / 1000;
}"""


def with_labels(project: Project) -> Project:
    """Copy the model's labels for 12 recordings, so that Evaluate has something to score."""
    for index, recording in enumerate(project.recordings[:12]):
        if recording.name not in project.expert.marks:
            runs = project.votes().select([index]).layout.runs(project.labels([index]).labels)
            for start, stop, label in zip(*runs, strict=True):
                project.expert.label_span(recording.name, start, stop, label, "import")
    return project


def seconds_until(page: Page, role: str, name: str, text: str) -> float:
    """From a click on a link or button until `text`, or each part between bars, is on the page."""
    target = page.get_by_role(role, name=name, exact=True).first  # type: ignore[arg-type]
    seconds = target.evaluate(_CLICK_AND_WAIT, text)
    settle(page)
    return float(seconds)


def visit(page: Page, title: str, text: str | None = None) -> float:
    return seconds_until(page, "link", title, text or READY[title])


def wait_for(page: Page, text: str) -> None:
    page.wait_for_function("text => document.body.textContent.includes(text)", arg=text)


def empty_app(browser: Browser, folder: Path) -> tuple[float, float]:
    """Seconds for an empty Streamlit app with Dugong's settings to start, and to change page."""
    (script := folder / "empty.py").write_text(EMPTY_APP, encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    flags = [f"--server.port={port}", "--server.headless=true"]
    page, began = new_page(browser), time.perf_counter()
    words = [sys.executable, "-m", "streamlit", "run", str(script), *flags]
    with subprocess.Popen(words, cwd=APP_FOLDER) as server:
        try:
            while server.poll() is None and not _listens(port):
                time.sleep(0.01)
            page.goto(f"http://127.0.0.1:{port}")
            wait_for(page, "Page One")
            start = time.perf_counter() - began
            turns = [seconds_until(page, "link", n, f"Page {n}") for n in ("Two", "One") * 5]
        finally:
            page.context.close()
            server.kill()
    return start, median(turns)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
