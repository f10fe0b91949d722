"""Tasks for the tests. Workers import this file, so it imports little."""

import os
import sys
import time

from dugong_core.errors import DugongError
from dugong_core.workers import child


def square(number):
    print("noise on standard output")
    if number == "refuse":
        raise DugongError("Not this one.")
    if number == "crash":
        os._exit(7)
    if number == "hang":
        child.mark[0], child.mark[1] = 5, 9
        while True:
            time.sleep(0.05)
    return number * number


def process(_):
    return os.getpid(), os.environ["OMP_NUM_THREADS"]


def hang_with_a_fork(path):
    if not os.fork():
        path.write_text(str(os.getpid()))
        time.sleep(60)
        os._exit(0)
    square("hang")


def has_imported(name):
    return name in sys.modules
