"""Scoring labels against expert labels, and choosing what to review next."""
