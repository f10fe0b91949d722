"""Reading the cells of the project's table as people write them."""

import math
import re
import unicodedata
from dataclasses import dataclass

_AMOUNT = re.compile(r"(<=?|>=?)? ?([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?) ?%?")
_SIGNS = {"−": "-", "≤": "<=", "≥": ">=", "=<": "<=", "=>": ">="}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Amount:
    """An amount is a number from `low` to `high`.

    A comparison is true only if it holds for all of them.
    """

    low: float
    high: float

    def __gt__(self, number: float) -> bool:
        return self.low > number

    def __ge__(self, number: float) -> bool:
        return self.low >= number

    def __lt__(self, number: float) -> bool:
        return self.high < number

    def __le__(self, number: float) -> bool:
        return self.high <= number

    def __float__(self) -> float:
        """Return the number, or the edge of a bound."""
        return self.low if math.isfinite(self.low) else self.high


def amount(cell: object) -> Amount:
    """Read a number, or a bound such as "<5". No comparison is true of any other text.

    >>> amount("<5") < 5, amount("<5") > 2, amount("<5") <= 2, amount("pending") < 5
    (True, False, False, False)
    """
    found = _AMOUNT.fullmatch(_tidied(cell))
    if not found:
        return Amount(math.nan, math.nan)
    sign, digits = found.groups()
    number = float(digits.replace(",", "" if _THOUSANDS.fullmatch(digits) else "."))
    return {
        None: Amount(number, number),
        "<": Amount(-math.inf, math.nextafter(number, -math.inf)),
        "<=": Amount(-math.inf, number),
        ">": Amount(math.nextafter(number, math.inf), math.inf),
        ">=": Amount(number, math.inf),
    }[sign]


def is_among(cell: object, *values: object) -> bool:
    """Say whether a cell is one of `values`, whatever its capitals and spacing.

    >>> is_among("Bacterial  Pneumonia", "bacterial pneumonia"), is_among(-99.0, "−99")
    (True, True)
    """
    return meaning(cell) in map(meaning, values)


def meaning(cell: object) -> Amount | str:
    """Return a value that is equal for two ways of writing the same thing."""
    number = amount(cell)
    # A long code loses digits as a float.
    return number if abs(float(number)) < 2**53 else _tidied(cell)


def _tidied(cell: object) -> str:
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split())
    return re.sub("|".join(_SIGNS), lambda sign: _SIGNS[sign[0]], text)
