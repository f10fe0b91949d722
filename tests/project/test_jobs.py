import threading

from dugong_core.errors import DugongError
from dugong_core.project.jobs import Jobs


def test_a_running_job_is_not_started_twice_and_can_be_cancelled():
    jobs, reported = Jobs(), threading.Event()

    def work(progress):
        while True:
            progress("Counting", 1, 2)
            reported.set()

    job = jobs.start("count", work)
    reported.wait()
    assert jobs.start("count", work) is job
    assert (job.step, job.done, job.total) == ("Counting", 1, 2)
    job.cancel()
    job.wait()
    assert job.state == "cancelled"


def test_a_job_keeps_its_result_or_its_error():
    def fail(progress):
        raise DugongError("clip.mp4 is empty.")

    jobs = Jobs()
    good, bad = jobs.start("good", lambda progress: 7), jobs.start("bad", fail)
    good.wait()
    bad.wait()
    assert (good.state, good.result) == ("done", 7)
    assert (bad.state, bad.error) == ("failed", "clip.mp4 is empty.")


def test_the_time_left_follows_the_pace_of_the_present_step(monkeypatch):
    now, left = [0.0], []
    monkeypatch.setattr("dugong_core.project.jobs.monotonic", lambda: now[0])
    jobs, started = Jobs(), threading.Event()

    def work(progress):
        started.wait()
        for now[0], step, done in [(0, "Reading", 0), (50, "Training", 0), (60, "Training", 25)]:
            progress(step, done, 100)
            left.append(job.seconds_left)

    job = jobs.start("train", work)
    started.set()
    job.wait()
    assert left == [None, None, 30]
