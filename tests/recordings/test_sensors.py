import datetime

import edfio
import numpy as np
import pandas as pd
import pytest

from dugong_core.errors import DugongError
from dugong_core.recordings import (
    ReadOptions,
    channel_titles,
    load_recordings,
    probe_file,
    read_samples,
)
from dugong_core.recordings.formats.edf import annotations
from dugong_core.recordings.formats.table import label_cells
from tests.recordings.in_parts import read_in_parts

TIMES = np.arange(80) / 20
VALUES = np.round(np.stack([np.sin(TIMES), 10 * np.cos(TIMES)], axis=1), 3)
CLEAN = pd.DataFrame({"time": TIMES, "x": VALUES[:, 0], "y": VALUES[:, 1]})
DATES = pd.Timestamp("2024-03-01 23:59:58") + pd.to_timedelta(TIMES, "s")
CLOCK = [f"{int(t + 58) // 60}:{(t + 58) % 60:05.2f}" for t in TIMES]


@pytest.fixture(autouse=True, params=["whole", "in parts"])
def reading(request, monkeypatch):
    if request.param == "in parts":
        read_in_parts(monkeypatch)


def csv(table, **style):
    return table.to_csv(index=False, lineterminator="\n", **style)


SPELLINGS = {
    "clean.csv": csv(CLEAN),
    "tabs.tsv": csv(CLEAN, sep="\t"),
    "european.csv": "\ufeffWalk test\n\n" + csv(CLEAN, sep=";", decimal=",") + ";;\n",
    "milliseconds.csv": csv(CLEAN.assign(time=TIMES * 1000).rename(columns={"time": "Time (ms)"})),
    "clock.csv": csv(CLEAN.assign(time=CLOCK)),
    "dates.csv": csv(CLEAN.assign(time=DATES)),
    "since_1970.csv": csv(CLEAN.assign(time=1_700_000_000_000 + np.arange(80) * 50)),
    "full_width.csv": csv(CLEAN).translate(
        str.maketrans("0123456789.-", "０１２３４５６７８９．－")
    ),
    "with_index.csv": CLEAN.to_csv(lineterminator="\n"),
    "with_units.csv": csv(CLEAN).replace("\n", "\ns,g,m/s2\n", 1),
    "with_words.csv": csv(CLEAN.assign(side="left")),
}


def assert_is_the_clean_trace(recording):
    samples = read_samples(recording)
    assert (recording.frames, recording.duration, samples.rate) == (16, 4, 20)
    assert samples.times[:] == pytest.approx(TIMES, abs=1e-6)
    assert samples.values[:] == pytest.approx(VALUES, abs=1e-3)
    assert samples.bounds.tolist() == list(range(0, 81, 5))


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_table_as_people_save_it_gives_the_clean_trace(name, tmp_path):
    (recording,) = probe_file(written(tmp_path / name, SPELLINGS[name]))
    assert recording.channels == ("x", "y")
    assert_is_the_clean_trace(recording)


def test_workbooks_and_parquet_give_the_clean_trace(tmp_path):
    CLEAN.to_excel(tmp_path / "a.xlsx", index=False)
    CLEAN.assign(time=DATES).to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert_is_the_clean_trace(probe_file(path)[0])


def test_a_bare_text_table_says_what_was_assumed_and_hides_its_labels(tmp_path):
    table = CLEAN.assign(time=np.arange(80) * 50 + 15, code=np.repeat([1, 2], 40))
    written(tmp_path / "walk.txt", csv(table, sep=" ", header=False))
    loaded = load_recordings([tmp_path])
    assert loaded.recordings[0].channels == ("column 2", "column 3")
    assert_is_the_clean_trace(loaded.recordings[0])
    assert "Hid 'column 4'" in loaded.notes[0]
    assert "milliseconds, which gives 20 samples a second" in loaded.notes[1]


@pytest.mark.parametrize("table", [CLEAN[["x", "y"]], CLEAN.assign(time=range(80))])
def test_no_rate_is_invented(table, tmp_path):
    path = written(tmp_path / "a.csv", csv(table))
    assert [problem.needs for problem in load_recordings([path]).problems] == ["sensor_layout"]
    (recording,) = probe_file(path, ReadOptions(sample_rate=20))
    assert_is_the_clean_trace(recording)


def test_the_column_of_labels_cannot_be_chosen_as_a_channel(tmp_path):
    options = ReadOptions(channels=("X", "3"), label_column="y")
    assert probe_file(written(tmp_path / "a.csv", csv(CLEAN)), options)[0].channels == ("x",)


def test_channels_can_be_given_names(tmp_path):
    path = written(tmp_path / "a.csv", csv(CLEAN, header=False))
    (recording,) = probe_file(path, ReadOptions(channel_names=("hip", "knee")))
    assert read_samples(recording).channels == recording.channels == ("hip", "knee")
    with pytest.raises(DugongError, match="2 channels one name each"):
        probe_file(path, ReadOptions(channel_names=("hip",)))


def test_a_gap_is_reported_and_its_frames_hold_no_samples(tmp_path):
    written(tmp_path / "a.csv", csv(CLEAN.drop(range(20, 40))))
    loaded = load_recordings([tmp_path])
    samples = read_samples(loaded.recordings[0])
    assert np.diff(samples.bounds).tolist() == [5] * 4 + [0] * 4 + [5] * 8
    assert samples.rate == 20
    assert "1 gap" in loaded.notes[-1]


def test_frames_are_never_shorter_than_a_sample(tmp_path):
    path = written(tmp_path / "a.csv", "time_s,spo2\n0,97\n2,96\n4,91\n")
    (recording,) = probe_file(path)
    assert recording.times.tolist() == [0, 2, 4]
    assert read_samples(recording).bounds.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.1,1,2", "line 82: time goes backwards"),
        (",1,2", "line 82 has no time"),
        ("4,oops,2", "line 82: 'x' holds 'oops'"),
        ("1e9,1,2", "limit is 10,000,000"),
    ],
)
def test_a_bad_row_is_explained(row, message, tmp_path):
    with pytest.raises(DugongError, match=message):
        probe_file(written(tmp_path / "a.csv", csv(CLEAN) + row))


def write_edf(path, **header):
    x = edfio.EdfSignal(VALUES[:, 0], 20, label="x")
    edfio.Edf([x, edfio.EdfSignal(VALUES[::2, 1], 10, label="slow")], **header).write(path)
    return path


def test_edf_channels_share_the_fastest_clock_and_the_patient_is_coded(tmp_path):
    patient = edfio.Patient(code="MRN4711", name="Quillfeather")
    (recording,) = probe_file(write_edf(tmp_path / "a.edf", patient=patient, annotations=()))
    samples = read_samples(recording)
    assert (samples.channels, samples.rate, recording.frames) == (("x", "slow"), 20, 16)
    assert samples.values[:, 0] == pytest.approx(VALUES[:, 0], abs=1e-3)
    assert samples.values[1::2, 1] == pytest.approx(VALUES[::2, 1], abs=1e-3)
    assert recording.patient
    assert "MRN4711" not in repr(recording)


def test_a_discontinuous_edf_keeps_its_gap(tmp_path):
    path = write_edf(tmp_path / "a.edf", annotations=())
    path.write_bytes(path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+3\x14", b"+7\x14"))
    rows = np.diff(read_samples(probe_file(path)[0]).bounds)
    assert rows.tolist() == [5] * 12 + [0] * 16 + [5] * 4


def test_an_edf_that_is_cut_short_is_refused(tmp_path):
    path = write_edf(tmp_path / "a.edf")
    path.write_bytes(path.read_bytes()[:-70])
    with pytest.raises(DugongError, match="cut short"):
        probe_file(path)


@pytest.mark.parametrize("form", ["plain", "european", "dates", "late_na", "bare", "parquet"])
def test_a_column_that_is_empty_for_long_keeps_its_rows(form, tmp_path):
    rows = np.arange(1100)
    table = pd.DataFrame({"time": 5 + rows / 100, "x": rows % 977 + 0.125, "y": rows % 13 / 2})
    table.loc[200:700, "y"] = np.nan
    expected, path = table[["x", "y"]].to_numpy(), tmp_path / "a.csv"
    if form == "dates":
        table["time"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(rows * 10, "ms")
    styles = {
        "european": {"sep": ";", "decimal": ","},
        "late_na": {"na_rep": "-"},
        "bare": {"header": False},
    }
    if form == "parquet":
        table.to_parquet(path := tmp_path / "a.parquet")
    else:
        written(path, csv(table, **styles.get(form, {})))
    samples = read_samples(probe_file(path)[0])
    np.testing.assert_allclose(samples.times, rows / 100, atol=1e-6)
    np.testing.assert_array_equal(samples.values, expected)


@pytest.mark.parametrize(("name", "seen"), [("z", 1), ("accZ", 1), ("Gyro Z (g)", 1), ("fog", 0)])
def test_an_axis_that_lies_still_is_not_taken_for_labels(name, seen, tmp_path):
    path = written(tmp_path / "a.csv", csv(CLEAN.assign(**{name: np.repeat([0, 1], 40)})))
    assert probe_file(path)[0].channels == ("x", "y", *[name] * seen)


def test_a_channel_with_a_bad_cell_at_its_top_is_not_dropped(tmp_path):
    with pytest.raises(DugongError, match="line 2: 'y' holds 'ERR'"):
        probe_file(written(tmp_path / "a.csv", csv(CLEAN).replace("10.0", "ERR", 1)))


def dated(folder, pattern, start="2020-05-03 12:59:58", header="Timestamp,x,y\n"):
    moments = pd.Timestamp(start) + pd.to_timedelta(TIMES, "s")
    rows = (f"{at:{pattern}},{x},{y}\n" for at, (x, y) in zip(moments, VALUES, strict=True))
    return written(folder / "a.csv", header + "".join(rows))


@pytest.mark.parametrize(
    ("pattern", "start", "header"),
    [
        ("%d/%m/%Y %H:%M:%S.%f", "2020-05-03 12:59:58", "Logger 7\nDate 03/05/2020\n\nTime,x,y\n"),
        ("%m/%d/%y %I:%M:%S.%f %p", "2020-05-03 12:59:58", "Timestamp,x,y\n"),
        ("%d.%m.%Y %H:%M:%S.%f", "2020-05-12 23:59:58", "when,x,y\n"),
        ("%m/%d/%Y %H:%M:%S.%f", "2020-12-31 23:59:58", ""),
        ("%y-%m-%d %H:%M:%S.%f", "2020-05-13 23:59:58", "t,x,y\n"),
        ("%Y/%m/%d %H:%M:%S:%f", "2020-05-03 23:59:58", "t,x,y\n"),
        ("%d-%b-%Y %H:%M:%S.%f +0200", "2020-05-03 23:59:58", "t,x,y\n"),
        ('"%a %b %d, %Y %H:%M:%S.%f"', "2020-05-03 23:59:58", "t,x,y\n"),
        ("%d/%m/%Y,%H:%M:%S.%f", "2020-05-13 23:59:58", "Date,Time,x,y\n"),
        ("%Y-%m-%d,%H:%M:%S.%f", "2020-05-03 23:59:58", ""),
        ("%H:%M:%S.%f", "2020-05-03 23:59:58", "Time,x,y\n"),
        ("%I:%M:%S.%f %p", "2020-05-03 11:59:58", "Time,x,y\n"),
    ],
)
def test_dates_and_times_are_read_as_loggers_write_them(pattern, start, header, tmp_path):
    samples = read_samples(probe_file(dated(tmp_path, pattern, start, header))[0])
    assert samples.times == pytest.approx(TIMES, abs=1e-6)
    assert samples.values == pytest.approx(VALUES)


def test_day_or_month_first_is_asked_where_it_changes_the_elapsed_time(tmp_path):
    path = dated(tmp_path, "%d/%m/%Y %H:%M:%S.%f", "2020-05-03 23:59:58")
    (problem,) = load_recordings([path]).problems
    assert (problem.needs, "day first" in problem.message) == ("sensor_layout", True)
    assert probe_file(path, ReadOptions(time_unit="dmy"))[0].duration == 4
    plainly_month_first = dated(tmp_path, "%m/%d/%Y %H:%M:%S.%f", "2020-05-13 23:59:58")
    assert probe_file(plainly_month_first, ReadOptions(time_unit="dmy"))[0].duration == 4


def test_a_date_that_cannot_be_read_is_named_by_its_line(tmp_path):
    path = dated(tmp_path, "%d/%m/%Y %H:%M:%S.%f")
    path.write_text(path.read_text().replace("03/05/2020 12:59:59.000000", "soon"))
    with pytest.raises(DugongError, match=r"line 22.*'soon'"):
        probe_file(path)


def test_a_last_row_that_is_no_date_is_named_though_it_is_a_part_of_its_own(tmp_path):
    path = dated(tmp_path, "%Y-%m-%d %H:%M:%S.%f")
    path.write_text(path.read_text() + "Total,1,2\n")
    with pytest.raises(DugongError, match=r"line 82.*'Total'"):
        probe_file(path)


def test_a_spreadsheets_count_of_days_is_no_count_of_seconds(tmp_path):
    path = written(tmp_path / "a.csv", csv(CLEAN.assign(time=43954.375 + TIMES / 86400)))
    assert read_samples(probe_file(path)[0]).times == pytest.approx(TIMES, abs=1e-5)


@pytest.mark.parametrize(("unit", "scale"), [("uV", 1), ("mV", 1e-3), ("V", 1e-6)])
def test_an_edfs_voltages_are_converted_to_one_unit(unit, scale, tmp_path):
    def signal(label, unit, scale):
        return edfio.EdfSignal(
            1000 * scale * VALUES[:, 1], 20, label=label, physical_dimension=unit
        )

    signals = [signal("C3", unit, scale), signal("ECG II", unit, scale), signal("SpO2", "%", 1)]
    edfio.Edf(signals).write(tmp_path / "a.edf")
    (recording,) = probe_file(tmp_path / "a.edf")
    assert channel_titles(recording) == ["C3 (µV)", "ECG II (mV)", "SpO2 (%)"]
    assert read_samples(recording).values[0] == pytest.approx([10_000, 10, 10_000], rel=1e-3)


def test_edf_annotations_are_on_the_recordings_clock(tmp_path):
    marks = [edfio.EdfAnnotation(1, 1.5, "fall"), edfio.EdfAnnotation(3, None, "beep")]
    late = datetime.time(9, 0, 0, 500_000)
    beside = write_edf(tmp_path / "a.edf", annotations=marks, starttime=late)
    edfio.Edf([], annotations=marks).write(tmp_path / "alone.edf")
    for path in (beside, tmp_path / "alone.edf"):
        assert annotations(path) == [(1, 2.5, "fall"), (3, 3, "beep")]


def test_what_a_column_holds_far_down_decides_what_it_is(tmp_path):
    late = {"late": [""] * 70 + ["1.5"] * 10, "event": [""] * 60 + ["1"] + [""] * 18 + ["stop"]}
    table = CLEAN.assign(**late, sample=[*range(79), 0], code=[0] * 79 + [9])
    (recording,) = probe_file(written(tmp_path / "a.csv", csv(table).replace("\n", ",\n")))
    assert recording.channels == ("x", "y", "late", "sample", "code")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_uneven_rows_far_down_are_read_and_counted(ending, tmp_path):
    notes = ["a\nb" if row % 7 == 3 else "" for row in range(80)]
    lines = csv(CLEAN.assign(note=notes)).split("\n")
    lines[60:60] = [lines[0], ""]
    path = tmp_path / "a.csv"
    path.write_bytes(ending.join(lines).encode())
    assert_is_the_clean_trace(probe_file(path)[0])
    path.write_bytes(ending.join([*lines, "5,oops,1,"]).encode())
    with pytest.raises(DugongError, match=f"line {len(lines) + 1}: 'x' holds 'oops'"):
        probe_file(path)


def test_each_frame_takes_its_commonest_label(tmp_path):
    table = CLEAN.assign(label=np.repeat(["walk", "", "fall"], [33, 21, 26]))
    path = written(tmp_path / "a.csv", csv(table))
    values, codes = label_cells(probe_file(path, ReadOptions(label_column="label"))[0])
    assert [values[code] for code in codes] == ["walk"] * 7 + [""] * 4 + ["fall"] * 5


@pytest.mark.parametrize(("file", "signal"), [("Edf", "EdfSignal"), ("Bdf", "BdfSignal")])
def test_samples_and_annotations_are_those_that_edfio_reads(file, signal, tmp_path):
    signals = [getattr(edfio, signal)(VALUES[:, at], 20, label=str(at)) for at in (0, 1)]
    path = tmp_path / f"a.{file.lower()}"
    getattr(edfio, file)(signals, annotations=[edfio.EdfAnnotation(2, 1, "fall")]).write(path)
    expected = [each.data for each in getattr(edfio, f"read_{file.lower()}")(path).signals]
    values = read_samples(probe_file(path)[0]).values
    np.testing.assert_array_equal(values, np.array(expected, np.float32).T)
    np.testing.assert_array_equal(values[33:47, 1], expected[1][33:47].astype(np.float32))
    assert annotations(path) == [(2, 3, "fall")]


def test_an_infinite_reading_is_a_missing_one(tmp_path):
    path = written(tmp_path / "a.csv", csv(CLEAN.assign(x=CLEAN.x.mask(TIMES == 1, np.inf))))
    assert np.argwhere(np.isnan(read_samples(probe_file(path)[0]).values)).tolist() == [[20, 0]]
