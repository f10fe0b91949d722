import csv

import numpy as np
import pytest

from dugong_core.cli import main
from dugong_core.data.expert import Mark, Marks
from dugong_core.data.layout import runs
from dugong_core.evaluation import learning, sample
from tests.exchange.study import FRAMES, copy_of


@pytest.fixture(autouse=True)
def few_fits(monkeypatch):
    monkeypatch.setattr(sample, "FOLDS", 2)
    monkeypatch.setattr(learning, "why_no_curve", lambda _: "No curve.")


@pytest.fixture
def project(study, tmp_path):
    return copy_of(study, tmp_path / "project")


def label_at_random(project, study, entries):
    """Label the start of the random queue, blind, with the truth. Returns the recordings' names."""
    with (study / "truth.csv").open() as file:
        rows = list(csv.DictReader(file))
    names = [project.recordings[e.recording].name for e in project.review.queue("random")[:entries]]
    for name in names:
        truth = np.array([int(row["label"]) for row in rows if row["recording"] == name])
        marks = Marks(tuple(Mark(*run, "random") for run in np.column_stack(runs(truth)).tolist()))
        project.expert.edit({name: lambda _, marks=marks: marks}, blind=True)
    return names


def written(project, out, *options):
    assert main(["results", str(project.folder), "--out", str(out), "--report", *options]) == 0
    with (out / "results.csv").open(encoding="utf-8") as file:
        rows = {(row["group"], row["measure"]): row for row in csv.DictReader(file)}
    body = (out / "report.html").read_text("utf-8").partition("</head>")[2]
    return rows, " ".join(body.split())


def test_without_labels_the_figures_are_unchecked(project, tmp_path):
    rows, report = written(project, tmp_path / "out")
    assert {(row["low"], row["high"], row["method"]) for row in rows.values()} == {
        ("", "", "unchecked")
    }
    share = project.labels().labels.mean()
    assert float(rows["all", "share_of_time"]["estimate"]) == pytest.approx(share, abs=1e-6)
    assert "No expert labels were used" in report
    assert "prediction-powered" not in report


def test_random_labels_give_intervals_by_group_and_true_methods(project, study, tmp_path):
    first, second, *_ = label_at_random(project, study, 18)
    project.readers.add("Dr Jones")
    other = project.expert.by("Dr Jones")
    other.label_span(first, 0, FRAMES, 1)
    other.label_span(second, 0, FRAMES, 1)
    project.expert.adjudicate(first, 0, (0, FRAMES))
    (project.sources_folder / "own.py").write_text(
        "from dugong_core import frame_source\n\n@frame_source\ndef like_smith03(frame):\n"
        '    """As in Smith03_1.csv."""\n    return frame.samples("x").max() > 1\n'
    )
    rows, report = written(project, tmp_path / "out", "--by", "site", "--by", "file")
    for group, truth in (("all", 0.125), ("north", 0.125), ("north minus <i>south", 0)):
        row = rows[group, "share_of_time"]
        assert float(row["low"]) < truth < float(row["high"])
    for sentence in (
        "A random sample of 18 recordings",
        "from 2 readers",
        "a random sample (90%) and the readers&#39; own choice (10%)",
        "90% were read blind",
        "Several readers labelled 2 recordings, and differed somewhere in 2.",
        "An adjudicator, who saw the readers' labels, chose in 1 recording.",
        "On frames, Krippendorff's alpha was",
        "Disagreements remained open in 1 recording",
        "No value is shared by 5 patients",
        "north minus &lt;i&gt;south",
    ):
        assert sentence in report
    assert "smith" not in report.lower()
    assert "Jones" not in report


def test_a_patients_own_labels_never_reach_the_guesses_that_they_check(project, study):
    def guesses():
        taught = project.labelling.taught()
        found = sample.left_out_guesses(taught.model, taught.dataset, taught.rules)
        return {
            project.recordings[at].name: own.tolist()
            for places, labels in found
            for at, own in zip(places, np.split(labels.probabilities, len(places)), strict=True)
        }

    names = label_at_random(project, study, 20)
    name = next(each for each in names if each not in project.split.test_recordings)
    before = guesses()
    project.expert.label_span(name, 0, FRAMES, 1, "random")
    after = guesses()
    assert after[name] == before[name]
    assert after != before


def test_the_command_refuses_an_unknown_column_and_another_programs_table(
    project, tmp_path, capsys
):
    words = ["results", str(project.folder), "--out", str(tmp_path)]
    assert main([*words, "--by", "ward"]) == 1
    assert "site" in capsys.readouterr().err
    (tmp_path / "results.csv").write_text("mine")
    assert main(words) == 1
    assert (tmp_path / "results.csv").read_text() == "mine"
