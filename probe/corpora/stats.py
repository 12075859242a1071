"""What a corpus holds, and what became of every row of its files."""

from __future__ import annotations

from collections import Counter
from typing import Any

from probe.corpora.labels import TYPES, sense_order, top_level
from probe.corpora.relation import Corpus

_NO_TYPE = "(no type)"
# Rows per type, in the order of TYPES: as commonly given for PDTB 2, and for PDTB 3's update.
_PUBLISHED = {
    "PDTB 2": (18459, 16053, 624, 0, 5210, 0, 254),
    "PDTB 3": (24240, 21827, 1498, 140, 5538, 146, 287),
}
_N_WSJ_SECTIONS = 25


def edition(corpus: Corpus) -> str | None:
    """Name the PDTB edition, if the corpus has documents from all its sections."""
    sections = {r.doc[4:6] for r in corpus if r.doc.startswith("wsj_")}
    return excerpted_edition(corpus) if len(sections) >= _N_WSJ_SECTIONS else None


def excerpted_edition(corpus: Corpus) -> str | None:
    """Name the PDTB edition that any documents are from. Other corpora share its formats."""
    if not any(relation.doc.startswith("wsj_") for relation in corpus):
        return None
    return {"pdtb2": "PDTB 2", "pdtb3": "PDTB 3"}.get(corpus.format[:5])


def statistics(corpus: Corpus) -> dict[str, Any]:
    """Count relations by type and top-level sense. One with two senses counts under both."""
    ledger = corpus.ledger
    types = [kind for kind in (*TYPES, "") if ledger.rows_by_type[kind]]
    by_type = Counter(r.type for r in corpus)
    cells = Counter((r.type, sense) for r in corpus for sense in set(map(top_level, r.senses)))
    senses = sorted({sense for _, sense in cells}, key=sense_order)
    skipped: dict[str, list[str]] = {}
    for skip in ledger.skipped:
        skipped.setdefault(skip.reason, []).append(skip.place)
    result = {
        "corpus": corpus.name,
        "caveat": corpus.caveat,
        "format": corpus.format,
        "n_relations": len(corpus),
        "n_documents": len({r.doc for r in corpus if r.doc}),
        "n_rows": ledger.n_rows,
        "n_merged": ledger.n_merged,
        "n_detokenised": ledger.n_detokenised,
        "n_repeated_texts": len(corpus) - len({r.example for r in corpus}),
        "n_explicit_without_span": sum(r.type == "Explicit" and not r.connective for r in corpus),
        "n_implicit_within_sentence": sum(
            r.type == "Implicit" and not r.inter_sentential for r in corpus
        ),
        "parts": dict(Counter(r.part for r in corpus if r.part)),
        "types": {
            kind or _NO_TYPE: {
                "rows": ledger.rows_by_type[kind],
                "relations": by_type[kind],
                "senses": {sense: cells[kind, sense] for sense in senses},
            }
            for kind in types
        },
        "skipped": skipped,
        "unknown_labels": dict(ledger.unknown_labels),
    }
    name = edition(corpus)
    if name:
        result["published"] = {
            "edition": name,
            "rows": dict(zip(TYPES, _PUBLISHED[name], strict=True)),
        }
    return result
