import pytest

from dugong_core.errors import DugongError
from dugong_core.web.folders import nearest_folder, visible_names


def test_a_folder_is_listed_in_order_without_what_is_hidden(tmp_path):
    for name in ("day10", "Day2", ".ssh", "__MACOSX", "readme"):
        (tmp_path / name).mkdir()
    for name in ("b.mp4", ".secret", "Thumbs.db"):
        (tmp_path / name).touch()
    assert visible_names(tmp_path) == (["Day2", "day10", "readme"], ["b.mp4"])
    with pytest.raises(DugongError, match="cannot be opened"):
        visible_names(tmp_path / "gone")


def test_browsing_begins_as_near_to_what_was_typed_as_it_can(tmp_path):
    (tmp_path / "clips").mkdir()
    assert nearest_folder(f'"{tmp_path}/clips/typo/a.mp4"', tmp_path) == tmp_path / "clips"
    for vague in ("", "falls", "~nobody-has-this-name"):
        assert nearest_folder(vague, tmp_path / "not yet made") == tmp_path
