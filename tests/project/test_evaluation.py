import re
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from dugong_core.cli import main
from dugong_core.data.expert import UNSURE, Mark, Marks
from dugong_core.end_model import EndModel, Settings
from dugong_core.end_model.answers import Answer
from dugong_core.errors import DugongError
from dugong_core.evaluation import learning, metrics, summary
from dugong_core.evaluation.levels import (
    ALWAYS_YES,
    BEST_SOURCE,
    DUGONG,
    END_MODEL,
    MAJORITY_VOTE,
    RULES_ALONE,
)
from dugong_core.exchange.imports import ImportOptions
from dugong_core.project import Project
from dugong_core.project.evaluation import Truth
from tests.end_model.samples import spot_clip, spot_project
from tests.exchange.study import FRAMES, PATIENTS, SOURCES, copy_of


@pytest.fixture(autouse=True)
def two_folds(monkeypatch):
    monkeypatch.setattr(learning, "FOLDS", 2)


@pytest.fixture
def project(study, tmp_path):
    return copy_of(study, tmp_path / "project")


@pytest.fixture
def labelled(project, study):
    project.importing.import_expert([study / "truth.csv"])
    return project


def scramble(project, names):
    rng = np.random.default_rng(1)

    def noise(_, labels):
        return Marks(tuple(Mark(at, at + 1, label, "import") for at, label in enumerate(labels)))

    project.expert.edit(
        {n: partial(noise, labels=rng.integers(2, size=FRAMES).tolist()) for n in names}
    )


def learned(project):
    """All that test patients must not reach. The fit holds the PCA, learner and threshold."""
    return {
        "fit": project.model().to_json(),
        "threshold": project.evaluation.suggest_threshold(0.9).threshold,
        "training": [
            (each.recording.name, each.probabilities.tolist(), each.weights.tolist())
            for each in project.training.examples()
        ],
        "curve": [each.samples.tobytes() for each in project.evaluation.learning_curve().points],
        "rivals": project.evaluation.learning_curve().rivals,
    }


def predicted(project):
    predictions = project.evaluation.evaluate().predictions
    return {name: each.probabilities.tolist() for name, each in predictions.items()}


def frame_f1(project):
    return project.evaluation.evaluate().levels["frames"].scores[DUGONG]["f1"].value


def test_scrambled_test_patients_change_the_scores_and_nothing_else(study, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "EARLIER_SHARES", (0.5,))
    project = Project.create(tmp_path / "own", ("background", "freeze"))
    (project.sources_folder / "levels.py").write_text(SOURCES)
    project.add(data := shutil.copytree(study / "data", tmp_path / "data"))
    project.catalog.attach_table(study / "patients.csv", "patient")
    project.importing.import_expert([study / "truth.csv"])
    project.run()
    tested = sorted(project.split.test_recordings)
    before, answers, honest = learned(project), predicted(project), frame_f1(project)
    assert project.model().learner_.inputs.blocks
    scramble(project, tested)
    assert (learned(project), predicted(project)) == (before, answers)
    assert frame_f1(project) < honest - 0.3
    assert "well below" in project.evaluation.learning_curve().beside(project.evaluation.evaluate())

    # Other samples give other votes, signals and features.
    votes, level = project.votes().rows, np.concatenate(project.features().blocks["level"])
    for seed, name in enumerate(tested):
        samples = np.random.default_rng(seed).normal(1, 5, (FRAMES, 3))
        table = np.column_stack([np.arange(FRAMES) / 4, samples])
        np.savetxt(data / name, table, "%.3f", ",", header="time_s,x,y,z", comments="")
    project.run()
    scramble(project, tested)
    project.split.assign({project.recording(name).group: "test" for name in tested})
    assert (project.votes().rows != votes).any()
    assert not np.array_equal(np.concatenate(project.features().blocks["level"]), level)
    assert learned(project) == before

    scramble(project, sorted(set(project.expert.marks) - set(tested)))
    after = learned(project)
    assert [name for name in before if after[name] == before[name]] == []


def test_a_test_patients_pixels_reach_no_fit(tmp_path):
    project = spot_project(tmp_path)
    first, *others = project.recordings
    for recording in project.recordings:
        project.expert.label_span(recording.name, 0, recording.frames, 0)
        project.expert.label_span(recording.name, 10, 20, 1)
    sides = {first.group: "test"} | {each.group: "dev" for each in others}
    project.split.assign(sides)
    before, look = project.model().to_json(), project.features().blocks["look"][0]
    assert project.model().learner_.inputs.blocks
    spot_clip(first.paths[0], 0.1, 2.0, seed=99)
    project.run()
    project.expert.label_span(first.name, 0, 5, 1)
    project.split.assign(sides)
    assert not np.array_equal(project.features().blocks["look"][0], look)
    assert project.model().to_json() == before


def test_a_left_out_patient_has_no_say_in_their_own_labels(labelled, monkeypatch):
    model, dev = labelled.model(), labelled.dataset().dev()
    order = learning._by_finding(dev)
    monkeypatch.setattr(learning, "_by_finding", lambda _: order)
    own = dev.layout.patients == order[0]
    marks = [Marks((Mark(0, FRAMES, 1),)) if o else m for o, m in zip(own, dev.marks, strict=True)]
    before, after = (
        learning.leave_out(model, each).prediction.probabilities
        for each in (dev, replace(dev, marks=tuple(marks)))
    )
    changed = dev.layout.per_recording((before != after).any(axis=1), np.maximum)
    assert changed.any()
    assert not changed[own].any()


def test_the_curve_rises_from_few_patients_and_its_advice_follows_it(labelled):
    curve = labelled.evaluation.learning_curve()
    assert [point.patients for point in curve.points] == [1, 2, 4]
    assert curve.points[-1].amount == pytest.approx(4 * 2 * FRAMES / 4 / 60)
    assert curve.rivals[ALWAYS_YES] == pytest.approx(2 * 20 / (20 + 2 * FRAMES))
    assert curve.points[-1].score == curve.comparison.levels["frames"].scores[DUGONG]["f1"]
    assert not {each.name for each in curve.comparison.recordings} & labelled.split.test_recordings
    assert curve.advice[0] == "Keep labelling."

    scramble(labelled, sorted(labelled.expert.marks))
    last = labelled.evaluation.learning_curve(whole=False)
    assert last.advice[0] == "Nothing here beats guessing yet."


def test_only_a_flat_curve_on_enough_patients_has_levelled_off(labelled):
    labelled.split.assign(dict.fromkeys(labelled.split.sides, "dev"))
    curve = labelled.evaluation.learning_curve(whole=False)
    (last,) = curve.points

    def advice(rise):
        return replace(curve, points=(last._replace(samples=last.samples - rise), last)).advice[0]

    assert advice(0.005) == "It has levelled off."
    assert advice(0.05) == advice(np.linspace(0, 0.1, len(last.samples))) == "Keep labelling."


def test_with_too_few_patients_there_is_advice_in_place_of_a_curve(project, capsys):
    for patient in range(3):
        project.expert.label_span(f"smith0{patient}_1.csv", 0, FRAMES, 0)
        project.expert.label_span(f"smith0{patient}_1.csv", 10, 30, 1)
    assert main(["evaluate", str(project.folder)]) == 0
    assert "You have 2 dev patients, 2 with a finding" in capsys.readouterr().out


def test_only_test_patients_are_scored_and_each_is_on_one_side(labelled):
    comparison = labelled.evaluation.evaluate()
    patients = labelled.evaluation.patients()
    tested = {each.patient for each in patients if each.side == "test"}
    assert {recording.patient for recording in comparison.recordings} == tested
    assert len(comparison.recordings) == 2 * len(tested) == 8
    assert not comparison.cautions
    assert "Too few labels" in summary.too_few(comparison.levels["frames"], "frames")
    assert "too few patients" in summary.verdict(comparison.levels["frames"], "frames")


def test_an_end_model_is_scored_only_on_patients_that_it_never_saw(labelled):
    labelled.training.train(Settings(model="quick"))
    assert END_MODEL in labelled.evaluation.evaluate().levels["frames"].scores
    dev = next(patient for patient, side in labelled.split.sides.items() if side == "dev")
    labelled.split.assign({dev: "test"})
    comparison = labelled.evaluation.evaluate()
    assert END_MODEL not in comparison.predictions
    assert "Train it again" in comparison.cautions[0]


def test_frames_with_no_answer_do_not_dilute_a_whole_recordings(labelled, monkeypatch):
    def answer(model, reading, tick, answer_unlike):
        unlike = np.arange(reading.recording.frames) > 1
        return Answer(np.where(unlike[:, None], [1, 0], [0.1, 0.9]), 0.9, unlike)

    whole = labelled.define_question("limp", ["no", "yes"], whole=True)
    for recording in whole.recordings:
        whole.expert.label_span(recording.name, 0, FRAMES, int(recording.name[-5]))
    whole.training.train(Settings(model="quick", loss="recordings"))
    monkeypatch.setattr(EndModel, "answer", answer)
    prediction = whole.evaluation.evaluate().predictions[END_MODEL]
    assert prediction.recording_calls.all()
    assert prediction.recording_probabilities == pytest.approx(0.9)
    assert prediction.probabilities[:, 1] == pytest.approx(0.9)


def test_with_no_sources_the_learner_and_the_end_model_are_scored(project, study, tmp_path, capsys):
    (project.sources_folder / "levels.py").unlink()
    assert main(["evaluate", str(project.folder)]) == 1
    assert "no working source, and no expert labels" in capsys.readouterr().err
    project.importing.import_expert([study / "truth.csv"])
    trained = project.training.train(Settings(model="quick"))
    assert EndModel.load(project.training.model_path).threshold == trained.threshold
    scores = project.evaluation.evaluate().levels["frames"].scores
    good = {method: each["auroc"].value > 0.9 for method, each in scores.items()}
    assert good == {DUGONG: True, END_MODEL: True, ALWAYS_YES: False}
    report = tmp_path / "report.html"
    assert main(["evaluate", str(project.folder), "--by", "site", "--report", str(report)]) == 0
    body = report.read_text("utf-8").partition("</head>")[2]
    for text in (capsys.readouterr().out, body):
        assert "always answering yes" in text
        assert "Minutes labelled" in text
        assert not re.search(f"Majority|label model|{RULES_ALONE}", text)


def test_the_report_names_no_one_whatever_the_column(labelled, tmp_path):
    labelled.reporting.write_report(tmp_path / "report.html", columns=["file", "patient"])
    body = (tmp_path / "report.html").read_text("utf-8").partition("</head>")[2]
    assert "(one patient)" in body
    assert "smith" not in body


def test_the_report_does_not_name_a_recording_that_the_end_model_refused(
    labelled, tmp_path, monkeypatch
):
    def refuse(model, reading, tick, answer_unlike):
        raise DugongError(f"{reading.recording.name} is odd.")

    labelled.training.train(Settings(model="quick"))
    monkeypatch.setattr("dugong_core.end_model.EndModel.answer", refuse)
    assert "smith" in labelled.evaluation.evaluate().cautions[0]
    labelled.reporting.write_report(tmp_path / "report.html")
    body = (tmp_path / "report.html").read_text("utf-8").partition("</head>")[2]
    assert "The end model is not scored" in body
    assert "smith" not in body


def test_a_threshold_that_flags_most_of_the_background_is_called_too_low(labelled):
    suggest = labelled.evaluation.suggest_threshold
    assert not summary.too_low(suggest(0.8))
    dev = next(patient for patient, side in labelled.split.sides.items() if side == "dev")
    labelled.expert.label_span(f"{dev}_0.csv", 0, FRAMES, 1)
    assert "most of the background" in summary.too_low(suggest(1))


def test_an_end_model_of_other_classes_is_not_scored(labelled):
    labelled.training.train(Settings(model="quick"))
    labelled.name_classes([*labelled.settings.classes, "stumble"])
    file = labelled.sources_folder / "levels.py"
    file.write_text(file.read_text().replace("return ", "return 1 * (").replace("0.5", "0.5)"))
    labelled.run()
    comparison = labelled.evaluation.evaluate()
    assert END_MODEL not in comparison.predictions
    assert "other classes" in comparison.cautions[0]


def test_labels_from_a_queue_of_hard_frames_are_flagged(labelled):
    labelled.expert.label_span(min(labelled.split.test_recordings), 0, 4, 1, origin="uncertain")
    assert "may be biased" in labelled.evaluation.evaluate().cautions[0]


def test_labels_on_whole_recordings_score_recordings(project, tmp_path):
    rows = [f"{recording.name},{recording.name[-5]}" for recording in project.recordings]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *rows]))
    project.importing.import_expert([tmp_path / "labels.csv"])
    comparison = project.evaluation.evaluate()
    result = comparison.levels[comparison.main_level]
    assert (result.positives, result.negatives) == (4, 4)
    assert "4 recordings with a finding somewhere" in summary.scope(comparison)
    assert comparison.case_confusion("recordings").sum(1).tolist() == [4, 4]
    found, total = comparison.cases("recordings", 1, 1, most=9)
    assert total == comparison.case_confusion("recordings")[1, 1] > 0
    assert all(each.recording.name.endswith("_1.csv") for each in found)
    project.expert.label_span(comparison.recordings[1].name, 0, 4, 1)
    assert project.evaluation.evaluate().main_level == "recordings"
    curve = project.evaluation.learning_curve(whole=False)
    assert (curve.metric, curve.rivals[ALWAYS_YES]) == ("auroc", 0.5)
    assert curve.points[0].amount == pytest.approx(4 * 2 * FRAMES / 4 / 60)
    assert "sensitivity cannot be measured" in summary.too_few(
        comparison.levels["frames"], "frames"
    )


def test_with_only_findings_labelled_no_precision_is_claimed(project, study):
    project.importing.import_expert([study / "truth.csv"], ImportOptions(labels={"0": None}))
    scores = project.evaluation.evaluate().levels["frames"].scores[DUGONG]
    assert [name for name, each in scores.items() if not np.isnan(each.value)] == ["sensitivity"]
    suggestion = project.evaluation.suggest_threshold(0.9)
    assert np.isnan(suggestion.scores["ppv"].value)
    assert "PPV" not in summary.suggested(suggestion)


def test_a_test_set_that_is_only_unsure_names_its_patient(project):
    project.expert.label_span("smith00_0.csv", 0, 4, UNSURE)
    project.split.assign({"smith00": "test"})
    with pytest.raises(DugongError, match=r"unsure.*smith00"):
        project.evaluation.evaluate()
    project.expert.label_span("smith00_0.csv", 4, 8, 1)
    assert "picked by hand: 1 of 1." in project.evaluation.evaluate().cautions[0]


def test_a_table_is_scored_without_being_imported(project, study):
    comparison = project.evaluation.evaluate(Truth(study / "truth.csv"))
    truth = np.loadtxt(study / "truth.csv", int, delimiter=",", skiprows=1, usecols=3)
    result = comparison.levels["frames"]
    f1 = {method: scores["f1"].value for method, scores in result.scores.items()}
    assert f1[DUGONG] == pytest.approx(metrics.f1(truth, project.labels().labels))
    assert f1[MAJORITY_VOTE] == pytest.approx(metrics.f1(truth, project.votes().rows.sum(0) > 1))
    assert f1[BEST_SOURCE] == pytest.approx(max(metrics.f1(truth, r) for r in project.votes().rows))
    assert result.patients == PATIENTS
    assert not project.expert.marks

    missed, _ = comparison.stretches(1, 0, most=1000)
    assert sum(each.stop - each.start for each in missed) == comparison.confusion[1, 0] > 0
    for each in missed:
        assert truth[project.index(each.recording.name) * FRAMES + each.start] == 1
    sites = comparison.by_column("site", "frames")
    assert [(site.value, site.patients) for site in sites] == [("<i>south", 6), ("north", 6)]
    half = metrics.f1(*(np.split(each, 2)[0] for each in (truth, project.labels().labels)))
    assert sites[1].scores["f1"].value == pytest.approx(half)


def test_a_table_does_not_score_patients_whose_labels_were_fitted_on(labelled, study):
    comparison = labelled.evaluation.evaluate(Truth(study / "truth.csv"))
    assert {recording.name for recording in comparison.recordings} == labelled.split.test_recordings


def test_a_table_of_findings_alone_is_not_taken_to_be_complete(project, tmp_path):
    (tmp_path / "falls.csv").write_text("file,start_s,stop_s\nsmith00_1,1,2\n")
    with pytest.raises(DugongError, match="marks no background"):
        project.evaluation.evaluate(Truth(tmp_path / "falls.csv"))
    truth = Truth(tmp_path / "falls.csv", ImportOptions(rest_is_background=True))
    assert project.evaluation.evaluate(truth).confusion.sum(1).tolist() == [FRAMES - 4, 4]


def test_the_suggested_threshold_gives_the_wanted_sensitivity_on_left_out_patients(labelled):
    threshold = labelled.evaluation.suggest_threshold(0.95).threshold
    positive = labelled.dataset().dev().expert.frames == 1
    written = labelled.evaluation.left_out().prediction.probabilities[positive, 1].round(6)
    assert (written >= threshold).mean() >= 0.95 > (written > threshold).mean()


def test_the_rules_alone_are_dugong_with_no_labels_to_learn_from(labelled):
    alone = labelled.evaluation.evaluate().predictions[RULES_ALONE]
    dev = set(labelled.expert.marks) - labelled.split.test_recordings
    labelled.expert.edit(dict.fromkeys(dev, lambda _: Marks()))
    predictions = labelled.evaluation.evaluate().predictions
    assert RULES_ALONE not in predictions
    np.testing.assert_array_equal(alone.labels, predictions[DUGONG].labels)


def test_with_no_test_labels_the_command_says_what_to_do(project, capsys):
    assert main(["evaluate", str(project.folder)]) == 1
    assert "No test patient has expert labels" in capsys.readouterr().err


def test_the_report_says_what_was_stated_and_what_was_assumed(project, study, tmp_path):
    def last_cells():
        options = ["--truth", str(study / "truth.csv"), "--report", str(tmp_path / "report.html")]
        assert main(["evaluate", str(project.folder), *options]) == 0
        rows = re.findall(r"<tr>(.*?)</tr>", (tmp_path / "report.html").read_text("utf-8"))
        return {cells[0]: cells[-1] for cells in (re.findall(r">([^<]+)<", row) for row in rows)}

    first, *others = project.votes().names
    cells = last_cells()
    assert (cells["Share of time"], cells[first]) == ("the votes", "checked")
    project.update_settings(prior={"prevalence": 0.2}, disabled=tuple(others))
    cells = last_cells()
    assert (cells["Share of time"], cells[first]) == ("the user", "assumed")


def test_the_command_and_its_report(project, study, tmp_path, capsys):
    (project.folder / "simulated.csv").write_bytes((study / "truth.csv").read_bytes())
    project.update_settings(truth="simulated.csv")
    options = ["--by", "site", "--sensitivity", "0.9", "--report", str(tmp_path / "report.html")]
    assert main(["evaluate", str(project.folder), *options]) == 0
    printed, page = capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8")
    body = page.partition("</head>")[2]
    for text in (printed, body):
        assert "simulated truth" in text
        assert text.count("Data programming") >= 3
        assert "6 other patients" in text
        assert END_MODEL not in text
    assert "&lt;i&gt;south" in body
    assert not re.search(r"smith|<b>|<i>|\bsrc=|<link", body)
