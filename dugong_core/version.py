"""Dugong's version, in a file that imports nothing, so that any other may read it."""

__version__ = "0.2.0"
