"""Are senses kept apart?"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class SharedNeurons(NamedTuple):
    shared: int
    expected: float
    p: float


def overlap(
    first: Collection[Hashable], second: Collection[Hashable], n_neurons: int
) -> SharedNeurons:
    """Count the neurons that two probes share, against sets of those sizes drawn at random."""
    shared = len(set(first) & set(second))
    p = stats.hypergeom.sf(shared - 1, n_neurons, len(first), len(second)) if shared else 1.0
    return SharedNeurons(shared, len(first) * len(second) / n_neurons, float(p))


def dci(weights: Sequence[Mapping[Hashable, float]], n_neurons: int) -> tuple[float, float] | None:
    """Give disentanglement and completeness (Eastwood and Williams 2018) from each sense's weights.

    The first is 1 if each neuron serves one sense, and the second if each sense needs one neuron.
    Both need two senses with active neurons.
    """
    active = [by_neuron for by_neuron in weights if by_neuron]
    if len(active) < 2 or n_neurons < 2:
        return None
    neurons = dict.fromkeys(neuron for by_neuron in active for neuron in by_neuron)
    importance = np.abs([[by_neuron.get(n, 0.0) for n in neurons] for by_neuron in active])
    importance /= importance.sum(axis=1, keepdims=True)  # Every sense counts alike.
    used = importance[:, importance.any(axis=0)]
    purity = 1 - stats.entropy(used, base=len(active), axis=0)
    compactness = 1 - stats.entropy(importance, base=n_neurons, axis=1)
    return float(np.average(purity, weights=used.sum(axis=0))), float(compactness.mean())
