import numpy as np

from dugong_core.features import measure, store
from dugong_core.recordings import probe_file


def test_large_features_go_from_their_worker_to_the_cache_and_are_mapped(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text("time_s,x\n" + "".join(f"{row / 20},{row % 7}\n" for row in range(200)))
    recordings, kept = probe_file(path), store.FeatureStore(tmp_path / "cache")
    (task,) = kept.state(recordings, None).missing
    monkeypatch.setattr(store, "_LARGE_BYTES", 0)
    folder = tmp_path / "cache" / "features"
    assert store._measure_or_write(folder, lambda own: measure(own.recording), task) is None
    np.testing.assert_equal(kept.read(recordings, None), [measure(recordings[0])])
