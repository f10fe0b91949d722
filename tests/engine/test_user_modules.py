"""Modules of the user's own outside the sources folder."""

import sys

import pytest

from dugong_core.workers import Limits


class Lab:
    def __init__(self, bench):
        self.bench, self.name = bench, f"lab_{bench.folder.name}"

    def put(self, file, text):
        path = self.bench.folder / "lab" / file.replace("LAB", self.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("LAB", self.name))

    def use(self, imports, limit):
        self.bench.write(
            f"import sys; sys.path.append({str(self.bench.folder / 'lab')!r})\n"
            + f"{imports}\n@frame_source\ndef it(frame): return frame.index > {limit}".replace(
                "LAB", self.name
            )
        )

    def yeses(self, clips):
        return sum(self.bench.rows(clips[:1])["it"])


@pytest.fixture
def lab(bench):
    return Lab(bench)


@pytest.mark.parametrize(
    ("imports", "limit"),
    [("from LAB import limits", "limits.LOW"), ("import LAB.limits", "LAB.limits.LOW")],
)
def test_a_package_with_no_init_file(lab, clips, imports, limit):
    lab.use(imports, limit)
    for low, yes in (("3", 6), ("6.0", 3)):
        lab.put("LAB/limits.py", f"LOW = {low}")
        assert lab.yeses(clips) == yes


@pytest.mark.parametrize(
    ("imports", "limit"), [("from LAB import LOW", "LOW"), ("import LAB", "LAB.LOW")]
)
def test_a_file_that_the_module_reads_as_it_starts(lab, clips, imports, limit):
    lab.put(
        "LAB.py", "import pathlib\nLOW = int(pathlib.Path(__file__).with_name('n').read_text())"
    )
    lab.use(imports, limit)
    for low, yes in (("3", 6), ("6", 3)):
        lab.put("n", low)
        assert lab.yeses(clips) == yes


def test_other_files_in_the_package_are_no_input(lab, clips):
    lab.put("LAB/__init__.py", "from . import limits")
    lab.put("LAB/limits.py", "LOW = 3")
    lab.use("import LAB", "LAB.limits.LOW")
    assert lab.yeses(clips) == 6
    lab.put("LAB/notes.md", "")
    assert lab.bench.state(clips[:1]).stale == ()


@pytest.mark.parametrize("broken", ["LOW = = 3", "LOW = 3 / 0", "while True: pass"])
def test_an_error_names_the_module_and_goes_when_that_is_mended(lab, clips, broken):
    if broken.startswith("while"):
        if sys.platform == "win32":
            pytest.skip("A stopped worker leaves no stack there.")
        lab.bench.restart(Limits(seconds=3))
    lab.put("LAB.py", f"\n{broken}")
    lab.use("from LAB import LOW", "LOW")
    [error] = lab.bench.runner.definitions().errors
    assert (error.file, error.line) == ("rules.py", 3)
    assert f"{lab.name}.py, line 2" in error.message
    lab.put("LAB.py", "LOW = 3")
    assert lab.bench.runner.definitions().errors == ()


def test_a_missing_module_is_found_once_it_is_there(lab, clips):
    lab.use("from LAB import LOW", "LOW")
    assert lab.bench.runner.definitions().errors
    lab.put("LAB.py", "LOW = 3")
    assert lab.yeses(clips) == 6
