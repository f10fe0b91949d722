from pathlib import Path

import pytest

from dugong_core.errors import DugongError
from dugong_core.recordings.name_patterns import NamePattern, suggest_pattern


def patients(pattern, names, root="/data/study"):
    found = NamePattern(pattern).match_all({name: Path(root, name) for name in names.split()})
    return [found[name].patient if name in found else None for name in names.split()]


@pytest.mark.parametrize(
    ("pattern", "names", "wanted"),
    [
        (
            "patient_{patient}_{view}",
            "patient_1_L1.mp4 x/PATIENT_2_R1_2.MOV test.mp4",
            ["1", "2", None],
        ),
        ("{patient}_*.mp4", "a_1.mp4 b_1.avi", ["a", None]),
        ("{patient}/{view}", "ann/a.mp4 bob/a.mp4 stray.mp4", ["ann", "bob", None]),
        ("{patient}\\*", "ann/a.mp4", ["ann"]),
        ("P{patient}", "P01/day1/a.mp4 P02/a.mp4 pilot/a.mp4", ["01", "02", None]),
        ("{patient}/p{patient}_*", "north/p1_a.mp4 south/p1_a.mp4", ["north-1", "south-1"]),
        ("({patient}) {view}".replace(" ", "+"), "(7)+a.nii.gz 7+a.nii.gz", ["7", None]),
    ],
)
def test_a_pattern_finds_patients_and_guesses_at_no_other_name(pattern, names, wanted):
    assert patients(pattern, names) == wanted


def test_the_folder_that_was_added_can_name_the_patient():
    assert patients("{patient}/*", "a.mp4", root="/data/p7") == ["p7"]


@pytest.mark.parametrize(
    "pattern", ["{view}", "{patient", "{patient}{view}", "{patient}_{}", "{patient}_{a}_{A}"]
)
def test_a_faulty_pattern_is_refused(pattern):
    with pytest.raises(DugongError, match="The pattern"):
        NamePattern(pattern)


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (
            "v/patient_1_L1.mp4 v/patient_1_R2_2.mp4 v/patient_12_L3.mp4 v/patient_12_R1.mp4",
            "patient_{patient}_{view}",
        ),
        ("S01R02.txt S02R01.txt S02R02.txt", "S{patient}R{number}"),
        ("s1_adl_10.mp4 s1_fall_13.mp4 s2_adl_23.mp4", "s{patient}_{kind}_{number}"),
        ("1042/left.avi 1042/right.avi 2011/left.avi", "{patient}/{view}"),
        (
            "sub-01/sub-01_run-1.nii sub-01/sub-01_run-2.nii sub-02/sub-02_run-1.nii",
            "sub-{patient}/sub-{patient}_run-{run}",
        ),
        ("adl-01-cam0.mp4 adl-02-cam0.mp4 fall-01-cam0.mp4", ""),
        ("clip1.mp4 clip2.mp4 clip3.mp4", ""),
        ("2024-01-02.mp4 2024-01-03.mp4 2024-02-03.mp4", ""),
        ("a.mp4", ""),
        ("", ""),
    ],
)
def test_a_pattern_is_suggested_only_where_names_seem_to_hold_patients(names, wanted):
    assert suggest_pattern(names.split()) == wanted
    if wanted:
        assert None not in patients(wanted, names)
