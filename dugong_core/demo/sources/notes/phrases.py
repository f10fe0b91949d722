"""Sources that go by the words around a disorder's name, or by the whole note."""

from words import EVERYDAY

from dugong_core import recording_source, span_source
from dugong_core.sources import spans, text

LEAD_INS = ["history of", "admitted with", "diagnosed with", "evidence of", "suspect"]


def phrases(recording):
    """Runs of words between everyday ones."""
    return spans.where(recording, [word.text.lower() not in EVERYDAY for word in recording])


@span_source(claim="most")
def after_lead_in(recording):
    """What follows "history of" is usually a disorder, and sometimes "smoking"."""
    starts = {lead_in.stop for lead_in, _ in text.find(recording, *LEAD_INS)}
    for phrase in phrases(recording):
        for start in starts.intersection(range(phrase.start, phrase.stop)):
            yield (start, phrase.stop), True


@span_source(claim="most")
def ends_like_a_disorder(recording):
    for phrase in phrases(recording):
        if text.mentions(phrase.text, "disease", "syndrome", "failure", "infection", "diabetes"):
            yield phrase, True


@recording_source
def kind_of_visit(recording):
    return recording.metadata["visit"] != "routine check"
