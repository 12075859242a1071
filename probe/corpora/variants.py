"""Relations with one thing taken away, and all else kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from probe.corpora.detokenise import detokenise
from probe.corpora.excerpts import Excerpt, excerpt
from probe.corpora.relation import Relation
from probe.corpora.spans import Piece, in_sequence, join, without

_CONTEXT = 500  # characters on each side, so that a long text does not cost its square


def without_connective(relation: Relation) -> Relation:
    if not relation.text_without_connective:
        return relation
    *arguments, connective = relation.pieces
    pieces = (*(tuple(without(argument, connective)) for argument in arguments), ())
    return replace(relation, text=relation.text_without_connective, pieces=pieces)


def as_two_arguments(relation: Relation) -> Relation:
    """Give Arg1, a space and Arg2, whatever their order in the document, and no connective."""
    if not (relation.arg1 and relation.arg2):
        return replace(without_connective(relation), connective="", text_without_connective="")
    arg1, arg2 = (_without_explicit_connective(relation, n) for n in range(2))
    return replace(
        relation,
        arg1=arg1,
        arg2=arg2,
        text=f"{arg1} {arg2}",
        connective="",
        text_without_connective="",
        pieces=(*in_sequence(arg1, arg2), ()),
    )


def _without_explicit_connective(relation: Relation, n: int) -> str:
    """Give one argument. The PDTB's lack the connective already, but a table's may hold it."""
    text, pieces = (relation.arg1, relation.arg2)[n], relation.pieces[n]
    whole, bare = join(pieces), join(without(pieces, relation.pieces[2]))
    if relation.type != "Explicit" or bare in (whole, ""):
        return text
    return bare if text == whole else detokenise(bare)


def as_seen(relation: Relation, span: str, direction: str) -> Relation:
    """Keep what a model that reads in one `direction` has seen when it leaves the span."""
    if relation.target:
        return around_target(relation, direction)
    pooled = excerpt(relation, span)
    if not pooled or not pooled.ranges or direction not in ("forward", "backward"):
        return relation
    stretches = pooled.ranges + pooled.beside
    start = min(stretches)[0] if direction == "backward" else 0
    end = max(stretches)[1] if direction == "forward" else len(relation.text)
    if end - start == len(relation.text):
        return relation

    def visible(argument: str) -> str:
        ranges = (excerpt(relation, argument) or Excerpt("")).ranges
        if ranges and start <= ranges[0][0] and ranges[-1][1] <= end:
            return getattr(relation, argument)
        pieces = (relation.text[max(first, start) : min(last, end)] for first, last in ranges)
        return " ".join(filter(None, pieces))

    text = relation.text[start:end]
    return replace(relation, text=text, arg1=visible("arg1"), arg2=visible("arg2"))


def around_target(relation: Relation, direction: str) -> Relation:
    """Make Arg2 of a marked stretch, and Arg1 of what precedes it. `target` keeps its position."""
    assert relation.target
    start, end = relation.target
    text = relation.text
    before = "" if direction == "backward" else text[max(start - _CONTEXT, 0) : start]
    after = "" if direction == "forward" else text[end : end + _CONTEXT]
    return replace(
        relation, arg1=before, arg2=text[start:end], text=before + text[start:end] + after
    )


def with_rest_of_token(seen: Relation, whole: Relation, token_ends: Sequence[int]) -> Relation:
    """Where a marked stretch ends inside a token, the model has read the rest of that too."""
    end = whole.target[1] if whole.target else len(whole.text)
    reached = min((place for place in token_ends if place >= end), default=end)
    return replace(seen, text=seen.text + whole.text[end:reached])


def with_exchanged_arg1(relations: Sequence[Relation], rng: np.random.Generator) -> list[Relation]:
    """Give each relation the Arg1 of another relation of its document.

    That one is of the same sort, so that a clause does not replace a sentence. A relation with no
    such neighbour, or with no document, stays as it is. That can only understate the cost.
    """
    offered: dict[object, dict[str, None]] = {}
    for relation in relations:
        offered.setdefault(_exchange_group(relation), {})[relation.arg1] = None
    pools = {sort: list(arguments) for sort, arguments in offered.items()}
    changed = []
    for relation in relations:
        pool = pools[_exchange_group(relation)]
        drawn = (pool[n] for n in rng.choice(len(pool), min(3, len(pool)), replace=False))
        other = next((text for text in drawn if text not in (relation.arg1, relation.arg2)), None)
        if other and relation.arg1 and relation.doc:
            changed.append(_with_arg1(relation, other))
        else:
            changed.append(relation)
    return changed


def _with_arg1(relation: Relation, other: str) -> Relation:
    if relation.arg1 in relation.text:
        text = relation.text.replace(relation.arg1, other, 1)
        arg1 = relation.pieces[0]
        pieces = (Piece(arg1[0].start, arg1[-1].end, other),), *relation.pieces[1:]
    else:  # Something stands between the pieces of Arg1.
        text = " ".join(filter(None, [other, relation.connective, relation.arg2]))
        first, connective, second = in_sequence(other, relation.connective, relation.arg2)
        pieces = first, second, connective
    return replace(relation, arg1=other, text=text, pieces=pieces)


def _exchange_group(relation: Relation) -> object:
    return relation.doc, relation.type == "Explicit", relation.inter_sentential
