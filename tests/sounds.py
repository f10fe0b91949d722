"""Generated clips with numbered frames and a tone, which gets louder at a known time."""

from fractions import Fraction

import av
import numpy as np

from tests.clips import numbered_frame

TONE_HZ = 440
SWELL_AT = 5.0
"""Seconds after the first picture."""
_SECONDS, _FRAME_RATE = 6, 25


def clip_with_sound(
    path, codecs=("libx264", "aac"), rate=44_100, pictures_from=0, sound_from=0, sound_until=None
):
    """The last three are seconds on the file's clock."""
    with av.open(str(path), "w") as container:
        video = container.add_stream(codecs[0], _FRAME_RATE, {"g": "25"}, width=96, height=64)
        audio = container.add_stream(codecs[1], rate, layout="stereo")
        for number in range(_SECONDS * _FRAME_RATE):
            frame = av.VideoFrame.from_ndarray(numbered_frame(number), format="rgb24")
            frame.pts = number + round(pictures_from * _FRAME_RATE)
            frame.time_base = Fraction(1, _FRAME_RATE)
            container.mux(video.encode(frame))
        container.mux(video.encode())
        times = np.arange(sound_from, sound_until or pictures_from + _SECONDS, 1 / rate)
        loudness = np.where(times < pictures_from + SWELL_AT, 0.2, 0.6)
        tone = (loudness * np.sin(2 * np.pi * TONE_HZ * times)).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(np.stack([tone, tone]), "fltp", "stereo")
        frame.rate, frame.pts, frame.time_base = rate, round(sound_from * rate), Fraction(1, rate)
        container.mux(audio.encode(frame) + audio.encode())
    return path
