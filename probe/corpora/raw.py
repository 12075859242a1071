"""Unannotated text, for training a model and for mining relations."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from probe.corpora.decoding import plain_name, read_text
from probe.errors import error_at


def read_documents(paths: Iterable[Path]) -> dict[str, list[str]]:
    """Read files, and the .txt files of folders, as paragraphs by document name.

    Blank lines separate paragraphs. In a file without any, each line is a paragraph.
    """
    documents: dict[str, list[str]] = {}
    for path in paths:
        files = sorted([*path.rglob("*.txt"), *path.rglob("*.txt.gz")]) if path.is_dir() else [path]
        texts = [read_text(file).strip() for file in files]
        if not any(texts):
            raise error_at(path, None, "no text here. Name a text file, or a folder of .txt files.")
        for file, text in zip(files, texts, strict=True):
            pieces = re.split(r"\n\s*\n" if re.search(r"\n\s*\n", text) else r"\n", text)
            paragraphs = documents.setdefault(Path(plain_name(file)).stem, [])
            paragraphs.extend(" ".join(piece.split()) for piece in pieces if piece)
    return documents
