import shutil
from pathlib import Path

import pytest

import dugong_core
from dugong_core.digests import engine_version, features_version

CODE, COMMENT = "LIMIT = 3\n", "# A remark.\n"


@pytest.mark.parametrize(
    ("file", "added", "changes"),
    [
        ("recordings/formats/video.py", CODE, True),
        ("tables/reading.py", CODE, True),
        ("sources/signals.py", CODE, True),
        ("engine/session.py", CODE, True),
        ("sources/rules/table_rule.py", CODE, True),
        ("sources/rules/table_rule.py", COMMENT, False),
        ("recordings/formats/video.py", COMMENT, False),
        ("sources/rules/word_rule.py", CODE, False),
        ("label_model/chain.py", CODE, False),
    ],
)
def test_the_cache_key_covers_only_what_votes_depend_on(tmp_path, file, added, changes):
    copy = shutil.copytree(Path(dugong_core.__file__).parent, tmp_path / "copy")
    text = (copy / file).read_text(encoding="utf-8")
    (copy / file).write_text(added + text if added == COMMENT else text + added, encoding="utf-8")
    assert (engine_version(copy) != engine_version()) == changes


def test_each_kind_of_features_follows_its_own_code(tmp_path):
    package = Path(dugong_core.__file__).parent
    changed = {}
    for file in (package / "features").glob("[!_]*.py"):
        copy = tmp_path / file.stem
        for part in ("features", "recordings", "tables"):
            shutil.copytree(package / part, copy / part, ignore=shutil.ignore_patterns("*.pyc"))
        shutil.copy(package / "cells.py", copy)
        (copy / "features" / file.name).write_bytes(file.read_bytes() + CODE.encode())
        kinds = ("plain", "encoder")
        changed[file.stem] = [k for k in kinds if features_version(k, copy) != features_version(k)]
    assert [name for name, kinds in changed.items() if not kinds] == ["likeness"]  # It makes votes.
    assert (changed["video"], changed["backbone"]) == (["plain"], ["encoder"])
