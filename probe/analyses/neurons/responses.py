"""What does a neuron respond to? The places where it peaks, and the words where it jumps."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probe.heat_maps import Snippet

N_CONTEXTS, N_WORDS = 5, 8  # from each end
LEAST_COUNT = 5
_LEADING, _TRAILING = 55, 20  # characters around a peak, in the direction of reading
_TOKEN = re.compile(r"\w+(?:['’-]\w+)*|\S")


@dataclass(frozen=True)
class Context:
    row: int  # in the corpus
    peak: int  # in the snippet
    snippet: Snippet

    @property
    def value(self) -> float:
        return self.snippet.values[self.peak]


@dataclass(frozen=True)
class Jump:
    word: str
    change: float  # the mean, from before the word to its end
    count: int


@dataclass(frozen=True, eq=False)
class Responses:
    """One neuron's value after every character of some relations."""

    rows: Sequence[int]
    texts: Sequence[str]
    values: Sequence[np.ndarray]
    is_backward: bool = False

    def contexts(self, sign: int) -> list[Context]:
        """Find the highest places, or with a `sign` of -1 the lowest. No two end alike."""
        before, after = (_TRAILING, _LEADING) if self.is_backward else (_LEADING, _TRAILING)
        contexts: dict[str, Context] = {}
        for n in np.argsort([-(sign * trace).max() for trace in self.values], kind="stable"):
            text, peak = self.texts[n], int((sign * self.values[n]).argmax())
            shown = _whole_words(text, peak, before, after)
            snippet = Snippet(text[shown], self.values[n][shown].tolist())
            nearby = text[max(peak - 10, 0) : peak + 10]
            contexts.setdefault(nearby, Context(self.rows[n], peak - shown.start, snippet))
            if len(contexts) == N_CONTEXTS:
                break
        return list(contexts.values())

    def jumps(self) -> tuple[list[Jump], list[Jump]]:
        """Find the words that raise the value most, and those that lower it most."""
        changes = defaultdict(list)
        for text, values in zip(self.texts, self.values, strict=True):
            for token in _TOKEN.finditer(text):
                start, end = token.span()
                before, after = (end, start) if self.is_backward else (start - 1, end - 1)
                if 0 <= before < len(text):
                    changes[_spelled(token)].append(values[after] - values[before])
        common = [
            Jump(word, float(np.mean(steps)), len(steps))
            for word, steps in changes.items()
            if len(steps) >= LEAST_COUNT
        ]
        # Shrunk towards zero, or the rarest words would win by their noise.
        common.sort(key=lambda jump: -jump.change * jump.count / (jump.count + LEAST_COUNT))
        rises = [jump for jump in common[:N_WORDS] if jump.change > 0]
        return rises, [jump for jump in common[::-1][:N_WORDS] if jump.change < 0]


def _whole_words(text: str, peak: int, before: int, after: int) -> slice:
    """Take at most so many characters around the peak, and cut at spaces where there are some."""
    start, stop = max(peak - before, 0), peak + 1 + after
    if start > 0 and (space := text.find(" ", start - 1, peak)) >= 0:
        start = space + 1
    if stop < len(text) and (space := text.rfind(" ", peak + 1, stop + 1)) >= 0:
        stop = space
    return slice(start, stop)


def _spelled(token: re.Match[str]) -> str:
    """Tell a straight quotation mark that opens from one that closes."""
    if token[0] in "\"'":
        opens = not token.start() or token.string[token.start() - 1].isspace()
        return f"{token[0]} ({'opening' if opens else 'closing'})"
    return token[0].casefold()
