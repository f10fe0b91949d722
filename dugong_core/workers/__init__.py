"""Running one function over many items in other processes: on this machine's cores, or on Dask."""

from dugong_core.workers.task import Limits, TaskFailure
from dugong_core.workers.tasks import run_tasks

__all__ = ["Limits", "TaskFailure", "run_tasks"]
