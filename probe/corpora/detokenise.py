"""Turning `wo n't go .` back into `won't go.`, which is what a character model was trained on.

The rules were written on the dev file of DISRPT 2025's `eng.pdtb.gum`. They reproduce the natural
form of 96.5% of the unmasked, continuous units of its test file.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_TREEBANK_SYMBOLS = {
    "``": "“",
    "''": "”",
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
}
_TREEBANK_SYMBOL = re.compile(rf"(?<!\S)(?:{'|'.join(_TREEBANK_SYMBOLS)})(?!\S)")
# These patterns open with the space itself, which lets the search skip from one to the next.
_SPARE_SPACE = re.compile(
    r"""[ ](?:
      (?=(?:[,;:%)\]}”»]|[.?!]+)["']*(?:[ ]|$))     # before closing punctuation
    | (?<=[(\[{“‘«¿¡$£€\#][ ])                      # after opening punctuation
    | (?=(?:n['’]t|['’](?:s|re|ve|ll|d|m))\b)       # before a clitic
    | (?=['’]t\b)(?<=n[ ])                          # as Moses cuts it: don 't
    | (?=’(?:[ ]|$)) | (?='(?:[ ]|$))(?<=s[ ])      # before a closing or plural apostrophe
    | (?=na\b)(?<=\b(?:gon|wan)[ ]) | (?=ta\b)(?<=\bgot[ ]) | (?=not\b)(?<=\bcan[ ])
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_JOINER = re.compile(r" (?:([-/—]) (?<=\w...)(?=\w)|(–) (?<=\d...)(?=\d))")
_QUOTED = re.compile(r"""(?<!\S)(["']) (.+?) \1(?![^\s,;:.?!)\]])""")
_LONE_QUOTE = re.compile(r' (?:(?="(?: |$))(?<=[,.?!] )|(?<=^" )|(?="$)|(?<=\w " ))')
_LOOSE_MARK = re.compile(r"\w (?:[,.?!](?: |$)|n['’]t\b|['’][st]\b)")
_TIGHT_MARK = re.compile(r"\w[,.?!](?: |$)")


def detokenise(text: str) -> str:
    """Remove the spaces that a tokeniser put around punctuation and clitics."""
    if "``" in text or "''" in text or "B-" in text:
        text = _TREEBANK_SYMBOL.sub(lambda match: _TREEBANK_SYMBOLS[match[0]], text)
    if '"' in text or "' " in text:
        text = _LONE_QUOTE.sub("", _QUOTED.sub(r"\1\2\1", text))
    return _SPARE_SPACE.sub("", _JOINER.sub(r"\1\2", text))


def looks_tokenised(texts: Iterable[str]) -> bool:
    """Tell whether most commas and stops stand apart from their words."""
    sample = " ".join(texts)
    return len(_LOOSE_MARK.findall(sample)) > len(_TIGHT_MARK.findall(sample))
