"""The arithmetic behind the built-in signals."""
