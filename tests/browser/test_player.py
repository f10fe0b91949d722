"""The frame on screen, the number beside it and the exported row are the same frame."""

import csv
import random
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from dugong_core.demo import write_demo
from dugong_core.files import ASSETS
from dugong_core.project import Project
from dugong_core.recordings.playback.pieces import PIECE_FRAMES
from tests.browser.driver import PATIENCE_MS, go_to, running_app
from tests.browser.reviewing import (
    at_frame,
    drawn,
    frame_box,
    intercept,
    number_on_screen,
    open_review,
    press,
    saved,
    showing,
)
from tests.clips import AWKWARD, Clip, frame_number, write_clip
from tests.sounds import clip_with_sound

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
# Frames of a millisecond, and one that lasts longer than several pieces.
BUNCHED = Clip(frames=100, milliseconds=(0, 1, 2, 3, 40, *range(9000, 12800, 40)))
MOVES_A_CLIP = 8
TWO_PAINTS = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"

# This gives one row of pixels through the bars of a video element or a canvas.
BARS = """(picture) => {
  const pen = new OffscreenCanvas(96, 4).getContext("2d", { willReadFrequently: true });
  pen.drawImage(picture, 0, 0, 96, 4);
  return [...pen.getImageData(0, 0, 96, 1).data].filter((_, i) => i % 4 === 1);
}"""
# Moves are far cheaper in the page than from here. The canvas is what a paused player shows.
MOVE_AND_LOOK = """async (moves) => {
  const find = (selector) => document.querySelector(selector);
  const [box, track, seen] = [find("[aria-label=Frame]"), find(".dg-track"), []];
  for (const { way, frame, steps, share } of moves) {
    if (way === "click") {
      const { x, y, width } = track.getBoundingClientRect();
      const at = { clientX: x + share * width, clientY: y - 4, bubbles: true };
      const ruler = document.elementFromPoint(at.clientX, at.clientY);
      ruler.dispatchEvent(new PointerEvent("pointerdown", at));
      ruler.dispatchEvent(new PointerEvent("pointerup", at));
    } else if (way === "type") {
      const before = box.value;
      box.value = frame;
      box.dispatchEvent(new Event("change"));
      box.value = before;
    } else {
      const key = { key: steps > 0 ? "ArrowRight" : "ArrowLeft", bubbles: true };
      for (let i = 0; i < Math.abs(steps); i++) {
        document.body.dispatchEvent(new KeyboardEvent("keydown", key));
      }
    }
    const began = performance.now();
    while (box.value !== String(frame) || find("video").seeking) {
      if (performance.now() - began > PATIENCE_MS) throw new Error(`${way} never showed ${frame}`);
      await new Promise((later) => setTimeout(later, 10));
    }
    seen.push([(BARS)(find(".dg-video canvas:not([hidden])")), find("[role=timer]").textContent]);
  }
  return seen;
}""".replace("BARS", BARS).replace("PATIENCE_MS", str(PATIENCE_MS))

# This notes the time and the pixels of each frame that is shown.
WATCH = """(video) => {
  const note = () => {
    video.requestVideoFrameCallback(note);
    if (video.readyState < video.HAVE_CURRENT_DATA) return;
    const frame = new VideoFrame(video);
    video.watched.push([frame.timestamp / 1e6, (BARS)(frame)]);
    frame.close();
  };
  video.watched = [];
  video.requestVideoFrameCallback(note);
}""".replace("BARS", BARS)
IS_SHOWING = """(name) =>
  document.querySelector(".dg-review h2").textContent === name &&
  document.querySelector("[aria-label=Frame]").value !== ""
"""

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
    BUNCHED.write(clips / "zz_bunched.mkv")
    clip_with_sound(clips / "zz_sound.mp4")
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


def random_moves(recording, rng):
    """Yield clicks, typed numbers and steps, each with the frame that should result."""
    frame = 0
    for _ in range(MOVES_A_CLIP):
        target, way = rng.randrange(recording.frames), rng.choice(["click", "type", "step", "join"])
        if way == "join":
            way, target = "step", PIECE_FRAMES - (frame >= PIECE_FRAMES)
        elif way == "step":
            target = min(max(frame + rng.choice([-3, -1, 1, 2, 4]), 0), recording.frames - 1)
        share = sum(recording.seconds((target, target + 1))) / 2 / recording.duration
        yield {"way": way, "frame": target, "steps": target - frame, "share": share}
        frame = target


def number_in(row):
    return frame_number(np.array([row]))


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
    rng, seen, marked = random.Random(0), [], set()
    recordings = [each for each in project.recordings if each.name in AWKWARD]
    page.set_viewport_size({"width": 1000, "height": 620})
    open_review(page, server, recordings[0].name)
    page.get_by_role("checkbox", name="Blind").check()  # Spares 200 explanations and the fits.
    expect(page.get_by_role("region", name="Blind reading")).to_be_visible()
    for place, recording in enumerate(recordings):
        page.wait_for_function(IS_SHOWING, arg=recording.name, polling=20)
        moves, numbers = list(random_moves(recording, rng)), AWKWARD[recording.name].numbers
        for move, (row, time) in zip(moves, page.evaluate(MOVE_AND_LOOK, moves), strict=True):
            assert number_in(row) == numbers[move["frame"]], recording.name
            seen.append((recording.name, move["frame"], time))
        frame = moves[-1]["frame"]
        if place % 5 == 0:
            # The browser names a frame just before it paints it, so a screenshot can come between.
            page.evaluate(TWO_PAINTS)
            assert number_on_screen(page) == numbers[frame]
        marked.add((recording.name, frame))
        press(page, f"{numbers[frame] % 2} n")
    saved(page)

    project.exchange.export(tmp_path)
    with (tmp_path / "frames.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["recording"], int(row["frame"])): row for row in csv.DictReader(file)}
    assert len(seen) == 200
    labelled = {key for key, row in rows.items() if row["basis"] == "expert" and key[0] in AWKWARD}
    assert labelled == marked
    for name, frame in marked:
        assert int(rows[name, frame]["label"]) == AWKWARD[name].numbers[frame] % 2
    for name, frame, time in seen:
        assert float(time[2:7]) == pytest.approx(float(rows[name, frame]["time_s"]), abs=0.0051)


def test_playback_survives_a_refit_and_stops_on_the_frame_that_it_names(page, server):
    open_review(page, server, "zz_long.mp4")
    x, _ = drawn(page, "solid 1")  # The one frame in 3,000 that the source marks.
    assert min(right - left for left, right in zip(x[2::4], x[0::4], strict=True)) > 1.99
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


def typed(page, *frames):
    """Go to each frame in turn, and return the numbers that its pixels show."""
    moves = [{"way": "type", "frame": frame} for frame in frames]
    return [number_in(row) for row, _ in page.evaluate(MOVE_AND_LOOK, moves)]


def test_far_seeks_make_only_the_pieces_near_them_and_uneven_frames_are_all_found(page, server):
    asked, script = [], (ASSETS / "player" / "pieces.js").read_text(encoding="utf-8")
    cramped = {"body": script.replace("40e6", "10e3"), "content_type": "text/javascript"}
    page.route("**/pieces.js", lambda route: route.fulfill(**cramped))
    page.on("request", lambda request: asked.extend(re.findall(r"/piece/(\d+)", request.url)))
    open_review(page, server, "zz_long.mp4", frame=2999)
    frames = [2999, 2970, 2969, 2970, 59, 60, 400, 419, 420, 800, 2999, 30, 29, 809, 810]
    assert typed(page, *frames) == frames
    assert asked[0] == "99"
    assert not [number for number in asked if 55 < int(number) < 80]
    assert asked.count("99") > 1  # It had to make room for others.

    press(page, "p p")
    showing(page, "zz_bunched.mkv")
    frames = [99, 4, 45, 0, 1, 2, 3, 4, 5, 4, 3, 2, 1, 0]
    assert typed(page, *frames) == frames


def test_a_piece_that_does_not_come_covers_the_picture_until_it_does(page, server):
    handlers = intercept(page, "piece/70")
    open_review(page, server, "zz_long.mp4")
    handlers.append(lambda route: route.fulfill(status=404, body="The file has moved."))
    frame_box(page).fill("2110")
    press(page, "Enter")
    expect(page.get_by_text("The video cannot be shown. The file has moved.")).to_be_visible()
    assert typed(page, 2111) == [2111]
    expect(page.locator(".dg-notice")).to_be_hidden()


def test_sound_plays_through_the_joins_and_can_be_muted(page, server):
    mute, video = page.get_by_role("button", name="Mute"), page.locator("video")
    open_review(page, server, "zz_sound.mp4", frame=85)
    page.get_by_role("button", name="Loop").click()
    video.evaluate(WATCH)
    press(page, "Space")
    at_frame(page, 149)
    watched = video.evaluate("video => video.watched")
    assert [number_in(row) for _, row in watched] == [round(25 * time) for time, _ in watched]
    assert watched[-1][0] > 120 / 25
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    assert video.evaluate("video => !video.muted && video.webkitAudioDecodedByteCount > 0")
    assert video.evaluate("video => video.played.length") == 1
    assert typed(page, 90, 89, 120, 119) == [90, 89, 120, 119]

    mute.click()
    expect(video).to_have_js_property("muted", True)
    press(page, "p")
    showing(page, "zz_long.mp4")
    expect(mute).to_be_hidden()
    press(page, "n")
    expect(mute).to_have_attribute("aria-pressed", "true")


def test_a_picture_that_arrives_late_does_not_wipe_a_typed_frame(page, server):
    open_review(page, server, "zz_long.mp4")
    time = page.get_by_role("timer", name="Time")
    before = time.inner_text()
    frame_box(page).fill("45")
    page.get_by_role("button", name="Next frame").dispatch_event("click")  # The box keeps focus.
    expect(time).not_to_have_text(before)
    assert frame_box(page).input_value() == "45"
    press(page, "Enter ArrowRight")
    at_frame(page, 46)
