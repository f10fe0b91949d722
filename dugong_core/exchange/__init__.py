"""Labels in from other tools, and out to them. The writers load when they are first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dugong_core.exchange.exports.options import ExportOptions

if TYPE_CHECKING:
    from dugong_core.exchange.exports.writing import write_labels, write_predictions

__all__ = ["ExportOptions", "write_labels", "write_predictions"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.exports.writing"), name)
