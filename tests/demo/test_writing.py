import pytest

from dugong_core.cli import main
from dugong_core.demo import write_demo
from dugong_core.errors import DugongError
from dugong_core.files import PARTIAL_PREFIX
from dugong_core.progress import Cancelled
from dugong_core.project import Project


def contents(project):
    return [recording.paths[0].read_bytes() for recording in project.recordings]


def test_the_command_writes_a_trusted_project_that_says_it_is_generated(tmp_path, capsys):
    assert not main(["demo", str(tmp_path), "--kind", "notes", "--recordings", "3"])
    project = Project.open(tmp_path)
    assert "Generated 3 recordings" in capsys.readouterr().out
    assert project.is_trusted
    assert project.settings.description.startswith("Generated")
    assert {each.paths[0].parent for each in project.recordings} == {project.folder / "recordings"}
    assert not list(tmp_path.glob(f"{PARTIAL_PREFIX}*"))


def test_a_seed_decides_the_recordings_however_many_there_are(tmp_path):
    two = contents(write_demo(tmp_path / "two", "gait", recordings=2))
    three = contents(write_demo(tmp_path / "three", "gait", recordings=3))
    other = contents(write_demo(tmp_path / "other", "gait", recordings=2, seed=1))
    assert two == three[:2]
    assert not set(two) & set(other)


@pytest.mark.parametrize("name", ["dugong.toml", "thesis.docx", ".gitignore"])
def test_a_folder_in_use_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(DugongError, match="new or empty folder"):
            write_demo(target, "notes")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize("options", [{"kind": "lung"}, {"recordings": 0}, {"seed": -1}])
def test_a_wrong_request_creates_nothing(tmp_path, options):
    with pytest.raises(DugongError):
        write_demo(tmp_path / "demo", **options)
    assert not (tmp_path / "demo").exists()


def test_it_is_no_project_until_it_is_whole(tmp_path):
    seen = []
    write_demo(
        tmp_path, "notes", recordings=2, progress=lambda *_: seen.append(Project.exists(tmp_path))
    )
    assert seen
    assert not any(seen)


def test_a_cancelled_generation_leaves_nothing(tmp_path):
    def cancel(step, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        write_demo(tmp_path, "gait", progress=cancel)
    assert not list(tmp_path.iterdir())


def test_what_a_killed_generation_left_is_cleared(tmp_path):
    leftover = tmp_path / f"{PARTIAL_PREFIX}killed"
    Project.create(leftover)
    assert len(write_demo(tmp_path, "notes", recordings=2).recordings) == 2
    assert not leftover.exists()
