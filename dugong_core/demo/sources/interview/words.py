"""Sources that read. A programme with no captions counts neither for nor against."""

from dugong_core import recording_source, span_source
from dugong_core.sources import text


@span_source
def captions_say(recording):
    """The captions run a second or so behind the picture, as live captions do."""
    for cue in recording.transcript:
        if cue.text.startswith("Minister,") or text.mentions(cue.text, "my department"):
            yield cue.span, True
        elif text.mentions(cue.text, "the minister", "weather", "music", "applause"):
            yield cue.span, False  # People speak of "the minister" when she is not there.


@recording_source
def listing_says(recording):
    return "minister" in recording.metadata["listing"]
