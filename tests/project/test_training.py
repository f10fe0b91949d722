import io
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from dugong_core import Prior, Project
from dugong_core.end_model import EndModel, Settings
from dugong_core.end_model.answers import Answer
from dugong_core.end_model.prediction import predict_files
from dugong_core.errors import DugongError
from dugong_core.progress import Cancelled
from dugong_core.project.model_copy import ModelCopy
from tests.end_model.samples import save_briefly, spot_project

BRIEF = Settings(model="quick", device="cpu")


@pytest.fixture(scope="module")
def trained_folder(tmp_path_factory):
    project = spot_project(tmp_path_factory.mktemp("spots"))
    project.training.train(BRIEF)
    return project.folder


@pytest.fixture
def project(trained_folder, tmp_path):
    return Project.open(shutil.copytree(trained_folder, tmp_path / "copy"))


def weights(project):
    return torch.cat(
        [w.flatten() for w in EndModel.load(project.training.model_path).network.parameters()]
    )


def test_the_model_is_older_only_while_the_labels_differ(project):
    assert project.training.trained.settings == BRIEF
    assert not project.training.is_stale
    project.expert.label_span("0.mp4", 0, 5, 1)
    assert project.training.is_stale
    project.expert.undo()
    assert not project.training.is_stale


def test_test_patients_do_not_reach_training(project):
    def trained_with(label):
        project.expert.label_span("1.mp4", 0, 60, label)
        project.split.assign({"1.mp4": "test"})
        project.training.train(BRIEF)
        return weights(project)

    assert torch.equal(trained_with(0), trained_with(1))
    assert project.training.trained_on == {"0.mp4", "2.mp4", "3.mp4"}


def test_expert_labels_overrule_and_weigh_more(project):
    project.expert.label_span("0.mp4", 50, 55, 1)
    first = project.training.examples()[0]
    assert first.probabilities[50:55, 1].tolist() == [1] * 5
    assert first.weights[48:56].tolist() == [1, 1, 2, 2, 2, 2, 2, 1]
    project.update_settings(disabled=("spot",))
    assert np.flatnonzero(project.training.examples()[0].weights).tolist() == [50, 51, 52, 53, 54]


def test_a_finding_of_the_whole_recording_chooses_that_loss(project):
    assert project.training.default_settings().loss == "frames"
    project.set_prior(Prior(episode_frames=np.inf))
    assert project.training.default_settings().loss == "recordings"


def cancel(step, done, total):
    if step == "Training" and done > 3:
        raise Cancelled


def test_cancelling_a_network_keeps_the_last_model(project):
    before = project.training.trained
    with pytest.raises(Cancelled):
        project.training.train(
            Settings(model="network", picture_size=32, passes=2), progress=cancel
        )
    assert Project.open(project.folder).training.trained == before


def test_a_cancelled_run_does_not_swap_a_network_for_a_quick_model(project):
    before = project.training.train(Settings(model="network", picture_size=32, passes=1))
    with pytest.raises(Cancelled):
        project.training.train(Settings(picture_size=32, passes=2), progress=cancel)
    assert project.training.trained.id == before.id


def test_a_companion_sensor_is_not_learned_from_since_new_video_has_none(project, tmp_path):
    before, clip = weights(project), project.recordings[0].paths[0]
    sensor = pd.DataFrame({"time_s": np.arange(150) / 64, "x": np.arange(150) % 7})
    sensor.to_csv(tmp_path / "0.csv", index=False)
    project.add(tmp_path / "0.csv")
    assert project.recording(clip.name).companion_sensor
    project.run()
    project.training.train(BRIEF)
    assert torch.equal(weights(project), before)


def test_the_quick_model_is_usable_while_the_network_trains_and_after_a_cancel(project):
    project.training.model_path.unlink()
    settings = Settings(picture_size=32, passes=2)
    with pytest.raises(Cancelled):
        project.training.train(settings, progress=cancel)
    training, recording = Project.open(project.folder).training, project.recordings[0]
    assert (training.trained.kind, training.trained.is_choosing) == ("quick", True)
    assert training.trained.left_out["all_labels"]["patients"] == 4
    assert training.predict([recording])[0][25, 1] > 0.5
    assert training.unfinished == settings
    assert training.would_resume(settings)
    checkpoints = project.cache / "end_model" / "checkpoints"
    aside = checkpoints.rename(project.cache / "aside")
    assert not training.would_resume(settings)
    aside.rename(checkpoints)
    project.expert.label_span("3.mp4", 0, 20, 1)
    assert not training.would_resume(settings)
    project.expert.undo()
    training.train(training.unfinished)
    assert (training.trained.settings, training.unfinished) == (settings, None)
    trained, losses = training.trained, training.trained.trial["losses"]
    assert (trained.kind, trained.is_choosing) == ("quick", False)
    assert losses["quick"] <= losses["network"]
    assert training.predictions(recording) is not None  # The same model gives the same answers.
    training.train(replace(BRIEF, seed=1))
    assert not list((project.cache / "end_model").rglob("*.npz"))


def test_predictions_are_cached_and_a_damaged_cache_is_rebuilt(project, monkeypatch):
    monkeypatch.setattr("dugong_core.end_model.reading.read_frames", None)  # Features are cached.
    training, recording = project.training, project.recordings[0]
    assert training.predictions(recording) is None
    (first,) = training.predict([recording])
    assert np.array_equal(training.predictions(recording), first)
    for path in (project.cache / "end_model").rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:200])
    assert np.array_equal(training.predict([recording])[0], first)


def test_uploads_are_labelled_and_not_kept(project):
    clip = project.recordings[0].paths[0].read_bytes()
    uploads = [("../new.mp4", io.BytesIO(clip)), ("bad.mp4", io.BytesIO(b"no video"))]
    model = io.BytesIO(project.training.model_path.read_bytes())
    project.training.model_path.unlink()
    done = project.training.predict_new([], uploads, model=model)
    assert (
        pd.read_csv(done.questions[""].folder / "frames.csv").recording.tolist() == ["new.mp4"] * 60
    )
    assert [problem.path.name for problem in done.problems] == ["bad.mp4"]
    assert not list(project.folder.rglob("new.mp4"))
    with pytest.raises(DugongError, match="no end model yet"):
        project.training.predict(project.recordings)


def test_a_download_gains_its_graph_once_for_each_model(project):
    path = ModelCopy.of(project).make()
    assert "model.onnx" in zipfile.ZipFile(path).namelist()
    assert ModelCopy.of(project).make(lambda *_: pytest.fail("It was made again.")) == path
    project.training.train(replace(BRIEF, seed=1))
    assert not ModelCopy.of(project).path.exists()


def test_the_model_remembers_a_recording_by_its_content(project, tmp_path):
    seen = project.recording("0.mp4")
    project.catalog.remove([seen.name])
    project.add(shutil.copyfile(seen.paths[0], tmp_path / "renamed.mp4"))
    assert project.training.trained_on == {"renamed.mp4", "1.mp4", "2.mp4", "3.mp4"}


def test_a_score_is_predicted_by_a_cut_for_each_grade(project, tmp_path, monkeypatch):
    score = project.define_question("grade", ["none", "mild", "bad", "worst"], ordered=True)
    for name in ("0.mp4", "2.mp4"):
        for grade in range(4):
            score.expert.label_span(name, 10 * grade, 10 * grade + 10, grade)
    score.split.assign({"0.mp4": "dev", "2.mp4": "dev"})
    score.run()
    score.training.train(BRIEF)
    model = EndModel.load(score.training.model_path)
    assert len(model.grade_thresholds) == 2
    assert score.training.trained.grade_thresholds == model.grade_thresholds

    recording = score.recordings[0]
    torn = np.tile([0, 1.0, 0, 0], (recording.frames, 1))
    torn[0] = 0, 0.4, 0.3, 0.3
    save_briefly(replace(model, grade_thresholds=(0.5, 0.5)), tmp_path / "even.dugong")
    answer = Answer(torn, 1.0, np.zeros(len(torn), bool))
    monkeypatch.setattr(EndModel, "answer", lambda *_, **__: answer)
    predict_files(tmp_path / "even.dugong", recording.paths, tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/frames.csv").label[:2].tolist() == [2, 1]
    assert pd.read_csv(tmp_path / "out/recordings.csv").grade.tolist() == [2]
