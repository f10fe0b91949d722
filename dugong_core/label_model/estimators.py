"""Two ways to solve the constraints: the paper's Algorithm 1, and its SGD variant."""

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import ALIKE, TINY
from dugong_core.label_model.constraints import Constraints

_ROUNDS, _STEPS = 6, 4
# Until the pairs' misfit is known, none counts for more than so many observations.
_MOST_SAMPLES = 100
_SGD_STEPS, _LEARNING_RATE = 150, 0.05


def by_moments(constraints: Constraints) -> NDArray[np.float64]:
    """Return the effects: Algorithm 1's linear system, refined within bounds."""
    effects = constraints.bounded(_agreements_to_products(constraints))
    for _ in range(_ROUNDS):
        weights = constraints.pair_weights(effects)
        for _ in range(_STEPS):
            effects = (effects + _best_reply(constraints, effects, weights)) / 2
    return effects


def by_sgd(constraints: Constraints) -> NDArray[np.float64]:
    """Return the effects by gradient descent on the same constraints (section 3.1.4)."""
    import torch

    c = constraints
    sources, _, symbols = c.believed.shape
    start = c.bounded(_agreements_to_products(c))
    tasks, goal, anchor = map(torch.tensor, (c.tasks, c.goal, c.belief + c.expertise))
    observed = torch.tensor(c.observed).reshape(sources, sources, symbols, symbols)
    effects = torch.tensor(start, requires_grad=True)
    for round_ in range(_ROUNDS):
        weights = torch.tensor(c.pair_weights(effects.detach().numpy()))
        optimiser = torch.optim.Adam([effects], lr=_LEARNING_RATE / 2**round_)
        for _ in range(_SGD_STEPS):
            optimiser.zero_grad()
            implied = torch.einsum("jca,jkcd,kdb->jkba", effects, tasks, effects)
            misfit = (weights * (observed - implied).square().sum((2, 3))).sum() / 2
            away = effects - goal
            (misfit + torch.einsum("jca,jcd,jda->", away, anchor, away)).backward()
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
    checks = c.counted * (c.agreements.kappa < ALIKE)
    trust = size * checks / (1 / _MOST_SAMPLES + 1 / (c.agreements.samples + TINY))
    weights = trust * np.minimum(product**2, 1)
    anchor = 1 / c.agreements.copies
    system = weights + np.diag(weights.sum(axis=1) + anchor)
    logs = np.linalg.solve(system, (weights * np.log(np.abs(product) + TINY)).sum(axis=1))
    direction = np.linalg.eigh(trust * product + anchor.mean() / sources)[1][:, -1]
    lean = anchor @ np.sign(direction) + TINY * direction.sum()
    signs = np.where(direction * lean < 0, -1, 1)
    return c.believed * (signs * np.exp(logs))[:, None, None]


def _best_reply(
    constraints: Constraints, effects: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Fit each source by least squares, given all the others."""
    c = constraints
    partners = c.partners(effects)
    weighted = partners.transpose(0, 2, 1) * np.repeat(weights, effects.shape[2], axis=1)[:, None]
    anchor = c.belief + c.expertise
    system, goal = weighted @ partners + anchor, weighted @ c.observed + anchor @ c.goal
    return c.bounded(np.linalg.solve(system, goal).astype(float))
