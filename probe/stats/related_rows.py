"""Finding the related rows of a test part, where a table gives parts but names no documents.

Such parts are often made to keep related rows together, like the paraphrases of one sentence. Those
rise and fall together, so a test that took them as independent would find labels that are random.
The parts also show what unrelated rows look like: a test row and a train row are never related.
"""

from __future__ import annotations

import numpy as np

_UNRELATED_QUANTILE = 0.99  # of the test rows' likeness to their nearest train row
_ROWS_PER_PRODUCT = 1024


def group_related(tested: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Give each tested row the first row of its group. Both are (n_rows, n_neurons) of states."""
    tested = _directions(tested)
    trained = _directions(trained[:: max(1, len(trained) // len(tested))])
    starts = range(0, len(tested), _ROWS_PER_PRODUCT)
    blocks = [tested[start : start + _ROWS_PER_PRODUCT] for start in starts]
    nearest = np.concatenate([(block @ trained.T).max(axis=1) for block in blocks])
    limit = np.quantile(nearest, _UNRELATED_QUANTILE) + 1e-4  # Equal states differ by rounding.

    first_rows = np.full(len(tested), -1)
    for start, block in zip(starts, blocks, strict=True):
        for row, is_alike in enumerate(block @ tested.T > limit, start):
            # A row joins only a group's first row. Chains of likeness could join everything.
            if first_rows[row] < 0:
                first_rows[is_alike & (first_rows < 0)] = row
                first_rows[row] = row
    return first_rows


def _directions(states: np.ndarray) -> np.ndarray:
    """Standardise within the part, since what all its rows share relates none of them."""
    centred = states - states.mean(axis=0)
    scaled = centred / np.maximum(centred.std(axis=0), 1e-12)
    lengths = np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-12)
    return (scaled / lengths).astype(np.float32)
