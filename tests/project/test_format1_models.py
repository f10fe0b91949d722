"""format1_models.tar.xz holds what the first release saved, and the answers that it gave.

There is a rule of each kind that its builder wrote, a label model, a coded export and an end model
of each kind, whose weights were rounded to keep the archive small. Never rewrite it.
"""

import json
import tarfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from dugong_core import LabelModel, Project
from dugong_core.recordings import probe_file
from dugong_core.sources.rules import from_python


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("format1_models.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("saved"))


@pytest.fixture(scope="module")
def expected(saved):
    return json.loads((saved / "expected.json").read_text())


@pytest.fixture(scope="module")
def project(saved):
    project = Project.open(saved / "project")
    project.run()
    return project


def old_fields(new, old):
    """Return `new` without the fields that were added after `old` was saved."""
    if isinstance(old, dict):
        return {name: old_fields(new[name], value) for name, value in old.items()}
    return json.loads(json.dumps(new))


def test_every_kind_of_rule_opens_in_the_builder_with_its_settings(saved, expected):
    kinds = set()
    for file, fields in expected["rules"].items():
        rule = from_python((saved / "project" / "sources" / file).read_text(encoding="utf-8"))
        assert rule is not None, file
        assert old_fields(asdict(rule), fields) == fields
        kinds.add(type(rule).__name__)
    assert kinds == {"SignalRule", "ColumnRule", "WordRule", "TableRule"}


def test_the_rules_vote_as_they_did(project, expected):
    votes = project.votes()
    spans = {name: [row.tolist() for row in votes.spans(name)] for name in votes.names}
    assert spans == expected["votes"]


def test_the_label_model_gives_the_same_probabilities(saved, project, expected):
    model = LabelModel.from_json((saved / "label_model.json").read_text())
    probabilities = model.predict_proba(project.votes())[:, 1]
    np.testing.assert_allclose(probabilities, expected["label_model"], atol=1e-5)


def test_the_coded_export_leads_back_to_its_recordings(saved, project):
    plan = project.importing.plan_import([saved / "coded export" / "episodes.csv"])
    assert not plan.unmatched
    assert {"c0.mp4", "c2.mp4", "c4.mp4"} <= set(plan.recordings)
    assert np.flatnonzero(plan.frames["c0.mp4"] == 1).tolist() == list(range(20, 32))


@pytest.mark.parametrize("file", ["video.mp4", "sensor.csv", "note.txt"])
def test_each_end_model_gives_the_same_probabilities(saved, expected, file):
    from dugong_core.end_model import EndModel

    path = saved / "end models" / file
    probabilities = EndModel.load(path.with_suffix(".dugong")).predict(probe_file(path)[0])
    np.testing.assert_allclose(probabilities[:, 1], expected["end_models"][file], atol=2e-3)
