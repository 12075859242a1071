"""Every other option. A section that is a class of its own is stored with some results."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from probe.corpora.spans import SPANS
from probe.errors import ProbeError
from probe.models.checkpoint import ALL_LAYERS, ALL_MLPS, MLP, POOLS, STATES, Layer
from probe.options.option import option
from probe.options.setting import SEEDS, Setting

_PUSHES = -10_000, 10_000  # for a clamp or a strength: far past any state, and far from overflow
_VECTORS: Any = {"metavar": "PATH|word2vec", "default_in_words": "trained on the train part"}


def _word(text: str) -> str:
    return str(text).strip().casefold()


def _layer(text: str) -> Layer:
    word = str(text).strip().casefold().removesuffix(".0")
    if word in (ALL_LAYERS, ALL_MLPS) or re.fullmatch(rf"{MLP}\d+", word):
        return word
    if not re.fullmatch(r"[-+]?\d{1,9}", word):
        raise ProbeError(f"{text!r} is no layer. Give a number, or a name like {MLP}3.")
    return int(word)


@dataclass(frozen=True, kw_only=True)
class Resources:
    """The files and sizes that a user can give the supervised systems."""

    memory: str | None = option(None, "word2vec or GloVe vectors for SeMDER's memory.", **_VECTORS)
    embeddings: str | None = option(None, "Vectors to start the embeddings from.", **_VECTORS)
    attention_size: int = option(
        128, "The width of SeMDER's attention. The paper tries 32, 64 and 128.", within=(1, 4096)
    )
    lexicon: str | None = option(None, "Word polarities, for the SVM.", Path)
    clusters: str | None = option(None, "Brown clusters, for the SVM.", Path)
    parses: tuple[str, ...] = option((), "CoNLL's parses.json, for the SVM.", Path)


@dataclass(frozen=True, kw_only=True)
class ExplainOptions:
    relations: int | None = option(
        None, "Read at most so many relations.", int, within=(20, inf), default_in_words="all"
    )
    ablation: bool = option(True, "Measure what happens when the neuron is held at its mean.")
    random_neurons: int = option(  # Fewer could not give p = 0.05.
        19, "How many random neurons are held for comparison.", within=(19, inf)
    )


@dataclass(frozen=True, kw_only=True)
class AllOptions(Resources, ExplainOptions, Setting):
    # Which study
    run: Path = option(
        Path("probe-run"),
        "The run folder. It remembers the corpus and the model.",
        Path,
        alias="--run-dir",  # torchrun takes --run for an option of its own.
        metavar="DIR",
    )
    corpus: tuple[Any, ...] = option(
        (),
        "The corpus: a file, a folder, `gdtb` or `demo`. Several are joined.",
        metavar="PATH|NAME",
        default_in_words="demo",
    )
    format: str | None = option(
        None, "The corpus's format, if it is not recognised.", metavar="NAME"
    )
    columns: Mapping[str, str] = option(
        {},
        "Say which column of a table holds arg1, arg2, text, sense, type, doc, connective, "
        "part, start or end, as in sense=Label. For CoNLL-U, sense= names a field or a key, and "
        "next:NAME the following word's.",
        flag="--column",
        metavar="ROLE=NAME",
    )
    detokenise: bool | None = option(
        None, "Turn `wo n't .` into `won't.`.", bool, default_in_words="where it looks tokenised"
    )
    encoding: str | None = option(
        None, "The corpus's encoding, such as cp1251.", metavar="NAME", default_in_words="detected"
    )
    bins: int | None = option(
        None,
        "Make so many classes of equal size, of labels that are numbers.",
        int,
        within=(2, 100),
    )
    model: Any = option(
        None,
        "The language model: a checkpoint's path, `radford`, `bundled` or hf:NAME[@REVISION].",
        metavar="PATH|NAME",
        default_in_words="radford if present, else bundled",
    )
    layer: Layer | None = option(
        None,
        "The layer to read: a number, or a name like mlp3 for a transformer's third MLP.",
        _layer,
        metavar="LAYER",
        default_in_words="the last",
    )
    features: Any = option(
        None,
        "States from another tool, one row per line of `probe corpus export`: .npy, .npz, .pt or "
        ".safetensors. Of three axes, --layer chooses one matrix.",
        Path,
    )

    # Which tasks
    split: str | None = option(
        None,
        "The types of relation to use. It has nothing to do with train and test.",
        choices=("implicit", "explicit", "all"),
    )
    senses: tuple[str, ...] = option(
        (),
        "The sense or label to probe, such as TEMPORAL or Contingency.Cause.",
        flag="--sense",
        default_in_words="every top-level one",
    )
    sense: str | None = option(None, "Use this sense's probe.")
    inter_sentential: Any = option(
        None,
        "Leave out the implicit relations inside a sentence, as the thesis does. Where the corpus "
        "does not tell which those are, this flag guesses from punctuation and capitals.",
        bool,
        default_in_words="wherever the corpus tells, but not for `semder` and `classify`",
    )
    test_corpus: Any = option(
        None, "Fit on --corpus, and test on all of this one.", metavar="PATH|NAME"
    )

    # How the work is done
    device: Any = option("auto", "Where the model runs.", metavar="auto|cpu|cuda[:N]")
    batch_size: int | None = option(
        None, "The most texts that the model reads at once.", int, within=(1, inf)
    )
    jobs: int | None = option(
        None,
        "How many tasks are fitted at once.",
        int,
        within=(1, inf),
        default_in_words="all cores",
    )
    refit: bool = option(False, "Compute stored results again.")

    # What is shown and written
    as_json: bool = option(False, "Print JSON.", flag="--json")
    full: bool = option(False, "Give every table, with all its columns.")
    output: Path | None = option(None, "The file to write, as described above.", Path, alias="-o")
    to: Path | None = option(
        None, "A new run folder, to keep what is computed again.", Path, metavar="DIR"
    )
    with_text: bool = option(
        True,
        "Quote the corpus in the report. Use --no-text to share one on a licensed corpus.",
        flag="--text",
    )

    # Probes and evidence
    n_seeds: int | None = option(
        None,
        "Also give each figure's range over so many seeds.",
        int,
        within=(1, 1000),
        default_in_words="19 for --protocol author on a whole PDTB 2, else 1",
    )
    evidence: bool = option(
        False, "Also ask whether each sense is there, beyond the surface, and in how few neurons."
    )
    controls: tuple[str, ...] = option(
        (),
        "A control to compare the model with, such as length, ngrams, conditional, random-weights, "
        "arg1, arg2, exchanged-arg1 or no-connective; or all, or none.",
        _word,
        flag="--control",
        metavar="NAME",
        default_in_words="each that should take under five minutes",
    )
    erase: tuple[Any, ...] = option(
        (),
        "Ask whether each sense is held apart from this: a column of the corpus, `length`, or a "
        "file of scores from `probe apply`.",
        metavar="NAME",
    )
    save: Path | None = option(None, "Write the probe to this file, for --load.", Path)
    positive_control: bool = option(
        False, "Also examine two tasks with a known answer: an open quotation, and an open bracket."
    )
    by: tuple[str, ...] = option(
        (), "Break the scores down by a column of the corpus, such as genre.", metavar="COLUMN"
    )

    # The axes of a sweep
    models: tuple[Any, ...] = option(
        (),
        "A model to compare.",
        flag="--model",
        metavar="PATH|NAME",
        default_in_words="the run folder's",
    )
    layers: tuple[Layer, ...] = option(
        (),
        "A layer to read: a number, a name like mlp3 for the third MLP, all, or all-mlp.",
        _layer,
        flag="--layer",
        metavar="LAYER",
        default_in_words="the last",
    )
    states: tuple[str, ...] = option(
        (), "A state to probe.", flag="--state", choices=STATES, default_in_words="hidden"
    )
    pools: tuple[str, ...] = option(
        (),
        "A way to pool the states.",
        flag="--pool",
        choices=POOLS,
        default_in_words="the model's",
    )
    spans: tuple[str, ...] = option(
        (), "A part of the text to pool.", flag="--span", choices=SPANS, default_in_words="text"
    )
    seeds: tuple[int, ...] = option(
        (), "A seed for dividing the folds.", int, flag="--seed", within=SEEDS, default_in_words="0"
    )
    dry_run: bool = option(False, "Only say what it would cost in time and disk.")

    # Supervised systems
    systems: tuple[str, ...] = option(
        (),
        "lasso, semder, scnn, svm, cnn or seq2seq; or the variants cnn-joined and "
        "seq2seq-sequence.",
        flag="--system",
        metavar="NAME",
        default_in_words="the first four for `compare`, and six for `classify`",
    )
    level: str = option(
        "1",
        "1: the four classes, or a table's own labels. 2: the second level of senses. "
        "conll: the shared task's fifteen. A sweep chooses among classes only if this is given.",
        choices=("1", "2", "conll"),
    )
    load: Path | None = option(
        None, "A saved model or probe, to use instead of training one.", Path
    )
    pairs: Path | None = option(None, "A table with the columns arg1 and arg2.", Path)

    # Inside a neuron
    neuron: int | None = option(None, "The neuron to follow, counted from 0.", int)
    neurons: tuple[int, ...] = option(
        (), "A neuron to explain or to hold, counted from 0.", int, flag="--neuron"
    )
    max_pairs: int | None = option(
        None, "Use a sample of so many pairs.", int, within=(10, inf), default_in_words="all"
    )
    file: Path | None = option(None, "A file whose text is traced.", Path)
    top: int = option(
        5, "Without TEXTS: how many of the highest and lowest relations to show.", within=(1, inf)
    )
    html: Path | None = option(None, "Also write the heat maps to this page.", Path)

    # Generation
    clamps: Mapping[int, float] = option(
        {},
        "Hold a neuron of --state at a value, as in 2388=1.5.",
        float,
        flag="--clamp",
        metavar="NEURON=VALUE",
        within=_PUSHES,
    )
    strength: float = option(
        2.0, "How hard --sense steers, in standard deviations of the state.", within=_PUSHES
    )
    samples: int = option(3, "How many continuations to write.", within=(1, 1000))
    length: int = option(
        200, "The length of each, in the model's bytes or characters.", within=(1, 100_000)
    )
    temperature: float = option(
        0.7, "How freely to sample. 0 always takes the likeliest symbol.", within=(0, 10_000)
    )
    measure: bool = option(True, "Measure whether --sense makes its connectives likelier.")
    connectives: tuple[str, ...] = option(
        (),
        "A connective to measure.",
        flag="--connective",
        default_in_words="the sense's commonest in the corpus",
    )
    contexts: int = option(
        100, "How many first arguments to measure the connectives after.", within=(10, 1_000_000)
    )
    directions: int = option(39, "How many random directions to compare with.", within=(19, 9999))
