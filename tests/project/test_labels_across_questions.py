"""Labels stay with their question, class and reader while the questions change around them."""

import pytest

from dugong_core import DugongError, Project
from dugong_core.cli import main
from dugong_core.data.expert import DISPUTED
from dugong_core.evaluation.methods import ReadingSummary
from dugong_core.evaluation.scoring import from_expert_labels
from dugong_core.project.catalog.labels import question_of_column
from dugong_core.recordings import ReadOptions
from tests.project.traces import spans_of

NAME = "ward.csv"


@pytest.fixture
def path(tmp_path):
    rows = "".join(f"{t / 4},{t % 5},{int(t < 20)},{int(t >= 30)}\n" for t in range(40))
    (tmp_path / NAME).write_text(f"time_s,x,walks,shakes\n{rows}")
    return tmp_path / NAME


@pytest.fixture
def walk(tmp_path, path):
    project = Project.create(tmp_path / "project").define_question("walk")
    project.add(path)
    return project


@pytest.fixture
def tremor(walk):
    return walk.define_question("tremor", ["none", "mild", "severe"])


def test_a_column_of_labels_is_read_again_for_the_question_that_took_it(walk, tremor, path):
    tremor.add(path, options=ReadOptions(label_column="shakes"))
    assert question_of_column(walk, [path], "shakes") == tremor.question_id
    assert question_of_column(walk, [path], "walks") == walk.question_id
    walk.add(path, options=ReadOptions(label_column=""))
    assert (tremor.expert.marks, walk.expert.marks) == ({}, {})
    walk.expert.undo()
    assert spans_of(tremor, NAME) == [(0, 30, 0), (30, 40, 1)]


def test_one_questions_column_of_labels_stays_hidden_when_another_takes_its_own(walk, tremor, path):
    walk.add(path, options=ReadOptions(label_column="walks"))
    tremor.add(path, options=ReadOptions(label_column="shakes"))
    assert walk.recordings[0].channels == ("x",)
    assert question_of_column(walk, [path], "shakes") == tremor.question_id
    walk.add(path, options=ReadOptions(label_column=""))
    assert (spans_of(walk, NAME), tremor.expert.marks) == ([(0, 20, 1), (20, 40, 0)], {})


def test_undo_leaves_a_removed_question_alone(walk, tremor):
    walk.expert.label_span(NAME, 0, 4, 1)
    tremor.expert.label_span(NAME, 0, 4, 2)
    walk.question_editor.remove(tremor.question_id)
    assert walk.expert.steps() == (1, 0)
    walk.expert.undo()
    walk.define_question("tremor")
    assert (spans_of(walk, NAME), spans_of(tremor, NAME)) == ([], [(0, 4, 2)])


def test_redo_brings_no_label_back_as_another_class(walk, tremor):
    walk.expert.label_span(NAME, 0, 4, 1)
    tremor.expert.label_span(NAME, 0, 4, 2)
    tremor.expert.undo()
    tremor.name_classes(["none", "severe", "mild"])
    assert (tremor.expert.redo(), tremor.expert.steps()) == ([], (1, 0))


def test_imported_votes_keep_their_classes_in_place(tremor, tmp_path):
    (tmp_path / "votes.csv").write_text(f"file,vote\n{NAME},severe\n")
    tremor.importing.import_votes(tmp_path / "votes.csv")
    with pytest.raises(DugongError, match="imported votes refer to it"):
        tremor.name_classes(["none", "severe", "mild"])


def test_a_change_of_kind_settles_the_readers_again(walk):
    walk.expert.label_span(NAME, 0, 4, 1)
    walk.expert.by(walk.readers.add("Bo")).label_span(NAME, 10, 20, 0)
    assert walk.dataset().marks[0].highest() == 1
    walk.define_question("walk", whole=True)
    assert walk.dataset().marks[0].somewhere == DISPUTED


def test_a_coded_export_of_several_questions_refuses_a_folder_with_names(walk, tmp_path, capsys):
    words = ["export", str(walk.folder), "--out", str(tmp_path / "out")]
    walk.expert.label_span(NAME, 0, 4, 1)
    assert main(words) == 0
    walk.define_question("tremor")
    assert main([*words, "--codes"]) == 1
    assert "may name recordings" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        f"file,label,Tremor\n{NAME},1,severe",
        f"file,question,label\n{NAME},walk,1\n{NAME},Tremor,severe",
    ],
)
def test_each_question_takes_its_own_part_of_a_table(walk, tremor, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    for question in (walk, tremor):
        question.importing.import_expert([tmp_path / "labels.csv"])
    assert (walk.expert.of(NAME).somewhere, tremor.expert.of(NAME).somewhere) == (1, 2)


def test_metadata_that_is_imported_as_labels_is_hidden_from_sources(walk, tmp_path):
    (table := tmp_path / "clips.csv").write_text(f"file,label,site\n{NAME},1,north")
    walk.catalog.attach_table(table)
    assert "label" in walk.recordings[0].metadata
    assert "now hidden" in walk.importing.import_expert([table]).notes[-1]
    assert walk.recordings[0].metadata.keys() & {"label", "site"} == {"site"}


def test_a_sensors_column_is_reported_as_imported(walk, path):
    walk.add(path, options=ReadOptions(label_column="walks"))
    reading = ReadingSummary.of(walk.dataset(), walk.expert.readings(), 0, False)
    assert (reading.origins, reading.blind) == ({"imported files": 1}, None)
    assert not from_expert_labels(walk.dataset(), "dev").cautions
