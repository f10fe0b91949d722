import numpy as np
import pytest

from dugong_core.authoring import examples as authoring
from dugong_core.authoring.examples import ExampleSet, PickedExample
from dugong_core.features.blocks import Block
from dugong_core.features.likeness import LikenessMatcher, Measured, Shown, StoredMatcher
from dugong_core.recordings import Recording, Span

FRAMES, EVENT, LATER = 300, Span(40, 50), Span(200, 210)
TOP_LEFT, BOTTOM_RIGHT = (0, 0, 0.5, 0.25), (0.5, 0.75, 1, 1)


def recording(number, patient=""):
    times, name = np.arange(FRAMES) / 10, f"r{number}"
    return Recording(
        name, "video", "", (), name, times, FRAMES / 10, patient=patient, identity=name
    )


def video(number, events=(), patient=""):
    """Each event raises some cells of the grid, in every map, on a span."""
    look = np.random.default_rng(number).normal(size=(FRAMES, 6, 16))
    for (start, stop), cells in events:
        look[start:stop, :, cells] += 3
    return Measured(recording(number, patient), {"look": Block(look.reshape(FRAMES, -1))})


def test_a_box_decides_what_is_compared():
    example = video(0, [(EVENT, [0, 1, 14, 15])])
    other = video(1, [(EVENT, [0, 1]), (LATER, [14, 15])])
    shown, usual = [Shown(example, EVENT, True)], [example, other]
    top, bottom = (LikenessMatcher.fit(shown, usual, box) for box in (TOP_LEFT, BOTTOM_RIGHT))
    assert top.likeness(other).argmax() in range(EVENT.start - 3, EVENT.stop + 3)
    assert bottom.likeness(other).argmax() in range(LATER.start - 3, LATER.stop + 3)
    assert np.array_equal(top.likeness(other), top.likeness(video(1, [(EVENT, [0, 1])])))


def test_a_counter_example_lowers_what_resembles_it_and_spares_the_rest():
    events = [(EVENT, [0, 1, 2, 3]), (LATER, [0, 1, 2, 4])]
    first, other = video(0, events), video(1, events)
    shown = [Shown(first, EVENT, True), Shown(first, LATER, False)]
    before, after = (
        LikenessMatcher.fit(shown[:n], [first, other], None).likeness(other) for n in (1, 2)
    )
    assert after[205] < 10 < 20 < before[205]
    assert after[45] > 70


def test_channels_are_matched_by_name_and_gaps_get_no_likeness():
    values = np.random.default_rng(0).normal(size=(FRAMES, 8))
    values[slice(*EVENT), :2] += 5
    names = tuple("abcdefgh")
    own = Measured(recording(0), {"rhythm": Block(values, names)})
    matcher = LikenessMatcher.fit([Shown(own, EVENT, True)], [own], None)
    turned = values[:, ::-1].copy()
    turned[100:150] = np.nan
    curve = matcher.likeness(Measured(recording(1), {"rhythm": Block(turned, names[::-1])}))
    assert curve[:90] == pytest.approx(matcher.likeness(own)[:90], abs=0.01)
    assert np.isnan(curve[110:140]).all()
    assert matcher.likeness(video(2)) is None


def test_matches_are_spread_over_patients_and_leave_out_the_examples():
    often = [(Span(start, start + 10), [0, 1, 2]) for start in range(10, 290, 20)]
    dev = [video(n, often, "busy") for n in range(4)]
    dev += [video(n, [(EVENT, [0, 1, 2])], f"p{n}") for n in range(4, 7)]
    dev += [video(n) for n in range(7, 20)]
    examples = ExampleSet((PickedExample.of(dev[0].recording, often[0][0]),))
    matcher = authoring.fit(examples, {each.recording.identity: each for each in dev})
    matches = authoring.search(matcher, examples, dev, 7).matches
    assert {"p4", "p5", "p6"} <= {each.recording.group for each in matches}
    assert len({each.recording for each in matches}) >= 6
    assert all(each.span.start > 100 for each in matches if each.recording is dev[0].recording)


def test_a_stored_matcher_reads_back_and_a_damaged_one_says_what_is_missing(tmp_path):
    one, path = video(0, [(EVENT, [0])]), tmp_path / "matcher.npz"
    matcher = LikenessMatcher.fit([Shown(one, EVENT, True)], [one], TOP_LEFT)
    StoredMatcher("stamp", matcher).write(path)
    assert np.array_equal(StoredMatcher.read(path).matcher.likeness(one), matcher.likeness(one))
    path.write_bytes(path.read_bytes()[:500])
    assert "Copy that folder" in StoredMatcher.read(path).problem
