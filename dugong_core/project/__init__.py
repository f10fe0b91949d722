"""The project folder on disk, and `Project`, which ties the steps together."""

from dugong_core.project.project import Project
from dugong_core.project.settings import ProjectSettings

__all__ = ["Project", "ProjectSettings"]
