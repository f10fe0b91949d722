import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub.utils import httpx

from dugong_core.end_model import EndModel, Settings, train
from dugong_core.end_model.encoders import pretrained
from dugong_core.end_model.encoders.video import pictures
from dugong_core.end_model.reading import SharedReading
from dugong_core.errors import DugongError
from tests.end_model.samples import CLASSES, accuracy, spot_clip
from tests.end_model.test_model import assert_no_trace, run_onnx

TINY = {
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    "dinov2": {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2},
}


def tiny_encoder(folder, architecture):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(architecture, **TINY[architecture])
        model = transformers.AutoModel.from_config(config)
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text("{}", encoding="utf-8")
    return model


@pytest.mark.parametrize("architecture", TINY)
def test_a_folder_trains_once_and_is_then_not_needed(architecture, clips, tmp_path, monkeypatch):
    monkeypatch.setattr("dugong_core.features.backbone.SIZE", 56)
    folder = tmp_path / "private folder"
    tiny_encoder(folder, architecture)
    settings = Settings(encoder=str(folder))
    train(clips, CLASSES, Settings(encoder=str(folder), passes=1), tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(pretrained, "pictures")
        train(clips, CLASSES, settings, tmp_path).save(tmp_path / "model")
    shutil.rmtree(folder)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("It went online."))

    model, new = EndModel.load(tmp_path / "model", "cpu"), spot_clip(tmp_path / "new.mp4", seed=9)
    assert accuracy(model, new) > 0.9
    assert_no_trace(tmp_path / "model", "private folder")
    inputs = np.concatenate(
        list(pictures(SharedReading(new.recording), model.network.encoder.rate, 56, 64))
    )
    expected = model.predict(new.recording)
    np.testing.assert_allclose(run_onnx(tmp_path / "model", inputs), expected, atol=2e-3)


def test_pickled_weights_are_refused(clips, tmp_path):
    model = tiny_encoder(tmp_path, "resnet")
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(DugongError, match="could not be loaded"):
        train(clips, CLASSES, Settings(encoder=str(tmp_path)), tmp_path)


def test_a_folders_own_code_is_not_run(clips, tmp_path):
    tiny_encoder(tmp_path, "resnet")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", encoding="utf-8")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")
    with pytest.raises(DugongError, match="could not be loaded"):
        train(clips, CLASSES, Settings(encoder=str(tmp_path)), tmp_path)
    assert not (tmp_path / "ran").exists()


def test_no_one_is_asked_to_convert_pickled_weights(tmp_path, monkeypatch):
    config = transformers.AutoConfig.for_model("resnet", **TINY["resnet"]).to_json_string().encode()
    asked = []

    def hub(request):
        """Stands in for the network. The model has a configuration, and no safetensors."""
        asked.append(request.url.path)
        headers = {"X-Repo-Commit": "0" * 40, "ETag": '"1"', "Content-Length": str(len(config))}
        if request.url.path.endswith("/config.json"):
            return httpx.Response(200, headers=headers, content=config)
        return httpx.Response(404, headers={"X-Error-Code": "EntryNotFound"})

    def convert(*arguments, **options):
        pytest.fail("The model's name would have gone to the converter's host.")

    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", convert)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    client = httpx.Client(transport=httpx.MockTransport(hub))
    monkeypatch.setattr("huggingface_hub.utils._http._GLOBAL_CLIENT", client)
    with pytest.raises(DugongError, match="could not be loaded"):
        pretrained.PretrainedEncoder.fetch("ward/pickled", 10)
    assert any(path.endswith("model.safetensors") for path in asked)
