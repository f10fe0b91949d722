import os

import pytest
from hypothesis import settings

# As dugong_core.end_model does, for tests that import torch before it.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def user_home(tmp_path_factory):
    """Keeps trust records and recent projects out of the real user's folder."""
    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.mktemp("home")
        patch.setenv("DUGONG_HOME", str(home))
        yield home
