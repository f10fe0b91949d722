"""The whole job in one tab: from a folder of videos to label CSVs and a trained model."""

import csv
import zipfile

import numpy as np
from playwright.sync_api import expect

from dugong_core import Project
from dugong_core.recordings import write_video
from tests.browser.driver import go_to, settle
from tests.browser.reviewing import at_frame, number_on_screen
from tests.browser.sources_steps import write_source
from tests.clips import numbered_frame

FRAMES = 50
FLASHES = {"a.mp4": range(10, 22), "b.mp4": range(0), "c.mp4": range(28, 42), "d.mp4": range(3, 16)}
SOURCES = """
from dugong_core import frame_source, recording_source, signal, span_source, window_source
from dugong_core.sources import spans

@signal
def corner(frame): return frame.gray[40:, 48:].mean()

@frame_source
def bright(frame): return corner(frame) > 170

@window_source(seconds=0.4)
def flashes(window): return corner(window).max() > 170

@span_source
def dark(recording):
    for span in spans.where(recording, corner(recording) < 150):
        yield span, False

@recording_source
def uneven(recording): return corner(recording).std() > 10
"""


def write_flash(path, lit):
    pictures = np.stack([numbered_frame(i) for i in range(FRAMES)])
    pictures[list(lit), 36:, 40:] = 240
    path.parent.mkdir(exist_ok=True)
    write_video(path, pictures, 25)
    return path


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path()


def rows(page, name):
    with download(page, name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_from_a_folder_of_videos_to_labels_and_a_model(page, serve, tmp_path):
    for name, lit in FLASHES.items():
        write_flash(tmp_path / "videos" / name, lit)
    (tmp_path / "videos" / "broken.mp4").write_bytes(b"not a video")
    page.goto(serve(Project.create(tmp_path / "another").folder).url())

    page.get_by_role("textbox", name="What are you looking for?").fill("flash")
    page.get_by_role("textbox", name="Folder for the project").fill(str(tmp_path / "project"))
    page.get_by_role("button", name="Create project").click()
    page.get_by_label("Folder or file on this computer").fill(str(tmp_path / "videos"))
    page.get_by_role("button", name="Add recordings").click()
    expect(page.get_by_text("Added 4 recordings")).to_be_visible()
    expect(page.get_by_text("broken.mp4").first).to_be_visible()

    go_to(page, "Sources")
    write_source(page, SOURCES)

    go_to(page, "Review")
    timeline = page.get_by_role("group", name="Timeline")
    for source in ("bright", "flashes", "dark", "uneven"):
        expect(timeline.get_by_role("link", name=source)).to_be_visible()
    expect(timeline.locator(".js-plotly-plot").first).to_be_visible()
    for frame in (1, 2):
        page.get_by_role("button", name="Next frame").click()
        at_frame(page, frame)
    assert number_on_screen(page) == 2

    project = Project.open(tmp_path / "project")
    estimated = project.labels().probabilities[:, 1]
    go_to(page, "Prior")
    for slider in ("Share of time", "Typical episode"):
        with page.expect_response("**/prior/save"):
            page.get_by_role("slider", name=slider).press("ArrowRight")
    assert set(project.settings.prior) == {"prevalence", "episode_seconds"}

    go_to(page, "Export")
    frames = rows(page, "frames.csv")
    assert [(row["recording"], int(row["frame"]), int(row["label"])) for row in frames] == [
        (name, i, i in lit) for name, lit in FLASHES.items() for i in range(FRAMES)
    ]
    assert [float(row["time_s"]) for row in frames[:3]] == [0, 0.04, 0.08]
    exported = [float(row["probability"]) for row in frames]
    np.testing.assert_allclose(exported, project.labels().probabilities[:, 1], atol=1e-4)
    assert not np.array_equal(project.labels().probabilities[:, 1], estimated)
    assert {
        row["recording"]: range(int(row["start_frame"]), int(row["stop_frame"]))
        for row in rows(page, "episodes.csv")
    } == {name: lit for name, lit in FLASHES.items() if lit}
    assert [row["label"] for row in rows(page, "recordings.csv")] == ["1", "0", "1", "1"]
    voters = {row["source"] for row in rows(page, "votes.csv")}
    assert voters == {"bright", "flashes", "dark", "uneven"}

    go_to(page, "Train")
    page.get_by_role("button", name="Train a model").click()
    expect(page.get_by_text("The model is ready")).to_be_visible(timeout=240_000)
    with zipfile.ZipFile(download(page, "Download the model")) as model:
        assert any(name.endswith(".safetensors") for name in model.namelist())
    new = write_flash(tmp_path / "later" / "new.mp4", range(20, 34))
    page.locator("input[type=file]").first.set_input_files(new)
    expect(page.get_by_text("new.mp4").first).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Run the model").click()
    predicted = np.array([int(row["label"]) for row in rows(page, "frames.csv")])
    assert len(predicted) == FRAMES
    assert predicted[22:32].all()
    assert not predicted[:18].any()
    assert not predicted[36:].any()
