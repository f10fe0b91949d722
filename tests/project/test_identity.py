"""Labels, sides, codes and tables follow contents, and never a name alone."""

import io
import os
import random

import numpy as np
import pytest

from dugong_core import Project
from dugong_core.cli import main
from dugong_core.data.expert import UNREVIEWED, Marks
from dugong_core.exchange.exports import ExportOptions
from dugong_core.exchange.imports import ImportOptions
from dugong_core.project.catalog.labels import meanings_in_force
from dugong_core.project.catalog.metadata import doubtful_ids
from dugong_core.recordings import ReadOptions
from tests.clips import write_clip
from tests.project.traces import spans_of
from tests.recordings.dicoms import numbered, write_dicom, write_series


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


def patients_of(project):
    return {each.name: each.patient for each in project.recordings}


def codes_of(project, out):
    project.run()
    project.exchange.export(out, ExportOptions(codes=True))
    lines = project.exchange.key_path.read_text(encoding="utf-8-sig").replace('"', "").splitlines()
    return {name: code for code, name in (line.split(",") for line in lines[1:])}


def site(folder, frames, patient):
    write_clip(folder / "a.mp4", frames)
    (folder / "clips.csv").write_text(f"file,patient\na.mp4,{patient}\n")
    return folder


def uploaded(project, *paths):
    files = [(path.name, io.BytesIO(path.read_bytes())) for path in paths]
    return project.add(project.catalog.store_uploads(files))


def test_labels_side_and_code_return_under_another_name(project, tmp_path):
    path = write_clip(tmp_path / "in" / "ward" / "visit1.mp4", 20)
    write_clip(tmp_path / "in" / "other.mp4", 21)
    project.add(tmp_path / "in")
    project.expert.label_span("ward/visit1.mp4", 5, 10, 1)
    project.split.assign({"ward/visit1.mp4": "test"})
    code = codes_of(project, tmp_path / "first")["ward/visit1.mp4"]
    project.catalog.remove(["ward/visit1.mp4"])
    assert (project.expert.marks, project.expert.undo()) == ({}, [])

    assert project.add(path).added == ["visit1.mp4"]
    assert spans_of(project, "visit1.mp4") == [(5, 10, 1)]
    assert project.split.test_recordings == {"visit1.mp4"}
    assert codes_of(project, tmp_path / "second")["visit1.mp4"] == code
    assert project.expert.undo() == ["visit1.mp4"]


def test_a_namesake_gets_no_label_side_code_or_address(project, tmp_path):
    project.add([write_clip(tmp_path / "day1" / "IM1.mp4", 20), write_clip(tmp_path / "b.mp4", 9)])
    project.expert.label_span("IM1.mp4", 5, 10, 1)
    project.split.assign({"IM1.mp4": "test"})
    code, address = codes_of(project, tmp_path / "first")["IM1.mp4"], project.recordings[0].id
    project.catalog.remove(["IM1.mp4"])

    report = project.add(write_clip(tmp_path / "day2" / "IM1.mp4", 20, rate=10))
    assert (report.notes, project.expert.marks, project.catalog.held_labels()) == ([], {}, [])
    assert not project.importing.names().matching(code)
    assert codes_of(project, tmp_path / "second")["IM1.mp4"] != code
    assert project.recordings[0].id != address
    project.expert.label_span("IM1.mp4", 0, 1, 0)
    assert not project.split.test_recordings


def test_labels_follow_files_that_swap_names_and_slices_keep_their_own(project, tmp_path):
    a, b = write_clip(tmp_path / "in" / "a.mp4", 20), write_clip(tmp_path / "in" / "b.mp4", 21)
    write_series(tmp_path / "in" / "cine", 11, 2)
    project.add(tmp_path / "in")
    assert [each.name for each in project.recordings][2:] == [f"cine#{n}" for n in range(11)]
    project.expert.label_span("a.mp4", 5, 10, 1)
    project.expert.label_span("cine#10", 0, 1, 1)
    project.catalog.remove([f"cine#{n}" for n in range(11)])
    a.rename(tmp_path / "spare"), b.rename(a), (tmp_path / "spare").rename(b)
    (tmp_path / "in" / "cine").rename(tmp_path / "in" / "heart")
    project.add(tmp_path / "in")
    assert sorted(project.expert.marks) == ["b.mp4", "heart#10"]
    assert not project.catalog.held_labels()


@pytest.mark.parametrize("by_relink", [False, True])
def test_a_backup_takes_the_place_of_a_file_that_was_damaged(project, tmp_path, by_relink):
    project.add(path := write_clip(tmp_path / "in" / "a.mp4", 20))
    project.expert.label_span("a.mp4", 5, 10, 1)
    backup = write_clip(tmp_path / "backup" / "a.mp4", 20)
    path.write_text("broken")
    project.catalog.refresh()
    (project.catalog.relink if by_relink else project.add)(backup.parent)
    assert [each.paths for each in project.recordings] == [(backup,)]
    assert (spans_of(project, "a.mp4"), project.catalog.troubles) == ([(5, 10, 1)], {})


def test_labels_are_held_where_the_same_bytes_now_give_other_frames(project, tmp_path):
    project.add(path := write_clip(tmp_path / "a.mp4", 20))
    project.expert.label_span("a.mp4", 5, 10, 1)
    project.catalog.remove(["a.mp4"])
    with project.database.write() as db:  # As if an earlier version had read another order.
        db.execute("UPDATE recordings SET identity = replace(identity, ':', '@order:')")
    assert "set aside" in project.add(path).notes[0]
    assert (project.expert.marks, len(project.catalog.held_labels())) == ({}, 1)
    project.catalog.restore_labels("a.mp4")
    project.catalog.remove(["a.mp4"])
    assert not project.add(path).notes
    assert spans_of(project, "a.mp4") == [(5, 10, 1)]


def test_a_table_stays_after_a_relink_to_the_wrong_folder(project, tmp_path):
    project.add(site(tmp_path / "north", 3, "ann"))
    moved = (tmp_path / "north").rename(tmp_path / "moved")
    project.catalog.relink(site(tmp_path / "south", 4, "bob"))
    assert patients_of(project) == {"a.mp4": "ann"}
    project.catalog.relink(moved)
    assert [table.path for table in project.catalog.contents.tables] == [moved / "clips.csv"]


def test_a_second_site_leaves_the_table_of_one_that_is_unreachable(project, tmp_path):
    project.add(site(tmp_path / "north", 3, "ann"))
    moved = (tmp_path / "north").rename(tmp_path / "moved")
    project.add(site(tmp_path / "south", 4, "bob"))
    assert patients_of(project) == {"a.mp4": "ann", "south/a.mp4": "bob"}
    project.add(moved)
    assert patients_of(project) == {"a.mp4": "ann", "south/a.mp4": "bob"}
    assert len(project.catalog.contents.tables) == 2


def test_a_second_upload_of_a_table_adds_to_the_first(project, tmp_path):
    uploaded(project, *site(tmp_path / "north", 3, "ann").iterdir())
    uploaded(project, *site(tmp_path / "south", 4, "bob").iterdir())
    assert patients_of(project) == {"a.mp4": "ann", "upload 2/a.mp4": "bob"}
    uploaded(project, write_clip(tmp_path / "c.mp4", 5))
    (tmp_path / "clips.csv").write_text("file,patient\nc.mp4,cy\n")
    uploaded(project, tmp_path / "clips.csv")
    assert patients_of(project) == {"a.mp4": "ann", "c.mp4": "cy", "upload 2/a.mp4": "bob"}


@pytest.mark.parametrize("spoil", [lambda data: data[: len(data) * 9 // 10], lambda data: b"junk"])
def test_a_bad_upload_holds_no_name(project, tmp_path, spoil):
    folder = site(tmp_path / "north", 30, "ann")
    uploaded(project, folder / "clips.csv")
    good = (folder / "a.mp4").read_bytes()
    for data in (spoil(good), good):
        project.add(project.catalog.store_upload("a.mp4", io.BytesIO(data)))
    assert patients_of(project) == {"a.mp4": "ann"}
    assert project.recordings[0].frames == 30


@pytest.mark.parametrize("saved_by_format_1", [False, True])
def test_a_column_of_labels_changes_only_its_own(project, tmp_path, saved_by_format_1):
    path = tmp_path / "walk.csv"
    path.write_text("time_s,x,mark\n" + "".join(f"{t / 4},{t},{t // 4}\n" for t in range(12)))
    meanings = {"1": "background", "2": "finding"}

    def read(labels, **options):
        project.add(path, options=ReadOptions(label_column="mark", **options), labels=labels)
        return project.expert.labels().frames.tolist()

    assert read(meanings) == [-1] * 4 + [0] * 4 + [1] * 4
    if saved_by_format_1:
        with project.database.write("expert") as db:
            for table in ("expert_labels", "column_labels"):
                db.execute(f"UPDATE {table} SET marks = replace(marks, 'column', 'import')")
    project.expert.label_span("walk.csv", 0, 1, 1, "import")
    project.expert.label_span("walk.csv", 5, 6, 1, "import")
    project.expert.label_span("walk.csv", 10, 12, UNREVIEWED)
    edited = project.expert.labels().frames.tolist()
    assert meanings_in_force(project, [path], "mark", "012") == {"0": "", **meanings}
    assert read(meanings, channel_names=("ankle",)) == edited

    assert read({}) == [1, -1, -1, -1, -1, 1] + [-1] * 6
    project.expert.undo()
    assert project.expert.labels().frames.tolist() == read(meanings) == edited


def test_the_user_is_asked_about_one_patient_id_in_all_files(project, tmp_path, capsys):
    for number in range(3):
        tags = {"PatientID": "SITE7", "FrameTime": 40}
        write_dicom(tmp_path / "in" / f"{number}.dcm", numbered(2 + number), **tags)

    def groups_after(*words):
        assert main(["add", str(project.folder), str(tmp_path / "in"), *words]) == 0
        asked = "Are they all of one patient?" in capsys.readouterr().out
        return len({each.group for each in project.recordings}), asked

    assert groups_after() == (1, True)
    assert groups_after("--same-patient", "no") == groups_after() == (3, False)
    assert groups_after("--same-patient", "yes") == groups_after() == (1, False)


def test_a_placeholder_among_real_ids_is_doubted_and_they_are_not(project, tmp_path):
    for number, patient in enumerate(["MRN1", "MRN1", "Anonymous", "Anonymous"]):
        write_dicom(tmp_path / "in" / f"{number}.dcm", numbered(2), PatientID=patient, FrameTime=40)
    project.add(tmp_path / "in")
    assert list(doubtful_ids(project).values()) == [["2.dcm", "3.dcm"]]


class Reference:
    """One reader's labels by (content, question), in plain Python.

    Content n is a trace whose one channel is "x{n}".
    """

    FRAMES, CONTENTS = 8, 4

    def __init__(self):
        self.labels = dict.fromkeys(np.ndindex(self.CONTENTS, 2), [-1] * self.FRAMES)
        self.done, self.undone = [], []

    def edit(self, spans):
        step = {}
        for key, (start, stop, label) in spans.items():
            before = self.labels[key]
            step[key] = before, before[:start] + [label] * (stop - start) + before[stop:]
            self.labels[key] = step[key][1]
        self.done.append((max((n for n, _ in self.done), default=0) + 1, step))
        self.undone = []

    def travel(self, present, back):
        source, target = (self.done, self.undone) if back else (self.undone, self.done)
        if numbers := [number for number, step in source if present & step.keys()]:
            chosen = max(numbers) if back else min(numbers)
            for step in (step for number, step in source if number == chosen):
                moved = {key: step.pop(key) for key in present & step.keys()}
                self.labels |= {key: pair[not back] for key, pair in moved.items()}
                target.append((chosen, moved))
        self.done = [entry for entry in self.done if entry[1]]

    def has_labels(self, content):
        return any(max(self.labels[content, question]) >= 0 for question in (0, 1))

    def forget_steps(self, content):
        for _, step in (*self.done, *self.undone):
            for question in (0, 1):
                step.pop((content, question), None)


@pytest.mark.parametrize("seed", range(3))
def test_no_label_is_lost_or_changes_its_content_question_or_reader(project, tmp_path, seed):
    rng, references, data = random.Random(seed), [Reference(), Reference()], tmp_path / "data"
    questions = [project.define_question("first"), project.define_question("second")]
    project.readers.add("Bo")
    places = [data / folder / name for folder in ("x", "y", "x/z") for name in ("a.csv", "b.csv")]
    (data / "x" / "z").mkdir(parents=True), (data / "y").mkdir()
    for content, path in enumerate(rng.sample(places, Reference.CONTENTS)):
        path.write_text(f"time_s,x{content}\n" + "".join(f"{t / 8},{t}\n" for t in range(16)))

    def present():
        return {int(each.channels[0][1:]): each.name for each in project.recordings}

    def in_use():
        return list(project.question_ids.values())

    def in_reach():
        return {(content, question) for content in present() for question in in_use()}

    def new_name():
        return f"name {rng.getrandbits(32)}"

    def change(reader, key):
        """A span that changes its first frame, so that it is always a step of undo."""
        start = rng.randrange(Reference.FRAMES)
        label = 1 - max(references[reader].labels[key][start], 0)
        return start, rng.randint(start + 1, Reference.FRAMES), label

    def add():
        project.add(rng.choice([data, data / "x", data / "y", *data.rglob("*.csv")]))

    def remove():
        project.catalog.remove(rng.sample(sorted(present().values()), min(len(present()), 1)))

    def move():
        """To a free place, or in exchange for another file."""
        one = rng.choice(sorted(data.rglob("*.csv")))
        other = rng.choice([place for place in places if place != one])
        spare = other.rename(tmp_path / "spare") if other.exists() else None
        one.rename(other)
        if spare:
            spare.rename(one)
        for path in (path for path in (one, other) if path.exists()):
            os.utime(path, ns=(0, rng.getrandbits(50)))

    def relink():
        project.catalog.relink(rng.choice([data, data / "y"]))

    def recut():
        """Into frames of half the length, and back."""
        project.add(data)
        recording = rng.choice(project.recordings)
        for seconds in (0.125, 0.25):
            project.add(recording.paths[0], options=ReadOptions(frame_seconds=seconds))
        content = int(recording.channels[0][1:])
        if any(each.has_labels(content) for each in references):
            for each in references:
                each.forget_steps(content)

    def regroup():
        project.catalog.name_patients(rng.choice(["", "{patient}"]))

    def rename():
        question = questions[rng.choice(in_use())]
        project.question_editor.rename(question.question_id, new_name())
        question.name_classes([new_name(), new_name()])
        project.readers.rename(rng.randrange(2), new_name())

    def change_kind():
        """Of any question, which also brings a removed one back."""
        name = rng.choice(questions).settings.name
        project.define_question(name, ordered=rng.random() < 0.5, whole=rng.random() < 0.5)

    def remove_question():
        if len(in_use()) > 1:
            project.question_editor.remove(rng.choice(in_use()))

    def label():
        reader, question = rng.randrange(2), rng.choice(in_use())
        for content in rng.sample(sorted(present()), min(len(present()), 1)):
            span = change(reader, (content, question))
            questions[question].expert.by(reader).label_span(present()[content], *span)
            references[reader].edit({(content, question): span})

    def import_():
        reader, question = rng.randrange(2), rng.choice(in_use())
        keys = [(content, question) for content in sorted(present())[:2]]
        if spans := {key: change(reader, key) for key in keys}:
            rows = [",".join(map(str, (present()[n], *span))) for (n, _), span in spans.items()]
            table = tmp_path / "labels.csv"
            table.write_text("\n".join(["recording,start_frame,stop_frame,label", *rows]))
            options = ImportOptions(reader=project.readers.by_id[reader])
            questions[question].importing.import_expert([table], options, overwrite=True)
            references[reader].edit(spans)

    def undo():
        project.expert.by(reader := rng.randrange(2)).undo()
        references[reader].travel(in_reach(), back=True)

    def redo():
        project.expert.by(reader := rng.randrange(2)).redo()
        references[reader].travel(in_reach(), back=False)

    def check(log):
        assert len(present()) == len(project.recordings), log
        for reader, question in np.ndindex(2, 2):
            marks = questions[question].expert.by(reader).marks
            for content, name in present().items():
                frames = marks.get(name, Marks()).on_frames(Reference.FRAMES)
                assert frames.tolist() == references[reader].labels[content, question], log

    refresh, log = project.catalog.refresh, []
    project.add(data)
    on_files = [add, add, remove, move, move, relink, refresh, recut, regroup]
    on_questions = [rename, change_kind, change_kind, remove_question]
    on_labels = [label, label, label, label, import_, import_, undo, undo, undo, redo, redo]
    for action in rng.choices([*on_files, *on_questions, *on_labels], k=100):
        log.append(action.__name__)
        action()
        check(log)
    project.add(data)
    assert len(present()) == Reference.CONTENTS
    check(log)
