from io import BytesIO

import av
import numpy as np
import pytest

from dugong_core.errors import DugongError
from dugong_core.recordings import probe_file
from dugong_core.recordings.playback import excerpts
from dugong_core.recordings.playback.sound import PIECE_SECONDS, RATE, has_sound, sound_piece
from tests.clips import clip_recording
from tests.sounds import SWELL_AT, TONE_HZ, clip_with_sound

FILES = {
    "a.mp4": {},
    "sound_first.mkv": {"pictures_from": 1.2},
    "pictures_first.mov": {"sound_from": 0.7},
    "a.webm": {"codecs": ("libvpx", "libopus"), "rate": 48_000},
    "a.avi": {"codecs": ("mpeg4", "pcm_s16le"), "rate": 22_050},
    "a.ts": {"codecs": ("libx264", "mp2"), "pictures_from": 0.4},
    "a.mpg": {"codecs": ("mpeg2video", "mp2")},
}


def heard(recording):
    """The left channel of pieces that were made last first, joined as a browser joins them."""
    count = int(np.ceil(recording.duration / PIECE_SECONDS))
    parts = [sound_piece(recording, number) for number in reversed(range(count))][::-1]
    header = parts[0].index(b"moof") - 4
    assert len({part[:header] for part in parts}) == 1
    joined = parts[0][:header] + b"".join(part[header:] for part in parts)
    with av.open(BytesIO(joined)) as container:
        frames = list(container.decode(audio=0))
    assert [frame.pts for frame in frames] == list(range(0, 1024 * len(frames), 1024))
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


@pytest.mark.parametrize("name", FILES)
def test_sound_keeps_to_its_pictures_and_has_no_click_at_a_join(name, tmp_path):
    (recording,) = probe_file(clip_with_sound(tmp_path / name, **FILES[name]))
    assert has_sound(recording)
    sound = heard(recording)

    assert len(sound) / RATE == pytest.approx(recording.duration, abs=0.04)
    assert np.argmax(np.abs(sound) > 0.35) / RATE == pytest.approx(SWELL_AT, abs=0.02)
    # Each sample of a pure tone follows from the two before it. What is left over is noise.
    left_over = sound[2:] - 2 * np.cos(2 * np.pi * TONE_HZ / RATE) * sound[1:-1] + sound[:-2]
    near = slice(round(PIECE_SECONDS * RATE) - 2048, round(PIECE_SECONDS * RATE) + 2048)
    assert np.abs(left_over[near]).max() < 0.005
    assert np.abs(sound[near]).reshape(-1, 128).max(axis=1).min() > 0.08


def test_sound_that_ends_early_is_followed_by_silence(tmp_path):
    (recording,) = probe_file(clip_with_sound(tmp_path / "a.mp4", sound_until=2))
    sound = heard(recording)
    assert np.abs(sound[RATE : 2 * RATE]).max() > 0.1
    assert np.abs(sound[3 * RATE :]).max() < 0.001
    with pytest.raises(DugongError, match="no sound at"):
        sound_piece(recording, 2)


def test_no_sound_is_offered_where_there_is_none_or_its_time_is_unknown(tmp_path):
    assert not has_sound(clip_recording(tmp_path / "silent.mp4"))
    once = clip_with_sound(tmp_path / "once.ts", **FILES["a.ts"]).read_bytes()
    (tmp_path / "twice.ts").write_bytes(2 * once)
    assert not has_sound(probe_file(tmp_path / "twice.ts")[0])


def test_an_excerpt_is_silent(tmp_path):
    (recording,) = probe_file(clip_with_sound(tmp_path / "a.mp4"))
    with av.open(excerpts.excerpt(recording, tmp_path, 0, 10)) as container:
        assert [stream.type for stream in container.streams] == ["video"]
