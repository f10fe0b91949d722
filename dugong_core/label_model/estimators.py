"""Two ways to solve the constraints: the paper's Algorithm 1, and its SGD variant."""

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import ALIKE, TINY
from dugong_core.label_model.constraints import Constraints

_ROUNDS, _STEPS = 6, 4
_SGD_STEPS, _LEARNING_RATE, _MOMENTUM = 60, 0.5, 0.5


def by_moments(constraints: Constraints) -> NDArray[np.float64]:
    """Return the effects: Algorithm 1's linear system, refined within bounds."""
    effects = constraints.bounded(_agreements_to_products(constraints))
    for _ in range(_ROUNDS):
        weights, anchor = constraints.pair_weights(effects), constraints.anchor(effects)
        for _ in range(_STEPS):
            system = _normal_equations(constraints, effects, weights, anchor)
            reply = np.linalg.solve(*system).astype(float)
            effects = (effects + constraints.bounded(reply)) / 2
    return effects


def by_sgd(constraints: Constraints) -> NDArray[np.float64]:
    """Return the effects by gradient descent on the same constraints (section 3.1.4)."""
    import torch

    c = constraints
    sources, _, symbols = c.believed.shape
    start = c.bounded(_agreements_to_products(c))
    tasks = torch.tensor(c.tasks)
    observed = torch.tensor(c.observed).reshape(sources, sources, symbols, symbols)
    effects = torch.tensor(start, requires_grad=True)
    for _ in range(_ROUNDS):
        current = effects.detach().numpy()
        pair_weights, anchor = c.pair_weights(current), c.anchor(current)
        precision, pull = map(torch.tensor, anchor)
        # Each source steps by its own curvature, since their precisions differ a thousandfold.
        system = _normal_equations(c, current, pair_weights, anchor)[0]
        curvature = 2 * np.linalg.eigvalsh(system)[:, -1]
        weights, step = torch.tensor(pair_weights), torch.tensor(1 / curvature[:, None, None])
        optimiser = torch.optim.SGD([effects], lr=_LEARNING_RATE, momentum=_MOMENTUM)
        for _ in range(_SGD_STEPS):
            implied = torch.einsum("jca,jkcd,kdb->jkba", effects, tasks, effects)
            loss = (weights * (observed - implied).square().sum((2, 3))).sum() / 2
            loss += (effects * (precision @ effects - 2 * pull)).sum()
            effects.grad = step * torch.autograd.grad(loss, effects)[0]
            optimiser.step()
            with torch.no_grad():
                effects.copy_(torch.tensor(c.bounded(effects.detach().numpy())))
    return effects.detach().numpy()


def _agreements_to_products(constraints: Constraints) -> NDArray[np.float64]:
    """Solve `M l = q` of section 3.1.2 for each source's share of its believed effects.

    Two sources agree by the product of their shares, which is linear in logs. A row's weight is
    its squared agreement, as the log of a small one is mostly noise. Logs lose the signs: those
    come from the leading eigenvector, turned so that sources on average beat chance.
    """
    c = constraints
    sources = len(c.believed)
    if not sources:
        return c.believed
    expected = (c.partners(c.believed) @ c.believed).reshape(sources, sources, -1)
    size = (expected**2).sum(axis=2)
    product = (expected * c.observed.reshape(sources, sources, -1)).sum(axis=2) / (size + TINY)
    trust = size * c.counted * (c.agreements.kappa < ALIKE) * c.agreements.samples
    weights = trust * np.minimum(product**2, 1)
    anchor = 1 / c.agreements.copies
    system = weights + np.diag(weights.sum(axis=1) + anchor)
    logs = np.linalg.solve(system, (weights * np.log(np.abs(product) + TINY)).sum(axis=1))
    direction = np.linalg.eigh(trust * product + anchor.mean() / sources)[1][:, -1]
    lean = anchor @ np.sign(direction) + TINY * direction.sum()
    signs = np.where(direction * lean < 0, -1, 1)
    return c.believed * (signs * np.exp(logs))[:, None, None]


def _normal_equations(
    constraints: Constraints,
    effects: NDArray[np.float64],
    weights: NDArray[np.float64],
    anchor: tuple[NDArray, NDArray],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the system that fits each source by least squares, given all the others."""
    c = constraints
    partners, (precision, pull) = c.partners(effects), anchor
    weighted = partners.transpose(0, 2, 1) * np.repeat(weights, effects.shape[2], axis=1)[:, None]
    return weighted @ partners + precision, weighted @ c.observed + pull
