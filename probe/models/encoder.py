"""The interface behind which any model can be studied."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike


class Encoder(ABC):
    """A model of your own. Set three attributes, write `read`, and give it wherever a model goes.

    Attributes:
        name: For tables and figures.
        fingerprint: Any text that changes whenever the states would. Stored states are found by it.
        n_neurons: The width of a state.
        pool: The default read-out: `"final"`, `"mean"` or `"max"`.
        direction: `"forward"` if a position sees nothing after it, `"backward"` if nothing before
            it, and otherwise `"both"`. The baselines for a span see no more than the model.
    """

    name: str
    fingerprint: str
    n_neurons: int
    pool: str = "final"
    direction: str = "both"

    @abstractmethod
    def read(self, texts: Sequence[str]) -> Iterable[ArrayLike]:
        """Give each text's states as (n_positions, n_neurons), in the order of `texts`.

        A text's states must not depend on the other texts.
        """

    def untrained(self) -> Encoder | None:
        """Give the same architecture with random weights. Without it, that control is left out."""
        return None

    def ends(self, text: str) -> Sequence[int]:
        """Count the characters that have been read at each position. Only a trace needs this."""
        return range(1, len(text) + 1)
