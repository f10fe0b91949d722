"""Tables of scores as HTML, for the screen and the report. All text is escaped."""

from functools import partial
from html import escape

from dugong_core.evaluation.metrics import Estimate
from dugong_core.evaluation.summary import MEANINGS, Rows, interval, percent

TABLE_STYLE = """
table.scores { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
.scores th, .scores td { padding: .3rem .7rem; border-bottom: 1px solid #8884; text-align: right; }
.scores tr > :first-child, .scores .words { text-align: left; overflow-wrap: break-word; }
.scores small { display: block; opacity: .7; white-space: nowrap; font-size: .78em; }
.scores.compared tbody tr:first-child { font-weight: 600; background: #1a93a818; }
"""


def html_table(rows: Rows, *, compared: bool = False) -> str:
    """Write a table with each interval below its score. `compared` sets the first row apart."""
    columns = zip(*rows, strict=True)
    kinds = ["words" if any(map(_is_prose, column[1:])) else "" for column in columns]
    head = "".join(map(partial(_cell, "th"), kinds, rows[0]))
    body = "".join(f"<tr>{''.join(map(partial(_cell, 'td'), kinds, row))}</tr>" for row in rows[1:])
    kind = "scores compared" if compared else "scores"
    return f'<table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _is_prose(value: str | Estimate) -> bool:
    return isinstance(value, str) and value[:1].isalpha()


def _cell(tag: str, kind: str, value: str | Estimate) -> str:
    if isinstance(value, Estimate):
        return f"<td>{percent(value.value)}<small>{interval(value)}</small></td>"
    hint = f' title="{MEANINGS[value]}"' if tag == "th" and value in MEANINGS else ""
    return f'<{tag} class="{kind}"{hint}>{escape(value)}</{tag}>'
