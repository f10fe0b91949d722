"""How soon 1080p video shows a picture in Chromium, and whether it plays without a stall.

python -m benchmarks.playback [--folder FOLDER] [--seconds 8 240 2400]

Every picture that is timed has to be made first: the playback copy is deleted before each.
The videos take 1 MB a second, and are kept in the folder with their projects. Measuring
their features takes most of the first run.
"""

import argparse
import random
import shutil
import tempfile
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Page

from benchmarks.theatre_video import theatre_video
from dugong_core.project import Project, cache
from dugong_core.recordings.playback.pieces import PIECE_FRAMES
from tests.browser.driver import Server, chromium, new_page, running_app
from tests.browser.reviewing import open_review, press

ROUNDS, PLAY_SECONDS = 7, 30
# In the theatre video, this many frames repeat with their key frames.
LOOP_FRAMES = 240
COLUMNS = (
    *("video", "first picture", "whole screen", "seek", "its CPU in the server", "seek again"),
    *("pace of playback", "stalls", "frames dropped", "copy to original", "server's memory"),
)

# This notes when the player asks for its video, and when the first picture is named.
FIRST_PICTURE = """{
  const ask = fetch;
  window.fetch = (address, ...rest) => {
    if (String(address).includes("/video/")) window.asked ??= performance.now();
    return ask(address, ...rest);
  };
  const look = () => {
    if (document.querySelector("[aria-label=Frame]")?.value) window.shown = performance.now();
    else requestAnimationFrame(look);
  };
  look();
}"""
SEEK = """async (frame) => {
  const box = document.querySelector("[aria-label=Frame]");
  const [before, began] = [box.value, performance.now()];
  box.value = frame;
  box.dispatchEvent(new Event("change"));
  box.value = before;
  while (box.value !== String(frame)) await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""
PLAY = """async (video, seconds) => {
  while (video.paused || video.seeking) await new Promise(requestAnimationFrame);
  const [from, began] = [video.currentTime, performance.now()];
  let stalls = 0;
  video.addEventListener("waiting", () => stalls++);
  await new Promise((done) => setTimeout(done, 1000 * seconds));
  const { droppedVideoFrames, totalVideoFrames } = video.getVideoPlaybackQuality();
  const pace = (1000 * (video.currentTime - from)) / (performance.now() - began);
  return [pace, stalls, droppedVideoFrames / totalVideoFrames];
}"""


def project_of(folder: Path, seconds: int) -> Project:
    home = folder / f"playback_{seconds}s"
    project = Project.open(home) if Project.exists(home) else Project.create(home)
    if not project.recordings:
        project.add(theatre_video(folder, seconds))
    project.run()
    return project


def open_afresh(page: Page, server: Server, project: Project, frame: int) -> None:
    page.goto("about:blank")
    page.wait_for_timeout(500)
    shutil.rmtree(project.cache / "playback", ignore_errors=True)
    open_review(page, server, project.recordings[0].name, frame)
    page.wait_for_function("window.shown")


def cpu_when_idle(page: Page, process: psutil.Process) -> float:
    """Wait until the server has made what lies ahead. Return its CPU time in milliseconds."""
    before, used = -100.0, 0.0
    while used - before > 50:
        page.wait_for_timeout(1000)
        before, used = used, 1000 * sum(process.cpu_times()[:2])
    return used


def measure(page: Page, server: Server, project: Project) -> tuple[list[float], list[str]]:
    """Return the median times in milliseconds, and the figures of playback."""
    (recording,), times = project.recordings, []
    process = psutil.Process(server.process.pid)
    open_afresh(page, server, project, 0)
    for turn in range(ROUNDS):
        # Every length gets the same places in the loop, far enough apart to share no piece.
        rng, loops = random.Random(turn), recording.frames // LOOP_FRAMES
        places = rng.randrange(PIECE_FRAMES), rng.randrange(3 * PIECE_FRAMES, 6 * PIECE_FRAMES)
        first, second = (place + LOOP_FRAMES * rng.randrange(loops) for place in places)
        open_afresh(page, server, project, first)
        asked, shown = page.evaluate("[window.asked, window.shown]")
        idle = cpu_when_idle(page, process)
        seek = page.evaluate(SEEK, second)
        cpu = cpu_when_idle(page, process) - idle
        times.append((shown - asked, shown, seek, cpu, page.evaluate(SEEK, first)))

    open_afresh(page, server, project, recording.frames // 20)
    press(page, "Space")
    seconds = min(PLAY_SECONDS, 0.8 * recording.duration)
    pace, stalls, dropped = page.locator("video").evaluate(PLAY, seconds)
    made = len(list(project.cache.glob("playback/*/*"))) * PIECE_FRAMES / recording.frames
    share = cache.size(project.cache / "playback") / (made * recording.paths[0].stat().st_size)
    memory = f"{process.memory_info().rss / 1e6:.0f} MB"
    playing = [f"{pace:.2f}×", str(stalls), f"{dropped:.1%}", f"{share:.2f}", memory]
    return [median(column) for column in zip(*times, strict=True)], playing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the videos and projects here")
    parser.add_argument("--seconds", type=int, nargs="+", default=[8, 240, 2400])
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n{'| --- ' * len(COLUMNS)}|")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        shortest = None
        for seconds in arguments.seconds:
            project = project_of(arguments.folder or Path(scratch), seconds)
            with running_app(project.folder) as server, new_page(browser) as page:
                page.add_init_script(FIRST_PICTURE)
                times, playing = measure(page, server, project)
            shortest = shortest or times
            pairs = zip(times, shortest, strict=True)
            cells = [f"{time:.0f} ms ({time / base:.2f}×)" for time, base in pairs]
            print(f"| {' | '.join([f'{seconds} s', *cells, *playing])} |", flush=True)


if __name__ == "__main__":
    main()
