import numpy as np
from PIL import Image

from dugong_core.recordings import ReadOptions, load_recordings, probe_file, read_frames
from tests.clips import numbered_frame, shown_numbers, write_clip

AT_10 = ReadOptions(frame_rate=10)


def write_images(folder, pattern, numbers):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        Image.fromarray(numbered_frame(number)).save(folder / pattern.format(number))


def test_a_folder_of_numbered_images_is_one_recording_with_2_before_10(tmp_path):
    write_images(tmp_path / "echo", "frame{}.png", range(1, 13))
    assert load_recordings([tmp_path]).problems[0].needs == "frame_rate"
    (recording,) = load_recordings([tmp_path], options=AT_10).recordings
    assert (recording.name, recording.duration) == ("echo", 1.2)
    assert shown_numbers(recording) == list(range(1, 13))


def test_sequences_in_one_folder_stay_apart_and_a_hole_is_named(tmp_path):
    write_images(tmp_path, "p1_{:03}.jpg", [0, 1, 2, 4, 5])
    write_images(tmp_path, "p2_{:03}.jpg", range(3))
    loaded = load_recordings([tmp_path], options=AT_10)
    assert [(each.name, each.frames) for each in loaded.recordings] == [("p1", 5), ("p2", 3)]
    assert "after p1_002.jpg" in loaded.notes[0]


def test_posters_and_a_logo_among_videos_are_passed_over(tmp_path):
    write_images(tmp_path, "clip{}.jpg", [1, 2])
    write_images(tmp_path, "logo.png", [0])
    for number in (1, 2):
        write_clip(tmp_path / f"clip{number}.mp4", 3)
    loaded = load_recordings([tmp_path])
    assert [each.name for each in loaded.recordings] == ["clip1.mp4", "clip2.mp4"]
    assert not loaded.problems


def test_a_picture_of_another_size_is_named(tmp_path):
    write_images(tmp_path, "{}.png", range(3))
    Image.new("L", (5, 5)).save(tmp_path / "3.png")
    assert "3.png" in load_recordings([tmp_path], options=AT_10).problems[0].message


def test_a_16_bit_tiff_stack_has_one_window_and_imagejs_timing(tmp_path):
    first, *rest = (Image.fromarray(np.array([[0, v]], np.uint16)) for v in (1000, 2000, 4000))
    description = "ImageJ=1.54\nframes=3\nfinterval=0.05\n"
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, description=description)
    (recording,) = probe_file(tmp_path / "a.tif")
    assert recording.times.tolist() == [0, 0.05, 0.1]
    shown = [(each.gray[0, 1], each.values[0, 1]) for each in read_frames(recording)]
    assert shown == [(64, 1000), (128, 2000), (255, 4000)]
    assert [each.values[0, 1] for each in read_frames(recording, 1)] == [2000, 4000]
