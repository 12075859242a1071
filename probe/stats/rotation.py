"""Arbitrary directions, and the covariance of the states along them.

Directions are the neurons after a random rotation, which keeps all that a linear probe can read and
destroys only the meaning of the axes. The covariance depends on no label, so the senses of a split
share it, and it is what gets rotated.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from probe.lasso.submatrix import Submatrix

_ROUNDS = 2  # of a rotation. One would give every direction almost the same share of a neuron.
_WIDEST_COVARIANCE = 8192  # neurons. A wider one is not kept, unless the states are larger still.
WIDEST_SHARED_PIECE = 4096  # neurons. Five wider ones would take too much memory.
_VALUES_IN_CACHE = 1 << 17
_ROWS_PER_PRODUCT = 4096


class Rotation(NamedTuple):
    """Rounds of random signs and a cosine transform. It spreads a neuron as a dense one does."""

    signs: np.ndarray  # (n_rounds, n_neurons). Without any round, nothing is turned.

    @classmethod
    def random(cls, n_neurons: int, rng: np.random.Generator) -> Rotation:
        return cls(rng.choice([-1, 1], (_ROUNDS, n_neurons)).astype(np.float32))

    def turn(self, rows: np.ndarray) -> np.ndarray:
        if not len(self.signs):
            return rows
        turned = np.empty(rows.shape, rows.dtype)
        for block in _blocks(*rows.shape):
            turned[block] = self._transform(rows[block].copy(), axis=1)
        return turned

    def turn_both_sides(self, square: np.ndarray) -> np.ndarray:
        turned = self.turn(square)
        for block in _blocks(*square.shape) if len(self.signs) else ():
            turned[:, block] = self._transform(turned[:, block].copy(), axis=0)
        return turned

    def _transform(self, block: np.ndarray, axis: int) -> np.ndarray:
        """The `block` is overwritten."""
        for signs in self.signs:
            block *= np.expand_dims(signs, 1 - axis)
            block = fft.dct(block, axis=axis, norm="ortho", overwrite_x=True)
        return block


class Scatter(NamedTuple):
    """The sums of products of the neurons over some rows, standardised by those rows."""

    states: Submatrix
    products: np.ndarray  # (n_neurons, n_neurons)

    @classmethod
    def of(cls, states: Submatrix) -> Scatter:
        first, *others = np.array_split(states.rows, 1 + len(states) // _ROWS_PER_PRODUCT)
        products = _products(standardised(states, first))
        for rows in others:
            products += _products(standardised(states, rows))
        return cls(states, products)


class Covariance:
    """The sums of products of standardised neurons. It keeps them, or else the states."""

    def __init__(self, states: Submatrix, pieces: Sequence[Scatter] = ()) -> None:
        """It is put together from those of the `pieces` that make up its rows, if any do."""
        inside = [piece for piece in pieces if np.isin(piece.states.rows, states.rows).all()]
        self._is_kept = states.X.shape[1] <= max(_WIDEST_COVARIANCE, len(states))
        if not self._is_kept:
            self._matrix = standardised(states, states.rows)
        elif sum(len(piece.states) for piece in inside) == len(states):
            self._matrix = _joined(inside, states)
        else:
            self._matrix = Scatter.of(states).products

    def rotated(self, rotation: Rotation) -> tuple[np.ndarray, Callable[[int], np.ndarray]]:
        """Give the diagonal, and a function that gives any row."""
        if self._is_kept:
            matrix = rotation.turn_both_sides(self._matrix)
            return matrix.diagonal(), matrix.__getitem__
        states = rotation.turn(self._matrix)
        return np.einsum("ij,ij->j", states, states), lambda n: states[:, n] @ states


def standardised(known: Submatrix, rows: np.ndarray) -> np.ndarray:
    """Give some rows, on the scale of those that are known."""
    means, _, factors = known.scaling
    block = known.X[rows]
    block -= means.astype(block.dtype)
    block *= factors.astype(block.dtype)
    return block.astype(np.float32, copy=False)


def _joined(pieces: Sequence[Scatter], whole: Submatrix) -> np.ndarray:
    """Add the scatter within each piece, on the whole's scale, to that between their means."""
    means, _, factors = whole.scaling
    offsets = [np.sqrt(len(p.states)) * (p.states.scaling.means - means) * factors for p in pieces]
    between = np.array(offsets, np.float32)
    scales = [(piece.states.scaling.scales * factors).astype(np.float32) for piece in pieces]
    joined = np.empty(pieces[0].products.shape, np.float32)
    for block in _blocks(len(joined), len(joined)):
        total = between[:, block].T @ between
        for piece, scale in zip(pieces, scales, strict=True):
            rescaled = piece.products[block] * scale
            rescaled *= scale[block, None]
            total += rescaled
        joined[block] = total
    return joined


def _products(block: np.ndarray) -> np.ndarray:
    return block.T @ block


def _blocks(n_rows: int, width: int) -> list[slice]:
    """Divide a matrix into slices that stay in the cache."""
    size = max(16, _VALUES_IN_CACHE // width)
    return [slice(start, start + size) for start in range(0, n_rows, size)]
