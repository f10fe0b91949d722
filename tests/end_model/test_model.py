import json
import zipfile
from functools import reduce

import numpy as np
import onnxruntime
import pytest
import torch

from dugong_core.end_model import EndModel, model
from dugong_core.end_model.encoders import quick, sensor, video
from dugong_core.end_model.settings import step_count
from dugong_core.errors import DugongError
from dugong_core.recordings import probe_file, write_video
from dugong_core.recordings.playback import PlaybackCopy
from tests.clips import AWKWARD, frame_number
from tests.end_model.samples import save_briefly, spot_clip
from tests.scans import scan

KINDS = [
    ("video_model", "clips"),
    ("sensor_model", "traces"),
    ("quick_sensor_model", "traces"),
    ("note_model", "notes"),
]


def run_onnx(path, inputs):
    with zipfile.ZipFile(path) as archive:
        session = onnxruntime.InferenceSession(archive.read("model.onnx"))
    return session.run(["probabilities"], {"inputs": inputs[None]})[0][0]


def assert_no_trace(path, *secrets):
    """Check that a file tells nothing of the recordings, or of the computer that made it."""
    content = path.read_bytes().lower()
    assert b"preprocessing" in content  # Nothing is compressed, so a search would find it.
    for secret in (*secrets, "site-packages", "dugong_core", "stack_trace", '.py", line'):
        assert secret.encode() not in content


@pytest.fixture(scope="module")
def saved(video_model, folder):
    return save_briefly(video_model, folder / "my model")


@pytest.mark.parametrize(("kind", "data"), KINDS)
def test_the_file_and_its_onnx_graph_agree_with_torch_and_reveal_nothing(
    request, kind, data, tmp_path
):
    trained, recording = request.getfixturevalue(kind), request.getfixturevalue(data)[0].recording
    trained.save(tmp_path / "model.pt")
    loaded = EndModel.load(tmp_path / "model.pt", "cpu")
    expected = loaded.predict(recording)
    np.testing.assert_allclose(expected, trained.predict(recording), atol=2e-3)
    inputs = np.concatenate(list(loaded.network.encoder.stream(recording)))
    inputs = inputs[..., :3] if recording.kind == "video" else inputs
    np.testing.assert_allclose(run_onnx(tmp_path / "model.pt", inputs), expected, atol=1e-3)
    assert run_onnx(tmp_path / "model.pt", inputs[:1]).shape == (1, 2)

    with zipfile.ZipFile(tmp_path / "model.pt") as archive:
        names = archive.namelist()
    assert names == ["model.json", "MODEL_CARD.md", "weights.safetensors", "model.onnx"]
    assert_no_trace(
        tmp_path / "model.pt", "jane roe", "zebedee", "asthma", recording.paths[0].parent.name
    )


@pytest.mark.parametrize(("kind", "data"), KINDS[:3])
def test_prediction_in_small_chunks_changes_nothing(request, kind, data, monkeypatch):
    trained, recording = request.getfixturevalue(kind), request.getfixturevalue(data)[0].recording
    inputs = torch.from_numpy(np.concatenate(list(trained.network.encoder.stream(recording))))
    with torch.no_grad():
        at_once = trained.network(inputs[None].to(trained.network.device))[0].softmax(1).cpu()
    monkeypatch.setattr(video, "CHUNK_STEPS", 7)
    monkeypatch.setattr(sensor, "CHUNK_SAMPLES", 48)
    monkeypatch.setattr(quick, "CHUNK_NUMBERS", 400)
    monkeypatch.setattr(model, "HEAD_STEPS", 5)
    np.testing.assert_allclose(trained.predict(recording), at_once, atol=1e-3)


def test_an_original_and_its_playback_copy_agree(video_model, tmp_path):
    original = spot_clip(tmp_path / "new.mp4", size=(127, 63), seed=5).recording
    copied = PlaybackCopy(original, tmp_path).read(range(original.frames))
    write_video(tmp_path / "copy.mp4", copied, original.frame_rate, crf=5)
    copy = probe_file(tmp_path / "copy.mp4")[0]
    np.testing.assert_allclose(video_model.predict(original), video_model.predict(copy), atol=0.03)


@pytest.mark.parametrize("name", AWKWARD)
def test_training_and_prediction_see_the_same_frames(name, tmp_path):
    recording = probe_file(AWKWARD[name].write(tmp_path / name))[0]
    encoder = video.VideoEncoder(recording.frame_rate, 96, mirror=False)
    prepared = encoder.prepare(recording, tmp_path, lambda: None)
    trained_on = encoder.read(prepared, recording, 3, step_count(recording, encoder.rate))
    numbers = [frame_number(each) for chunk in encoder.stream(recording) for each in chunk]
    assert [frame_number(each) for each in trained_on] == numbers[3:]
    if not AWKWARD[name].milliseconds:
        assert numbers == AWKWARD[name].numbers


def test_a_wrong_file_is_explained(saved, tmp_path):
    def altered(name, **changes):
        with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / name, "w") as new:
            new.writestr("model.json", json.dumps(json.loads(old.read("model.json")) | changes))
            new.writestr("weights.safetensors", old.read("weights.safetensors"))

    (tmp_path / "cut").write_bytes(saved.read_bytes()[:5000])
    torch.save({"weights": torch.zeros(1)}, tmp_path / "pickled")
    altered("newer", format=99)
    altered("escaping", questions=["../up"])
    altered("other", classes=["a", "b", "c"])
    for name, words in [
        ("absent", "cannot be opened"),
        ("cut", "damaged"),
        ("pickled", "not a Dugong model"),
        ("newer", "newer Dugong"),
        ("other", "damaged"),
        ("escaping", "damaged"),
    ]:
        with pytest.raises(DugongError, match=words):
            EndModel.load(tmp_path / name)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("threshold", 50),
        ("loss", "frame"),
        ("false_alarms/episode_seconds", 0),
        ("false_alarms/true_share", "0.2"),
        ("usual/sensor", None),
        ("usual/sensor/samples", 0),
        ("preprocessing/rate", 1e9),
        ("preprocessing/shortest", 0),
        ("preprocessing/width", 10**7),
        ("preprocessing/blocks/level", 10**7),
        ("preprocessing/windows", [[0, 1], [0, 1], [2, 0]]),
    ],
)
def test_an_edited_value_is_refused_on_loading(quick_sensor_model, tmp_path, place, value):
    saved = save_briefly(quick_sensor_model, tmp_path / "model")
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "edited", "w") as new:
        described = json.loads(old.read("model.json"))
        *outer, name = place.split("/")
        reduce(dict.get, outer, described)[name] = value
        new.writestr("model.json", json.dumps(described))
        new.writestr("weights.safetensors", old.read("weights.safetensors"))
    with pytest.raises(DugongError):
        EndModel.load(tmp_path / "edited")


def test_a_file_that_changed_since_it_was_added_is_not_labelled_in_part(video_model, tmp_path):
    recording = spot_clip(tmp_path / "new.mp4").recording
    spot_clip(tmp_path / "new.mp4", seconds=1)
    with pytest.raises(DugongError, match=r"new\.mp4"):
        video_model.predict(recording)


@pytest.mark.parametrize("member", ["model.json", "weights.safetensors"])
def test_a_model_that_unpacks_hugely_is_refused(member, sensor_model, tmp_path):
    save_briefly(sensor_model, tmp_path / "small")
    with (
        zipfile.ZipFile(tmp_path / "small") as small,
        zipfile.ZipFile(tmp_path / "huge", "w", zipfile.ZIP_DEFLATED) as huge,
    ):
        for name in small.namelist():
            huge.writestr(name, small.read(name) + b" " * 30_000_000 * (name == member))
    with pytest.raises(DugongError, match="unpacks to"):
        EndModel.load(tmp_path / "huge")


def test_a_new_model_sees_no_caption_and_an_older_one_sees_what_it_did(saved, tmp_path):
    write_video(tmp_path / "scan.mp4", scan(0.5, -0.3, 0.4), 10, crf=5)
    [recording], new = (
        probe_file(tmp_path / "scan.mp4"),
        EndModel.load(saved, "cpu").network.encoder,
    )
    older = video.VideoEncoder(**{key: new.options[key] for key in ("rate", "size", "mirror")})
    for encoder, shows_caption in ((new, False), (older, True)):
        for steps in (next(encoder.stream(recording)), encoder.read(tmp_path, recording, 0, 2)):
            eighth = encoder.size // 8
            assert (steps[:, :eighth, :eighth, 0].max() > 5) == shows_caption
            assert steps[:, 4 * eighth, 4 * eighth, 0].min() > 30
