"""What the patient remembers of the whole walk. Some wrote nothing, and some misremember."""

from dugong_core import recording_source
from dugong_core.sources import text


@recording_source
def diary_says(recording):
    return text.mentions(recording.metadata["diary"], "froze", "freezing", "stuck")
