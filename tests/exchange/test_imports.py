import json

import edfio
import numpy as np
import pytest

from dugong_core.errors import DugongError
from dugong_core.exchange.imports import ImportOptions
from dugong_core.exchange.imports.matching import RecordingNames
from dugong_core.exchange.imports.plan import plan_import
from dugong_core.exchange.imports.votes import plan_votes, read_votes
from dugong_core.recordings import probe_file
from tests.exchange.recordings import CLASSES, recording

RECORDINGS = [recording(name) for name in ("007.mp4", "a.mp4", "b.mp4", "x/c.mp4", "y/c.mp4")]


@pytest.fixture
def plan(tmp_path):
    def read(text, name="labels.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return plan_import(
            [tmp_path / name], RecordingNames(RECORDINGS), CLASSES, ImportOptions(**options)
        )

    return read


def drawn(plan):
    return {n: "".join("?" if c < 0 else str(c) for c in row) for n, row in plan.frames.items()}


@pytest.mark.parametrize(
    "text",
    [
        "recording,start_s,stop_s,label\na.mp4,0.2,0.5,fall",
        "file,subject,fall_start_s,fall_end_s\na.mp4,s1,0.2,0.5",
        "Falls\n\nVideo;Start;End;Class\nA.MP4;0,2;0,5;Fall",
        "File name,Begin Time (ms),End Time (ms),Label\nC:\\ward\\a.mp4,200,500,yes",
        "clip,onset,duration\na,0:00.2,0.3",
        "file,startFrame,stopFrame,label\na.mp4,2,5,1.0",
        "file,first_frame,last_frame\na.mp4,2,4",
        "file,frame_start,frame_end\na.mp4,2,4",
        "file,start1,end1,start2,end2\na.mp4,0.2,0.3,0.3,0.5",
        "file,time,label\na.mp4,0:00.2,fall\na.mp4,0:00.5,",
    ],
)
def test_interval_tables(plan, text):
    assert drawn(plan(text)) == {"a.mp4": "??111?????"}


def test_time_outside_the_intervals_is_background_only_if_the_user_says_so(plan):
    text = "file,start_s,stop_s\na.mp4,0,0.1\na.mp4,0.9,1\nb.mp4,,"
    assert drawn(plan(text)) == {"a.mp4": "1????????1"}
    assert drawn(plan(text, rest_is_background=True)) == {"a.mp4": "1000000001", "b.mp4": "0" * 10}


def test_a_finding_with_no_usable_time_is_not_painted_over(plan):
    text = "file,start_s,stop_s,label\na.mp4,0,0.1,fall\na.mp4,0.5,,fall\nb.mp4,,,fall"
    found = plan(text, rest_is_background=True)
    assert (drawn(found), found.whole) == ({"a.mp4": "1?????????"}, {"b.mp4": 1})


def test_every_row_that_matches_nothing_is_named(plan):
    rows = ["007,0.8,3", "7,0,1", "c.mp4,0,1", "z/c.mp4,0,1", "b.mp4,2,3", "b.mp4,0.5,0.2"]
    found = plan("\n".join(["file,start_s,stop_s", *rows]))
    assert drawn(found) == {"007.mp4": "????????11"}
    assert "were cut there: 1" in found.notes[0]
    assert [str(row).removeprefix("labels.csv, ") for row in found.unmatched] == [
        "line 3 (7): no recording has this name",
        "line 4 (c.mp4): it could be x/c.mp4 or y/c.mp4; give its folder and extension",
        "line 5 (z/c.mp4): no recording has this name",
        "line 6 (b.mp4): it starts outside the recording, which lasts 1.00 s",
        "line 7 (b.mp4): its stop is not after its start",
    ]


def test_a_name_whose_zeros_a_spreadsheet_dropped_is_found(plan):
    assert plan("file,label\n7,1").whole == {"007.mp4": 1}


def test_whole_recording_labels(plan):
    text = "file,fell\na.mp4,Yes\nb.mp4,none\n007.mp4,\nx/c.mp4,0\nx/c.mp4,1"
    found = plan(text, label_column="fell")
    assert found.whole == {"a.mp4": 1, "b.mp4": 0}
    assert [row.where for row in found.unmatched] == ["labels.csv, line 5", "labels.csv, line 6"]


@pytest.mark.parametrize(
    ("text", "question", "answer"),
    [
        ("file,start,stop\na.mp4,2,5", "seconds or frames", {"unit": "frames"}),
        ("file,start_s,stop_s,label\na.mp4,.2,.5,2", "'2'", {"labels": {"2": "fall"}}),
        ("file,start_s,stop_s,label\na,.2,.5,fall\na,0,1,sit", "'sit'", {"labels": {"sit": None}}),
    ],
)
def test_what_a_table_leaves_open_is_asked(plan, text, question, answer):
    with pytest.raises(DugongError, match=question):
        plan(text)
    assert drawn(plan(text, **answer)) == {"a.mp4": "??111?????"}


def test_a_start_with_no_stop_is_not_read_as_a_label_for_the_whole_recording(plan):
    with pytest.raises(DugongError, match="needs a start and a stop"):
        plan("file,start_s,label\na.mp4,0.2,fall")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.csv", "file,time,label\na.mp4,0:00,background\na.mp4,0:00.2,fall\na.mp4,0:00.5,no"),
        ("a.csv", "Time (ms),Event\n500,none\n0,none\n200,fall\n1000,none"),
        ("a.mp4.csv", "id,start_s,stop_s,label\n1,0,1,background\n2,0.2,0.5,fall"),
        ("a_labels.tsv", "t\tFall\n" + "".join(f"{t / 20}\t{4 <= t < 10:d}\n" for t in range(20))),
        ("a.txt", "0.0\t1.0\tbackground\n0.2\t0.5\tfall\n"),
        ("a.csv", "time,event,status\n0,no,start\n.2,fall,start\n.5,fall,stop\n1,no,stop"),
    ],
)
def test_logs_and_files_named_after_their_recording(plan, name, text):
    found = plan(text, name)
    assert (drawn(found), found.unmatched) == ({"a.mp4": "0011100000"}, [])


def test_a_log_says_nothing_of_time_that_it_does_not_reach(plan):
    sampled = "time,fall\n0,0\n0.1,0\n0.2,1\n0.3,1\n0.4,1"
    assert drawn(plan(sampled, "a.csv")) == {"a.mp4": "00111?????"}
    assert drawn(plan("time,label\n0.2,fall\n0.7,fall", "a.csv")) == {"a.mp4": "??1????1??"}


@pytest.mark.parametrize("time", ["", "inf"])
def test_a_finding_in_a_log_does_not_run_on_past_a_row_with_no_time(plan, time):
    found = plan(f"time,label\n0,no\n0.2,fall\n{time},no", "a.csv")
    assert (found.frames, [row.where for row in found.unmatched]) == ({}, ["a.csv, line 4"])


def test_a_column_for_each_finding_in_a_folder_of_logs(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,FoG,fall\n0,0,0\n0.2,1,0\n0.4,0,1\n0.6,0,0")
    (tmp_path / "b.csv").write_text("frame,freeze\n0,0\n1,1")
    reading = [tmp_path], RecordingNames(RECORDINGS), (*CLASSES, "freeze")
    with pytest.raises(DugongError, match="'FoG'"):
        plan_import(*reading, ImportOptions())
    found = plan_import(*reading, ImportOptions(labels={"FoG": "freeze"}))
    assert drawn(found) == {"a.mp4": "0022110000", "b.mp4": "02????????"}


def by_reader(plan):
    return {reader: drawn(own) for reader, own in plan.readers.items()}


def test_each_reader_keeps_their_own_rows(plan):
    text = "file,start_s,stop_s,label,Rater\na,0.2,0.6,fall,Ann\na,0.4,0.8,background,Bo"
    found = plan(f"{text}\na,0,0.1,fall,ann ")
    assert by_reader(found) == {"Ann": {"a.mp4": "1?1111????"}, "Bo": {"a.mp4": "????0000??"}}
    assert (drawn(found), found.disputed) == ({"a.mp4": "1?11??00??"}, [])
    assert by_reader(plan(text, reader="Bo")) == {"Bo": {"a.mp4": "????0000??"}}
    assert list(plan(text.replace("Bo", "Ann"), reader="Cy").readers) == ["Cy"]
    assert list(plan(text.replace("Bo", ""), reader="Cy").readers) == ["Ann", "Cy"]
    assert list(plan(text.replace("Ann", "Zoë").replace("Bo", "Zoe\u0308")).readers) == ["Zoë"]
    with pytest.raises(DugongError, match="Ann, Bo, so they cannot all be Cy's"):
        plan(text, reader="Cy")


def elan(*tiers):
    """Each tier has its attributes, and one annotation's value or None. Tier n is at n tenths."""
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="{n}" TIME_VALUE="{n}00"/>' for n in range(9))
    body = "".join(
        f'<TIER {about}><ALIGNABLE_ANNOTATION TIME_SLOT_REF1="{n}" TIME_SLOT_REF2="{n + 1}">'
        f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></TIER>"
        if value is not None
        else f"<TIER {about}/>"
        for n, (about, value) in enumerate(tiers)
    )
    return f"<ANNOTATION_DOCUMENT>{slots}{body}</ANNOTATION_DOCUMENT>"


@pytest.mark.parametrize(
    ("first", "second", "reader", "expected"),
    [
        ('"fall" ANNOTATOR="Ann"', ('"x" ANNOTATOR="Bo"', "fall"), None, {"Ann": "10", "Bo": "01"}),
        ('"Ann"', ('"Bo"', "fall"), None, {"Ann": "10", "Bo": "01"}),
        ('"rater1"', ('"rater2"', None), None, {"rater1": "10", "rater2": "00"}),
        ('"left"', ('"right"', "fall"), "Cy", {"Cy": "11"}),
        ('"events"', ('"fall"', ""), None, {"": "11"}),
        ('"events" ANNOTATOR="Ann"', ('"notes"', "dark"), None, {"Ann": "10"}),
    ],
)
def test_elan_tiers_and_annotators(plan, first, second, reader, expected):
    text = elan((f"TIER_ID={first}", "fall"), (f"TIER_ID={second[0]}", second[1]))
    found = plan(text, "a.eaf", rest_is_background=True, labels={"dark": None}, reader=reader)
    assert {name: own["a.mp4"][:2] for name, own in by_reader(found).items()} == expected


@pytest.mark.parametrize(
    ("observed", "readers"),
    [("a_Ann:a a_Bo:a b_Ann:b", ["Ann", "Bo"]), ("monday:a tuesday:b", [""])],
)
def test_two_boris_observations_of_one_file_are_two_readers(plan, observed, readers):
    pairs = (each.split(":") for each in observed.split())
    rows = [f"{name}\t/v/{file}.mp4\t1\tfall\tSTATE\t0.2\t0.5" for name, file in pairs]
    assert list(plan(BORIS + "\n".join(rows), "events.tsv").readers) == readers


def test_rows_of_one_reader_that_disagree_are_left_out(plan):
    unnamed = plan("file,start_s,stop_s,label\na,0.2,0.4,fall\na,0.2,0.4,background")
    assert (unnamed.frames, len(unnamed.disputed)) == ({}, 2)


def test_a_recording_that_an_unmatched_row_may_mean_is_not_filled_in(plan):
    text = "file,start_s,stop_s\nx/c.mp4,0,0.1\nc.mp4,0.5,0.6"
    assert drawn(plan(text, rest_is_background=True)) == {"x/c.mp4": "1?????????"}


@pytest.mark.parametrize(
    ("source", "durations", "times", "labelled"),
    [
        ("/v/a.mp4", "1.000", "0.2\t0.5", "a.mp4"),
        ("/v/gone.mp4;/v/b.mp4", "7.000;1.000", "7.2\t7.5", "b.mp4"),
        ("/v/a.mp4;/v/b.mp4|player #2:/v/007.mp4", "1.000;1.000|1.000", "1.2\t1.5", "b.mp4"),
    ],
)
def test_boris_lists_an_observations_files(plan, source, durations, times, labelled):
    text = (
        "Observation id\tSource\tTotal duration\tMedia duration (s)\tBehavior\tBehavior type\t"
        "Start (s)\tStop (s)\tMedia file name\n"
        f"one\tplayer #1:{source}\t0.3\t{durations}\tfall\tSTATE\t{times}\t/v/{labelled}"
    )
    found = plan(text, "events.tsv")
    assert (drawn(found), found.unmatched) == ({labelled: "??111?????"}, [])


def test_boris_pairs_a_start_with_the_stop_of_its_own_modifier(plan):
    edges = ["left,START,0.1", "right,START,0.2", "left,STOP,0.4", "right,STOP,0.6"]
    text = "Media file name,Behavior,Modifier #1,Behavior type,Time\n"
    assert drawn(plan(text + "".join(f"a.mp4,fall,{e}\n" for e in edges))) == {
        "a.mp4": "?11111????"
    }


BORIS = "Observation id\tMedia file\tTotal length\tBehavior\tBehavior type\tStart (s)\tStop (s)\n"


def test_boris_counts_time_across_the_files_of_an_observation(plan):
    rows = ["a.mp4\t2\tfall\tSTATE\t0.8\t1.2", "b.mp4\t2\tfall\tPOINT\t1.55\t1.55"]
    found = plan(BORIS + "".join(f"one\t{row}\n" for row in rows), "events.tsv")
    assert drawn(found) == {"a.mp4": "????????11", "b.mp4": "11???1????"}


def test_boris_events_beside_a_file_of_unknown_length_are_not_guessed(plan):
    rows = ["a.mp4\t3\tfall\tSTATE\t0.1\t0.2", "b.mp4\t3\tfall\tSTATE\t2.1\t2.2"]
    found = plan(BORIS + "".join(f"one\t{row}\n" for row in rows), "events.tsv")
    assert not found.frames
    assert ["plays other files too" in row.reason for row in found.unmatched] == [True, True]


def test_boris_tabular_events(plan):
    text = (
        "Observation id,one,,,,\n\nMedia file(s),,,,,\nPlayer #1,/v/a.mp4,,,,\n\n"
        "Time,Media file path,Total length,Subject,Behavior,Status\n"
        "0.2,/v/a.mp4,1,,fall,START\n0.5,/v/a.mp4,1,,fall,STOP\n0.8,/v/a.mp4,1,,fall,START\n"
    )
    found = plan(text)
    assert drawn(found) == {"a.mp4": "??111?????"}
    assert found.unmatched[0].where == "labels.csv, line 9"


def test_elan_with_a_time_origin_and_a_tier_named_for_the_finding(plan):
    text = """<ANNOTATION_DOCUMENT><HEADER>
      <MEDIA_DESCRIPTOR MEDIA_URL="file:///D:/ward%203/a.wav"/>
      <MEDIA_DESCRIPTOR MEDIA_URL="file:///D:/ward%203/a.mp4" TIME_ORIGIN="100"/></HEADER>
      <TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="100"/>
        <TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="400"/></TIME_ORDER>
      <TIER TIER_ID="Fall"><ANNOTATION>
        <ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
        <ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
    assert drawn(plan(text, "notes.eaf")) == {"a.mp4": "??111?????"}


def test_edf_annotations_in_the_recording_or_beside_it(tmp_path):
    marks = [edfio.EdfAnnotation(0.5, 0.5, "Fall")]
    edfio.Edf([edfio.EdfSignal(np.arange(40.0), 20)], annotations=marks).write(tmp_path / "a.edf")
    edfio.Edf([], annotations=marks).write(tmp_path / "a-annotations.edf")
    names = RecordingNames(probe_file(tmp_path / "a.edf"))
    for file in ("a.edf", "a-annotations.edf"):
        found = plan_import([tmp_path / file], names, CLASSES, ImportOptions())
        assert drawn(found) == {"a.edf": "??11????"}


def timeline(start, end):
    value = {"ranges": [{"start": start, "end": end}], "timelinelabels": ["fall"]}
    return {"result": [{"type": "timelinelabels", "value": value}]}


def test_label_studio_tasks_that_nobody_annotated_stay_unreviewed(plan):
    choice = {"result": [{"type": "choices", "value": {"choices": ["fall"]}}]}
    tasks = [
        {
            "id": 1,
            "data": {"video": "/data/upload/3/1a2b3c4d-a.mp4"},
            "annotations": [timeline(3, 5)],
        },
        {"id": 2, "data": {"video": "/data/local-files/?d=x%2Fc.mp4"}, "annotations": [choice]},
        {"id": 3, "data": {"recording": "b.mp4"}, "predictions": [timeline(1, 2)]},
        {"id": 4, "data": {"video": "007.mp4"}, "annotations": [{"was_cancelled": True}]},
    ]
    found = plan(json.dumps(tasks), "tasks.json", rest_is_background=True)
    assert (drawn(found), found.whole) == ({"a.mp4": "0011100000"}, {"x/c.mp4": 1})


def test_label_studio_frames_are_counted_at_its_own_rate(plan):
    project = {"label_config": '<Video name="video" frameRate="20"/>'}
    message = {
        "annotation": timeline(5, 10),
        "task": {"data": {"video": "a.mp4"}},
        "project": project,
    }
    assert drawn(plan(json.dumps(message), "one.json")) == {"a.mp4": "??111?????"}


def label_studio(tmp_path, recordings, file, *values, **data):
    result = [{"type": "some", "value": value} for value in values]
    task = {"id": 1, "data": data or {"it": f"/data/upload/3/1a2b3c4d-{file}"}}
    task |= {"file_upload": f"1a2b3c4d-{file}", "annotations": [{"result": result}]}
    (tmp_path / "tasks.json").write_text(json.dumps([task]))
    return plan_import(
        [tmp_path / "tasks.json"], RecordingNames(recordings), CLASSES, ImportOptions(True)
    )


@pytest.mark.parametrize(
    ("stamp", "edges"),
    [
        (lambda row: row / 20, [0.5, 1]),
        (lambda row: 5000 + 50 * row, [5500, 6000]),
        (lambda row: row / 20, [10, 20]),
        (
            lambda row: f"2024-03-01 10:00:{row / 20:05.2f}",
            ["2024-03-01 10:00:00.50", "2024-03-01 10:00:01.00"],
        ),
    ],
)
def test_label_studio_time_series(tmp_path, stamp, edges):
    trace = tmp_path / "walk.csv"
    trace.write_text("time,x\n" + "".join(f"{stamp(row)},{row}.5\n" for row in range(30)))
    region = {"start": edges[0], "end": edges[1], "timeserieslabels": ["fall"]}
    found = label_studio(tmp_path, probe_file(trace), "walk.csv", region)
    assert drawn(found) == {"walk.csv": "001100"}


@pytest.mark.parametrize(
    ("edges", "data"), [((19, 23), {}), ((12, 16), {"text": "The patient fell twice"})]
)
def test_label_studio_text_is_counted_in_characters(tmp_path, edges, data):
    (tmp_path / "visit.txt").write_bytes(b"Seen.\r\nThe patient fell twice")
    words = {"start": edges[0], "end": edges[1], "text": "fell", "labels": ["fall"]}
    found = label_studio(tmp_path, probe_file(tmp_path / "visit.txt"), "visit.txt", words, **data)
    assert drawn(found) == {"visit.txt": "000010"}


def test_label_studio_cleans_the_names_of_uploads(tmp_path):
    ward, value = recording("ward 3 (left).mp4"), timeline(3, 5)["result"][0]["value"]
    assert drawn(label_studio(tmp_path, [ward], "ward_3_left.mp4", value)) == {
        ward.name: "0011100000"
    }
    both = [ward, recording("ward_3_left.mp4")]
    assert not label_studio(tmp_path, both, "ward_3_left.mp4", value).frames


def test_a_recording_with_an_unread_result_is_not_filled_in(tmp_path):
    found = label_studio(tmp_path, RECORDINGS, "a.mp4", {"start": 0, "end": 1, "other": ["fall"]})
    assert (found.frames, len(found.unmatched)) == ({}, 1)


def test_label_studio_annotators_who_disagree(plan):
    annotations = [timeline(1, 4) | {"completed_by": 1}, timeline(3, 6) | {"completed_by": 2}]
    task = json.dumps({"data": {"video": "a.mp4"}, "annotations": annotations})
    found = plan(task, "one.json", rest_is_background=True)
    assert by_reader(found) == {"1": {"a.mp4": "1111000000"}, "2": {"a.mp4": "0011110000"}}
    assert drawn(found) == {"a.mp4": "??11??0000"}


@pytest.mark.parametrize("name", ["x.json", "x.eaf"])
@pytest.mark.parametrize("text", ["", "[1]", "<a>", "<a/>"])
def test_a_file_of_another_kind_is_refused_by_name(plan, name, text):
    with pytest.raises(DugongError, match=name):
        plan(text, name)


SHORT = [recording("a.mp4", 3), recording("b.mp4", 1)]


def votes(path, content, abstain=-1):
    path.write_text(content) if isinstance(content, str) else np.save(path, content)
    return plan_votes(
        read_votes(path), RecordingNames(SHORT), CLASSES, ImportOptions(abstain=abstain)
    )


@pytest.mark.parametrize(
    ("name", "content", "abstain"),
    [
        ("L.npy", np.array([[1], [1], [-1], [0]]), -1),
        ("L.npy", np.array([[1], [1], [0], [-1]]), 0),
        ("L.csv", ",L_0\n0,1\n1,1\n2,\n3,0", -1),
        ("L.csv", "recording,frame,L_0\na,1,1\na,0,1\nb,0,0\nz,0,1", -1),
        ("L.csv", "recording,L_0,remark\na,1,seen\na,1\na,-1\nb,0", -1),
    ],
)
def test_a_snorkel_matrix(tmp_path, name, content, abstain):
    [(source, found)] = votes(tmp_path / name, content, abstain).sources.items()
    frames = {recording: own.tolist() for recording, own in found.frames.items()}
    assert (source, frames) == ("L_0", {"a.mp4": [1, 1, -1], "b.mp4": [0]})


@pytest.mark.parametrize(
    ("name", "content", "abstain", "cause"),
    [
        ("L.npy", np.zeros((5, 2)), -1, "5 rows, but the project has 4 frames"),
        ("L.npy", np.array([[{}]] * 4), -1, "not a matrix of numbers"),
        ("L.npy", np.array([[1], [2], [0], [0]]), 0, "where 0 abstains, uses labels"),
        ("L.csv", "recording,frame,x\na,3,1", -1, "line 2: a.mp4 has frames 0 to 2"),
    ],
)
def test_a_matrix_that_does_not_fit_is_refused(tmp_path, name, content, abstain, cause):
    with pytest.raises(DugongError, match=cause):
        votes(tmp_path / name, content, abstain)
