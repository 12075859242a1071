"""What a text is made of: the shares of its commonest characters and tokens.

A model's mean state is close to linear in these. Trees would need many splits for a sum of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from probe.corpora.relation import Relation
from probe.heads.surface.pieces import tokens

_N_COMMONEST = 48


def share_features(relations: Sequence[Relation], n_known: int) -> np.ndarray:
    """Give shares in the text and in each argument, and counts in the text.

    The first `n_known` relations decide which pieces are the commonest.
    """
    blocks = []
    for cut in (list, tokens):
        known = Counter(chain.from_iterable(cut(r.text.casefold()) for r in relations[:n_known]))
        commonest = [piece for piece, _ in known.most_common(_N_COMMONEST)]
        for field in ("text", "arg1", "arg2"):
            counts = np.empty((len(relations), len(commonest) + 1), np.float32)
            for row, relation in zip(counts, relations, strict=True):
                pieces = Counter(cut(getattr(relation, field).casefold()))
                row[:] = [pieces.total() or 1, *(pieces.get(piece, 0) for piece in commonest)]
            blocks += [counts[:, 1:] / counts[:, :1], *([counts] if field == "text" else [])]
    return np.hstack(blocks)
