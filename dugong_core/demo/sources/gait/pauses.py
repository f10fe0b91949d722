"""Spans of your own: the pauses between bouts of walking."""

from freeze_index import swing

from dugong_core import span_source
from dugong_core.sources import spans


@span_source
def restless_pause(recording):
    """Striding has stopped, but the leg has not come to rest. Turns fool it."""
    for pause in spans.at_least(spans.where(recording, swing(recording) < 600), 2):
        yield pause, (swing(pause) > 200).mean() > 0.6
