"""The roles of columns and their codes for missing values: the user's choices, and suggestions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dugong_core.cells import loose
from dugong_core.errors import DugongError
from dugong_core.project.descriptions import Column, ColumnRole
from dugong_core.project.recording_store import TOPIC, Contents
from dugong_core.project.settings import ProjectSettings
from dugong_core.project.stores import Stores
from dugong_core.wording import count, some_of

_FILLERS = re.compile(
    r"\b(score|grade|label|class|present|presence|has|any|of|expert|true|truth|ground|gt|gold"
    r"|reference|ref|standard|consensus|final)\b"
)
_TRUTH_HEADING = re.compile(r"(ground)?truth|gt|gold(standard|label)?|referencestandard|truelabel")
_COMMENT_HEADING = re.compile(r".*(comment|remark|observation|annotation)s?\d*|notes?")
_MISSING_CODE = re.compile(r"-(9+[789]|77+|88+)|99[789]9*")
_READ_BY_NAME = re.compile(r"""metadata\s*(?:\[|\.get\()\s*(["'])(.+?)\1""")
_TEXT_IN_CODE = re.compile(r"""(?<!question=)(["'])([^"'\n]+)\1""")
_WORDS_OF_FREE_TEXT = 4


def column_called(contents: Contents, name: str) -> Column:
    columns = contents.descriptions.columns
    found = [each for each in columns if loose(each.name) == loose(name)]
    if not found:
        known = some_of([each.name for each in columns], 20) or "none"
        raise DugongError(f"No recording has a value for {name!r}. The columns are: {known}.")
    return max(found, key=lambda each: each.name == name)


def values_of(contents: Contents, name: str) -> dict[str, Any]:
    """Return a column's cells by recording name, without the codes for missing values."""
    column, every = column_called(contents, name), contents.descriptions.cells
    cells = {recording: every[recording].get(column.name) for recording in contents.owners}
    missing = (None, *column.missing, *doubtful_codes(column, cells.values()))
    return {recording: cell for recording, cell in cells.items() if cell not in missing}


def doubtful_codes(column: Column, cells: Iterable[Any]) -> tuple[float, ...]:
    """Return the codes such as -99 that rules still see as numbers, unless the user has decided."""
    if "missing" in column.chosen:
        return ()
    return tuple(code for code in missing_codes(cells) if code not in column.missing)


def missing_codes(cells: Iterable[Any]) -> tuple[float, ...]:
    """Return the usual codes for a missing value that lie far outside the other numbers.

    >>> missing_codes([0, 1, -99]), missing_codes([-99, -80, 3]), missing_codes([45, 80, 999])
    ((-99,), (), (999,))
    """
    numbers = {cell for cell in cells if isinstance(cell, int | float)}
    codes = {number for number in numbers if _MISSING_CODE.fullmatch(f"{number:.10g}")}
    others = numbers - codes
    return tuple(sorted(code for code in codes if all(other / code < 0.4 for other in others)))


def is_free_text(cells: Iterable[Any]) -> bool:
    """Say whether a column's different values are mostly phrases."""
    distinct = set(cells)
    phrases = sum(len(str(cell).split()) >= _WORDS_OF_FREE_TEXT for cell in distinct)
    return phrases > len(distinct) / 3


def cells_by_column(contents: Contents) -> dict[str, set[Any]]:
    """Return the different values of each column, those of rows that met no recording too."""
    rows = [row[2] for table in contents.tables for row in table.rows]
    cells: dict[str, set[Any]] = defaultdict(set)
    for row in (*rows, *(own.others for own in contents.descriptions.named.values())):
        for column, cell in row.items():
            cells[column].add(cell)
    return cells


def role_in_words(stores: Stores, column: Column) -> str:
    if column.role != "truth":
        return "Usable by rules" if column.role == "rules" else "Only for grouping"
    names = {number: name for name, number in stores.question_ids.items()}
    if column.question in names:
        return f"Truth of {names[column.question]}"
    return "Hidden: gives the answer away"


def set_role(stores: Stores, name: str, role: ColumnRole, question: str | None) -> None:
    """Save the user's choice. A question has one column of truth, so an earlier one gives way."""
    contents, number = stores.recording_store.contents, None
    column = column_called(contents, name)
    if role not in ("rules", "grouping", "truth"):
        raise DugongError(f"{role!r} is not a role. Choose rules, grouping or truth.")
    if question and role == "truth":
        ids = {own.casefold(): at for own, at in stores.question_ids.items()}
        if (number := ids.get(question.strip().casefold())) is None:
            known = ", ".join(stores.questions)
            raise DugongError(f"There is no question {question!r}. The questions are: {known}.")
    earlier = [
        replace(each, question=None, chosen=(*each.chosen, "role"))
        for each in contents.descriptions.columns
        if number is not None and each.question == number
    ]
    chosen = replace(column, role=role, question=number, chosen=(*column.chosen, "role"))
    _save(stores, [*earlier, chosen])


def set_missing(stores: Stores, name: str, codes: Iterable[float]) -> None:
    column = column_called(stores.recording_store.contents, name)
    _save(stores, [replace(column, missing=tuple(codes), chosen=(*column.chosen, "missing"))])


def suggest_roles(stores: Stores) -> list[str]:
    """Hide what looks like the answer, and blank a patient table's codes for missing values.

    What the user has chosen stays, and so does a column that a source already reads. Returns
    sentences that say what changed.
    """
    contents = stores.recording_store.contents
    cells = cells_by_column(contents)
    if not cells:
        return []
    questions = {at: stores.all_settings[at] for at in stores.question_ids.values()}
    read = columns_read(stores)
    before = {each.name: each for each in contents.descriptions.columns if each.name in cells}
    after = _with_truths(before, cells, questions, read)
    for table in contents.tables:
        if any(after[name].role == "truth" for name in table.columns if name in after):
            comments = (n for n in table.columns if _COMMENT_HEADING.fullmatch(loose(n)))
            after |= {
                name: replace(after[name], role="truth")
                for name in comments
                if name in after and _is_open(after[name], read)
            }
    for name, column in after.items():
        if column.by_patient and "missing" not in column.chosen:
            codes = {*column.missing, *missing_codes(cells[name])}
            after[name] = replace(column, missing=tuple(sorted(codes)))
    changed = [column for name, column in after.items() if column != before[name]]
    _save(stores, changed)
    return _changes_in_words(before, changed, questions)


def columns_read(stores: Stores) -> set[str]:
    """Return the loose names of the columns that the sources' files may read."""
    read: set[str] = set()
    for path in stores.sources_folder.rglob("*.py"):
        code = path.read_text(encoding="utf-8-sig", errors="replace")
        code = re.sub(r"(?m)^\s*#.*", "", code)
        by_name = _READ_BY_NAME.findall(code)
        is_plain = len(by_name) == len(re.findall(r"\.metadata\b", code))
        read.update(
            loose(text) for _, text in (by_name if is_plain else _TEXT_IN_CODE.findall(code))
        )
    return read


def _is_open(column: Column, read: Collection[str]) -> bool:
    """Say whether Dugong may choose this column's role."""
    return "role" not in column.chosen and (
        column.role != "rules" or loose(column.name) not in read
    )


def _with_truths(
    columns: Mapping[str, Column],
    cells: Mapping[str, set[Any]],
    questions: Mapping[int, ProjectSettings],
    read: Collection[str],
) -> dict[str, Column]:
    named = {at: own for at, own in questions.items() if own.name != ProjectSettings().name}
    findings = {_essence(name) for own in named.values() for name in own.classes[1:]} - {""}
    findings = {name for name in findings if not name.isdigit()}
    answered = {column.question for column in columns.values()}
    result = dict(columns)
    for name, column in columns.items():
        if column.question in questions or not _is_open(column, read):
            continue
        essence = _essence(name)
        fitting = [at for at, own in named.items() if _essence(own.name) == essence]
        is_truth = bool(_TRUTH_HEADING.fullmatch(loose(name)))
        if is_truth and len(questions) == 1:
            fitting = list(questions)
        if fitting or is_truth or essence in findings:
            is_readable = not is_free_text(cells[name])
            question = next((at for at in fitting if at not in answered and is_readable), None)
            answered.add(question)
            result[name] = replace(column, role="truth", question=question)
    return result


def _essence(name: str) -> str:
    """Return what a column or a question is about.

    >>> _essence("Severity Score"), _essence("has_B-lines"), _essence("Score")
    ('severity', 'bline', 'score')
    """
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold()
    return (loose(_FILLERS.sub("", words)) or loose(name)).removesuffix("s")


def _changes_in_words(
    before: Mapping[str, Column],
    changed: Sequence[Column],
    questions: Mapping[int, ProjectSettings],
) -> list[str]:
    notes = []
    for column in changed:
        if (column.role, column.question) != (
            before[column.name].role,
            before[column.name].question,
        ):
            what = "may give the answer away"
            if column.question is not None:
                what = f"looks like the truth of “{questions[column.question].name}”"
            notes.append(f"The column {column.name!r} {what}, so it is hidden from sources.")
    if blanked := [each for each in changed if each.missing != before[each.name].missing]:
        codes = " and ".join(f"{n:g}" for n in sorted({n for own in blanked for n in own.missing}))
        notes.append(
            f"{codes} was taken to mean a missing value in {count(len(blanked), 'column')}: "
            f"{some_of([each.name for each in blanked])}."
        )
    advice = "To change this, see Columns on the Recordings screen (command: dugong columns)."
    return [*notes[:-1], f"{notes[-1]} {advice}"] if notes else []


def _save(stores: Stores, columns: Sequence[Column]) -> None:
    if not columns:
        return
    store = stores.recording_store
    with stores.database.write(TOPIC) as db:
        stored = store.choice(db, "columns", {})
        for each in columns:
            stored[loose(each.name)] = {
                "role": each.role,
                "question": each.question,
                "missing": each.missing,
                "chosen": sorted(set(each.chosen)),
            }
        store.put_choice(db, "columns", stored)
