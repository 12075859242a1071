"""Which texts are copies of each other."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence

_MOST_VARIANTS = 20


def without_variation(texts: Sequence[str]) -> list[str]:
    """Give one form to texts that differ only in case, punctuation and spacing.

    Where many texts would share a form, their marks are what they say, and they stay as they are.
    """
    distinct = set(texts)
    marks = {ord(c): " " for c in set("".join(distinct)) if unicodedata.category(c)[0] == "P"}
    forms = {text: " ".join(text.translate(marks).casefold().split()) for text in distinct}
    n_variants = Counter(forms.values())
    is_form = {form: bool(form) and n <= _MOST_VARIANTS for form, n in n_variants.items()}
    return [forms[text] if is_form[forms[text]] else text for text in texts]
