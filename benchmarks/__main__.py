"""Run every benchmark in turn: `python -m benchmarks --data FOLDER`."""

import argparse
import subprocess
import sys

WITH_DATA = (
    "label_model",
    "learner",
    "agreement",
    "intervals",
    "intervals",
    "votes",
    "results",
    "sources",
    "features",
    "examples",
    "signals",
    "working_copy",
    "no_code_rules",
    "questions",
    "grid",
    "end_model",
    "new_recordings",
    "steps",
    "paper_experiments",
)
GENERATED = (
    "formats",
    "long_video",
    "long_traces",
    "playback",
    "exports",
    "review",
    "scale",
    "kills",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="see docs/figures.md")
    parser.add_argument("--skip", nargs="+", default=(), choices=WITH_DATA + GENERATED)
    arguments = parser.parse_args()
    for name in (*GENERATED, *WITH_DATA):
        if name not in arguments.skip:
            print(f"\n# {name}\n", flush=True)
            data = ["--data", arguments.data] if name in WITH_DATA else []
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *data], check=True)


if __name__ == "__main__":
    main()
