"""Loaded sources and signals, each with its key, and with nothing left from another recording."""

from contextlib import redirect_stdout
from functools import cached_property

from dugong_core.errors import DugongError
from dugong_core.sources.built_in import Measure
from dugong_core.sources.cache.stamps import digest, engine_version
from dugong_core.sources.code import watch
from dugong_core.sources.code.fingerprint import Fingerprint, Settled
from dugong_core.sources.code.foresight import foresee
from dugong_core.sources.code.program import Folder, Program
from dugong_core.sources.decorators import Definition, Signal

_PICTURE_NAMES = frozenset({"pixels", "gray", "values"})
_MOST_REMEMBERED_FILES = 32


class Unit:
    """A definition as it was just after its file had loaded."""

    def __init__(self, definition: Definition, loaded: "Loaded") -> None:
        self.definition, self.loaded = definition, loaded
        self.fingerprint = Fingerprint(definition, loaded.program, {})
        self.measures, self.foreseen = foresee(self.fingerprint, loaded.program)
        self.looks = self.fingerprint.opaque or bool(self.fingerprint.names & _PICTURE_NAMES)
        # A cached function that was called during the load will not open its files again.
        self.remembered = watch.unwritten(loaded.program.reads) if self.fingerprint.recalls else {}
        self._most_remembered = len(self.remembered) + _MOST_REMEMBERED_FILES
        self._settled: Settled = {}

    @cached_property
    def place(self) -> tuple[str, int]:
        """The same in every load of its file. Its key is not, if it holds something random."""
        return self.loaded.file, self.loaded.program.definitions.index(self.definition)

    @cached_property
    def family(self) -> list["Unit"]:
        """Itself, and the user's signals that it reaches."""
        family = [self]
        for unit in family:
            for signal in unit.fingerprint.signals:
                if signal in self.loaded.units and self.loaded.units[signal] not in family:
                    family.append(self.loaded.units[signal])
        return family

    def key(self) -> str:
        places = {unit.definition: place for place, unit in enumerate(self.family)}
        parts = [
            (unit.fingerprint.digest, [places.get(s, s.key) for s in unit.fingerprint.signals])
            for unit in self.family
        ]
        return digest(f"{engine_version()} {parts}")

    def has_changed(self) -> bool:
        """Whether running it has left anything behind."""
        if self.fingerprint.opaque or len(self.remembered) > self._most_remembered:
            return True
        now = Fingerprint(self.definition, self.loaded.program, self._settled)
        self._settled |= now.large
        return now.digest != self.fingerprint.digest


class Loaded:
    """A program whose definitions have their keys."""

    def __init__(self, program: Program, file: str) -> None:
        self.program, self.file = program, file
        program.load(file)
        # Looking through a function can load the files that it imports, and so add definitions.
        self.units = {each: Unit(each, self) for each in program.definitions}
        for definition, unit in self.units.items():
            definition.key = unit.key()

    def own(self, name: str, kind: type[Definition]) -> Unit:
        for definition, unit in self.units.items():
            if isinstance(definition, kind) and (definition.file, definition.name) == (
                self.file,
                name,
            ):
                return unit
        raise DugongError(f"{self.file} no longer defines {name!r}. Run the sources again.")


class Library:
    """A worker's programs during one run.

    Functions share one program a file for as long as they keep no state. One that does gets a
    program to itself, and a new one after each recording that left something behind. So a result
    never depends on which other recordings or sources happened to run in the same worker.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._shared: dict[str, Loaded] = {}
        self._private: dict[tuple[str, int], Unit | None] = {}
        self._homes: dict[Definition, Unit] = {}
        self.learned: dict[str, dict[str, Measure]] = {}

    def shared(self, file: str) -> Loaded:
        if file not in self._shared:
            self._shared[file] = self._load(file)
        return self._shared[file]

    def unit_of(self, signal: Signal) -> Unit | None:
        """None for a built-in signal."""
        if isinstance(signal, Measure):
            return None
        if signal not in self._homes:
            raise DugongError(f"Move the signal {signal.name!r} to the top level of its file.")
        return self._homes[signal]

    def to_run(self, unit: Unit) -> Unit:
        """The copy of a definition that is fit to run on a new recording."""
        file, number = place = unit.place
        traits = unit.fingerprint
        if not (place in self._private or traits.assigns or traits.opaque or traits.remembers):
            return list(self.shared(file).units.values())[number]
        own = self._private.get(place) or list(self._load(file).units.values())[number]
        self._private[place] = own
        return own

    def tidy(self, ran: list[Unit]) -> bool:
        """Drop the programs that a recording has changed.

        Returns whether several functions changed one program, and so may have disturbed each other.
        """
        changed = [unit for unit in ran if unit.fingerprint.changeable and unit.has_changed()]
        if changed:  # What one has set, another may have read.
            changed += [u for u in ran if not u.fingerprint.changeable and u.has_changed()]
        for unit in changed:
            self._private[unit.place] = None
            if self._shared.get(unit.loaded.file) is unit.loaded:
                del self._shared[unit.loaded.file]
            for definition in unit.loaded.units:
                self._homes.pop(definition, None)
            unit.loaded.program.close()
        return len({unit.loaded for unit in changed}) < len(changed)

    def _load(self, file: str) -> Loaded:
        with redirect_stdout(None):  # What it prints was seen when it was described.
            loaded = Loaded(Program(self._folder), file)
        self._homes |= loaded.units
        return loaded
