"""The plainest baseline: how long a text is."""

from __future__ import annotations

import numpy as np

from probe.corpora.relation import Corpus


def length_features(corpus: Corpus, known: Corpus) -> np.ndarray:
    """Give the log length, and its squared distance from the mean of the `known` texts.

    The second lets middling lengths stand out too.
    """
    lengths, usual = (np.log1p([len(r.text) for r in relations]) for relations in (corpus, known))
    return np.column_stack([lengths, (lengths - usual.mean()) ** 2])
