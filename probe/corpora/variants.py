"""Relations with one thing taken away, and all else kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from probe.corpora.relation import Relation
from probe.corpora.spans import Piece, in_sequence, without


def without_connective(relation: Relation) -> Relation:
    if not relation.text_without_connective:
        return relation
    *arguments, connective = relation.pieces
    pieces = (*(tuple(without(own, connective)) for own in arguments), ())
    return replace(relation, text=relation.text_without_connective, pieces=pieces)


def with_exchanged_arg1(relations: Sequence[Relation], rng: np.random.Generator) -> list[Relation]:
    """Give each relation the Arg1 of another relation of its document.

    That one is of the same sort, so that a clause does not replace a sentence. A relation with no
    such neighbour stays as it is, which can only understate what the exchange costs.
    """
    offered: dict[object, dict[str, None]] = {}
    for relation in relations:
        offered.setdefault(_sort(relation), {})[relation.arg1] = None
    pools = {sort: list(arguments) for sort, arguments in offered.items()}
    changed = []
    for r in relations:
        pool = pools[_sort(r)]
        drawn = (pool[n] for n in rng.choice(len(pool), min(3, len(pool)), replace=False))
        other = next((text for text in drawn if text not in (r.arg1, r.arg2)), None)
        changed.append(_with_arg1(r, other) if other and r.arg1 else r)
    return changed


def _with_arg1(r: Relation, other: str) -> Relation:
    if r.arg1 in r.text:
        text, own = r.text.replace(r.arg1, other, 1), r.pieces[0]
        pieces = (Piece(own[0].start, own[-1].end, other),), *r.pieces[1:]
    else:  # Something stands between the pieces of Arg1.
        text = " ".join(filter(None, [other, r.connective, r.arg2]))
        first, connective, second = in_sequence(other, r.connective, r.arg2)
        pieces = first, second, connective
    return replace(r, arg1=other, text=text, pieces=pieces)


def _sort(relation: Relation) -> object:
    return relation.doc, relation.type == "Explicit", relation.inter_sentential
