"""`dugong cache`: show, limit or clear a project's cache."""

import argparse

from dugong_core.cli.common import Commands, command


def register(commands: Commands) -> None:
    parser = command(commands, "cache", run, "show, limit or clear the cache")
    parser.add_argument("--clear", action="store_true", help="delete all that it holds")
    parser.add_argument("--limit", metavar="GB", type=float, help="save a new limit, and apply it")


def run(arguments: argparse.Namespace) -> None:
    """Show the size of the project's cache. Clearing it loses no work."""
    from dugong_core.project import Project, cache

    project = Project.open(arguments.project)
    if arguments.limit is not None:
        project.update_settings(cache_limit_gb=arguments.limit)
        project.trim_cache()
    if arguments.clear:
        cache.clear(project.cache)
    limit = project.settings.cache_limit_gb
    print(f"The cache holds {cache.size(project.cache) / 1e6:,.0f} MB. Its limit is {limit:g} GB.")
