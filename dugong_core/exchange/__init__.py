"""Labels in from other tools, and out to them."""

from dugong_core.exchange.exports.options import ExportOptions

__all__ = ["ExportOptions"]
