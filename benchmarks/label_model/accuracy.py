"""F1 and Brier scores of the label model and its peers, all with their default settings."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from benchmarks.label_model import peers
from benchmarks.label_model.cases import Case, variants
from benchmarks.label_model.imagined import imagined
from dugong_core.data import Labels, Prior
from dugong_core.evaluation.metrics import f1
from dugong_core.label_model import data_programming, majority_vote
from dugong_core.model import LabelModel

Table = tuple[str, list[str], list[list]]
# Dugong has its own threshold. The others give probabilities, and their likeliest class counts.
Answer = Labels | NDArray
_CLEARLY = 2.0


def print_table(table: Table) -> None:
    """Print a table as Markdown."""
    title, heads, rows = table
    print(f"\n### {title}\n")
    for row in (heads, ["---"] * len(heads), *rows):
        cells = (c if isinstance(c, str) else f"{c:.2f}".replace("nan", "–") for c in row)
        print("|", " | ".join(cells), "|", flush=True)


def score(case: Case, answer: Answer) -> float:
    """Return F1 in points: class 1's, or with more classes the mean over classes."""
    labels = answer.labels if isinstance(answer, Labels) else answer.argmax(axis=1)
    return 100 * f1(case.truth, labels, case.votes.classes)


def brier(case: Case, answer: Answer) -> float:
    """Return 100 times the Brier score, scaled so that two classes give the usual one."""
    probabilities = answer.probabilities if isinstance(answer, Labels) else answer
    errors = probabilities - np.eye(case.votes.classes)[case.truth]
    return 50 * float((errors**2).sum(axis=1).mean())


def dugong(case: Case, prior: Prior) -> Labels:
    """Fit and predict."""
    return LabelModel(prior).fit(case.votes).predict(case.votes)


def against_peers(title: str, cases: list[Case]) -> Iterator[Table]:
    """Every method gets the true class balance, but for Dugong with no prior."""
    results = [_all_methods(case) for case in cases]
    methods = list(results[0])
    for name, measure in (("F1", score), ("Brier score x 100", brier)):
        rows = [
            [case.name, *(np.nan if p is None else measure(case, p) for p in result.values())]
            for case, result in zip(cases, results, strict=True)
        ]
        yield f"{title}: {name}", ["case", *methods], with_mean(rows)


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
    return "A wrong prior: F1", ["case", "majority", *errors], with_mean(rows)


def harder_forms(cases: list[Case]) -> Table:
    """Score variants of the real cases, and simulated votes on their truth, against majority."""
    gains = defaultdict(list)
    for case in cases:
        forms = [*variants(case), *(imagined(case) if case.votes.classes == 2 else ())]
        for kind, form in forms:
            prior = form.prior()
            shares = prior.shares(form.votes.classes)
            results: list[Answer] = [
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


def _all_methods(case: Case) -> dict[str, Answer | None]:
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
        "SGD": LabelModel(prior, estimator="sgd").fit(votes).predict(votes),
        "no prior": dugong(case, Prior()),
    }


def with_mean(rows: list[list]) -> list[list]:
    return [*rows, ["**mean**", *np.mean([row[1:] for row in rows], axis=0)]]
