"""Echo loops of a mitral valve that opens backwards on some beats, with their reports."""

from pathlib import Path

import numpy as np

from dugong_core.demo.case import GeneratedRecording
from dugong_core.demo.valve.heart import make_rhythm
from dugong_core.demo.valve.scanner import Display, Exam, scan
from dugong_core.recordings import write_video

FRAME_RATE = 25

_OPENINGS = ["Normal left ventricular size and function.", "Ejection fraction {ejection}%."]
_LEAK = [
    "Flail anterior mitral leaflet with intermittent regurgitation.",
    "Mitral valve prolapse. Moderate regurgitation on some beats.",
    "Eccentric jet of mitral regurgitation.",
    "The anterior leaflet prolapses into the left atrium.",
]
_NO_LEAK = [
    "No mitral regurgitation.",
    "The mitral valve is structurally normal, without prolapse.",
    "No evidence of prolapse or regurgitation.",
]
_BESIDE_THE_POINT = ["Trace tricuspid regurgitation.", "Valves were not well seen."]


def write_case(folder: Path, number: int, seed: int) -> GeneratedRecording:
    """Write one loop. Each patient has two: one with colour Doppler, and one without."""
    patient, loop = divmod(number, 2)
    person = np.random.default_rng([seed, patient])
    affected = person.random() < 0.5 or patient == 0  # The first loop shown has something to find.
    heart_rate, size = person.uniform(55, 95), person.uniform(0.95, 1.05)
    report = _report(affected, person)

    rng = np.random.default_rng([seed, patient, loop + 1])
    times = np.arange(rng.integers(4 * FRAME_RATE, 6 * FRAME_RATE)) / FRAME_RATE
    rhythm = make_rhythm(times, heart_rate, rng.uniform(0.4, 0.8) * affected, rng)
    exam = Exam(
        gain=rng.uniform(-2, 3),
        noise=rng.uniform(0.4, 1.3),
        drift=rng.uniform(0.05, 0.4),
        size=size,
        colour=loop == 0,
        jet=rng.uniform(0.25, 1),
    )
    display = Display(rhythm.beats, times[-1], exam.colour)
    echoes = zip(scan(exam, rhythm, times, rng), times, strict=True)
    name = f"echo_{patient + 1:02}{'ab'[loop]}.mp4"
    frames = (display.draw(*echo, time) for echo, time in echoes)
    write_video(folder / name, frames, FRAME_RATE, crf=24, preset="superfast")
    details = {
        "patient": f"simulated {patient + 1:02}",
        "mode": "colour Doppler" if exam.colour else "grey scale",
        "report": report,
    }
    return GeneratedRecording(name, rhythm.leak > 0.2, details)


def _report(affected: bool, rng: np.random.Generator) -> str:
    """Write one report for both of a patient's loops.

    Some are missing, beside the point, or wrong.
    """
    opening = rng.choice(_OPENINGS).format(ejection=rng.integers(50, 68))
    right, wrong = (_LEAK, _NO_LEAK) if affected else (_NO_LEAK, _LEAK)
    findings = [right, wrong, _BESIDE_THE_POINT, []][rng.choice(4, p=[0.7, 0.08, 0.12, 0.1])]
    return f"{opening} {rng.choice(findings)}" if findings else ""
