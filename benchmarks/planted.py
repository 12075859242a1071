"""Probing problems whose truth is known, for calibrating the verdict."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

TRUTHS = {"nothing": "absent", "neurons": "localized", "weak": "distributed", "loud": "distributed"}
COLUMN_TRUTHS = {
    "only through its value": "gone",
    "only through its size": "gone",
    "partly through it": "reduced",
    "merely correlated": "survives",
    "a random tag on documents": "survives",
}
NULL_TABLES = "a label for each document", "repeated texts", "related rows within the parts"
DOCUMENT_SIZE = 20
N_FACTORS = 10
ROW_NOISE, DOCUMENT_NOISE = 0.9, 0.44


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

    @classmethod
    def of_neurons(cls, n_planted, n_neurons, is_equal, is_correlated, rng):
        """Unequal effects fall as 1/n in variance."""
        problem = cls.draw("nothing", n_neurons, rng.random() < 0.5, rng)
        planted = rng.choice(n_neurons, n_planted, replace=False)
        sizes = np.ones(n_planted) if is_equal else 1 / np.sqrt(np.arange(1, n_planted + 1))
        sizes *= rng.choice([-1, 1], n_planted) * draw_separation(rng) / np.linalg.norm(sizes)
        problem.shift[planted], problem.planted = sizes, planted.tolist()
        if not is_correlated:
            problem.loadings[:] = 0
        return problem

    def covariance(self):
        """Give that of one class, before the scales, which no probe depends on."""
        noise = ROW_NOISE**2 + DOCUMENT_NOISE**2
        return noise * np.eye(len(self.shift)) + self.loadings.T @ self.loadings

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
        of_row = ROW_NOISE * rng.normal(size=(len(y), len(self.shift)))
        of_document = DOCUMENT_NOISE * rng.normal(size=(groups.max() + 1, len(self.shift)))[groups]
        factors = rng.normal(size=(len(y), N_FACTORS)) @ self.loadings
        X = (of_row + of_document + factors + np.outer(y - 0.5, self.shift)) * self.scales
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


def with_column(kind, n_rows, rng, n_neurons=48):
    """Give a sample, and a column that stands to its label as one of `COLUMN_TRUTHS` says."""
    groups = np.arange(n_rows) // 10
    column, other, noise = rng.normal(size=(3, n_rows))
    strength = rng.uniform(1.2, 2.5)
    if kind == "only through its value":
        held, y = [column, other], strength * column + noise > 0
    elif kind == "only through its size":
        size = (np.abs(column) - 0.8) / 0.6
        held, y = [column, size, other], strength * size + noise > 0
    elif kind == "partly through it":
        held, y = [column, other], strength * (column + other) + noise > 0
    else:  # The label follows the document in part, as a sense does.
        other = 0.8 * other + 0.6 * rng.normal(size=groups.max() + 1)[groups]
        held, y = [other], strength * other + noise > 0
        tags = rng.integers(rng.integers(4, 17), size=groups.max() + 1)[groups]
        column = column + rng.uniform(0.5, 2) * y if kind == "merely correlated" else tags
    of_document = 0.5 * rng.normal(size=(groups.max() + 1, n_neurons))[groups]
    X = np.transpose(held) @ rng.normal(size=(len(held), n_neurons))
    return Sample(X + of_document + rng.normal(size=X.shape), y, groups), column


def parts_by_document(documents):
    """Give 60% of the documents to train, and 20% to each of the other parts."""
    return np.array(["train", "train", "train", "dev", "test"])[documents % 5]


def null_table(kind, rng, n_groups=100, size=8):
    """Give features that tell only a row's group, and a table with a random label for each."""
    groups = np.arange(n_groups).repeat(size)
    X, texts = rng.normal(size=(n_groups, 128))[groups], groups
    columns = {"label": np.where(rng.random(n_groups) < 0.5, "yes", "no")[groups]}
    if kind != "repeated texts":
        X, texts = X + 0.5 * rng.normal(size=X.shape), np.arange(len(groups))
    if kind == "a label for each document":
        columns["doc"] = groups
    elif kind == "related rows within the parts":
        columns["part"] = parts_by_document(groups)
    return X, pd.DataFrame({"text": [f"text {n}" for n in texts]} | columns)
