"""The articles that PDTB 2's and CoNLL's annotations were made on, where they lie beside them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from probe.corpora.decoding import decode, read_bytes
from probe.corpora.spans import Piece, Span, cut
from probe.errors import ProbeError


class Articles:
    """Stored texts have lost their line feeds ("think.The"). The article still has them."""

    def __init__(self, annotation: Path) -> None:
        folder = annotation.absolute().parent
        self._roots = [
            raw for base in (folder, *folder.parents[:3]) if (raw := base / "raw").is_dir()
        ]
        self._doc, self._text = "", ""

    def pieces(self, doc: str, spans: Sequence[Span], stored: str) -> tuple[Piece, ...]:
        """Cut from the article where it agrees with the stored text, and otherwise from that."""
        if doc != self._doc:
            self._doc, self._text = doc, self._read(doc)
        pieces = tuple(Piece(start, end, self._text[start:end]) for start, end in spans)
        if "".join("".join(piece.text for piece in pieces).split()) == "".join(stored.split()):
            return pieces
        trimmed = "\n".join(line.strip() for line in stored.split("\n"))
        return max(cut(spans, stored), cut(spans, trimmed), key=len)

    def _read(self, doc: str) -> str:
        if doc != Path(doc).name:  # A document's name must not lead out of raw/.
            return ""
        section = doc[4:6]  # of wsj_SSNN
        for root in self._roots:
            for raw in (root / doc, root / "wsj" / section / doc, root / section / doc):
                if raw.is_file():
                    with suppress(ProbeError):  # The stored text serves for a damaged article.
                        return decode(raw, read_bytes(raw))
        return ""
