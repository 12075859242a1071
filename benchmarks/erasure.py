"""Our LEACE against concept-erasure's, at 4,096 neurons: python -m benchmarks.erasure"""

from functools import partial

import numpy as np
import torch
from concept_erasure import LeaceEraser

from benchmarks.common import timed
from probe.lasso.submatrix import Submatrix
from probe.stats.erasure import Whitening

N_NEURONS, N_FACTORS = 4096, 64


def ours(X, concepts):
    rows = np.arange(len(X))
    whitening = Whitening(Submatrix(X, rows))
    return [whitening.eraser(concept)(X, rows) for concept in concepts]


def theirs(X, concepts):
    states = torch.from_numpy(X)
    return [LeaceEraser.fit(states, torch.from_numpy(z))(states).numpy() for z in concepts]


def main():
    """Time one fold's work: a concept and its shuffled copy."""
    rng = np.random.default_rng(0)
    ours(rng.standard_normal((50, 16), "f4"), [rng.standard_normal((50, 1), "f4")])  # to compile
    for n_rows in (3200, 16000):
        factors = rng.standard_normal((n_rows, N_FACTORS), "f4")
        X = factors @ rng.standard_normal((N_FACTORS, N_NEURONS), "f4") / 8
        X += rng.standard_normal(X.shape, "f4")
        concept = factors[:, :1].copy()
        for erase in (ours, theirs):
            (erased, _), seconds = timed(partial(erase, X, [concept, rng.permutation(concept)]))
            left, whole = (np.abs((concept - concept.mean()).T @ x).max() for x in (erased, X))
            print(f"{n_rows} rows, {erase.__name__}: {seconds:.1f} s; {left / whole:.0e} is left")


if __name__ == "__main__":
    main()
