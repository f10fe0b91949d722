"""Sources without code: a rule is a frozen value that is saved as readable Python."""

from dugong_core.sources.rules.column_rule import ColumnRule
from dugong_core.sources.rules.measure import Measure
from dugong_core.sources.rules.saving import Rule, from_python, to_python
from dugong_core.sources.rules.signal_rule import SecondCondition, SignalRule
from dugong_core.sources.rules.table_rule import TableRule, VoteTable
from dugong_core.sources.rules.thresholds import Thresholds
from dugong_core.sources.rules.word_rule import WordRule

__all__ = [
    "ColumnRule",
    "Measure",
    "Rule",
    "SecondCondition",
    "SignalRule",
    "TableRule",
    "Thresholds",
    "VoteTable",
    "WordRule",
    "from_python",
    "to_python",
]
