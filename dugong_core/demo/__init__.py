"""Generated example projects, with sources to learn from and simulated truth to score against."""

from dugong_core.demo.kinds import DEMOS, Demo
from dugong_core.demo.writing import write_demo

__all__ = ["DEMOS", "Demo", "write_demo"]
