import cv2
import numpy as np
import pytest

from dugong_core.recordings import Picture
from dugong_core.recordings.scan import Scan
from tests.scans import scan

NOISE = np.random.default_rng(0).integers(60, 200, (128, 128), np.uint8)


def found_in(gray):
    return Scan(Picture(gray=lambda: gray), 1.0)


def on_black(*boxes):
    picture = np.zeros_like(NOISE)
    for box in boxes:
        picture[box] = NOISE[box]
    return picture


@pytest.mark.parametrize("ground", [0, 20])
@pytest.mark.parametrize("size", [32, 128])
def test_captions_are_painted_over_and_the_fan_is_kept(ground, size):
    picture = np.maximum(scan(0.5, -0.1, 0.4)[0], ground)
    picture[123:126, 20:26] = 255
    small = cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA)
    [blanked] = found_in(picture).blanked(small[None])
    assert blanked.max() < 101
    assert blanked[0, 0] == blanked[-1, size // 6] == ground
    middle = np.s_[size // 4 : 3 * size // 4, 2 * size // 5 : 3 * size // 5]
    assert (blanked[middle] == small[middle]).all()


def test_depths_that_are_dark_at_first_are_kept():
    first, later = scan(0.5, -0.3, 0.4)[:2]
    first = (first * np.linspace(3, -2, 128).clip(0, 1)[:, None]).astype(np.uint8)
    later[3:6, 1:12] = 0
    assert found_in(first).is_found
    assert (found_in(first).blanked(later[None])[0] == later).all()


def test_what_later_happens_in_the_dark_around_a_lit_doorway_is_kept():
    first = on_black(np.s_[10:120, 70:110])
    first[3:6, 1:12] = 255
    later = first.copy()
    later[80:84, 20:40] = 90
    [blanked] = found_in(first).blanked(later[None])
    assert (blanked[10:] == later[10:]).all()
    assert not blanked[3:6, 1:12].any()


def test_a_second_picture_beside_a_fan_is_kept():
    picture = scan(0.4, -0.1, 0.35)[0]
    picture[10:40, 100:125] = NOISE[10:40, 100:125]
    assert found_in(picture).is_found
    assert (found_in(picture).blanked(picture[None])[0, 10:] == picture[10:]).all()


@pytest.mark.parametrize(
    "picture",
    [
        NOISE,
        0 * NOISE,
        on_black(np.s_[20:100, 10:55], np.s_[20:100, 70:110]),  # Two legs in a slice.
        NOISE * cv2.circle(np.zeros_like(NOISE), (64, 64), 45, 1, -1),
        cv2.rectangle(np.zeros_like(NOISE), (30, 30), (90, 90), 200, -1),
        np.maximum(scan(0.5, -0.3, 0.4)[0], 50),
    ],
)
def test_other_pictures_have_no_scanned_area(picture):
    assert not found_in(picture).is_found
    assert found_in(picture).box == (0, 0, 1, 1)
