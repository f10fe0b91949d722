import re
from pathlib import Path

from dugong_core.sources import signals

MANUAL = (Path(__file__).parents[2] / "docs" / "sources.md").read_text(encoding="utf-8")


def test_the_examples_run(bench, clips):
    examples = "\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL))
    assert len(bench.write(examples).votes(clips).names) == len(
        re.findall(r"@\w+_source", examples)
    )


def test_every_built_in_signal_is_listed():
    assert [name for name in signals.BUILT_IN if f"| `{name}` |" not in MANUAL] == []
