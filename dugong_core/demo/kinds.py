"""The demos on offer. Light enough to import for a menu or for `--help`."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Demo:
    """A kind of demo. Its generator and its folder of sources have the kind's name."""

    title: str
    description: str
    classes: tuple[str, str]
    recordings: int
    prior: Mapping[str, float] = field(default_factory=dict)


DEMOS = {
    "valve": Demo(
        "Leaking heart valve",
        "Generated echo loops. In some patients, on some beats, the mitral valve swings open "
        "backwards and leaks.",
        ("normal", "leak"),
        36,
    ),
    "gait": Demo(
        "Freezing of gait",
        "Generated ankle-sensor traces of people who walk, stand, turn and sometimes freeze.",
        ("no freeze", "freeze"),
        24,
    ),
    "shots": Demo(
        "Shot cuts",
        "Generated film with cuts to find, among pans, flashes and things that pass the lens.",
        ("same shot", "cut"),
        36,
        {"prevalence": 0.02, "episode_frames": 1},  # A cut every two seconds, of one frame.
    ),
    "interview": Demo(
        "Interviews, with captions",
        "Generated news programmes with captions. Find the interviews with the health minister.",
        ("other", "interview"),
        20,
    ),
    "notes": Demo(
        "Disorders in clinical notes",
        "Generated notes, in which to mark the words that name a disorder.",
        ("other", "disorder"),
        80,
    ),
}
