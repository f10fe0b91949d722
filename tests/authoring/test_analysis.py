"""Trials, the table of sources, advice for the builder, and snapshots, on one small project."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from dugong_core.authoring import threshold_advice, what_if
from dugong_core.authoring.what_if import Trial
from dugong_core.data import Prior
from dugong_core.errors import DugongError
from dugong_core.labelling import label_dataset
from dugong_core.project import Project
from dugong_core.sources.rules import (
    ColumnRule,
    Measure,
    SignalRule,
    Thresholds,
    WordRule,
    from_python,
    to_python,
)
from dugong_core.web.sources.state import OpenFile
from tests import lamps

SOURCES = {
    "early": "lit or (clip % 2 == 0 and frame.index in (18, 19))",
    "late": "None if frame.index < 10 else lit and frame.index > 22",
}
REPORT = """
from dugong_core import recording_source

@recording_source
def report(recording):
    return recording.name in ("c0.mp4", "c1.mp4", "c4.mp4")
"""
RULE = SignalRule("lamp", Measure("brightness", lamps.LAMP))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = lamps.lamp_project(tmp_path_factory.mktemp("analysis"))
    for name, expression in SOURCES.items():
        project.source_files.save(f"{name}.py", lamps.frame_source(name, expression), None)
    project.source_files.save("report.py", REPORT, None)
    lamps.label_truly(project, ["dev", "dev", "dev", "dev", "test"])
    project.run()
    return project


@pytest.fixture
def project(original, tmp_path):
    project = Project.open(shutil.copytree(original.folder, tmp_path / "copy"))
    project.run()
    return project


def by_rules_alone(project, indices):
    chosen = project.dataset().select(indices)
    return label_dataset(project.labelling.untaught(), chosen, clamp=False).labels


def test_a_trial_foretells_what_saving_changes_and_saves_nothing(project):
    files, learning = project.source_files, [0, 1, 2, 3, 5]
    before, texts = by_rules_alone(project, learning), files.texts()
    text = lamps.frame_source("late", "print('at', frame.index) or lit")
    trial = Trial(project.runner, project.dataset(), "late.py", text)
    assert "at 49" in trial.on(project.recordings[:1]).printed
    outcome = trial.on_sample()
    assert files.texts() == texts
    assert "c4.mp4" not in [each.name for each in outcome.recordings]

    files.save("late.py", text, texts["late.py"])
    project.run()
    after, truth = by_rules_alone(project, learning), lamps.truth()[learning].ravel()
    assert outcome.change.changed == (before != after).sum() > 0
    assert outcome.change.fixed == ((before != truth) & (after == truth))[:200].sum() > 0


def test_a_trial_on_a_few_recordings_treats_a_lone_source_as_saving_does(project, monkeypatch):
    monkeypatch.setattr(what_if, "FIRST_SAMPLE", 2)
    monkeypatch.setattr(what_if, "PATIENCE_SECONDS", 0)
    files, recording = project.source_files, project.recordings[0]
    project.update_settings(disabled=("early", "report"))
    text = lamps.frame_source("late", "lit or frame.index == 3")
    trial = Trial(project.runner, project.dataset(), "late.py", text)
    outcome = trial.on_sample()
    assert len(outcome.recordings) == 2
    previewed = trial.labels(recording, trial.on([recording]), outcome.models[1]).labels
    files.save("late.py", text, files.texts()["late.py"])
    project.run()
    assert np.flatnonzero(previewed).tolist() == [3, *lamps.LIT]
    assert previewed.tolist() == by_rules_alone(project, [0]).tolist()


def test_a_sample_that_was_slow_to_measure_keeps_its_size_for_a_new_threshold(
    original, monkeypatch
):
    def sampled(yes, sizes):
        text = to_python(replace(RULE, thresholds=Thresholds(yes, 0)))
        return len(
            Trial(original.runner, original.dataset(), "lamp.py", text)
            .on_sample(sizes=sizes)
            .recordings
        )

    sizes = {}
    monkeypatch.setattr(what_if, "FIRST_SAMPLE", 2)
    monkeypatch.setattr(what_if, "PATIENCE_SECONDS", 0)
    assert sampled(100, sizes) == 2
    monkeypatch.setattr(what_if, "PATIENCE_SECONDS", 1000)
    assert (sampled(120, sizes), sampled(120, {})) == (2, 5)


def test_a_failing_draft_names_its_line_recording_and_frame(original):
    outcome = Trial(
        original.runner,
        original.dataset(),
        "new.py",
        lamps.frame_source("new", "1 / (7 - frame.index) > 0"),
    ).on_sample()
    [failure] = outcome.draft.failures
    assert (failure.source, failure.line, failure.frame) == ("new", 8, 7)
    assert failure.recording.endswith(".mp4")
    assert outcome.change is None


def test_scores_count_dev_patients_frames_or_spans(original):
    figures = original.labelling.source_report().figures
    assert (figures["early"].sensitivity, figures["early"].specificity) == ((24, 24), (172, 176))
    assert (figures["late"].sensitivity, figures["late"].specificity) == ((18, 24), (176, 176))
    assert (figures["report"].sensitivity, figures["report"].specificity) == ((1, 2), (1, 2))
    assert figures["late"].coverage == pytest.approx(0.8)


def test_recordings_labelled_only_as_a_whole_count_in_scores_and_in_leaving_out(project):
    for name in ("c0.mp4", "c2.mp4"):
        project.expert.label_span(name, 0, lamps.FRAMES, -1)
        project.expert.label_recording(name, 1)
    project.source_files.save("one.py", lamps.frame_source("one", "lit and clip == 0"), None)
    project.run()
    report = project.labelling.source_report()
    scores = {name: own.sensitivity for name, own in report.figures.items()}
    assert scores == {"early": (2, 2), "late": (2, 2), "one": (1, 2), "report": (1, 2)}
    assert report.frames("one", "missed") == [("c2.mp4", 0, 50)]

    # Losing both findings is worse than being rid of a few false alarms.
    found, nothing = lamps.truth(4).ravel(), np.zeros(200, int)
    found[60:63] = 1
    change = what_if.LabelChange.between(project.dataset().select(range(4)), found, nothing)
    assert (change.fixed, change.broken) == (3, 24)
    shifted = what_if.LabelChange.between(
        project.dataset().select(range(1)), found[:50], found[5:55]
    )
    assert (shifted.fixed, shifted.broken) == (0, 0)


def test_with_no_labels_or_votes_the_first_recording_shown_is_one_whose_report_has_a_finding(
    tmp_path,
):
    project = lamps.lamp_project(tmp_path, clips=2)
    for lit in project.recordings:
        rows = [
            f"{r.name},{'Marked' if r.name == lit.name else 'No'} flicker"
            for r in project.recordings
        ]
        (tmp_path / "table.csv").write_text(
            "\n".join(["recording,report", *rows]), encoding="utf-8"
        )
        project.catalog.attach_table(tmp_path / "table.csv")
        assert what_if.example(project.dataset(), project.labelling.untaught).name == lit.name


def test_a_renamed_rule_keeps_its_switch_its_links_and_the_files_built_on_it(project):
    files, lamp = project.source_files, replace(RULE, thresholds=Thresholds(150, 100))
    built_on = SignalRule("above", Measure("lamp_level", module="lamp"), Thresholds(150, 100))
    by_hand = "from lamp import lamp_level\n" + lamps.frame_source(
        "hand", "lamp_level(frame) > 150"
    )
    files.change(
        {"lamp.py": to_python(lamp), "above.py": to_python(built_on), "hand.py": by_hand}, {}
    )
    project.update_settings(disabled=("lamp",), dependencies=(("early", "lamp"),))
    for name in ("Lamp on", "glare"):
        file = OpenFile(files, "lamp.py")
        file.replace(to_python(replace(from_python(file.text), name=name)))
        file.save(file.base)
        assert (project.settings.disabled, project.settings.dependencies) == (
            (name,),
            (("early", name),),
        )
        project.run()
        assert set(project.votes().names) == {"above", "hand", "early", "late", "report"}
    files.save("early.py", lamps.frame_source("sooner", "lit"), files.texts()["early.py"])
    assert project.settings.dependencies == (("sooner", "glare"),)


def test_rules_keep_voting_for_their_finding_when_classes_are_added_or_renamed(tmp_path):
    project = lamps.lamp_project(tmp_path, clips=2)
    rules = [
        replace(RULE, thresholds=Thresholds(150, 100)),
        WordRule("said", ("glowing",), "report"),
        ColumnRule("east", "ward", yes_values=("east",)),
    ]
    project.source_files.change({f"{rule.name}.py": to_python(rule) for rule in rules}, {})
    project.run()
    before = project.votes().on_frames()
    project.update_settings(classes=("dark", "lit", "broken"))
    for classes in (("dark", "lit", "broken"), ("dark", "bright", "broken", "dim")):
        project.name_classes(classes)
        project.run()
        assert (project.votes().on_frames() == before).all()


def test_a_figure_opens_its_frames(original):
    frames = original.labelling.source_report().frames
    assert frames("late", "missed") == [("c0.mp4", 20, 23), ("c2.mp4", 20, 23)]
    assert frames("early", "false_alarms") == [("c0.mp4", 18, 20), ("c2.mp4", 18, 20)]
    assert frames("report", "false_alarms") == [("c1.mp4", 0, 50)]
    assert frames("late", "coverage") == [(f"c{clip}.mp4", 10, 50) for clip in range(6)]


def test_leaving_out_agrees_with_switching_off(project):
    report, learning = project.labelling.source_report(), [0, 1, 2, 3, 5]
    before, changes = by_rules_alone(project, learning), report.left_out()
    for name, change in changes.items():
        project.source_files.switch(name, on=False)
        assert name not in project.labelling.source_report().figures
        assert change.changed == (by_rules_alone(project, learning) != before).sum()
        project.source_files.switch(name, on=True)
    assert any(change.changed for change in changes.values())


def test_a_declared_dependency_reaches_the_model_and_can_be_taken_back(project):
    project.source_files.declare("early", "late", True)
    assert [pair.declared for pair in project.model().dependencies_].count(True) == 1
    project.source_files.declare("late", "early", False)
    assert project.settings.dependencies == ()


@pytest.mark.parametrize("switch", [{"share_parameters": False}, {"estimator": "sgd"}])
def test_the_label_models_two_switches(project, switch):
    before = project.labels(clamp=False).probabilities
    project.update_settings(**switch)
    assert set(project.labelling.source_report().figures) == {"early", "late", "report"}
    assert (project.labels(clamp=False).probabilities != before).any()


def test_each_kind_of_bad_source_gets_its_warning(project):
    bad = {"mute": "None", "stuck": "True", "twin": SOURCES["early"], "backwards": "not lit"}
    for name, expression in bad.items():
        project.source_files.save(f"{name}.py", lamps.frame_source(name, expression), None)
    project.run()
    found = {
        (each.kind, name)
        for each in project.labelling.source_report().cautions
        for name in each.sources
    }
    kinds = ("never_votes", "always_the_same", "near_copy", "looks_inverted")
    assert set(zip(kinds, bad, strict=True)) <= found


def test_suggestions_never_see_a_test_patients_labels(project):
    curves = (
        Trial(project.runner, project.dataset(), "lamp.py", to_python(RULE))
        .on(project.recordings)
        .signals["lamp_level"]
    )
    cases = threshold_advice.signal_cases(project.dataset(), RULE, dict(sorted(curves.items())))
    suggested = cases.suggestion()
    assert suggested.above
    assert 60 < suggested.no <= suggested.yes < 195
    assert (cases.truth.reshape(6, -1)[4:] == -1).all()

    assert threshold_advice.column_cases(
        project.dataset(), ColumnRule("r", "watts")
    ).truth.tolist() == [
        1,
        0,
        1,
        0,
        -1,
        -1,
    ]

    project.split.assign({"c0.mp4": "test", "c2.mp4": "test"})
    assert threshold_advice.signal_cases(project.dataset(), RULE, curves).suggestion() is None
    assert threshold_advice.column_cases(
        project.dataset(), ColumnRule("r", "watts")
    ).truth.tolist() == [
        -1,
        0,
        -1,
        0,
        -1,
        -1,
    ]


def test_a_new_rule_faces_downwards_only_on_convincing_labels():
    values = np.arange(20.0)
    clear, weak = values < 8, (values % 2 == 0) & (values < 16)
    firsts = [
        threshold_advice.Cases.of(values, t.astype(int), 1).first_thresholds()
        for t in (clear, weak)
    ]
    assert [each.above for each in firsts] == [False, True]


def test_turning_a_rule_round_keeps_only_the_lines_that_were_moved():
    cases = threshold_advice.Cases.of(np.arange(101.0), np.full(101, -1), 1)
    first = cases.first_thresholds()
    assert cases.turned(first) == Thresholds(20, 50, above=False)
    assert cases.turned(cases.turned(first)) == first
    assert cases.turned(Thresholds(80, None)) == Thresholds(20, None, above=False)
    assert cases.turned(Thresholds(70, 50)) == Thresholds(50, 70, above=False)


def test_cases_follow_the_rules_resolution(original):
    curves = {"c0.mp4": np.arange(50.0)}
    rule = replace(RULE, resolution="window", window_seconds=1.0, thresholds=Thresholds(1, 1))
    cases = threshold_advice.signal_cases(original.dataset(), rule, curves)
    assert (cases.values.tolist(), cases.truth.tolist()) == ([24, 49], [1, 1])
    cases = threshold_advice.signal_cases(original.dataset(), replace(rule, averaged=True), curves)
    assert (cases.values.tolist(), cases.truth.tolist()) == ([12, 37], [0, 0])


def test_a_sample_starts_with_labelled_recordings_and_is_bounded(original, monkeypatch):
    monkeypatch.setattr(what_if, "SAMPLE_FRAMES", 100)
    names = [each.name for each in what_if.sample(original.dataset()).recordings]
    assert names[0] in original.expert.marks
    assert names[1:] == ["c5.mp4"]


def test_a_snapshot_compares_and_restores_without_losing_the_present(project):
    files, snapshots = project.source_files, project.snapshots
    texts, labels = files.texts(), by_rules_alone(project, range(6))
    snapshots.take("first")
    with pytest.raises(DugongError, match="Choose another name"):
        snapshots.take(" first ")
    files.save("early.py", None, texts["early.py"])
    files.save("true.py", lamps.frame_source("true", "lit"), None)
    project.set_prior(Prior(prevalence=0.2))
    project.run()

    comparison = snapshots.compare("first", None)
    assert list(comparison.files) == ["early.py", "true.py"]
    assert "+def true(frame):" in comparison.files["true.py"]
    assert comparison.settings == {"prior": ({}, {"prevalence": 0.2})}
    assert comparison.labels.changed == (by_rules_alone(project, range(6)) != labels).sum() > 0

    backup = snapshots.restore("first")
    project.run()
    assert (files.texts(), project.prior) == (texts, Prior())
    assert (by_rules_alone(project, range(6)) == labels).all()
    assert "true.py" in snapshots.get(backup).files
    assert (snapshots.restore("first"), len(snapshots.times())) == ("", 2)
