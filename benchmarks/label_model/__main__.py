"""python -m benchmarks.label_model [--data FOLDER] [--only accuracy|forms|speed]

FOLDER holds votes/*.npz and simulated/*.npz. Without it only the timings run.
"""

import argparse
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.label_model import accuracy, speed
from benchmarks.label_model.accuracy import Table, print_table
from benchmarks.label_model.cases import read_cases


def tables(data: Path | None, only: str | None) -> Iterator[Table]:
    """Yield the tables that were asked for."""
    real = read_cases(data / "votes") if data else []
    if data and only in (None, "accuracy"):
        yield from accuracy.against_peers("Real votes", real)
        yield accuracy.wrong_priors(real)
        if simulated := read_cases(data / "simulated"):
            yield next(accuracy.against_peers("Simulated votes", simulated))
    if data and only in (None, "forms"):
        yield accuracy.harder_forms(real)
    if only in (None, "speed"):
        yield from speed.tables()


def main() -> None:
    """Print the tables as Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", choices=["accuracy", "forms", "speed"])
    arguments = parser.parse_args()
    if not (find_spec("snorkel") and find_spec("flyingsquid")):
        parser.error("the peers are missing: pip install -r benchmarks/requirements.txt")
    if arguments.data and not any(arguments.data.glob("votes/*.npz")):
        parser.error(f"{arguments.data} holds no votes/*.npz")
    for table in tables(arguments.data, arguments.only):
        print_table(table)


main()
