"""The frame on screen, the number beside it and the exported row are the same frame."""

import csv
import random

import pytest
from playwright.sync_api import expect

from dugong_core.demo import write_demo
from dugong_core.project import Project
from tests.browser.driver import go_to, running_app
from tests.browser.reviewing import (
    at_frame,
    drawn,
    frame_box,
    number_on_screen,
    on_lane,
    open_review,
    press,
    saved,
    showing,
)
from tests.clips import AWKWARD, Clip, write_clip

SOURCE = """
from dugong_core import frame_source

@frame_source
def marked(frame):
    height, width = frame.gray.shape
    bits = [frame.gray[height // 4, int((bit + 0.5) * width / 12)] > 127 for bit in range(12)]
    return sum(int(on) << bit for bit, on in enumerate(bits)) == 20
"""
# 50 frames in the first half second, and then 10 in two seconds.
HURRIED = Clip(frames=60, milliseconds=(*range(0, 500, 10), *range(500, 2500, 200)))
MOVES_A_CLIP = 8
TWO_PAINTS = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"

DROPS_A_REPORT = """{
  const ask = HTMLVideoElement.prototype.requestVideoFrameCallback;
  HTMLVideoElement.prototype.requestVideoFrameCallback = function (report) {
    const heard = (...facts) => (window.drops-- > 0 ? ask.call(this, heard) : report(...facts));
    return ask.call(this, heard);
  };
}"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    clips = tmp_path_factory.mktemp("clips")
    for name, clip in {**AWKWARD, "zz_hurried.mp4": HURRIED}.items():
        clip.write(clips / name)
    write_clip(clips / "zz_long.mp4", frames=3000)
    project = Project.create(tmp_path_factory.mktemp("player"))
    (project.sources_folder / "marked.py").write_text(SOURCE)
    project.add(clips)
    project.run()
    return project


@pytest.fixture(scope="module")
def server(project):
    with running_app(project.folder) as started:
        yield started


def move_at_random(page, recording, frame, rng):
    """By a click, a typed number or steps. Returns the frame that should result."""
    target, way = rng.randrange(recording.frames), rng.randrange(4)
    if way == 0:
        middle = sum(recording.seconds((target, target + 1))) / 2
        page.mouse.click(*on_lane(page, "Probability", middle / recording.duration))
    elif way == 1:
        frame_box(page).fill(str(target))
        page.keyboard.press("Enter")
    else:
        steps = rng.choice([-3, -1, 1, 2, 4])
        press(page, ("ArrowRight " if steps > 0 else "ArrowLeft ") * abs(steps))
        target = min(max(frame + steps, 0), recording.frames - 1)
    return target


def test_a_frame_that_the_browser_does_not_report_is_sought_again(page, server):
    page.add_init_script(DROPS_A_REPORT)
    open_review(page, server, "zz_long.mp4", frame=6)
    at_frame(page, 6)
    page.evaluate("window.drops = 1")
    press(page, "ArrowRight")
    at_frame(page, 7)
    page.evaluate(TWO_PAINTS)
    assert (number_on_screen(page), page.evaluate("window.drops") < 0) == (7, True)


def test_200_seeks_and_steps_show_the_frame_that_is_exported(page, server, project, tmp_path):
    rng, seen = random.Random(0), []
    recordings = [each for each in project.recordings if each.name in AWKWARD]
    page.route("**/lesson", lambda route: route.abort())  # Spares the server 200 fits.
    open_review(page, server, recordings[0].name)
    for recording in recordings:
        showing(page, recording.name)
        frame = 0
        for _ in range(MOVES_A_CLIP):
            frame = move_at_random(page, recording, frame, rng)
            at_frame(page, frame)
            # The browser names a frame just before it paints it, so a screenshot can come between.
            page.evaluate(TWO_PAINTS)
            number = number_on_screen(page)
            assert number == AWKWARD[recording.name].numbers[frame], recording.name
            seen.append((recording.name, frame, page.get_by_role("timer").inner_text()))
            page.keyboard.press("1" if number % 2 else "0")
        page.keyboard.press("n")
    saved(page)

    project.exchange.export(tmp_path)
    with (tmp_path / "frames.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["recording"], int(row["frame"])): row for row in csv.DictReader(file)}
    assert len(seen) == 200
    labelled = {key for key, row in rows.items() if row["basis"] == "expert" and key[0] in AWKWARD}
    assert labelled == {(name, frame) for name, frame, _ in seen}
    for name, frame, time in seen:
        assert int(rows[name, frame]["label"]) == AWKWARD[name].numbers[frame] % 2
        assert float(time[2:7]) == pytest.approx(float(rows[name, frame]["time_s"]), abs=0.0051)


def test_playback_survives_a_refit_and_stops_on_the_frame_that_it_names(page, server):
    open_review(page, server, "zz_long.mp4")
    x, _ = drawn(page, "solid 1")  # The one frame in 3,000 that the source marks.
    assert min(right - left for left, right in zip(x[3::6], x[1::6], strict=True)) > 1.99
    press(page, "1")
    expect(page.get_by_text("Your label holds here")).to_be_visible()
    expect(page.get_by_role("button", name="Accept the proposed episode")).to_be_enabled()
    before = drawn(page, "line 1")
    page.locator("video").evaluate("video => (video.onpause = () => (video.stopped = true))")
    video = page.locator("video").element_handle()
    press(page, "Space")
    expect(frame_box(page)).not_to_have_value("0")
    press(page, "Shift+0")
    saved(page)
    expect(
        page.get_by_role("group", name="Timeline").get_by_text("none", exact=True)
    ).to_be_visible()
    assert drawn(page, "line 1") != before
    expect(frame_box(page)).not_to_have_value(frame_box(page).input_value())
    assert video.evaluate("video => video.isConnected && !video.paused && !video.stopped")

    press(page, "Space")
    page.wait_for_function("video => video.paused && !video.seeking", arg=video)
    at_frame(page, number_on_screen(page))
    page.wait_for_url(
        f"**/review?project=*&recording=zz_long.mp4&frame={frame_box(page).input_value()}"
    )


def test_uneven_frames_play_at_their_own_pace(page, server):
    """Played evenly, the last frames would last 40 ms each. A busy machine only adds time."""
    open_review(page, server, "zz_hurried.mp4", frame=50)
    page.get_by_role("button", name="Loop").click()
    seconds = page.get_by_role("button", name="Play").evaluate(
        """async play => {
          const began = performance.now();
          play.click();
          // A click waits its turn behind earlier keys, so playing starts a moment later.
          while (play.ariaLabel === "Play") await new Promise(requestAnimationFrame);
          while (play.ariaLabel !== "Play") await new Promise(requestAnimationFrame);
          return (performance.now() - began) / 1000;
        }"""
    )
    assert seconds > 1.5
    at_frame(page, 59)


def test_the_demo_fits_a_small_screen_and_its_picture_zooms(page, serve, tmp_path):
    write_demo(tmp_path / "demo", recordings=2)
    page.goto(serve(tmp_path / "demo").url())
    go_to(page, "Review")
    at_frame(page, 0)
    timeline = page.get_by_role("group", name="Timeline")
    expect(timeline.get_by_role("link")).to_have_count(7)
    for part in (page.locator("video"), timeline, *page.get_by_role("toolbar").all()):
        expect(part).to_be_in_viewport(ratio=1)
    assert timeline.evaluate("lanes => lanes.scrollHeight <= lanes.clientHeight")
    press(page, "Space")
    expect(frame_box(page)).not_to_have_value("0")

    video = page.locator("video")
    width = video.bounding_box()["width"]
    video.hover()
    page.mouse.wheel(0, -400)
    expect(video).not_to_have_css("transform", "none")
    assert video.bounding_box()["width"] > 2 * width
    page.get_by_role("button", name="Adjust the picture").click()
    page.get_by_role("slider", name="Brightness").fill("2")
    expect(video).to_have_css("filter", "brightness(2) contrast(1)")


def test_the_paused_picture_gives_way_to_playback(page, server):
    open_review(page, server, "zz_long.mp4", 5)
    expect(page.locator(".dg-video canvas")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.locator(".dg-video canvas")).to_be_hidden()
