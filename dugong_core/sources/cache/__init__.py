"""Storing votes and signals, and knowing which of them are still right."""
