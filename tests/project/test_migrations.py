"""A project of format 1 is upgraded whole or not at all."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from dugong_core import DugongError, Project
from dugong_core.exchange.exports import ExportOptions
from dugong_core.project.database import BACKUP_NAME
from dugong_core.project.migrations import MIGRATIONS
from tests.project.test_format1_models import unpack
from tests.project.traces import spans_of

LABELLED = ["c0.mp4", "c1.mp4", "c2.mp4"]
OPEN = "import sys; from dugong_core import Project; project = Project(sys.argv[1])\n"


@pytest.fixture
def folder(tmp_path):
    return unpack(tmp_path) / "project"


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


def schema(project):
    """Each table's and index's columns, however its statement was spelt."""
    with project.database.read() as db:
        return {
            name: [tuple(row) for row in db.execute(f"PRAGMA {kind}_info({name})")]
            for kind, name in db.execute("SELECT type, name FROM sqlite_master").fetchall()
        }


def test_an_upgraded_project_is_like_a_new_one_and_keeps_its_comments(folder, tmp_path):
    settings = folder / "dugong.toml"
    text = f"# Ward 3\n{settings.read_text()}"
    settings.write_text(text)
    assert schema(Project.open(folder)) == schema(Project.create(tmp_path / "new"))
    assert settings.read_text() == text.replace("format = 1", "format = 2")
    assert not (folder / BACKUP_NAME).exists()


def test_labels_history_splits_held_labels_and_snapshots_come_along(folder):
    project = Project.open(folder)
    assert sorted(project.expert.marks) == LABELLED
    assert project.split.sides == {"p0": "dev", "p1": "dev", "p2": "test"}
    assert project.snapshots.get("first").episodes["c0.mp4"] == [[20, 32, 1]]
    assert project.expert.redo() == ["c3.mp4"]
    assert spans_of(project, "c3.mp4") == [(0, 5, 0)]
    undone = [name for _ in range(6) for name in project.expert.undo()]
    assert undone == ["c3.mp4", "c2.mp4", "c1.mp4", "c0.mp4", "c0.mp4"]
    assert not project.expert.marks

    (held,) = project.catalog.held_labels()
    assert (held.recording, held.frames) == ("changed.mp4", 50)
    project.catalog.restore_labels("changed.mp4")
    assert spans_of(project, "changed.mp4") == [(40, 64, 1)]


def test_what_was_removed_in_format_1_returns_under_a_new_name(folder, tmp_path):
    project, key = Project.open(folder), (folder / "keys" / "recording_codes.csv").read_text()
    project.add((folder / "recordings" / "removed.mp4").rename(tmp_path / "back.mp4"))
    assert spans_of(project, "back.mp4") == [(10, 15, 0)]
    project.run()
    project.exchange.export(tmp_path / "out", ExportOptions(codes=True))
    assert project.exchange.key_path.read_text() == key.replace("removed.mp4", "back.mp4")


def test_identifiers_in_a_stored_description_are_erased(folder):
    with closing(sqlite3.connect(folder / "project.sqlite")) as db, db:
        field = "'$.metadata.SeriesDescription'"
        db.execute(f"UPDATE recordings SET details = json_set(details, {field}, 'cine Quill')")
    assert Project.open(folder).recordings[0].metadata["SeriesDescription"] == "cine"
    assert b"Quill" not in (folder / "project.sqlite").read_bytes()


def test_a_migration_that_is_killed_midway_loses_nothing(folder):
    before = dump(folder / "project.sqlite")
    die_in_a_last_step = (
        "import os; from dugong_core.project.migrations import MIGRATIONS\n"
        "def die(db, folder):\n"
        "    db.execute('CREATE TABLE filler AS SELECT zeroblob(9000000)'); os._exit(9)\n"
        "MIGRATIONS.append(die)\n"
    )
    size = (folder / "project.sqlite").stat().st_size
    done = subprocess.run([sys.executable, "-c", die_in_a_last_step + OPEN, folder])
    assert done.returncode == 9
    assert (folder / "project.sqlite").stat().st_size > size  # It had begun to write the file.
    assert dump(folder / BACKUP_NAME) == before == dump(folder / "project.sqlite")
    assert "format = 1" in (folder / "dugong.toml").read_text()
    assert sorted(Project.open(folder).expert.marks) == LABELLED
    assert not (folder / BACKUP_NAME).exists()


def test_a_later_step_runs_alone_and_a_newer_database_is_refused(folder):
    Project.open(folder)
    ran = []
    MIGRATIONS.append(lambda db, folder: ran.append(folder))
    try:
        Project.open(folder), Project.open(folder)
    finally:
        MIGRATIONS.pop()
    assert ran == [folder]
    with pytest.raises(DugongError, match="newer Dugong"):
        Project.open(folder)


def test_two_processes_that_open_it_at_once_upgrade_it_once(folder):
    wait = "import dugong_core.project, pydantic; print(flush=True); input()\n"
    code = f"{wait}{OPEN}project.expert.label_span(sys.argv[2], 0, 1, 1)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    both = [
        subprocess.Popen([sys.executable, "-c", code, folder, f"c{n}.mp4"], **pipes) for n in "45"
    ]
    for process in both:
        process.stdout.readline()
    for process in both:
        os.write(process.stdin.fileno(), b"\n")
    for process in both:
        process.communicate()
    assert [process.returncode for process in both] == [0, 0]
    assert sorted(Project.open(folder).expert.marks) == [*LABELLED, "c4.mp4", "c5.mp4"]


@pytest.mark.skipif(not shutil.which("setpriv"), reason="needs setpriv")
def test_a_read_only_project_opens_whole_and_refuses_changes(folder):
    before = dump(folder / "project.sqlite")
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    code = f"{OPEN}print(*sorted(project.expert.marks)); project.expert.undo()"
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    try:
        words = [*as_user, sys.executable, "-c", code, folder]
        done = subprocess.run(words, capture_output=True, text=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    assert done.stdout.split() == LABELLED
    assert "may write to the project's folder" in done.stderr
    assert dump(folder / "project.sqlite") == before
