import pytest

from tests.exchange.study import write_study


@pytest.fixture(scope="session")
def study(tmp_path_factory, user_home):
    """A folder with sensor traces, their truth, and a project whose sources have been run."""
    folder = tmp_path_factory.mktemp("study")
    write_study(folder)
    return folder
