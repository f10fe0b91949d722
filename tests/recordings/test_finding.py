import pytest

from dugong_core.errors import DugongError
from dugong_core.progress import silent
from dugong_core.recordings import ReadOptions, finding, load_recordings, read_note
from dugong_core.recordings.loading import sort_files
from dugong_core.recordings.probe import FILE_FORMATS, Candidate, FileFormat, format_module
from tests.clips import write_clip


def names(loaded):
    return [recording.name for recording in loaded.recordings]


def test_paperwork_hidden_files_and_projects_are_not_recordings(tmp_path):
    for name in ("day1/a.MP4", "._a.mp4", ".trash/b.mp4", "project/cache/playback/c.mp4"):
        write_clip(tmp_path / name, 3)
    for name in ("LICENSE", "README.txt", "Thumbs.db", "~$reports.xlsx", "project/dugong.toml"):
        (tmp_path / name).write_text("Some words.")
    (tmp_path / "day1" / "loop").symlink_to(tmp_path)
    loaded = load_recordings([tmp_path, tmp_path / "day1"])
    assert (names(loaded), loaded.problems, loaded.notes) == (["day1/a.MP4"], (), ())


def test_namesakes_get_their_folders_name_in_front(tmp_path):
    folders = [tmp_path / "x" / "clips", tmp_path / "y" / "clips", tmp_path / "z" / "clips"]
    for folder in folders:
        write_clip(folder / "a.mp4", 3)
    assert names(load_recordings(folders)) == ["a.mp4", "clips/a.mp4", "z/clips/a.mp4"]


def test_a_path_that_does_not_exist_is_an_error(tmp_path):
    with pytest.raises(DugongError, match="no file or folder"):
        load_recordings([tmp_path / "absent"])


def test_prose_is_a_note_whose_frames_are_tokens(tmp_path):
    text = "BP 120/80, HR 72.\r\nNo café-au-lait spots.\r\nSeen 3 times in 2023."
    (tmp_path / "visit.txt").write_bytes(text.encode("utf-8-sig"))
    (recording,) = load_recordings([tmp_path]).recordings
    note = read_note(recording)
    assert [token.text for token in note.tokens][:5] == ["BP", "120", "/", "80", ","]
    assert all(note.text[token.start : token.stop] == token.text for token in note.tokens)
    assert (recording.kind, recording.duration) == ("note", len(note.tokens))


def test_a_stray_text_among_videos_is_passed_over_unless_asked_for(tmp_path):
    write_clip(tmp_path / "a.mp4", 3)
    (tmp_path / "to do.txt").write_text("Ask about the second probe.")
    loaded = load_recordings([tmp_path])
    assert names(loaded) == ["a.mp4"]
    assert "to do.txt" in loaded.notes[0]
    assert len(load_recordings([tmp_path], options=ReadOptions(text_as="note")).recordings) == 2


def test_a_note_in_another_encoding_is_named(tmp_path):
    (tmp_path / "a.txt").write_bytes("Légère douleur".encode("cp1252"))
    assert "UTF-8" in load_recordings([tmp_path]).problems[0].message


@pytest.mark.parametrize("holds", ["pictures", "samples"])
def test_a_new_row_of_formats_is_all_that_sorting_needs(tmp_path, monkeypatch, holds):
    monkeypatch.setitem(FILE_FORMATS, "hdf5", FileFormat("HDF5", holds, ".h5"))
    monkeypatch.setitem(finding._FORMAT_OF, ".h5", "hdf5")
    (tmp_path / "a.h5").write_bytes(b"scan")
    files = sort_files(finding.find_files([tmp_path], silent), ReadOptions(), silent, None)
    assert [(each.name, each.file_format) for each in files.candidates] == [("a.h5", "hdf5")]


def test_a_later_versions_format_asks_for_an_update(tmp_path):
    with pytest.raises(DugongError, match="Update Dugong"):
        format_module(Candidate("a.h5", "hdf5", (tmp_path / "a.h5",), tmp_path))
