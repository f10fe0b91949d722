"""`dugong export`: the labels in other formats, at another threshold, or under codes."""

import argparse

from dugong_core.cli.common import Commands, command
from dugong_core.cli.label import add_arguments, run_and_export


def register(commands: Commands) -> None:
    parser = command(commands, "export", run, "write the labels as Parquet, ELAN and more")
    add_arguments(parser)
    parser.add_argument(
        "--format",
        action="extend",
        type=lambda text: text.lower().split(","),
        help="one or more, with commas, of csv (the default), parquet, webvtt, elan, label-studio",
    )
    parser.add_argument(
        "--threshold",
        metavar="P",
        type=float,
        help="label a finding where its probability is at least P (default: the likeliest class)",
    )
    parser.add_argument(
        "--window", metavar="SECONDS", type=float, help="add a table of windows of this length"
    )
    parser.add_argument(
        "--codes",
        action="store_true",
        help="replace recordings' and sources' names by codes, whose keys stay in the project",
    )


def run(arguments: argparse.Namespace) -> None:
    """Do what 'dugong label' does, with a choice of formats, a threshold, a table of windows,
    and codes in place of names."""
    from dugong_core.exchange import ExportOptions

    formats = tuple(arguments.format or ["csv"])
    options = ExportOptions(formats, arguments.threshold, arguments.window, arguments.codes)
    run_and_export(arguments, options)
