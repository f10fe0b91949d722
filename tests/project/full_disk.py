"""Every kind of change, tried with less and less room. Run on a small file system of its own."""

import shutil
import sys
from pathlib import Path

from dugong_core import Prior, Project
from dugong_core.errors import is_expected
from tests.exchange.study import SOURCES, copy_of

NAME = "smith00_0.csv"
FREE_KILOBYTES = (0, 4, 16, 36, 48, 64, 96, 128, 256, 1024)


def changes(study, out):
    """Each with what it alters."""
    edited = SOURCES.replace("0.5", "0.4")
    return {
        "label": (lambda p: p.expert.label_span(NAME, 0, 9, 1), lambda p: p.expert.marks),
        "import": (
            lambda p: p.importing.import_expert([study / "truth.csv"]),
            lambda p: p.expert.marks,
        ),
        "prior": (lambda p: p.prior_editor.save(Prior(0.3)), lambda p: p.prior),
        "source": (
            lambda p: p.source_files.save("levels.py", edited, SOURCES),
            lambda p: p.source_files.texts(),
        ),
        "add": (lambda p: p.add(study / "more"), lambda p: [each.name for each in p.recordings]),
        "export": (
            lambda p: p.exchange.export(out),
            lambda p: {path.name: path.read_bytes() for path in out.glob("*.csv")},
        ),
    }


def attempt(study, disk, name, free):
    """Return whether the change was accepted, and the state before and after it."""
    shutil.rmtree(disk / "work", ignore_errors=True)
    project = copy_of(study, disk / "work" / "project")
    change, state = changes(study, disk / "work" / "out")[name]
    before, filler = state(project), disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(disk).free - 1024 * free))
    try:
        change(project)
        accepted = True
    except Exception as error:
        if not is_expected(error):
            raise
        accepted = False
    filler.unlink()
    assert not list(disk.rglob(".partial-*")), (name, free)
    return accepted, before, state(Project.open(project.folder))


def main(study, disk):
    (study / "more").mkdir(exist_ok=True)
    shutil.copy(study / "data" / NAME, study / "more" / "new.csv")
    for name in changes(study, disk):
        outcomes = [attempt(study, disk, name, free) for free in FREE_KILOBYTES]
        assert (outcomes[0][0], outcomes[-1][0]) == (False, True), name
        wanted = outcomes[-1][2]
        for free, (accepted, before, after) in zip(FREE_KILOBYTES, outcomes, strict=True):
            assert before != wanted
            # A source's file can be saved, whole, with no room left for its entry in the history.
            allowed = [wanted] if accepted else [before, *[wanted] * (name == "source")]
            assert after in allowed, (name, free)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
