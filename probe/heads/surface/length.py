"""The plainest baseline: how long a text is."""

from __future__ import annotations

import numpy as np

from probe.corpora.relation import Corpus


def length_features(corpus: Corpus, n_known: int) -> np.ndarray:
    """Give the log length, and its squared distance from the mean of the first texts.

    The second lets middling lengths stand out too. A marked stretch adds its position and size.
    """
    lengths = np.log1p(
        [[len(r.text), *((r.target[0], len(r.arg2)) if r.target else ())] for r in corpus]
    )
    return np.hstack([lengths, (lengths - lengths[:n_known].mean(axis=0)) ** 2])
