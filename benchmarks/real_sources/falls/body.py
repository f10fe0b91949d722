"""Where the person is, judged from what moves before a fixed camera."""

import cv2
import numpy as np

from dugong_core import signal

LEAST_MOVEMENT = 0.003


def moving(frame):
    """Which pixels of a small copy have changed since the frame before."""
    now, before = (
        cv2.resize(each.gray, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
        for each in (frame, frame if frame.previous is None else frame.previous)
    )
    return cv2.absdiff(now, before) > 12


def last_seen(values):
    """A person who stops moving stays as they were."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]


@signal
def movement(frame):
    return moving(frame).mean()


@signal
def top_of_movement(frame):
    """0 at the top of the picture, 1 at the bottom."""
    if movement(frame) < LEAST_MOVEMENT:
        return None
    mask = moving(frame)
    return np.percentile(mask.nonzero()[0], 10) / len(mask)


@signal
def shape_of_movement(frame):
    """Width over height."""
    if movement(frame) < LEAST_MOVEMENT:
        return None
    rows, columns = moving(frame).nonzero()
    return columns.std() / (rows.std() + 1)


@signal(whole_recording=True)
def head_level(recording):
    return last_seen(top_of_movement(recording))


@signal(whole_recording=True)
def body_shape(recording):
    return last_seen(shape_of_movement(recording))


@signal(whole_recording=True)
def descent(recording):
    """How far the head has dropped in the last second, in heights of the picture."""
    level = head_level(recording)
    return level - np.interp(recording.times - 1, recording.times, level)
