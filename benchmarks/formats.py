"""Each format against its bare library, their memory, and the catalog at 20,000 recordings.

Both sides of a row go from a file's path to the same arrays. The files are generated. A row is
the least processor time of several alternating rounds.
"""

import argparse
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import edfio
import nibabel
import numpy as np
import pandas as pd
import psutil
import pyarrow.csv
import pyarrow.parquet
import pydicom
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageSequence
from pydicom import uid
from pydicom.pixels import iter_pixels

from dugong_core.project import Project
from dugong_core.recordings import (
    PlaybackCopy,
    ReadOptions,
    load_recordings,
    read_frames,
    read_samples,
    write_video,
)

Case = tuple[str, Path, str, Callable[[], object]]
"""What is read, from where, which form of it Dugong is asked for, and the bare library's call."""

ROUNDS = 7


def drain(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


def moving_speckle(frames: int, height: int, width: int) -> np.ndarray:
    noise = np.random.default_rng(0).integers(0, 256, (height, width + frames), np.uint8)
    field = cv2.GaussianBlur(noise, (0, 0), 1.2)
    return np.stack([field[:, shift : shift + width] for shift in range(frames)])


def video_cases(folder: Path) -> Iterator[Case]:
    def decode(path: Path, form: str, threads: int) -> None:
        scaler = VideoReformatter()
        with av.open(path) as container:
            stream = container.streams.video[0]
            stream.thread_type, stream.thread_count = "AUTO", threads
            for frame in container.decode(stream):
                scaler.reformat(frame, format=form, threads=1).to_ndarray()

    for frames, height, width, threads in ((300, 270, 480, 1), (100, 720, 1280, 4)):
        path = folder / f"{height}.mp4"
        write_video(path, moving_speckle(frames, height, width), 30, crf=23)
        for ours, theirs in (("pixels", "rgb24"), ("gray", "gray")):
            title = f"H.264 {height}p, {frames} frames, {ours} (PyAV)"
            yield title, path, ours, partial(decode, path, theirs, threads)


def dicom_cases(folder: Path) -> Iterator[Case]:
    def write(path: Path, pixels: np.ndarray, syntax: str | None = None, **tags: Any) -> Path:
        header: Any = pydicom.Dataset()
        header.set_pixel_data(pixels, "MONOCHROME2", 12)
        header.update(tags)
        header.SOPClassUID = uid.MRImageStorage
        if syntax:
            header.compress(syntax)
        header.save_as(path, enforce_file_format=True)
        return path

    def decode(paths: list[Path]) -> None:
        drain(frame.astype(np.float32) for path in paths for frame in iter_pixels(path))

    loop = moving_speckle(60, 512, 512).astype(np.uint16) * 16
    for title, frames, syntax in (
        ("uncompressed", 60, None),
        ("RLE", 10, uid.RLELossless),
        ("JPEG-LS", 10, uid.JPEGLSLossless),
        ("JPEG 2000", 5, uid.JPEG2000Lossless),
    ):
        path = write(folder / f"{title}.dcm", loop[:frames], syntax, FrameTime=33)
        yield f"DICOM {title}, {frames} × 512² (pydicom)", path, "values", partial(decode, [path])
    (series := folder / "series").mkdir()
    paths = [write(series / f"{i}.dcm", loop[i, :256, :256], TriggerTime=i * 20) for i in range(50)]
    yield "DICOM series, 50 files × 256² (pydicom)", series, "values", partial(decode, paths)


def picture_cases(folder: Path) -> Iterator[Case]:
    loop = moving_speckle(100, 256, 256)

    def nifti(path: Path) -> None:
        image: Any = nibabel.load(path)
        drain(np.asarray(frame, np.float32, "C") for frame in np.asarray(image.dataobj).T)

    for name in ("a.nii", "a.nii.gz"):
        path = folder / name
        nibabel.Nifti1Image(loop.T.astype(np.int16) * 16, np.diag([-1, -1, 1, 1])).to_filename(path)
        yield f"NIfTI {name[1:]}, 100 × 256² (nibabel)", path, "values", partial(nifti, path)

    def pillow(paths: list[Path]) -> None:
        for path in paths:
            with Image.open(path) as image:
                drain(np.asarray(page) for page in ImageSequence.Iterator(image))

    first, *rest = [Image.fromarray(frame) for frame in loop]
    (numbered := folder / "numbered").mkdir()
    for number, frame in enumerate(loop):
        Image.fromarray(frame).save(numbered / f"{number}.png")
    yield "PNG, 100 files × 256² (Pillow)", numbered, "gray", partial(pillow, [*numbered.iterdir()])
    first.save(stack := folder / "a.tif", save_all=True, append_images=rest)
    yield "TIFF, 100 pages × 256² (Pillow)", stack, "gray", partial(pillow, [stack])


def sensor_cases(folder: Path) -> Iterator[Case]:
    rows = 360_000
    values = np.random.default_rng(0).normal(size=(rows, 6)).round(3)
    table = pd.DataFrame(values, columns=list("abcdef"))
    table.insert(0, "time_s", np.arange(rows) / 100)

    def arrays(data: Any) -> object:
        channels = np.array([column.to_numpy() for column in data.columns[1:]], np.float32)
        return data.column(0).to_numpy(), channels.T

    table.to_csv(csv := folder / "a.csv", index=False)
    yield "CSV, 1 h at 100 Hz (Arrow)", csv, "", lambda: arrays(pyarrow.csv.read_csv(csv))
    table.to_parquet(parquet := folder / "a.parquet")
    yield (
        "Parquet, the same (Arrow)",
        parquet,
        "",
        lambda: arrays(pyarrow.parquet.read_table(parquet)),
    )
    table[:5000].to_excel(book := folder / "a.xlsx", index=False)
    yield "XLSX, 5,000 rows (openpyxl, through pandas)", book, "", partial(pd.read_excel, book)
    signals = [edfio.EdfSignal(column, 100, label=str(i)) for i, column in enumerate(values.T)]
    edfio.Edf(signals).write(edf := folder / "a.edf")

    def edf_arrays() -> object:
        read = edfio.read_edf(edf).signals
        return np.arange(rows) / 100, np.array([signal.data for signal in read], np.float32).T

    yield "EDF, 1 h at 100 Hz (edfio)", edf, "", edf_arrays


def seconds_of(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def compare(title: str, path: Path, form: str, bare: Callable[[], object]) -> None:
    (recording,) = load_recordings([path], options=ReadOptions(frame_rate=25)).recordings

    def ours() -> None:
        if form:
            drain(getattr(picture, form) for picture in read_frames(recording))
        else:
            read_samples(recording)

    theirs, mine = np.min([[seconds_of(bare), seconds_of(ours)] for _ in range(ROUNDS)], axis=0)
    print(f"| {title} | {theirs * 1000:.1f} | {mine * 1000:.1f} | {mine / theirs:.2f} |")


def catalog_times(folder: Path, size: int) -> None:
    clips = folder / "clips"
    write_video(model := folder / "model.mp4", moving_speckle(30, 32, 32), 25)
    clips.mkdir()
    for number in range(size):
        # An MP4 may end in a free box. This one makes each file's bytes its own.
        (clips / f"{number}.mp4").write_bytes(model.read_bytes() + b"\0\0\0\x10free%08d" % number)
    lines = (f"{number}.mp4,p{number // 4},{number % 90}" for number in range(size))
    (clips / "clips.csv").write_text("\n".join(["file,patient,age", *lines]), encoding="utf-8")
    project = Project.create(folder / "project")
    steps: dict[str, Callable[[], object]] = {
        "add them, with a metadata table": lambda: project.add(clips),
        "add the folder again": lambda: project.add(clips),
        "open the project and list them": lambda: Project.open(project.folder).recordings,
        "list them again": lambda: project.recordings,
        "check every file for changes": project.catalog.refresh,
        "add one more": lambda: project.add(model),
    }
    print(f"| {size:,} clips of 30 small frames | seconds |\n| --- | ---: |")
    for title, step in steps.items():
        len(project.recordings)
        print(f"| {title} | {seconds_of(step, time.perf_counter):.3f} |", flush=True)


def memory_use(folder: Path) -> None:
    def megabytes() -> float:
        return float(psutil.Process().memory_info().rss / 2**20)

    write_video(clip := folder / "small.mp4", moving_speckle(4, 240, 320), 25)
    times = np.arange(10 * 3600 * 100) / 100
    channels = {name: np.sin(times * hz).round(3) for hz, name in enumerate("xyz", start=1)}
    pyarrow.csv.write_csv(
        pyarrow.table({"time_s": times, **channels}), trace := folder / "long.csv"
    )
    sensor, video = load_recordings([trace, clip]).recordings
    copy = PlaybackCopy(video, folder)

    def open_clip() -> None:
        drain(picture.pixels for picture in read_frames(video))
        copy.read([1])

    print("| read again and again | first read, MB | later reads, MB |\n| --- | ---: | ---: |")
    for title, read, repeats in (
        ("a clip and its copy, 2,000 times", open_clip, 2000),
        ("10 h at 100 Hz, 3 channels, 5 times", partial(read_samples, sensor), 5),
    ):
        before = megabytes()
        held = [read()]
        first = megabytes()
        for _ in range(repeats - 1):
            held.clear()
            held.append(read())
        print(f"| {title} | {first - before:+.0f} | {megabytes() - first:+.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("formats", "memory", "catalog"))
    parser.add_argument("--recordings", type=int, default=20_000, help="the catalog's size")
    arguments = parser.parse_args()
    only = arguments.only
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["DUGONG_HOME"] = str(folder / "home")
        if only in (None, "formats"):
            print("| file (library) | library, ms | Dugong, ms | ratio |")
            print("| --- | ---: | ---: | ---: |")
            for cases in (video_cases, dicom_cases, picture_cases, sensor_cases):
                for case in cases(folder):
                    compare(*case)
            print()
        if only in (None, "memory"):
            memory_use(folder)
            print()
        if only in (None, "catalog"):
            catalog_times(folder, arguments.recordings)


if __name__ == "__main__":
    main()
