"""Connectives: those that signal a sense in a corpus, and mining relations by them.

Mining makes relations from raw English text by its unambiguous connectives (Marcu and Echihabi
2002). The labels come from connectives, not from annotators. The "Implicit" relations are explicit
ones with the connective taken out, which is not the same as relations that never needed one.
"""

from __future__ import annotations

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from probe.corpora.labels import is_under
from probe.corpora.relation import Corpus, Relation

# Connectives that open a sentence. A comma marks those that are connectives only before one.
_OPENING = {
    "Comparison": "But|Yet|However,|Nevertheless|Still,|On the other hand|On the contrary"
    "|By contrast|In contrast|Nonetheless",
    "Contingency": "Therefore|Consequently|As a result,|Hence|Accordingly|Thus,|So,"
    "|For this reason|For that reason|In consequence,",
    "Expansion": "And|Moreover|Furthermore|In addition,|Also,|Besides,|For example|For instance"
    "|In fact|Indeed,|In short,|In other words|In particular,",
    "Temporal": "Then|Afterwards|Meanwhile|In the meantime|In the mean time|Later,|Subsequently"
    "|Previously|Soon afterwards|Presently|Thereafter|At last|After that,|Since then",
}
# Connectives that join two clauses of one sentence.
_JOINING = {
    "Comparison": "but|although|whereas",
    "Contingency": "because|for|and therefore|and consequently|so that",
    "Expansion": "for example,|for instance,|in fact,|indeed,|and",
    "Temporal": "and then|and afterwards|as soon as|until|till|before|after",
}
# Connectives that stand between commas after the first words of a sentence.
_MEDIAL = {
    "Comparison": "however|nevertheless",
    "Contingency": "therefore|consequently|accordingly",
    "Expansion": "moreover|furthermore|also|for example|for instance|indeed|in fact",
    "Temporal": "meanwhile|afterwards|subsequently",
}
_SENSE_OF_CONNECTIVE = {
    connective.rstrip(",").casefold(): sense
    for table in (_OPENING, _JOINING, _MEDIAL)
    for sense, connectives in table.items()
    for connective in connectives.split("|")
}
_PRONOUN = r"(?:I|he|she|we|they|it (?:is|was|has|had|would|will)|there (?:is|was|are|were))\b"
_OPENS = re.compile(rf"((?:{'|'.join(_OPENING.values())}),?) (\w.*)")
# `and` is a clause's connective only after a semicolon, and `for` only after punctuation.
_JOINS = re.compile(
    rf"(.+?)(?:(?<=;)|(?<=,)(?! and {_PRONOUN})|(?! (?:and|for) {_PRONOUN})) "
    rf"({'|'.join(_JOINING.values())}) ({_PRONOUN}.*)"
)
_INTERRUPTS = re.compile(rf"([^,;:]{{1,60}}), ({'|'.join(_MEDIAL.values())}), (.+)")
_ANY_CONNECTIVE = re.compile(rf"(?:{'|'.join(_SENSE_OF_CONNECTIVE)})\b", re.IGNORECASE)
_SENTENCE_BREAK = re.compile(
    r"(?<=[.?!])(?<!\bMr\.)(?<!\bMrs\.)(?<!\b[A-Z]\.)(?<!\b(?:Dr|St|No|Ms)\.) +(?=[A-Z])"
)
_QUOTATION_MARKS = re.compile(r'["“”]')
_ARGUMENT_LENGTH = range(15, 401)  # characters

_MOST_TYPICAL = 8
_LEAST_USES = 3
_LEAST_SHARE = 0.7  # of a connective's uses that must have the sense
_WORDS = re.compile(r"[^\W\d]+(?: [^\W\d]+)*")


def typical_connectives(corpus: Corpus, sense: str) -> list[str]:
    """List the sense's commonest unambiguous ones. A corpus that marks none gets English ones."""
    marked = [
        r for r in corpus if r.type == "Explicit" and _WORDS.fullmatch(r.connective.strip(","))
    ]
    if not marked:
        english = _SENSE_OF_CONNECTIVE.items()
        return [connective for connective, name in english if name.casefold() == sense.casefold()]
    uses, with_sense = Counter[str](), Counter[str]()
    for relation in marked:
        connective = relation.connective.strip(",").lower()
        uses[connective] += 1
        with_sense[connective] += any(is_under(label, sense) for label in relation.senses)
    return [
        connective
        for connective, n in with_sense.most_common()
        if n >= max(_LEAST_USES, _LEAST_SHARE * uses[connective])
    ][:_MOST_TYPICAL]


def mine(documents: Mapping[str, Sequence[str]], limit: int | None, seed: int) -> list[Relation]:
    """Mine paragraphs by document, keeping at most `limit` relations per sense and type.

    Each find becomes Explicit or Implicit, never both, so that no pair is seen twice.
    """
    finds = {
        relation.text: relation
        for doc, paragraphs in documents.items()
        for paragraph in paragraphs
        for relation in _find(doc, paragraph)
    }
    by_sense = defaultdict(list)
    for position, relation in enumerate(finds.values()):
        by_sense[relation.senses].append((position, relation))
    rng = random.Random(seed)
    kept: dict[int, Relation] = {}
    for group in by_sense.values():
        rng.shuffle(group)
        kept |= dict(group[0::2][:limit])
        kept |= {position: _made_implicit(relation) for position, relation in group[1::2][:limit]}
    return [kept[position] for position in sorted(kept)]


def _find(doc: str, paragraph: str) -> Iterator[Relation]:
    sentences = _SENTENCE_BREAK.split(_QUOTATION_MARKS.sub("", paragraph))
    for before, sentence in pairwise(["", *sentences]):
        text = f"{before} {sentence}"
        if match := _OPENS.fullmatch(sentence):
            arg1, connective, arg2 = before, match[1], match[2]
        elif match := _INTERRUPTS.fullmatch(sentence):
            arg1, connective, arg2 = before, match[2], f"{match[1]} {match[3]}"
        elif match := _JOINS.fullmatch(sentence):
            arg1, connective, arg2, text = match[1], match[2], match[3], sentence
        else:
            continue
        is_whole = arg1[:1].isupper() and arg2.endswith((".", "?", "!"))
        fits = len(arg1) in _ARGUMENT_LENGTH and len(arg2) in _ARGUMENT_LENGTH
        if is_whole and fits and not _ANY_CONNECTIVE.match(arg2):
            sense = _SENSE_OF_CONNECTIVE[connective.rstrip(",").casefold()]
            yield Relation(doc, "Explicit", (sense,), arg1, arg2, text, connective)


def _made_implicit(relation: Relation) -> Relation:
    """Write the arguments as two plain sentences, so that nothing shows where the word was."""
    arg1 = relation.arg1.rstrip(",;:-— ")
    if not arg1.endswith((".", "?", "!")):
        arg1 += "."
    arg2 = relation.arg2[0].upper() + relation.arg2[1:]
    text = f"{arg1} {arg2}"
    return replace(relation, type="Implicit", arg1=arg1, arg2=arg2, text=text, connective="")
