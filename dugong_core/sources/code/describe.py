"""The task that loads one file and says what it defines."""

import inspect
import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field

from dugong_core.sources.cache.stamps import Need
from dugong_core.sources.code import blame, outside, watch
from dugong_core.sources.code.program import Folder, Program
from dugong_core.sources.code.units import Loaded
from dugong_core.sources.decorators import Source
from dugong_core.sources.reports import Definitions, Failure, SignalInfo, SourceInfo
from dugong_core.workers import child

MOST_PRINTED = 20_000


@dataclass(frozen=True)
class Description:
    """It holds until a file that was `asked` for in the folder, or one that was read, changes."""

    definitions: Definitions
    asked: tuple[str, ...]
    reads: tuple[Need, ...] = ()
    printed: str = field(default="", compare=False)


class Printed(io.StringIO):
    """Keeps the start of what is printed."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, MOST_PRINTED - self.tell())])
        return len(text)


@contextmanager
def users_code(folder: Folder) -> Iterator[Printed]:
    printed = Printed()
    with watch.watching(folder.path.parent), redirect_stdout(printed), redirect_stderr(printed):
        yield printed


def describe(folder: Folder, file: str) -> Description:
    outside.forget_changed(folder.path)
    program = Program(folder)
    child.mark[0] = 1
    with users_code(folder) as printed:
        try:
            definitions = _definitions(Loaded(program, file))
        except BaseException as error:
            place = blame.place_of(error, (file, None))
            definitions = Definitions(
                errors=(Failure("", *place, None, None, blame.message_of(error)),)
            )
        reads = tuple(watch.needs_of(program.inputs()))
    return Description(definitions, tuple(program.asked), reads, printed.getvalue())


def _definitions(loaded: Loaded) -> Definitions:
    sources, signals = [], []
    for each in loaded.units:
        if each.file == loaded.file:
            about = each.file, each.line, inspect.cleandoc(each.__doc__ or ""), each.key
            if not isinstance(each, Source):
                signals.append(SignalInfo(each.name, *about))
            elif not each.file.startswith("_"):
                sources.append(SourceInfo(each.name, each.resolution, each.claim, *about))
    return Definitions(tuple(sources), tuple(signals))
