import os
import sys
import threading
import time
from dataclasses import replace

import pytest

from dugong_core.progress import Cancelled
from dugong_core.workers import Limits

FAULTS = {
    "raises": ("1 / 0", "ZeroDivisionError"),
    "exits": ("__import__('sys').exit()", "exit()"),
    "waits for typing": ("input()", "EOFError"),
    "loops": ("while True: str(1)", "without an answer"),
    "loops in C": ("__import__('re').match('(a*)*b', 'a' * 99)", "without an answer"),
    "eats memory": ("[np.ones(2**20) for _ in range(150)], __import__('time').sleep(60)", "memory"),
    "crashes": ("__import__('ctypes').string_at(0)", "crashed its worker"),
}
GOOD = "@frame_source\ndef good(frame): return frame.gray.mean() > 0"


def limits(fault):
    return Limits(seconds=1.5 if fault.startswith("loops") else 60, memory=600 * 2**20)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_source_is_located_and_the_others_go_on(bench, clips, fault):
    statement, message = FAULTS[fault]
    # Under a short time limit nothing is decoded, since a busy machine is slow to load a decoder.
    work = "True" if fault.startswith("loops") else "frame.gray.any()"
    bench.write(f"@frame_source\ndef good(frame): return {work}", "good.py").write(f"""
        @frame_source
        def bad(frame):
            if {work} and (frame.recording.name, frame.index) == ("b.mp4", 4):
                {statement}
        """)
    assert len(bench.names) == 2
    state = bench.restart(limits(fault)).run(clips)
    [failure] = state.failures
    assert (failure.source, failure.file) == ("bad", "rules.py")
    assert (failure.recording, failure.frame, failure.others) == ("b.mp4", 4, 0)
    assert failure.line == 5 or sys.platform == "win32"
    assert message in failure.message
    assert state.stale == ()
    assert bench.runner.votes(clips, bench.names).on_frames().tolist() == [[1]] * 30


@pytest.mark.parametrize("fault", ["raises", "exits", "loops", "crashes"])
def test_a_bad_file_is_located_and_the_others_load(bench, fault):
    statement, message = FAULTS[fault]
    assert bench.write(GOOD, "good.py").names == ["good"]
    definitions = bench.write(f"\nx = 1\n{statement}").restart(limits(fault)).runner.definitions()
    [error] = definitions.errors
    assert str(error).startswith("rules.py, line 3: ") or sys.platform == "win32"
    assert message in error.message
    assert [source.name for source in definitions.sources] == ["good"]
    assert bench.write("x = 1").runner.definitions().errors == ()


@pytest.mark.parametrize("statement", ["1 / 0", "__import__('os')._exit(3)"])
def test_a_bad_signal_fails_its_sources_even_if_they_hide_errors(bench, clips, statement):
    bench.write(f"""
        @signal
        def shaky(frame):
            return {statement} if frame.index == 2 else 0

        @window_source(frames=5)
        def hides(window):
            try:
                return shaky(window).max() > 0
            except:
                return None
        """).write(GOOD, "good.py")
    [failure] = bench.run(clips).failures
    assert (failure.source, failure.frame) == ("hides", 2)
    assert bench.runner.votes(clips, bench.names).names == ("good",)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_slow_reading_is_not_taken_for_an_endless_loop(bench, file_recording):
    note = file_recording("note.txt", text := "No fall was seen.")
    (path := note.paths[0]).unlink()
    os.mkfifo(path)

    def answer_slowly():
        with path.open("w") as pipe:  # This waits until the worker reads.
            time.sleep(2.5)
            pipe.write(text)

    assert bench.write("@frame_source\ndef it(frame): return frame.text == 'fall'").names
    threading.Thread(target=answer_slowly, daemon=True).start()
    assert bench.restart(limits("loops")).rows([note]) == {"it": [0, 1, 0, 0, 0]}


def test_a_worker_that_is_lost_once_costs_nothing(bench, clips):
    rows = bench.write("""
        import os

        @frame_source
        def unlucky(frame):
            try:
                os.mkdir("once")
            except FileExistsError:
                return True
            os._exit(9)
        """).rows(clips)
    assert rows == {"unlucky": [1] * 30}


def test_a_missing_recording_fails_only_sources_that_read_it_until_it_is_found(bench, clips):
    moved = (replace(clips[0], paths=(bench.folder / "gone.mp4",)), *clips[1:])
    bench.write(GOOD + "\n@frame_source\ndef late(frame): return frame.time > 1")
    [failure] = bench.run(moved).failures
    assert (failure.source, failure.recording) == ("good", "a.mp4")
    assert "no longer where it was" in failure.message
    assert (bench.state(clips).failures, bench.state(clips).stale) == ((), clips[:1])


def test_a_source_that_changes_its_own_input_is_an_error(bench, clips):
    bench.write("""
        import os

        @recording_source
        def restless(recording):
            os.mkdir(f"folder {len(os.listdir())}")
        """)
    [failure] = bench.run(clips[:1]).failures
    assert "changed while it ran" in failure.message


def test_a_draft_that_never_ends_can_be_cancelled(bench, clips):
    def cancel(step, done, total):
        if (bench.folder / "started").exists():
            raise Cancelled

    code = "@frame_source\ndef it(frame):\n    open('started', 'w')\n    while True: print(1)"
    with pytest.raises(Cancelled):
        bench.runner.try_draft("draft.py", bench.code(code), clips, cancel)
    assert bench.write(GOOD).rows(clips) == {"good": [1] * 30}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("@window_source\ndef it(window): pass", "Say how long a window is"),
        ("@window_source(seconds=2, frames=3)\ndef it(window): pass", "in one unit"),
        ("@span_source(claim='all')\ndef it(recording): pass", 'claim="most"'),
        ("@frame_source\n@signal\ndef it(frame): pass", "Keep one"),
        ("Region(10, 20, 200, 300)", "shares of the picture"),
        ("@span_source\ndef it(recording): yield True", "yield span, True"),
        ("@span_source\ndef it(recording): yield (0.5, 1.5), True", "recording.between"),
        ("@span_source\ndef it(recording): yield (4, 2), True", "stops before it starts"),
        ("@signal\ndef it(frame): return frame.gray", "one number"),
        ("@signal\ndef it(frame): return it(frame)", "its own answer"),
        ("@signal(whole_recording=True)\ndef it(recording): return [1]", "each of its 10 frames"),
        ("@frame_source\ndef it(frame): frame.previous.gray", "None on the first frame"),
        ("@frame_source\ndef it(frame): signals.motion(frame, seconds=2)", "are region"),
        ("@recording_source\ndef it(r): return 1 if signals.motion(r) > 2 else 0", "is an array"),
    ],
)
def test_common_mistakes_are_explained(bench, clips, code, message):
    [failure] = bench.runner.try_draft("draft.py", bench.code(code), clips[:1]).failures
    assert message in failure.message
    assert failure.line in (2, 3)
