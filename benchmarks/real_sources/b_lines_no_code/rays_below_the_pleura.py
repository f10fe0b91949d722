from dugong_core import recording_source, signal
from dugong_core.sources import Region, curves, signals

# Left, top, right and bottom, as shares of the fan's width and depth.
REGION = Region(0.25, 0.4, 0.75, 0.95, within="fan")


@signal(whole_recording=True)
def rays_below_the_pleura_level(recording):
    level = signals.ray_lines(recording, REGION)
    level = curves.ratio(level, signals.ray_lines(recording, REGION, running="across"))
    return curves.smoothed(recording, level, seconds=0.5)


@recording_source(name="Rays below the pleura")
def rays_below_the_pleura(recording):
    """Yes where ray lines in the region over ray lines (across) in the region (smoothed over 0.5 s) is above 1.9, by degree."""
    return curves.degree(rays_below_the_pleura_level(recording), yes=1.9, no=1.5)


# The rule builder opens this file until it is edited by hand:
# SignalRule(name='Rays below the pleura', measure=Measure(signal='ray_lines', region=(0.25, 0.4, 0.75, 0.95), within='fan', other=Measure(signal='ray_lines', region=(0.25, 0.4, 0.75, 0.95), options=(('running', 'across'),), within='fan'), steps=(('smoothed', 0.5),)), thresholds=Thresholds(yes=1.9, no=1.5), resolution='recording', by_degree=True)  # 2ef80a46
