import os

import pytest
from hypothesis import settings

# As dugong_core.end_model does, for tests that import torch before it.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Test processes already fill the cores, and OpenBLAS's idle threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# With this set, each of some hundred workers and servers would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

pytest.register_assert_rewrite("tests.demo.checks")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def user_home(tmp_path_factory):
    """Keeps trust records and recent projects out of the real user's folder."""
    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.mktemp("home")
        patch.setenv("DUGONG_HOME", str(home))
        yield home
