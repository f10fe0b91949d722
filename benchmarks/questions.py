"""What a first pass costs with three questions, beside one, in processor time.

Each round starts `dugong label` on an empty cache, and counts the time of that process and its
workers. Each question has one rule on a built-in signal, and every one is also timed alone.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from dugong_core import Project

RULES = {
    "bright": "signals.brightness(frame, Region(0.2, 0.3, 0.8, 0.9)) > 0.2",
    "moving": "signals.motion(frame, Region(0.2, 0.1, 0.8, 0.4)) > 0.02",
    "sharp": "signals.sharpness(frame, Region(0.2, 0.3, 0.8, 0.9)) > 0.01",
}
SOURCE = """
from dugong_core import frame_source
from dugong_core.sources import Region, signals

@frame_source(question="{0}")
def {0}(frame):
    return {1}
"""


def make_project(folder: Path, clips: list[Path], questions: list[str]) -> Project:
    project = Project.create(folder)
    for name in questions:
        project.define_question(name)
        (project.sources_folder / f"{name}.py").write_text(SOURCE.format(name, RULES[name]))
    project.add(clips)
    return project


def first_pass(project: Project) -> float:
    """Return the processor seconds from no cache to every question's tables."""
    shutil.rmtree(project.cache, ignore_errors=True)
    words = ["label", str(project.folder), "--out", str(project.folder / "out")]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "dugong_core.cli", *words], check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/figures.md")
    parser.add_argument("--every", type=int, default=4, help="take every so many clips")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    clips = sorted((arguments.data / "blues" / "videos").glob("*.mp4"))[:: arguments.every]
    cases = {**{name: [name] for name in RULES}, "all three": list(RULES)}
    with tempfile.TemporaryDirectory() as temporary:
        projects = {n: make_project(Path(temporary, n), clips, own) for n, own in cases.items()}
        rounds = [{n: first_pass(p) for n, p in projects.items()} for _ in range(arguments.rounds)]
        frames = sum(each.frames for each in projects["all three"].recordings)
    least = {name: min(times[name] for times in rounds) for name in cases}
    print(f"{len(clips)} clips, {frames:,} frames\n\n| questions | seconds |\n| --- | ---: |")
    for name, seconds in least.items():
        print(f"| {name} | {seconds:.1f} |")
    ratio = least["all three"] / mean(least[name] for name in RULES)
    print(f"\nThree questions take {ratio:.2f} times as long as one does on average.")


if __name__ == "__main__":
    main()
