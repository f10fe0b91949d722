import io
import subprocess
import sys

import pytest

from dugong_core.cli import main

COMMANDS = ["open", "demo", "add", "label", "export", "import", "evaluate", "train", "predict"]


@pytest.mark.parametrize("words", [[], *([command] for command in COMMANDS)])
def test_help(words, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*words, "--help"])
    assert f"usage: {' '.join(['dugong', *words])} " in capsys.readouterr().out


@pytest.mark.parametrize("words", [[], ["evaluate"], ["label", "--out=x"], ["train", "--out=x"]])
def test_a_folder_that_is_no_project_is_one_line(words, tmp_path, capsys):
    assert main([*words, str(tmp_path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{tmp_path} is not a Dugong project" in line


def test_a_wrong_call_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["label", "somewhere"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "--out" in line


def test_a_name_that_redirected_output_cannot_spell_does_not_stop_a_command(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    (tmp_path / "Łódź.csv").write_text("time_s,x\n0,1\n0.1,2\n0.2,3\n9,4\n")  # The gap is noted.
    assert main(["add", str(tmp_path / "Łódź"), str(tmp_path / "Łódź.csv")]) == 0
    sys.stdout.seek(0)
    assert "\\u0141ód" in sys.stdout.read()


def test_the_library_loads_neither_torch_nor_streamlit():
    code = "import sys; from dugong_core import *; print({'torch', 'streamlit'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
