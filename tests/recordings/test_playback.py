import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image

from dugong_core.progress import Cancelled
from dugong_core.recordings import playback_copy, read_batch, read_frames, thumbnail
from tests.clips import clip_recording, frame_number


@pytest.mark.parametrize("frame", [0, 17, 59])
def test_a_thumbnail_shows_its_frame(frame, tmp_path):
    recording = clip_recording(tmp_path / "a.mp4", frames=60)
    assert frame_number(np.asarray(Image.open(thumbnail(recording, tmp_path, frame)))) == frame


def test_a_copy_is_made_once_for_many_askers_and_never_left_half_made(tmp_path):
    recording, started = clip_recording(tmp_path / "a.mp4"), []

    def cancel(step, done, total):
        if done:
            raise Cancelled

    def ask(_):
        return playback_copy(recording, tmp_path, lambda step, done, total: started.append(done))

    with pytest.raises(Cancelled):
        playback_copy(recording, tmp_path, cancel)
    assert not list((tmp_path / "playback").glob("*.mp4"))
    with ThreadPoolExecutor(4) as pool:
        (copy,) = set(pool.map(ask, range(4)))
    assert started.count(0) == 1
    assert copy.exists()


@pytest.mark.parametrize(("width", "size"), [(72, None), (96, (48, 32)), (96, (112, 112))])
def test_batches_come_at_any_size(width, size, tmp_path):
    copy = playback_copy(clip_recording(tmp_path / "a.mp4", width=width), tmp_path)
    batch = read_batch(copy, [21, 3, 21], size)
    assert batch.shape[2:0:-1] == (size or (width, 64))
    assert [frame_number(pixels) for pixels in batch] == [21, 3, 21]


@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_cached_files_that_were_cut_short_are_made_again(kept, tmp_path):
    recording = clip_recording(tmp_path / "a.mp4")
    for make in (playback_copy, thumbnail):
        path = make(recording, tmp_path)
        whole = path.read_bytes()
        path.write_bytes(whole[: int(kept * len(whole))])
        assert make(recording, tmp_path).stat().st_size > 0.95 * len(whole)
    assert frame_number(read_batch(playback_copy(recording, tmp_path), [29])[0]) == 29


def test_memory_stays_flat_over_many_clips(tmp_path):
    recording = clip_recording(tmp_path / "a.mp4", frames=4, width=320, height=240)
    copy, sizes = playback_copy(recording, tmp_path), []
    for _ in range(150):
        assert len([picture.pixels for picture in read_frames(recording)]) == 4
        read_batch(copy, [1])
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
from dugong_core.recordings.playback import write_video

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
