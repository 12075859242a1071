"""What a text is made of: the shares of its commonest characters and tokens.

A model's mean state is close to linear in these. Trees would need many splits for a sum of them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from probe.corpora.relation import Relation
from probe.heads.surface.counting import count_ngrams, count_pieces
from probe.heads.surface.pieces import tokens

_N_COMMONEST = 48


def share_features(relations: Sequence[Relation], n_known: int) -> np.ndarray:
    """Give shares in the text and in each argument, and counts in the text.

    The first `n_known` relations decide which pieces are the commonest.
    """
    texts = [getattr(r, field).casefold() for field in ("text", "arg1", "arg2") for r in relations]
    blocks = []
    for counts in (count_ngrams(texts, range(1, 2)), count_pieces(texts, tokens)[0]):
        known = counts[:n_known].sum(axis=0).A1
        commonest = np.argsort(-known, kind="stable")[: min(_N_COMMONEST, np.count_nonzero(known))]
        totals = np.maximum(counts.sum(axis=1).A, 1)
        table = np.hstack([totals, counts[:, commonest].toarray()])
        text, arg1, arg2 = np.split(table[:, 1:] / totals, 3)
        blocks += [text, table[: len(relations)], arg1, arg2]
    return np.hstack(blocks)
