"""What a user should know about a fitted label model, in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dugong_core.data.prior import SETTING_TITLES
from dugong_core.label_model import report
from dugong_core.label_model.fitting import Fit

NoticeKind = Literal[
    "near_copy",
    "denies_others",
    "looks_inverted",
    "too_few_sources",
    "prior_disagrees",
    "approximate_inference",
]


@dataclass(frozen=True)
class Notice:
    """A notice is one plain sentence about these sources."""

    kind: NoticeKind
    sources: tuple[str, ...]
    message: str


def notices(fit: Fit, estimates: tuple[report.SourceEstimate, ...]) -> Iterator[Notice]:
    """Yield what the user should know about this fit."""
    for group in report.near_copies(fit):
        message = f"{_listed(group)} are near copies, so they count as about one."
        yield Notice("near_copy", group, message)
    for name in report.inverted_sources(fit):
        message = (
            f"{_listed((name,))} looks inverted: it disagrees with the others more than chance "
            "would. Its votes are read the other way round. Check its rule."
        )
        yield Notice("looks_inverted", (name,), message)
    yield from _assumed_accuracies(fit, {each.name for each in estimates if each.assumed})
    if names := report.denying_sources(fit):
        message = (
            f"Where other sources see another finding, {_listed(names)} voted for the "
            "background, which counts against them all. A rule for one finding should abstain: "
            "switch off its “no”, or return None in place of False."
        )
        yield Notice("denies_others", names, message)
    for disagreement in report.prior_disagreements(fit):
        yield Notice("prior_disagrees", (), _describe(disagreement, fit))
    if names := report.approximated_sources(fit):
        message = (
            f"{fit.moments.crowded[0]:,} spans of {_listed(names)} overlap so many others that the "
            "probabilities there are approximate. A longer step between windows makes them exact."
        )
        yield Notice("approximate_inference", names, message)


def _assumed_accuracies(fit: Fit, assumed: set[str]) -> Iterator[Notice]:
    names = fit.parameters.names
    if alone := tuple(name for name in report.uncheckable_sources(fit) if name in assumed):
        message = (
            f"It takes two other independent sources to check a source, so the accuracy of "
            f"{_listed(alone)} is assumed. Add expert labels, or sources that look elsewhere."
        )
        yield Notice("too_few_sources", alone, message)
    elif fit.constraints.agreements.voting.any() and assumed == set(names):
        message = (
            "The votes are too few or too alike to check any source, so every accuracy is assumed. "
            "Add recordings, or label some yourself, with and without the finding."
        )
        yield Notice("too_few_sources", names, message)


def _describe(disagreement: report.PriorDisagreement, fit: Fit) -> str:
    setting, label, rate = disagreement.setting, disagreement.label, fit.parameters.rate

    def shown(value: float) -> str:
        if setting == "episode_frames":
            return f"{value / rate:.3g} s" if rate else f"{value:.3g} frames"
        return f"{value:.1%}" if setting == "prevalence" else f"{value:.0%}"

    which = f" for class {label}" if label and fit.parameters.classes > 2 else ""
    return (
        f"“{SETTING_TITLES[setting]}”{which} is {shown(disagreement.stated)}, "
        f"but the votes suggest {shown(disagreement.suggested)}."
    )


def _listed(names: tuple[str, ...]) -> str:
    quoted = [f"“{name}”" for name in names]
    if len(quoted) > 6:
        quoted = [*quoted[:5], f"{len(quoted) - 5} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
