"""Starting the app and Chromium, for tests, benchmarks and screenshots."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlencode

import psutil
from playwright.sync_api import Page, expect, sync_playwright

DUGONG = [sys.executable, "-m", "dugong_core.cli"]
PATIENCE_MS = 120_000
SLOW_TABS = int(os.environ.get("SLOW_TABS", "1"))
"""How many times slower every tab runs throughout, for hunting races."""
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    token: str
    project_key: str = ""
    """The project that its addresses name. Without one they lead to the one that it started on."""

    def url(self, screen="", **query):
        named = {"project": self.project_key} if self.project_key else {}
        words = urlencode({**named, **query, "token": self.token})
        return f"http://127.0.0.1:{self.port}/{screen}?{words}"

    def kill(self):
        """End the server and its workers at once, with no chance to tidy up."""
        kill_tree(self.process)


def kill_tree(process):
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        for each in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def running_app(project=None, *, port=0, command=None, **popen):
    """The app on the folder `project`, or on the demo. Port 0 is any free one."""
    folder = [str(project)] if project else []
    words = command or [*DUGONG, *folder, "--no-browser", f"--port={port}"]
    environment = {"DUGONG_TOKEN": "test-token", **os.environ, **popen.pop("env", {})}
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, text=True, env=environment, **popen
    ) as process:
        try:
            address = re.search(r":(\d+)/\?token=(\S+)", process.stdout.readline())
            assert address, "the app did not print its address"
            yield Server(process, int(address[1]), address[2])
        finally:
            kill_tree(process)


def find_chromium():
    """The program named by `CHROMIUM`, or the first found on the path."""
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)


@contextmanager
def chromium():
    """The installed Chromium, or else Playwright's own."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)


def new_page(browser, color_scheme="light") -> Page:
    """A tab on a small laptop's screen, with cookies of its own."""
    context = browser.new_context(
        viewport={"width": 1366, "height": 768}, color_scheme=color_scheme
    )
    context.set_default_timeout(PATIENCE_MS)
    if SLOW_TABS > 1:
        context.on("page", lambda page: throttle(page, SLOW_TABS))
    return context.new_page()


def throttle(page, rate):
    """Slow the page's scripts as a busy computer would, across reloads too. Returns the session."""
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setCPUThrottlingRate", {"rate": rate})
    return session


@contextmanager
def slowed(page, rate=2):
    """Throttle only the actions that could race: a throttled tab spins even while it waits."""
    session = throttle(page, max(rate, SLOW_TABS))
    yield
    session.send("Emulation.setCPUThrottlingRate", {"rate": SLOW_TABS})


def settle(page):
    """Wait until Streamlit has drawn a page and is not running its script."""
    page.wait_for_selector(
        '[data-testid="stMain"] [data-testid="stElementContainer"]', state="attached"
    )
    page.wait_for_selector('[data-testid="stApp"][data-test-script-state="notRunning"]')


def at_rest(page):
    """Wait until nothing slides. An opening expander can move between a press and its release."""
    page.wait_for_function("""() => document.getAnimations().every((each) =>
        each.playState !== "running" || each.effect.getTiming().iterations === Infinity)""")


def go_to(page, title):
    """Click a screen's name in the navigation bar."""
    page.get_by_test_id("stTopNavLink").filter(has_text=title, visible=True).first.click()
    expect(page).to_have_title(re.compile(f"^{title}"))
    settle(page)
