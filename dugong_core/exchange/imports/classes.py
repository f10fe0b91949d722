"""Which class a label in someone's file stands for."""

from collections.abc import Iterable, Mapping, Sequence

from dugong_core.cells import number
from dugong_core.errors import DugongError
from dugong_core.exchange.imports.marks import NO_LABEL
from dugong_core.tables import loose

LEFT_OUT = -1
_NO = ("no", "n", "false", "negative", "absent", "normal", "none", "background")
_YES = ("yes", "y", "true", "positive", "present", "abnormal", loose(NO_LABEL))


class UnknownLabelsError(DugongError):
    """Some labels are no class's name. `labels` counts the rows that use each."""

    def __init__(self, file: str, labels: Mapping[str, int], classes: Sequence[str]) -> None:
        self.labels = labels
        first = next(iter(labels))
        super().__init__(
            f"{file} uses labels that are not this project's classes ({', '.join(classes)}): "
            f"{', '.join(map(repr, list(labels)[:10]))}. Say what each means, as in "
            f'--map "{first}={classes[1]}", or leave it out with --map "{first}=".'
        )


def class_numbers(
    labels: Iterable[str], classes: Sequence[str], chosen: Mapping[str, str | None]
) -> dict[str, int]:
    """Return the class of each label whose meaning is plain or was `chosen` by the user.

    >>> class_numbers(["Fall", "no", "1.0", "s", "p"], ["background", "fall"], {"s": None})
    {'Fall': 1, 'no': 0, '1.0': 1, 's': -1}
    """
    told = {}
    for label, name in chosen.items():
        found = LEFT_OUT if name is None else class_called(name, classes)
        if found is None:
            raise DugongError(f"There is no class {name!r}. Choose from: {', '.join(classes)}.")
        told[label] = found
    told = {label.casefold(): found for label, found in told.items()} | told
    each = {
        text: told.get(text, told.get(text.casefold(), class_called(text, classes)))
        for text in labels
    }
    return {label: found for label, found in each.items() if found is not None}


def yes_or_no(cell: str) -> int | None:
    """Read a cell such as 1, "x" or "false" as 1 or 0."""
    return 1 if cell.casefold() == "x" else class_called(cell, ("no", "yes"))


def class_called(label: str, classes: Sequence[str]) -> int | None:
    """Return a class by its name, its number, or a word such as "yes"."""
    names = [name.casefold() for name in classes]
    if label.casefold() in names:
        return names.index(label.casefold())
    value = number(label.replace(",", "."), ".")
    if value is not None and label.casefold() != "none":
        return int(value) if value in range(len(classes)) else None
    words = dict.fromkeys(_NO, 0) | dict.fromkeys(_YES if len(classes) == 2 else (), 1)
    words |= {loose(f"{no} {classes[1]}"): 0 for no in ("no", "not") if len(classes) == 2}
    words |= {loose(name): at for at, name in enumerate(classes) if loose(name)}
    return words.get(loose(label))
