"""Arbitrary directions, and the covariance of the states along them.

Directions are the neurons after a random rotation, which keeps all that a linear probe can read and
destroys only the meaning of the axes. The covariance depends on no label, so the senses of a split
share it, and it is what gets rotated.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from probe.compiling import compiled
from probe.lasso.submatrix import Scaling, Submatrix
from probe.parallel import parallel_map

_ROUNDS = 2  # of a rotation. One would give every direction almost the same share of a neuron.
_WIDEST_COVARIANCE = 8192  # neurons. A wider one is not stored, unless the states are larger still.
WIDEST_SHARED_PIECE = 4096  # neurons. Five wider ones would take too much memory.
_LEAST_HADAMARD = 2048  # neurons. With few, its entries of one size would not be arbitrary enough.
_LANES = 16  # A sum of fewer neighbouring values than these does not vectorise.
_SMALL_HADAMARD = linalg.hadamard(_LANES, np.float32)
_VALUES_IN_CACHE, _VALUES_PER_THREAD = 1 << 17, 1 << 21
_ROWS_PER_PRODUCT, _BAND = 2048, 256

RowsOf = Callable[[np.ndarray], np.ndarray]  # from their numbers


class Rotation(NamedTuple):
    """Rounds of random signs and a fast transform. It spreads a neuron as a dense one does.

    The transform is the cosine's, or for a large power of two Hadamard's, which is much faster.
    """

    signs: np.ndarray  # (n_rounds, n_neurons). Without any round, nothing is turned.

    @classmethod
    def random(cls, n_neurons: int, rng: np.random.Generator) -> Rotation:
        return cls(rng.choice([-1, 1], (_ROUNDS, n_neurons)).astype(np.float32))

    def turn(self, matrix: np.ndarray, axis: int = 1) -> np.ndarray:
        """Rotate each row, or with an `axis` of 0 each column, in place. Give the same matrix."""
        across = 1 - axis

        def turn_share(share: np.ndarray) -> None:
            size = max(_LANES, _VALUES_IN_CACHE // matrix.shape[axis])
            for block in np.split(share, range(size, share.shape[across], size), across):
                block[:] = self._transform(block.copy(), axis)

        if len(self.signs):
            n_shares = math.ceil(matrix.size / _VALUES_PER_THREAD)
            parallel_map(turn_share, np.array_split(matrix, n_shares, across))
        return matrix

    def _transform(self, block: np.ndarray, axis: int) -> np.ndarray:
        """The `block` is overwritten."""
        width = self.signs.shape[1]
        for signs in self.signs[:, None, :] if axis == 1 else self.signs[:, :, None]:
            if width >= _LEAST_HADAMARD and width.bit_count() == 1:
                block *= signs.astype(block.dtype) / math.sqrt(width)
                block = _hadamard(block, axis)
            else:
                block *= signs
                block = fft.dct(block, axis=axis, norm="ortho", overwrite_x=True)
        return block


def _hadamard(block: np.ndarray, axis: int) -> np.ndarray:
    """Multiply the columns or the rows by Sylvester's matrix. The `block` may be overwritten."""
    if axis == 0:
        _add_and_subtract(block.reshape(-1), block.shape[1], block.size)
        return block
    values = (block.reshape(-1, _LANES) @ _SMALL_HADAMARD).reshape(-1)
    _add_and_subtract(values, _LANES, block.shape[1])
    return values.reshape(block.shape)


@compiled(nogil=True)
def _add_and_subtract(values: np.ndarray, distance: int, limit: int) -> None:
    """Replace pairs by their sum and difference, at a `distance` that doubles up to the `limit`."""
    while distance < limit:
        for start in range(0, len(values), 2 * distance):
            first, second = values[start:], values[start + distance :]
            for i in range(distance):
                first[i], second[i] = first[i] + second[i], first[i] - second[i]
        distance *= 2


class Scatter(NamedTuple):
    """The sums of products of the neurons over some rows, standardised by those rows."""

    states: Submatrix
    bands: list[np.ndarray]  # of rows, each from the diagonal on. The rest is their mirror image.

    @classmethod
    def of(cls, states: Submatrix) -> Scatter:
        widths = range(states.X.shape[1], 0, -_BAND)
        bands = [np.zeros((min(_BAND, width), width), np.float32) for width in widths]

        def add_to_band(block: np.ndarray, number: int) -> None:
            onwards = block[:, number * _BAND :]
            bands[number] += onwards[:, :_BAND].T @ onwards

        for rows in np.array_split(states.rows, 1 + len(states) // _ROWS_PER_PRODUCT):
            parallel_map(partial(add_to_band, standardised(states, rows)), range(len(bands)))
        return cls(states, bands)


class Covariance:
    """The sums of products of standardised neurons. Of very wide states, they are never stored."""

    def __init__(self, states: Submatrix, pieces: Sequence[Scatter] = ()) -> None:
        """It is put together from those of the `pieces` that make up its rows, if any do."""
        self._states = states
        self._pieces = [piece for piece in pieces if np.isin(piece.states.rows, states.rows).all()]
        self._is_stored = states.X.shape[1] <= max(_WIDEST_COVARIANCE, len(states))
        if self._is_stored and sum(len(piece.states) for piece in self._pieces) != len(states):
            self._pieces = [Scatter.of(states)]

    def rotated(self, rotation: Rotation) -> tuple[np.ndarray, RowsOf]:
        """Give the diagonal, and a function that gives any rows."""
        if self._is_stored:
            matrix = _joined(self._pieces, self._states)
            rotation.turn(matrix, axis=1)
            rotation.turn(matrix, axis=0)
            return matrix.diagonal(), matrix.__getitem__
        turned = rotation.turn(standardised(self._states, self._states.rows))
        zeros = np.zeros(turned.shape[1])
        states = Submatrix(turned).take(slice(None), Scaling.of(zeros, zeros + 1))

        def rows_of(columns: np.ndarray) -> np.ndarray:
            return states.times(states.columns(columns)).astype(np.float32)

        return np.einsum("ij,ij->j", turned, turned), rows_of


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
    joined = np.empty((len(means), len(means)), np.float32)

    def join_band(number: int) -> None:
        rows, columns = slice(number * _BAND, (number + 1) * _BAND), slice(number * _BAND, None)
        total = between[:, rows].T @ between[:, columns]
        for piece, scale in zip(pieces, scales, strict=True):
            _add_scaled(piece.bands[number], scale[columns], total)
        joined[rows, columns], joined[columns, rows] = total, total.T

    parallel_map(join_band, range(len(pieces[0].bands)))
    return joined


@compiled(nogil=True)
def _add_scaled(band: np.ndarray, scales: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(band)):
        for j in range(len(scales)):
            total[i, j] += band[i, j] * scales[j] * scales[i]
