import csv
import hashlib
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from dugong_core.cli import main
from dugong_core.data.expert import UNSURE, Mark, Marks
from dugong_core.errors import DugongError
from dugong_core.evaluation.metrics import f1
from dugong_core.exchange import ExportOptions
from dugong_core.exchange.exports import FORMATS
from dugong_core.exchange.exports.batch import LabelledBatch
from dugong_core.exchange.exports.writing import writing_predictions
from dugong_core.model import LabelModel
from tests.exchange.study import FRAMES, PATIENTS, copy_of
from tests.exchange.test_exports import predicted

FIRST = "smith00_0.csv"


@pytest.fixture
def project(study, tmp_path):
    return copy_of(study, tmp_path / "project")


def dugong(*words):
    return main([str(word) for word in words])


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_label_writes_a_row_for_every_frame(project, tmp_path):
    project.expert.label_span(FIRST, 0, 2, 1)
    assert dugong("label", project.folder, "--out", tmp_path / "out") == 0
    frames = rows(tmp_path / "out" / "frames.csv")
    assert len(frames) == 2 * PATIENTS * FRAMES
    assert [row["basis"] for row in frames[:3]] == ["expert", "expert", "votes"]
    written = [float(row["probability"]) for row in frames]
    np.testing.assert_allclose(written, project.labels().probabilities[:, 1], atol=1e-6)


def test_with_no_source_every_frame_gets_the_prior(project, tmp_path, capsys):
    (project.sources_folder / "levels.py").unlink()
    project.update_settings(prior={"prevalence": 0.2})
    assert dugong("label", project.folder, "--out", tmp_path / "out") == 0
    assert "no working source" in capsys.readouterr().err
    frames = rows(tmp_path / "out" / "frames.csv")
    assert {row["basis"] for row in frames} == {"prior"}
    assert np.mean([float(row["probability"]) for row in frames]) == pytest.approx(0.2, abs=0.01)


def test_with_no_source_labels_on_some_label_the_others(project, study, tmp_path, capsys):
    (project.sources_folder / "levels.py").unlink()
    truth = rows(study / "truth.csv")
    some = [",".join(row.values()) for row in truth if row["recording"] < "smith06"]
    (tmp_path / "some.csv").write_text("\n".join([",".join(truth[0]), *some]))
    assert dugong("import", project.folder, tmp_path / "some.csv") == 0
    assert dugong("label", project.folder, "--out", tmp_path / "out") == 0
    assert "learned from your labels on 4 dev patients" in capsys.readouterr().out
    frames = rows(tmp_path / "out" / "frames.csv")[len(some) :]
    assert {row["basis"] for row in frames} == {"learner"}
    assert f1(*([int(row["label"]) for row in t] for t in (truth[len(some) :], frames))) > 0.8
    learner = json.loads((tmp_path / "out" / "manifest.json").read_text())["learner"]
    assert (learner["labelled_patients"], learner["weight_of_rules"]) == (4, 0)
    assert "level" in learner["features"]
    assert all(example.weights.all() for example in project.training.examples())


@pytest.mark.parametrize("asked", [None, 0.5, 0.9])
def test_one_threshold_decides_frames_recordings_and_totals(project, tmp_path, capsys, asked):
    option = ["--threshold", asked] if asked else []
    assert dugong("label", project.folder, "--out", tmp_path / "out", *option) == 0
    threshold = json.loads((tmp_path / "out" / "manifest.json").read_text())["threshold"]
    assert threshold == (asked or project.model().threshold_)
    for table in ("frames.csv", "recordings.csv"):
        written = rows(tmp_path / "out" / table)
        positive = [row["label"] == "1" for row in written]
        assert positive == [float(row["probability"]) >= threshold for row in written]
    printed = capsys.readouterr().out
    assert f"threshold of {threshold:g} " in printed
    assert f"Positive recordings: {sum(positive)} of" in printed
    if not asked:
        totals = project.exchange.totals()
        assert totals.positive == sum(positive)
        assert totals.episodes == len(rows(tmp_path / "out" / "episodes.csv"))
        assert totals.unplaced == sum((r["label"], r["episodes"]) == ("1", "0") for r in written)


def test_an_export_among_the_recordings_is_not_taken_as_input(project, tmp_path):
    project.exchange.export(tmp_path / "data" / "labels", ExportOptions(("csv", "webvtt")))
    (tmp_path / "data" / "manifest.json").write_text("[]")
    report = project.add(tmp_path / "data")
    assert (report.took_anything, report.problems) == (False, [])


def test_a_failed_source_stops_label_unless_it_is_skipped(project, tmp_path, capsys):
    code = "from dugong_core import *\n@recording_source\ndef broken(recording):\n    1 / 0\n"
    (project.sources_folder / "broken.py").write_text(code)
    assert dugong("label", project.folder, "--out", tmp_path / "out") == 1
    assert not (tmp_path / "out").exists()
    assert dugong("label", project.folder, "--out", tmp_path / "out", "--skip-failed") == 0
    assert "Left out: Source 'broken'" in capsys.readouterr().err
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert manifest["sources"]["failed"] == ["broken"]


def test_the_manifest_and_the_recordings_reproduce_the_labels(project, study, tmp_path):
    for name in ("smith01_1.csv", "smith02_1.csv", "smith03_1.csv"):
        project.expert.label_span(name, 5, 30, 0)
    project.update_settings(prior={"prevalence": 0.2})
    project.exchange.export(tmp_path / "first")
    manifest = json.loads((tmp_path / "first" / "manifest.json").read_text())
    data = (study / "data" / FIRST).read_bytes()
    assert manifest["recordings"][0]["file_checksum"] == hashlib.sha256(data).hexdigest()

    again = copy_of(study, tmp_path / "again")
    for file in manifest["source_files"]:
        (again.sources_folder / file["name"]).write_text(file["code"])
    again.set_prior(LabelModel.from_json(json.dumps(manifest["label_model"])).prior)
    assert "smith" not in json.dumps(manifest)
    table = rows(tmp_path / "first" / "recordings.csv")
    labelled = [
        each | {"name": row["recording"]}
        for each, row in zip(manifest["recordings"], table, strict=True)
        if "expert_labels" in each
    ]
    again.expert.edit(
        {e["name"]: lambda _, e=e: Marks.from_json(e["expert_labels"]) for e in labelled}
    )
    again.split.assign({again.recording(e["name"]).group: e["split"] for e in labelled})
    again.exchange.export(tmp_path / "second")
    for name, checksum in manifest["files"].items():
        assert hashlib.sha256((tmp_path / "second" / name).read_bytes()).hexdigest() == checksum


def test_with_codes_no_name_is_anywhere_in_the_download(project):
    (project.sources_folder / "_notes.py").write_text("SKIPPED = 'Smith'\n")
    project.expert.label_span(FIRST, 0, 2, 1)
    done = project.exchange.prepare_download(ExportOptions(tuple(FORMATS), None, 2, codes=True))
    with zipfile.ZipFile(done.folder.with_name("dugong-labels.zip")) as bundle:
        assert len(bundle.namelist()) == 12 + 4 * PATIENTS + 3
        for name in bundle.namelist():
            assert b"smith" not in (name.encode() + bundle.read(name)).lower(), name
    manifest = json.loads((done.folder / "manifest.json").read_text())
    assert [list(file) for file in manifest["source_files"]] == [["sha256"]] * 2


def test_a_rule_named_after_a_patient_is_coded_too(project, tmp_path):
    code = (project.sources_folder / "levels.py").read_text()
    (project.sources_folder / "levels.py").write_text(code.replace("high_x", "mrs_jones"))
    (project.sources_folder / "jones.py").write_text(
        "from dugong_core import *\n@recording_source\ndef mr_jones(recording): return True\n"
    )
    (project.sources_folder / "jones_too.py").write_text("1 / 0")
    project.update_settings(disabled=("old_jones",), dependencies=(("mrs_jones", "high_y"),))
    project.run(skip_failed=True)
    done = project.exchange.export(tmp_path / "out", ExportOptions(codes=True))
    assert [f for f in done.files if b"jones" in (done.folder / f).read_bytes()] == []
    key = {r["code"]: r["source"] for r in rows(project.folder / "keys" / "source_codes.csv")}
    manifest = json.loads((done.folder / "manifest.json").read_text())
    model = LabelModel.from_json(json.dumps(manifest["label_model"]))
    voters = {row["source"] for row in rows(done.folder / "votes.csv")}
    assert voters == {source.name for source in model.sources_}
    assert {key[code] for code in voters} == set(project.votes().names)


def test_a_second_project_takes_a_coded_export_with_its_key(project, study, tmp_path, capsys):
    second, out = copy_of(study, tmp_path / "second"), tmp_path / "out"
    project.exchange.export(out, ExportOptions(codes=True))
    assert dugong("import", second.folder, out / "frames.csv") == 1
    assert "--key" in capsys.readouterr().err
    key = ["--key", project.exchange.key_path]
    assert dugong("import", second.folder, out / "frames.csv", *key) == 0
    np.testing.assert_array_equal(second.expert.labels().frames, project.labels().labels)
    assert second.importing.plan_import([out / "frames.csv", key[1]]).recordings
    assert dugong("import", second.folder, out / "votes.csv", "--votes", "--abstain=-1", *key) == 0


def test_an_earlier_exports_other_files_stay_only_while_the_labels_do(project, tmp_path):
    out = tmp_path / "out"
    project.exchange.export(out, ExportOptions(("parquet", "elan")))
    project.exchange.export(out)
    assert (out / "frames.parquet").exists()
    (edited := out / "elan" / "smith00_0.eaf").write_text("annotated")
    with pytest.raises(DugongError, match=r"smith00_0\.eaf would be replaced"):
        project.exchange.export(out, ExportOptions(("elan",)))
    project.expert.label_span(FIRST, 0, 2, 1)
    project.exchange.export(out)
    assert [*out.rglob("*.parquet"), *out.rglob("*.eaf")] == [edited]
    (out / "recordings.parquet").write_text("mine")
    with pytest.raises(DugongError, match=r"recordings\.parquet would be replaced"):
        project.exchange.export(out, ExportOptions(("parquet",)))


def test_labels_do_not_replace_predictions(project, tmp_path, capsys):
    out = tmp_path / "out"
    with writing_predictions(out) as write:
        write(predicted(project.recordings[0]))
    assert dugong("label", project.folder, "--out", out) == 1
    assert "predictions" in capsys.readouterr().err
    assert {row["basis"] for row in rows(out / "frames.csv")} == {"model"}


def test_basis_says_what_the_user_said(project, tmp_path):
    names = [recording.name for recording in project.recordings]
    project.expert.label_span(names[0], 1, 2, UNSURE)
    project.expert.label_recording(names[1], 1)
    project.expert.label_recording(names[2], 0)
    project.expert.label_recording(names[3], UNSURE)
    project.expert.label_span(names[4], 1, 2, 1)
    project.exchange.export(str(tmp_path / "out"))
    frames = [row["basis"] for row in rows(tmp_path / "out" / "frames.csv")]
    assert frames[: 5 * FRAMES : FRAMES] == [
        "votes",
        "recording label",
        "expert",
        "unsure",
        "votes",
    ]
    assert frames[1] == "unsure"
    whole = [row["basis"] for row in rows(tmp_path / "out" / "recordings.csv")]
    assert whole[:6] == ["unsure", "recording label", "expert", "unsure", "partly expert", "votes"]


def test_a_gap_has_no_probability_and_is_not_imported_as_background(project, tmp_path):
    rows_of_trace = [f"{at / 4},1,1,1" for at in (0, 1, 2, 3, 8, 9, 10, 11)]
    (tmp_path / "a.csv").write_text("\n".join(["time_s,x,y,z", *rows_of_trace]))
    project.add(tmp_path / "a.csv")
    project.run(skip_failed=True)
    project.expert.label_recording("a.csv", 1)
    project.exchange.export(tmp_path / "out", ExportOptions(threshold=0.01))
    gap = rows(tmp_path / "out" / "frames.csv")[4:8]
    assert {(row["probability"], row["label"], row["basis"]) for row in gap} == {("", "0", "gap")}
    plan = project.importing.plan_import([tmp_path / "out" / "frames.csv"])
    assert np.flatnonzero(plan.frames["a.csv"] < 0).tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize("threshold", [None, 0.001])
def test_with_no_source_an_episode_has_the_users_edges(project, tmp_path, threshold):
    (project.sources_folder / "levels.py").unlink()
    project.update_settings(prior={"prevalence": 0.1, "episode_frames": 30})
    project.expert.label_span(FIRST, 45, 60, 1, "import")
    project.exchange.export(tmp_path / "out", ExportOptions(threshold=threshold))
    episodes = [e for e in rows(tmp_path / "out" / "episodes.csv") if e["recording"] == FIRST]
    guessed = [e for e in episodes if e["basis"] in ("prior", "learner")]
    own = [(e["start_frame"], e["stop_frame"], e["basis"]) for e in episodes if e not in guessed]
    assert own == [("45", "60", "expert")]
    if threshold:
        assert [(e["start_frame"], e["stop_frame"]) for e in guessed] == [("0", "45"), ("60", "80")]


def test_codes_last_and_lead_back_to_their_recordings(project, tmp_path):
    for out in ("first", "second"):
        assert dugong("export", project.folder, "--out", tmp_path / out, "--codes") == 0
    coded = rows(tmp_path / "first" / "recordings.csv")
    assert coded == rows(tmp_path / "second" / "recordings.csv")
    key = {row["code"]: row["recording"] for row in rows(project.exchange.key_path)}
    assert [row["recording"] for row in coded] == sorted(key)
    expected = project.labels().labels
    project.importing.import_expert([tmp_path / "first" / "frames.csv"])
    np.testing.assert_array_equal(project.expert.labels().frames, expected)


def test_codes_are_not_written_beside_an_export_with_names(project, tmp_path):
    project.exchange.export(tmp_path / "out", ExportOptions(("parquet",)))
    with pytest.raises(DugongError, match="may name recordings"):
        project.exchange.export(tmp_path / "out", ExportOptions(codes=True))
    assert not (tmp_path / "out" / "frames.csv").exists()


def test_an_import_that_is_told_to_replace_earlier_labels_does_and_is_one_step_to_undo(
    project, tmp_path, capsys
):
    project.expert.label_span(FIRST, 0, 10, 0)
    before, table = dict(project.expert.marks), tmp_path / "labels.csv"
    table.write_text(f"file,start_s,stop_s\n{FIRST},1,2\nsmith01_0,19,20\njones,1,2\n")
    assert project.importing.contradicted(project.importing.plan_import([table])) == [FIRST]
    assert dugong("import", project.folder, table, "--replace") == 0
    assert "labels.csv, line 4 (jones): no recording" in capsys.readouterr().err
    assert project.expert.of(FIRST).spans == (
        Mark(0, 4, 0),
        Mark(4, 8, 1, "import"),
        Mark(8, 10, 0),
    )
    assert project.expert.of("smith01_0.csv").spans == (Mark(76, 80, 1, "import"),)
    assert dugong("import", project.folder, "--undo") == 0
    assert project.expert.marks == before


@pytest.mark.parametrize(
    ("mine", "row"),
    [
        (Marks((Mark(0, FRAMES, 0),)), "1,2,freeze"),
        (Marks((Mark(0, FRAMES, 0),)), ",,freeze"),
        (Marks((Mark(4, 8, 1),)), ",,background"),
        (Marks((Mark(4, 8, UNSURE),)), "1,2,freeze"),
        (Marks(somewhere=1), ",,background"),
        (Marks(somewhere=1), "0,20,background"),
        (Marks(somewhere=UNSURE), ",,freeze"),
    ],
)
def test_an_import_replaces_nothing_unasked(project, tmp_path, capsys, mine, row):
    project.expert.edit({FIRST: lambda _: mine})
    table = tmp_path / "labels.csv"
    table.write_text(f"file,start_s,stop_s,label\n{FIRST},{row}\nsmith01_0,1,2,freeze")
    assert dugong("import", project.folder, table) == 0
    assert f"contradicts your labels on 1 recording ({FIRST})" in capsys.readouterr().err
    assert project.expert.of(FIRST) == mine
    assert project.expert.of("smith01_0.csv").spans == (Mark(4, 8, 1, "import"),)
    assert dugong("import", project.folder, table, "--replace") == 0
    assert not project.importing.contradicted(project.importing.plan_import([table]))


def test_an_import_that_matches_nothing_fails(project, tmp_path):
    (tmp_path / "labels.csv").write_text("file,label\njones,1\n")
    assert dugong("import", project.folder, tmp_path / "labels.csv") == 1
    assert not project.expert.marks


def test_a_snorkel_matrix_becomes_sources_with_the_same_votes(project, tmp_path):
    matrix = np.random.default_rng(0).integers(-1, 2, (2 * PATIENTS * FRAMES, 2))
    np.save(tmp_path / "L.npy", matrix)
    assert dugong("import", project.folder, tmp_path / "L.npy", "--votes") == 1
    assert dugong("import", project.folder, tmp_path / "L.npy", "--votes", "--abstain", -1) == 0
    project.run()
    imported = project.votes().without(["high_x", "high_y", "high_z"])
    np.testing.assert_array_equal(imported.on_frames(), matrix)


def test_totals_count_the_positive_recordings_that_have_no_episode(project):
    dataset, labels = project.dataset(), project.labels()
    nowhere = replace(labels, probabilities=np.tile([0.99, 0.01], (dataset.layout.frames, 1)))
    batch = LabelledBatch.of(dataset.recordings, dataset.question.classes, nowhere, None)
    assert batch.totals.unplaced == batch.totals.positive > 0
