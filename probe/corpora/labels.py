"""The names of types, senses and parts, and their accepted spellings."""

from __future__ import annotations

import re
from functools import lru_cache

TYPES = ("Explicit", "Implicit", "AltLex", "AltLexC", "EntRel", "Hypophora", "NoRel")
TYPES_WITH_CONNECTIVE = ("Explicit", "AltLex", "AltLexC")
CLASSES = ("COMPARISON", "CONTINGENCY", "EXPANSION", "TEMPORAL")
SENSELESS = ("EntRel", "Hypophora", "NoRel")  # types that stand as their own sense
NOT_PROBED = ("Hypophora", "NoRel")
PARTS = ("train", "validation", "test")

_TYPES = {name.casefold(): name for name in TYPES}
_SENSELESS = {name.casefold(): name for name in SENSELESS} | {"q\\a": "Hypophora"}
_INNER_CAPITALS = {"speechact": "SpeechAct", "negresult": "NegResult", "negcond": "negCond"}
_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# The short forms are SentEval's. In a file's name they would more likely be languages.
_PARTS_IN_CELLS = _PARTS | {"tr": "train", "va": "validation", "te": "test"}


def parse_type(name: str) -> str | None:
    return _TYPES.get(name.strip().casefold())


def parse_part(name: str) -> str | None:
    return _PARTS_IN_CELLS.get(name.strip().casefold())


def part_in_name(name: str) -> str:
    """Find the part in a file name such as `eng.pdtb.gum_dev.rels`, or return ""."""
    parts = {_PARTS[word] for word in re.split(r"[\W_]+", name.casefold()) if word in _PARTS}
    return parts.pop() if len(parts) == 1 else ""


@lru_cache(maxsize=4096)
def pdtb_sense(label: str) -> str | None:
    """Spell a label as the PDTB does, or return None if it is none of the PDTB's."""
    levels = [level.strip() for level in label.casefold().split(".")]
    if levels[0].upper() not in CLASSES:
        return _SENSELESS.get(label.strip().casefold())
    sense = re.sub(r"(^|[.+])\w", lambda match: match[0].upper(), ".".join(filter(None, levels)))
    for plain, spelled in _INNER_CAPITALS.items():
        sense = re.sub(plain, spelled, sense, flags=re.IGNORECASE)
    return sense


def display_name(label: str) -> str:
    """Write the four classes in capitals, as the thesis does."""
    return label.upper() if label.upper() in CLASSES else label


def sense_order(sense: str) -> tuple[int, str]:
    """Sort as the thesis does: the four classes, EntRel, and then the rest."""
    if sense in CLASSES:
        return 0, sense.casefold()
    if sense == "EntRel":
        return 1, sense.casefold()
    return 2, sense.casefold()


def top_level(label: str) -> str:
    """Give the class of a PDTB sense. A user's own label stays whole."""
    return display_name(label.split(".")[0]) if pdtb_sense(label) else label


def is_under(label: str, sense: str) -> bool:
    """Tell whether `label` is `sense` or one of its refinements."""
    label, sense = label.casefold(), sense.casefold()
    return label == sense or (label.startswith(f"{sense}.") and pdtb_sense(label) is not None)
