"""Time and memory for one long sensor recording, and for one ten times as long.

python -m benchmarks.long_traces [--files csv edf "wide edf"] [--share 1] [--until STEP]

Each step is a command of its own. Time is the processor's, and memory is the peak resident size,
both of the command and all its workers together. `--share 0.1` makes every file a tenth as long.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import edfio
import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from benchmarks.scale import Cost, watching
from dugong_core import Project
from dugong_core.project import cache
from tests.browser.driver import DUGONG


class Kind(NamedTuple):
    suffix: str
    hours: int
    rate: int
    channels: int


KINDS = {
    "csv": Kind(".csv", 240, 100, 3),
    "edf": Kind(".edf", 80, 256, 8),
    "wide edf": Kind(".edf", 8, 256, 128),
}
PART_SECONDS = 360
SOURCES = """from dugong_core import frame_source, window_source
from dugong_core.sources import signals

@frame_source
def lively(frame):
    return signals.energy(frame, "c0") > 20_000

@frame_source
def tremor(frame):
    return signals.band_power_ratio(frame, "c1") > 5

@window_source(seconds=2, claim="most")
def swings(window):
    return window.samples("c2").std() > 140
"""
REVIEW = """import sys
from dugong_core import Project
from dugong_core.web.timeline import channel_lanes
(trace,) = Project.open(sys.argv[1]).recordings
for start, stop in ((0, trace.frames), (trace.frames // 2, trace.frames // 2 + 240)):
    channel_lanes(trace, start, stop, {})
"""


def parts(kind: Kind, hours: float) -> Iterator[NDArray[np.int16]]:
    """Yield noise with a minute of tremor in every six, (samples, channels)."""
    random, times = np.random.default_rng(0), np.arange(PART_SECONDS * kind.rate) / kind.rate
    tremor = 300 * np.sin(2 * np.pi * 5 * times) * (times < 60)
    noise = 100 * random.standard_normal((len(times), kind.channels), np.float32)
    values = (noise + tremor[:, None]).astype(np.int16)
    for _ in range(round(hours * 3600 / PART_SECONDS)):
        yield np.roll(values, random.integers(len(values)), axis=0)


def write_csv(path: Path, kind: Kind, hours: float) -> None:
    names = ["time_ms", *(f"c{number}" for number in range(kind.channels))]
    with pyarrow.csv.CSVWriter(path, pa.schema(dict.fromkeys(names, pa.int64()))) as writer:
        for number, values in enumerate(parts(kind, hours)):
            rows = number * len(values) + np.arange(len(values))
            writer.write(pa.table([rows * 1000 // kind.rate, *values.T.astype(np.int64)], names))


def write_edf(path: Path, kind: Kind, hours: float) -> None:
    signals = [
        edfio.EdfSignal(
            np.zeros(kind.rate), kind.rate, label=f"c{number}", physical_range=(-32768, 32767)
        )
        for number in range(kind.channels)
    ]
    header = bytearray(edfio.Edf(signals).to_bytes()[: 256 * (kind.channels + 1)])
    header[236:244] = b"%-8d" % -1  # The number of records, as a running recorder leaves it.
    with path.open("wb") as file:
        file.write(header)
        for values in parts(kind, hours):
            file.write(values.reshape(-1, kind.rate, kind.channels).transpose(0, 2, 1).tobytes())


def cost_of(*words: object) -> Cost:
    before = os.times()
    process = subprocess.Popen([*map(str, words)], stdout=subprocess.DEVNULL)
    with watching(process.pid) as cost:
        if process.wait():
            raise SystemExit(f"This failed: {words}")
    return Cost(sum(os.times()[2:4]) - sum(before[2:4]), cost.megabytes)


def costs(folder: Path, kind: Kind, hours: float, until: str | None) -> dict[str, Cost]:
    file, project, model = folder / f"trace{kind.suffix}", folder / "project", folder / "model"
    (write_csv if kind.suffix == ".csv" else write_edf)(file, kind, hours)
    Project.create(project)
    (project / "sources" / "rules.py").write_text(SOURCES, encoding="utf-8")
    label = (*DUGONG, "label", project, "--out", folder / "labels")
    steps = {
        "add": (*DUGONG, "add", project, file),
        "trace": (sys.executable, "-c", REVIEW, project),
        "label": label,
        "label again": label,
        "train": (*DUGONG, "train", project, "--out", model, "--passes", 1),
        "predict": (*DUGONG, "predict", model, file, "--out", folder / "predicted"),
    }
    found = {}
    for name, words in steps.items():
        found[name] = cost_of(*words)
        share = cache.size(project / "cache") / file.stat().st_size
        print(f"{hours:g} h, {name}: {found[name]}, cache {share:.2f}", file=sys.stderr, flush=True)
        if name == until:
            break
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--share", type=float, default=1.0, help="of the full lengths")
    parser.add_argument("--until", help="the last step to run")
    arguments = parser.parse_args()
    for name in arguments.files:
        kind, both = KINDS[name], []
        lengths = kind.hours * arguments.share / 10, kind.hours * arguments.share
        for hours in lengths:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["DUGONG_HOME"] = str(Path(scratch) / "home")
                both.append(costs(Path(scratch), kind, hours, arguments.until))
        heads = " | ".join(f"{hours:g} h: seconds | MB" for hours in lengths)
        print(f"\n| {name}, {kind.channels} channels at {kind.rate} Hz | {heads} | growth |")
        print("| --- | ---: | ---: | ---: | ---: | ---: |")
        for step, (short, long) in ((step, (each[step] for each in both)) for step in both[0]):
            cells = " | ".join(f"{c.seconds:.1f} | {c.megabytes:,.0f}" for c in (short, long))
            print(f"| {step} | {cells} | {long.seconds / short.seconds:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
