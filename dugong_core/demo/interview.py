"""News programmes with captions. The finding is an interview with one guest, the minister."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dugong_core.demo.case import GeneratedRecording
from dugong_core.demo.scenery import Image, film, mark_as_generated, paint_landscape
from dugong_core.files import write_text
from dugong_core.recordings import write_video

FRAME_RATE = 8
CUE_FRAMES = 3 * FRAME_RATE
WIDTH, HEIGHT = 320, 180

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class _Person:
    hair: Colour
    skin: Colour
    jacket: Colour


_HOST = _Person((50, 35, 25), (200, 150, 115), (150, 40, 50))
_MINISTER = _Person((235, 235, 235), (225, 180, 150), (30, 120, 70))
_GUESTS = [
    _Person((225, 225, 220), (150, 105, 75), (60, 60, 70)),
    _Person((25, 20, 20), (120, 80, 55), (40, 125, 85)),
    _Person((170, 110, 50), (230, 190, 160), (190, 150, 60)),
]
_SMALL_TALK = ["Well, that is a fair question.", "Let me be clear.", "But what will it cost?"]
_LINES = {
    "desk": ["Good evening.", "The minister is under pressure tonight.", "Now, the weather."],
    "speech": ["The minister spoke to supporters.", "We will build forty clinics.", "(applause)"],
    "footage": ["The valley has had no rain.", "Villagers are waiting.", "(music)"],
    "guest": ["Thank you for joining us.", "I disagree with the minister.", *_SMALL_TALK],
    "minister": ["Minister, thank you for joining us.", "My department will act.", *_SMALL_TALK],
}


def write_case(folder: Path, number: int, seed: int) -> GeneratedRecording:
    """Write one programme of five items, and its captions beside it (most have them)."""
    rng = np.random.default_rng([seed, number])
    items = ["desk", *rng.choice(list(_LINES), 4, p=[0.15, 0.2, 0.2, 0.23, 0.22])]
    cues = rng.integers(2, 5, len(items))
    name = f"news_{number + 1:02}.mp4"
    frames = (
        mark_as_generated(picture)
        for item, count in zip(items, cues, strict=True)
        for picture in _item(item, count, rng)
    )
    write_video(folder / name, frames, FRAME_RATE, crf=24, preset="superfast")
    if rng.random() < 0.85:
        lines = [rng.choice(_LINES[item]) for item in np.repeat(items, cues)]
        write_text((folder / name).with_suffix(".srt"), _captions(lines, rng.uniform(0.2, 1.5)))
    truth = np.repeat(np.array(items) == "minister", cues * CUE_FRAMES)
    billed = rng.random() < (0.8 if truth.any() else 0.15)
    listing = "With the health minister." if billed else "The day's news."
    return GeneratedRecording(
        name, truth, {"patient": f"programme {number + 1:02}", "listing": listing}
    )


def _captions(lines: list[str], lag: float) -> str:
    """Return SubRip text that runs `lag` seconds late, as live captions do."""

    def clock(cue: float) -> str:
        minutes, seconds = divmod(cue * CUE_FRAMES / FRAME_RATE + lag, 60)
        return f"00:{minutes:02.0f}:{int(seconds):02},{int(seconds % 1 * 1000):03}"

    return "".join(
        f"{cue + 1}\n{clock(cue)} --> {clock(cue + 0.9)}\n{line}\n\n"
        for cue, line in enumerate(lines)
    )


def _item(item: str, cues: int, rng: np.random.Generator) -> Iterator[Image]:
    """Yield a news item's pictures. An interview cuts between the guest, the host, and both."""
    guest = _GUESTS[rng.integers(len(_GUESTS))] if item == "guest" else _MINISTER
    outdoors = item in ("speech", "footage")
    scene = paint_landscape(2 * WIDTH, 240, rng) if outdoors else _studio(rng)
    light = rng.uniform(0.8, 1.1)
    views: dict[str, list[list[_Person]]] = {
        "desk": [[_HOST]],
        "speech": [[guest]],
        "footage": [[]],
    }
    choices = views.get(item, [[_HOST, guest], [_HOST, guest], [guest], [_HOST]])
    for cue in range(cues):
        people = choices[rng.integers(len(choices))]
        for frame in range(cue * CUE_FRAMES, (cue + 1) * CUE_FRAMES):
            picture = film(scene, np.array([240.0 + frame * outdoors, 120]), 1, (WIDTH, HEIGHT))
            for seat, person in enumerate(people):
                x = WIDTH * (seat + 0.5) / len(people) + 3 * np.sin(frame / 5 + seat)
                talking = seat == cue % len(people)
                _draw_person(picture, person, round(x), int(rng.integers(1, 5)) if talking else 1)
            if len(people) == 2:
                picture[:, WIDTH // 2 - 2 : WIDTH // 2 + 2] = 240
            picture[160:174, 12:-12] = (190, 30, 40)
            yield np.asarray(cv2.convertScaleAbs(picture, alpha=light), np.uint8)


def _studio(rng: np.random.Generator) -> Image:
    panels = rng.uniform(0.6, 1.2, (3, 16, 1)) * (35, 65, 140)
    return np.asarray(cv2.resize(panels, (2 * WIDTH, 240)), np.uint8)


def _draw_person(picture: Image, person: _Person, x: int, mouth: int) -> None:
    for (right, y), axes, colour in [
        ((0, 180), (58, 66), person.jacket),
        ((0, 114), (10, 16), person.skin),
        ((0, 66), (30, 32), person.hair),
        ((0, 80), (25, 30), person.skin),
        ((-9, 76), (2, 3), (40, 30, 30)),
        ((9, 76), (2, 3), (40, 30, 30)),
        ((0, 96), (7, mouth), (110, 45, 45)),
    ]:
        cv2.ellipse(picture, (x + right, y), axes, 0, 0, 360, colour, -1, cv2.LINE_AA)
