import pytest

from dugong_core.end_model import Settings, train
from tests.end_model.samples import CLASSES, SMALL, note, spot_clip, tremor_trace


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("end_model")


@pytest.fixture(scope="package")
def clips(folder):
    """Of several sizes and frame rates."""
    return [
        spot_clip(folder / "Jane Roe.mp4"),
        spot_clip(folder / "b.mp4", 0.2, 0.9, rate=50, size=(96, 54), seed=1),
        spot_clip(folder / "c.mp4", 1.5, 2.2, rate=24, size=(48, 64), seed=2),
        spot_clip(folder / "d.mp4", 0, 0, seed=3),
    ]


@pytest.fixture(scope="package")
def traces(folder):
    return [tremor_trace(folder / f"trace{seed}.csv", seed=seed) for seed in range(3)]


@pytest.fixture(scope="package")
def notes(folder):
    names = ["Zebedee", "Quentin", "Xanthe", "Yorick"]
    return [note(folder / f"{name}.txt", seed, name) for seed, name in enumerate(names)]


@pytest.fixture(scope="package")
def video_model(clips, folder):
    return train(clips, CLASSES, SMALL, folder / "cache")


@pytest.fixture(scope="package")
def sensor_model(traces, folder):
    return train(traces, CLASSES, Settings(model="network", passes=4), folder / "cache")


@pytest.fixture(scope="package")
def quick_video_model(clips, folder):
    return train(clips, CLASSES, Settings(model="quick"), folder / "cache")


@pytest.fixture(scope="package")
def quick_sensor_model(traces, folder):
    return train(traces, CLASSES, Settings(model="quick"), folder / "cache")


@pytest.fixture(scope="package")
def note_model(notes, folder):
    return train(notes, CLASSES, Settings(), folder / "cache")
