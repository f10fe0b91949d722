"""F1 and Brier scores of the label model and its peers, all with their default settings."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from benchmarks.label_model import peers
from benchmarks.label_model.cases import Case, variants
from benchmarks.label_model.imagined import imagined
from dugong_core.data import Prior
from dugong_core.evaluation.metrics import f1
from dugong_core.label_model import data_programming, majority_vote
from dugong_core.model import LabelModel

Table = tuple[str, list[str], list[list]]
_STRETCHES, _DRAWS = 200, 10
_CLEARLY = 2.0


def score(case: Case, probabilities: NDArray, where: NDArray | slice = slice(None)) -> float:
    """Return F1 in points: class 1's, or with more classes the mean over classes."""
    return 100 * f1(case.truth[where], probabilities[where].argmax(axis=1), case.votes.classes)


def brier(case: Case, probabilities: NDArray, where: NDArray | slice = slice(None)) -> float:
    """Return 100 times the Brier score, scaled so that two classes give the usual one."""
    errors = probabilities[where] - np.eye(case.votes.classes)[case.truth[where]]
    return 50 * float((errors**2).sum(axis=1).mean())


def dugong(case: Case, prior: Prior, expert: NDArray | None = None) -> NDArray[np.float64]:
    """Fit and predict."""
    return LabelModel(prior).fit(case.votes, expert).predict_proba(case.votes, expert)


def against_peers(title: str, cases: list[Case]) -> Iterator[Table]:
    """Every method gets the true class balance, but for Dugong with no prior."""
    results = [_all_methods(case) for case in cases]
    methods = list(results[0])
    for name, measure in (("F1", score), ("Brier score x 100", brier)):
        rows = [
            [case.name, *(np.nan if p is None else measure(case, p) for p in result.values())]
            for case, result in zip(cases, results, strict=True)
        ]
        yield f"{title}: {name}", ["case", *methods], _with_mean(rows)


def wrong_priors(cases: list[Case]) -> Table:
    """Give the prior's odds, or its episodes, at half and at twice the truth."""
    errors = {
        "odds / 2": (0.5, 1),
        "odds x 2": (2, 1),
        "episode / 2": (1, 0.5),
        "episode x 2": (1, 2),
    }
    rows = [
        [
            case.name,
            score(case, majority_vote(case.votes, case.prior())),
            *(score(case, dugong(case, case.prior(*error))) for error in errors.values()),
        ]
        for case in cases
    ]
    return "A wrong prior: F1", ["case", "majority", *errors], _with_mean(rows)


def with_expert_labels(cases: list[Case]) -> Table:
    """Let the truth on a tenth of the frames stand in for expert labels, and score the rest."""
    rows = []
    for case in cases:
        prior, figures = case.prior(), []
        before = dugong(case, prior)
        stretch = np.arange(case.votes.frames) * _STRETCHES // case.votes.frames
        for seed in range(_DRAWS):
            chosen = np.random.default_rng(seed).permutation(_STRETCHES)[: _STRETCHES // 10]
            rest = ~np.isin(stretch, chosen)
            after = dugong(case, prior, np.where(rest, -1, case.truth))
            figures.append([m(case, p, rest) for m in (score, brier) for p in (before, after)])
        rows.append([case.name, *np.mean(figures, axis=0), np.diff(figures)[:, 0].min()])
    heads = ["case", "F1 without", "F1 with", "Brier without", "Brier with", "worst change in F1"]
    return f"Expert labels on a tenth of the frames, {_DRAWS} draws", heads, _with_mean(rows)


def harder_forms(cases: list[Case]) -> Table:
    """Score variants of the real cases, and simulated votes on their truth, against majority."""
    gains = defaultdict(list)
    for case in cases:
        forms = [*variants(case), *(imagined(case) if case.votes.classes == 2 else ())]
        for kind, form in forms:
            prior = form.prior()
            shares = prior.shares(form.votes.classes)
            results = [
                majority_vote(form.votes, prior),
                *(peers.dawid_skene(form.votes, shares, abstains) for abstains in (False, True)),
                dugong(form, prior),
                dugong(form, Prior()),
            ]
            majority, *others = (score(form, result) for result in results)
            gains[kind].append(np.subtract(others, majority))
    rows = [
        [
            kind,
            str(len(each)),
            *(f"{g.mean():+.1f} ({np.sum(g < -_CLEARLY)})" for g in np.transpose(each)),
        ]
        for kind, each in gains.items()
    ]
    heads = ["kind", "cases", "Dawid–Skene", "the same, with abstentions", "Dugong", "no prior"]
    return f"F1 over majority vote (and cases over {_CLEARLY:g} points under it)", heads, rows


def _all_methods(case: Case) -> dict[str, NDArray | None]:
    votes, prior = case.votes, case.prior()
    matrix, shares = votes.on_frames().astype(np.int64), prior.shares(votes.classes)
    return {
        "majority": majority_vote(votes, prior),
        "Snorkel": peers.snorkel(matrix, shares),
        "FlyingSquid": peers.flyingsquid(matrix, shares) if votes.classes == 2 else None,
        "Dawid–Skene": peers.dawid_skene(votes, shares, abstains=False),
        "the same, with abstentions": peers.dawid_skene(votes, shares, abstains=True),
        "data programming": data_programming(votes, prior),
        "Dugong": dugong(case, prior),
        "SGD": LabelModel(prior, estimator="sgd").fit(votes).predict_proba(votes),
        "no prior": dugong(case, Prior()),
    }


def _with_mean(rows: list[list]) -> list[list]:
    return [*rows, ["**mean**", *np.mean([row[1:] for row in rows], axis=0)]]
