"""How fast labels are written, and how much memory an export takes as a project grows."""

import argparse
import csv
import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from dugong_core.data import Labels
from dugong_core.exchange import ExportOptions
from dugong_core.exchange.exports.batch import LabelledBatch
from dugong_core.exchange.exports.files import staging
from dugong_core.exchange.exports.writing import write_batches
from dugong_core.project import Project
from dugong_core.recordings import Recording

FRAMES_EACH = 50_000
SOURCES = "from dugong_core import window_source\n" + "".join(
    f"\n@window_source(seconds={seconds})\ndef high_{seconds}(window):\n"
    f"    return window.samples().max() > {cut}\n"
    for seconds, cut in ((20, 3.1), (30, 3.2), (50, 3.4))
)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["DUGONG_HOME"] = str(folder / "home")
        compare_writers(folder, 1_000_000)
        print("\n| frames | export (CPU s) | frames.csv (MB) | memory before (MB) | added (MB) |")
        print("| ---: | ---: | ---: | ---: | ---: |")
        for frames in (1_000_000, 10_000_000):
            project = write_project(folder / str(frames), frames)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                print(f"| {frames:,} | {fresh.submit(measure_export, project).result()} |")


def compare_writers(folder: Path, frames: int) -> None:
    """The others write only frames.csv, from ready columns. Dugong writes three tables."""
    times = np.arange(FRAMES_EACH) / 29.97
    names = [f"ward/clip_{at:04}.mp4" for at in range(frames // FRAMES_EACH)]
    recordings = [Recording(n, "video", "video", (), "", times, FRAMES_EACH / 29.97) for n in names]
    finding = np.repeat(np.random.default_rng(0).beta(0.3, 2, frames // 50), 50)
    finding *= np.random.default_rng(1).uniform(0.99, 1, frames)
    called = (finding > 0.5).astype(np.int8)
    both = np.column_stack([1 - finding, finding])
    labels = Labels(both, np.ones_like(called), np.ones(len(names)))
    table = pa.table(
        {
            "recording": np.repeat(names, FRAMES_EACH),
            "frame": np.tile(np.arange(FRAMES_EACH), len(names)),
            "time_s": np.tile(times, len(names)).round(6),
            "probability": finding.round(6),
            "label": called,
            "basis": np.repeat("votes", frames),
        }
    )
    lists, data_frame, path = table.to_pydict(), table.to_pandas(), folder / "frames.csv"

    def ours() -> None:
        with staging(folder / "out") as stage:
            batch = LabelledBatch.of(recordings, ("no", "yes"), labels, None)
            write_batches(stage, [batch], ExportOptions(), stage)

    def plain() -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(zip(*lists.values(), strict=True))

    writers: dict[str, Callable[[], object]] = {
        "Dugong": ours,
        "csv.writer": plain,
        "pandas to_csv": lambda: data_frame.to_csv(path, index=False),
        "bare pyarrow": lambda: pyarrow.csv.write_csv(table, path),
    }
    seconds = {name: min(_timed(write) for _ in range(3)) for name, write in writers.items()}
    print(f"| writer, {frames:,} frames | CPU s | × Dugong's time |\n| --- | ---: | ---: |")
    for name, taken in seconds.items():
        print(f"| {name} | {taken:.2f} | {taken / seconds['Dugong']:.2f} |")


def write_project(folder: Path, frames: int) -> Path:
    """Simulated one-channel traces with a sample a frame, and three window sources."""
    rng = np.random.default_rng(0)
    (folder / "data").mkdir(parents=True)
    for at in range(frames // FRAMES_EACH):
        raised = np.repeat(rng.random(FRAMES_EACH // 250) < 0.1, 250)
        columns = {"time_s": np.arange(FRAMES_EACH) / 4, "x": rng.normal(1.5 * raised)}
        pyarrow.parquet.write_table(pa.table(columns), folder / "data" / f"{at:04}.parquet")
    project = Project.create(folder / "project")
    (project.sources_folder / "levels.py").write_text(SOURCES, encoding="utf-8")
    project.add(folder / "data")
    project.run()
    return project.folder


def measure_export(folder: Path) -> str:
    """Time `dugong label`'s last step, inference included, and watch the process's memory."""
    project, process, done = Project.open(folder), psutil.Process(), threading.Event()
    project.labels([0])
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    seconds = _timed(lambda: project.exchange.export(folder / "out"))
    done.set()
    written = (folder / "out" / "frames.csv").stat().st_size
    megabytes = (f"{size / 1e6:.0f}" for size in (written, sizes[0], max(sizes) - sizes[0]))
    return " | ".join([f"{seconds:.1f}", *megabytes])


def _timed(work: Callable[[], object]) -> float:
    """CPU seconds, which other work on the computer hardly changes."""
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    main()
