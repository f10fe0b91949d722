from dugong_core import frame_source, signal
from dugong_core.sources import curves, signals


@signal(whole_recording=True)
def drops_then_is_low_level(recording):
    level = signals.movement_height(recording)
    return curves.change(recording, level, seconds=1.0)


@signal
def second_drops_then_is_low_level(frame):
    return signals.movement_height(frame)


@signal(whole_recording=True)
def drops_then_is_low_verdict(recording):
    first = drops_then_is_low_level(recording)
    second = second_drops_then_is_low_level(recording)
    is_yes = curves.followed(recording, first < -0.3, second < 0.4, seconds=1.0)
    is_no = ~curves.followed(recording, ~(first >= -0.3), ~(second >= 0.4), seconds=1.0)
    return curves.verdict(is_yes, is_no)


@frame_source(name="Drops, then is low")
def drops_then_is_low(frame):
    """Yes where movement height (as its change over 1 s) is below -0.3, and within 1 s movement height is below 0.4."""
    if drops_then_is_low_verdict(frame) > 0.5:
        return True
    if drops_then_is_low_verdict(frame) <= 0.5:
        return False
    return None


# The rule builder opens this file until it is edited by hand:
# SignalRule(name='Drops, then is low', measure=Measure(signal='movement_height', steps=(('change', 1.0),)), thresholds=Thresholds(yes=-0.3, no=-0.3, above=False), second=SecondCondition(measure=Measure(signal='movement_height'), thresholds=Thresholds(yes=0.4, no=0.4, above=False), link='then', seconds=1.0))  # 1f2b8aad
