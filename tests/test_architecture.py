"""What `make lint` does not hold: no cycle between files, and the names that users rely on."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path
from pkgutil import resolve_name

import grimp
import pytest

ROOT = Path(__file__).parents[1]
MANUAL = "\n".join(
    path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
)
# The first release's manual names these in passing, or its builder wrote them into users' files.
PROMISED = {
    "dugong_core": "DugongError ExpertLabels LabelModel Prior Project Votes __version__",
    "dugong_core.label_model": "data_programming example_labels majority_vote pattern_table",
    "dugong_core.sources": "MissingInput Region signals spans text",
    "dugong_core.sources.rules": "ColumnRule SignalRule TableRule VoteTable WordRule",
}


def shown_names():
    imports = re.findall(r"from (dugong_core[\w.]*) import ([\w, ]+)", MANUAL)
    for module, names in [*imports, *PROMISED.items()]:
        yield from (f"{module}.{name}" for name in re.findall(r"\w+", names))
    yield from re.findall(r"`(dugong_core(?:\.\w+)+)", MANUAL)
    for module, name in re.findall(r"`(signals|spans|text)\.(\w+)[(`]", MANUAL):
        if name not in ("py", "csv"):
            yield f"dugong_core.sources.{module}.{name}"


@pytest.mark.parametrize("name", sorted(set(shown_names())))
def test_a_name_that_the_manual_shows_can_be_imported(name):
    assert resolve_name(name) is not None


def test_no_files_import_each_other_even_for_typing_or_inside_functions():
    graph = grimp.build_graph("dugong_core", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "dugong_core.project.review" in imports["dugong_core.project.project"]  # A lazy one.
    TopologicalSorter(imports).prepare()  # This raises an error that lists a cycle.


def test_no_two_classes_have_one_name():
    trees = (ast.parse(path.read_bytes()) for path in (ROOT / "dugong_core").rglob("*.py"))
    names = Counter(
        node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, times in names.items() if times > 1] == []


def test_the_files_that_the_architecture_names_exist():
    page = (ROOT / "docs" / "developers" / "architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`([\w./]+/[\w.]*|[a-z_]+\.py)`", page)
    homes = ROOT, ROOT / "dugong_core"
    assert len(named) > 30
    assert [path for path in named if not any((home / path).exists() for home in homes)] == []
