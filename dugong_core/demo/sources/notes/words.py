"""In a note, a frame is a word or a punctuation mark."""

from dugong_core import frame_source, span_source
from dugong_core.sources import text

KNOWN = ["asthma", "pneumonia", "hypertension", "heart failure", "atrial fibrillation", "stroke"]
EVERYDAY = {"the", "a", "and", "of", "with", "for", "was", "were", "had", "her", "no", ".", ","}


@frame_source
def medical_ending(frame):
    """Finds "cellulitis" and "neuropathy", and "diagnosis" too."""
    return True if frame.text.lower().endswith(("itis", "osis", "emia", "pathy", "oma")) else None


@frame_source
def abbreviation(frame):
    """Finds "COPD", and "ECG" too."""
    return True if len(frame.text) > 2 and frame.text.isupper() else None


@frame_source
def everyday_word(frame):
    return False if frame.text.lower() in EVERYDAY else None


@span_source(claim="most")
def known_disorder(recording):
    """A short list is precise, and misses most. A disorder counts even where it is denied."""
    for mention, _ in text.find(recording, *KNOWN):
        yield mention, True
