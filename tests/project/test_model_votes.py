from dataclasses import replace

import numpy as np
import pytest

from dugong_core import DugongError, Project
from dugong_core.cli import main
from dugong_core.end_model import EndModel, Settings
from dugong_core.project.model_votes import plan_model_votes
from tests.end_model.samples import save_briefly, spot_clip, spot_project


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = spot_project(tmp_path_factory.mktemp("spots"))
    project.training.train(Settings(model="quick", device="cpu"))
    return project


@pytest.fixture(scope="module")
def second(first, tmp_path_factory):
    """Another project, with one of the first's clips under a new name, and two new clips."""
    folder = tmp_path_factory.mktemp("second")
    for seed, name in enumerate(("new", "same_patient"), 10):
        spot_clip(folder / "clips" / f"{name}.mp4", 0.5, 1.0, seed=seed)
    (folder / "clips" / "taught.mp4").write_bytes(first.recordings[0].paths[0].read_bytes())
    (folder / "table.csv").write_text("recording,patient\nnew,a\nsame_patient,b\ntaught,b\n")
    project = Project.create(folder / "project")
    project.add(folder / "clips")
    project.catalog.attach_table(folder / "table.csv")
    return project


def test_a_model_votes_its_probabilities_but_not_on_patients_that_it_learned_from(first, second):
    path = first.training.model_path
    assert main(["import", str(second.folder), str(path), "--votes"]) == 0
    project = Project.open(second.folder)
    project.run()
    votes = project.votes()
    assert votes.present[:, 0].tolist() == [True, False, False]
    expected = EndModel.load(path).predict(project.recordings[0])
    np.testing.assert_allclose(votes.select([0]).graded("model"), expected, atol=1e-5)


def test_a_model_that_could_leak_or_does_not_fit_is_refused(first, second, tmp_path):
    path, classes = first.training.model_path, first.settings.classes
    with pytest.raises(DugongError, match="learned from every patient"):
        plan_model_votes(path, first.recordings, classes)
    with pytest.raises(DugongError, match="findings are mild, severe"):
        plan_model_votes(path, second.recordings, ("none", "mild", "severe"))
    model = EndModel.load(path)
    older = {key: value for key, value in model.summary.items() if key != "fingerprints"}
    save_briefly(replace(model, summary=older), tmp_path / "old.dugong")
    with pytest.raises(DugongError, match="Train it again"):
        plan_model_votes(tmp_path / "old.dugong", second.recordings, classes)
