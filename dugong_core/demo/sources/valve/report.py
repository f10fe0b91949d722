"""A recording source votes once for a whole loop. True means "somewhere in it".

Some patients have no report, a few reports are wrong, and this rule is taken in by
"tricuspid regurgitation". Can you mend that?
"""

from dugong_core import recording_source
from dugong_core.sources import text


@recording_source
def report_says(recording):
    """True for "moderate regurgitation", False for "no regurgitation", None where it is silent."""
    return text.mentions(recording.metadata["report"], "regurgitation", "prolapse", "flail")
