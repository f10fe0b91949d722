from dugong_core import frame_source, signal
from dugong_core.sources import curves, signals


@signal(whole_recording=True)
def commotion_then_on_the_floor_level(recording):
    level = signals.motion(recording)
    return curves.smoothed(recording, level, seconds=0.5)


@signal
def second_commotion_then_on_the_floor_level(frame):
    return signals.movement_height(frame)


@signal(whole_recording=True)
def commotion_then_on_the_floor_verdict(recording):
    first = commotion_then_on_the_floor_level(recording)
    second = second_commotion_then_on_the_floor_level(recording)
    is_yes = curves.followed(recording, first > 1.5, second < 0.3, seconds=1.0)
    is_no = ~curves.followed(recording, ~(first <= 1.5), ~(second >= 0.3), seconds=1.0)
    return curves.verdict(is_yes, is_no)


@frame_source(name="Commotion, then on the floor")
def commotion_then_on_the_floor(frame):
    """Yes where motion (smoothed over 0.5 s) is above 1.5, and within 1 s movement height is below 0.3."""
    if commotion_then_on_the_floor_verdict(frame) > 0.5:
        return True
    if commotion_then_on_the_floor_verdict(frame) <= 0.5:
        return False
    return None


# The rule builder opens this file until it is edited by hand:
# SignalRule(name='Commotion, then on the floor', measure=Measure(signal='motion', steps=(('smoothed', 0.5),)), thresholds=Thresholds(yes=1.5, no=1.5), second=SecondCondition(measure=Measure(signal='movement_height'), thresholds=Thresholds(yes=0.3, no=0.3, above=False), link='then', seconds=1.0))  # 8de0f4e2
