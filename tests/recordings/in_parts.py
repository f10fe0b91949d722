from dugong_core.recordings import long_arrays
from dugong_core.tables import parts, reading


def read_in_parts(monkeypatch, numbers=14, block=500):
    """Have even the shortest trace read as a long one is, in this process."""
    monkeypatch.setattr(long_arrays, "LONG_BYTES", 0)
    monkeypatch.setattr(long_arrays, "PIECE_NUMBERS", numbers)
    monkeypatch.setattr(long_arrays, "_KEPT_BYTES", 0)
    monkeypatch.setattr(parts, "WHOLE_BYTES", 0)
    monkeypatch.setattr(reading, "PART_BYTES", block)
    monkeypatch.setattr(reading, "PARQUET_CELLS", block // 8)
