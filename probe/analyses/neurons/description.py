"""All that can be said of a neuron without interfering with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from probe.analyses.neurons.responses import Context, Jump
from probe.tasks.metrics import auc

_N_BINS = 30
_N_NEAREST = 5


@dataclass(frozen=True)
class Histogram:
    """The neuron's read-out on the relations of one sense."""

    sense: str
    counts: list[int]
    mean: float
    auc: float | None  # of the read-out alone, against all other relations


@dataclass(frozen=True)
class Neighbour:
    neuron: int
    r: float  # over relations


@dataclass(frozen=True, kw_only=True)
class Description:
    neuron: int
    label: str
    n_relations: int
    n_traced: int  # of them, character by character
    highest: list[Context]
    lowest: list[Context]
    rises: list[Jump]
    falls: list[Jump]
    explained_by_character: dict[str, float]  # by factor: the share of the variance
    explained_by_relation: dict[str, float]
    edges: list[float]  # of the histograms' bins
    histograms: list[Histogram]
    nearest: list[Neighbour]


def bin_edges(values: np.ndarray) -> list[float]:
    return np.histogram_bin_edges(values.astype(np.float64), _N_BINS).tolist()


def histograms(values: np.ndarray, members: Mapping[str, np.ndarray]) -> list[Histogram]:
    """`members` marks each sense's relations."""
    return [
        Histogram(
            sense,
            np.histogram(values[has_sense], bin_edges(values))[0].tolist(),
            float(values[has_sense].mean()),
            None if has_sense.all() else auc(values, has_sense),
        )
        for sense, has_sense in members.items()
        if has_sense.any()
    ]


def nearest(X: np.ndarray, neurons: Sequence[int]) -> list[list[Neighbour]]:
    """List, for each neuron, the others that correlate with it most, in either direction."""
    centred = X - X.mean(axis=0, dtype=np.float64).astype(X.dtype)
    norms = np.linalg.norm(centred, axis=0)
    centred /= np.where(norms > 0, norms, 1)
    neighbours = []
    for neuron, r in zip(neurons, centred[:, list(neurons)].T @ centred, strict=True):
        others = [n for n in np.argsort(-np.abs(r), kind="stable").tolist() if n != neuron]
        neighbours.append([Neighbour(n, float(r[n])) for n in others[:_N_NEAREST]])
    return neighbours
