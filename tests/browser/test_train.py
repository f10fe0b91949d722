import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from dugong_core.end_model import EndModel
from dugong_core.progress import Cancelled
from dugong_core.project import cache
from tests.browser.driver import go_to, settle
from tests.end_model.samples import SMALL, spot_clip, spot_project


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path()


def stop_half_way(step, done, total):
    if step == "Training" and done > total / 2:
        raise Cancelled


def see_where_it_looks(page, server):
    page.goto(server.url("review", recording="0.mp4", frame=27))
    page.get_by_role("button", name="Show where the end model looks").click()
    words = page.get_by_role("status", name="Where the end model looks")
    expect(words).to_contain_text("yellow part")
    expect(page.locator("canvas.dg-heat")).to_be_visible()
    page.get_by_role("checkbox", name="Blind").check()
    expect(words).to_be_hidden()
    expect(page.locator("canvas.dg-heat")).to_be_hidden()
    go_to(page, "Train")


def test_resuming_labelling_a_new_file_reloading_and_cancelling(serve, page, tmp_path):
    project = spot_project(tmp_path / "study")
    with pytest.raises(Cancelled):
        project.training.train(SMALL, progress=stop_half_way)
    server = serve(project.folder)
    page.goto(server.url("train"))
    settle(page)
    page.get_by_role("button", name="Resume training").click()
    expect(page.get_by_text("The model is ready")).to_be_visible()
    expect(page.get_by_role("cell", name="All the project's labels")).to_be_visible()
    page.get_by_role("button", name="Prepare the model's file").click()
    assert EndModel.load(download(page, "Download the model")).classes == project.settings.classes

    new = spot_clip(tmp_path / "new.mp4", 1.0, 1.6, seed=7).recording.paths[0]
    page.locator("input[type=file]").first.set_input_files(new)
    expect(page.get_by_role("button", name="Remove new.mp4")).to_be_visible()
    page.get_by_role("button", name="Run the model").click()
    (episode,) = pd.read_csv(download(page, "episodes.csv")).itertuples()
    assert episode.recording == "new.mp4"
    expect(page.locator(".st-key-preview td")).to_contain_text(["new.mp4", "finding"])
    assert (episode.start_s, episode.stop_s) == pytest.approx((1.0, 1.6), abs=0.1)

    see_where_it_looks(page, server)
    page.get_by_text("More settings").click()
    page.get_by_text("Each whole recording").click()
    expect(page.get_by_role("radio", name="Each whole recording")).to_be_checked()
    page.get_by_role("button", name="Train again").click()
    expect(page.get_by_text("It answers once for each recording")).to_be_visible()
    expect(page.get_by_text("These answers are the earlier model's")).to_be_visible()

    expect(page.get_by_role("button", name="Cancel")).to_be_hidden()
    cache.clear(project.cache)
    project.run()
    project.training.predict(project.recordings)
    added = project.add([spot_clip(tmp_path / "1 more.mp4", seed=8).recording.paths[0]]).added
    project.run()
    page.reload()
    expect(page.get_by_text("The last answers were cleared with the cache")).to_be_visible()
    expect(page.get_by_role("button", name="Prepare the model's file")).to_be_visible()
    page.get_by_role("button", name="Add its answers for 1 recording").click()
    expect(page.get_by_role("button", name="Add its answers for 1 recording")).to_be_hidden()
    assert project.training.predictions(project.recording(added[0])) is not None
    project.catalog.remove(added)
    project.run()
    page.reload()

    project.expert.label_span("3.mp4", 50, 55, 1)
    page.get_by_text("More settings").click()
    expect(page.get_by_role("radio", name="Each whole recording")).to_be_checked()
    page.get_by_role("spinbutton", name="Most passes").fill("1000000")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This model is older than the labels")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Train again").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    expect(page.get_by_text(re.compile(r"Training: .* about [\d,]+ min left"))).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("This model is older than the labels")).to_be_visible()
