import numpy as np
import pytest

from dugong_core.data.expert import DISPUTED, UNREVIEWED, UNSURE, Mark, Marks, joined
from dugong_core.data.settling import Adjudication, settle
from dugong_core.data.timed_marks import TimedMarks

SIGNS = {"?": UNREVIEWED, "u": UNSURE, "!": DISPUTED, "0": 0, "1": 1, "2": 2}
WRITTEN = {label: sign for sign, label in SIGNS.items()}
FRAMES = 4


def marks(text, origin="manual", blind=False):
    """A sign a frame, and after a plus the label that occurs somewhere."""
    frames, _, somewhere = text.partition("+")
    each = (Mark(at, at + 1, SIGNS[s], origin, blind) for at, s in enumerate(frames) if s != "?")
    return Marks(joined(each), SIGNS[somewhere or "?"], origin, blind)


def drawn(own):
    labels = np.full(FRAMES, UNREVIEWED)
    for mark in own.spans:
        labels[mark.start : mark.stop] = mark.label
    whole = f"+{WRITTEN[own.somewhere]}" * (own.somewhere != UNREVIEWED)
    return "".join(WRITTEN[label] for label in labels) + whole


def readings(texts):
    return dict(enumerate(map(marks, texts.split())))


@pytest.mark.parametrize(
    ("said", "unanimous", "majority"),
    [
        ("011? 001?", "0!1?", "0!1?"),
        ("01?? ???1", "01?1", "01?1"),
        ("uu1? 1uu?", "1u1?", "1u1?"),
        ("0110 0100 0002", "0!!!", "0100"),
        ("0??? 1??? 2???", "!???", "!???"),
        ("+1 0110", "0110+1", "0110+1"),
        ("+1 00??", "00??+1", "00??+1"),
        ("+1 0000", "!!!!+!", "!!!!+!"),
        ("00??+1 0000", "00!!+!", "00!!+!"),
        ("+1 00?? ??00", "!!!!+!", "!!!!+!"),
        ("+1 +2", "????+!", "????+!"),
        ("+1 +1 0000", "!!!!+!", "????+1"),
        ("+1 0000 0000", "!!!!+!", "0000"),
        ("+1 +2 0000", "!!!!+!", "!!!!+!"),
        ("+u 0000", "0000", "0000"),
        ("+u +1", "????+1", "????+1"),
        ("+u +u", "????+u", "????+u"),
    ],
)
def test_what_the_readers_settle_on(said, unanimous, majority):
    for own in (said, " ".join(reversed(said.split()))):
        assert drawn(settle(readings(own), [], FRAMES)) == unanimous
        assert drawn(settle(readings(own), [], FRAMES, by_majority=True)) == majority


def test_a_property_of_the_recording_has_one_answer_for_each_reader():
    assert drawn(settle(readings("?1?? 0000"), [], FRAMES, whole=True)) == "!!!!+!"
    assert drawn(settle(readings("?2?? 0+2"), [], FRAMES, whole=True)) == "????+2"


@pytest.mark.parametrize(
    ("then", "chosen", "now", "settled"),
    [
        ("0110 0000", "?10?", "0110 0000", "0100"),
        ("0110 0000", "?uu?", "0110 0000", "0uu0"),
        ("0110 0000", "?11?", "0111 0000", "011!"),
        ("0110 0000", "?11?", "0110 0000 ?1??", "0110"),
        ("0110 0000", "?11?", "0110 0200", "0!10"),
        ("0110 0000", "?00?", "0110 0100", "0100"),
        ("+1 0000", "0000", "+1 0000", "0000"),
        ("+1 0000", "+1", "+1 0000", "????+1"),
        ("+1 0000", "+u", "+1 0000", "????+u"),
        ("+1 +2", "+2", "+1 +2 +2", "????+2"),
        ("+1 +2", "+2", "+1 +1", "????+1"),
        ("+1 +2", "+2", "+1 0000", "!!!!+!"),
        ("+1 0000", "0000", "+1 +1", "????+1"),
    ],
)
def test_a_choice_stands_until_a_reader_contradicts_it(then, chosen, now, settled):
    adjudication = Adjudication(marks(chosen), readings(then), 0)
    assert drawn(settle(readings(now), [adjudication], FRAMES)) == settled


def test_the_later_of_two_choices_holds():
    said = readings("1111 0000")
    both = [Adjudication(marks("?00?"), said, 2), Adjudication(marks("111?"), said, 1)]
    assert drawn(settle(said, both, FRAMES)) == "100!"


def test_a_random_blind_reading_stays_so_when_it_is_adjudicated():
    said = {0: marks("11", "random", blind=True), 1: marks("00", "assigned", blind=True)}
    chosen = Adjudication(marks("111", blind=True), said, 0)
    assert settle(said, [chosen], FRAMES).spans[0] == Mark(0, 2, 1, "random", True)
    assert settle(said, [chosen], FRAMES).spans[1][:4] == (2, 3, 1, "manual")
    assert not settle(said | {2: marks("11")}, [chosen], FRAMES).spans[0].blind


def test_only_what_an_edit_changes_gets_its_time_and_blindness():
    first = TimedMarks().revised(marks("001?"), True, 10)
    second = first.revised(marks("0111"), False, 20)
    assert [(*mark[:2], *mark[4:]) for mark in TimedMarks.parse(second.text).spans] == [
        (0, 1, True, 10),
        (1, 2, False, 20),
        (2, 3, True, 10),
        (3, 4, False, 20),
    ]
