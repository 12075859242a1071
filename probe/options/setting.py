"""The options that change a result, and so name the folder that it is kept in."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from probe.corpora.spans import SPANS
from probe.errors import ProbeError, check_choice
from probe.files import digest, slug
from probe.models.checkpoint import POOLS, STATES, ReadOut
from probe.options.option import option, options_of

SEEDS = 0, 2**63 - 1
CONDITION = re.compile(r"(?P<column>[^=]*\w[^=]*?)(?P<negation>!?)=(?!=)(?P<value>.*)", re.DOTALL)


def _protocol(text: str) -> str:
    from probe.tasks import protocols
    from probe.tasks.protocols import EVERY_PROTOCOL

    name = str(text).strip().casefold()
    if name == protocols.Strict.name:
        raise ProbeError(protocols.UPGRADE_STEP)
    check_choice("protocol", name, EVERY_PROTOCOL)
    return name


def _condition(text: str) -> str:
    match = CONDITION.fullmatch(str(text))
    if not match or match["column"].rstrip().endswith(("<", ">")):
        raise ProbeError(f"{text!r} is no condition. Write COLUMN=VALUE or COLUMN!=VALUE.")
    return match[0]


@dataclass(frozen=True)
class Setting:
    """Everything besides the model, the corpus, the sense and the split that decides a result."""

    protocol: str = option(
        "crossfit",
        "How examples are divided, fitted and scored. crossfit: every relation is tested, in five "
        "folds of documents. The others repeat published set-ups. thesis: as Cianflone wrote it. "
        "author: as his code ran it. paper: as Zhang et al. did. `evidence` and `explain` take "
        "only crossfit, and `classify` crossfit and multi-class.",
        _protocol,
        metavar="NAME",
    )
    # It is empty, as is `pool`, where no language model is run.
    state: str = option(
        "", "The state of the model that is probed.", choices=STATES, default_in_words="hidden"
    )
    pool: str = option(
        "",
        "How the states along a text become one vector: the last, their mean, their "
        "maximum or the first.",
        choices=POOLS,
        default_in_words="the model's own",
    )
    seed: int = option(0, "Seed for sampling examples and dividing them.", within=SEEDS)
    parts: str = option(
        "random",
        "How to divide into train, validation and test: at random, as the corpus gives them, or "
        "by the WSJ sections of Ji, Lin or CoNLL.",
        choices=("random", "given", "ji", "lin", "conll"),
        default_in_words="given for a table that has them, else random",
        in_folder_name="{} parts",
    )
    balance: bool = option(
        True, "Sample as many negative examples as positive ones.", in_folder_name="unbalanced"
    )
    inter_sentential: bool = option(
        False, "Leave out implicit relations inside a sentence.", in_folder_name="inter-sentential"
    )
    # Of two corpora, one may tell where its sentences end. The other is then not guessed at.
    only_where_told: bool = field(default=False, kw_only=True)
    precision: str = option(
        "auto",
        "The precision of the model's matrix products. auto takes fp32 on a CPU, and on a GPU "
        "fp16 if it passes a check.",
        choices=("auto", "fp32", "fp16", "bf16"),
        in_folder_name="{}",
    )
    variant: str = ""  # what the supervised systems were given, or which sweep it is
    span: str = option(  # A sweep's are joined by "+".
        "text",
        "The part of the text that is pooled. The model reads all of it. pair: Arg1's read-out "
        "beside Arg2's. target: the marked stretch.",
        choices=SPANS,
        default_in_words="target if the corpus marks one, else text",
        in_folder_name="{} span",
    )
    test_name: str = ""  # of a test corpus, with the start of its fingerprint
    test_corpus: str = field(default="", compare=False)  # how to load that again
    where: tuple[str, ...] = option(
        (),
        "Keep only the rows of --corpus with this value, or with != those without it. Of several "
        "values for one column, a row needs one.",
        _condition,
        metavar="COLUMN=VALUE",
    )
    rows_digest: str = ""  # of those that `where` kept

    @property
    def read_out(self) -> ReadOut:
        return ReadOut(self.state, self.pool)

    @property
    def non_defaults(self) -> list[str]:
        """Name what differs from the defaults."""
        words = [
            row.in_folder_name.format(getattr(self, name))
            for name, row in OPTIONS.items()
            if getattr(self, name) != row.default
        ]
        if self.only_where_told:
            words.append("where told")
        if self.where:
            words.append(f"where {' '.join(self.where)}")
        tested = self.test_name and f"tested on {self.test_name}"
        return list(filter(None, [*words, tested, self.variant]))

    @property
    def slug(self) -> str:
        if self.where:  # A slug drops signs such as != and may be cut, so a hash tells these apart.
            conditions = slug(" ".join(self.where).replace("!=", " not "))[:30].rstrip("-")
            mark = digest(ascii((self.where, self.rows_digest)), 8)
            return f"{replace(self, where=()).slug}-where-{conditions}-{mark}"
        words = [self.protocol, self.pool, self.state, f"seed{self.seed}", *self.non_defaults]
        return slug(" ".join(words))

    def __str__(self) -> str:
        words = [f"{self.protocol} protocol", f"seed {self.seed}", *self.non_defaults]
        return ", ".join([f"{self.pool} {self.state} state", *words] if self.state else words)


OPTIONS = options_of(Setting)
