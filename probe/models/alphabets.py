"""How a text becomes the symbols that a recurrent model reads."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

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


BYTES = Bytes()
