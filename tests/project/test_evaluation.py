import re
from functools import partial

import numpy as np
import pytest

from dugong_core.cli import main
from dugong_core.data.expert import UNSURE, Mark, Marks
from dugong_core.end_model import Settings
from dugong_core.errors import DugongError
from dugong_core.evaluation import metrics, summary
from dugong_core.evaluation.levels import BEST_SOURCE, DUGONG, END_MODEL, MAJORITY_VOTE
from dugong_core.exchange.imports import ImportOptions
from dugong_core.project.evaluation import Truth
from tests.exchange.study import FRAMES, PATIENTS, copy_of


@pytest.fixture
def project(study, tmp_path):
    return copy_of(study, tmp_path / "project")


@pytest.fixture
def labelled(project, study):
    project.exchange.import_expert([study / "truth.csv"])
    return project


def scramble(project, names):
    rng = np.random.default_rng(1)

    def noise(_, labels):
        return Marks(tuple(Mark(at, at + 1, label, "import") for at, label in enumerate(labels)))

    project.expert.edit(
        {n: partial(noise, labels=rng.integers(2, size=FRAMES).tolist()) for n in names}
    )


def learned(project):
    """All that test labels must not reach."""
    predictions = project.evaluation.evaluate().predictions
    return {
        "fit": project.model().to_json(),
        "threshold": project.evaluation.suggest_threshold(0.9).threshold,
        "training": [
            (each.recording.name, each.probabilities.tolist(), each.weights.tolist())
            for each in project.training.examples()
        ],
        **{name: each.probabilities.tolist() for name, each in predictions.items()},
    }


def frame_f1(project):
    return project.evaluation.evaluate().levels["frames"].scores[DUGONG]["f1"].value


def test_scrambling_test_labels_changes_the_scores_and_nothing_else(labelled):
    before, honest = learned(labelled), frame_f1(labelled)
    scramble(labelled, sorted(labelled.split.held_out))
    assert learned(labelled) == before
    assert frame_f1(labelled) < honest - 0.3

    scramble(labelled, sorted(set(labelled.expert.marks) - labelled.split.held_out))
    after = learned(labelled)
    for name in ("threshold", "training", "fit", DUGONG):
        assert after[name] != before[name], name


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
    labelled.training.train(Settings(passes=1))
    assert END_MODEL in labelled.evaluation.evaluate().levels["frames"].scores
    dev = next(patient for patient, side in labelled.split.sides.items() if side == "dev")
    labelled.split.assign({dev: "test"})
    comparison = labelled.evaluation.evaluate()
    assert END_MODEL not in comparison.predictions
    assert "Train it again" in comparison.cautions[0]


def test_with_no_sources_the_end_model_alone_is_scored(labelled, tmp_path, capsys):
    (labelled.sources_folder / "levels.py").unlink()
    labelled.run()
    with pytest.raises(DugongError, match="no votes to score"):
        labelled.evaluation.evaluate()
    labelled.training.train(Settings(passes=2))
    [(method, scores)] = labelled.evaluation.evaluate().levels["frames"].scores.items()
    assert (method, scores["auroc"].value > 0.9) == (END_MODEL, True)
    report = tmp_path / "report.html"
    assert main(["evaluate", str(labelled.folder), "--by", "site", "--report", str(report)]) == 0
    assert "the end model's F1" in capsys.readouterr().out
    assert not re.search("Majority|label model", report.read_text("utf-8").partition("</head>")[2])


def test_the_report_names_no_one_whatever_the_column(labelled, tmp_path):
    labelled.evaluation.write_report(tmp_path / "report.html", columns=["file", "patient"])
    body = (tmp_path / "report.html").read_text("utf-8").partition("</head>")[2]
    assert "(one patient)" in body
    assert "smith" not in body


def test_the_report_does_not_name_a_recording_that_the_end_model_refused(
    labelled, tmp_path, monkeypatch
):
    def refuse(model, recording, tick):
        raise DugongError(f"{recording.name} is odd.")

    labelled.training.train(Settings(passes=1))
    monkeypatch.setattr("dugong_core.end_model.EndModel.predict", refuse)
    assert "smith" in labelled.evaluation.evaluate().cautions[0]
    labelled.evaluation.write_report(tmp_path / "report.html")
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
    labelled.training.train(Settings(passes=1))
    labelled.name_classes([*labelled.settings.classes, "stumble"])
    file = labelled.sources_folder / "levels.py"
    file.write_text(file.read_text().replace("return ", "return 1 * (").replace("0.5", "0.5)"))
    labelled.run()
    comparison = labelled.evaluation.evaluate()
    assert END_MODEL not in comparison.predictions
    assert "other classes" in comparison.cautions[0]


def test_labels_from_a_queue_of_hard_frames_are_flagged(labelled):
    labelled.expert.label_span(min(labelled.split.held_out), 0, 4, 1, origin="uncertain")
    assert "may be biased" in labelled.evaluation.evaluate().cautions[0]


def test_labels_on_whole_recordings_score_recordings(project, tmp_path):
    rows = [f"{recording.name},{recording.name[-5]}" for recording in project.recordings]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *rows]))
    project.exchange.import_expert([tmp_path / "labels.csv"])
    comparison = project.evaluation.evaluate()
    result = comparison.levels[comparison.main_level]
    assert (result.positives, result.negatives) == (4, 4)
    assert "sensitivity cannot be measured" in summary.too_few(
        comparison.levels["frames"], "frames"
    )


def test_with_only_findings_labelled_no_precision_is_claimed(project, study):
    project.exchange.import_expert([study / "truth.csv"], ImportOptions(labels={"0": None}))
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
    assert {recording.name for recording in comparison.recordings} == labelled.split.held_out


def test_a_table_of_findings_alone_is_not_taken_to_be_complete(project, tmp_path):
    (tmp_path / "falls.csv").write_text("file,start_s,stop_s\nsmith00_1,1,2\n")
    with pytest.raises(DugongError, match="marks no background"):
        project.evaluation.evaluate(Truth(tmp_path / "falls.csv"))
    truth = Truth(tmp_path / "falls.csv", ImportOptions(rest_is_background=True))
    assert project.evaluation.evaluate(truth).confusion.sum(1).tolist() == [FRAMES - 4, 4]


def test_the_suggested_threshold_gives_the_wanted_sensitivity_in_an_export(labelled):
    threshold = labelled.evaluation.suggest_threshold(0.95).threshold
    dev = np.repeat([r.name not in labelled.split.held_out for r in labelled.recordings], FRAMES)
    positive = dev & (labelled.expert.labels().frames == 1)
    written = labelled.labels(clamp=False).probabilities[positive, 1].round(6)
    assert (written >= threshold).mean() >= 0.95 > (written > threshold).mean()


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
