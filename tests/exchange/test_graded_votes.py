import numpy as np
import pytest

from dugong_core.data.graded import in_words
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import ImportOptions
from dugong_core.exchange.imports.matching import RecordingNames
from dugong_core.exchange.imports.votes import plan_votes, read_votes
from tests.exchange.recordings import CLASSES, recording

GRADES = ("none", "mild", "moderate", "severe")


@pytest.fixture
def imported(tmp_path):
    def read(text, classes=CLASSES, **options):
        (tmp_path / "votes.csv").write_text(text, encoding="utf-8")
        names = RecordingNames([recording("a.mp4", 3), recording("b.mp4", 1)])
        table = read_votes(tmp_path / "votes.csv")
        [votes] = plan_votes(table, names, classes, ImportOptions(**options)).sources.values()
        return votes

    return read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("recording,frame,probability\na,0,0.25\na,1,1\n", {}),
        ("recording;frame;score\na;0;0,25\na;1;1,0\na;2;\n", {}),
        ("recording,frame,probability,label\na,0,0.25,0\na,1,1,1\n", {}),
        ("recording,start_frame,stop_frame,vote,probability\na,1,2,1,\na,0,2,0,0.25\n", {}),
        ("recording,frame,network\na,0,0.25\na,1,1\na,2,-1\n", {"abstain": -1}),
    ],
)
def test_probabilities_are_kept_in_every_layout(imported, text, options):
    votes = imported(text, **options)
    assert votes.graded["a.mp4"].tolist() == [[0.75, 0.25], [0, 1], [0, 0]]
    assert votes.frames["a.mp4"].tolist() == [0, 1, -1]


def test_confidence_in_a_no_is_not_taken_for_the_findings_probability(imported):
    votes = imported("recording,vote,probability\na,no,0.95\nb,yes,0.8\n")
    assert (votes.frames["a.mp4"][0], votes.frames["b.mp4"][0], votes.graded) == (0, 1, {})


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        *((cell, "at least moderate") for cell in ("At least 2", ">= moderate", "≥2", "2+")),
        *((cell, "at most mild") for cell in ("at most mild", "<2", "1 or less")),
        ("not Mild", "not mild"),
    ],
)
def test_a_cell_may_hold_a_bound(imported, cell, meant):
    votes = imported(f"recording,vote\na,{cell}\nb,severe\n", GRADES)
    assert in_words(votes.graded["a.mp4"][0], GRADES) == meant
    assert votes.frames["b.mp4"].tolist() == [3]


def test_each_class_may_have_a_column(imported):
    text = "recording,frame,p_mild,p_moderate,p_severe\na,0,0.5,0.25,0\na,1,,,\na,2,{},0,0.5\n"
    rows = imported(text.format(0), GRADES).graded["a.mp4"]
    np.testing.assert_allclose(rows, [[0.25, 0.5, 0.25, 0], [0, 0, 0, 0], [0.5, 0, 0, 0.5]])
    with pytest.raises(DugongError, match=r"line 4: .* add up to 1"):
        imported(text.format(0.7), GRADES)


def test_a_grade_that_looks_like_a_probability_is_a_grade(imported):
    votes = imported("recording,vote\na,0.5\nb,0\n", ("0", "0.5"))
    assert (votes.frames["a.mp4"][0], votes.graded) == (1, {})
