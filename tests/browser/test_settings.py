"""The Project screen's Encoder, Storage and Cluster tabs."""

from distributed import Client
from playwright.sync_api import expect

from benchmarks.sources_cluster import local_cluster
from dugong_core import Project
from dugong_core.project import user
from tests.browser.driver import go_to, settle
from tests.end_model.samples import SMALL, spot_clip, spot_project
from tests.end_model.test_pretrained import tiny_encoder
from tests.lamps import lamp_project
from tests.project.traces import write_traces


def open_home(page, server):
    page.goto(server.url())
    expect(page.get_by_role("button", name="Watch the votes")).to_be_visible()
    settle(page)


def test_the_cache_is_limited_and_cleared(page, serve, tmp_path):
    project = write_traces(tmp_path)
    (litter := project.cache / "litter").write_bytes(bytes(3_000_000))
    open_home(page, serve(project.folder))
    page.get_by_role("tab", name="Storage").click()
    page.get_by_role("spinbutton", name="Largest size of the cache").fill("7")
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Clear the cache (3 MB)").click()
    expect(page.get_by_role("button", name="Clear the cache (0 MB)")).to_be_visible()
    assert not litter.exists()
    assert Project.open(project.folder).settings.cache_limit_gb == 7


def test_an_encoder_is_one_click_after_its_cost(page, serve, tmp_path):
    project = lamp_project(tmp_path, clips=1)
    tiny_encoder(tmp_path / "model", "resnet")
    page.goto(serve(project.folder).url())
    page.get_by_role("tab", name="Encoder").click()
    expect(page.get_by_text("Encoding 4 pictures takes a minute or so")).to_be_visible()
    page.get_by_label("Its name on Hugging Face, or its folder").fill(str(tmp_path / "model"))
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Use this encoder").click()
    expect(page.get_by_role("button", name="Turn the encoder off")).to_be_visible()
    expect(page.get_by_text("Encoding 4 pictures")).to_have_count(0, timeout=120_000)
    assert project.features().blocks["encoder"][0].shape == (4, 16)
    page.get_by_role("button", name="Turn the encoder off").click()
    expect(page.get_by_role("button", name="Use this encoder")).to_be_visible()
    assert not project.settings.encoder


def test_with_an_address_the_app_predicts_on_the_cluster(page, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("DUGONG_HOME", str(tmp_path / "home"))
    project = spot_project(tmp_path / "study")
    project.training.train(SMALL)
    new = spot_clip(tmp_path / "new.mp4", 1.0, 1.6, seed=7).recording.paths[0]
    with local_cluster(tmp_path / "cluster", workers=1) as cluster:
        open_home(page, serve(project.folder))
        page.get_by_role("tab", name="Cluster").click()
        page.get_by_label("Address of a Dask scheduler").fill("tcp://127.0.0.1:no-port")
        page.keyboard.press("Enter")
        expect(page.get_by_text("The address was not saved")).to_be_visible()
        assert user.scheduler() is None
        page.get_by_label("Address of a Dask scheduler").fill(cluster.address)
        page.keyboard.press("Enter")
        expect(page.get_by_text("runs 1 task at a time")).to_be_visible()
        go_to(page, "Train")
        page.locator("input[type=file]").first.set_input_files(new)
        expect(page.get_by_role("button", name="Remove new.mp4")).to_be_visible()
        page.get_by_role("button", name="Run the model").click()
        expect(page.get_by_role("link", name="episodes.csv")).to_be_visible()
        with Client(cluster.address, set_as_default=False) as client:
            tasks = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    assert tasks == 2  # One reads the file, and one labels it.
