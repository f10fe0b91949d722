"""Reads from any frame give what the pass in order gives, and decode little to do so."""

from dataclasses import replace
from fractions import Fraction
from io import BytesIO

import numpy as np
import pytest

from dugong_core.errors import DugongError
from dugong_core.recordings import ReadOptions, probe_file, read_frames, seek_points
from dugong_core.recordings.formats import video, video_survey
from dugong_core.recordings.formats.video_decoder import Decoder
from dugong_core.recordings.formats.video_index import FrameIndex
from tests.clips import AWKWARD, Clip, frame_number, remux, spoil_frame

GROUP = 12
_CLOSED = AWKWARD["trimmed.mp4"].options
_OPEN = AWKWARD["open_gop.mp4"].options
_X265 = "log-level=none:pools=none:keyint=12:min-keyint=12:bframes=3:b-adapt=0:open-gop=1"
_HIDDEN = {
    "g": "12",
    "auto-alt-ref": "1",
    "lag-in-frames": "25",
    "deadline": "realtime",
    "cpu-used": "8",
}


def grouped(name):
    clip = AWKWARD[name]
    return replace(clip, options={"g": str(GROUP), "sc_threshold": "1000000000", **clip.options})


LISTED = {
    "closed.mp4": Clip(options=_CLOSED),
    "trimmed.mp4": replace(AWKWARD["trimmed.mp4"], frames=55, trimmed=15),
    "open_gop.mp4": AWKWARD["open_gop.mp4"],
    "open_gop.mkv": Clip(options=_OPEN, audio_seconds=4),
    "open_gop.ts": Clip(options=_OPEN),
    "hevc.mp4": Clip("libx265", options={"x265-params": _X265, "preset": "ultrafast"}),
    "mpeg2.ts": grouped("mpeg2.mpg"),
    "vp9.webm": Clip("libvpx-vp9", options=_HIDDEN),
    "mjpeg.avi": AWKWARD["mjpeg.avi"],
    "variable_rate.mp4": replace(AWKWARD["variable_rate.mp4"], options=_CLOSED),
    "late_start.mkv": replace(AWKWARD["late_start.mkv"], options=_CLOSED),
    "rotated.mov": Clip(options=_CLOSED, rotation=90),
    "av1.mp4": grouped("av1.mp4"),
}
"""Clips whose packets can be trusted."""
DECODED = {
    "b_frames_h264.avi": AWKWARD["b_frames_h264.avi"],
    "b_frames_mpeg4.avi": grouped("b_frames_mpeg4.avi"),
    "mpeg2.mpg": replace(grouped("mpeg2.mpg"), size=(384, 256)),
    "windows.wmv": grouped("windows.wmv"),
    "interlaced.ts": Clip(options={"x264-params": _CLOSED["x264-params"] + ":tff=1"}),
    "vp8.webm": Clip("libvpx", options=_HIDDEN),
}
"""Clips that are decoded whole when added, and seek all the same."""


@pytest.fixture(autouse=True)
def short_checks(monkeypatch):
    """Let clips of 40 frames take the paths of long ones."""
    monkeypatch.setattr(video_survey, "CHECKED_FRAMES", 5)
    monkeypatch.setattr(video, "_WORTH_LISTING_FROM", 1)


@pytest.fixture
def decoded(monkeypatch):
    """Collect the timestamp of every picture that is decoded."""
    stamps, pictures = [], Decoder.pictures

    def counted(*arguments):
        for picture in pictures(*arguments):
            stamps.append(picture.pts)
            yield picture

    monkeypatch.setattr(Decoder, "pictures", counted)
    return stamps


def contents(pictures):
    return [picture.pixels.tobytes() for picture in pictures]


def numbers(pictures):
    return [frame_number(picture.gray) for picture in pictures]


def is_listed(recording):
    return bool(recording.index) and not FrameIndex.from_bytes(recording.index).is_counted


def decoded_whole(path, monkeypatch):
    """Return the recording as a Dugong without indices added it."""
    with monkeypatch.context() as patch:
        patch.setattr(video, "survey_packets", lambda source: None)
        return replace(probe_file(path)[0], index=None)


def assert_exact_from_every_frame(recording, expected):
    assert len(expected) == recording.frames
    for start in range(recording.frames):
        stop = min(start + (GROUP + 2 if start % 7 == 0 else 2), recording.frames)
        assert contents(read_frames(recording, start, stop)) == expected[start:stop], start


@pytest.mark.parametrize("name", LISTED | DECODED)
def test_every_frame_is_reached_exactly_from_a_key_frame(name, tmp_path, decoded, monkeypatch):
    clip = (LISTED | DECODED)[name]
    (recording,) = probe_file(path := clip.write(tmp_path / name))
    assert is_listed(recording) == (name in LISTED)
    assert (len(decoded) < 30) == (name in LISTED)
    whole = decoded_whole(path, monkeypatch)
    for field in ("checksum", "duration", "width", "height"):
        assert getattr(recording, field) == getattr(whole, field)
    assert recording.times.tolist() == whole.times.tolist()
    assert numbers(read_frames(recording)) == clip.numbers

    assert_exact_from_every_frame(recording, contents(read_frames(whole)))
    points = seek_points(recording)
    assert points[0] == 0
    assert np.diff(points, append=recording.frames).max() <= GROUP + 3
    decoded.clear()
    next(read_frames(recording, 38))
    assert len(decoded) <= GROUP + 5


def test_the_vp9_clip_has_hidden_frames(tmp_path):
    with Decoder(LISTED["vp9.webm"].write(tmp_path / "a.webm")) as decoder:
        last_bytes = [bytes(packet)[-1] for packet in decoder.packets() if packet.size]
    assert any(byte >> 5 == 0b110 for byte in last_bytes)  # The mark of a superframe.


def joined(path, clips, keep_clock=False):
    """Write one file of several clips' packets."""
    parts = [clip.write(path.with_stem(f"part{n}")) for n, clip in enumerate(clips)]
    if keep_clock:
        path.write_bytes(b"".join(part.read_bytes() for part in parts))
        return path
    return remux(parts, path)


def test_a_change_of_size_is_scaled_to_the_first_from_wherever_a_read_begins(tmp_path):
    clips = [Clip(options=_CLOSED, frames=24, size=size) for size in ((96, 64), (192, 96))]
    (recording,) = probe_file(joined(tmp_path / "a.ts", clips))
    assert is_listed(recording)
    assert numbers(read_frames(recording)) == [*range(24)] * 2
    assert next(read_frames(recording, 40)).pixels.shape == (64, 96, 3)
    assert_exact_from_every_frame(recording, contents(read_frames(replace(recording, index=b""))))


def test_a_clock_that_restarts_is_read_from_the_start(tmp_path):
    clips = [Clip(options=_CLOSED, frames=24)] * 2
    (recording,) = probe_file(joined(tmp_path / "a.ts", clips, keep_clock=True))
    assert seek_points(recording).tolist() == [0]
    assert numbers(read_frames(recording, 20, 30)) == [20, 21, 22, 23, 0, 1, 2, 3, 4, 5]


def test_a_stream_that_begins_between_key_frames_begins_at_its_first_picture(tmp_path):
    whole = Clip(options=_OPEN, frames=60).write(tmp_path / "whole.ts")
    path = remux([whole], tmp_path / "a.ts", lambda place, packet: packet if place > 4 else None)
    (recording,) = probe_file(path)
    assert is_listed(recording)
    assert numbers(read_frames(recording)) == list(range(12, 60))
    assert_exact_from_every_frame(recording, contents(read_frames(replace(recording, index=b""))))


def test_timestamps_in_stored_order_are_not_believed(tmp_path):
    def stamped_as_stored(place, packet):
        packet.pts = packet.dts = int(Fraction(place, 25) / packet.time_base)
        return packet

    whole = Clip(options=_OPEN).write(tmp_path / "whole.mp4")
    (recording,) = probe_file(remux([whole], tmp_path / "a.mp4", stamped_as_stored))
    assert not is_listed(recording)
    assert [numbers(read_frames(recording, n, n + 1))[0] for n in range(40)] == list(range(40))


def test_a_packet_that_is_wrongly_called_a_key_frame_is_passed_over(tmp_path):
    (recording,) = probe_file(path := Clip(options=_CLOSED).write(tmp_path / "a.mp4"))
    with Decoder(path) as decoder:
        packets = sorted((packet.pts, packet.size) for packet in decoder.packets() if packet.size)
    index = FrameIndex.from_bytes(recording.index)
    all_keys = replace(index, keys=np.arange(40), key_sizes=np.array(packets)[:, 1])
    misled = replace(recording, index=all_keys.to_bytes())
    assert_exact_from_every_frame(misled, contents(read_frames(recording)))


@pytest.mark.parametrize(("lost", "name"), [(13, "a.mp4"), (15, "a.mkv"), (36, "a.mp4")])
def test_a_lost_picture_shows_the_one_before_and_moves_no_other(lost, name, tmp_path):
    path = spoil_frame(Clip(options=_CLOSED, frames=60).write(tmp_path / name), lost)
    (recording,) = probe_file(path)
    assert is_listed(recording)
    pictures = list(read_frames(recording))
    assert pictures[lost].is_damaged
    assert pictures[lost].pixels.tobytes() == pictures[lost - 1].pixels.tobytes()
    # Losing a key frame also costs the last picture before it, which the decoder still held.
    sound = [*range(lost - 1), *range((lost // GROUP + 1) * GROUP, 60)]
    assert pictures[lost - 1].is_damaged or numbers(pictures)[lost - 1] == lost - 1
    assert numbers(pictures[frame] for frame in sound) == sound
    assert not any(pictures[frame].is_damaged for frame in sound)
    assert_exact_from_every_frame(recording, contents(pictures))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_cut_file_has_the_frames_that_can_be_decoded_and_is_named(name, tmp_path, monkeypatch):
    path = tmp_path / name
    remux([Clip(options=_CLOSED, frames=60).write(tmp_path / "whole.mkv")], path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 8 + 1])
    (recording,), whole = probe_file(path), decoded_whole(path, monkeypatch)
    assert is_listed(recording)
    assert "cut short" in video.probe_video(path, ReadOptions()).notes[0]
    assert (recording.times.tolist(), recording.duration) == (whole.times.tolist(), whole.duration)
    assert_exact_from_every_frame(recording, contents(read_frames(whole)))


def test_damage_that_the_checks_meet_has_the_whole_file_decoded_and_named(tmp_path):
    path = spoil_frame(Clip(options=_CLOSED).write(tmp_path / "a.mp4"), 37)
    (recording,) = probe_file(path)
    assert (is_listed(recording), recording.frames) == (False, 39)
    assert "damaged" in video.probe_video(path, ReadOptions()).notes[0]
    assert_exact_from_every_frame(recording, contents(read_frames(replace(recording, index=b""))))


def test_a_recording_added_without_an_index_seeks_unless_it_lost_frames(tmp_path, monkeypatch):
    path = Clip(options=_CLOSED, frames=60).write(tmp_path / "a.mp4")
    sound = decoded_whole(path, monkeypatch)
    assert seek_points(sound).tolist() == [0, 12, 24, 36, 48]
    assert numbers(read_frames(sound, 50)) == list(range(50, 60))

    damaged = decoded_whole(spoil_frame(path, 13), monkeypatch)
    assert (damaged.frames, seek_points(damaged).tolist()) == (59, [0])
    assert numbers(read_frames(damaged, 50)) == list(range(51, 60))


def test_a_video_in_memory_seeks_too(tmp_path):
    source = BytesIO(Clip(options=_CLOSED).write(tmp_path / "a.mp4").read_bytes())
    index = video.probe_video(source, ReadOptions()).index
    assert numbers(video.video_frames(source, index, 30)) == list(range(30, 40))


def test_other_bytes_and_frames_outside_the_recording_are_refused(tmp_path):
    (recording,) = probe_file(Clip(options=_CLOSED).write(tmp_path / "a.mp4"))
    assert not list(read_frames(recording, 40))
    for start, stop in ((-1, 3), (5, 4), (39, 41)):
        with pytest.raises(DugongError, match=r"a\.mp4: It has no frames"):
            next(read_frames(recording, start, stop))
    Clip(options=_CLOSED, frames=38).write(tmp_path / "a.mp4")
    with pytest.raises(DugongError, match="changed"):
        next(read_frames(recording, 20))


def test_the_index_of_two_hours_is_small(tmp_path):
    (recording,) = probe_file(Clip(options=_CLOSED).write(tmp_path / "a.mp4"))
    keys = np.arange(0, 216_000, 60)
    long = replace(
        FrameIndex.from_bytes(recording.index),
        stamps=np.round(np.arange(216_000) * 1001 / 30).astype(np.int64),
        keys=keys,
        key_sizes=np.random.default_rng(0).integers(100_000, 300_000, len(keys)),
    )
    again = FrameIndex.from_bytes(packed := long.to_bytes())
    assert len(packed) < 30_000
    for name in ("stamps", "keys", "key_sizes", "shape", "file_size", "is_counted"):
        assert np.array_equal(getattr(again, name), getattr(long, name))


@pytest.mark.parametrize("name", ["rotated_90.mp4", "mjpeg.avi", "hevc_10_bit.mp4"])
def test_a_resized_picture_is_upright_and_has_the_same_colours(name, tmp_path):
    picture = next(read_frames(probe_file(AWKWARD[name].write(tmp_path / name))[0], 21))
    small = picture.resized(48, 16)
    assert (small.shape, frame_number(small)) == ((16, 48, 3), 21)
    assert small[-1, 2].tolist() == pytest.approx(picture.pixels[-2, 4].tolist(), abs=6)
    assert small[9, 40].tolist() == pytest.approx(picture.pixels[38, 80].tolist(), abs=3)
