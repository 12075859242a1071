"""Probing problems whose truth is known, for calibrating the verdict."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

TRUTHS = {"nothing": "absent", "neurons": "localized", "weak": "distributed", "loud": "distributed"}
DOCUMENT_SIZE = 20
N_FACTORS = 10


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray

    def repeated(self, times, rng):
        """Put every row in several documents, as a corpus with duplicate texts does."""
        rows = np.tile(np.arange(len(self.y)), times)
        copies = (rng.permutation(self.groups) + n * len(self.y) for n in range(1, times))
        return Sample(self.X[rows], self.y[rows], np.concatenate([self.groups, *copies]))


def draw_labels(groups, follow_document, share, rng):
    """Make `share` of the labels true. If they follow the document, most documents lean far."""
    n_documents = groups.max() + 1
    leaning = np.full(n_documents, share)
    if follow_document:
        leaning = rng.beta(share, 1 - share, n_documents)
    return rng.random(len(groups)) < leaning[groups]


def draw_shift(kind, n_neurons, separation, rng):
    """Give the difference of the classes' means, and the neurons that it was planted in."""
    shift, signs = np.zeros(n_neurons), rng.choice([-1, 1], n_neurons)
    if kind == "neurons":
        planted = rng.choice(n_neurons, rng.integers(1, 6), replace=False).tolist()
        shift[planted] = signs[planted] * separation / np.sqrt(len(planted))
        return shift, planted
    return (shift if kind == "nothing" else signs * separation / np.sqrt(n_neurons)), []


def draw_separation(rng):
    return rng.uniform(1.5, 3)  # in standard deviations: at best 77% to 93% accuracy


@dataclass
class Problem:
    """A population. Its noise is correlated, its scales unequal, and its documents differ."""

    shift: np.ndarray  # between the means of the two classes
    loadings: np.ndarray
    scales: np.ndarray
    follows_document: bool
    planted: list

    @classmethod
    def draw(cls, kind, n_neurons, follows_document, rng, separation=None):
        shared = rng.uniform(0.1, 0.5)  # the share of each neuron's variance that factors give
        loadings = rng.normal(size=(N_FACTORS, n_neurons))
        loadings *= np.sqrt(shared / (1 - shared) / N_FACTORS)
        separation = separation or draw_separation(rng)
        shift, planted = draw_shift(kind, n_neurons, separation, rng)
        if kind == "loud":  # The label moves a factor that dominates every neuron.
            loadings[0] = np.sign(shift) * rng.uniform(1, 2, n_neurons)
            shift = separation * loadings[0]
        return cls(shift, loadings, rng.lognormal(0, 1, n_neurons), follows_document, planted)

    def sample(self, n_rows, rng, share=0.5):
        groups = np.arange(n_rows) // DOCUMENT_SIZE
        y = draw_labels(groups, self.follows_document, share, rng)
        return Sample(self.states(y, groups, rng), y, groups)

    def in_unequal_documents(self, n_rows, rng):
        """Give each document one label, and the nth of them a size that falls as 1/n."""
        weights = 1 / np.arange(1, n_rows // DOCUMENT_SIZE + 1)
        groups = np.sort(rng.choice(len(weights), n_rows, p=weights / weights.sum()))
        y = (rng.random(len(weights)) < 0.5)[groups]
        return Sample(self.states(y, groups, rng), y, groups)

    def states(self, y, groups, rng):
        own = 0.9 * rng.normal(size=(len(y), len(self.shift)))
        of_document = 0.44 * rng.normal(size=(groups.max() + 1, len(self.shift)))[groups]
        factors = rng.normal(size=(len(y), N_FACTORS)) @ self.loadings
        X = (own + of_document + factors + np.outer(y - 0.5, self.shift)) * self.scales
        return X.astype(np.float32)


@dataclass
class RealProblem:
    """Invented labels on a model's real states, in a corpus's real documents."""

    X: np.ndarray  # standardised
    groups: np.ndarray
    shift: np.ndarray
    follows_document: bool
    planted: list

    @classmethod
    def draw(cls, kind, X, groups, follows_document, rng):
        shift, planted = draw_shift(kind, X.shape[1], draw_separation(rng), rng)
        if kind == "loud":  # The label moves the states along their first principal component.
            _, sizes, directions = np.linalg.svd(X[:2000], full_matrices=False)
            shift = draw_separation(rng) * directions[0] * sizes[0] / np.sqrt(len(X[:2000]))
        return cls(X, groups, shift, follows_document, planted)

    def sample(self, n_rows, rng, share=0.5):
        order = rng.permutation(self.groups.max() + 1)[self.groups]
        rows = np.argsort(order, kind="stable")[:n_rows]
        y = draw_labels(self.groups[rows], self.follows_document, share, rng)
        X = self.X[rows] + np.outer(y - 0.5, self.shift).astype(np.float32)
        return Sample(X, y, self.groups[rows])
