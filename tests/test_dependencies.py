"""What Dugong imports is declared, pinned, and part of its library's public interface."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DEMO_SOURCES = ROOT / "dugong_core" / "demo" / "sources"  # These import their neighbours.
PUBLIC_STREAMLIT_MODULES = {"column_config", "components", "typing"}


def here(lines):
    """Return the requirements that apply on this computer, each with its plain name."""
    parsed = [Requirement(line) for line in lines if not line.startswith("#")]
    own = [each for each in parsed if not each.marker or each.marker.evaluate()]
    return [(canonicalize_name(each.name), each.specifier) for each in own]


@pytest.fixture(scope="module")
def used():
    """The dotted names that the product imports, and those that it reaches through `st`."""
    names = set()
    for path in [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("dugong_core/**/*.py")]:
        for node in () if DEMO_SOURCES in path.parents else ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import():
                    names |= {each.name for each in node.names}
                case ast.ImportFrom(level=0):
                    names |= {f"{node.module}.{each.name}" for each in node.names}
                case ast.Attribute(value=ast.Name(id="st")):
                    names.add(f"streamlit.{node.attr}")
    return names


def test_every_package_that_is_imported_is_declared(used):
    optional = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
    declared = dict(here([*PROJECT["dependencies"], *optional]))
    packages = {name.partition(".")[0] for name in used} - {"dugong_core", *sys.stdlib_module_names}
    providers = packages_distributions()
    assert "numpy" in packages
    assert not {
        package
        for package in packages
        if declared.keys().isdisjoint(map(canonicalize_name, providers.get(package, ())))
    }


def test_every_dependency_is_pinned_within_its_range():
    pins = dict(here((ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()))
    ranges = here(PROJECT["dependencies"])
    assert pins.keys() == dict(ranges).keys()
    assert not [name for name, allowed in ranges if str(pins[name]).lstrip("=") not in allowed]


def test_no_private_part_of_streamlit_is_used(used):
    import streamlit

    def is_public(name):
        found = getattr(streamlit, name, sys)
        is_command = not (name.startswith("_") or isinstance(found, type(sys)))
        return is_command or name in PUBLIC_STREAMLIT_MODULES

    reached = {name.split(".")[1] for name in used if name.startswith("streamlit.")}
    assert "button" in reached
    assert not {name for name in reached if not is_public(name)}
