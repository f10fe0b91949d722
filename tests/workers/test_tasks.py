import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from dugong_core.progress import Cancelled
from dugong_core.workers import Limits, run_tasks
from dugong_core.workers.local import start_idle_workers, stop_idle_workers
from tests.workers import jobs


def results(function, items, **options):
    found = dict(run_tasks(function, items, step="Testing", **options))
    return [found[index] for index in range(len(items))]


def test_every_item_is_answered_and_progress_reaches_the_end():
    seen = []
    found = results(jobs.square, range(500), progress=lambda *report: seen.append(report))
    assert found == [number**2 for number in range(500)]
    assert (seen[0], seen[-1]) == (("Testing", 0, 500), ("Testing", 500, 500))


def test_a_failure_costs_only_its_own_item():
    items = [*range(200), "refuse", "crash", None, "hang", *range(200)]
    found = results(jobs.square, items, limits=Limits(seconds=0.3))
    refused, crashed, raised, hung = found[200:204]
    assert found[:200] == found[204:] == [number**2 for number in range(200)]
    assert (refused.cause, refused.message) == ("error", "Not this one.")
    assert (crashed.cause, crashed.message) == ("crash", "crashed its worker (exit code 7)")
    assert raised.message.startswith("TypeError")
    assert (hung.cause, hung.mark) == ("time", (5, 9))


def test_workers_have_one_thread_and_stay_warm():
    [(first, threads)] = results(jobs.process, [0])
    assert results(jobs.process, [0]) == [(first, "1")]
    assert first != os.getpid()
    assert threads == "1"


def test_cancelling_ends_a_busy_worker():
    stop_idle_workers()
    [(worker, _)] = results(jobs.process, [0])
    calls = iter(range(3))

    def cancel(*_):
        if next(calls, None) is None:
            raise Cancelled

    with pytest.raises(Cancelled):
        results(jobs.square, ["hang"], progress=cancel)
    assert not psutil.pid_exists(worker)


def test_several_threads_at_once():
    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(lambda n: results(jobs.square, [n] * 50), range(3)))
    assert found == [[n * n] * 50 for n in range(3)]


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from dugong_core.workers import run_tasks\n"
        "print(sorted(run_tasks(abs, [-1, -2], step='x')))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("[(0, 1), (1, 2)]\n", "")


def test_a_task_that_is_stopped_takes_its_own_processes_along(tmp_path):
    [failure] = results(jobs.hang_with_a_fork, [tmp_path / "pid"], limits=Limits(seconds=1))
    assert failure.cause == "time"
    with suppress(psutil.NoSuchProcess):
        fork = psutil.Process(int((tmp_path / "pid").read_text()))
        psutil.wait_procs([fork], timeout=1)
        assert fork.status() == psutil.STATUS_ZOMBIE


def test_workers_that_were_started_early_do_the_next_run():
    stop_idle_workers()
    start_idle_workers(["no_such_module", "colorsys"])
    assert results(jobs.has_imported, ["colorsys", "this"]) == [True, False]
