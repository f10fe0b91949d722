"""A video that is overwritten while its project is open, and then put back."""

import pytest

from dugong_core import Project
from dugong_core.errors import DugongError
from dugong_core.recordings import PlaybackCopy
from tests.clips import Clip, frame_number

ONE_KEY_FRAME = {"x264-params": "scenecut=0"}  # So it has no index that would give a change away.


def test_the_other_video_is_neither_shown_nor_cached(tmp_path):
    path = Clip(options=ONE_KEY_FRAME).write(tmp_path / "a.mp4")
    (project := Project.create(tmp_path / "project")).add(path)
    own = path.read_bytes()

    def shown():
        return frame_number(PlaybackCopy(project.recordings[0], project.cache).read([7])[0])

    Clip(options=ONE_KEY_FRAME, frames=90).write(path)
    with pytest.raises(DugongError, match="has changed"):
        shown()
    assert not list(project.cache.glob("playback/*/*"))
    for content in (b"no video", own):
        path.write_bytes(content)
        project.catalog.refresh()
        assert len(project.recordings) == 1
    assert shown() == 7
