"""dugong.toml: what a project labels, and how its label model is set up."""

import json
import re
import secrets
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, Literal

import tomli_w

from dugong_core.errors import DugongError
from dugong_core.files import write_text
from dugong_core.project.memo import Memo

FILE_NAME = "dugong.toml"
FORMAT = 2
MOST_CLASSES = 100
_EXAMPLES = {
    "classes": 'a list such as ["background", "fall"], in which each has a name of its own',
    "dependencies": 'a list of pairs of sources, such as [["late", "said"]]',
    "disabled": 'a list of sources, such as ["late"]',
    "estimator": '"moments" or "sgd"',
    "share_parameters": "true or false",
    "cache_limit_gb": "a number",
    "prior": "a section headed [prior]",
}


@dataclass(frozen=True)
class ProjectSettings:
    """The settings are the contents of dugong.toml, which holds no patient data.

    Attributes:
        classes: Their names, the background first.
        prior: `Prior.to_dict()`. What it leaves out is estimated from the votes.
        dependencies: Pairs of sources that are declared to err together.
        disabled: Sources that are switched off.
        encoder: A pretrained picture model's name or folder, which adds to the features.
        truth: An interval table in the project's folder, used for scoring only.
        id: Tells this project from another that later stands at the same path.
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

    def __post_init__(self) -> None:
        names = {name.strip().casefold() for name in self.classes if isinstance(name, str)} - {""}
        if len(names) != len(self.classes) or not 2 <= len(names) <= MOST_CLASSES:
            raise DugongError(
                f"A project needs from 2 to {MOST_CLASSES} classes, each with a name of its own: "
                "the background first, then the findings."
            )
        if not self.cache_limit_gb > 0:
            raise DugongError("The cache's limit must be above 0 GB.")

    @classmethod
    def parse(cls, text: str, path: Path) -> "ProjectSettings":
        """Read the `text` of the file at `path`."""
        try:
            values = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise DugongError(f"{path} cannot be read: {error}. Correct that line.") from error
        version = values.pop("format", None)
        if not isinstance(version, int):
            raise DugongError(f"{path} lacks its first line, 'format = {FORMAT}'. Put it back.")
        if version > FORMAT:
            raise DugongError(
                f"{path.parent} was saved by a newer Dugong (project format {version}; this one "
                f"reads up to {FORMAT}). Upgrade Dugong to open it. Nothing was changed."
            )
        known = [setting.name for setting in fields(cls)]
        checked: dict[str, Any] = {"id": ""}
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
        return cls(**checked)

    def write(self, path: Path) -> None:
        """Save the settings, unless they could not be read back."""
        text = tomli_w.dumps({"format": FORMAT, **asdict(self)})
        self.parse(text, path)
        write_text(path, text)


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
    """This reads dugong.toml afresh each time, so that an edit in another program shows at once."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._parsed: Memo[ProjectSettings] = Memo()

    def read(self) -> ProjectSettings:
        try:
            text = self.path.read_text(encoding="utf-8-sig", errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            raise DugongError(
                f"{self.path.parent} is not a Dugong project: it has no {FILE_NAME}. "
                "Check the path, or create a project there first."
            ) from None
        return self._parsed.get(text, lambda: ProjectSettings.parse(text, self.path))
