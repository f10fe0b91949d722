import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from dugong_core.errors import DugongError
from dugong_core.progress import Cancelled
from dugong_core.recordings import probe_file, read_frames, thumbnail
from dugong_core.recordings.playback import PlaybackCopy, cursors, excerpts, pieces
from dugong_core.recordings.playback.pieces import PIECE_FRAMES
from tests.clips import AWKWARD, clip_recording, frame_number


@pytest.fixture
def reads(monkeypatch):
    """The frame at which each read of an original began."""
    starts = []
    monkeypatch.setattr(
        cursors, "read_frames", lambda each, start: starts.append(start) or read_frames(each, start)
    )
    return starts


def kept(cache):
    return sorted(int(path.stem) for path in cache.glob("playback/*/*"))


def numbers(copy, frames, size=None):
    return [frame_number(pixels) for pixels in copy.read(frames, size)]


@pytest.mark.parametrize("name", AWKWARD)
def test_pieces_that_are_made_last_first_join_at_the_files_own_times(name, tmp_path):
    clip = AWKWARD[name]
    (recording,) = probe_file(clip.write(tmp_path / name))
    copy = PlaybackCopy(recording, tmp_path)
    second, first = copy.piece(1), copy.piece(0)

    header = first.index(b"moof") - 4
    assert first[:header] == second[:header]  # Otherwise a browser restarts its decoder.
    with av.open(BytesIO(first + second[header:])) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.pix_fmt) == ("h264", "yuv420p")
        frames = list(container.decode(stream))
    assert [frame_number(frame.to_ndarray(format="gray")) for frame in frames] == clip.numbers
    assert [frame.time for frame in frames] == pytest.approx(recording.times, abs=1e-6)
    order = np.random.default_rng(0).integers(recording.frames, size=25)
    assert numbers(copy, order) == [clip.numbers[index] for index in order]


def test_only_the_pieces_that_are_asked_for_are_made_and_they_outlast_the_original(tmp_path):
    recording = clip_recording(tmp_path / "a.mp4", frames=5 * PIECE_FRAMES)
    assert numbers(PlaybackCopy(recording, tmp_path), [95, 140]) == [95, 140]
    assert kept(tmp_path) == [3, 4]
    copy = PlaybackCopy(replace(recording, paths=(tmp_path / "gone.mp4",)), tmp_path)
    assert numbers(copy, [119, 120]) == [119, 120]
    with pytest.raises(DugongError, match="no longer where"):
        copy.piece(0)
    with pytest.raises(DugongError, match="no frame 150"):
        copy.piece(5)


def test_a_piece_is_made_once_for_many_askers_and_never_left_half_made(tmp_path):
    copy, ticks = PlaybackCopy(clip_recording(tmp_path / "a.mp4"), tmp_path), []

    def cancel():
        ticks.append(0)
        if len(ticks) == 10:
            raise Cancelled

    with pytest.raises(Cancelled):
        copy.piece(0, cancel)
    assert kept(tmp_path) == []
    with ThreadPoolExecutor(4) as pool:
        made = set(pool.map(lambda _: copy.piece(0), range(4)))
    assert (len(made), kept(tmp_path), numbers(copy, [0, 9, 10])) == (1, [0], [0, 9, 10])


def test_a_file_that_cannot_seek_is_read_once_to_play_on_and_to_step_back(
    tmp_path, monkeypatch, reads
):
    monkeypatch.setattr(cursors, "seek_points", lambda recording: np.array([0]))
    recording = clip_recording(tmp_path / "a.mp4", frames=1100)
    with pytest.raises(DugongError, match="no key frame"):
        excerpts.still(recording, 1000)
    copy = PlaybackCopy(recording, tmp_path)
    for frame in (1000, 1020, 1050, 989, 900):
        assert numbers(copy, [frame]) == [frame]
    assert reads == [0]


def test_a_large_copy_is_kept_under_half_the_originals_size(tmp_path, monkeypatch):
    copy = PlaybackCopy(clip_recording(tmp_path / "a.mp4", frames=300), tmp_path)
    copy.read(range(0, 300, PIECE_FRAMES))
    for path in tmp_path.glob("playback/*/*"):
        os.utime(path, (int(path.stem), int(path.stem)))
    copy.trim()
    assert len(kept(tmp_path)) == 10
    monkeypatch.setattr(pieces, "_ALWAYS_KEPT_BYTES", 0)
    copy.trim()
    size = sum(path.stat().st_size for path in tmp_path.glob("playback/*/*"))
    assert 0 < size <= (tmp_path / "a.mp4").stat().st_size / 2
    assert kept(tmp_path)[-1] == 9


def test_large_video_gets_a_smaller_copy_and_stills_with_every_pixel(tmp_path):
    recording = clip_recording(tmp_path / "a.mp4", frames=3, width=1920, height=1080)
    copy = PlaybackCopy(recording, tmp_path)
    assert (copy.is_reduced, copy.read([2]).shape) == (True, (1, 720, 1280, 3))
    still = Image.open(BytesIO(excerpts.still(recording, 2)))
    assert (still.size, frame_number(still)) == ((1920, 1080), 2)
    assert not PlaybackCopy(clip_recording(tmp_path / "b.mp4"), tmp_path).is_reduced


@pytest.mark.parametrize("frame", [0, 17, 59])
def test_a_thumbnail_shows_its_frame(frame, tmp_path):
    recording = clip_recording(tmp_path / "a.mp4", frames=60)
    assert (
        frame_number(np.asarray(Image.open(BytesIO(thumbnail(recording, tmp_path, frame)))))
        == frame
    )


@pytest.mark.parametrize(("width", "size"), [(72, None), (96, (48, 32)), (96, (112, 112))])
def test_batches_come_at_any_size(width, size, tmp_path):
    copy = PlaybackCopy(clip_recording(tmp_path / "a.mp4", width=width), tmp_path)
    assert copy.read([21, 3, 21], size).shape[2:0:-1] == (size or (width, 64))
    assert numbers(copy, [21, 3, 21], size) == [21, 3, 21]


@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_cached_files_that_were_cut_short_or_zeroed_are_made_again(share, tmp_path):
    recording, cache = clip_recording(tmp_path / "a.mp4"), tmp_path / "cache"

    def made():
        return PlaybackCopy(recording, cache).piece(0), thumbnail(recording, cache)

    whole = made()
    for keeps_its_size in (False, True):
        for path in cache.rglob("*.*"):
            size = path.stat().st_size
            os.truncate(path, int(share * size))
            if keeps_its_size:
                os.truncate(path, size)
        assert made() == whole


def test_an_excerpt_that_was_cut_short_is_made_again(tmp_path):
    recording = clip_recording(tmp_path / "a.mp4")
    path = excerpts.excerpt(recording, tmp_path, 3, 9)
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    assert excerpts.excerpt(recording, tmp_path, 3, 9).read_bytes() == whole


def test_pictures_show_when_the_cache_cannot_be_written(tmp_path):
    recording = clip_recording(tmp_path / "a.mp4")
    (cache := tmp_path / "cache").touch()
    assert numbers(PlaybackCopy(recording, cache), [7]) == [7]
    assert frame_number(Image.open(BytesIO(thumbnail(recording, cache, 7)))) == 7


def test_memory_stays_flat_over_many_clips(tmp_path):
    recording = clip_recording(tmp_path / "a.mp4", frames=4, width=320, height=240)
    copy, sizes = PlaybackCopy(recording, tmp_path), []
    for _ in range(150):
        assert len([picture.pixels for picture in read_frames(recording)]) == 4
        copy.read([1])
        sizes.append(psutil.Process().memory_info().rss)
    assert sizes[-1] - sizes[30] < 25 * 2**20


WRITE_A_CLIP = """
import pathlib, sys, cv2, numpy as np
from dugong_core.recordings import write_video
random = np.random.default_rng(0)
scene = cv2.blur(random.integers(0, 200, (270, 480), np.uint8), (5, 5))
noise = random.integers(0, 4, (30, *scene.shape), np.uint8)
write_video(pathlib.Path(sys.argv[1]), (np.roll(scene, i, 1) + noise[i] for i in range(30)), 30)
"""


def test_the_same_pictures_give_the_same_file_whatever_was_in_memory(tmp_path):
    for fill in "01":
        filled = os.environ | {"MALLOC_PERTURB_": fill}
        subprocess.run(
            [sys.executable, "-c", WRITE_A_CLIP, tmp_path / fill], env=filled, check=True
        )
    assert (tmp_path / "0").read_bytes() == (tmp_path / "1").read_bytes()


AT_THE_END_OF_MEMORY = """
import ctypes, mmap, sys
from pathlib import Path
import numpy as np
from dugong_core.recordings import write_video

for shape in [(450, 450, 3), (101, 75, 3), (101, 75)]:
    memory = np.frombuffer(mmap.mmap(-1, 1 << 21), np.uint8)
    forbidden = ctypes.c_void_p(memory.ctypes.data + (1 << 20))
    assert not ctypes.CDLL(None).mprotect(forbidden, 1 << 20, 0)
    pixels = memory[(1 << 20) - np.prod(shape) : 1 << 20].reshape(shape)
    write_video(Path(sys.argv[1]), [pixels], 10)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_writing_a_video_reads_nothing_past_a_pictures_last_pixel(tmp_path):
    words = [sys.executable, "-c", AT_THE_END_OF_MEMORY, tmp_path / "a.mp4"]
    assert subprocess.run(words, check=False).returncode == 0
