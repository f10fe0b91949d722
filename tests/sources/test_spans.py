import numpy as np
import pytest

from dugong_core.recordings import probe_file, write_video

FOUND = "[(1, 3), (4, 5), (9, 13)]"


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("spans.where(recording, recording.times % 1 < 0.3)", [(0, 2), (5, 7), (10, 12)]),
        ("spans.where(recording[3:6], [1, np.nan, 1])", [(3, 4), (5, 6)]),
        (f"spans.merge({FOUND}, gap_seconds=0.2)", [(1, 5), (9, 13)]),
        ("spans.merge([(4, 6), (0, 4), (1, 2), (7, 8)])", [(0, 6), (7, 8)]),
        (f"spans.dilate({FOUND}, seconds=0.2)", [(0, 6), (8, 13)]),
        (f"spans.at_least({FOUND}, seconds=0.4)", [(1, 3), (9, 13)]),
        (f"spans.intersect({FOUND}, [(2, 10)])", [(2, 3), (4, 5), (9, 10)]),
        (f"spans.outside(recording, {FOUND})", [(0, 1), (3, 4), (5, 9)]),
        (
            "spans.cycles(recording, [0, 9, 0, 1, 0, 9, 0, 0, 9, 0, 0, 9, 0])",
            [(1, 5), (5, 8), (8, 11)],
        ),
        ("spans.cycles(recording, np.zeros(13))", []),
        ("[recording.between(0.4, 1), recording[6].around(seconds=1)]", [(2, 5), (4, 9)]),
        ("[recording[0].around(frames=5), recording[12].around(0.6)]", [(0, 3), (11, 13)]),
    ],
)
def test_span_tools(bench, clips, call, expected):
    assert bench.evaluate(f"[tuple(w.span) for w in {call}]", clips[1]) == str(expected)


def test_shots_end_at_cuts(bench, tmp_path):
    levels = [30] * 4 + [200] * 3 + [100] * 2
    write_video(tmp_path / "cuts.mp4", (np.full((32, 32), v, np.uint8) for v in levels), 5)
    [recording] = probe_file(tmp_path / "cuts.mp4")
    assert (
        bench.evaluate("[len(shot) for shot in spans.shots(recording)]", recording) == "[4, 3, 2]"
    )
