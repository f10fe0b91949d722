"""The rules that a project's recordings allow, each as the builder first shows it."""

import math
from collections.abc import Sequence

from dugong_core.recordings import Recording
from dugong_core.sources import signals
from dugong_core.sources.rules.column_rule import ColumnRule, cells_of, columns_of, shared_values
from dugong_core.sources.rules.measure import Measure
from dugong_core.sources.rules.saving import Rule
from dugong_core.sources.rules.signal_rule import SignalRule
from dugong_core.sources.rules.word_rule import WordRule


def first_finding(classes: Sequence[str]) -> str:
    """Return the finding that a new rule names, which is none unless there are several."""
    return classes[1] if len(classes) > 2 else ""


def first_rules(recordings: Sequence[Recording], finding: str) -> dict[str, Rule]:
    """Return a first rule of each kind, by the words that offer it."""
    rules: dict[str, Rule] = {}
    if measures := built_in_measures(recordings):
        pictures = "region" in signals.BUILT_IN[measures[0].signal].options
        label = "From a region of the picture" if pictures else "From a sensor's signal"
        rules[label] = SignalRule("my_rule", measures[0], finding=finding)
    if texts := text_places(recordings):
        words = WordRule("my_words", column=texts[0], finding=finding, denial_votes_no=not finding)
        rules["From words in a text"] = words
    if columns := columns_of(recordings):
        coded = min(columns, key=lambda c: len(shared_values(recordings, c)[1:]) or math.inf)
        rules["From a column of the table"] = ColumnRule("my_column", coded, finding)
    return rules


def built_in_measures(recordings: Sequence[Recording]) -> list[Measure]:
    """Return the built-in signals that some recording has the input for."""
    kinds = {each.kind for each in recordings}
    kinds |= {"sensor" for each in recordings if each.side_sensor}
    return [Measure(name) for name, each in signals.BUILT_IN.items() if each.kind in kinds]


def text_places(recordings: Sequence[Recording]) -> list[str]:
    """Return where words can be looked for: "" for notes and transcripts, then the wordiest
    columns.
    """
    spaces = {
        column: sum(cell.count(" ") for cell in set(cells))
        for column in columns_of(recordings)
        if (cells := [cell for cell in cells_of(recordings, column) if isinstance(cell, str)])
    }
    own = [""] * any(each.kind == "note" or each.transcript for each in recordings)
    return own + sorted(spaces, key=lambda column: -spaces[column])
