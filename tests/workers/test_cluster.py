"""On a real scheduler with two worker processes, all on loopback."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sources_cluster import local_cluster
from dugong_core.errors import DugongError
from dugong_core.features import measure
from dugong_core.features.store import FeatureStore
from dugong_core.progress import Cancelled
from dugong_core.recordings import probe_file, read_frames
from dugong_core.workers import run_tasks
from tests.clips import Clip, clip_recording
from tests.engine.conftest import Bench
from tests.workers import jobs

SOURCES = """
import time

@frame_source
def bright(frame):
    return signals.brightness(frame) > 70 + frame.metadata["number"] / 4

@recording_source
def logged(recording):
    time.sleep(0.02)
    with open("log.txt", "a") as log:
        log.write(recording.name + " ")
    return recording.metadata["number"] % 2
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as started:
        yield started


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path).write(SOURCES)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    clip = clip_recording(tmp_path_factory.mktemp("clips") / "clip.mp4", frames=20)
    return tuple(replace(clip, name=f"{n}.mp4", metadata={"number": n}) for n in range(40))


def test_failures_are_reported_and_cost_the_cluster_no_worker(cluster):
    items = [*range(50), "refuse", "crash", *range(50)]
    found = dict(run_tasks(jobs.square, items, step="", scheduler=cluster.address))
    assert [found[n] for n in range(52, 102)] == [n * n for n in range(50)]
    assert (len(found), found[50].cause, found[51].cause) == (102, "error", "crash")
    assert [worker.poll() for worker in cluster.workers] == [None, None]


def test_an_interrupted_run_resumes_without_redoing_finished_recordings(cluster, bench, recordings):
    def interrupt(step, done, total):
        if done >= 10:
            raise Cancelled

    with pytest.raises(Cancelled):
        bench.run(recordings, progress=interrupt, scheduler=cluster.address)
    finished = set(recordings) - set(bench.restart().state(recordings).stale)
    assert len(finished) == 10
    assert bench.votes(recordings, scheduler=cluster.address).names == ("bright", "logged")
    log = (bench.folder / "log.txt").read_text().split()
    assert [log.count(recording.name) for recording in finished] == [1] * 10


def test_a_crashing_source_is_located(cluster, bench, recordings):
    bench.write(
        "import os\n@frame_source\ndef bad(frame): return frame.index == 3 and os._exit(1)",
        "bad.py",
    )
    [failure] = bench.run(recordings[:4], scheduler=cluster.address).failures
    assert (failure.source, failure.frame) == ("bad", 3)


def test_the_same_votes_as_locally_also_when_a_worker_is_killed(cluster, bench, recordings):
    def kill_one(step, done, total):
        if done >= 10:
            cluster.workers[0].kill()

    whole = bench.votes(recordings, scheduler=cluster.address)
    bench.restart(cache="killed")
    killed = bench.votes(recordings, scheduler=cluster.address, progress=kill_one)
    local = bench.restart(cache="local").votes(recordings)
    assert cluster.workers[0].wait(10) != 0
    assert set(np.unique(local.rows)) == {0, 1}
    assert np.array_equal(whole.on_frames(), local.on_frames())
    assert np.array_equal(killed.on_frames(), local.on_frames())


def test_one_long_video_is_shared_out_and_gives_what_one_pass_gives(cluster, bench, tmp_path):
    clip = Clip(options={"preset": "ultrafast"}, frames=6100, size=(48, 16))
    [video] = probe_file(clip.write(tmp_path / "long.mp4"))
    bench.write("@frame_source\ndef jumps(frame): return signals.motion(frame) > 25")
    store, reports = FeatureStore(tmp_path / "cache"), set()
    rows = bench.rows(
        [video], scheduler=cluster.address, features=store, progress=lambda *r: reports.add(r[1:])
    )
    assert any(0 < done < total == video.frames for done, total in reports)
    grays = np.array([picture.gray for picture in read_frames(video)], np.int16)
    motion = np.abs(np.diff(grays, axis=0, prepend=grays[:1])).mean(axis=(1, 2))
    assert rows["jumps"] == (motion > 25).tolist()
    np.testing.assert_equal(store.read([video], None), [measure(video)])


def test_an_address_that_is_none():
    with pytest.raises(DugongError, match="No Dask scheduler answers at nonsense://x"):
        list(run_tasks(abs, [1], step="", scheduler="nonsense://x"))


def test_a_cluster_with_no_workers_says_what_it_waits_for(tmp_path):
    def cancel_the_wait(step, done, total):
        if "first worker" in step:
            raise Cancelled

    with local_cluster(tmp_path, workers=0) as empty, pytest.raises(Cancelled):
        list(run_tasks(abs, [1], step="", progress=cancel_the_wait, scheduler=empty.address))


def test_features_come_back_from_the_cluster(cluster, recordings, tmp_path, monkeypatch):
    monkeypatch.delattr("dugong_core.workers.local._Run")
    store = FeatureStore(tmp_path)
    store.run(recordings[:1], None, scheduler=cluster.address)
    [blocks] = store.read(recordings[:1], None)
    np.testing.assert_array_equal(blocks["look"].values, measure(recordings[0])["look"].values)
