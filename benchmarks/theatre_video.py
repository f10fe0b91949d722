"""Make 1080p video like a theatre camera's, of any length, for the benchmarks of long recordings.

Eight seconds are encoded once, and longer files repeat their packets.

    python -m benchmarks.theatre_video FOLDER 8 240 2400
"""

import sys
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT, RATE = 1920, 1080, 30
LOOP_SECONDS = 8
SOUND_RATE = 48_000
_MARGIN = 160
_ENCODING = {"preset": "veryfast", "g": "60", "bf": "3", "maxrate": "10M", "bufsize": "16M"}


def theatre_video(folder: Path, seconds: int) -> Path:
    """Return an H.264 MP4 of this length, with sound. It is made unless the folder has it."""
    loop, path = folder / "loop.mov", folder / f"theatre_{seconds}s.mp4"
    folder.mkdir(parents=True, exist_ok=True)
    if not loop.exists():
        _encode_loop(partial := folder / "partial")
        partial.rename(loop)
    if not path.exists():
        _repeat(loop, partial := folder / "partial", seconds)
        partial.rename(path)
    return path


def _pictures() -> Iterator[NDArray[np.uint8]]:
    """Yield a drifting view of tissue, an instrument that comes and goes, and sensor noise."""
    random = np.random.default_rng(0)
    size = WIDTH + 2 * _MARGIN, HEIGHT + 2 * _MARGIN
    texture = sum(
        cv2.resize(random.normal(0, strength, (rows, 2 * rows)), size, None, 0, 0, cv2.INTER_CUBIC)
        for rows, strength in ((6, 28), (24, 16), (96, 9), (384, 5))
    )
    tissue = np.dstack([165 + texture, 75 + 0.8 * texture, 70 + 0.6 * texture])
    tissue = tissue.clip(0, 255).astype(np.uint8)
    noise = random.normal(0, 3, (HEIGHT + 256, WIDTH + 256, 3)).astype(np.int8)
    for turn in np.linspace(0, 2 * np.pi, LOOP_SECONDS * RATE, endpoint=False):
        view = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 2 * np.sin(turn), 1)
        view[:, 2] += 90 * np.cos(turn) - _MARGIN, 60 * np.sin(2 * turn) - _MARGIN
        picture = cv2.warpAffine(tissue, view, (WIDTH, HEIGHT))
        tip = round(1900 - 1100 * np.sin(turn)), round(520 + 160 * np.sin(3 * turn))
        cv2.line(picture, (WIDTH + 1400, 900), tip, (190, 195, 205), 110, cv2.LINE_AA)
        down, across = random.integers(256, size=2)
        grain = noise[down : down + HEIGHT, across : across + WIDTH]
        yield np.asarray(cv2.add(picture, grain, dtype=cv2.CV_8U), np.uint8)


def _encode_loop(path: Path) -> None:
    with av.open(path, "w", "mov") as container:
        video = container.add_stream("libx264", RATE, options=_ENCODING)
        video.width, video.height, video.pix_fmt, video.bit_rate = (
            WIDTH,
            HEIGHT,
            "yuv420p",
            8_000_000,
        )
        sound = container.add_stream("aac", SOUND_RATE, layout="mono")
        for picture in _pictures():
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(video.encode())
        times = np.arange(LOOP_SECONDS * SOUND_RATE) / SOUND_RATE
        beeps = 0.2 * np.sin(2 * np.pi * 880 * times) * (times % 1 < 0.15)
        samples = av.AudioFrame.from_ndarray(beeps[None].astype(np.float32), "fltp", "mono")
        samples.sample_rate, samples.pts = SOUND_RATE, 0
        container.mux(sound.encode(samples))
        container.mux(sound.encode())


def _repeat(loop: Path, path: Path, seconds: int) -> None:
    """Write the loop's packets over and over. The length is rounded up to a keyframe."""
    with av.open(path, "w", "mp4") as container:
        with av.open(loop) as source:
            streams = [container.add_stream_from_template(each) for each in source.streams]
        for begin in range(0, seconds, LOOP_SECONDS):
            with av.open(loop) as source:
                ended = set()
                for packet in source.demux():
                    if packet.pts is None or packet.dts is None or packet.pts < 0:
                        continue
                    at = packet.pts * packet.time_base
                    if packet.is_keyframe and at >= min(LOOP_SECONDS, seconds - begin):
                        ended.add(packet.stream_index)
                    if packet.stream_index not in ended:
                        shift = int(Fraction(begin) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = streams[packet.stream_index]
                        container.mux(packet)


if __name__ == "__main__":
    for length in sys.argv[2:]:
        print(theatre_video(Path(sys.argv[1]), int(length)))
