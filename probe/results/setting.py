"""Everything besides the model, the corpus, the sense and the split that decides a result."""

from __future__ import annotations

from dataclasses import dataclass, field

from probe.models.checkpoint import ReadOut
from probe.results.slugs import slug
from probe.tasks.protocol import Protocol
from probe.tasks.protocols import EVERY_PROTOCOL


@dataclass(frozen=True)
class Setting:
    protocol: str
    state: str = ""  # empty, as is `pool`, where no language model is run
    pool: str = ""
    seed: int = 0
    parts: str = "random"
    balance: bool = True
    inter_sentential: bool = False
    precision: str = "auto"
    variant: str = ""  # what the supervised systems were given, or which sweep it is
    span: str = "text"  # A sweep's are joined by "+".
    test_name: str = ""  # of a test corpus, with the start of its fingerprint
    test_corpus: str = field(default="", compare=False)  # how to load that again

    @property
    def rules(self) -> Protocol:
        return EVERY_PROTOCOL[self.protocol]

    @property
    def read_out(self) -> ReadOut:
        return ReadOut(self.state, self.pool)

    @property
    def has_balanced_accuracy(self) -> bool:
        return self.rules.equal_classes or bool(self.test_name)

    @property
    def tests_every_row(self) -> bool:
        return self.rules.cross_fits or bool(self.test_name)

    @property
    def rank(self) -> tuple[int, int]:
        """Sort by protocol, and plain before varied."""
        return list(EVERY_PROTOCOL).index(self.protocol), len(self._departures)

    @property
    def slug(self) -> str:
        words = [self.protocol, self.pool, self.state, f"seed{self.seed}", *self._departures]
        return slug(" ".join(words))

    def __str__(self) -> str:
        words = [f"{self.protocol} protocol", f"seed {self.seed}", *self._departures]
        return ", ".join([f"{self.pool} {self.state} state", *words] if self.state else words)

    @property
    def _departures(self) -> list[str]:
        """Name what differs from the defaults."""
        differs = [
            (f"{self.parts} parts", self.parts != "random"),
            ("unbalanced", not self.balance),
            ("inter-sentential", self.inter_sentential),
            (self.precision, self.precision != "auto"),
            (f"{self.span} span", self.span != "text"),
            (f"tested on {self.test_name}", bool(self.test_name)),
            (self.variant, bool(self.variant)),
        ]
        return [words for words, applies in differs if applies]
