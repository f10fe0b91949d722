"""Write docs/reference/commands.md from the commands' own help: `python -m docs.commands`."""

import argparse
import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

from dugong_core import cli
from dugong_core.cli.common import Parser

PAGE = Path(__file__).parent / "reference" / "commands.md"
HEAD = """<!-- `python -m docs.commands` writes this page from --help. Do not edit it. -->
# Commands

`dugong COMMAND --help` says the same. `dugong` alone is `dugong open`. A command that fails
prints one line on standard error and exits with 1; a wrong call exits with 2."""

Row = tuple[str, str]


def page() -> str:
    """Return the page. An option that several commands have is described once, at the end."""
    commands = Parser().add_subparsers(prog="dugong")
    for module in cli.MODULES:
        import_module(f"{cli.__name__}.{module}").register(commands)
    owners: dict[Row, list[str]] = defaultdict(list)
    for name, parser in commands.choices.items():
        for row in _options(parser):
            owners[row].append(name)

    parts = [HEAD]
    for name, parser in commands.choices.items():
        parts += [f"## {name}", f"`{_usage(parser)}`", _escaped(parser.description or "")]
        if own := [row for row in _options(parser) if owners[row] == [name]]:
            parts.append(_table(("Option", "Meaning"), own))
    shared = [(*row, ", ".join(names)) for row, names in owners.items() if len(names) > 1]
    parts += ["## Options of several commands", _table(("Option", "Meaning", "Of"), shared)]
    return "\n\n".join(parts) + "\n"


def _usage(parser: Parser) -> str:
    needed = (each for each in parser._actions if each.required or not each.option_strings)
    return " ".join([parser.prog, *map(_spelling, needed)])


def _options(parser: Parser) -> list[Row]:
    return [
        (f"`{_spelling(each)}`", _escaped((each.help or "") % vars(each)))
        for each in parser._actions
        if each.option_strings and each.dest != "help" and each.help != argparse.SUPPRESS
    ]


def _spelling(action: argparse.Action) -> str:
    """Write an argument as it is typed, as in `--channels COLUMN...`."""
    value = action.metavar or "/".join(action.choices or [action.dest.upper()])
    forms: dict[object, str] = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
    return f"{', '.join(action.option_strings)} {forms.get(action.nargs, value)}".strip()


def _escaped(text: str) -> str:
    """Put help on one line, in which Markdown finds no tags and no table's edges."""
    return re.sub(r"[|<*]", r"\\\g<0>", " ".join(text.split()))


def _table(heads: tuple[str, ...], rows: list) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
