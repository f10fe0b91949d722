import os

import pytest

from dugong_core.sources.code import watch


@pytest.mark.parametrize("question", ["exists", "lexists", "isfile", "isdir", "islink"])
def test_a_question_that_bypasses_stat_as_on_windows_is_noted(question, tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, question, lambda path: False)
    noted = {}
    with watch.watching(tmp_path), watch.noting_in(noted):
        getattr(os.path, question)("6.flag")
    assert list(noted) == [str(tmp_path / "6.flag")]
