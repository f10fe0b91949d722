"""The valve demo is checked in tests/browser/test_start.py, where the first start generates it."""

import pytest

from dugong_core.demo import DEMOS, write_demo
from tests.demo.checks import check_demo


@pytest.mark.parametrize("kind", [kind for kind in DEMOS if kind != "valve"])
def test_a_demo_has_rough_sources_at_several_resolutions_and_no_expert_label(tmp_path, kind):
    project = write_demo(tmp_path, kind, recordings=None if kind == "notes" else 6)
    project.run()
    check_demo(project)
