import os
from pathlib import Path

import pytest

from dugong_core import files


@pytest.mark.parametrize(("refusals", "text"), [(3, "new"), (99, "old")])
def test_a_file_that_is_briefly_open_elsewhere_is_still_replaced(
    refusals, text, tmp_path, monkeypatch
):
    (path := tmp_path / "a.txt").write_text("old")
    refused, replace = iter(range(refusals)), Path.replace

    def as_on_windows(source, target):
        if next(refused, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    if text == "new":
        files.write_text(path, "new")
    else:
        with pytest.raises(PermissionError):
            files.write_text(path, "new")
    assert [own.read_text() for own in tmp_path.iterdir()] == [text]


def test_only_hidden_files_that_nobody_is_writing_are_removed(tmp_path):
    for name in ("model.dugong", ".partial-killed.dugong"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    with files.replacing(tmp_path / "new.dugong") as partial:
        partial.touch()
        files.remove_abandoned(tmp_path)
    assert sorted(own.name for own in tmp_path.iterdir()) == ["model.dugong", "new.dugong"]
