import pytest

from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.project.source_files import ConflictError
from dugong_core.web.sources.state import OpenFile


@pytest.fixture
def files(tmp_path):
    files = Project.create(tmp_path).source_files
    files.save("a.py", "x = 1\n", None)
    return files


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sources" / "a.py"


def texts(files, name="a.py"):
    return [version.text for version in files.history.of(name)]


def test_half_typed_code_outlives_the_process_and_is_not_saved(files, path, tmp_path):
    OpenFile(files, "a.py").edit("x = (")
    OpenFile(files, "new.py", "def half(")
    later = Project.open(tmp_path).source_files
    assert [OpenFile(later, name).text for name in later.drafted()] == ["x = (", "def half("]
    assert later.texts() == {"a.py": "x = 1\n"}


def test_an_outside_edit_is_taken_up_however_the_editor_saves(files, path):
    tab = OpenFile(files, "a.py")
    path.write_bytes("\ufeffx = 'é'\r\n".encode())
    assert not tab.refresh()
    assert (tab.text, tab.is_unsaved) == ("x = 'é'\n", False)
    assert texts(files) == ["x = 'é'\n", "x = 1\n"]


def test_an_outside_edit_is_never_overwritten_unseen(files, path):
    tab = OpenFile(files, "a.py")
    tab.edit("x = 2\n")
    path.write_text("x = 3\n", encoding="utf-8")
    for overwrite in (lambda: tab.save(tab.base), tab.delete, lambda: tab.restore("x = 0\n")):
        with pytest.raises(ConflictError, match=r"a\.py was changed elsewhere"):
            overwrite()
    assert path.read_text(encoding="utf-8") == "x = 3\n"
    assert OpenFile(files, "a.py").refresh()
    tab.save("x = 3\n")
    assert texts(files)[:2] == ["x = 2\n", "x = 3\n"]


def test_two_tabs_lose_neither_their_saves_nor_their_drafts(files):
    first, second = OpenFile(files, "a.py"), OpenFile(files, "a.py")
    first.edit("x = 'first'\n")
    second.edit("x = 'second'\n")
    assert "x = 'first'\n" in texts(files)
    first.save(first.base)
    assert files.draft("a.py").text == "x = 'second'\n"
    assert second.refresh()
    second.discard()
    assert (second.text, files.drafted()) == ("x = 'first'\n", [])
    assert "x = 'second'\n" in texts(files)


def test_typing_fills_no_history_and_typing_back_leaves_no_draft(files):
    tab = OpenFile(files, "a.py")
    for text in ("x = 12\n", "x = 123\n", "x = 1\n"):
        tab.edit(text)
    assert (texts(files), files.drafted()) == (["x = 1\n"], [])


@pytest.mark.parametrize("outside", [False, True])
def test_a_deleted_file_can_be_brought_back(files, path, outside):
    tab = OpenFile(files, "a.py")
    path.unlink() if outside else tab.delete()
    tab.refresh()
    [gone] = files.history.gone()
    assert tab.is_gone
    files.save(gone.file, gone.text, None)
    assert (files.texts(), files.history.gone()) == ({"a.py": "x = 1\n"}, [])


@pytest.mark.parametrize(("function", "name"), [("glow", "glow"), ("A", "A_2"), ("json", "json_2")])
def test_a_new_file_takes_a_free_name_from_its_source(files, function, name):
    tab = OpenFile(files, "new.py", f"def helper(): ...\n@frame_source\ndef {function}(f): ...\n")
    tab.save(None)
    assert (set(files.texts()), files.drafted()) == ({"a.py", f"{name}.py"}, [])


@pytest.mark.parametrize("name", ["../a.py", "sub/a.py", "a.txt", ".a.py", "C:a.py"])
def test_only_python_files_in_the_folder_are_written(files, name):
    with pytest.raises(DugongError, match="cannot name a file"):
        files.save(name, "", None)
