from dataclasses import replace

import av
import numpy as np
import pytest

from dugong_core.errors import DugongError
from dugong_core.recordings import (
    ReadOptions,
    load_recordings,
    probe_file,
    read_frames,
)
from dugong_core.recordings.formats.video import probe_video
from dugong_core.recordings.playback import PlaybackCopy
from tests.clips import AWKWARD, clip_recording, frame_number, numbered_frame, write_clip


@pytest.mark.parametrize("name", AWKWARD)
def test_each_frame_is_read_at_the_files_own_time(name, tmp_path):
    clip = AWKWARD[name]
    (recording,) = probe_file(clip.write(tmp_path / name))
    pictures = list(read_frames(recording))

    assert [frame_number(picture.pixels) for picture in pictures] == clip.numbers
    assert [frame_number(picture.gray) for picture in pictures] == clip.numbers
    assert recording.times == pytest.approx(clip.times, abs=1e-3)
    assert (recording.width, recording.height) == clip.size
    assert pictures[0].pixels.shape == (recording.height, recording.width, 3)
    assert pictures[0].pixels[-3, 3].tolist() == pytest.approx((220, 30, 30), abs=35)
    if not clip.milliseconds:
        assert recording.frame_rate == pytest.approx(float(clip.rate), rel=1e-3)


@pytest.mark.parametrize("name", ["24fps.mp4", "mjpeg.avi", "hevc_10_bit.mp4"])
def test_gray_spans_the_full_range_whatever_the_file_uses(name, tmp_path):
    (recording,) = probe_file(AWKWARD[name].write(tmp_path / name))
    gray = list(read_frames(recording))[7].gray
    assert gray[[10, 10, 50], [10, 80, 70]].tolist() == pytest.approx((255, 0, 110), abs=3)


def test_colours_survive_writing_reading_and_copying(tmp_path):
    recording = clip_recording(tmp_path / "a.mp4")
    copied = PlaybackCopy(recording, tmp_path).read([0])[0]
    for pixels in (next(read_frames(recording)).pixels, copied):
        assert pixels[58, 8].tolist() == pytest.approx(numbered_frame(0)[58, 8].tolist(), abs=4)


def test_pictures_cannot_be_written(tmp_path):
    picture = next(read_frames(clip_recording(tmp_path / "a.mp4")))
    for array in (picture.pixels, picture.gray, picture.values):
        with pytest.raises(ValueError, match="read-only"):
            array[0, 0] = 0


def test_bad_files_are_named_and_the_rest_load(tmp_path):
    whole = write_clip(tmp_path / "good.mp4").read_bytes()
    (tmp_path / "cut_in_its_header.mp4").write_bytes(whole[:200])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.avi").write_text("not a video")
    (tmp_path / "playlist.mp4").write_text("ffconcat version 1.0\nfile good.mp4\n")

    loaded = load_recordings([tmp_path])

    assert [recording.name for recording in loaded.recordings] == ["good.mp4"]
    named = {problem.path.name for problem in loaded.problems}
    assert named == {path.name for path in tmp_path.iterdir()} - {"good.mp4"}


@pytest.mark.parametrize("name", ["streamed.mp4", "50fps.mkv", "mjpeg.avi", "vp9.webm"])
def test_a_cut_video_loads_as_far_as_it_goes_and_is_named(name, tmp_path):
    path = tmp_path / name
    if name in AWKWARD:
        replace(AWKWARD[name], frames=200).write(path)
    else:
        write_clip(path, frames=200)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])

    (recording,) = probe_file(path)
    shown = [frame_number(picture.gray) for picture in read_frames(recording)]
    assert 80 < len(shown) < 160
    assert shown[:-4] == list(range(len(shown) - 4))
    assert "cut short" in probe_video(path, ReadOptions()).notes[0]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mts", "libx264", {"x264-params": "tff=1"}),
        ("a.mpg", "mpeg2video", {"flags": "+ildct+ilme"}),
    ],
)
def test_interlaced_video_is_not_combed_and_keeps_its_frames(name, codec, options, tmp_path):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 25, options=options, width=192, height=64)
        for number in range(10):
            pixels = np.zeros((64, 192, 3), np.uint8)
            for field in range(2):
                pixels[field::2, 16 * number + 8 * field :][:, :16] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    shown = np.array([each.gray for each in read_frames(probe_file(tmp_path / name)[0])], int)
    assert shown[:, 30, 12::16].argmax(axis=1).tolist() == list(range(10))
    assert np.abs(np.diff(shown, axis=1)).mean() < 3


def test_a_cut_file_that_states_no_length_is_named_and_whole_ones_are_not(tmp_path):
    kinds = ("mpeg2.mpg", "broadcast.ts", "windows.wmv", "animation.gif")
    for name in (*kinds, "open_gop.mp4", "b_frames_mpeg4.avi"):
        whole = replace(AWKWARD[name], frames=100, size=(192, 128)).write(tmp_path / name)
        if name in kinds:
            (tmp_path / f"cut_{name}").write_bytes(
                whole.read_bytes()[: whole.stat().st_size * 2 // 3]
            )
    named = {path.name for path in tmp_path.iterdir() if probe_video(path, ReadOptions()).notes}
    assert named == {f"cut_{name}" for name in kinds}


@pytest.mark.parametrize("frames", [20, 40])
def test_a_file_with_other_frames_than_were_counted_is_refused(frames, tmp_path):
    recording = clip_recording(tmp_path / "a.mp4", frames=30)
    write_clip(tmp_path / "a.mp4", frames=frames)
    with pytest.raises(DugongError, match=r"a\.mp4.*changed"):
        list(read_frames(recording))


def test_a_missing_file_says_how_to_relink(tmp_path):
    recording = clip_recording(tmp_path / "a.mp4")
    recording.paths[0].unlink()
    with pytest.raises(DugongError, match="Relink"):
        next(read_frames(recording))
