import ast
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dugong_core.authoring.editor import (
    TEMPLATES,
    completions,
    for_question,
    from_template,
    syntax_error,
)
from dugong_core.data import Question
from dugong_core.project import Project
from dugong_core.sources import signals
from dugong_core.sources.decorators import Source
from dugong_core.sources.rules import (
    ColumnRule,
    Measure,
    SecondCondition,
    SignalRule,
    TableRule,
    Thresholds,
    WordRule,
    from_python,
    to_python,
)
from dugong_core.sources.rules.column_rule import is_measurement, likely_missing, shared_values
from tests import lamps
from tests.clips import write_clip

LAMP = SignalRule("lamp", Measure("brightness", lamps.LAMP), Thresholds(150, 100))
TRUTH = lamps.truth(2)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return lamps.lamp_project(tmp_path_factory.mktemp("rules"), clips=2)


def tried(project, rule):
    text = to_python(rule)
    assert from_python(text) == rule
    draft = project.runner.try_draft("rule.py", text, project.recordings)
    assert not draft.failures
    return draft


def votes(project, rule):
    return lamps.votes_of(tried(project, rule).votes, rule.name)


def test_a_rule_votes_yes_above_no_below_and_abstains_between(project):
    lit = TRUTH | (np.arange(lamps.FRAMES) == lamps.BLINK)
    assert (votes(project, LAMP) == lit).all()
    assert (votes(project, replace(LAMP, thresholds=Thresholds(250, 100))) == -lit).all()
    assert (votes(project, replace(LAMP, thresholds=Thresholds(150, None))) == 2 * lit - 1).all()
    assert (votes(project, replace(LAMP, thresholds=LAMP.thresholds.flipped())) == 1 - lit).all()


@pytest.mark.parametrize("finding", ["", "lit"])
@pytest.mark.parametrize("above", [True, False])
def test_a_rule_by_degree_ranks_what_its_lines_cannot_tell_apart(project, finding, above):
    lines = Thresholds(150, 100) if above else Thresholds(100, 150, above=False)
    rule = replace(LAMP, thresholds=lines, finding=finding, by_degree=True)
    degrees = tried(project, rule).votes.graded_on_frames("lamp")[:, 1].reshape(2, -1)
    darkest, dark, lit = degrees[0, 0], degrees[1, 0], degrees[0, lamps.BLINK]
    assert (darkest < dark < 0.275 < 0.725 < lit) if above else (darkest > dark > 0.725 > lit)
    whole = tried(project, replace(rule, resolution="recording")).votes.graded_spans("lamp")[3]
    assert whole[:, 1] == pytest.approx(degrees.max(axis=1))


def test_a_blink_that_is_too_short_is_no_yes_unless_its_gap_is_joined(project):
    lasting = replace(LAMP, at_least_seconds=0.2)
    assert ((votes(project, lasting) == 1) == TRUTH).all()
    joined = votes(project, replace(lasting, join_seconds=0.6))
    assert np.flatnonzero(joined[0] == 1).tolist() == list(range(lamps.BLINK, lamps.LIT.stop))
    assert (joined[1] < 1).all()


@pytest.mark.parametrize(
    ("changes", "claim", "first_clip"),
    [
        ({"resolution": "window", "window_seconds": 0.4}, "any", [1, 0, 1, 1, 0]),
        (
            {"resolution": "window", "window_seconds": 0.4, "averaged": True},
            "most",
            [0, 0, 1, 0, 0],
        ),
        (
            {"resolution": "window", "window_seconds": 0.4, "at_least_seconds": 0.2},
            "any",
            [0, 1, 1, 0],
        ),
        ({"resolution": "span"}, "most", [0, 1, 0, 1, 0]),
        ({"resolution": "recording"}, "any", [1]),
        ({"resolution": "recording", "averaged": True}, "most", [0]),
    ],
)
def test_coarser_resolutions(project, changes, claim, first_clip):
    draft = tried(project, replace(LAMP, **changes))
    [source] = draft.definitions.sources
    assert (source.resolution, source.claim) == (changes["resolution"], claim)
    assert draft.votes.select([0]).spans("lamp")[2].tolist() == first_clip


@pytest.mark.parametrize(
    "name", [n for n, each in signals.BUILT_IN.items() if each.kind == "video"]
)
def test_every_picture_signal_makes_a_rule(project, name):
    rule = replace(LAMP, measure=Measure(name, lamps.LAMP, oval=True))
    assert np.isfinite(tried(project, rule).signals["lamp_level"]["c0.mp4"]).all()


OTHER_LAMP = Measure("brightness", (0.0, 0.7, 0.3, 1.0))


def drawn(row):
    return "".join("-#?"[vote] for vote in row[2:36:3])


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        # Frames 2, 5, 8 and so on. The lamp blinks on 5, and is lit from 20 to 31.
        (SecondCondition(OTHER_LAMP, Thresholds(100, 150, False)), "-#----####--"),
        (SecondCondition(OTHER_LAMP, Thresholds(100, 250, False)), "-#----####--"),
        (SecondCondition(OTHER_LAMP, Thresholds(10, 250, False)), "-?----????--"),
        (SecondCondition(OTHER_LAMP, Thresholds(100, 250, False), "or"), "?#????####??"),
        (SecondCondition(OTHER_LAMP, Thresholds(250, 250), "or"), "-#----####--"),
        (SecondCondition(LAMP.measure, LAMP.thresholds, "then", 0.7), "-#########--"),
        (SecondCondition(LAMP.measure, LAMP.thresholds, "then", 0.5), "------####--"),
        (SecondCondition(LAMP.measure, Thresholds(150, None), "then", 0.5), "??????####??"),
    ],
)
def test_two_conditions_vote_no_only_where_the_undecided_could_not_matter(
    project, second, expected
):
    assert drawn(votes(project, replace(LAMP, second=second))[0]) == expected


def test_two_conditions_can_be_timed_and_vote_on_stretches(project):
    second = SecondCondition(OTHER_LAMP, Thresholds(100, 150, False))
    rule = replace(LAMP, name="curves", second=second, resolution="span", at_least_seconds=0.2)
    assert ((votes(project, rule) == 1) == TRUTH).all()


@pytest.mark.parametrize(
    ("changes", "dark", "lit"),
    [
        ({"other": OTHER_LAMP}, 0.2, 5),
        ({"other": OTHER_LAMP, "combined": "difference"}, -160, 160),
        ({"steps": (("smoothed", 0.1), ("over_baseline", 0.1))}, 1, 5),
        ({"other": OTHER_LAMP, "steps": (("change", 0.4),)}, 0, 4.8),
        ({"points": ((0.7, 0.1), (0.9, 0.2)), "within": "scan"}, 40, 200),
    ],
)
def test_a_measure_combines_signals_and_then_takes_its_steps(project, changes, dark, lit):
    rule = replace(LAMP, measure=replace(LAMP.measure, **changes))
    level = tried(project, rule).signals["lamp_level"]["c0.mp4"]
    assert level[[12, 26]] == pytest.approx([dark, lit], rel=0.05, abs=0.01)


@pytest.mark.parametrize(
    "rule",
    [
        LAMP,
        ColumnRule("at_least", "ward", no_values=("east",)),
        WordRule("said", ("flicker",), "report", silence_votes_no=True),
    ],
)
def test_among_several_findings_a_rule_speaks_only_of_its_own(rule):
    for ordered, no in ((True, 'less_than("mild")'), (False, 'anything_but("mild")')):
        graded = for_question(rule, Question(("none", "mild", "severe"), ordered=ordered))
        assert f"return {no}" in to_python(graded)
        scope = {}
        exec(to_python(graded), scope)
        assert callable(scope[no.partition("(")[0]])
        assert not isinstance(scope[no.partition("(")[0]], Source)
    assert for_question(rule, Question(("none", "mild"))) == rule


def test_a_sensor_rule_names_its_channel_and_one_of_several_findings(tmp_path):
    times = np.arange(800) / 50
    shaking = np.sin(2 * np.pi * 5 * times) * (times >= 8)
    rows = [f"{time:.2f},0,{value:.3f}" for time, value in zip(times, shaking, strict=True)]
    (tmp_path / "walk.csv").write_text("\n".join(["time_s,hip,ankle", *rows]), encoding="utf-8")
    project = Project.create(tmp_path / "project", ("rest", "walk", "tremor"))
    project.add(tmp_path / "walk.csv")
    measure = Measure("peak_to_peak", options=(("channel", "ankle"), ("seconds", 0.5)))
    [row] = tried(project, SignalRule("shakes", measure, Thresholds(1, 1), "tremor")).votes.rows
    assert (set(row[:30]), set(row[34:])) == ({0}, {2})


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (ColumnRule("r", "ward", yes_values=("east", "north")), [1, -1]),
        (ColumnRule("r", "ward", no_values=("west",)), [-1, 0]),
        (ColumnRule("r", "ward", yes_values=("west",), others_vote_no=True), [0, 1]),
        (ColumnRule("r", "watts", thresholds=Thresholds(1, 1, above=False)), [1, 0]),
        (WordRule("r", ("glow*",), "report"), [1, 0]),
        (WordRule("r", ("lamp",), "report"), [1, -1]),
        (WordRule("r", ("lamp",), "report", silence_votes_no=True), [1, 0]),
        (WordRule("r", ("lamp",), "report", no_phrases=("was", "no glowing")), [1, 0]),
        (WordRule("r", ("lamp",), "report", no_phrases=("normal",)), [1, -1]),
    ],
)
def test_rules_on_the_table(project, rule, expected):
    assert votes(project, rule)[:, 0].tolist() == expected


def test_words_in_a_note_vote_on_their_place_or_on_all_of_it(tmp_path):
    (tmp_path / "a.txt").write_text("No B-lines seen. Later a B-line appeared.", encoding="utf-8")
    project = Project.create(tmp_path / "project")
    project.add(tmp_path / "a.txt")
    rule = WordRule("said", ("b-line",))
    start, stop, vote = tried(project, rule).votes.spans("said")
    assert vote.tolist() == [0, 1]
    modest = tried(project, replace(rule, denial_votes_no=False)).votes.spans("said")[2]
    assert modest[modest >= 0].tolist() == [1]
    wider = tried(project, replace(rule, margin_seconds=1.0)).votes.spans("said")
    assert (wider[0].tolist(), wider[1].tolist()) == ((start - 1).tolist(), (stop + 1).tolist())
    assert tried(project, replace(rule, whole_recording=True)).votes.spans("said")[2] == [1]


def test_spoken_words_vote_with_their_class_around_their_time(tmp_path):
    write_clip(tmp_path / "talk.mp4", frames=100)
    cues = "1\n00:00:01,000 --> 00:00:02,000\nA murmur here.\n"
    (tmp_path / "talk.srt").write_text(cues, encoding="utf-8")
    project = Project.create(tmp_path / "project", ("quiet", "rub", "murmur"))
    project.add([tmp_path / "talk.mp4", tmp_path / "talk.srt"])
    rule = WordRule("said", ("murmur",), finding="murmur", margin_seconds=0.4)
    assert np.ravel(tried(project, rule).votes.spans("said")).tolist() == [15, 60, 2]


def rules_with(text):
    measure = Measure("energy", options=(("channel", text),))
    return [
        SignalRule(text, measure, Thresholds(1, 0), text, "span"),
        ColumnRule(text, text, text, (text,), (text, 2)),
        WordRule(text, (text,), text, text),
        TableRule(text, text),
    ]


def skeleton(rule):
    tree = ast.parse(to_python(rule))
    return [type(node) for node in ast.walk(tree)]


@settings(max_examples=60)
@given(st.text(st.sampled_from("\"'\\\n\r\0#{}()é心 a") | st.characters(), max_size=12))
def test_users_text_is_only_ever_data(text):
    for rule, tame in zip(rules_with(f"A{text}"), rules_with("A tame"), strict=True):
        assert skeleton(rule) == skeleton(tame)
        assert from_python(to_python(rule)) == rule


def test_a_file_reopens_only_until_it_is_edited_by_hand():
    text = to_python(LAMP)
    assert from_python(text + "\n") == LAMP
    assert from_python(text.replace("> 150.0", "> 160.0")) is None
    assert from_python(text.replace("SignalRule(", "print(")) is None
    assert from_python(text[:-9]) is None
    assert from_python(text + "print(1)\n") is None


def test_saved_rules_reopen_whatever_the_builder_writes_later(monkeypatch):
    """first_format.zip holds rules of every shape as the first release wrote them."""
    with zipfile.ZipFile(Path(__file__).with_name("first_format.zip")) as archive:
        texts = [*json.loads(archive.read("rules.json")), to_python(LAMP)]
    for kind in (SignalRule, ColumnRule, WordRule, TableRule):
        monkeypatch.setattr(kind, "python", lambda rule: "# Reworded.")
    for text in texts:
        assert from_python(text) is not None
        assert from_python(f"# Mine.\n{text}") is None
        assert from_python(text.replace("\n\n", "\n# Mine.\n\n", 1)) is None
        assert from_python(f"{text.rstrip()}  # Mine.\n") is None


def test_a_joined_gap_is_part_of_its_stretch_and_gets_no_other_vote(project):
    rule = replace(LAMP, resolution="span", join_seconds=0.6)
    spans = np.column_stack(tried(project, rule).votes.select([0]).spans("lamp"))
    assert sorted(spans.tolist()) == [[0, 5, 0], [5, 32, 1], [32, 50, 0]]


@pytest.mark.parametrize(
    ("changes", "cells", "expected"),
    [
        (
            {"yes_values": ("bacterial pneumonia",), "no_values": ("Normal", 0)},
            ["Bacterial Pneumonia", "BACTERIAL  pneumonia", "normal", "viral", "0.0"],
            [1, 1, 0, -1, 0],
        ),
        (
            {"thresholds": Thresholds(50, 5)},
            [80, "<5", "< 10", "≥60", ">20", "pending"],
            [1, 0, -1, 1, -1, -1],
        ),
        ({"thresholds": Thresholds(5, 5, above=False)}, ["<5", "≤5", "<0,5", 7.5], [1, -1, 1, 0]),
        (
            {"thresholds": Thresholds(90, 94, False), "missing": ("−99",)},
            [85, -99, -99.0, 97],
            [1, -1, -1, 0],
        ),
        (
            {"yes_values": (1,), "others_vote_no": True, "missing": (9, "unknown")},
            [1, 2, 9, "Unknown"],
            [1, 0, -1, -1],
        ),
    ],
)
def test_a_column_is_read_as_people_write_it(project, changes, cells, expected):
    first = project.recordings[0]
    rows = [replace(first, name=f"r{n}", metadata={"x": cell}) for n, cell in enumerate(cells)]
    text = to_python(ColumnRule("cells", "x", **changes))
    draft = project.runner.try_draft("rule.py", text, rows)
    assert lamps.votes_of(draft.votes, "cells")[:, 0].tolist() == expected


def test_bounds_and_codes_among_measurements_are_recognised():
    assert is_measurement([12, 40, 88, "<5", "n/a"])
    assert likely_missing([88, 91, 95, 99, 100, -99, 0]) == (-99, 0)
    assert likely_missing([23, 41, 77, 85, 99, 999]) == (999,)
    assert likely_missing([0, 0.4, 2.5, 9]) == likely_missing([-2, -1, 0, 1.5, 3]) == ()


def test_a_threshold_that_passes_the_other_pushes_it_along():
    assert Thresholds(5, 3).moved(2, 3) == Thresholds(2, 2)
    assert Thresholds(5, 3).moved(5, 7) == Thresholds(7, 7)
    assert Thresholds(3, 5, above=False).moved(3, 1) == Thresholds(1, 1, above=False)


@pytest.mark.parametrize("sign", [1, -1])
def test_suggested_thresholds_abstain_where_the_classes_mix(sign):
    truth = np.arange(4000) < 400
    values = sign * np.random.default_rng(0).normal(truth * 1.5)
    found = Thresholds.suggested(values, truth)
    assert found.above == (sign > 0)
    assert sign * found.yes == pytest.approx(1.28, abs=0.15)
    assert sign * found.no == pytest.approx(0.22, abs=0.15)


def test_one_patients_own_value_is_never_offered(project):
    first, second = project.recordings
    named = [
        replace(first, patient="p1", metadata={"who": "Ada", "ward": "east"}),
        replace(second, patient="p1", metadata={"who": "Ada", "ward": "east"}),
        replace(second, patient="p2", metadata={"who": "Bo", "ward": "east"}),
    ]
    assert (shared_values(named, "who"), shared_values(named, "ward")) == ([], ["east"])
    assert [is_measurement(cells) for cells in ([0, 1], [0.5, 1], range(9), ["a"])] == [0, 1, 1, 0]


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda each: each.title)
def test_a_template_runs_as_it_is(project, template):
    text = from_template(template, "mine", "video", "")
    draft = project.runner.try_draft("mine.py", text, project.recordings)
    assert not draft.failures
    kinds = [f"{source.resolution.title()} source" for source in draft.definitions.sources]
    assert (kinds or ["Signal"]) == [template.title]


def test_a_syntax_error_has_its_line():
    assert syntax_error("x = 1\nif x\n    pass")[0] == 2
    assert syntax_error("x = 1") is None


def test_completions_follow_the_api():
    words = {owner: [w["label"] for w in own] for owner, own in completions([], ["ward"]).items()}
    assert words["signals"] == list(signals.BUILT_IN)
    assert {"gray", "previous"} <= set(words["frame"])
    assert "merge" in words["spans"]
    assert words["metadata"] == ["ward"]
