"""Check that Dugong installs from wheels alone, so with no compiler, on each system that it names.

Run `python .ci/wheels.py` after changing a dependency. It needs uv and the network. It reads only
the wheels' names and lists of requirements, so it does not show that Dugong runs on those systems.
"""

import os
import subprocess
import sys
import tomllib
from functools import partial
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
SYSTEMS = {
    "Windows x64": "x86_64-pc-windows-msvc",
    "macOS 14 arm64": "aarch64-apple-darwin",
    "Linux x64, glibc 2.28": "x86_64-manylinux_2_28",
}
OLDEST_MACOS = "14.0"
REQUIREMENTS = ("requirements.txt", "pyproject.toml")


def named_pythons() -> list[str]:
    """Return the versions that pyproject.toml lists among its classifiers."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    endings = (each.rpartition(" :: ")[2] for each in project["classifiers"])
    return [each for each in endings if each.startswith("3.")]


def why_no_wheels(requirements: str, platform: str, python: str) -> str:
    """Return uv's reason why what an installer would choose is not all wheels, or "".

    The versions are chosen first, since installers prefer a new version's source to an old wheel.
    """
    words = ["uv", "pip", "compile", "--quiet", "--no-python-downloads"]
    words += [f"--python-platform={platform}", f"--python-version={python}"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    run = partial(subprocess.run, cwd=ROOT, env=environment, capture_output=True, text=True)
    done = run([*words, requirements])
    if not done.returncode:
        done = run([*words, "--only-binary=:all:", "-"], input=done.stdout)
    return done.stderr if done.returncode else ""


def main() -> int:
    failures = 0
    for requirements, system, python in product(REQUIREMENTS, SYSTEMS, named_pythons()):
        reason = why_no_wheels(requirements, SYSTEMS[system], python)
        print(f"{requirements}, {system}, Python {python}: {reason or 'all wheels'}", flush=True)
        failures += bool(reason)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
