from dugong_core import frame_source, signal
from dugong_core.sources import curves, signals


@signal(whole_recording=True)
def lying_low_level(recording):
    level = signals.movement_shape(recording)
    return curves.smoothed(recording, level, seconds=0.5)


@signal
def second_lying_low_level(frame):
    return signals.movement_height(frame)


@signal(whole_recording=True)
def lying_low_verdict(recording):
    first = lying_low_level(recording)
    second = second_lying_low_level(recording)
    is_yes = (first > 1.3) & (second < 0.45)
    is_no = (first <= 0.8) | (second >= 0.6)
    return curves.verdict(is_yes, is_no)


@frame_source(name="Lying low")
def lying_low(frame):
    """Yes where movement shape (smoothed over 0.5 s) is above 1.3, and movement height is below 0.45."""
    if lying_low_verdict(frame) > 0.5:
        return True
    if lying_low_verdict(frame) <= 0.5:
        return False
    return None


# The rule builder opens this file until it is edited by hand:
# SignalRule(name='Lying low', measure=Measure(signal='movement_shape', steps=(('smoothed', 0.5),)), thresholds=Thresholds(yes=1.3, no=0.8), second=SecondCondition(measure=Measure(signal='movement_height'), thresholds=Thresholds(yes=0.45, no=0.6, above=False)))  # 4617a4f1
