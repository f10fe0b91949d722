"""Labels in from other tools, and out to them."""

from dugong_core.exchange.exports import ExportOptions

__all__ = ["ExportOptions"]
