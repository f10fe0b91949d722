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


def test_the_library_loads_neither_torch_nor_streamlit():
    code = "import sys; from dugong_core import *; print({'torch', 'streamlit'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
