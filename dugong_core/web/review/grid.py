"""The calls of the grid, in which a page of clips or episodes is labelled at once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from dugong_core.data.expert import UNREVIEWED
from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.project.editing import Author, Sight
from dugong_core.project.grid import Tile
from dugong_core.project.readers import FIRST_READER
from dugong_core.recordings import read_note
from dugong_core.web import timeline
from dugong_core.web.review import queues
from dugong_core.web.routes import excerpt_url

MOST_TILES = 24
LONGEST_SECONDS = 120
MOST_TOKENS = 200
SECONDS_AROUND = 1.0
TOKENS_AROUND = 8
MOST_CHANNELS = 3
POINTS_A_CURVE = 150
_WITHOUT_MODEL = ("assignment", "all", "random", "disagreements")
_OF_LABELLED = ("disagreement", "disagreements", "end_model")


def page(
    project: Project,
    queue: Any,
    size: int,
    passed: Sequence[str] = (),
    episodes: bool = False,
    recordings: Sequence[str] | None = None,
    sight: Sight = "model",
    reader: int = FIRST_READER,
) -> dict[str, Any]:
    """Return the first tiles of a queue, or of these `recordings`, that have not been `passed`.

    What the reader has finished is left out, unless they asked for just those recordings.
    """
    if sight != "model" and (episodes or (recordings is None and queue not in _WITHOUT_MODEL)):
        raise DugongError("The model chooses these, and it is hidden. Untick Blind to see them.")
    size, grid = min(size, MOST_TILES), project.grid
    settles = queue == "disagreements" and recordings is None
    tiles = _entries(project, queue, recordings, len(passed) + size, reader)
    if not settles:
        tiles = grid.episodes(tiles, reader) if episodes else grid.clips(tiles)
    seen, too_long, chosen = set(passed), 0, []
    keeps_finished = recordings is not None or queue in _OF_LABELLED
    for tile in tiles:
        if _key(tile) in seen:
            continue
        seen.add(_key(tile))
        if not keeps_finished and grid.own_answer(tile, reader)[1]:
            continue
        if _is_too_long(tile):
            too_long += 1
            continue
        chosen.append(tile)
        if len(chosen) == size:
            break
    project.review.note_shown(reader, {tile.recording for tile in chosen}, sight)
    return {
        "tiles": [
            _shown(project, tile) | _answers(project, tile, sight, reader, settles)
            for tile in chosen
        ],
        "settles": settles,
        "too_long": too_long,
    }


def accept(
    project: Project,
    receipt: str,
    answers: Sequence[dict[str, Any]],
    settles: bool = False,
    sight: Sight = "model",
    reader: int = FIRST_READER,
) -> dict[str, int | None]:
    """Save a page's answers, unless this `receipt` has been seen before.

    What the reader has said of a tile since the page was made, as in another tab, stays.
    """
    labelled = []
    for each in answers:
        start, stop = each["span"]
        tile = Tile(project.recording(each["id"]), start, stop, each["origin"], each["episode"])
        # Other stretches of a recording may have been answered on the page before.
        stands_alone = (tile.is_whole or tile.is_episode) and not settles
        own = project.grid.own_answer(tile, reader)[0]
        if not stands_alone or own in (UNREVIEWED, each.get("own", UNREVIEWED)):
            labelled.append((tile, each["label"]))
    with project.review.once(receipt) as new:
        by = Author(reader, sight)
        return {"step": project.grid.accept(labelled, by, settles=settles) if new else None}


def take_back(
    project: Project, receipt: str, step: int | None, reader: int = FIRST_READER
) -> dict[str, Any]:
    with project.review.once(receipt) as new:
        if new:
            project.grid.take_back(step, reader)
    return {}


def _entries(
    project: Project, queue: Any, recordings: Sequence[str] | None, wanted: int, reader: int
) -> Iterator[Tile]:
    if recordings is None:
        entries = queues.queue(project, queue, True, reader, min(wanted, 3 * MOST_TILES))["entries"]
    else:
        entries = [{"id": each, "span": None, "origin": None} for each in recordings]
    for entry in entries:
        if entry.get("question", project.question_id) == project.question_id:
            recording = project.recording(entry["id"])
            start, stop = entry["span"] or (0, recording.frames)
            is_disputed_span = queue == "disagreements" and bool(entry["span"])
            yield Tile(recording, start, stop, entry["origin"] or "manual", is_disputed_span)


def _key(tile: Tile) -> str:
    return f"{tile.recording.id} {tile.start} {tile.stop}"


def _is_too_long(tile: Tile) -> bool:
    if tile.recording.kind == "note":
        return tile.stop - tile.start > MOST_TOKENS
    return tile.seconds > LONGEST_SECONDS


def _answers(
    project: Project, tile: Tile, sight: Sight, reader: int, settles: bool
) -> dict[str, Any]:
    """Return the answer that a tile starts with, and whose that is."""
    if settles:
        readers = project.readers.by_id if sight != "own" else {}
        said = {name: project.grid.own_answer(tile, at)[0] for at, name in readers.items()}
        return {"label": UNREVIEWED, "by": "", "said": list(said.items())}
    if (own := project.grid.own_answer(tile, reader)[0]) != UNREVIEWED:
        return {"label": own, "by": "you", "own": own}
    if sight == "model" and (proposed := project.grid.proposal(tile)) != UNREVIEWED:
        return {"label": proposed, "by": "model"}
    return {"label": 0, "by": ""}


def _shown(project: Project, tile: Tile) -> dict[str, Any]:
    """Return a `TileData` of assets/grid/tile.js, with a little before and after an episode."""
    recording, start, stop = tile[:3]
    first, last = _with_context(tile) if tile.is_episode else (start, stop)
    shown: dict[str, Any] = {
        "key": _key(tile),
        "id": recording.id,
        "name": recording.name,
        "where": "" if tile.is_whole else queues.place_in(recording, start),
        "span": [start, stop],
        "origin": tile.origin,
        "episode": tile.is_episode,
        "within": [(edge - first) / (last - first) for edge in (start, stop)],
    }
    if recording.kind == "video":
        video = excerpt_url(project, recording, first, last)
        return shown | {"video": video, "aspect": recording.width / recording.height}
    if recording.kind == "sensor":
        lanes = timeline.channel_lanes(recording, first, last, {}, POINTS_A_CURVE)["lanes"]
        return shown | {"lanes": [lane for lane in lanes if "curves" in lane][:MOST_CHANNELS]}
    text, tokens = read_note(recording)
    cuts = tokens[first].start, tokens[start].start, tokens[stop - 1].stop, tokens[last - 1].stop
    return shown | {"text": [text[begin:end] for begin, end in pairwise(cuts)]}


def _with_context(tile: Tile) -> tuple[int, int]:
    recording, start, stop = tile[:3]
    if recording.kind == "note":
        return max(start - TOKENS_AROUND, 0), min(stop + TOKENS_AROUND, recording.frames)
    begin, end = recording.seconds((start, stop))
    return recording.frame_at(begin - SECONDS_AROUND), recording.frame_at(end + SECONDS_AROUND) + 1


CALLS: dict[str, Callable[..., Any]] = {"page": page, "accept": accept, "take_back": take_back}
