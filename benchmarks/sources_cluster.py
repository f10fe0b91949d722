"""A Dask scheduler and its workers as separate processes on loopback, started as a user would."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_PATIENCE_SECONDS = 120


class Cluster(NamedTuple):
    address: str
    workers: list[subprocess.Popen[bytes]]


@contextmanager
def local_cluster(folder: Path, workers: int) -> Iterator[Cluster]:
    """Each worker has one thread, and no nanny to restart it."""
    from distributed import Client

    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", str(file)]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(folder)]
    commands = [["scheduler", "--port", "0"], *[worker] * workers]
    with (folder / "log.txt").open("wb") as log:
        processes = [
            subprocess.Popen([sys.executable, "-m", "dask", *command, *common], stderr=log)
            for command in commands
        ]
    try:
        with Client(scheduler_file=file, timeout=_PATIENCE_SECONDS, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=_PATIENCE_SECONDS)
            address = client.scheduler.address
        yield Cluster(address, processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()
