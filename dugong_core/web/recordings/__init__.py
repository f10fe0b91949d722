"""The parts of the Recordings screen."""
