"""The project's recordings: adding them, their companion files and metadata, and keeping track."""

from dugong_core.project.catalog.catalog import Catalog
from dugong_core.project.catalog.report import AddReport

__all__ = ["AddReport", "Catalog"]
