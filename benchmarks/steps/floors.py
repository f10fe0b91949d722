"""The least that a step could do. `python -m benchmarks.steps.floors NAME PATH` runs one alone."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

VIDEOS = (".mp4", ".mov", ".mpeg")

EMPTY_APP = """
import streamlit as st
pages = [st.Page(lambda n=n: st.write(f"Page {n}"), title=n, url_path=n) for n in ("One", "Two")]
st.navigation(pages, position="top").run()
"""


def decode(folder: Path, grey: bool = False) -> None:
    """Every video in the folder, one on each core at a time."""
    import av
    from av.video.reformatter import VideoReformatter

    def one(path: Path) -> None:
        scaler = VideoReformatter()
        with av.open(str(path)) as container:
            container.streams.video[0].thread_count = 1
            for frame in container.decode(video=0):
                if grey:
                    scaler.reformat(frame, format="gray", threads=1).to_ndarray()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(one, [path for path in folder.iterdir() if path.suffix in VIDEOS]))


def decode_to_grey(folder: Path) -> None:
    decode(folder, grey=True)


def write_tables(folder: Path) -> None:
    """Write the folder's Parquet tables as CSV, with pandas."""
    import pandas as pd

    for path in folder.glob("*.parquet"):
        pd.read_parquet(path).to_csv(path.with_suffix(".floor"), index=False)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
