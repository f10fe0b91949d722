"""What a user can say about how to read a file, where the file does not say."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from dugong_core.errors import DugongError

SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86400.0}
DATE_ORDERS = ("dmy", "mdy", "ymd")
UNIT_NAMES = {
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
    "min": "minutes",
    "h": "hours",
    "d": "days",
    "dmy": "dates, day first",
    "mdy": "dates, month first",
    "ymd": "dates, year first",
}
FRAME_SECONDS = 0.25


@dataclass(frozen=True)
class ReadOptions:
    """The options say how to read a file. Each that is left out is worked out from the file.

    Attributes:
        frame_rate: Frames a second of pictures whose files hold no timing.
        text_as: Whether .txt files are notes or sensor tables.
        time_column: A sensor table's column of times, by name or by number from 1; "" for none.
        time_unit: That column's unit, or the order of its dates: a key of `UNIT_NAMES`.
        sample_rate: Rows a second of a sensor table that has no column of times.
        channels: The columns that sources may see.
        channel_names: What to call the channels, in order, where the table has no header.
        label_column: A column of expert labels, which sources never see.
        frame_seconds: The length of a sensor frame.
        units: (channel, unit) pairs that EDF channels are converted to.
    """

    frame_rate: float | None = None
    text_as: Literal["note", "sensor"] | None = None
    time_column: str | None = None
    time_unit: str | None = None
    sample_rate: float | None = None
    channels: tuple[str, ...] | None = None
    channel_names: tuple[str, ...] | None = None
    label_column: str | None = None
    frame_seconds: float | None = None
    units: tuple[tuple[str, str], ...] | None = None

    def __post_init__(self) -> None:
        for words, number in (
            ("frame rate", self.frame_rate),
            ("sample rate", self.sample_rate),
            ("length of a frame", self.frame_seconds),
        ):
            if number is not None and not (math.isfinite(number) and number > 0):
                raise DugongError(f"The {words} must be above 0, and {number:g} is not.")
        if self.time_unit not in (None, *UNIT_NAMES):
            raise DugongError(
                f"{self.time_unit!r} is not a unit of time. Use one of: {', '.join(UNIT_NAMES)}."
            )

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "ReadOptions":
        frozen: dict[str, Any] = {
            name: tuple(own) if isinstance(own, list) else own for name, own in values.items()
        }
        return cls(**frozen)

    def to_dict(self) -> dict[str, Any]:
        """Return the options that were given."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def for_format(self, file_format: str) -> "ReadOptions":
        """Drop the options that mean nothing to this format."""
        if file_format == "table":
            return replace(self, frame_rate=None, text_as=None)
        if file_format == "edf":
            return ReadOptions(
                channels=self.channels, frame_seconds=self.frame_seconds, units=self.units
            )
        return ReadOptions(frame_rate=None if file_format == "note" else self.frame_rate)

    def updated(self, newer: "ReadOptions") -> "ReadOptions":
        """Return these options with `newer` on top.

        A sample rate and a time column exclude each other.
        """
        values = self.to_dict()
        if newer.sample_rate:
            values |= {"time_column": None, "time_unit": None}
        return self.from_dict(values | newer.to_dict())


NO_OPTIONS = ReadOptions()
