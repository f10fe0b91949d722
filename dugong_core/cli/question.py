"""`dugong question`: add, change, rename or remove a question."""

import argparse

from dugong_core.cli.common import Commands, command


def register(commands: Commands) -> None:
    parser = command(commands, "question", _run, "add or change a question")
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("name", metavar="NAME", help="what is labelled, such as B-lines")
    add(
        "--classes",
        metavar="CLASS",
        nargs="+",
        help="its answers, the background or lowest grade first (default: background and NAME)",
    )
    add("--ordered", action=switch, help="the classes are the grades of a score")
    add("--whole", action=switch, help="one answer holds for the whole of each recording")
    other = parser.add_mutually_exclusive_group().add_argument
    other("--rename", metavar="NEW", help="call it this from now on")
    other("--remove", action="store_true", help="take it out of use, until it is added again")


def _run(arguments: argparse.Namespace) -> None:
    """Add a question, or change the one of this name: what you leave out stays as it is. A new
    project's first question gives way to the first that you name, if nothing uses it."""
    from dugong_core.project import Project

    folder, is_new = arguments.project, not (arguments.remove or arguments.rename)
    project = (
        Project.create(folder) if is_new and not Project.exists(folder) else Project.open(folder)
    )
    editor = project.question_editor
    if arguments.remove:
        editor.remove(project.for_question(arguments.name).question_id)
        print(f"Removed “{arguments.name}”. Add it again to get its sources and labels back.")
    else:
        if arguments.rename is not None:
            editor.rename(project.for_question(arguments.name).question_id, arguments.rename)
        name = arguments.rename or arguments.name
        project.define_question(
            name, arguments.classes, ordered=arguments.ordered, whole=arguments.whole
        )
        for note in project.catalog.suggest_roles():
            print(f"Note: {note}")
    print("The project's questions:")
    for each in project.each_question():
        settings = each.settings
        print(f"  {settings.name}: {settings.kind}; classes {', '.join(settings.classes)}")
