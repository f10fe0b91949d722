"""These tests run their sources on the engine's bench."""

from tests.engine.conftest import bench, clips, file_recording

__all__ = ["bench", "clips", "file_recording"]
