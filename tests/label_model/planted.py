"""Labels and votes whose every parameter is known."""

import numpy as np

from dugong_core.data import Prior, Votes


class World:
    """Recordings whose labels follow a Markov chain, and sources that vote on them."""

    def __init__(self, recordings=100, length=200, shares=(0.8, 0.2), episode=15, seed=0):
        self.random = np.random.default_rng(seed)
        self.classes, self.lengths = len(shares), np.full(recordings, length)
        redraw = 1 / (episode * (1 - shares[-1]))
        frames = recordings * length
        fresh = (self.random.random(frames) < redraw) | (np.arange(frames) % length == 0)
        drawn = self.random.choice(self.classes, frames, p=shares)
        self.truth = drawn[np.maximum.accumulate(np.arange(frames) * fresh)]
        episodes = 1 / (redraw * (1 - np.array(shares)))
        self.prior = Prior(shares, episodes if self.classes > 2 else episode, affected=1)

    def source(self, sensitivity, specificity, abstains=0.0, task=None, luck=None):
        """Vote on each frame, or on each entry of `task`. `luck` decides which votes are wrong."""
        task = self.truth if task is None else task
        luck = self.random.random(len(task)) if luck is None else luck
        wrong = (task + self.random.integers(1, self.classes, len(task))) % self.classes
        vote = np.where(luck < np.where(task > 0, sensitivity, specificity), task, wrong)
        return np.where(self.random.random(len(task)) < abstains, -1, vote)

    def windows(self, size, sensitivity, specificity, step=None):
        """Return `start, stop, vote` of windows that claim "any". A short last one is kept."""
        length = self.lengths[0]
        inside = np.arange(0, length, step or size)
        first = np.arange(len(self.lengths))[:, None] * length
        start, stop = (first + inside).ravel(), (first + np.minimum(inside + size, length)).ravel()
        task = np.array([self.truth[a:b].max() for a, b in zip(start, stop, strict=True)])
        return start, stop, self.source(sensitivity, specificity, task=task)

    def votes(self, *rows, **settings):
        matrix = np.array(rows, np.int8).reshape(len(rows), len(self.truth)).T
        return Votes.from_matrix(matrix, self.lengths, self.classes, **settings)

    def fair_votes(self):
        """Four frame sources, a window source and a recording source."""
        rows = [self.source(0.65 + 0.05 * j, 0.85 - 0.03 * j, abstains=0.1 * j) for j in range(4)]
        votes = self.votes(*rows).with_spans("window", *self.windows(16, 0.85, 0.85))
        return votes.with_spans("report", *self.windows(self.lengths[0], 0.9, 0.8))

    def f1(self, probabilities):
        labels = probabilities.argmax(axis=1)
        hits = np.sum((labels == self.truth) & (labels > 0))
        return 200 * hits / (np.sum(labels > 0) + np.sum(self.truth > 0))

    def log_loss(self, probabilities):
        right = probabilities[np.arange(len(self.truth)), self.truth]
        return -np.log(np.maximum(right, 1e-6)).mean()
