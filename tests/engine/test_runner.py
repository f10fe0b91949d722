from dataclasses import replace

import numpy as np
import pytest

from dugong_core.recordings import probe_file
from tests.clips import AWKWARD

NUMBER = """
        from tests.clips import frame_number

        @signal
        def number(frame):
            return frame_number(frame.gray)
"""


def spans_of(votes, name):
    return list(zip(*(part.tolist() for part in votes.spans(name)), strict=True))


def test_each_resolution_votes_where_it_should(bench, clips):
    votes = bench.write(
        NUMBER
        + """
        @frame_source
        def odd(frame):
            return None if frame.index == 0 else number(frame) % 2 == 1

        @window_source(seconds=1, claim="most")
        def late(window):
            return number(window).min() >= 5

        @span_source
        def ends(recording):
            yield (0, 2), "finding"
            yield recording[-2:], False

        @recording_source
        def report(recording):
            return "bicuspid" in recording.metadata["report"]
        """
    ).votes(clips)
    assert votes.rows[0, :13].tolist() == [-1, 1, 0, 1, 0, 1, 0, 1, 0, 1, -1, 1, 0]
    assert spans_of(votes, "late") == [
        *((0, 5, 0), (5, 10, 1)),
        *((10, 15, 0), (15, 20, 1), (20, 23, 1)),
        *((23, 28, 0), (28, 30, 1)),
    ]
    assert spans_of(votes, "ends")[:4] == [(0, 2, 1), (8, 10, 0), (10, 12, 1), (21, 23, 0)]
    assert spans_of(votes, "report") == [(0, 10, 1), (10, 23, 0)]
    assert votes.present[:, votes.index("report")].tolist() == [True, True, False]
    assert [source.claim for source in votes.span_sources] == ["most", "any", "any"]
    assert bench.runner.signal("number", clips[1]).tolist() == list(range(13))


def test_definitions_say_what_and_where(bench):
    bench.write('''
        @signal
        def level(frame): return 1

        @window_source(frames=4, name="Two words")
        def rule(window):
            """Why it should work."""
        ''')
    definitions = bench.runner.definitions()
    [source], [signal] = definitions.sources, definitions.signals
    assert (source.name, source.resolution, source.line) == ("Two words", "window", 5)
    assert (source.doc, signal.name, signal.file) == ("Why it should work.", "level", "rules.py")
    assert bench.runner.definitions() is definitions


def test_a_file_as_a_windows_editor_saves_it(bench, clips):
    code = bench.code("@frame_source\ndef règle(frame):\n\treturn 'é' != 'e'\n")
    (bench.folder / "sources" / "Règle 1.py").write_text(code, "utf-8-sig", newline="\r\n")
    assert bench.rows(clips) == {"règle": [1] * 30}


def test_no_sources_and_no_recordings(bench, clips):
    assert bench.votes(clips).frames == 30
    bench.write("@frame_source\ndef a(frame): pass\n@recording_source\ndef b(recording): pass")
    assert bench.votes(()).names == ("a", "b")


@pytest.mark.parametrize("name", ["24fps.mp4", "29.97fps.mov", "50fps.mkv", "variable_rate.mp4"])
def test_a_window_in_seconds_follows_the_frames_own_times(bench, tmp_path, name):
    [recording] = probe_file(AWKWARD[name].write(tmp_path / name))
    votes = bench.write("@window_source(seconds=0.36)\ndef it(window): return True").votes(
        [recording]
    )
    start, stop, _ = votes.spans("it")
    assert (start[0], stop[-1]) == (0, recording.frames)
    assert start[1:].tolist() == stop[:-1].tolist()
    error = recording.times[start] - 0.36 * np.arange(len(start))
    assert np.abs(error).max() <= np.diff(recording.times).max() / 2 + 1e-6


def test_windows_with_a_step_overlap_and_tiny_ones_do_not(bench, clips):
    votes = bench.write("""
        @window_source(frames=4, step_frames=2)
        def sliding(window): return True

        @window_source(seconds=0.05)
        def tiny(window): return True
        """).votes(clips[2:])
    assert spans_of(votes, "sliding") == [(0, 4, 1), (2, 6, 1), (4, 7, 1)]
    assert spans_of(votes, "tiny") == [(i, i + 1, 1) for i in range(7)]


def test_any_function_may_look_at_any_frame_or_signal(bench, clips):
    rows = bench.write(
        NUMBER
        + """
        @signal
        def total(frame):
            return number(frame) + (total(frame.previous) if frame.previous else 0)

        @signal(whole_recording=True)
        def centred(recording):
            return number(recording) - number(recording).mean()

        @frame_source
        def goes_back(frame):
            first = frame.recording[0]
            return frame_number(first.pixels) == 0 and frame_number(frame.gray) == frame.index

        @frame_source
        def goes_ahead(frame):
            middle = (len(frame.recording) - 1) / 2
            return frame.gray.any() and centred(frame) == frame.index - middle

        @frame_source
        def adds_up(frame):
            return total(frame) == sum(range(frame.index + 1))

        @window_source(frames=5)
        def looks(window):
            return [frame_number(frame.gray) for frame in window] == list(range(*window.span))
        """
    ).rows(clips)
    assert rows == dict.fromkeys(["goes_back", "goes_ahead", "adds_up", "looks"], [1] * 30)


@pytest.mark.parametrize(
    ("answer", "vote"),
    [("np.nan", -1), ("np.True_", 1), ("np.int64(0)", 0), ("'finding'", 1), ("np.array(True)", 1)],
)
def test_answers_that_are_votes(bench, clips, answer, vote):
    bench.write(f"@frame_source\ndef it(frame): return {answer}")
    assert bench.rows(clips[:1]) == {"it": [vote] * 10}


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ("1.7", "1.7, which is not a vote"),
        ("-1", "-1, which could mean"),
        ("2", "2, which is not a vote"),
        ("frame.gray > 9", "6,144 values"),
        ("'Finding'", "'Finding', which is not a class"),
    ],
)
def test_answers_that_are_errors(bench, clips, answer, complaint):
    [failure] = bench.write(f"@frame_source\ndef it(frame): return {answer}").run(clips).failures
    assert str(failure).startswith(
        "Source 'it' (rules.py, line 2) failed on a.mp4, frame 0 (and on 2 more): It returned "
        + complaint
    )


def test_with_several_findings_true_is_ambiguous(bench, clips):
    bench.classes = ("wake", "light", "deep")
    bench.restart().write("""
        @frame_source
        def named(frame): return "deep" if frame.index else False

        @frame_source
        def vague(frame): return True
        """)
    assert [failure.source for failure in bench.run(clips).failures] == ["vague"]
    assert bench.runner.votes(clips, bench.names).rows[:, :2].tolist() == [[0, 2]]


def test_two_sources_with_one_name(bench):
    rule = "@frame_source\ndef it(frame): return True\n"
    errors = bench.write(rule * 2).write(rule, "z.py").runner.definitions().errors
    assert [(error.file, error.line) for error in errors] == [("rules.py", 4), ("z.py", 2)]
    assert "rules.py, line 2 has a source of the same name" in errors[0].message


@pytest.mark.parametrize(
    "shared", ["frame.pixels", "frame.gray", "signals.motion(frame.recording)"]
)
def test_what_is_shared_is_read_only(bench, clips, shared):
    [failure] = bench.write(f"@frame_source\ndef it(frame): {shared}[0] = 0").run(clips).failures
    assert ".copy()" in failure.message


def test_missing_input_is_absence_and_no_error(bench, clips, file_recording):
    recordings = (clips[0], clips[2], file_recording("note.txt", "No murmur was heard."))
    votes = bench.write("""
        @signal
        def length(frame): return len(frame.metadata["report"])

        @frame_source
        def through_a_signal(frame): return length(frame) > 3

        @frame_source
        def pixels(frame): return signals.brightness(frame) > 0

        @span_source
        def captions(recording):
            for cue in recording.transcript:
                yield cue.span, True

        @recording_source
        def optional(recording): return recording.metadata.get("report") and True

        @recording_source
        def with_default(recording): return recording.metadata.get("report", "") == "x"

        @window_source(frames=3)
        def sensor(window): return window.samples(0).max() > 1
        """).votes(recordings)
    assert dict(zip(votes.names, votes.present.T.astype(int).tolist(), strict=True)) == {
        "through_a_signal": [1, 0, 0],
        "pixels": [1, 1, 0],
        "captions": [0, 0, 0],
        "optional": [1, 0, 0],
        "with_default": [1, 1, 1],
        "sensor": [0, 0, 0],
    }


def test_a_column_that_no_recording_has_is_an_error_until_one_does(bench, clips):
    bench.write(
        "@recording_source\ndef it(recording):\n    return recording.metadata['Reprot'] > 1"
    )
    expected = (
        "Source 'it' (rules.py, line 4): No recording has a column 'Reprot'. Did you mean 'report'?"
    )
    assert [str(failure) for failure in bench.run(clips).failures] == [expected]
    assert [str(failure) for failure in bench.restart().state(clips).failures] == [expected]
    assert bench.runner.votes(clips, bench.names).names == ()
    file = bench.folder / "sources" / "rules.py"
    file.write_text("# One line further down.\n" + file.read_text())
    assert bench.state(clips).failures[0].line == 5
    mended = (replace(clips[0], metadata={"Reprot": 2}), *clips[1:])
    assert bench.votes(mended).present.ravel().tolist() == [True, False, False]


def test_a_draft_runs_unsaved_and_shows_what_it_printed(bench, clips):
    bench.write("LIMIT = 3", "limits.py")
    code = bench.code("""
        from limits import LIMIT
        print("loaded")

        @signal
        def unused(frame):
            if not frame.index: print(frame.recording.name)
            return frame.index

        @frame_source
        def late(frame): return frame.index > LIMIT and signals.brightness(frame) > 0

        @recording_source
        def report(recording): return recording.metadata["report"] == "x"

        @recording_source
        def typo(recording): return recording.metadata["raport"] == "x"
        """)
    for _ in range(2):
        draft = bench.runner.try_draft("new.py", code, clips[2:], among=clips)
        assert draft.printed == "loaded\nc.mp4\n"
        assert draft.votes.names == ("late", "report")
        assert draft.votes.rows.tolist() == [[0, 0, 0, 0, 1, 1, 1]]
        assert sorted(draft.signals) == ["brightness", "unused"]
        assert [failure.source for failure in draft.failures] == ["typo"]
    assert bench.names == []


def test_a_drafts_syntax_error_has_its_line(bench, clips):
    [failure] = bench.runner.try_draft("new.py", "x = 1\ndef f(:\n", clips).failures
    assert (failure.file, failure.line) == ("new.py", 2)


def test_measuring_signals_that_no_source_uses(bench, clips):
    bench.write(NUMBER)
    assert bench.runner.signal("number", clips[0]) is None
    for some in (clips[:1], clips):
        curves = bench.runner.measure(["number"], some)["number"]
        assert {name: len(curve) for name, curve in curves.items()} == {
            clip.name: clip.frames for clip in some
        }
    assert bench.runner.signal("number", clips[2]).tolist() == list(range(7))
