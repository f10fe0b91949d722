"""Two ways to solve the constraints: the paper's Algorithm 1, and its SGD variant."""

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.constants import CONSTANTS, TINY
from dugong_core.label_model.constraints import Constraints


def by_moments(constraints: Constraints) -> NDArray[np.float64]:
    """Return the effects: Algorithm 1's linear system, refined within bounds."""
    effects = constraints.bounded(_agreements_to_products(constraints))
    for _ in range(CONSTANTS.reweighting_rounds):
        weights, anchor = constraints.pair_weights(effects), constraints.anchor(effects)
        for _ in range(CONSTANTS.least_squares_steps):
            system = _normal_equations(constraints, effects, weights, anchor)
            solved = np.linalg.solve(*system).astype(float)
            effects = (effects + constraints.bounded(solved)) / 2
    return effects


def by_sgd(constraints: Constraints) -> NDArray[np.float64]:
    """Return the effects by gradient descent on the same constraints (section 3.1.4)."""
    effects = constraints.bounded(_agreements_to_products(constraints))
    for _ in range(CONSTANTS.reweighting_rounds):
        effects = _descend(constraints, effects)
    return effects


def _descend(constraints: Constraints, start: NDArray[np.float64]) -> NDArray[np.float64]:
    """Lower the squared error of equation (3), with the pairs weighted as they fit at `start`."""
    import torch

    sources, _, symbols = start.shape
    tasks = torch.tensor(constraints.tasks)
    observed = torch.tensor(constraints.observed).reshape(sources, sources, symbols, symbols)
    pair_weights, anchor = constraints.pair_weights(start), constraints.anchor(start)
    precision, pull = map(torch.tensor, anchor)
    # Each source steps by its own curvature, since their precisions differ a thousandfold.
    system = _normal_equations(constraints, start, pair_weights, anchor)[0]
    curvature = 2 * np.linalg.eigvalsh(system)[:, -1]
    weights, step = torch.tensor(pair_weights), torch.tensor(1 / curvature[:, None, None])

    effects = torch.tensor(start, requires_grad=True)
    optimiser = torch.optim.SGD([effects], CONSTANTS.sgd_learning_rate, CONSTANTS.sgd_momentum)
    for _ in range(CONSTANTS.sgd_steps):
        implied = torch.einsum("jca,jkcd,kdb->jkba", effects, tasks, effects)
        loss = (weights * (observed - implied).square().sum((2, 3))).sum() / 2
        loss += (effects * (precision @ effects - 2 * pull)).sum()
        effects.grad = step * torch.autograd.grad(loss, effects)[0]
        optimiser.step()
        with torch.no_grad():
            effects.copy_(torch.tensor(constraints.bounded(effects.detach().numpy())))
    return effects.detach().numpy()


def _agreements_to_products(constraints: Constraints) -> NDArray[np.float64]:
    """Solve the agreements-to-products system (section 3.1.2; lines 5 to 7 of Algorithm 1).

    The unknown of each source is the share that it reaches of its believed effects. By equation
    (3), two sources agree by the product of their shares.
    """
    if not len(constraints.believed):
        return constraints.believed
    product, trust = _pairwise_products(constraints)
    anchor = 1 / constraints.agreements.copies
    share = _signs(product, trust, anchor) * np.exp(_log_sizes(product, trust, anchor))
    return constraints.believed * share[:, None, None]


def _pairwise_products(constraints: Constraints) -> tuple[NDArray, NDArray]:
    """Return each pair's agreement over the believed one, and its trust; (sources, sources)."""
    believed, agreements = constraints.believed, constraints.agreements

    def sums(some: slice) -> NDArray[np.float64]:
        expected = constraints.partners(believed, some) @ believed[some]
        shape = len(expected), len(believed), -1
        both = expected**2, expected * constraints.observed[some]
        return np.stack([each.reshape(shape).sum(axis=2) for each in both], axis=2)

    size, agreement = constraints.by_source(sums).transpose(2, 0, 1)
    product = agreement / (size + TINY)
    unalike = agreements.kappa < CONSTANTS.alike_kappa
    return product, size * constraints.counted * unalike * agreements.samples


def _log_sizes(product: NDArray, trust: NDArray, anchor: NDArray) -> NDArray[np.float64]:
    """Solve the paper's `M l = q` by least squares, where `anchor` pulls each log toward 0.

    A row's weight is its squared agreement, as the log of a small one is mostly noise.
    """
    weights = trust * np.minimum(product**2, 1)
    system = weights + np.diag(weights.sum(axis=1) + anchor)
    return np.linalg.solve(system, (weights * np.log(np.abs(product) + TINY)).sum(axis=1))


def _signs(product: NDArray, trust: NDArray, anchor: NDArray) -> NDArray[np.int64]:
    """Recover the signs that logs lose, from the leading eigenvector.

    It is turned so that sources on average beat chance, as section 3.1.2 assumes.
    """
    direction = np.linalg.eigh(trust * product + anchor.mean() / len(anchor))[1][:, -1]
    lean = anchor @ np.sign(direction) + TINY * direction.sum()
    return np.where(direction * lean < 0, -1, 1)


def _normal_equations(
    constraints: Constraints,
    effects: NDArray[np.float64],
    weights: NDArray[np.float64],
    anchor: tuple[NDArray, NDArray],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the system that fits each source by least squares, given all the others."""
    (precision, pull), (_, findings, symbols) = anchor, effects.shape

    def both_sides(some: slice) -> NDArray[np.float64]:
        partners = constraints.partners(effects, some)
        weighted = partners.transpose(0, 2, 1) * np.repeat(weights[some], symbols, axis=1)[:, None]
        return np.concatenate([weighted @ partners, weighted @ constraints.observed[some]], axis=2)

    sides = constraints.by_source(both_sides)
    return sides[..., :findings] + precision, sides[..., findings:] + pull
