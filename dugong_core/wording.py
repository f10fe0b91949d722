"""Turns of phrase that screens, commands and reports share."""


def count(number: int, noun: str) -> str:
    """
    >>> count(1, "source"), count(1200, "frame")
    ('1 source', '1,200 frames')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
