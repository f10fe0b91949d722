"""The options that say how files are read, for the commands that take recordings."""

import argparse
from dataclasses import fields
from typing import TYPE_CHECKING

from dugong_core.cli.common import Parser

if TYPE_CHECKING:
    from dugong_core.recordings import ReadOptions


def add_read_options(parser: Parser) -> None:
    group = parser.add_argument_group(
        "how files are read", "A COLUMN is a heading, or a number counted from 1."
    )
    add = group.add_argument
    add("--frame-rate", metavar="FPS", type=float, help="of pictures whose files hold no timing")
    add("--text-as", choices=("note", "sensor"), help="what .txt files are (default: by content)")
    add("--time-column", metavar="COLUMN", help="a sensor table's column of times")
    add("--time-unit", metavar="UNIT", help="s, ms, us, ns, min, h or d; for dates, dmy or mdy")
    add("--sample-rate", metavar="HZ", type=float, help="of a sensor table with no times")
    add("--channels", metavar="COLUMN", nargs="+", help="what sources see (default: all numbers)")
    add("--channel-names", metavar="NAME", nargs="+", help="for a table with no header, in order")
    add("--label-column", metavar="COLUMN", help="a column of labels, which sources never see")
    add("--frame-seconds", metavar="S", type=float, help="a sensor frame's length (default: 0.25)")


def read_options(arguments: argparse.Namespace) -> "ReadOptions":
    from dugong_core.recordings import ReadOptions

    given = {field.name: getattr(arguments, field.name, None) for field in fields(ReadOptions)}
    return ReadOptions.from_dict(given)
