"""Labels written as tables and as other tools' files, and the user's choices about them."""

import math
from dataclasses import dataclass

from dugong_core.errors import DugongError

FORMATS = {
    "csv": "CSV",
    "parquet": "Parquet",
    "webvtt": "WebVTT",
    "elan": "ELAN",
    "label-studio": "Label Studio",
}


@dataclass(frozen=True)
class ExportOptions:
    """The export options hold the user's choices for one export.

    Attributes:
        formats: Keys of `FORMATS`.
        threshold: The least probability that is labelled a finding. None takes the model's.
        window_seconds: Adds a table of windows of this length.
        codes: Replaces the names of recordings, patients and sources by codes.
    """

    formats: tuple[str, ...] = ("csv",)
    threshold: float | None = None
    window_seconds: float | None = None
    codes: bool = False

    def __post_init__(self) -> None:
        if not self.formats or not set(self.formats) <= set(FORMATS):
            raise DugongError(f"Choose one or more of these formats: {', '.join(FORMATS)}.")
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise DugongError(
                f"The threshold is {self.threshold:g}. Give a probability above 0 and at most 1."
            )
        if self.window_seconds is not None and not 0 < self.window_seconds < math.inf:
            raise DugongError(
                f"A window cannot last {self.window_seconds:g} s. Give a length above 0."
            )
