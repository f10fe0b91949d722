import os

import numpy as np

from dugong_core.cli import main
from dugong_core.project import cache
from tests.exchange.study import copy_of


def write(path, used=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(100))
    if used is not None:
        os.utime(path, (used, used))


def test_trimming_takes_the_longest_unused_first_and_votes_last(tmp_path):
    for name, used in {"sources/votes": 1, "playback/old": 2, "playback/later": 3}.items():
        write(tmp_path / name, used)
    write(tmp_path / "playback/in_use")
    left = []
    for limit in (400, 300, 200, 0):
        cache.trim(tmp_path, limit)
        left.append({path.name for path in tmp_path.glob("*/*")})
    assert left == [
        {"votes", "old", "later", "in_use"},
        {"votes", "later", "in_use"},
        {"votes", "in_use"},
        {"in_use"},
    ]


def test_clearing_never_follows_a_link(tmp_path):
    write(tmp_path / "videos/clip.mp4")
    (tmp_path / "cache").mkdir()
    for link in ("cache/playback", "linked_cache"):
        (tmp_path / link).symlink_to(tmp_path / "videos")
    cache.clear(tmp_path / "cache")
    cache.clear(tmp_path / "linked_cache")
    assert (tmp_path / "videos/clip.mp4").exists()


def test_clearing_the_cache_loses_nothing(study, tmp_path, capsys):
    project = copy_of(study, tmp_path / "project")
    project.expert.label_span("smith00_0.csv", 0, 9, 1)
    before = project.labels().probabilities
    assert main(["cache", str(project.folder), "--clear", "--limit", "2"]) == 0
    assert capsys.readouterr().out == "The cache holds 0 MB. Its limit is 2 GB.\n"
    assert cache.size(project.cache) == 0
    project.run()
    np.testing.assert_array_equal(project.labels().probabilities, before)


def test_whole_playback_copies_of_earlier_versions_are_dropped(tmp_path):
    for name in ("playback/a.mp4", "playback/a.lock", "playback/b/0.mp4"):
        write(tmp_path / name)
    cache.trim(tmp_path, 1e9)
    assert [path.name for path in (tmp_path / "playback").rglob("*.*")] == ["0.mp4"]
