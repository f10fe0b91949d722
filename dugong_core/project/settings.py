"""dugong.toml: what a project labels, and how each question's label model is set up."""

import json
import re
import secrets
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

import tomli_w

from dugong_core.errors import DugongError
from dugong_core.files import write_text
from dugong_core.project.memo import Memo

FILE_NAME = "dugong.toml"
FORMAT = 2
MOST_CLASSES = 100
LONGEST_NAME = 60
SHARED = ("description", "encoder", "cache_limit_gb", "id")
"""These settings hold for the whole project. Each question has its own of all the others."""
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.IGNORECASE)
_EXAMPLES = {
    "classes": 'a list such as ["background", "fall"], in which each has a name of its own',
    "dependencies": 'a list of pairs of sources, such as [["late", "said"]]',
    "disabled": 'a list of sources, such as ["late"]',
    "estimator": '"moments" or "sgd"',
    "share_parameters": "true or false",
    "cache_limit_gb": "a number",
    "prior": "a section headed [prior]",
    "question_id": "a whole number",
    "source_files": 'a list of files in sources/, such as ["late.py"]',
    "former_names": 'a list such as ["B lines"]',
    **dict.fromkeys(("ordered", "whole", "removed"), "true or false"),
}


@dataclass(frozen=True)
class ProjectSettings:
    """The settings are what dugong.toml says of the project and of one question.

    The file holds no patient data.

    Attributes:
        classes: Their names, the background first.
        prior: `Prior.to_dict()`. What it leaves out is estimated from the votes.
        dependencies: Pairs of sources that are declared to err together.
        disabled: Sources that are switched off.
        encoder: A pretrained picture model's name or folder, which adds to the features.
        truth: An interval table in the project's folder, used for scoring only.
        id: Tells this project from another that later stands at the same path.
        question: The name that the question was given, if any. See `name`.
        question_id: What its expert labels, snapshots and end model are kept under.
        ordered, whole: See `Question`.
        source_files: The files whose sources vote for it, unless they name another question.
        former_names: What it was called before, by which sources may still name it.
        removed: Whether it is out of use. All that it had is kept.
    """

    classes: tuple[str, ...] = ("background", "finding")
    description: str = ""
    prior: Mapping[str, Any] = field(default_factory=dict)
    dependencies: tuple[tuple[str, str], ...] = ()
    disabled: tuple[str, ...] = ()
    estimator: Literal["moments", "sgd"] = "moments"
    share_parameters: bool = True
    encoder: str = ""
    truth: str = ""
    cache_limit_gb: float = 20
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    question: str = ""
    question_id: int = 0
    ordered: bool = False
    whole: bool = False
    source_files: tuple[str, ...] = ()
    former_names: tuple[str, ...] = ()
    removed: bool = False

    def __post_init__(self) -> None:
        names = {name.strip().casefold() for name in self.classes if isinstance(name, str)} - {""}
        if len(names) != len(self.classes) or not 2 <= len(names) <= MOST_CLASSES:
            raise DugongError(
                f"A question needs from 2 to {MOST_CLASSES} classes, each with a name of its own: "
                "the background first, then the findings."
            )
        if not self.cache_limit_gb > 0:
            raise DugongError("The cache's limit must be above 0 GB.")

        if len(self.question) > LONGEST_NAME or not self.question.isprintable():
            raise DugongError(
                f"A question's name must be one line of up to {LONGEST_NAME} letters."
            )

    @property
    def name(self) -> str:
        """Return the question's name. One that was given none is called after its first finding."""
        return self.question or self.classes[1]

    @property
    def kind(self) -> str:
        """Say what kind of question it is, in a few words."""
        if self.ordered:
            return f"a score for {'each recording' if self.whole else 'every moment'}"
        return "one answer for each recording" if self.whole else "comes and goes"

    @property
    def folder_name(self) -> str:
        """Return the question's name in a form that any system takes for a folder.

        >>> [ProjectSettings(question=name).folder_name for name in ("B-lines", "../a: b?", "nul")]
        ['B-lines', '___a_ b_', 'nul_']
        """
        safe = re.sub(r'[<>:"/\\|?*.\x00-\x1f]', "_", self.name).strip()
        return f"{safe}_" if _DEVICES.fullmatch(safe) else safe


Questions = dict[int, ProjectSettings]
"""The settings of every question, removed ones too, by id and in the file's order."""


def parse(text: str, path: Path) -> Questions:
    """Read the `text` of the file at `path`.

    A question has a section under [questions]. The first may instead stand at the top of the file.
    """
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise DugongError(f"{path} cannot be read: {error}. Correct that line.") from error
    _check_format(values.pop("format", None), path)
    sections = values.pop("questions", {})
    if not (isinstance(sections, dict) and all(isinstance(s, dict) for s in sections.values())):
        raise DugongError(f'In {path}, head each question with a line such as [questions."fall"].')
    top = _checked(values, path)
    shared = {"id": "", **{name: top.pop(name) for name in SHARED if name in top}}
    own = [_section(name, section, path) for name, section in sections.items()]
    if top or not own:
        first = next((each for each in own if each.get("question_id") == 0), None)
        if first is None:
            own.insert(0, {"question_id": 0, **top})
        else:
            first.update(top)
    ids = [each.get("question_id") for each in own]
    for at, each in enumerate(own):
        if ids[at] is None or ids[at] in ids[:at]:
            free = max((number for number in ids if number is not None), default=-1) + 1
            raise DugongError(
                f"In {path}, the question “{each['question']}” needs a number of its own, under "
                f"which its labels are kept. Give it the line: question_id = {free}"
            )
    questions = {each["question_id"]: ProjectSettings(**shared, **each) for each in own}
    _check_together(list(questions.values()))
    return questions


def write(questions: Questions, path: Path) -> None:
    """Save the settings, unless they could not be read back. A lone question needs no section."""
    first = next(iter(questions.values()))
    values: dict[str, Any] = {"format": FORMAT, **{name: getattr(first, name) for name in SHARED}}
    if len(questions) == 1:
        values |= _own_values(first)
    else:
        _check_together(list(questions.values()))
        values["questions"] = {
            each.name: {"question_id": number, **_own_values(replace(each, question=""))}
            for number, each in questions.items()
        }
    text = tomli_w.dumps(values)
    parse(text, path)
    write_text(path, text)


def _own_values(settings: ProjectSettings) -> dict[str, Any]:
    """Return a question's classes, and those of its other settings that are not the default."""
    usual = asdict(ProjectSettings()) | {"classes": None}
    return {k: v for k, v in asdict(settings).items() if k not in SHARED and v != usual[k]}


def _check_format(version: object, path: Path) -> None:
    if not isinstance(version, int):
        raise DugongError(f"{path} lacks its first line, 'format = {FORMAT}'. Put it back.")
    if version > FORMAT:
        raise DugongError(
            f"{path.parent} was saved by a newer Dugong (project format {version}; this one "
            f"reads up to {FORMAT}). Upgrade Dugong to open it. Nothing was changed."
        )


def _section(name: str, values: Mapping[str, Any], path: Path) -> dict[str, Any]:
    if misplaced := [setting for setting in SHARED if setting in values]:
        raise DugongError(
            f"In {path}, {misplaced[0]} holds for all questions. Move it to the top of the file."
        )
    return {"classes": ("background", name), **_checked(values, path), "question": name}


def _checked(values: Mapping[str, Any], path: Path) -> dict[str, Any]:
    known = [setting.name for setting in fields(ProjectSettings)]
    checked: dict[str, Any] = {}
    for name, value in values.items():
        if name not in known:
            raise DugongError(
                f"{path} has the unknown setting {name!r}. Known: {', '.join(known)}."
            )
        try:
            # Strict JSON makes tuples of lists, and converts nothing else.
            checked[name] = _validator(name).validate_json(json.dumps(value), strict=True)
        except (ValueError, TypeError):
            wanted = _EXAMPLES.get(name, "text in quotes")
            raise DugongError(
                f"In {path}, {name} cannot be {value!r}. It must be {wanted}."
            ) from None
    return checked


def _check_together(questions: list[ProjectSettings]) -> None:
    """Refuse questions that would share a folder in an export, or a file of sources."""
    if all(each.removed for each in questions):
        raise DugongError("A project needs at least one question. Add another first.")
    for first, second in combinations(questions, 2):
        if _folded(first.folder_name) == _folded(second.folder_name):
            raise DugongError(
                f"“{first.name}” and “{second.name}” are too alike to name two questions, even if "
                "one has been removed. Choose another name."
                if first.removed or second.removed
                else f"“{first.name}” and “{second.name}” are too alike to name two questions."
            )
        if both := set(first.source_files) & set(second.source_files):
            raise DugongError(
                f"{FILE_NAME} lists {min(both)} under both “{first.name}” and “{second.name}”. "
                "Take it out of one."
            )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def raise_format(path: Path) -> None:
    """Put today's format in the file, which makes earlier versions refuse the project."""
    old = path.read_text(encoding="utf-8-sig", errors="replace")
    new = re.sub(r"(?m)^(\s*format\s*=\s*)\d+", rf"\g<1>{FORMAT}", old, count=1)
    if new != old:
        write_text(path, new)


@cache
def _validator(name: str) -> Any:
    from pydantic import TypeAdapter  # Workers import this module, and never read settings.

    return TypeAdapter(ProjectSettings.__annotations__[name])


class SettingsFile:
    """This reads dugong.toml afresh each time, so that an edit in another program shows at once.

    Attributes:
        question_id: The question that `read` is for. By default it is the first in use.
    """

    def __init__(self, folder: Path, question_id: int | None = None) -> None:
        self.path = folder / FILE_NAME
        self._parsed: Memo[Questions] = Memo()
        if question_id is None:
            question_id = next(at for at, each in self.questions().items() if not each.removed)
        self.question_id = question_id

    def read(self) -> ProjectSettings:
        if settings := self.questions().get(self.question_id):
            return settings
        raise DugongError(f"{self.path} no longer has this question. Open the project again.")

    def questions(self) -> Questions:
        try:
            text = self.path.read_text(encoding="utf-8-sig", errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            raise DugongError(
                f"{self.path.parent} is not a Dugong project: it has no {FILE_NAME}. "
                "Check the path, or create a project there first."
            ) from None
        return self._parsed.get(text, lambda: parse(text, self.path))
