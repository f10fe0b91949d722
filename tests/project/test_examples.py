import shutil

import numpy as np
import pytest

from dugong_core.authoring.examples import ExampleSet, first_thresholds, measure_of
from dugong_core.errors import DugongError
from dugong_core.exchange.exports import ExportOptions
from dugong_core.features import encoder, store
from dugong_core.features.blocks import Block
from dugong_core.project import Project, cache
from dugong_core.project.evaluation import Truth
from dugong_core.sources.rules import SignalRule, to_python
from tests import lamps

LIT = (22, 30)


def save_rule(project, names, box=lamps.LAMP):
    stored, examples = project.measuring.examples, ExampleSet(box=box)
    for name in names:
        examples = stored.adding(examples, project.recording(name), LIT, True)
    file = stored.keep(examples)
    rule = SignalRule("like", measure_of(file))
    lines = first_thresholds(project.dataset(), rule, examples, stored.search(file).curves)
    text = to_python(SignalRule("like", rule.measure, lines))
    project.source_files.save("like.py", text, project.source_files.texts().get("like.py"))
    project.run()
    return file


def likeness(project):
    return np.array([project.runner.signal("like_level", each) for each in project.recordings])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = lamps.lamp_project(tmp_path_factory.mktemp("examples"))
    project.run()
    save_rule(project, ["c0.mp4"])
    return project


@pytest.fixture
def project(original, tmp_path):
    project = Project.open(shutil.copytree(original.folder, tmp_path / "copy"))
    project.run()
    return project


def test_one_example_gives_a_source_that_finds_the_others_and_no_file_tells_of_it(
    original, tmp_path
):
    yes, truth = lamps.votes_of(original.votes(), "like") == 1, lamps.truth() == 1
    assert yes[truth].mean() > 0.8
    assert yes[~truth].mean() < 0.15
    original.exchange.export(tmp_path, ExportOptions())
    recording = original.recording("c0.mp4")
    code = original.source_files.texts()["like.py"]
    assert "c0" + ".mp4" not in code
    written = [each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()]
    assert not any(recording.identity.encode() in each for each in [code.encode(), *written])
    assert not [each for each in tmp_path.rglob("*") if "examples" in each.parts[-2:]]


def test_the_votes_outlive_the_cache_a_new_name_and_a_snapshot(project, tmp_path):
    before = likeness(project)
    project.snapshots.take("one example")
    save_rule(project, ["c2.mp4", "c4.mp4"], box=None)
    assert not np.allclose(likeness(project), before)
    project.snapshots.restore("one example")
    cache.clear(project.cache)
    renamed = shutil.copy(project.recording("c0.mp4").paths[0], tmp_path / "c0 again.mp4")
    project.catalog.remove(["c0.mp4"])
    project.add(renamed)
    project = Project.open(project.folder)
    project.run()
    assert np.array_equal(likeness(project), before)


def test_no_example_of_a_test_patient_counts(project):
    alone = likeness(project)
    file = save_rule(project, ["c0.mp4", "c2.mp4"])
    lamps.label_truly(project, ["dev"])
    for index in range(1, 6):
        project.expert.label_span(f"c{index}.mp4", 20, 32, int(index % 2 == 0))
    assert project.split.test_recordings
    assert not project.split.test_recordings & {"c0.mp4", "c2.mp4"}

    project.split.assign({f"c{index}.mp4": "dev" for index in range(6)} | {"c2.mp4": "test"})
    with pytest.raises(DugongError, match="Run them first"):
        project.labelling.require_run()
    project.run()
    without = likeness(project)
    stored = project.measuring.examples
    assert "c2.mp4" not in stored.search(file).curves
    with pytest.raises(DugongError, match="test patient's"):
        stored.adding(ExampleSet(), project.recording("c2.mp4"), LIT, True)
    save_rule(project, ["c0.mp4"], box=(*lamps.LAMP[:3], lamps.LAMP[3] + 1e-9))
    assert without == pytest.approx(likeness(project), abs=0.01)
    assert not np.allclose(without, alone)  # Nor do their features say what is ordinary.


def test_a_rule_says_which_examples_it_has_lost(project):
    project.catalog.remove(["c0.mp4"])
    project.run(skip_failed=True)
    assert "Its last was from a recording that was removed" in str(*project.source_files.failures())
    shutil.rmtree(project.folder / "examples")
    project.run(skip_failed=True)
    assert "not in the project's folder “examples”" in str(*project.source_files.failures())
    assert not project.run_state().stale


def test_the_rule_follows_a_change_of_encoder(project):
    save_rule(project, ["c0.mp4"], box=None)
    plain, choice = likeness(project), encoder.EncoderChoice("stand-in", "stand-in")
    features = store.FeatureStore(project.cache)
    for seed, recording in enumerate(project.recordings):
        rows = np.random.default_rng(seed).normal(size=(4, 8)).astype(np.float16)
        features._keep(store._tasks(recording, choice)[-1].key, {"encoder": Block(rows)})
    project.update_settings(encoder="stand-in")
    assert project.run_state().stale
    project.run()
    assert not np.allclose(likeness(project), plain)
    project.update_settings(encoder="")
    project.run()
    assert np.array_equal(likeness(project), plain)


def test_the_patient_of_an_example_is_not_scored_against_a_table(project, tmp_path):
    table = tmp_path / "truth.csv"
    table.write_text("file,label\n" + "".join(f"c{at}.mp4,{1 - at % 2}\n" for at in range(6)))
    cautions = project.evaluation.evaluate(Truth(table)).cautions
    assert "Not scored: 1 recording of dev patients, whose labels went into the fit." in cautions
