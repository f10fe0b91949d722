"""The models that compete with the rules alone: logistic regressions, resemblance and forests.

Each is plain arrays once fitted, so it is saved as JSON and needs no library to predict.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.learner.constants import CONSTANTS

_MOST_ITERATIONS = 40
# No candidate gives a class less than this, so that one surprise cannot decide a comparison.
_LEAST_PROBABILITY = 0.004


class TrainingSet(NamedTuple):
    """A training set holds what candidates learn from, in one row an example.

    Attributes:
        inputs: (examples, width).
        rules: the probabilities of the rules alone, (examples, classes).
        targets: (examples, classes).
        weights: in observations, (examples,).
        evidence: the weights, discounted where one patient has many; (examples,).
        folds: examples of one fold are left out together, (examples,).
        ordered: whether the classes are a score.
    """

    inputs: NDArray[np.float32]
    rules: NDArray[np.float64]
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]
    evidence: NDArray[np.float64]
    folds: NDArray[np.int64]
    ordered: bool = False

    def rows(self, chosen: NDArray[np.bool_]) -> "TrainingSet":
        """Return the training set of these examples."""
        columns = self._asdict().items()
        return self._replace(**{name: own[chosen] for name, own in columns if name != "ordered"})

    def loss(self, probabilities: NDArray) -> float:
        """Return the log loss of answers for these examples, in observations."""
        return -float(self.evidence @ (self.targets * np.log(probabilities + 1e-9)).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Linear:
    """A logistic regression reads the first inputs, as many as it has coefficients.

    Attributes:
        coefficients: of each finding against the background, (width, findings).
        intercept: (findings,).
        corrects_rules: whether it adds to the log odds of the rules alone, or starts afresh.
    """

    coefficients: NDArray[np.float32]
    intercept: NDArray[np.float32]
    corrects_rules: bool

    @classmethod
    def fit(
        cls, training: TrainingSet, width: int, penalty: float, corrects_rules: bool, first: int = 0
    ) -> "Linear":
        """Minimise the log loss plus `penalty` times the squared coefficients of all classes."""
        from scipy.optimize import minimize

        weights = training.weights.astype(np.float32)
        wanted = np.ascontiguousarray(training.targets.T, np.float32) * weights
        classes = len(wanted)
        shares = np.log(wanted.sum(axis=1) + 1 / classes)
        offset = np.log(training.rules.T + 1e-9) if corrects_rules else shares[:, None]
        inputs = training.inputs[:, first:width]
        mean = weights @ inputs / weights.sum()
        shift = CONSTANTS.shift_of_rules if corrects_rules else CONSTANTS.shift_of_labels
        level = np.float32(shift * penalty**0.5)
        design = np.vstack([(inputs - mean).T, np.full(len(weights), level)])
        basis = _contrasts(classes, training.ordered).astype(np.float32)

        def loss_and_slope(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            logits = offset + basis @ (flat.reshape(classes - 1, -1).astype(np.float32) @ design)
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            total = odds.sum(axis=0)
            loss = float(weights @ np.log(total) - np.vdot(wanted, logits))
            errors = (basis.T @ (odds * (weights / total) - wanted)).astype(np.float32)
            loss += penalty * float(flat @ flat)
            return loss, (errors @ design.T).ravel() + 2 * penalty * flat

        options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-4}
        start = np.zeros((classes - 1) * len(design))
        found = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", options=options)
        by_class = basis @ found.x.reshape(classes - 1, -1)
        intercept = by_class[:, -1] * level - by_class[:, :-1] @ mean
        intercept += 0 if corrects_rules else shares
        slopes = np.pad(by_class[1:, :-1] - by_class[0, :-1], [(0, 0), (first, 0)]).T
        return cls.of(slopes, intercept[1:] - intercept[0], corrects_rules)

    @classmethod
    def of(cls, coefficients: Any, intercept: Any, corrects_rules: bool) -> "Linear":
        """Build one from arrays or lists."""
        intercept = np.array(intercept, np.float32)
        slopes = np.array(coefficients, np.float32).reshape(-1, len(intercept))
        return cls(slopes, intercept, bool(corrects_rules))

    def __call__(self, inputs: NDArray[np.float32], rules: NDArray) -> NDArray[np.float64]:
        logits = np.log(rules.T + 1e-9) if self.corrects_rules else np.zeros(rules.T.shape)
        logits[1:] += (inputs[:, : len(self.coefficients)] @ self.coefficients + self.intercept).T
        odds = np.exp(logits - logits.max(axis=0))
        return _kept_in_doubt((odds / odds.sum(axis=0)).T)


@dataclass(frozen=True, eq=False)
class Resemblance:
    """This is a logistic regression on how much the inputs resemble each of some landmarks.

    It bends where a line cannot, and says nothing new of a recording that resembles none.

    Attributes:
        landmarks: the inputs of some examples, (landmarks, width).
        spread: the total variance of the examples' inputs, which sets how near is near.
    """

    landmarks: NDArray[np.float32]
    spread: float
    linear: Linear

    def __call__(self, inputs: NDArray[np.float32], rules: NDArray) -> NDArray[np.float64]:
        return self.linear(_resemblances(inputs, self.landmarks, self.spread), rules)


@dataclass(frozen=True, eq=False)
class Forest:
    """A forest of extremely randomised trees has the nodes of all its trees in one list.

    Attributes:
        roots: each tree's first node, (trees,).
        column, cut: a node sends inputs above `cut` in `column` to `above`, and others to the
            next node. A leaf's column is negative. All three are (nodes,).
        shares: each class's share of a node's examples, (nodes, classes).
    """

    roots: NDArray[np.int32]
    column: NDArray[np.int32]
    cut: NDArray[np.float32]
    above: NDArray[np.int32]
    shares: NDArray[np.float32]

    @classmethod
    def fit(cls, training: TrainingSet, width: int, trees: int) -> "Forest":
        """Grow trees on the first `width` inputs, to leaves of about half an observation."""
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        inputs = np.asfortranarray(training.inputs[:, :width])
        leaf = max(2, int(0.6 / np.percentile(training.weights, 25)))
        leaf = min(leaf, max(1, len(inputs) // 10))
        tried = max(round(width**0.5), width // 8)
        random = np.random.RandomState(0)
        grow = partial(ExtraTreeRegressor, min_samples_leaf=leaf, max_features=tried)
        # A split of a score is judged by how it separates "at most 0", "at most 1" and so on.
        targets = training.targets.cumsum(axis=1) if training.ordered else training.targets
        with config_context(skip_parameter_validation=True):
            grown = [
                grow(random_state=random).fit(inputs, targets, training.weights, False).tree_
                for _ in range(trees)
            ]
        roots = np.cumsum([0, *(tree.node_count for tree in grown[:-1])])
        shares = np.concatenate([tree.value[..., 0] for tree in grown])
        return cls.of(
            roots,
            np.concatenate([tree.feature for tree in grown]),
            np.concatenate([tree.threshold for tree in grown]),
            np.concatenate([t.children_right + root for t, root in zip(grown, roots, strict=True)]),
            np.diff(shares, prepend=0).clip(0) if training.ordered else shares,
        )

    @classmethod
    def of(cls, roots: Any, column: Any, cut: Any, above: Any, shares: Any) -> "Forest":
        """Build one from arrays or lists, and refuse trees that a walk could leave."""
        roots, column, above = (np.array(each, np.int32) for each in (roots, column, above))
        cut, shares = np.array(cut, np.float32), np.array(shares, np.float32)
        forks = np.flatnonzero(column >= 0)
        alike = column.shape == cut.shape == above.shape == shares.shape[:1] and shares.ndim == 2
        reached = np.append(roots, above[forks]) if alike else roots
        inside = ((reached >= 0) & (reached < len(column))).all()
        if not (alike and inside and roots.ndim == 1 and (above[forks] > forks).all()):
            raise DugongError("it holds a tree that no fit can give")
        return cls(roots, column, cut, above, shares)

    def __call__(self, inputs: NDArray[np.float32], rules: NDArray) -> NDArray[np.float64]:
        if self.column.max() >= inputs.shape[1]:
            raise DugongError("The model's trees read inputs that it does not have. Fit it again.")
        nodes = self.roots, self.column, self.cut, self.above, self.shares
        return _kept_in_doubt(_walk_trees(inputs, *nodes))


Candidate = Linear | Resemblance | Forest


class Tryout(NamedTuple):
    """A tryout holds a candidate's answers on examples that it did not learn from.

    Attributes:
        answers: (examples, classes).
        fit: fits the candidate on all the examples.
        width: how many of the inputs it reads.
    """

    answers: NDArray[np.float64]
    fit: Callable[[], Candidate]
    width: int


def try_linear(
    training: TrainingSet, width: int, corrects_rules: bool, scale: float = 1.0, first: int = 0
) -> Tryout:
    """Weaken a logistic regression's penalty for as long as left-out examples clearly gain.

    It reads the inputs from `first` up to `width`, and `scale` multiplies its penalties.
    """
    best, least = None, np.inf
    for penalty in CONSTANTS.penalties:
        fit = partial(
            Linear.fit,
            width=width,
            penalty=scale * penalty,
            corrects_rules=corrects_rules,
            first=first,
        )
        tryout = Tryout(_answers_left_out(training, fit), partial(fit, training), width)
        loss = training.loss(tryout.answers)
        if (
            best
            and loss > (1 - CONSTANTS.least_gain) * least - CONSTANTS.least_gain_in_observations
        ):
            break
        best, least = tryout, loss
    assert best
    return best


def try_resemblance(training: TrainingSet, width: int, corrects_rules: bool = False) -> Tryout:
    """Fit a Gaussian kernel machine through Nyström's approximation."""
    inputs = training.inputs[:, :width]
    landmarks = inputs[:: -(-len(inputs) // CONSTANTS.landmarks)].copy()
    spread = float(inputs.var(axis=0).sum()) + 1e-9
    sizes, axes = np.linalg.eigh(_resemblances(landmarks, landmarks, spread).astype(np.float64))
    whitening = axes[:, sizes > 1e-3] * CONSTANTS.resemblance_scale / sizes[sizes > 1e-3] ** 0.5
    whitened = _resemblances(inputs, landmarks, spread) @ whitening.astype(np.float32)
    tryout = try_linear(training._replace(inputs=whitened), whitened.shape[1], corrects_rules)

    def fit() -> Resemblance:
        line = tryout.fit()
        assert isinstance(line, Linear)
        plain = Linear.of(whitening @ line.coefficients, line.intercept, corrects_rules)
        return Resemblance(landmarks, spread, plain)

    return Tryout(tryout.answers, fit, width)


def try_forest(training: TrainingSet, width: int) -> Tryout:
    """Judge a forest by smaller ones, which cost less."""
    answers = _answers_left_out(
        training, partial(Forest.fit, width=width, trees=CONSTANTS.trees_a_fold)
    )
    return Tryout(answers, partial(Forest.fit, training, width, CONSTANTS.trees), width)


def candidate_from_dict(saved: dict[str, Any]) -> Candidate:
    """Rebuild a candidate that was saved as JSON."""
    if "landmarks" in saved:
        landmarks = np.array(saved["landmarks"], np.float32)
        return Resemblance(landmarks, float(saved["spread"]), Linear.of(**saved["linear"]))
    return Forest.of(**saved) if "roots" in saved else Linear.of(**saved)


def _contrasts(classes: int, ordered: bool) -> NDArray[np.float64]:
    """Return the patterns over the classes that one coefficient can have, (classes, findings).

    Each adds up to 0. A score's are a trend, then a bend, and so on, and each is shorter and so
    dearer than the last. Neighbouring grades thus get similar odds, and pool their examples.
    """
    if not ordered:
        return np.linalg.eigh(np.eye(classes) - 1 / classes)[1][:, 1:]
    steps = np.diff(np.eye(classes), axis=0)
    roughness, patterns = np.linalg.eigh(steps.T @ steps)
    lengths = 1 / roughness[1:]
    return patterns[:, 1:] * lengths * np.sqrt((classes - 1) / (lengths**2).sum())


def _answers_left_out(
    training: TrainingSet, fit: Callable[[TrainingSet], Candidate]
) -> NDArray[np.float64]:
    answers = np.empty(training.targets.shape)
    for fold in np.unique(training.folds):
        out = training.folds == fold
        answers[out] = fit(training.rows(~out))(training.inputs[out], training.rules[out])
    return answers


def _resemblances(inputs: NDArray, landmarks: NDArray, spread: float) -> NDArray[np.float32]:
    """Return the Gaussian kernel between inputs and landmarks, (rows, landmarks)."""
    inputs = inputs[:, : landmarks.shape[1]]
    closeness = inputs @ landmarks.T
    closeness -= np.einsum("ij,ij->i", inputs, inputs)[:, None] / 2
    closeness -= np.einsum("ij,ij->i", landmarks, landmarks) / 2
    closeness /= spread
    return np.exp(closeness, out=closeness)


def _kept_in_doubt(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    least = 2 * _LEAST_PROBABILITY / probabilities.shape[1]
    return (1 - 2 * _LEAST_PROBABILITY) * probabilities + least


@njit(cache=True, nogil=True)
def _walk_trees(
    inputs: NDArray, roots: NDArray, column: NDArray, cut: NDArray, above: NDArray, shares: NDArray
) -> NDArray:
    total = np.zeros((len(inputs), shares.shape[1]))
    for example in range(len(inputs)):
        row = inputs[example]
        for root in roots:
            node = np.uint32(root)
            while column[node] >= 0:
                goes_above = row[np.uint32(column[node])] > cut[node]
                node = np.uint32(above[node] if goes_above else node + 1)
            for label in range(shares.shape[1]):
                total[example, label] += shares[node, label]
    return total / len(roots)
