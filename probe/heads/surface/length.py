"""The plainest baseline: how long a text is."""

from __future__ import annotations

import numpy as np

from probe.corpora.relation import Corpus


def length_features(corpus: Corpus, n_known: int) -> np.ndarray:
    """Give the log length, and its squared distance from the mean of the first texts.

    The second lets middling lengths stand out too.
    """
    lengths = np.log1p([len(relation.text) for relation in corpus])
    return np.column_stack([lengths, (lengths - lengths[:n_known].mean()) ** 2])
