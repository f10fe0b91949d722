import pytest

from dugong_core.sources.text import mentions


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("B-lines in both bases", True),
        ("Confluent b lines", True),
        ("no B-lines", False),
        ("No evidence of effusion, consolidation, or B-lines.", False),
        ("No effusion. B-lines.", True),
        ("No effusion\nB-lines", True),
        ("There are no\nb-lines", False),
        ("No effusion but a few B-lines", True),
        ("No effusion, B-lines present", True),
        ("No effusion or B-lines seen", False),
        ("No effusion and there are B-lines", True),
        ("Non-specific B-lines", True),
        ("B-lines are not seen", False),
        ("B-lines absent", False),
        ("B-lines, absent sliding", True),
        ("Absent sliding with B-lines", True),
        ("B-lines: none", False),
        ("I don't see B-lines", False),
        ("No change in the B-lines", True),
        ("Cannot rule out B-lines", True),
        ("No B-lines on the left; B-lines on the right", True),
        ("A-lines only, rib lines", None),
        ("", None),
    ],
)
def test_mentions(report, expected):
    assert mentions(report, "B-line") is expected


DENIALS = """
B-lines and effusion are absent | B-lines, effusion and consolidation are all absent
B-lines not demonstrated | B-lines are not appreciated | B-lines not evident | Lack of B-lines
B-lines and effusion were not clearly identified | B-lines or effusion not seen
B-lines and effusion absent | B-lines in the left base are not seen | B-lines cannot be seen
B-lines could not be demonstrated | B-lines aren't visible | B-lines have completely resolved
B-lines are no longer seen | B-lines absent bilaterally | B-lines were ruled out
B-lines are absent and sliding is present | B-lines (absent) | B-line artefacts not seen
Zero B-lines | 0 B-lines | B-lines: 0 | B-lines = 0 | B-lines 0/8 zones | B-line count: 0
B-lines: zero | B-lines (0) | B-lines (-) | B-lines [−] | (-) B-lines | B-lines: - | B-lines -ve
B-lines: neg | B-lines negative | B-lines? No. | B-lines - none | B-lines: none seen
B-lines (left): no | B-lines: not seen | Effusion (+), B-lines (-) | Effusion: 2, B-lines: 0
No pleural effusion, focal consolidation, pneumothorax, pleural thickening, nodules, or B-lines
No pleural effusion, focal consolidation, pneumothorax, pleural thickening, nodules, B-lines
No effusion, small nodules or diffuse B-lines | No effusion, multiple B-lines, or consolidation
No large, confluent B-lines | No effusion, B-lines or consolidation seen
No effusion and no B-lines | The scan does not show effusion, consolidation or B-lines
Neither effusion nor B-lines | Negative for: effusion, B-lines
No evidence of:¶- effusion¶- B-lines | Nil B-lines | The lungs are clear of B-lines
The study failed to show B-lines | Unable to identify B-lines | Sliding present w/o B-lines
No findings consistent with B-lines | No artefacts (e.g. B-lines) | Effusion with no B-lines
Left lung: no B-lines | Interval resolution of B-lines | There are no longer any B-lines
No B-lines are seen in either lung | Absent B-lines
B-lines, consolidation, and effusion: none | B-lines were sought but not found | B-lines: absent (0)
The B-lines seen previously are no longer present | Zero effusions or B-lines | Number of B-lines: 0
No visible effusion, consolidation or B-lines | Bilateral B-lines and effusion are absent
B-lines absent sliding present | No evidence of multiple B-lines | No mass, effusion, B-lines
No effusion, pneumothorax, or B-lines are identified | None of the zones show B-lines
"""
AFFIRMATIONS = """
No effusion, multiple B-lines | No effusion, a few B-lines | No effusion, 3 B-lines
No effusion and numerous B-lines | No effusion, bilateral B-lines
No effusion, B-lines at the bases | No effusion or pneumothorax, B-lines present
No effusion is seen, B-lines | No effusion, only B-lines | No effusion - B-lines present
No effusion, left base: B-lines | No effusion, B-lines: 3
No effusion, scattered B-lines, consolidation | No effusion, B-lines ++ | Not intubated, B-lines
Effusion: no, B-lines: yes | Effusion (-), B-lines (+) | Effusion (-) B-lines (+)
Effusion: 0 B-lines: 4 | Effusion not seen, B-lines | Effusion ruled out, B-lines
Effusion: no¶b-lines | A patient without fever presents with B-lines
No pneumothorax given the B-lines | B-lines present, effusion absent
Multiple B-lines, effusion absent | B-lines and absent sliding
B-lines are seen and effusion is absent | There are B-lines and effusion is not seen
B-lines and no effusion | B-lines with lung sliding absent | B-lines, no effusion
B-lines without effusion | B-lines have not resolved | B-lines have partially resolved
Partial resolution of B-lines | B-lines cannot be excluded | B-lines not ruled out
No improvement in the B-lines | New B-lines, not seen previously
B-lines not present on the prior study | No more than 2 B-lines | B-lines: 10
B-lines: 0.5 per field | B-lines: 0-3 | 10 B-lines | B-lines - multiple | - B-lines
B-lines: no change | B-lines +/- effusion | B-lines present¶effusion absent
Findings:¶- no effusion¶- B-lines | No effusion while B-lines persist
Without effusion, showing B-lines | No effusion, new B-lines | No effusion, right-sided B-lines
B-lines bilaterally, effusion and consolidation not seen | Day 0 B-lines | No A-lines, B-lines only
Effusion absent B-lines present | No effusion, B-lines are numerous | No effusion (B-lines present)
Effusion: no B-lines: multiple | No effusion multiple B-lines | B-lines, effusion: none
B-lines 3, effusion 0 | Multiple B-lines, effusion and consolidation are absent
"""


@pytest.mark.parametrize(
    ("reports", "expected"), [(DENIALS, False), (AFFIRMATIONS, True)], ids=["no", "yes"]
)
def test_clinicians_phrasings(reports, expected):
    rows = reports.strip().splitlines()
    each = [report.replace("¶", "\n") for row in rows for report in row.split(" | ")]
    assert [report for report in each if mentions(report, "B-line") is not expected] == []


@pytest.mark.parametrize(
    "pair",
    [
        ("consolidation", "consolidations"),
        ("opacity", "opacities"),
        ("mass", "masses"),
        ("metastasis", "metastases"),
        ("thrombus", "thrombi"),
        ("bulla", "bullae"),
        ("pneumothorax", "pneumothoraces"),
        ("diverticulum", "diverticula"),
        ("area of collapse", "Areas of collapse"),
    ],
)
def test_either_number_finds_both(pair):
    assert all(mentions(f"There: {written}.", typed) for typed in pair for written in pair)


def test_an_abbreviation_is_no_plural():
    assert mentions("A murmur, rates of 80", "AS", "rat") is None


def test_phrases_are_plain_text_and_may_come_as_a_list():
    assert mentions("grade 2+ (severe)", ["mild", "2+ (severe)"]) is True
    assert mentions("grade 22", "2+") is None
    assert mentions(3, "3") is True


def test_finding_phrases_in_a_note(bench, file_recording):
    note = file_recording("note.txt", "Denies chest pain. Heart failure, with chest pains.")
    found = "[(w.text, yes) for w, yes in text.find(recording, 'chest pain', 'heart fail*')]"
    assert bench.evaluate(found, note) == str(
        [("chest pain", False), ("Heart failure", True), ("chest pains", True)]
    )
    assert bench.evaluate("recording[1].text, '|', recording[1].around(frames=3).text", note) == (
        "chest | Denies chest pain"
    )
