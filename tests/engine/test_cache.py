import random
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from dugong_core.progress import Cancelled
from dugong_core.recordings import CompanionFile
from tests.clips import clip_recording


def same(first, second):
    return (
        first.names == second.names
        and np.array_equal(first.on_frames(), second.on_frames())
        and np.array_equal(first.present, second.present)
    )


def stale(bench, recordings):
    """For each source with anything to compute, the first letters of those recordings."""
    states = {name: bench.runner.state(recordings, [name]).stale for name in bench.names}
    return {name: "".join(r.name[0] for r in some) for name, some in states.items() if some}


BYSTANDER = "\n@frame_source\ndef bystander(frame): return frame.index > 2\n"
RULE = "\n@frame_source\ndef it(frame): return "
EDITS = {
    "constant": "LIMIT = {}" + RULE + "frame.index > LIMIT",
    "helper": "def a(): return {}\ndef b(): return a()" + RULE + "frame.index > b()",
    "default": "def a(x, *, limit={}): return x > limit" + RULE + "a(frame.index)",
    "closure": "def make(n): return lambda x: x > n\na = make({})" + RULE + "a(frame.index)",
    "comprehension": "N = {}" + RULE + "any([frame.index > N for _ in 'x'])",
    "nested container": "A = dict(x=[({},)])" + RULE + "frame.index > A['x'][0][0]",
    "set": "A = set(['x', 'y', {}])" + RULE + "frame.index in A",
    "large array": "A = np.zeros(10**6); A[500_000] = {}" + RULE + "frame.index > A.max()",
    "class": "class A:\n    n = {}\n    @property\n    def m(self): return self.n"
    + RULE
    + "frame.index > A().m",
    "base class": "class A:\n    @staticmethod\n    def n(): return {}\nclass B(A): pass"
    + RULE
    + "frame.index > B.n()",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass A: n: int\na = A({})"
    + RULE
    + "frame.index > a.n",
    "named tuple": "import typing\nclass A(typing.NamedTuple): n: int = {}"
    + RULE
    + "frame.index > A().n",
    "enum": "import enum\nclass A(enum.Enum): N = {}" + RULE + "frame.index > A.N.value",
    "partial": "import functools, operator\na = functools.partial(operator.lt, {})"
    + RULE
    + "a(frame.index)",
    "wrapped partial": "import functools\ndef late(x, n): return x > n\n"
    + "a = functools.update_wrapper(functools.partial(late, n={}), late)"
    + RULE
    + "a(frame.index)",
    "wrapper": "import functools\nclass A:\n    def __call__(self, x): return x > self.n\n"
    + "a = functools.update_wrapper(A(), abs)\na.n = {}"
    + RULE
    + "a(frame.index)",
    "cached helper": "import functools\n@functools.cache\ndef a(): return {}"
    + RULE
    + "frame.index > a()",
    "pattern": "import re\nA = re.compile('{}')" + RULE + "bool(A.match(str(frame.index)))",
    "opaque object": "import cv2\nA = cv2.createCLAHE({})"
    + RULE
    + "frame.index > A.getClipLimit()",
    "signal's signal": "@signal\ndef a(frame): return {}\n@signal\ndef b(frame): return a(frame)"
    + RULE
    + "frame.index > b(frame)",
    "region": "R = Region(0, 0, {} / 12, 0.4)" + RULE + "signals.brightness(frame, R) > 60",
    "window": "@window_source(frames={})\ndef it(window): return window.start == 0",
}


@pytest.mark.parametrize("code", EDITS.values(), ids=EDITS)
def test_an_edit_recomputes_the_source_that_depends_on_it_and_no_other(bench, clips, code):
    before = bench.write(code.format(3) + BYSTANDER).rows(clips)
    assert stale(bench.write(code.format(3) + BYSTANDER, "rules.py").restart(), clips) == {}
    assert stale(bench.write(code.format(6) + BYSTANDER), clips) == {"it": "abc"}
    assert bench.rows(clips)["it"] != before["it"]
    assert stale(bench.write(code.format(3) + BYSTANDER), clips) == {}


@pytest.mark.parametrize(
    "code",
    [
        "from limits import LOW" + RULE + "frame.index > LOW",
        "import limits" + RULE + "frame.index > limits.LOW",
        "from . import limits" + RULE + "frame.index > getattr(limits, 'LOW')",
        "@frame_source\ndef it(frame):\n    from limits import LOW\n    return frame.index > LOW",
    ],
)
def test_a_file_beside_it(bench, clips, code):
    assert sum(bench.write("LOW = 3", "limits.py").write(code).rows(clips[:1])["it"]) == 6
    assert sum(bench.write("LOW = 6", "limits.py").rows(clips[:1])["it"]) == 3


def test_a_module_outside_the_sources_folder(bench, clips):
    module = bench.folder / f"lab_{bench.folder.name}.py"
    bench.write(
        f"import sys; sys.path.append({str(bench.folder)!r})\nimport {module.stem} as lab"
        + RULE
        + "lab.late(frame.index)"
    )
    for limit, yes in (("3", 6), ("6.0", 3)):
        module.write_text(f"def late(index): return index > {limit}")
        assert sum(bench.rows(clips[:1])["it"]) == yes


def test_comments_layout_docstrings_and_moving_change_nothing(bench, clips):
    bench.write("LOW, UNUSED = 3, 4" + RULE + "frame.index > LOW").run(clips)
    key = bench.state(clips).key
    (bench.folder / "sources" / "rules.py").unlink()
    bench.write(
        '''
        # Tidied up.
        LOW, UNUSED = 3, 5

        @frame_source
        def it(frame):
            """Now with a reason."""
            return frame.index > (
                LOW
            )
        ''',
        "moved.py",
    )
    assert (bench.state(clips).stale, bench.state(clips).key) == ((), key)


@pytest.mark.parametrize(
    "code",
    [
        "N = int(open('limit.txt').read())" + RULE + "frame.index > N",
        RULE + "frame.index > np.loadtxt('limit.txt')",
        "import functools\n@functools.cache\ndef n(): return int(open('limit.txt').read())"
        + RULE
        + "frame.index > n()",
        "import functools\n@functools.cache\ndef n(): return int(open('limit.txt').read())\nn()"
        + RULE
        + "frame.index > n()",
        "import glob" + RULE + "frame.index > (6 if glob.glob('6.flag') else 3)",
        "import cv2\nN = cv2.imread('limit.png').max()" + RULE + "frame.index > N",
        "import os" + RULE + "frame.index > (6 if os.path.exists('6.flag') else 3)",
        "import glob" + RULE + "frame.index > 3 * len(glob.glob('*.flag'))",
    ],
)
def test_a_file_that_it_reads(bench, clips, code):
    bench.write(code + BYSTANDER)
    for limit, yes in ((3, 18), (6, 9)):
        (bench.folder / "limit.txt").write_text(str(limit))
        (bench.folder / f"{limit}.flag").touch()
        cv2.imwrite(str(bench.folder / "limit.png"), np.full((2, 2), limit, np.uint8))
        assert stale(bench, clips)["it"] == "abc"
        assert sum(bench.rows(clips)["it"]) == yes
        assert stale(bench, clips) == {}
        bench.restart()


def test_what_it_writes_is_no_input(bench, clips):
    bench.write("""
        import os, pathlib, tempfile

        @recording_source
        def it(recording):
            if not os.path.exists("debug"):
                os.makedirs("debug", exist_ok=True)
            print(recording.name, file=open("debug/log.txt", "a"))
            with tempfile.TemporaryDirectory() as folder:
                pathlib.Path(folder, "note").write_text("x")
                return pathlib.Path(folder, "note").read_text() == "x"
        """).votes(clips)
    assert stale(bench, clips) == {}


def test_only_the_cells_side_files_and_recordings_that_were_used(bench, clips, tmp_path):
    bench.write(
        """
        @signal
        def age(frame): return frame.metadata["age"]

        @frame_source
        def old(frame): return age(frame) > 55

        @recording_source
        def report(recording): return "bicuspid" in recording.metadata["report"]

        @recording_source
        def spoken(recording): return bool(recording.text)
        """
    ).run(clips)
    a, b, c = clips
    key = bench.state(clips).key
    assert stale(bench, (replace(a, metadata=a.metadata | {"site": "x"}), b, c)) == {}
    assert stale(bench, (replace(a, metadata=a.metadata | {"age": 1}), b, c)) == {"old": "a"}
    assert stale(bench, (a, b, replace(c, metadata=c.metadata | {"report": "x"}))) == {
        "report": "c"
    }
    assert stale(bench, (a, replace(b, transcript=CompanionFile(tmp_path, "1")), c)) == {
        "spoken": "b"
    }
    assert stale(bench, (a, replace(b, checksum="new"), c)) == dict.fromkeys(bench.names, "b")
    assert bench.state((a, b)).key != key == bench.state(clips).key
    bench.classes = ("background", "renamed")
    assert stale(bench.restart(), clips) == dict.fromkeys(bench.names, "abc")


STATES = {
    "global": "n = 0\ndef count():\n    global n\n    n += 1\n    return n",
    "list": "seen = []\ndef count():\n    seen.append(0)\n    return len(seen)",
    "long list": "seen = [0] * 5000\ndef count():\n    seen[0] += 1\n    return seen[0]",
    "default": "def count(seen=[]):\n    seen.append(0)\n    return len(seen)",
    "attribute": "def count():\n    count.n = getattr(count, 'n', 0) + 1\n    return count.n",
    "class": "class A: n = 0\ndef count():\n    A.n += 1\n    return A.n",
    "iterator": "import itertools\nn = itertools.count(1)\ndef count(): return next(n)",
    "generator": "n = (i for i in range(1, 99))\ndef count(): return next(n)",
}


@pytest.mark.parametrize("state", STATES.values(), ids=STATES)
def test_state_reaches_neither_the_next_recording_nor_another_source(
    bench, clips, state, monkeypatch
):
    monkeypatch.setenv("DUGONG_WORKERS", "1")
    rule = "\n@frame_source\ndef {}(frame): return count() == frame.index + 1"
    rows = bench.write(state + rule.format("one") + rule.format("two")).rows(clips)
    assert rows == {"one": [1] * 30, "two": [1] * 30}


def test_an_unseeded_generator_in_a_signal_and_its_source(bench, clips):
    rows = bench.write("""
        rng, seen = np.random.default_rng(), []

        @signal
        def count(frame):
            seen.append(rng.choice(frame.gray.ravel()))
            return len(seen)

        @frame_source
        def it(frame): return count(frame) == frame.index + 1 and rng.random() < 1
        """).rows(clips)
    assert rows == {"it": [1] * 30}


MODEL = """
from helpers import *

@signal
def level(frame):
    return signals.brightness(frame, REGION) * {gain} + frame.metadata["age"]

@signal
def rise(frame):
    return level(frame) - level(frame.previous)

@frame_source
def high(frame):
    return above(level(frame))

@window_source(frames={frames})
def rising(window):
    return np.nanmax([0, *rise(window)]) > float(open("rise.txt").read())

history = []

@frame_source
def remembers(frame):
    history.append(frame.gray.mean())
    return history[-1] > np.mean(history[-{memory}:])

@recording_source
def report(recording):
    return text.mentions(recording.metadata["report"], "{word}")
"""
HELPERS = "REGION = Region(0, 0, {right}, 0.5)\ndef above(value): return value > {limit}"


@pytest.mark.parametrize("seed", range(2))
def test_cached_equals_fresh_after_random_edits(bench, clips, tmp_path, seed):
    choose = random.Random(seed).choice
    choices = {
        "gain": (1, 2),
        "frames": (2, 3, 5),
        "memory": (2, 4),
        "word": ("bicuspid", "normal"),
        "right": (0.1, 0.25, 0.5),
        "limit": (100, 150, 200),
        "rise": (5, 50),
        "age": (10, 90),
        "report": ("no bicuspid valve", "normal"),
        "clip": (clips[1], clip_recording(tmp_path / "b.mp4", 9, rate=5)),
    }
    now = {name: options[0] for name, options in choices.items()}
    keys, edited = {}, "rise"
    for step in range(20):
        if edited == "rise":
            (bench.folder / "rise.txt").write_text(str(now["rise"]))
        bench.write(MODEL.format(**now)).write(HELPERS.format(**now), "helpers.py")
        second = replace(now["clip"], metadata={"age": now["age"], "report": now["report"]})
        recordings = (clips[0], second, clips[2])
        cached, runner = bench.votes(recordings), bench.runner
        assert same(cached, keys.setdefault(bench.state(recordings).key, cached))
        assert same(cached, bench.restart(cache=f"fresh-{step}").votes(recordings))
        bench.runner = runner
        edited = choose(list(choices))
        now[edited] = choose([option for option in choices[edited] if option is not now[edited]])
    assert len(keys) > 8


def flip_votes(data):
    return data.replace(bytes([0, 0, 0, 1, 1, 1, 1]), bytes([1] * 7))


@pytest.mark.parametrize(
    "damage",
    [flip_votes, lambda data: data[: len(data) // 2], lambda data: b"junk" * 999, lambda _: b""],
    ids=["flipped", "cut short", "overwritten", "emptied"],
)
def test_a_damaged_cache_is_recomputed_and_then_mended(bench, clips, damage):
    votes = bench.write(RULE + "signals.brightness(frame) > 0 and frame.index > 2").votes(clips)
    for file in (bench.folder / "cache").rglob("*.sqlite"):
        file.write_bytes(damage(file.read_bytes()))
    assert stale(bench.restart(), clips) == {"it": "abc"}
    assert same(bench.votes(clips), votes)
    assert stale(bench.restart(), clips) == {}


def test_the_cache_may_be_deleted_or_unwritable(bench, clips):
    votes = bench.write(BYSTANDER).votes(clips)
    shutil.rmtree(bench.folder / "cache")
    assert stale(bench, clips) == {"bystander": "abc"}
    (bench.folder / "cache").write_text("A file where the folder should be.")
    assert same(bench.votes(clips), votes)


def test_a_cancelled_run_keeps_what_it_finished(bench, clips):
    def cancel(step, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        bench.write(BYSTANDER).run(clips, progress=cancel)
    assert len(bench.restart().state(clips).stale) == 2


def test_a_source_edited_during_a_run_is_run_again(bench, clips):
    def edit(step, done, total):
        bench.write(RULE + "False")

    assert bench.write(RULE + "True").rows(clips, progress=edit) == {"it": [0] * 30}


@pytest.mark.parametrize(
    "path",
    [
        "'models/limit.json'",
        "str(MODELS / 'limit.json')",
        "os.path.join('models', 'limit.json')",
        "f'{MODELS}/limit.json'",
        "str(Path(__file__).parent.parent / 'models' / 'limit.json')",
    ],
)
def test_a_file_that_a_library_opens_by_itself(bench, clips, path):
    (bench.folder / "models").mkdir()
    bench.write(
        "import os, cv2\nfrom pathlib import Path\nMODELS = Path('models')\n"
        f"N = (file := cv2.FileStorage({path}, 0)).getNode('n').real(){RULE}frame.index > N"
    )
    for limit, yes in (("3", 18), ("6", 9)):
        (bench.folder / "models" / "limit.json").write_text(f'{{"n": {limit}}}')
        assert sum(bench.rows(clips)["it"]) == yes


def test_two_processes_on_one_project(bench, clips):
    script = f"""
from dataclasses import replace
from pathlib import Path
from dugong_core.recordings import probe_file
from dugong_core.engine.runner import Runner
clip = probe_file(Path({str(clips[0].paths[0])!r}))[0]
runner = Runner("sources", "cache", {bench.classes})
state = runner.run([replace(clip, name=str(n)) for n in range(60)], ["it"])
assert not state.stale and not state.failures
"""
    recordings = tuple(replace(clips[0], name=str(n)) for n in range(60))
    bench.write(RULE + "signals.motion(frame) > 10")
    assert len(bench.state(recordings).stale) == 60
    both = [subprocess.Popen([sys.executable, "-c", script], cwd=bench.folder) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert bench.state(recordings).stale == ()
    assert same(bench.votes(recordings), bench.restart(cache="fresh").votes(recordings))
