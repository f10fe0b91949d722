"""Loading the label model's compiled loops while something else is being waited for."""

import threading

from dugong_core.label_model import LabelModel
from dugong_core.votes import Votes


def warm_up() -> None:
    """Fit a tiny model on another thread. After an install, that is when the loops compile."""
    threading.Thread(target=_fit_tiny_model).start()


def _fit_tiny_model() -> None:
    votes = Votes.from_matrix([[0, 0, -1]] * 8 + [[1, 1, 1]] * 4)
    votes = votes.with_spans("span", [0, 6], [6, 12], [0, 1])
    LabelModel().fit(votes).predict(votes)
