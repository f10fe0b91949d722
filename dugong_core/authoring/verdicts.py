"""One plain verdict on each source: whether to keep it, and what to do about it."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring import what_if
from dugong_core.authoring.source_report import FEWEST_REVIEWED, SourceReport
from dugong_core.data import ABSTAIN, Dataset
from dugong_core.label_model.report import SourceEstimate
from dugong_core.wording import count

Tone = Literal["good", "fair", "poor", "unknown"]

GOOD, ROUGH = 0.55, 0.2
"""A separation is 0 for a coin, and 1 for a source that is always right."""

_TELLING_YES = 4  # Times as often on the finding as elsewhere.
_FAULTS = {
    "never_votes": "Never votes",
    "always_the_same": "Always votes the same",
    "looks_inverted": "Looks the wrong way round",
}
_FLAWS = {
    "near_copy": "repeats another source",
    "differs_by_site": "differs between sites",
    "denies_others": "votes against other findings",
}
KINDS = {*_FAULTS, *_FLAWS, "too_few_sources"}
"""The verdicts tell the cautions of these kinds."""


class Verdict(NamedTuple):
    tone: Tone
    headline: str
    detail: str = ""


def verdicts(report: SourceReport) -> dict[str, Verdict]:
    """Judge each source by the dev labels where there are enough, and else by the other sources."""
    reviewed, found = report.dataset.dev().labelled(), {}
    for name, figures in report.figures.items():
        cautions = {each.kind: each.message for each in report.cautions if name in each.sources}
        if fault := next((kind for kind in _FAULTS if kind in cautions), None):
            found[name] = Verdict("poor", _FAULTS[fault], cautions[fault])
            continue
        verdict = _by_labels(reviewed, name) or _by_agreement(figures.estimate)
        flaws = [kind for kind in _FLAWS if kind in cautions]
        if flaws and verdict.tone != "poor":
            verdict = Verdict(
                "fair" if verdict.tone == "good" else verdict.tone,
                f"{verdict.headline}, but {_FLAWS[flaws[0]]}",
                " ".join([verdict.detail, *map(cautions.__getitem__, flaws)]),
            )
        found[name] = verdict
    return found


def _by_labels(reviewed: Dataset, name: str) -> Verdict | None:
    if not reviewed.recordings:
        return None
    lean, truth, patients, by_frame = _cases(reviewed, name)
    if np.bincount(truth, minlength=2).min() < FEWEST_REVIEWED:
        return None
    basis = f"By your labels on {count(len(set(patients.tolist())), 'patient')}"
    found, alarms = (float((lean[part] > 0).mean()) for part in (truth, ~truth))
    strength = separation(lean, truth)
    if strength >= GOOD:
        return Verdict("good", "Good", f"{basis}, it tells the finding apart well.")
    if by_frame and found > max(_TELLING_YES * alarms, 0.02):
        detail = f"{basis}, it misses much of the finding, but its yes is good evidence."
        return Verdict("fair", "Useful", detail)
    if strength >= ROUGH:
        errs = "raises many false alarms" if alarms > 1 - found else "is often wrong"
        return Verdict("fair", "Rough", f"{basis}, it {errs}, but seems better than chance.")
    advice = "Change it, or switch it off."
    return Verdict("poor", "Little help", f"{basis}, it is hardly better than chance. {advice}")


def _by_agreement(estimate: SourceEstimate) -> Verdict:
    advice = "Label a few recordings on the Review screen"
    if estimate.assumed:
        detail = f"{advice}, or add sources that look at something else."
        return Verdict("unknown", "Not checked yet", detail)
    found, alarms = estimate.sensitivity, 1 - estimate.specificity
    if found - alarms >= ROUGH or found > _TELLING_YES * alarms:
        detail = f"They may all share a mistake. {advice} to be sure."
        return Verdict("fair", "Agrees with the others", detail)
    detail = f"It may be weak, or see what they miss. {advice} to tell."
    return Verdict("unknown", "Its yes is seldom backed by the others", detail)


def _cases(reviewed: Dataset, name: str) -> tuple[NDArray, NDArray[np.bool_], NDArray, bool]:
    """Return how far each case's votes lean to yes, its truth and patient, and if they are frames.

    A source is judged on the findings that it votes for. The cases are recordings where the
    labels or the votes are about whole recordings, so that like is compared with like.
    """
    votes, layout, expert = reviewed.votes, reviewed.layout, what_if.dev_labels(reviewed)
    index = votes.index(name)
    row = votes.on_frames()[:, index]
    sought = np.unique(row[row > 0]) if row.max() > 0 else np.arange(1, votes.classes)
    if reviewed.question.ordered:
        sought = np.arange(sought[0], votes.classes)
    lean = np.where(row == 0, -1.0, row > 0)
    if name in votes.graded_names:
        graded = votes.graded_on_frames(name)
        lean = 2 * graded[:, sought].sum(axis=1, dtype=float) - graded.sum(axis=1)
    start, stop, _ = votes.spans(name)
    is_whole = name not in votes.frame_names and np.isin([start, stop], layout.offsets).all()
    by_frame = np.isin(expert.frames, sought).any() and not (is_whole or reviewed.question.whole)
    patients, present = layout.patients, votes.present[:, index]
    if by_frame:
        truth, patients, present = expert.frames, *map(layout.per_frame, (patients, present))
    else:
        truth, lean = expert.recordings, layout.per_recording(lean, np.add) / layout.lengths
    known = present & (truth != ABSTAIN)
    return lean[known], np.isin(truth[known], sought), patients[known], bool(by_frame)


def separation(lean: NDArray, truth: NDArray[np.bool_]) -> float:
    """Return how much more often a finding leans further to yes than another case, than less far.

    >>> separation(np.array([1, 0, 0, 0]), np.array([1, 1, 0, 0], bool))
    0.5
    """
    others = np.sort(lean[~truth])
    below, up_to = (np.searchsorted(others, lean[truth], side) for side in ("left", "right"))
    return float((below + up_to).mean() / len(others) - 1)
