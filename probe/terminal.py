"""Keeping users' text from steering a terminal."""

import unicodedata


def printable(text: str) -> str:
    """Replace what would move a cursor, steer a terminal or turn the line round."""
    if text.isprintable():
        return text
    return "".join("↵" if c == "\n" else "\ufffd" if _is_control(c) else c for c in text)


def _is_control(character: str) -> bool:
    turns = unicodedata.bidirectional(character) in ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI")
    return turns or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
