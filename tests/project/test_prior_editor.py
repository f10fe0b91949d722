import json

import numpy as np
import pytest

from dugong_core.authoring.prior_editing import PriorChange
from dugong_core.data import Prior
from dugong_core.errors import DugongError
from dugong_core.web.prior import prior_form
from tests.project.traces import EPISODE, start_afresh, write_traces


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    classes = [("none", "a"), ("none", "a", "b")]
    return {len(each): write_traces(tmp_path_factory.mktemp("traces"), each) for each in classes}


@pytest.fixture
def project(projects):
    return start_afresh(projects[2])


def apply(project, *args, **kwargs):
    editor = project.prior_editor
    editor.save(editor.with_change(PriorChange(*args, **kwargs)))
    return project.settings.prior


def test_one_slider_sets_one_figure_and_undo_goes_back_in_order(project):
    assert apply(project, "prevalence", 0.2) == {"prevalence": 0.2}
    assert apply(project, "episode", 3) == {"prevalence": 0.2, "episode_seconds": 3}
    assert apply(project, "prevalence", None) == {"episode_seconds": 3}
    for expected in ({"prevalence": 0.2, "episode_seconds": 3}, {"prevalence": 0.2}, {}, {}):
        project.prior_editor.undo()
        assert project.settings.prior == expected


def test_undo_cannot_bring_back_a_prior_for_fewer_classes(tmp_path):
    project = write_traces(tmp_path)
    apply(project, "prevalence", 0.2)
    apply(project, "prevalence", 0.3)
    project.name_classes([*project.settings.classes, "another"])
    project.prior_editor.undo()
    assert project.prior == Prior()


def test_recordings_with_a_finding_somewhere_count_in_the_measured_prior(project):
    project.split.assign({each.group: "dev" for each in project.recordings})
    for name, label in [("t0.csv", 0), ("t2.csv", 0), ("t4.csv", 0), ("t1.csv", 1)]:
        project.review.label_whole(name, label)
    assert project.prior_editor.preset("expert") == Prior(affected=0.25)
    project.review.label_span("t3.csv", *EPISODE, 1)
    project.review.label_rest("t3.csv", 0, 80)
    prior = project.prior_editor.preset("expert")
    assert (prior.affected, prior.prevalence) == pytest.approx((2 / 5, 2 * 20 / (5 * 80)))


def test_seconds_replace_frames(project):
    project.set_prior(Prior(episode_frames=4))
    assert apply(project, "episode", "inf") == {"episode_seconds": np.inf}


def test_what_the_model_refuses_is_not_saved(project):
    apply(project, "episode", 0.25)
    with pytest.raises(DugongError, match="cannot fill"):
        apply(project, "prevalence", 0.95)
    assert project.settings.prior == {"episode_seconds": 0.25}
    assert len(project.prior_editor.history) == 1


def test_the_pattern_table_and_the_sliders_replace_each_other(project):
    apply(project, "prevalence", 0.2)
    table = apply(project, "pattern", 0.3, index=3, frames=2)
    assert list(table) == ["patterns"]
    assert (table["patterns"][3], sum(table["patterns"])) == pytest.approx((0.3, 1))
    sliders = apply(project, "episode", 2)
    assert sliders == {
        "prevalence": pytest.approx(sum(table["patterns"][2:])),
        "episode_seconds": 2,
    }


def test_with_more_classes_the_others_keep_their_figures(projects):
    project = start_afresh(projects[3])
    project.set_prior(Prior(prevalence=(0.6, 0.3, 0.1), episode_seconds=(5, 2, 1)))
    assert apply(project, "prevalence", 0.55, 2)["prevalence"] == pytest.approx([0.3, 0.15, 0.55])
    assert apply(project, "episode", 4, 2)["episode_seconds"] == pytest.approx([5, 2, 4])
    assert apply(project, "forbidden", [[1, 2]])["forbidden"] == [[1, 2]]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("start", ["votes", "uniform"])
def test_every_control_works_at_both_ends_or_says_why_not(projects, classes, start):
    project = start_afresh(projects[classes])
    project.prior_editor.save(project.prior_editor.preset(start))
    form = prior_form(project, "t1.csv", None)
    chart = form["patterns"]
    bars = [{"name": "pattern", "index": index, **chart} for index in (0, len(chart["bars"]) - 1)]
    accepted = 0
    for control in form["sliders"] + bars:
        for value in (control["stops"][0], control["stops"][-1]):
            change = {key: control[key] for key in ("name", "index", "frames") if key in control}
            try:
                shown = prior_form(project, "t1.csv", {**change, "value": value})
            except DugongError as error:
                message = str(error)
                assert "“" in message
                continue
            json.dumps(shown, allow_nan=False)
            labels = project.labels(
                [2], prior=project.prior_editor.with_change(PriorChange(**change, value=value))
            )
            assert np.isfinite(labels.probabilities).all()
            accepted += 1
    assert accepted > len(form["sliders"])


def test_totals_count_the_flips_of_the_last_change(project):
    editor, before = project.prior_editor, project.labels().labels
    assert editor.totals().flipped is None
    editor.save(editor.preset("uniform"))
    labels = project.labels().labels
    assert editor.totals().flipped == (labels != before).sum() > 0
    assert editor.totals().prevalence[1] == pytest.approx(labels.mean())


def test_the_score_and_the_expert_prior_see_dev_patients_only_and_nothing_clamped(project):
    editor = project.prior_editor
    assert editor.dev_score() is None
    for name in ("t1.csv", "t3.csv"):
        project.expert.label_recording(name, 0)
    assert np.isnan(editor.dev_score().f1)
    project.expert.label_span("t1.csv", EPISODE[0], EPISODE[0] + 8, 1)
    project.split.assign({"t1.csv": "dev", "t3.csv": "test"})
    score = editor.dev_score()
    assert (score.frames, score.patients) == (80, 1)
    assert score.frames_right < 80
    assert (score.recordings, score.recordings_right) == (1, 1)
    assert editor.preset("expert").prevalence == pytest.approx(0.1)
