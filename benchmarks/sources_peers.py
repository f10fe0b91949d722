"""What the runner is timed against: bare decoding, and ten signals as one would first write them.

The ten use the same methods at the same picture sizes as the built-in ones. Each stands alone, as
labelling functions do, and takes anything that has `pixels` and `previous`.
"""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray


def decode(path: Path) -> int:
    """Frames stay in the decoder's own form, of which no source could make use."""
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def decode_to_grey(path: Path) -> int:
    scaler = VideoReformatter()
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        frames = container.decode(video=0)
        return sum(len(scaler.reformat(f, format="gray", threads=1).to_ndarray()) for f in frames)


def snorkel(path: Path) -> NDArray[Any]:
    """Decode a video once, and apply the ten to its frames."""
    from snorkel.labeling import LabelingFunction, LFApplier

    cv2.setNumThreads(1)
    frames: list[SimpleNamespace] = []
    scaler = VideoReformatter()
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        for frame in container.decode(video=0):
            pixels = scaler.reformat(frame, format="rgb24", threads=1).to_ndarray()
            frames.append(SimpleNamespace(pixels=pixels, previous=frames[-1] if frames else None))
    rules = [
        LabelingFunction(name, lambda frame, measure=measure: int(measure(frame) > 1))
        for name, measure in OBVIOUS.items()
    ]
    return LFApplier(rules).apply(frames, progress_bar=False)


def _gray(frame: Any) -> Any:
    return cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)


def _shrink(picture: Any, side: int = 256) -> Any:
    scale = min(1, side / max(picture.shape[:2]))
    return cv2.resize(picture, None, fx=scale, fy=scale)


def _colour_share(frame: Any) -> float:
    hsv = cv2.cvtColor(_shrink(frame.pixels, 128), cv2.COLOR_RGB2HSV)
    return np.mean((hsv[..., 1] >= 77) & (hsv[..., 2] >= 51))


def _flow(frame: Any) -> float:
    finder: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    before, now = (_shrink(_gray(each), 64) for each in (frame.previous or frame, frame))
    return np.linalg.norm(finder.calc(before, now, None), axis=2).mean()


def _histogram(frame: Any) -> Any:
    small = _shrink(_gray(frame))
    return cv2.calcHist([small], [0], None, [32], [0, 256]) / small.size


def _outline(frame: Any) -> Any:
    bright = cv2.threshold(_shrink(_gray(frame)), 0, 255, cv2.THRESH_OTSU)[1]
    outlines = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return max(outlines, key=cv2.contourArea, default=np.zeros((1, 1, 2), np.int32))


OBVIOUS: dict[str, Callable[[Any], Any]] = {
    "brightness": lambda frame: _gray(frame).mean(),
    "contrast": lambda frame: _gray(frame).std(),
    "colour_share": _colour_share,
    "motion": lambda frame: cv2.absdiff(_gray(frame), _gray(frame.previous or frame)).mean(),
    "optical_flow": _flow,
    "sharpness": lambda frame: cv2.Laplacian(_shrink(_gray(frame)), cv2.CV_64F).var(),
    "edges": lambda frame: (cv2.Canny(_shrink(_gray(frame)), 50, 150) > 0).mean(),
    "histogram_change": lambda f: np.abs(_histogram(f) - _histogram(f.previous or f)).sum() / 2,
    "blob_area": lambda frame: cv2.contourArea(_outline(frame)),
    "blob_perimeter": lambda frame: cv2.arcLength(_outline(frame), True),
}
