"""The connectives that signal a sense, as a corpus shows them."""

from __future__ import annotations

import re
from collections import Counter

from probe.corpora.labels import is_under
from probe.corpora.mining import SENSE_OF_CONNECTIVE
from probe.corpora.relation import Corpus

_MOST = 8
_LEAST_USES = 3
_LEAST_SHARE = 0.7  # of a connective's uses that must have the sense
_WORDS = re.compile(r"[^\W\d]+(?: [^\W\d]+)*")


def typical_connectives(corpus: Corpus, sense: str) -> list[str]:
    """List the sense's commonest unambiguous ones. A corpus that marks none gets English ones."""
    marked = [
        r for r in corpus if r.type == "Explicit" and _WORDS.fullmatch(r.connective.strip(","))
    ]
    if not marked:
        return [c for c, name in SENSE_OF_CONNECTIVE.items() if name.casefold() == sense.casefold()]
    uses, with_sense = Counter[str](), Counter[str]()
    for relation in marked:
        connective = relation.connective.strip(",").lower()
        uses[connective] += 1
        with_sense[connective] += any(is_under(label, sense) for label in relation.senses)
    return [
        connective
        for connective, n in with_sense.most_common()
        if n >= max(_LEAST_USES, _LEAST_SHARE * uses[connective])
    ][:_MOST]
