"""Ways into the app: the first start, a project from elsewhere, and installed copies."""

import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from dugong_core import Project
from dugong_core.evaluation.metrics import f1
from dugong_core.files import APP_FOLDER
from dugong_core.label_model import majority_vote
from tests.browser.driver import at_rest, go_to, settle
from tests.browser.reviewing import number_on_screen, open_review
from tests.clips import write_clip
from tests.demo.checks import check_demo, truth_of

SOURCE = "from dugong_core import frame_source\n@frame_source\ndef late(f): return f.index > 20\n"
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]
APPLICATION = ["app.py", "pages", "assets", ".streamlit"]
SCREENS = ["Recordings", "Sources", "Review", "Prior", "Evaluate", "Results", "Train", "Export"]


def test_the_first_start_generates_a_demo_that_opens_everywhere_and_beats_majority_vote(
    page, serve, tmp_path
):
    page.goto(serve(env={"DUGONG_HOME": str(tmp_path)}).url())
    expect(page.get_by_text("Generating the demo")).to_be_visible()
    expect(page.get_by_role("button", name="Create project")).to_be_visible()
    assert page.get_by_text("Generating the demo").is_visible()
    expect(page.get_by_role("button", name="Watch the votes")).to_be_visible(timeout=240_000)
    for title in SCREENS:
        go_to(page, title)
        expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)

    (settings,) = tmp_path.rglob("dugong.toml")
    demo = Project.open(settings.parent)
    demo.run()
    check_demo(demo)
    truth, votes = truth_of(demo), demo.votes()
    rivals = [majority_vote(votes).argmax(axis=1), *votes.on_frames().T]
    assert f1(truth, demo.labels().labels) > max(f1(truth, rival) for rival in rivals)


def test_an_empty_project_leads_to_its_first_step_and_another_is_made_by_browsing(
    page, serve, tmp_path
):
    (tmp_path / "_ward_").mkdir()
    home = {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    page.goto(serve(Project.create(tmp_path / "empty").folder, env=home).url())
    expect(page.locator(".st-key-next_step").get_by_role("link")).to_have_text("Add recordings")
    settle(page)
    page.set_viewport_size({"width": 820, "height": 768})
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1 && each.clientWidth)"
    titles = page.get_by_test_id("stPageLink").locator("*")
    expect(titles.first).to_be_visible()
    assert titles.evaluate_all(f"{cut}.map(each => each.textContent)") == []
    page.set_viewport_size({"width": 1366, "height": 768})
    for title in SCREENS[1:]:
        go_to(page, title)
        expect(page.get_by_role("link", name="Add recordings").first).to_be_visible()

    go_to(page, "Project")
    create_by_browsing(page, tmp_path / "_ward_", "fall")
    assert Project.open(tmp_path / "_ward_" / "fall").settings.name == "fall"


def create_by_browsing(page, parent, finding):
    page.get_by_role("textbox", name="What are you looking for?").fill(finding)
    page.get_by_role("button", name="Browse…").first.click()
    dialog = page.get_by_role("dialog")
    for button, then in ((parent.name, parent.parent), ("Choose this folder", parent)):
        expect(dialog.get_by_text(str(then), exact=True)).to_be_visible()
        settle(page)
        at_rest(page)
        dialog.get_by_role("button", name=button).click()
    field = page.get_by_role("textbox", name="Folder for the project")
    expect(field).to_have_value(f"{parent / finding}{os.sep}")
    expect(dialog).to_have_count(0)
    settle(page)
    field.press("Enter")
    expect(page.get_by_text("Dugong reads video")).to_be_visible()


def test_sources_from_elsewhere_do_not_run_until_trusted(page, serve, tmp_path):
    made = Project.create(tmp_path / "theirs")
    assert not made.add(write_clip(tmp_path / "clip.mp4")).problems
    ran = tmp_path / "ran"
    (made.sources_folder / "rule.py").write_text(f"open({str(ran)!r}, 'w').close()\n{SOURCE}")
    server = serve(shutil.copytree(made.folder, tmp_path / "received"))
    for screen in ("", "sources", "review"):
        page.goto(server.url(screen))
        expect(page.get_by_text("Do you trust this project?")).to_be_visible()
        settle(page)
    assert not ran.exists()
    page.get_by_role("button", name="Trust it and run its sources").click()
    expect(page.get_by_role("link", name="late").first).to_be_visible()
    assert ran.exists()


def install(package, site):
    subprocess.run(
        [*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package], check=True
    )
    return site


def test_a_copy_installed_from_git_has_every_file_and_its_command(tmp_path):
    if not (APP_FOLDER / ".git").exists():
        pytest.skip("this copy of the code is not a git checkout")
    site = install(f"git+{APP_FOLDER.as_uri()}", tmp_path)
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", "dugong_core", *APPLICATION]
    committed = subprocess.check_output(listing, cwd=APP_FOLDER, text=True).splitlines()
    installed = {
        path.relative_to(site).as_posix().removeprefix("dugong_core/application/")
        for path in (site / "dugong_core").rglob("*")
        if path.is_file()
    }
    assert installed == set(committed)
    environment = {**os.environ, "PYTHONPATH": str(site)}
    dugong = shutil.which("dugong", path=site / "bin")
    subprocess.run([dugong, "--help"], check=True, cwd=site, env=environment)


def test_a_copy_installed_from_a_wheel_labels_and_opens(page, serve, tmp_path):
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", tmp_path, APP_FOLDER], check=True)
    site = install(next(tmp_path.glob("*.whl")), tmp_path / "site")
    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    where = "from dugong_core.files import ASSETS; print(ASSETS)"
    assert str(site) in subprocess.check_output([sys.executable, "-c", where], text=True, **outside)

    dugong = shutil.which("dugong", path=site / "bin")
    subprocess.run([dugong, "add", "study", write_clip(tmp_path / "a.mp4")], check=True, **outside)
    (tmp_path / "study/sources/rule.py").write_text(SOURCE)
    subprocess.run([dugong, "label", "study", "--out", "labels"], check=True, **outside)
    assert "a.mp4,21,30," in (tmp_path / "labels/episodes.csv").read_text().replace('"', "")
    server = serve(command=[dugong, "study", "--no-browser", "--port=0"], **outside)
    open_review(page, server, "a.mp4", 7)
    assert number_on_screen(page) == 7
