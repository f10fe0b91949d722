"""One row of results and metadata a recording, to sort and filter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dugong_core.data import Dataset, Labels
from dugong_core.evaluation.queue import uncertainty

NAME = "Name"
PROBABILITY = "Probability of a finding"
EPISODES = "Episodes"
RESULT = "Result"
REVIEWED = "Reviewed"


def results(dataset: Dataset, labels: Labels) -> pd.DataFrame:
    """Return a row for each recording. The user's own columns follow Dugong's."""
    recordings, layout = dataset.recordings, dataset.layout
    start, _, label = layout.runs(labels.labels)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, layout.offsets[:-1], dtype=float) / layout.lengths

    episodes = np.bincount(layout.recording_of(start[label > 0]), minlength=len(recordings))
    waiting, touched = mean(dataset.unreviewed), dataset.is_labelled
    own = pd.DataFrame(
        {
            NAME: [each.name for each in recordings],
            PROBABILITY: labels.recording_probabilities,
            RESULT: np.where(labels.positive, "positive", "negative"),
            EPISODES: episodes,
            "Share of time": mean(labels.labels > 0),
            "Uncertainty": mean(uncertainty(labels.probabilities)),
            REVIEWED: np.select([waiting == 0, touched], ["fully", "partly"], "not yet"),
            "Length in seconds": [each.duration for each in recordings],
            "Patient": [each.patient or None for each in recordings],
        }
    ).dropna(axis=1, how="all")
    metadata = pd.DataFrame([dict(each.metadata) for each in recordings], index=own.index)
    return own.join(metadata.rename(columns={name: f"{name} (your table)" for name in own}))


def narrowed(
    table: pd.DataFrame,
    *,
    search: str = "",
    keep: Mapping[str, Sequence[Any]] | None = None,
    sort: str = NAME,
    descending: bool = False,
) -> pd.DataFrame:
    """Return the rows that hold `search` in some text, and pass `keep`, sorted.

    `keep` gives a column of numbers its lowest and highest, and any other its values as text.
    """
    texts = table.select_dtypes(exclude="number").astype("string")
    if search := search.strip():
        holds = texts.apply(lambda column: column.str.contains(search, case=False, regex=False))
        table = table[holds.fillna(False).any(axis=1)]
    for name, wanted in (keep or {}).items():
        kept = texts[name].isin(wanted) if name in texts else table[name].between(*wanted)
        table = table[kept.loc[table.index]]
    order = texts[sort].str.casefold() if sort in texts else table[sort]
    return table.loc[
        order.loc[table.index].sort_values(ascending=not descending, kind="stable").index
    ]
