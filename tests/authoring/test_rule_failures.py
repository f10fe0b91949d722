import re
from dataclasses import replace

import pytest

from dugong_core.errors import DugongError
from dugong_core.sources.rules import (
    ColumnRule,
    Measure,
    SignalRule,
    TableRule,
    Thresholds,
    WordRule,
    to_python,
)
from tests import lamps

PYTHON = re.compile(r"Error|Exception|Traceback|line \d|\.py|None|True|False|@|`\w+`|\w\(|DUGONG_")
LINES = Thresholds(1, 1)


def signal_rule(name, *measure, **options):
    return SignalRule(name, Measure(*measure, options=tuple(options.items())), LINES)


BROKEN = {
    "has a column “weight”": ColumnRule("a", "weight", yes_values=("x",)),
    "has a column “letter”": WordRule("b", ("glow",), "letter"),
    "has a channel “knee”": signal_rule("c", "energy", channel="knee"),
    "import the table again": TableRule("d", "vote_tables/gone.json"),
    "draw the region again": signal_rule("e", "brightness", (1.2, 0, 1.5, 1)),
    "“smoke”, which is no longer a class": replace(signal_rule("f", "motion"), finding="smoke"),
    "“gone”, which is no longer there": SignalRule("g", Measure("level", module="gone"), LINES),
    "“kept”, which is no longer there": SignalRule("h", Measure("level", module="kept"), LINES),
    "with these settings": signal_rule("i", "signal_of_a_later_version"),
    "cannot be worked out": signal_rule("j", "colour_share", colour="mauve"),
    "choose them again": signal_rule("k", "motion", speed=2),
    "Open the rule": replace(signal_rule("l", "motion"), resolution="window", window_seconds=0.0),
    "could not be read": TableRule("m", "dugong.toml"),
    "the same name": WordRule("by_hand", ("glow",), "report"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = lamps.lamp_project(tmp_path_factory.mktemp("failures"), clips=2)
    (trace := project.folder.parent / "trace.csv").write_text(
        "time,hip\n" + "".join(f"{step / 10},{step % 7}\n" for step in range(100)), "utf-8"
    )
    project.add(trace)
    files = {f"rule_{at}.py": to_python(rule) for at, rule in enumerate(BROKEN.values())}
    files |= {"kept.py": "", "by_hand.py": lamps.frame_source("by_hand", "1 / 0")}
    project.source_files.change(files, {})
    project.run(skip_failed=True)
    return project


@pytest.mark.parametrize(("words", "rule"), BROKEN.items())
def test_a_rule_fails_in_plain_words(project, words, rule):
    failures = project.source_files.failures()
    [said] = {str(e) for e in failures if e.source == rule.name and e.file != "by_hand.py"}
    assert words in said
    assert not PYTHON.search(said), said


def test_python_keeps_its_line_and_a_command_says_what_the_screen_says(project):
    [own] = [str(each) for each in project.source_files.failures() if each.file == "by_hand.py"]
    assert re.search(r"by_hand.py, line \d+\) failed .* (ZeroDivision|Value)Error", own)
    with pytest.raises(DugongError, match=r"^“\w+” cannot vote"):
        project.run()


def test_a_recording_that_has_gone_is_named_in_plain_words(tmp_path):
    project = lamps.lamp_project(tmp_path, clips=2)
    project.source_files.save("dark.py", to_python(signal_rule("dark", "brightness")), None)
    (tmp_path / "clips" / "c1.mp4").unlink()
    project.run(skip_failed=True)
    said = str(*project.source_files.failures())
    assert "failed on c1.mp4" in said
    assert not PYTHON.search(said), said
