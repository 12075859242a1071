"""Texts with the relation between their arguments destroyed, and all else kept."""

from __future__ import annotations

import numpy as np

from probe.corpora.relation import Corpus, Relation


def with_exchanged_arg1(corpus: Corpus, rng: np.random.Generator) -> list[str]:
    """Give each relation's text with the Arg1 of another relation of its document.

    That one is of the same sort, so that a clause does not replace a sentence. A relation with no
    such neighbour keeps its text, which can only understate what the exchange costs.
    """
    offered: dict[object, dict[str, None]] = {}
    for relation in corpus:
        offered.setdefault(_sort(relation), {})[relation.arg1] = None
    pools = {sort: list(arguments) for sort, arguments in offered.items()}
    texts = []
    for r in corpus:
        pool = pools[_sort(r)]
        drawn = (pool[n] for n in rng.choice(len(pool), min(3, len(pool)), replace=False))
        other = next((text for text in drawn if text not in (r.arg1, r.arg2)), None)
        if other is None:
            texts.append(r.text)
        elif r.arg1 in r.text:
            texts.append(r.text.replace(r.arg1, other, 1))
        else:  # Something stands between the pieces of Arg1.
            texts.append(" ".join(filter(None, [other, r.connective, r.arg2])))
    return texts


def _sort(relation: Relation) -> object:
    return relation.doc, relation.type == "Explicit", relation.inter_sentential
