"""The minister has white hair and a green jacket. Other guests have one or the other."""

from dugong_core import frame_source, signal, window_source
from dugong_core.sources import Region, signals

HEADS = Region(0.15, 0.2, 0.85, 0.3)
JACKETS = Region(0.1, 0.72, 0.9, 0.87)
DIVIDER = Region(0.497, 0.0, 0.503, 0.15)
BACKDROP = Region(0.0, 0.3, 0.06, 0.8)


@signal
def white_hair(frame):
    return (HEADS.crop(frame.pixels).min(axis=2) > 170).mean()


@signal
def green_jacket(frame):
    return signals.colour_share(frame, JACKETS, colour="green")


@frame_source
def white_haired(frame):
    return white_hair(frame) > 0.08


@frame_source
def wears_green(frame):
    """Also true of the minister's speeches out of doors, and of green hills."""
    return green_jacket(frame) > 0.15


@frame_source
def outside_the_studio(frame):
    """Interviews take place before the studio's blue wall."""
    return False if signals.colour_share(frame, BACKDROP, colour="blue") < 0.9 else None


@window_source(seconds=6)
def split_screen(window):
    """Two people side by side: an interview, though perhaps with someone else."""
    return signals.brightness(window, DIVIDER).max() > 170
