"""The largest recordings that Dugong takes."""

from dugong_core.errors import DugongError

MAX_FRAMES = 10_000_000
MAX_SIDE = 8192
MAX_SLICES = 2048
MAX_VOLUME_BYTES = 8 * 2**30
MAX_TABLE_BYTES = 4 * 2**30
MAX_TEXT_BYTES = 20 * 2**20
MAX_LABEL_VALUES = 50


def check_frames(frames: float) -> None:
    if frames > MAX_FRAMES:
        raise DugongError(
            f"It has {frames:,.0f} frames, and the limit is {MAX_FRAMES:,}. "
            "Split it into shorter recordings."
        )


def check_slices(slices: int) -> None:
    if slices > MAX_SLICES:
        raise DugongError(
            f"It has {slices:,} slices, and the limit is {MAX_SLICES:,}. Check the order of its "
            "axes, or save fewer slices."
        )


def check_picture(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise DugongError(
            f"Its pictures are {width:,} × {height:,} pixels, and the limit is {MAX_SIDE:,} a "
            "side. Save it at a smaller size."
        )


def check_bytes(size: float, limit: int) -> None:
    if size > limit:
        raise DugongError(
            f"It holds {size / 2**20:,.0f} MB, and the limit for this kind of file is "
            f"{limit / 2**20:,.0f} MB. Split it into shorter recordings."
        )
