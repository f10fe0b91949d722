"""Long and large videos, scaled down. The workers' tasks run in this process, to count frames."""

import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from dugong_core import recordings
from dugong_core.engine import dispatch, frame_buffer
from dugong_core.features import measure, sections, store, video, working_copy
from dugong_core.progress import Cancelled
from dugong_core.recordings import Span, probe_file, read_frames
from tests.clips import Clip, frame_number

FRAMES, SHARES = 150, 7
ON_COPY = """
@signal
def moves(frame): return signals.motion(frame)

@signal
def sharp(frame): return signals.sharpness(frame)

@signal(whole_recording=True)
def place(recording): return signals.movement_position(recording)

@signal
def red(frame): return signals.colour_share(frame, Region(0, 0.5, 0.5, 1), "red")

@frame_source
def jumps(frame): return moves(frame) > 20
"""
IN_PYTHON = """
seen = []

@signal
def change(frame):
    return (frame.values - frame.previous.values).mean() if frame.previous else None

@signal
def running(frame): return frame.gray[0, 0] + (running(frame.previous) / 2 if frame.index else 0)

@frame_source
def counts(frame):
    seen.append(frame.gray[0, 0])
    return len(seen) % 7 == 0

@frame_source
def hides(frame):
    try:
        return frame.gray.any() and change(frame.previous) > 0
    except:
        return False

@frame_source
def late_column(frame): return frame.gray.any() and frame.index > 99 and frame.metadata["age"] > 60

@window_source(seconds=0.5, step_seconds=0.3)
def ends(window): return 0.5 + (window[-1].values - window[0].values).mean() / 600

@frame_source
def uses_both(frame): return running(frame) > 200 + change(frame)
"""


class Rippling(Clip):
    """Its ripples cannot be copied exactly, as plain bars would be."""

    def _frame(self, number):
        frame = super()._frame(number)
        pixels = frame.to_ndarray()
        ripples = 30 + 30 * np.sin(np.arange(frame.width) / 9 + number / 3)
        pixels[frame.height // 2 :] += ripples.astype(np.uint8)[:, None] // 2
        return frame


def write(tmp_path_factory, size):
    clip = Rippling(options={"g": "10", "preset": "ultrafast", "bf": "2"}, frames=FRAMES, size=size)
    [recording] = probe_file(clip.write(tmp_path_factory.mktemp("long") / "a.mp4"))
    return replace(recording, metadata={"age": 70})


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write(tmp_path_factory, (576, 192))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return write(tmp_path_factory, (96, 64))


@pytest.fixture(autouse=True)
def decoded(monkeypatch):
    """The frames that were taken from the original. Tasks finish in reverse, as they may."""
    frames = []

    def counted(recording, start=0, stop=None):
        points = recordings.seek_points(recording)
        frames.extend(range(points[points <= start][-1], start))
        for index, picture in enumerate(read_frames(recording, start, stop), start):
            frames.append(index)
            yield picture

    def run_here(function, items, *, step, progress, sizes=None, **_):
        sizes = sizes or [1] * len(items)
        for index in reversed(range(len(items))):
            yield index, function(items[index])
            progress(step, sum(sizes[index:]), sum(sizes))

    for module in (frame_buffer, recordings):
        monkeypatch.setattr(module, "read_frames", counted)
    for module in (dispatch, store):
        monkeypatch.setattr(module, "run_tasks", run_here)
    monkeypatch.setattr(frame_buffer, "_BATCH_FRAMES", 1)
    monkeypatch.setattr(sections, "_MOST_FRAMES", 20)
    monkeypatch.setattr(video, "_CHUNK_ROWS", 16)
    monkeypatch.setattr(working_copy, "_MOST_PIXELS_UNCOPIED", 100_000)
    monkeypatch.setattr(working_copy, "_MOST_OF_ORIGINAL", 100)
    return frames


def tried(bench, code, recording):
    draft = bench.runner.try_draft("rules.py", bench.code(code), [recording])
    assert not draft.failures
    return draft


def everything(draft):
    """Each signal's and each source's numbers, bit for bit."""
    curves = {name: each["a.mp4"].tobytes() for name, each in draft.signals.items()}
    spans = [
        (s.start.tolist(), s.stop.tolist(), s.graded.tobytes()) for s in draft.votes.span_sources
    ]
    return curves, draft.votes.on_frames().tolist(), spans


def never_shared(monkeypatch):
    monkeypatch.setattr(dispatch.Dispatch, "_run_shares", lambda *_: None)


def test_the_original_is_decoded_once_and_later_signals_read_the_copy(bench, large, decoded):
    features = store.FeatureStore(bench.folder / "cache")
    bench.write("@frame_source\ndef lit(frame): return frame.gray.any()")
    bench.votes([large], features=features)
    assert len(decoded) == FRAMES + SHARES - 1  # Each share also reads the frame before it.
    tried(bench, ON_COPY, large)
    assert len(decoded) == FRAMES + SHARES - 1
    assert not features.lacks_frames(large)
    assert not list((bench.folder / "cache").rglob("*.thumbnails"))


def test_signals_do_not_depend_on_the_copy_or_the_split(bench, large, monkeypatch):
    expected, cache = everything(tried(bench, ON_COPY, large)), bench.folder / "cache"
    first, second, *_ = sorted(cache.rglob("*.copy"))
    first.unlink()
    second.write_bytes(second.read_bytes()[:-9])
    shutil.rmtree(cache / "sources")
    assert everything(tried(bench.restart(), ON_COPY, large)) == expected
    never_shared(monkeypatch)
    monkeypatch.setattr(working_copy, "_MOST_OF_ORIGINAL", 0)
    assert everything(tried(bench.restart(cache="other"), ON_COPY, large)) == expected
    assert not list((bench.folder / "other").rglob("*.copy"))


def test_the_copy_is_close_and_a_small_region_reads_the_original(bench, large):
    grays = np.array([picture.gray for picture in read_frames(large)], np.int16)
    change = np.abs(np.diff(grays, axis=0, prepend=grays[:1]))
    whole = bench.measure("signals.motion(recording)", large)
    np.testing.assert_allclose(whole, change.mean(axis=(1, 2)), rtol=0.03)
    assert (whole != change.mean(axis=(1, 2))).any()
    corner = bench.measure("signals.motion(recording, Region(0, 0, 0.25, 0.25))", large)
    assert corner.tolist() == change[:, :48, :144].mean(axis=(1, 2)).tolist()


@pytest.mark.parametrize(
    "how", [{"rotation": 90}, {"pixel_aspect": 2}, {"pixel_format": "yuv420p10le"}], ids=str
)
def test_the_copy_shows_the_same_upright_pictures(tmp_path, how):
    clip = Clip(options={"preset": "ultrafast"}, frames=4, size=(576, 192), **how)
    [recording] = probe_file(clip.write(tmp_path / "a.mp4"))
    copy = working_copy.CopiedSection(sections.Sections(recording, tmp_path), Span(0, 4))
    for index, picture in enumerate(read_frames(recording)):
        copy.see(index, picture)
        small = copy.picture(index)
        assert frame_number(small.gray) == index
        for place in ((-5, 5), (-5, -5)):
            np.testing.assert_allclose(small.pixels[place], picture.pixels[place], atol=4)


def test_python_gives_what_one_pass_in_order_gives(bench, small, monkeypatch):
    shared = everything(tried(bench, IN_PYTHON, small))
    sources = bench.write(IN_PYTHON).runner.definitions().sources
    assert [each.name for each in sources if each.reads_in_order] == ["counts"]
    bench.votes([small])
    assert bench.state([replace(small, metadata={"age": 50})]).stale
    never_shared(monkeypatch)
    assert everything(tried(bench.restart(cache="other"), IN_PYTHON, small)) == shared


@pytest.mark.parametrize("can_seek", [True, False])
def test_features_are_those_of_one_pass(tmp_path, small, can_seek):
    recording = small if can_seek else replace(small, index=b"")
    features = store.FeatureStore(tmp_path)
    features.run([recording], None)
    [blocks], expected = features.read([recording], None), measure(recording)
    assert {name: block.values.tobytes() for name, block in blocks.items()} == {
        name: block.values.tobytes() for name, block in expected.items()
    }


def test_progress_counts_frames_and_a_stopped_run_goes_on_where_it_was(bench, small, decoded):
    reports = []

    def stop_halfway(step, done, total):
        reports.append((done, total))
        if done > FRAMES / 2:
            raise Cancelled

    bench.write("@frame_source\ndef odd(frame): return frame.gray[0, 0] > 127")
    with suppress(Cancelled):
        bench.run([small], progress=stop_halfway)
    assert reports[-1] == (FRAMES - 61, FRAMES)
    assert bench.restart().rows([small]) == {"odd": [0, 1] * (FRAMES // 2)}
    assert len(decoded) == FRAMES + SHARES - 1


def test_a_fault_is_located_without_reading_the_rest(bench, small, decoded):
    bench.write("@frame_source\ndef bad(frame): return frame.gray.nothing")
    [failure] = bench.run([small]).failures
    assert (failure.line, failure.frame) == (3, 0)
    assert len(decoded) < 10


@pytest.mark.parametrize(
    ("can_seek", "code", "passes"),
    [
        (True, "[w[-1].gray is w[0].gray for w in (r[n : n + 25] for n in range(0, 150, 25))]", 2),
        (False, "[w[-1].gray is w[0].gray for w in (r[n : n + 25] for n in range(0, 150, 25))]", 2),
        (True, "[frame.gray.any() for frame in r[::-1]]", 4),
    ],
)
def test_going_back_takes_linear_time(bench, small, decoded, monkeypatch, can_seek, code, passes):
    monkeypatch.setattr(frame_buffer, "_MOST_BYTES", 0)
    recording = small if can_seek else replace(small, index=b"")
    tried(bench, f"@recording_source\ndef it(r): {code}", recording)
    assert len(decoded) <= passes * FRAMES


def test_a_first_look_reads_only_its_frames_and_the_rest_is_added_to_it(bench, large, decoded):
    first = bench.runner.first_look("rules.py", bench.code(ON_COPY), large, 70)
    assert first.within == (61, 101)
    assert sorted(set(decoded)) == list(range(60, 101))
    whole = tried(bench, ON_COPY, large)
    assert len(decoded) == FRAMES + SHARES - 1
    assert bench.runner.first_look("rules.py", bench.code(ON_COPY), large, 70) is None
    expected = np.full(FRAMES, np.nan)
    expected[61:101] = whole.signals["moves"]["a.mp4"][61:101]
    np.testing.assert_array_equal(first.signals["moves"]["a.mp4"], expected)
    assert np.flatnonzero(first.votes.on_frames() >= 0).tolist() == list(range(61, 101))


def test_state_in_an_unknown_library_keeps_a_function_in_order(bench):
    bench.write("""
        import math, pytest

        @frame_source
        def imports(frame):
            import lab_tracker
            return lab_tracker.step(frame.gray)

        @frame_source
        def installed(frame): return pytest.step(frame.gray)

        @frame_source
        def known(frame):
            from scipy import ndimage
            return math.sqrt(np.mean(ndimage.sobel(frame.gray))) > 1
    """)
    sources = bench.runner.definitions().sources
    assert [each.name for each in sources if each.reads_in_order] == ["imports", "installed"]


def test_a_video_that_learns_to_seek_is_treated_as_with_no_cache(bench, large):
    """As when a recording of an older project is removed and added again."""
    tried(bench, ON_COPY, replace(large, index=b""))
    assert len(sections.Sections(large, bench.folder / "cache").shares) == SHARES
    again = everything(tried(bench, ON_COPY, large))
    assert everything(tried(bench.restart(cache="other"), ON_COPY, large)) == again
