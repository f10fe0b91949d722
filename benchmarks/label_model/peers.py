"""Other label models. Each labels frames alone, with span votes copied on."""

import logging
import warnings

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Votes, vote_counts


def snorkel(matrix: NDArray, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Run Snorkel's LabelModel with its defaults and the class balance."""
    from snorkel.labeling.model import LabelModel

    logging.disable(logging.WARNING)
    model = LabelModel(cardinality=len(shares), verbose=False)
    model.fit(matrix, class_balance=shares, seed=0, progress_bar=False)
    return model.predict_proba(matrix)


def flyingsquid(matrix: NDArray, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Run FlyingSquid with its defaults and the class balance. It takes two classes only."""
    from flyingsquid.label_model import LabelModel

    logging.disable(logging.WARNING)
    signed = np.array([-1, 1, 0])[matrix]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = LabelModel(matrix.shape[1])
        model.fit(signed, class_balance=shares)
        patterns, inverse = np.unique(signed, axis=0, return_inverse=True)
        finding = np.ravel(model.predict_proba_marginalized(patterns))[inverse]
    return np.column_stack([1 - finding, finding])


def dawid_skene(votes: Votes, shares: NDArray[np.float64], abstains: bool) -> NDArray[np.float64]:
    """Run Dawid and Skene's EM from majority vote, holding the class balance.

    With `abstains`, an abstention is a symbol like any vote. Otherwise it is a missing answer.
    """
    patterns, first, inverse, counts = np.unique(
        votes.on_frames(), axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    symbols = np.arange(ABSTAIN if abstains else 0, votes.classes)
    shown = (patterns[..., None] == symbols).reshape(len(patterns), -1).astype(float)
    belief = vote_counts(votes)[first] + 1e-3 * shares
    for _ in range(100):
        belief /= belief.sum(axis=1, keepdims=True)
        table = (shown.T @ (belief * counts[:, None])).reshape(-1, len(symbols), len(shares)) + 0.01
        table /= table.sum(axis=1, keepdims=True)
        logs = shown @ np.log(table).reshape(-1, len(shares)) + np.log(shares)
        belief = np.exp(logs - logs.max(axis=1, keepdims=True))
    return (belief / belief.sum(axis=1, keepdims=True))[inverse]
