import re
import shutil
import zipfile

import pandas as pd
import pytest

from benchmarks.sources_cluster import local_cluster
from dugong_core import Project
from dugong_core.cli import main
from dugong_core.end_model import EndModel, Settings, train
from dugong_core.errors import DugongError
from tests.end_model.samples import (
    CLASSES,
    note,
    save_briefly,
    spot_clip,
    spot_project,
    tremor_trace,
)


def dugong(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Trained by the command, and then left without its project."""
    folder = tmp_path_factory.mktemp("train")
    project = spot_project(folder / "study")
    out = folder / "models" / "spot.pt"
    assert dugong("train", project.folder, "--out", out, "--model=quick") == 0
    shutil.rmtree(folder / "study")
    return out


def test_predict_writes_a_row_for_every_frame_and_names_what_it_left(model, tmp_path, capsys):
    spot_clip(tmp_path / "new" / "ward" / "a.mp4", 1.0, 1.6, rate=50, size=(90, 60), seed=7)
    spot_clip(tmp_path / "new" / "b.mp4", 0, 0, seed=8)
    (tmp_path / "new" / "empty.mp4").touch()
    note(tmp_path / "new" / "letter.txt")
    assert dugong("predict", model, tmp_path / "new", "--out", tmp_path / "out") == 0
    frames = pd.read_csv(tmp_path / "out" / "frames.csv")
    assert frames.groupby("recording").size().to_dict() == {"b.mp4": 60, "ward/a.mp4": 120}
    (episode,) = pd.read_csv(tmp_path / "out" / "episodes.csv").itertuples()
    assert (episode.start_s, episode.stop_s) == pytest.approx((1.0, 1.6), abs=0.1)
    assert pd.read_csv(tmp_path / "out" / "recordings.csv").label.tolist() == [0, 1]
    errors = capsys.readouterr().err
    assert "empty.mp4" in errors
    assert "letter.txt" in errors


def test_a_cluster_gives_the_same_tables(model, tmp_path):
    for seed in range(3):
        spot_clip(tmp_path / "new" / f"{seed}.mp4", seed=seed)
    predict = ("predict", model, tmp_path / "new", "--out")
    assert dugong(*predict, tmp_path / "here") == 0
    with local_cluster(tmp_path, 1) as cluster:
        assert dugong(*predict, tmp_path / "there", "--scheduler", cluster.address) == 0
    tables = [pd.read_csv(tmp_path / name / "frames.csv") for name in ("here", "there")]
    pd.testing.assert_frame_equal(*tables, atol=1e-3)


def test_mistakes_get_one_line_and_write_nothing(model, tmp_path, capsys):
    letter, out = note(tmp_path / "letter.txt").recording.paths[0], tmp_path / "out"
    empty = Project.create(tmp_path / "empty").folder
    for words, expected in [
        (("predict", letter, letter, "--out", out), "not a Dugong model"),
        (("predict", model, letter, "--out", out), "trained on video"),
        (("predict", model, tmp_path / "absent", "--out", out), "absent"),
        (("train", tmp_path, "--out", out, "--passes=0"), "at least 1 pass"),
        (("train", empty, "--out", tmp_path), "is a folder"),
        (("train", empty, "--out", letter), "would be lost"),
        (("train", tmp_path, "--out", model), "project"),
        (("evaluate", empty, "--report", tmp_path), "is a folder"),
        (("evaluate", empty, "--report", letter), "would be lost"),
    ]:
        assert dugong(*words) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert expected in line
        assert not out.exists()


def test_predictions_do_not_replace_exported_labels(model, tmp_path, capsys):
    project, out = spot_project(tmp_path), tmp_path / "out"
    project.exchange.export(out)
    before = (out / "frames.csv").read_bytes()
    assert dugong("predict", model, tmp_path / "clips" / "0.mp4", "--out", out) == 1
    assert "holds exported labels" in capsys.readouterr().err
    assert (out / "frames.csv").read_bytes() == before


def test_a_model_for_notes_leaves_out_rows_of_numbers_unless_told(tmp_path, capsys):
    (new := tmp_path / "new").mkdir()
    save_briefly(
        train([note(new / "a.txt")], CLASSES, Settings(passes=1), tmp_path), tmp_path / "model"
    )
    (new / "trace.txt").write_text("".join(f"{row} 12 -7\n" for row in range(50)))
    (new / "wide.txt").write_text("She has gout.", encoding="utf-16")
    predict = ("predict", tmp_path / "model", new, "--out", tmp_path / "out")
    for more, expected in [((), ["a.txt"]), (("--text-as", "note"), ["a.txt", "trace.txt"])]:
        assert dugong(*predict, *more) == 0
        assert pd.read_csv(tmp_path / "out" / "recordings.csv").recording.tolist() == expected
    assert "this model is for notes" in capsys.readouterr().err


def test_each_started_question_is_in_one_file_and_gets_a_folder(tmp_path, capsys):
    project = Project.create(tmp_path / "project", ["background", "tremor"])
    project.add(tremor_trace(tmp_path / "a.csv").recording.paths[0])
    project.expert.label_recording("a.csv", 0)
    project.expert.label_span("a.csv", 10, 60, 1)
    grade = project.define_question("grade", ["0", "1", "2"], ordered=True, whole=True)
    grade.expert.label_recording("a.csv", 2)
    project.define_question("fall")
    both, new = (
        tmp_path / "both.dugong",
        tremor_trace(tmp_path / "b.csv", seed=1).recording.paths[0],
    )
    assert dugong("train", project.folder, "--out", both, "--passes=1") == 0
    said = capsys.readouterr().out
    assert "Left out, with no source and no label yet" in said
    assert "whose error on left-out data was" in said
    scores = re.search(
        r"Against the expert labels alone, on left-out stretches .*: F1 \d+%.*", said
    )
    assert scores[0] in zipfile.ZipFile(both).read("tremor/MODEL_CARD.md").decode()
    assert {"tremor/model.onnx", "grade/model.onnx"} < set(zipfile.ZipFile(both).namelist())
    assert EndModel.load(both, question="Grade").classes == ("0", "1", "2")
    for question, words in [(None, "Say which: tremor, grade"), ("fall", "and not “fall”")]:
        with pytest.raises(DugongError, match=words):
            EndModel.load(both, question=question)
    assert dugong("predict", both, new, "--out", tmp_path / "all") == 0
    for question in ("tremor", "grade"):
        assert (
            dugong("predict", both, new, "--out", tmp_path / question, "--question", question) == 0
        )
        alone, together = (out / question / "frames.csv" for out in (tmp_path, tmp_path / "all"))
        assert alone.read_bytes() == together.read_bytes()
    grade.expert.undo()
    assert dugong("question", project.folder, "grade", "--classes", "2", "1", "0") == 1
    assert "since the end model's answers refer to it" in capsys.readouterr().err


def test_channels_that_were_named_in_the_project_need_no_names_in_new_files(tmp_path, capsys):
    named = tremor_trace(tmp_path / "named.csv").recording.paths[0]
    (bare := tmp_path / "bare.csv").write_text(named.read_text().partition("\n")[2])
    project = tmp_path / "project"
    assert dugong("add", project, bare, "--channel-names", "x", "y") == 0
    Project.open(project).expert.label_recording("bare.csv", 0)
    Project.open(project).expert.label_span("bare.csv", 10, 60, 1)
    training = Project.open(project).training
    training.train(Settings(passes=1))
    model = training.model_path
    assert dugong("predict", model, bare, named, "--out", tmp_path / "out") == 0
    tables = pd.read_csv(tmp_path / "out" / "frames.csv").groupby("recording")
    first, second = (table.filter(like="p_").to_numpy().tolist() for _, table in tables)
    assert first == second
    assert "took column 2 as x, column 3 as y" in capsys.readouterr().err
