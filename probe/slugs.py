"""File names from users' words."""

from __future__ import annotations

import hashlib
import re


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.casefold()).strip("-")[:200]


def unique_slug(name: str) -> str:
    """Like `slug`, but names that differ by more than letter case stay apart."""
    plain = slug(name)
    return (
        plain if plain == name.casefold() else f"{plain}-{digest(name.casefold(), 6)}".lstrip("-")
    )


def digest(text: str, length: int = 16) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
