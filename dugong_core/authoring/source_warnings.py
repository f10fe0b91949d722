"""Plain warnings about the sources."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Votes, vote_counts
from dugong_core.recordings import Recording
from dugong_core.sources.rules.column_rule import columns_of

SITE_COLUMN = re.compile(
    "site|cent(re|er)|hospital|institution|origin|scanner|manufacturer|vendor|model|device|"
    "machine|station|probe|transducer|camera",
    re.IGNORECASE,
)
FEWEST_PATIENTS = 3
LEAST_GAP = 0.2
FALSE_ALARM_CHANCE = 0.02


class Caution(NamedTuple):
    """A caution is a sentence about some sources.

    `kind` is also that of the label model's notices.
    """

    kind: str
    sources: tuple[str, ...]
    message: str


def never_varying(votes: Votes, classes: Sequence[str]) -> Iterator[Caution]:
    """Warn of sources that never vote, or always vote the same.

    Voting only yes, now and then, is fine.
    """
    for name, row, present in zip(votes.names, votes.on_frames().T, votes.present.T, strict=True):
        seen = row[np.repeat(present, votes.lengths)]
        if not (seen != ABSTAIN).any():
            reason = "Check its thresholds or words" if len(seen) else "No recording has its input"
            yield Caution("never_votes", (name,), f"“{name}” never votes. {reason}.")
        elif seen.min() == seen.max() and present.sum() > 1:
            yield Caution(
                "always_the_same",
                (name,),
                f"“{name}” always votes “{classes[seen[0]]}”, which tells the frames apart no "
                "better than silence. Check its thresholds.",
            )


def by_site(votes: Votes, recordings: Sequence[Recording]) -> Iterator[Caution]:
    """Warn of sources that err or abstain much more at one site, or on one scanner.

    Sites differ in their patients too, so like is compared with like: frames on which the other
    sources see the finding, and frames on which they do not. Each patient counts once.
    """
    sites = list(_sites(recordings))
    if not sites:
        return
    patient = np.unique([each.group for each in recordings], return_inverse=True)[1]
    chance = FALSE_ALARM_CHANCE / (3 * len(sites) * len(votes.names))
    counts = vote_counts(votes)
    for name, row, present in zip(votes.names, votes.on_frames().T, votes.present.T, strict=True):
        found = []
        for behaviour, shares in _behaviours(votes, counts, row).items():
            for column, value, here, elsewhere in sites:
                known = present & np.isfinite(shares)
                groups = [_by_patient(shares, patient, known & at) for at in (here, elsewhere)]
                if _is_higher(groups[0], groups[1], chance):
                    found.append((groups[0].mean(), groups[1].mean(), behaviour, column, value))
        if found:
            there, otherwise, behaviour, column, value = max(found, key=lambda f: f[0] - f[1])
            yield Caution(
                "differs_by_site",
                (name,),
                f"“{name}” behaves differently where {column} is “{value}”. There it "
                f"{behaviour.format(there)}; elsewhere, {otherwise:.0%}.",
            )


def _sites(recordings: Sequence[Recording]) -> Iterator[tuple[str, object, NDArray, NDArray]]:
    """Yield each site's column and value, and masks of its recordings and of the other sites'."""
    for column in filter(SITE_COLUMN.search, columns_of(recordings)):
        members = defaultdict(list)
        for index, recording in enumerate(recordings):
            members[recording.metadata.get(column)].append(index)
        named = np.array([column in each.metadata for each in recordings])
        for value, indices in members.items():
            if value is not None and FEWEST_PATIENTS <= len(indices) < named.sum():
                here = np.isin(np.arange(len(recordings)), indices)
                yield column, value, here, named & ~here


def _behaviours(votes: Votes, counts: NDArray, row: NDArray) -> dict[str, NDArray[np.float64]]:
    """Return shares of each recording's frames on which the other sources concur; NaN without any.
    """

    def share(mask: NDArray, among: NDArray) -> NDArray[np.float64]:
        part, whole = (np.add.reduceat(m, starts, dtype=np.int64) for m in (mask & among, among))
        return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)

    starts, fewest = votes.offsets[:-1], min(len(votes.names) - 1, 2)
    yes, no = sum(counts.T[1:]) - (row > 0), counts[:, 0] - (row == 0)
    finding, clear = (yes >= fewest) & (yes > 2 * no), (no >= fewest) & (no > 2 * yes)
    return {
        "abstains on {:.0%} of the frames that the others clear": share(row == ABSTAIN, clear),
        "votes yes on {:.0%} of the frames that the others clear": share(row > 0, clear),
        "misses {:.0%} of the finding that the others see": share(row <= 0, finding),
    }


def _by_patient(shares: NDArray, patient: NDArray, chosen: NDArray) -> NDArray[np.float64]:
    sizes = np.bincount(patient[chosen])
    return np.bincount(patient[chosen], shares[chosen])[sizes > 0] / sizes[sizes > 0]


def _is_higher(here: NDArray, elsewhere: NDArray, chance: float) -> bool:
    if min(len(here), len(elsewhere)) < FEWEST_PATIENTS:
        return False
    if here.mean() - elsewhere.mean() < LEAST_GAP:
        return False
    from scipy.stats import mannwhitneyu

    return bool(mannwhitneyu(here, elsewhere, alternative="greater").pvalue < chance)
