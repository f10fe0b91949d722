import pytest

from dugong_core.cli import main
from dugong_core.project import Project
from tests.clips import write_clip
from tests.recordings.dicoms import numbered, write_dicom


@pytest.fixture
def dugong(tmp_path, capsys):
    def run(command, *words):
        code = main([command, str(tmp_path / "project"), *map(str, words)])
        return code, *(text.splitlines() for text in capsys.readouterr())

    return run


def test_a_bad_file_is_named_and_the_rest_load(dugong, tmp_path):
    write_clip(tmp_path / "in" / "good.mp4")
    (tmp_path / "in" / "bad.mp4").touch()
    code, out, (error,) = dugong("add", tmp_path / "in")
    assert (code, out) == (0, ["Added 1 recording; 1 not added."])
    assert "bad.mp4: The file is empty" in error
    assert dugong("add", tmp_path / "in")[0] == 0


def test_a_wrong_path_or_an_empty_folder_is_one_line(dugong, tmp_path):
    code, out, (error,) = dugong("add", tmp_path / "in")
    assert (code, out) == (1, [])
    assert "no file or folder" in error
    assert not (tmp_path / "project").exists()
    (tmp_path / "in").mkdir()
    code, out, (error,) = dugong("add", tmp_path / "in")
    assert (code, out) == (1, [])
    assert "no recordings" in error


def test_a_missing_rate_names_the_option_that_gives_it(dugong, tmp_path):
    path = write_dicom(tmp_path / "a.dcm", numbered(4))
    code, _, (error,) = dugong("add", path)
    assert code == 1
    assert "--frame-rate" in error
    assert dugong("add", path, "--frame-rate", "0")[0] == 1
    assert dugong("add", path, "--frame-rate", "8")[0] == 0
    assert Project.open(tmp_path / "project").recordings[0].duration == 0.5


def test_the_preview_shows_each_columns_role_and_adds_nothing(dugong, tmp_path):
    (tmp_path / "a.csv").write_text("ms,x,label\n0,1,a\n10,2,a\n20,3,b\n")
    _, out, _ = dugong("add", tmp_path / "a.csv", "--preview")
    assert out[0].startswith("a.csv: 100 samples a second")
    assert [line.split()[1] for line in out[1:]] == ["time", "channel", "hidden:"]
    assert not (tmp_path / "project").exists()


def test_relink_and_remove(dugong, tmp_path):
    dugong("add", write_clip(tmp_path / "in" / "a.mp4").parent)
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    assert dugong("relink")[0] == 1
    assert dugong("relink", moved)[0] == 0
    assert dugong("remove", "a.mp4")[0] == 0
    assert not Project.open(tmp_path / "project").recordings
    assert (moved / "a.mp4").exists()
