"""Short clinical notes. The finding is each word of a disorder's name, even one that is denied."""

from pathlib import Path

import numpy as np

from dugong_core.demo.case import GeneratedRecording
from dugong_core.files import write_text
from dugong_core.recordings import probe_file, read_note

_WORDS = {
    "disorder": "asthma, pneumonia, gout, migraine, anaemia, hypertension, type 2 diabetes, "
    "atrial fibrillation, heart failure, chronic kidney disease, aortic stenosis, cellulitis, "
    "rheumatoid arthritis, acute pancreatitis, deep vein thrombosis, peripheral neuropathy, "
    "osteoporosis, COPD, epilepsy, urinary tract infection, irritable bowel syndrome, glaucoma, "
    "dilated cardiomyopathy, pulmonary embolism, depression, stroke, GORD, shingles",
    "drug": "metformin, ramipril, apixaban, salbutamol, amoxicillin, bisoprolol, prednisolone",
    "test": "ECG, MRI, chest film, kidney ultrasound, blood count, heart tracing, urine culture",
    "habit": "smoking, heavy lifting, foreign travel, shift work",
}
_SENTENCES = [
    "History of {disorder} and {disorder}.",
    "Admitted with {disorder}.",
    "Takes {drug} for {disorder}.",
    "The {test} showed no evidence of {disorder}.",
    "Diagnosed with {disorder} last spring.",
    "Her mother had {disorder}.",
    "We suspect {disorder}, and have asked for a repeat {test}.",
    "History of {habit}.",
    "The diagnosis and prognosis were discussed.",
]
_ROUTINE = [
    "The {test} was normal.",
    "Continue {drug} at the same dose.",
    "Advice was given on {habit}.",
    "Heart sounds normal, chest clear.",
    "Seen with her daughter.",
    "Review in six weeks with a repeat {test}.",
    "The leaflet on infection control was provided.",
]


def write_case(folder: Path, number: int, seed: int) -> GeneratedRecording:
    """Write one note. About one in five is a routine visit that names no disorder."""
    rng = np.random.default_rng([seed, number])
    routine = rng.random() < 0.2
    text = "Generated note, of no real patient.\n"
    named: set[int] = set()
    for sentence in rng.choice(_ROUTINE + _SENTENCES * (not routine), rng.integers(5, 8), False):
        for place, part in enumerate(sentence.replace("}", "{").split("{")):
            words = rng.choice(_WORDS[part].split(", ")) if place % 2 else part
            if part == "disorder":
                named.update(range(len(text), len(text) + len(words)))
            text += words
        text += " "
    path = folder / f"note_{number + 1:02}.txt"
    write_text(path, text.rstrip() + "\n")
    [recording] = probe_file(path)
    truth = np.array([token.start in named for token in read_note(recording).tokens])
    visit = "routine check" if routine != (rng.random() < 0.1) else "new problem"
    return GeneratedRecording(
        path.name, truth, {"patient": f"simulated {number // 2 + 1:02}", "visit": visit}
    )
