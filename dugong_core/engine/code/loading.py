"""Loading sources and signals, each with its key, and with no state from another recording."""

import inspect
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property

from dugong_core.digests import digest, engine_version
from dugong_core.engine.cache import Dependency
from dugong_core.engine.code import error_location, file_tracking, user_modules
from dugong_core.engine.code.fingerprint import Fingerprint, KnownValues
from dugong_core.engine.code.foresight import foresee
from dugong_core.engine.code.program import FolderSnapshot, Program
from dugong_core.engine.reports import Definitions, Failure, SignalInfo, SourceInfo
from dugong_core.errors import DugongError
from dugong_core.sources.decorators import Definition, Signal, Source
from dugong_core.sources.signals import ConfiguredSignal, likeness
from dugong_core.workers import child

_PICTURE_NAMES = frozenset({"pixels", "gray", "values"})
# With these, a function can keep state outside itself, or its calls' order shows.
_ORDER_MATTERS = re.compile(r"rand|seed|rng|^(print|open|environ)$", re.IGNORECASE)
# Any other library may keep something from one call to the next, such as a tracker's last picture.
_STATELESS_PACKAGES = frozenset(
    {*sys.stdlib_module_names, "dugong_core", "cv2", "numpy", "pandas", "PIL", "scipy", "skimage"}
)
_MOST_REMEMBERED_FILES = 32
MOST_PRINTED = 20_000


class LoadedFunction:
    """This is a source or a signal as it was just after its file had loaded."""

    def __init__(self, definition: Definition, loaded: "LoadedFile") -> None:
        self.definition, self.loaded = definition, loaded
        self.fingerprint = Fingerprint(definition, loaded.program, {})
        self.measures, self.foreseen = foresee(self.fingerprint, loaded.program)
        self.reads_pixels = self.fingerprint.opaque or bool(self.fingerprint.names & _PICTURE_NAMES)
        # A cached function that was called during the load will not open its files again.
        self.remembered = (
            file_tracking.unwritten(loaded.program.reads) if self.fingerprint.recalls else {}
        )
        self._most_remembered = len(self.remembered) + _MOST_REMEMBERED_FILES
        self._settled: KnownValues = {}

    @cached_property
    def place(self) -> tuple[str, int]:
        """Return its file and its number there, which hold even where its key is random."""
        return self.loaded.file, self.loaded.program.definitions.index(self.definition)

    @cached_property
    def family(self) -> list["LoadedFunction"]:
        """List itself, and the user's signals that it reaches."""
        family = [self]
        for function in family:
            for signal in function.fingerprint.signals:
                if signal in self.loaded.functions and self.loaded.functions[signal] not in family:
                    family.append(self.loaded.functions[signal])
        return family

    @cached_property
    def is_stateless(self) -> bool:
        """Say whether it, and each signal that it reaches, has no means of keeping any state."""
        return not any(
            each.fingerprint.changeable
            or any(map(_ORDER_MATTERS.search, each.fingerprint.names))
            or each.fingerprint.packages - _STATELESS_PACKAGES
            for each in self.family
        )

    @property
    def runs_on_shares(self) -> bool:
        """Say whether it looks at pictures, in calls that can be made in any order."""
        definition = self.definition
        if isinstance(definition, Source) and definition.tiling:
            return self.is_stateless and self.reads_pixels
        if isinstance(definition, Source):
            by_frame = definition.resolution == "frame"
        else:
            by_frame = isinstance(definition, Signal) and not definition.whole_recording
        return by_frame and self.is_stateless and (self.reads_pixels or not self.foreseen)

    @cached_property
    def on_shares(self) -> dict[str, Definition]:
        """Return by key what it needs that several workers can run on one long video at once."""
        found: list[Definition] = []
        for function in self.family:
            for signal in (*function.measures, *function.fingerprint.signals):
                if isinstance(signal, ConfiguredSignal):
                    found += [each for each in (signal, *signal.parts) if each.read]
            found += [function.definition] * function.runs_on_shares
        return {each.key: each for each in found}

    @property
    def reads_in_order(self) -> bool:
        """Say whether it may look at pictures in the one run over a whole video."""
        return any(
            likeness in each.fingerprint.library
            or (not each.runs_on_shares and (each.reads_pixels or not each.foreseen))
            for each in self.family
        )

    def key(self) -> str:
        """Return its key in the cache, which covers the signals that it calls."""
        places = {function.definition: place for place, function in enumerate(self.family)}
        parts = [
            (
                function.fingerprint.digest,
                [places.get(s, s.key) for s in function.fingerprint.signals],
            )
            for function in self.family
        ]
        return digest(f"{engine_version()} {parts}")

    def has_changed(self) -> bool:
        """Say whether running it has left any state behind."""
        if self.fingerprint.opaque or len(self.remembered) > self._most_remembered:
            return True
        now = Fingerprint(self.definition, self.loaded.program, self._settled)
        self._settled |= now.large
        return now.digest != self.fingerprint.digest


class LoadedFile:
    """A loaded file is a program whose definitions have their keys."""

    def __init__(self, program: Program, file: str) -> None:
        self.program, self.file = program, file
        program.load(file)
        # Looking through a function can load the files that it imports, and so add definitions.
        self.functions = {each: LoadedFunction(each, self) for each in program.definitions}
        for definition, function in self.functions.items():
            definition.key = function.key()

    def own(self, name: str, kind: type[Definition], question: str | None) -> LoadedFunction:
        wanted = self.file, name, question
        for each, function in self.functions.items():
            if isinstance(each, kind) and (each.file, each.name, each.question) == wanted:
                return function
        raise DugongError(f"{self.file} no longer defines {name!r}. Run the sources again.")


class ProgramPool:
    """The pool holds a worker's programs during one run.

    Functions share one program a file for as long as they keep no state. One that does gets a
    program to itself, and a new one after each recording that left something behind. So a result
    never depends on which other recordings or sources happened to run in the same worker.
    """

    def __init__(self, folder: FolderSnapshot) -> None:
        self._folder = folder
        self._shared: dict[str, LoadedFile] = {}
        self._private: dict[tuple[str, int], LoadedFunction | None] = {}
        self._functions: dict[Definition, LoadedFunction] = {}
        self.learned: dict[str, dict[str, ConfiguredSignal]] = {}

    def shared(self, file: str) -> LoadedFile:
        """Return the program that the file's stateless functions share."""
        if file not in self._shared:
            self._shared[file] = self._load(file)
        return self._shared[file]

    def function_of(self, signal: Signal) -> LoadedFunction | None:
        """Return the loaded function of a user's signal, or None for a built-in one."""
        if isinstance(signal, ConfiguredSignal):
            return None
        if signal not in self._functions:
            raise DugongError(f"Move the signal {signal.name!r} to the top level of its file.")
        return self._functions[signal]

    def to_run(self, function: LoadedFunction) -> LoadedFunction:
        """Return a copy of the function that holds no state from another recording."""
        file, number = place = function.place
        traits = function.fingerprint
        if not (place in self._private or traits.assigns or traits.opaque or traits.remembers):
            return list(self.shared(file).functions.values())[number]
        own = self._private.get(place) or list(self._load(file).functions.values())[number]
        self._private[place] = own
        return own

    def drop_changed(self, ran: list[LoadedFunction]) -> bool:
        """Drop the programs that a recording has changed.

        Returns whether several functions changed one program, and so may have disturbed each other.
        """
        changed = [
            function
            for function in ran
            if function.fingerprint.changeable and function.has_changed()
        ]
        if changed:  # What one has set, another may have read.
            changed += [u for u in ran if not u.fingerprint.changeable and u.has_changed()]
        for function in changed:
            self._private[function.place] = None
            if self._shared.get(function.loaded.file) is function.loaded:
                del self._shared[function.loaded.file]
            for definition in function.loaded.functions:
                self._functions.pop(definition, None)
            function.loaded.program.close()
        return len({function.loaded for function in changed}) < len(changed)

    def _load(self, file: str) -> LoadedFile:
        with redirect_stdout(None):  # What it prints was seen when it was described.
            loaded = LoadedFile(Program(self._folder), file)
        self._functions |= loaded.functions
        return loaded


@dataclass(frozen=True)
class FileDescription:
    """A description holds until a file that was `asked` for, or one that was read, changes."""

    definitions: Definitions
    asked: tuple[str, ...]
    reads: tuple[Dependency, ...] = ()
    printed: str = field(default="", compare=False)


class PrintedText(io.StringIO):
    """This stream keeps only the start of what is printed."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, MOST_PRINTED - self.tell())])
        return len(text)


@contextmanager
def users_code(folder: FolderSnapshot) -> Iterator[PrintedText]:
    """Run users' code in the project's folder, noting what it reads and prints."""
    printed = PrintedText()
    with (
        file_tracking.watching(folder.path.parent),
        redirect_stdout(printed),
        redirect_stderr(printed),
    ):
        yield printed


def describe(folder: FolderSnapshot, file: str) -> FileDescription:
    """Load one file and say what it defines. This is a task for a worker."""
    user_modules.forget_changed(folder.path)
    program = Program(folder)
    child.mark[0] = 1
    with users_code(folder) as printed:
        try:
            definitions = _definitions_of(LoadedFile(program, file))
        except BaseException as error:
            place = error_location.place_of(error, (file, None))
            definitions = Definitions(
                errors=(Failure("", *place, None, None, error_location.message_of(error)),)
            )
        reads = tuple(file_tracking.dependencies_of(program.inputs()))
    return FileDescription(definitions, tuple(program.asked), reads, printed.getvalue())


def _definitions_of(loaded: LoadedFile) -> Definitions:
    sources, signals = [], []
    for each, function in loaded.functions.items():
        if each.file == loaded.file:
            about = each.file, each.line, inspect.cleandoc(each.__doc__ or ""), each.key
            pictures = " ".join(function.on_shares), function.reads_in_order
            if not isinstance(each, Source):
                signals.append(SignalInfo(each.name, *about, *pictures))
            elif not each.file.startswith("_"):
                fields = each.name, each.resolution, each.claim, *about, each.question, *pictures
                sources.append(SourceInfo(*fields))
    return Definitions(tuple(sources), tuple(signals))
