import os

import pytest

from dugong_core.engine.code.file_tracking import noting_in, watching


@pytest.mark.parametrize("question", ["exists", "lexists", "isfile", "isdir", "islink"])
def test_a_question_that_bypasses_stat_as_on_windows_is_noted(question, tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, question, lambda path: False)
    noted = {}
    with watching(tmp_path), noting_in(noted):
        getattr(os.path, question)("6.flag")
    assert list(noted) == [str(tmp_path / "6.flag")]
