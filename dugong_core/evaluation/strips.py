"""A picture of each recording's labels: a strip, or a tile where it has one answer throughout."""

from collections.abc import Callable, Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Question
from dugong_core.data.layout import runs
from dugong_core.evaluation.results import Results
from dugong_core.recordings.recording import duration_text
from dugong_core.wording import count

Address = Callable[[str], str]
STRIP_CELLS = 400
_EMPTY = "#8883"
_BACKGROUND = "#56a8dd"
_FINDINGS = ("#e8710a", "#009e73", "#cc79a7", "#d9c51e", "#7a68d1", "#a8324a", "#88803a")
"""These and `_BACKGROUND` are the colours of assets/timeline/lanes.js."""
STRIP_STYLE = """
.strips, .tiles, .strip-key { font-size: .8rem; line-height: 1.2; print-color-adjust: exact; }
.strips a, .tiles a { color: inherit; }
.strips { display: grid; grid-template-columns: fit-content(30%) 1fr auto; gap: 4px .8rem;
  align-items: center; font-variant-numeric: tabular-nums; }
.strip-name { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.strip-length { text-align: right; opacity: .75; }
.strip, .tile { position: relative; height: 16px; background: #8883; }
.strip i, .strip u, .tile u { position: absolute; bottom: 0; height: 100%; min-width: 2px; }
.strip u, .tile u { height: 3px; background: currentColor; }
.tiles { display: grid; grid-template-columns: repeat(auto-fill, minmax(11rem, 1fr));
  gap: .7rem 1rem; }
.tile { display: inline-block; width: 20px; height: 20px; margin: 2px 2px 0 0; }
.strip-key { margin-bottom: .7rem; }
.strip-key i { display: inline-block; width: 1.1rem; height: .7rem; margin-right: .3rem; }
.strip-key span { margin-right: 1.2rem; }
"""


def strip_rows(results: Results, places: NDArray[np.int64], *, by_share: bool) -> list[list[int]]:
    """Deal recordings into rows: one each, or a patient's together where they are drawn as tiles.

    `by_share` puts the most affected first.
    """
    layout, question, labels = (
        results.dataset.layout,
        results.dataset.question,
        results.labels.labels,
    )
    keys = layout.patients[places] if question.whole else places
    rows: dict[int, list[int]] = {}
    for key, at in zip(keys.tolist(), places.tolist(), strict=True):
        rows.setdefault(key, []).append(at)
    if not by_share:
        return list(rows.values())
    found = (labels if question.ordered else labels > 0).astype(np.int32)
    shares = (layout.per_recording(found) / layout.lengths).tolist()
    return sorted(rows.values(), key=lambda row: -sum(shares[at] for at in row) / len(row))


def draw_strips(
    results: Results, rows: Sequence[Sequence[int]], address: Address | None = None
) -> str:
    """Draw rows from `strip_rows`. Without an `address` for each name, nothing is named."""
    question = results.dataset.question
    colours = _colours(question)
    key = [
        f'<i style="background:{colour}"></i>{escape(name)}'
        for name, colour in zip(question.classes, colours, strict=True)
    ]
    key.append('<i style="background:currentColor;height:3px"></i>has expert labels')
    if question.whole:
        key.append("A tile is a recording, and a group of tiles a patient.")
        kind, drawn = "tiles", [_tiles(results, row, colours, address) for row in rows]
    else:
        key.append("A strip is a recording, from its start to its end.")
        kind, drawn = "strips", [_strip(results, at, colours, address) for (at,) in rows]
    legend = "".join(f"<span>{each}</span>" for each in key)
    return f'<div class="strip-key">{legend}</div><div class="{kind}">{"".join(drawn)}</div>'


def _strip(results: Results, at: int, colours: Sequence[str], address: Address | None) -> str:
    recording, frames = results.dataset.recordings[at], results.dataset.layout.frames_of([at])
    bars = [
        f'<i style="{place};background:{colours[label]}"></i>'
        for place, label in _bars(results.labels.labels[frames])
    ]
    bars += [f'<u style="{place}"></u>' for place, _ in _bars(results.expert_frames[frames] >= 0)]
    name = f"<a {_link(recording.name, address)}>{escape(recording.name)}</a>" if address else ""
    is_note = recording.kind == "note"
    length = count(recording.frames, "word") if is_note else duration_text(recording.duration)
    return (
        f'<div class="strip-name">{name}</div><div class="strip">{"".join(bars)}</div>'
        f'<div class="strip-length">{length}</div>'
    )


def _tiles(
    results: Results, row: Sequence[int], colours: Sequence[str], address: Address | None
) -> str:
    dataset, tiles = results.dataset, []
    for at in row:
        first = dataset.layout.offsets[at]
        link = _link(dataset.recordings[at].name, address) if address else ""
        line = '<u style="width:100%"></u>' if results.expert_frames[first] >= 0 else ""
        colour = colours[results.labels.labels[first]]
        tiles.append(f'<a class="tile" style="background:{colour}" {link}>{line}</a>')
    name = escape(dataset.recordings[row[0]].group) if address else ""
    return f'<div><div class="strip-name">{name}</div>{"".join(tiles)}</div>'


def _link(name: str, address: Address) -> str:
    return f'href="{escape(address(name))}" target="_blank" title="{escape(name)}"'


def _bars(labels: NDArray) -> list[tuple[str, int]]:
    """Place each run of findings. A cell shows its highest class, so no short episode is lost."""
    cells = min(len(labels), STRIP_CELLS)
    start, stop, label = runs(np.maximum.reduceat(labels, np.arange(cells) * len(labels) // cells))
    return [
        (f"left:{first / cells:.2%};width:{(last - first) / cells:.2%}", int(each))
        for first, last, each in zip(start, stop, label, strict=True)
        if each > 0
    ]


def _colours(question: Question) -> list[str]:
    """Give each class its colour in Review. On a strip, the background is left empty."""
    findings = (_FINDINGS[at % len(_FINDINGS)] for at in range(len(question.classes) - 1))
    return [_BACKGROUND if question.whole else _EMPTY, *findings]
