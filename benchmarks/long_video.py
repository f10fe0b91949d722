"""What adding and running rules on long 1080p video cost, as ratios to decoding it.

python -m benchmarks.long_video [--seconds 240 2400] [--videos FOLDER]

Bare decoding is PyAV on all cores, with nothing done to the pictures. The video repeats one loop,
so past 4 minutes that is scaled up, and rules that decode the original are left out. Each length
has a new project and new workers, whose start is counted. Memory is the peak resident size of this
process and its workers together. benchmarks/playback.py times the first picture and seeks.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av

from benchmarks.scale import Cost, watching
from benchmarks.theatre_video import theatre_video
from dugong_core import Project
from dugong_core.project import cache
from dugong_core.sources.rules import Measure, SignalRule, Thresholds, to_python
from dugong_core.workers.local import cores, stop_idle_workers

BARE = "bare decoding"
LONGEST_DECODED = 240  # Seconds.
RULES = {
    "first rule, with features: brightness": Measure("brightness"),
    "later rule: motion": Measure("motion"),
    "later rule: share of colour": Measure("colour_share"),
    "later rule: speed of movement": Measure("movement_speed"),
}
RULES_ON_THE_ORIGINAL = {
    "later rule: sharpness in a quarter": Measure("sharpness", (0.25, 0.25, 0.75, 0.75)),
    "later rule: brightness in a 100th": Measure("brightness", (0.6, 0.4, 0.7, 0.5)),
}


def decode(path: Path, seconds: float) -> None:
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        for frame in container.decode(video=0):
            if frame.time >= seconds:
                break


def add(project: Project, path: Path) -> None:
    if problems := project.add(path).problems:
        raise SystemExit(str(problems[0]))


def run_rule(project: Project, name: str, measure: Measure) -> None:
    """Save one more rule, and wait for its votes."""
    rule = SignalRule(name, measure, Thresholds(1, 0))
    project.source_files.save(f"{name}.py", to_python(rule), None)
    project.run()
    project.votes()


def measured(path: Path, seconds: int, folder: Path) -> tuple[dict[str, Cost], float]:
    """Print and return each step's cost, and the cache's size over the video's."""
    stop_idle_workers()
    with watching(os.getpid()) as bare:
        decode(path, LONGEST_DECODED)
    times = max(1, seconds / LONGEST_DECODED)
    costs = {BARE: Cost(bare.seconds * times, bare.megabytes, bare.processor_seconds * times)}
    shutil.rmtree(folder, ignore_errors=True)
    project = Project.create(folder)
    steps: dict[str, Callable[[], None]] = {"add": partial(add, project, path)}
    rules = RULES if seconds > LONGEST_DECODED else RULES | RULES_ON_THE_ORIGINAL
    for number, (title, measure) in enumerate(rules.items()):
        steps[title] = partial(run_rule, project, f"rule_{number}", measure)
    print(f"| {BARE} | {costs[BARE].seconds:.1f} | 1 | 1 | {bare.megabytes:,.0f} |", flush=True)
    for title, step in steps.items():
        with watching(os.getpid()) as cost:
            step()
        costs[title] = cost
        clock = cost.seconds / costs[BARE].seconds
        processor = cost.processor_seconds / costs[BARE].processor_seconds
        cells = f"{cost.seconds:.1f} | {clock:.3f} | {processor:.3f} | {cost.megabytes:,.0f}"
        print(f"| {title} | {cells} |", flush=True)
    return costs, cache.size(project.cache) / path.stat().st_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", nargs="+", type=int, default=(240, 2400))
    parser.add_argument("--videos", type=Path, help="where to keep the videos, 1 MB a second")
    arguments = parser.parse_args()
    by_length = {}
    with tempfile.TemporaryDirectory() as folder:
        for seconds in sorted(arguments.seconds):
            path = theatre_video(arguments.videos or Path(folder), seconds)
            print(f"\n## {seconds:,} s of 1080p, on {cores()} cores\n")
            print("| step | seconds | over bare decoding | in processor time | peak MB |")
            print("| --- " * 5 + "|")
            by_length[seconds], share = measured(path, seconds, path.with_name(f"rules {seconds}"))
            print(f"\nThe cache is {share:.2f} times the video's size.")
    if len(by_length) > 1:
        short, long = min(by_length), max(by_length)
        print(f"\n## {long / short:g} times the length\n\n| step | processor time |\n| --- | --- |")
        for title, cost in by_length[long].items():
            growth = cost.processor_seconds / by_length[short][title].processor_seconds
            print(f"| {title} | {growth:.1f} |")


if __name__ == "__main__":
    main()
