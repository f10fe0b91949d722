"""A full disk, a read-only folder, a damaged cache and a second process lose nothing."""

import os
import shutil
import subprocess
import sys

import pytest

from dugong_core import Project
from dugong_core.cli import main
from tests.browser.driver import DUGONG
from tests.exchange.study import FRAMES, copy_of

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and setpriv")
NAME = "smith00_0.csv"


@pytest.fixture
def project(study, tmp_path):
    project = copy_of(study, tmp_path / "project")
    project.expert.label_span(NAME, 0, 9, 1)
    return project


def tables(project, out):
    assert main(["label", str(project.folder), "--out", str(out)]) == 0
    return {path.name: path.read_bytes() for path in out.glob("*.csv")}


def refused(prefix, *words):
    """The one line that a command fails with."""
    done = subprocess.run([*prefix, *DUGONG, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "Dugong itself failed" not in line
    return line


@posix_only
def test_with_no_room_to_write_the_last_export_and_the_labels_stay(project, study, tmp_path):
    out, marks = tmp_path / "out", project.expert.marks
    before, no_room = tables(project, out), ["prlimit", "--fsize=2000"]
    assert "too large" in refused(no_room, "label", project.folder, "--out", out)
    assert "disk has room" in refused(no_room, "import", project.folder, study / "truth.csv")
    assert {path.name: path.read_bytes() for path in out.glob("*.csv")} == before
    assert not list(out.glob(".*"))
    assert Project.open(project.folder).expert.marks == marks


@posix_only
def test_a_disk_that_fills_up_at_any_point_loses_nothing(study, tmp_path):
    """On a small file system of the test's own, where Linux allows one."""
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m none "$0" && "$@"', tmp_path]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("this system lets no user mount a file system")
    scenario = [sys.executable, "-m", "tests.project.full_disk", study, tmp_path]
    subprocess.run([*mount, *scenario], check=True)


@posix_only
def test_a_read_only_project_is_labelled_but_not_changed(project, study, tmp_path):
    before = tables(project, tmp_path / "before")
    shutil.rmtree(project.cache)
    subprocess.run(["chmod", "-R", "a-w", project.folder], check=True)
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    try:
        assert "may write" in refused(as_user, "import", project.folder, study / "truth.csv")
        words = [*as_user, *DUGONG, "label", project.folder, "--out", tmp_path / "after"]
        subprocess.run(words, check=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", project.folder], check=True)
    assert (tmp_path / "after" / "frames.csv").read_bytes() == before["frames.csv"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:4096] + data[:3:-1]],
    ids=["emptied", "cut short", "scrambled"],
)
def test_a_damaged_cache_gives_the_same_labels(project, tmp_path, damage):
    before = tables(project, tmp_path / "before")
    files = [path for path in project.cache.rglob("*") if path.is_file()]
    assert files
    for path in files:
        path.write_bytes(damage(path.read_bytes()))
    assert tables(project, tmp_path / "after") == before


def test_two_processes_keep_each_others_labels(project):
    code = (
        "import sys; from dugong_core import Project; project = Project(sys.argv[1])\n"
        f"for frame in range(int(sys.argv[2]), {FRAMES}, 2):\n"
        f"    project.expert.label_span({NAME!r}, frame, frame + 1, frame % 2)"
    )
    both = [subprocess.Popen([sys.executable, "-c", code, project.folder, n]) for n in "01"]
    assert [process.wait() for process in both] == [0, 0]
    assert project.expert.of(NAME).on_frames(FRAMES).tolist() == [0, 1] * (FRAMES // 2)


def test_an_export_never_replaces_a_table_that_the_project_reads(project, study, tmp_path, capsys):
    table = shutil.copy(study / "patients.csv", tmp_path / "recordings.csv")
    project.catalog.attach_table(table)
    assert main(["label", str(project.folder), "--out", str(tmp_path)]) == 1
    assert "which this project reads" in capsys.readouterr().err
    assert table.read_bytes() == (study / "patients.csv").read_bytes()


@pytest.mark.parametrize(
    ("name", "text"),
    [("episodes.csv", "recording,start_frame,stop_frame,label\n"), ("manifest.json", "{}")],
)
def test_an_export_replaces_an_earlier_one_but_no_file_of_the_users(
    project, tmp_path, capsys, name, text
):
    out = tmp_path / "out"
    assert tables(project, out) == tables(project, out)
    (out / name).write_text(text)
    assert main(["label", str(project.folder), "--out", str(out)]) == 1
    assert f"{name} would be replaced" in capsys.readouterr().err
    assert (out / name).read_text() == text
