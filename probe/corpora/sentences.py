"""Which implicit relations lie inside one sentence. The thesis's implicit split has none such."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from probe.corpora.relation import Corpus, Relation
from probe.errors import ProbeError

IMPLICIT_TYPES = "Implicit", "EntRel"
COLUMN = "intersentential"  # in which a table can state it, as `grids.column_key` spells that

_ANSWERS = dict.fromkeys(("yes", "true", "1", "1.0"), True)
_ANSWERS |= dict.fromkeys(("no", "false", "0", "0.0"), False)
_ENDS_IN_A_STOP = re.compile(r"[.?!…][\s\"'”’»)\]]*$")
_OPENS_WITH_I = re.compile(r"\W*I\b")
_HARDLY_ANY = 0.1


class InsideSentences(NamedTuple):
    """Rows of a corpus."""

    told: frozenset[int]  # by the format, or by a table's column
    guessed: frozenset[int]  # from punctuation and capitals, where nothing tells


def inside_sentences(corpus: Corpus) -> InsideSentences:
    told, untold = set(), {}
    for row, relation in enumerate(corpus):
        if relation.type not in IMPLICIT_TYPES:
            continue
        is_between = _stated_as_between(relation)
        if is_between is None:
            untold[row] = relation
        elif not is_between:
            told.add(row)
    guessed = {row for row, relation in untold.items() if not relation.inter_sentential}
    # Arguments in the PDTB's style lack their stop. "I" is then no sign that a sentence goes on.
    if guessed and _lack_stops(list(untold.values())):
        guessed = {row for row in guessed if not _OPENS_WITH_I.match(untold[row].arg2)}
    return InsideSentences(frozenset(told), frozenset(guessed))


def _stated_as_between(relation: Relation) -> bool | None:
    """Say whether a relation lies between sentences, or give None if its file does not tell."""
    cell = dict(relation.other_columns).get(COLUMN, "").strip()
    if not cell:
        return relation.inter_sentential if relation.has_known_sentences else None
    if cell.casefold() not in _ANSWERS:
        raise ProbeError(
            f"The column inter_sentential has {cell[:20]!r} for {relation.text[:40]!r}. "
            "Write yes or no, or leave the cell empty."
        )
    return _ANSWERS[cell.casefold()]


def _lack_stops(relations: Sequence[Relation]) -> bool:
    n_with_stop = sum(bool(_ENDS_IN_A_STOP.search(relation.arg1[-20:])) for relation in relations)
    return n_with_stop < _HARDLY_ANY * len(relations)
