import shutil

import pytest

from dugong_core.authoring.proposals import propose
from dugong_core.authoring.verdicts import verdicts
from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.sources.rules import ColumnRule, to_python
from tests import lamps


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = lamps.lamp_project(tmp_path_factory.mktemp("proposals"), clips=12)
    project.run()
    return project


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copytree(original.folder, tmp_path / "copy"))


def proposed(project, finding=""):
    project.run()
    return propose(project.dataset(), project.runner, (), (), finding).rules


def votes_of(project, rule):
    project.source_files.save("proposed.py", to_python(rule), None)
    project.run()
    return lamps.votes_of(project.votes(), rule.name)


def test_a_rule_from_marked_frames_finds_where_the_lamp_is_and_is_not_proposed_twice(project):
    lamps.label_truly(project, ["dev", "dev", "dev", "dev", "test"])
    best = proposed(project)[0]
    assert best.held_out.score > 0.9
    project.expert.label_span("c4.mp4", 0, 20, 1)  # A test patient's labels change nothing.
    assert proposed(project)[0] == best
    assert ((votes_of(project, best.rule) == 1) == lamps.truth(12)).mean() > 0.95
    assert best.rule not in [each.rule for each in proposed(project)]


def test_too_few_dev_patients_are_counted_out(project):
    lamps.label_truly(project, ["dev", "dev", "test"])
    with pytest.raises(DugongError, match="So far there are 1 and 1"):
        proposed(project)


def test_a_whole_score_gets_rules_for_at_least_a_grade_and_none_from_a_hidden_column(project):
    score = project.define_question("glow", ["0", "1", "2", "3"], ordered=True, whole=True)
    for index in range(12):
        score.expert.label_recording(f"c{index}.mp4", (2, 0, 3, 1)[index % 4])
    score.split.assign({f"c{index}.mp4": "dev" for index in range(12)})
    best = proposed(score, "2")[0]
    assert (best.rule.scope, best.held_out.score) == ("grade", 1)
    assert votes_of(score, best.rule)[:4, 0].tolist() == [2, 0, 2, 0]
    assert verdicts(score.labelling.source_report())[best.rule.name].headline == "Good"


def test_only_columns_that_rules_may_use_are_tried(project):
    for index in range(12):
        project.expert.label_recording(f"c{index}.mp4", int(index >= 6))
    project.split.assign({f"c{index}.mp4": "dev" for index in range(12)})
    project.run()
    dataset = project.dataset()
    tried = propose(dataset, project.runner, (), (), "").tried
    for column, role in (("watts", "grouping"), ("ward", "truth")):
        project.catalog.set_role(column, role, *[0] * (role == "truth"))
    found = propose(project.dataset(), project.runner, (), (), "")
    assert found.tried == tried - 3
    assert {e.rule.column for e in found.rules if isinstance(e.rule, ColumnRule)} <= {"report"}


def test_each_source_gets_the_verdict_that_its_votes_deserve(project):
    expressions = {
        "Good": "lit or frame.index == 40",
        "Useful": "True if lit and frame.index == 21 else None",
        "Little help": "frame.index % 2 == 0",
        "Never votes": "None",
        "Looks the wrong way round": "not lit and frame.index % 5 > 0",
    }
    for at, expression in enumerate(expressions.values()):
        project.source_files.save(f"s{at}.py", lamps.frame_source(f"s{at}", expression), None)
    project.run()
    assert verdicts(project.labelling.source_report())["s0"].tone != "good"
    lamps.label_truly(project, ["dev"] * 4)
    found = verdicts(project.labelling.source_report())
    assert [each.headline.partition(",")[0] for each in found.values()] == list(expressions)


def test_probabilities_that_never_reach_one_half_are_judged_by_their_order(project):
    project.source_files.save("shy.py", lamps.frame_source("shy", "0.4 if lit else 0.1"), None)
    project.run()
    lamps.label_truly(project, ["dev"] * 4)
    assert verdicts(project.labelling.source_report())["shy"].headline == "Good"
