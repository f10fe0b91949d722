import csv
import json
from dataclasses import replace
from fractions import Fraction
from xml.etree import ElementTree

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
import webvtt
from hypothesis import given, settings
from hypothesis import strategies as st

from dugong_core.data import Labels, Layout, Votes
from dugong_core.errors import DugongError
from dugong_core.exchange import ExportOptions
from dugong_core.exchange.exports import FORMATS, batch
from dugong_core.exchange.exports.batch import ExportBasis, LabelledBatch
from dugong_core.exchange.exports.files import staging
from dugong_core.exchange.exports.writing import write_batches, writing_predictions
from dugong_core.exchange.imports import ImportOptions
from dugong_core.exchange.imports.matching import RecordingNames
from dugong_core.exchange.imports.plan import plan_import
from dugong_core.recordings import probe_file
from tests.exchange.recordings import CLASSES, frames_of, labels_of, recording

DEFAULT = ExportOptions()
TWO = [recording("a.mp4", 4), recording("ward/b.mp4", 3, rate=2)]


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def column(path, name):
    return [row[name] for row in rows(path)]


def write_labels(out, recordings, labels, classes, votes=None, options=DEFAULT):
    """Write labels that are all in memory, a few recordings at a time as a project does."""
    offsets = np.cumsum([0, *(each.frames for each in recordings)])

    def batches():
        for group in Layout.of(np.diff(offsets)).batches(batch.BATCH_FRAMES):
            own = slice(group[0], group[-1] + 1)
            frames = slice(offsets[own.start], offsets[own.stop])
            on_frames = (each[frames] for each in (labels.probabilities, labels.basis))
            some = Labels(*on_frames, labels.recording_probabilities[own], options.threshold or 0.5)
            yield batch.LabelledBatch.of(
                recordings[own], classes, some, votes and votes.select(group)
            )

    with staging(out) as stage:
        write_batches(stage, batches(), options, out)


def export(out, text="1011|100", **options):
    votes = Votes.from_matrix([[1], [1], [-1], [0], [0], [0], [0]], [4, 3], names=["bright"])
    votes = votes.with_spans("report", [0, 4], [4, 7], [1, -1])
    write_labels(out, TWO, labels_of(text), CLASSES, votes, ExportOptions(**options))


@pytest.mark.parametrize("batch_frames", [1, 100])
def test_the_four_tables(tmp_path, monkeypatch, batch_frames):
    monkeypatch.setattr(batch, "BATCH_FRAMES", batch_frames)
    export(tmp_path)
    assert {path.stem: path.read_text().splitlines() for path in tmp_path.iterdir()} == {
        "frames": [
            "recording,frame,time_s,probability,label,basis",
            "a.mp4,0,0,0.9,1,votes",
            "a.mp4,1,0.1,0.1,0,votes",
            "a.mp4,2,0.2,0.9,1,votes",
            "a.mp4,3,0.3,0.9,1,votes",
            "ward/b.mp4,0,0,0.9,1,votes",
            "ward/b.mp4,1,0.5,0.1,0,votes",
            "ward/b.mp4,2,1,0.1,0,votes",
        ],
        "episodes": [
            "recording,start_frame,stop_frame,start_s,stop_s,label,probability,basis",
            "a.mp4,0,1,0,0.1,1,0.9,votes",
            "a.mp4,2,4,0.2,0.4,1,0.9,votes",
            "ward/b.mp4,0,1,0,0.5,1,0.9,votes",
        ],
        "recordings": [
            "recording,probability,label,episodes,share_of_frames,frames,duration_s,basis",
            "a.mp4,0.95,1,2,0.75,4,0.4,votes",
            "ward/b.mp4,0.95,1,1,0.333333,3,1.5,votes",
        ],
        "votes": [
            "recording,source,start_frame,stop_frame,vote",
            "a.mp4,bright,0,2,1",
            "a.mp4,bright,3,4,0",
            "a.mp4,report,0,4,1",
            "ward/b.mp4,bright,0,3,0",
        ],
    }


def test_no_episodes_leaves_a_header(tmp_path):
    export(tmp_path, "0000|000", formats=tuple(FORMATS))
    assert (tmp_path / "episodes.csv").read_text().startswith("recording,start_frame")
    assert (
        rows(tmp_path / "episodes.csv")
        == pq.read_table(tmp_path / "episodes.parquet").to_pylist()
        == []
    )
    assert column(tmp_path / "recordings.csv", "label") == ["0", "0"]


def test_parquet_holds_what_the_csvs_hold(tmp_path):
    export(tmp_path, formats=("csv", "parquet"), window_seconds=0.3)
    for name in ("frames", "episodes", "recordings", "votes", "windows"):
        stored = pq.read_table(tmp_path / f"{name}.parquet").to_pylist()
        for row, texts in zip(stored, rows(tmp_path / f"{name}.csv"), strict=True):
            assert row == {key: type(row[key])(text) for key, text in texts.items()}


def test_windows_last_as_long_at_any_frame_rate_and_keep_a_short_last_one(tmp_path):
    export(tmp_path, window_seconds=1)
    found = [
        [row[c] for c in ("start_s", "stop_s", "label")] for row in rows(tmp_path / "windows.csv")
    ]
    assert [row[:2] for row in found] == [["0", "0.4"], ["0", "1"], ["1", "1.5"]]
    assert (found[0][2], found[2][2]) == ("1", "0")


@pytest.mark.parametrize(("threshold", "label"), [(0.1, "1"), (0.96, "0")])
def test_a_threshold_reaches_every_table(tmp_path, threshold, label):
    export(tmp_path, threshold=threshold, window_seconds=1)
    for name in ("frames", "recordings", "windows"):
        assert set(column(tmp_path / f"{name}.csv", "label")) == {label}
    assert len(rows(tmp_path / "episodes.csv")) == 2 * int(label)


def test_more_classes_get_a_column_each(tmp_path):
    write_labels(tmp_path, TWO, labels_of("0122|000", 3), ("awake", "light", "deep, N3"))
    frame = rows(tmp_path / "frames.csv")[2]
    assert (frame["p_deep, N3"], frame["p_awake"], frame["probability"]) == ("0.9", "0.05", "0.95")
    assert column(tmp_path / "episodes.csv", "label") == ["1", "2"]
    assert column(tmp_path / "recordings.csv", "label") == ["2", "0"]


def test_text_stays_text(tmp_path):
    names = ["=1+1", '@a,"b"', "-3;=x", "plain é"]
    labels, options = labels_of("1|1|1|1"), ExportOptions(tuple(FORMATS))
    write_labels(
        tmp_path, [recording(n, 1) for n in names], labels, ("no", "<b>x</b>"), None, options
    )
    assert column(tmp_path / "frames.csv", "recording") == [f"'{n}" for n in names[:3]] + names[3:]
    assert pq.read_table(tmp_path / "frames.parquet")["recording"].to_pylist() == names
    assert "&lt;b&gt;x" in (tmp_path / "webvtt" / "=1+1.vtt").read_text()


def test_webvtt_and_label_studio_use_their_own_conventions(tmp_path):
    export(tmp_path, formats=("webvtt", "label-studio"))
    cues = [(cue.start, cue.end, cue.text) for cue in webvtt.read(tmp_path / "webvtt" / "a.vtt")]
    assert cues[1] == ("00:00:00.200", "00:00:00.400", "fall (90%)")
    results = json.loads((tmp_path / "label-studio.json").read_text())[0]["predictions"][0][
        "result"
    ]
    ranges = [result["value"]["ranges"] for result in results]
    assert ranges == [[{"start": 1, "end": 1}], [{"start": 3, "end": 4}]]


def test_elan_links_by_the_raw_path_and_by_a_relative_one(tmp_path):
    video = tmp_path / "salle é" / "a 100%25.mp4"
    one = [replace(recording(video.name, 1), paths=(video,))]
    write_labels(tmp_path / "out", one, labels_of("1"), CLASSES, None, ExportOptions(("elan",)))
    link = ElementTree.parse(next(tmp_path.rglob("*.eaf"))).find("HEADER/MEDIA_DESCRIPTOR")
    assert link.get("MEDIA_URL") == f"file://{video}"
    assert link.get("RELATIVE_MEDIA_URL") == "../../salle é/a 100%25.mp4"


def write_late_pictures(path):
    """Two seconds of sound, with ten pictures during the second."""
    with av.open(path, "w") as file:
        pictures = file.add_stream("mpeg4", rate=10, width=32, height=32)
        sound = file.add_stream("aac", rate=8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        file.mux([*sound.encode(silence), *sound.encode()])
        for at in range(10, 20):
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            frame.pts, frame.time_base = at, Fraction(1, 10)
            file.mux(pictures.encode(frame))
        file.mux(pictures.encode())
    return probe_file(path)


@pytest.mark.parametrize("codes", [False, True])
def test_players_get_times_on_the_files_clock(tmp_path, codes):
    late, out = write_late_pictures(tmp_path / "late.mp4"), tmp_path / "out"
    options = ExportOptions(tuple(FORMATS), codes=codes)
    write_labels(out, late, labels_of("0011100000"), CLASSES, None, options)
    (cue,) = webvtt.read(out / "webvtt" / "late.vtt")
    assert (cue.start, cue.end) == ("00:00:01.200", "00:00:01.500")
    slots = ElementTree.parse(out / "elan" / "late.eaf").iter("TIME_SLOT")
    assert [slot.get("TIME_VALUE") for slot in slots] == ["1200", "1500"]
    for file in ("episodes.csv", "elan", "label-studio.json"):
        plan = plan_import([out / file], RecordingNames(late), CLASSES, ImportOptions(True))
        np.testing.assert_array_equal(plan.frames["late.mp4"], frames_of("0011100000"), file)


def test_an_export_replaces_one_whose_recordings_had_no_basis(tmp_path):
    old = "recording,probability,label,episodes,share_of_frames,frames,duration_s\n"
    (tmp_path / "recordings.csv").write_text(old)
    export(tmp_path)
    assert column(tmp_path / "recordings.csv", "basis") == ["votes", "votes"]


def test_recordings_whose_file_names_would_collide_each_get_a_file(tmp_path):
    same = [recording(name, 1) for name in ("a/b.mp4", "A_b.avi", "../.b.mp4", "a/b.nii#2")]
    write_labels(tmp_path, same, labels_of("1|1|1|1"), CLASSES, None, ExportOptions(("elan",)))
    assert len(list((tmp_path / "elan").glob("[!.]*.eaf"))) == 4


@settings(max_examples=20)
@given(
    st.text("012", min_size=1, max_size=30),
    st.sampled_from([0.5, 24, 29.97, 240]),
    st.booleans(),
    st.sampled_from(["=1+1", "ward 3/é,b.mp4", "007"]),
)
def test_what_is_exported_comes_back_on_the_same_frames(
    tmp_path_factory, middle, rate, uneven, name
):
    text, out, classes = f"1{middle}2", tmp_path_factory.mktemp("out"), ("no", "<b>x</b>", "=y")
    steps = np.random.default_rng(0).uniform(1, 1 + 3 * uneven, len(text) - 1) / rate
    both = [recording(name, rate=rate, times=np.cumsum([0, *steps])), recording("z.mp4", 2)]
    write_labels(
        out, both, labels_of(f"{text}|00", 3), classes, None, ExportOptions(tuple(FORMATS))
    )
    for file in ("episodes.csv", "episodes.parquet", "frames.csv", "elan", "label-studio.json"):
        plan = plan_import([out / file], RecordingNames(both), classes, ImportOptions(True))
        assert not plan.unmatched
        np.testing.assert_array_equal(plan.frames[name], frames_of(text), file)


def predicted(recording):
    basis = np.full(recording.frames, ExportBasis.MODEL, np.int8)
    labels = Labels(np.full((recording.frames, 2), 0.5), basis, np.array([0.5]))
    return LabelledBatch([recording], CLASSES, labels, basis)


def fail_part_way(out):
    with writing_predictions(out) as write:
        write(predicted(TWO[0]))
        raise DugongError("The second file is damaged.")


def test_a_failure_part_way_leaves_the_last_export_as_it_was(tmp_path):
    export(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    for out in (tmp_path, tmp_path / "new"):
        with pytest.raises(DugongError):
            fail_part_way(out)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_one_file_that_cannot_be_replaced_holds_back_all(tmp_path):
    (tmp_path / "votes.csv").mkdir()
    with pytest.raises(DugongError, match=r"votes\.csv cannot be replaced"):
        export(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["votes.csv"]


@pytest.mark.parametrize("wrong", [{"threshold": 50}, {"window_seconds": 0}, {"formats": ("xls",)}])
def test_impossible_options_are_refused(wrong):
    with pytest.raises(DugongError):
        ExportOptions(**wrong)
