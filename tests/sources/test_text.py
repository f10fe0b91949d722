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
