"""How a text becomes the symbols that a recurrent model reads."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probe.corpora.spans import Span
from probe.errors import ProbeError

# Plain English for quick checks of a model. Two share a prefix, as relations do.
SAMPLE_TEXTS = (
    "The council met twice in March. It could not agree on the budget, because the two parties "
    "read the forecast in opposite ways; meanwhile, the schools waited, and costs rose by 4.5%.",
    "The council met twice in March, but not in April.",
    "I loved this kettle at first! Then the lid broke, so I sent it back. Naïve of me, really.",
)


class Alphabet(ABC):
    """Symbols travel as `bytes`, which sort, hash and slice quickly. `dtype` unpacks them."""

    dtype: np.dtype
    start: str  # what is read before every text; a space is read after it
    is_backward: bool = False
    unwritten: Sequence[int] = ()  # symbols that stand for no character

    @abstractmethod
    def clean(self, text: str) -> str: ...

    @abstractmethod
    def encode(self, characters: str) -> bytes: ...

    @abstractmethod
    def decode(self, symbols: Sequence[int]) -> str: ...

    def frame(self, text: str) -> str:
        """Give every character that the model reads, in the order in which it reads them."""
        body = self.clean(text)
        return f"{self.start}{body[::-1] if self.is_backward else body} "

    def pack(self, text: str) -> bytes:
        return self.encode(self.frame(text))

    def locate(self, text: str, span: Span) -> Span:
        """Find some characters of a text among the symbols of its frame."""
        frame, length = self.frame(text), len(self.clean(text))
        # The mark keeps a space before the span from being trimmed.
        first = max(0, min(len(self.clean(f"{text[: span[0]]}\0")), length) - 1)
        last = max(first + 1, min(len(self.clean(text[: span[1]])), length))
        if self.is_backward and length:
            first, last = length - last, length - first
        start, end = (len(self.encode(frame[: len(self.start) + n])) for n in (first, last))
        return start // self.dtype.itemsize, end // self.dtype.itemsize

    def unknown_share(self, texts: Sequence[str]) -> float:
        """Give the share of characters that have no symbol of their own."""
        return 0.0

    def unpack(self, data: bytes) -> np.ndarray:
        return np.frombuffer(data, self.dtype).astype(np.int64)


class Bytes(Alphabet):
    """UTF-8, with OpenAI's preprocessing. An empty text becomes three bytes."""

    dtype = np.dtype("u1")
    start = "\n "

    def clean(self, text: str) -> str:
        return html.unescape(text).replace("\n", " ").strip()

    def encode(self, characters: str) -> bytes:
        return characters.encode(errors="replace")

    def decode(self, symbols: Sequence[int]) -> str:
        return bytes(symbols).decode(errors="replace")


@dataclass(frozen=True)
class Characters(Alphabet):
    """A table of Unicode characters. Words are joined by single spaces, as in Flair and Stanza."""

    table: tuple[str, ...]
    unknown: int  # the symbol of a character that the table lacks
    start: str = "\n"
    is_backward: bool = False
    is_lower_case: bool = False
    dtype = np.dtype(">u2")

    def __post_init__(self) -> None:
        if len(self.table) > 1 << 16:
            raise ProbeError("it has more than 65,536 characters")

    @cached_property
    def _symbols(self) -> dict[str, int]:
        return {character: symbol for symbol, character in enumerate(self.table)}

    @cached_property
    def unwritten(self) -> Sequence[int]:  # type: ignore[override]
        return [symbol for symbol, entry in enumerate(self.table) if len(entry) != 1]

    def clean(self, text: str) -> str:
        return " ".join(text.split())

    def encode(self, characters: str) -> bytes:
        keys = map(str.lower, characters) if self.is_lower_case else characters
        return np.array([self._symbols.get(k, self.unknown) for k in keys], self.dtype).tobytes()

    def decode(self, symbols: Sequence[int]) -> str:
        return "".join(self.table[symbol] for symbol in symbols)

    def unknown_share(self, texts: Sequence[str]) -> float:
        symbols = self.unpack(self.encode("".join(map(self.clean, texts))))
        return float((symbols == self.unknown).sum() / max(len(symbols), 1))


BYTES = Bytes()
