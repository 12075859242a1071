"""Probing problems whose truth is known, for calibrating the verdict."""

from dataclasses import dataclass

import numpy as np

TRUTHS = {"nothing": "absent", "neurons": "localized", "weak": "distributed", "loud": "distributed"}
DOCUMENT_SIZE = 20
N_FACTORS = 10


@dataclass
class Problem:
    """A population. Its noise is correlated, its scales unequal, and its documents differ."""

    shift: np.ndarray  # between the means of the two classes
    loadings: np.ndarray
    scales: np.ndarray
    follows_document: bool
    planted: list

    @classmethod
    def draw(cls, kind, n_neurons, follows_document, rng):
        # Shared factors give 10% to 50% of each neuron's variance.
        shared = rng.uniform(0.1, 0.5)
        loadings = rng.normal(size=(N_FACTORS, n_neurons)) * np.sqrt(
            shared / (1 - shared) / N_FACTORS
        )
        shift, planted = np.zeros(n_neurons), []
        signs = rng.choice([-1, 1], n_neurons)
        separation = rng.uniform(1.5, 3)  # in standard deviations: at best 77% to 93% accuracy
        if kind == "neurons":
            planted = rng.choice(n_neurons, rng.integers(1, 6), replace=False).tolist()
            shift[planted] = signs[planted] * separation / np.sqrt(len(planted))
        elif kind == "weak":
            shift = signs * separation / np.sqrt(n_neurons)
        elif kind == "loud":  # The label moves a factor that dominates every neuron.
            loadings[0] = signs * rng.uniform(1, 2, n_neurons)
            shift = separation * loadings[0]
        return cls(shift, loadings, rng.lognormal(0, 1, n_neurons), follows_document, planted)

    def sample(self, n_rows, rng):
        """Return states, labels and documents."""
        n_documents, n_neurons = -(-n_rows // DOCUMENT_SIZE), len(self.shift)
        groups = np.arange(n_rows) // DOCUMENT_SIZE
        # Under Beta(0.5, 0.5), most documents lean far towards one label.
        leaning = (
            rng.beta(0.5, 0.5, n_documents) if self.follows_document else np.full(n_documents, 0.5)
        )
        y = rng.random(n_rows) < leaning[groups]
        own = 0.9 * rng.normal(size=(n_rows, n_neurons))
        of_document = 0.44 * rng.normal(size=(n_documents, n_neurons))[groups]
        factors = rng.normal(size=(n_rows, N_FACTORS)) @ self.loadings
        X = (own + of_document + factors + np.outer(y - 0.5, self.shift)) * self.scales
        return X.astype(np.float32), y, groups
