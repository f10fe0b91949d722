import math
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dugong_core import DugongError, Project


def test_settings_survive_reopening(tmp_path):
    project = Project.create(tmp_path, ["normal", "=1+1 “fall”"])
    project.update_settings(dependencies=(("a", "b"),), prior={"prevalence": 0.2})
    assert Project.open(tmp_path).settings == project.settings
    assert project.settings.dependencies == (("a", "b"),)


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    settings = Project.create(tmp_path, ["normal", "épanchement"]).settings
    path = tmp_path / "dugong.toml"
    path.write_text(path.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert Project.open(tmp_path).settings == settings


def test_updates_from_two_sides_both_stay(tmp_path):
    Project.create(tmp_path)
    changes = [{"description": "one"}, {"disabled": ("two",)}, {"share_parameters": False}]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda change: Project.open(tmp_path).update_settings(**change), changes))
    settings = Project.open(tmp_path).settings
    assert (settings.description, settings.disabled, settings.share_parameters) == (
        "one",
        ("two",),
        False,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 3\nnovelty = true", "newer Dugong"),
        ("classes = ['a', 'b']", "format = 2"),
        ("format = 1\nclasses = [", "cannot be read"),
        ("format = 1\nclases = ['a', 'b']", "unknown setting 'clases'"),
        ("format = 1\nclasses = 'fall'", "classes cannot be 'fall'"),
        ("format = 1\ndependencies = ['late', 'said']", "dependencies cannot be .* pairs"),
        ("format = 2\ndependencies = [['a', 'b', 'c']]", "dependencies cannot be"),
        ("format = 2\ndisabled = [['late']]", "disabled cannot be"),
        ("format = 2\nestimator = 'adam'", "estimator cannot be 'adam'"),
        ("format = 2\ncache_limit_gb = true", "cache_limit_gb cannot be"),
        ("format = 2\ndescription = 2024-01-01", "description cannot be"),
        ("format = 1\nclasses = [0, 1]", "name of its own"),
        ("format = 1\nclasses = ['fall', 'Fall']", "name of its own"),
    ],
)
def test_bad_settings_are_refused_and_left_alone(tmp_path, text, message):
    (tmp_path / "dugong.toml").write_text(text)
    with pytest.raises(DugongError, match=message):
        Project.open(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["dugong.toml"]
    assert (tmp_path / "dugong.toml").read_text() == text


def test_settings_that_could_not_be_read_back_are_not_saved(tmp_path):
    project = Project.create(tmp_path, prior={"episode_seconds": math.inf})
    with pytest.raises(DugongError, match="dependencies cannot be"):
        project.update_settings(dependencies=("late", "said"))
    assert Project.open(tmp_path).settings.prior == {"episode_seconds": math.inf}


def test_help_and_workers_do_not_load_the_library_that_checks_settings():
    code = (
        "import sys, dugong_core.cli, dugong_core.project.catalog.companions\n"
        "sys.exit('pydantic' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_existing_project_is_not_overwritten(tmp_path):
    Project.create(tmp_path, ["a", "b"])
    with pytest.raises(DugongError, match="already a project"):
        Project.create(tmp_path)
    assert Project.open(tmp_path).settings.classes == ("a", "b")


def test_only_a_project_made_here_is_trusted(tmp_path):
    assert Project.create(tmp_path / "mine").is_trusted
    copy = Project.open(shutil.copytree(tmp_path / "mine", tmp_path / "copy"))
    assert not copy.is_trusted
    copy.trust()
    assert Project.open(copy.folder).is_trusted

    Project.create(tmp_path / "other")
    shutil.copytree(tmp_path / "other", tmp_path / "mine", dirs_exist_ok=True)
    assert not Project.open(tmp_path / "mine").is_trusted


def test_git_sees_only_settings_and_sources(tmp_path):
    Project.create(tmp_path)
    for name in ("sources/rule.py", "sources/reads.csv", "recordings/a.mp4", "cache/x.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    seen = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=tmp_path)
    assert seen.decode().split() == [".gitignore", "dugong.toml", "sources/rule.py"]
