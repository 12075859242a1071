"""The methods of one setting, as paragraphs for a paper. `[@key]` cites `references.bib`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import starmap
from typing import Any

from probe.report import markup
from probe.results.results import Results
from probe.stats.intervals import CROSS_FIT_VARIANCE, N_RESAMPLES
from probe.tasks.protocols import CrossfitOnParts

_BIBLIOGRAPHY = (files("probe.report") / "templates" / "references.bib").read_text("utf-8")
_ENTRIES = {e[e.index("{") + 1 : e.index(",")]: e for e in _BIBLIOGRAPHY.strip().split("\n\n")}
_CITATION = re.compile(rf" \[@({'|'.join(_ENTRIES)})\]")
_MODELS = {
    "radford": "OpenAI's byte-level mLSTM [@radford2017]",
    "bundled": "a small byte-level mLSTM",
}
_GDTB = "GDTB [@liu2024] annotates the texts of GUM [@zeldes2017] and GENTLE [@aoyama2023]."
_EDITIONS = {
    "PDTB 2": "the Penn Discourse Treebank 2.0 [@prasad2008]",
    "PDTB 3": "the Penn Discourse Treebank 3.0 [@prasad2019]",
}
_POOLS = {"final": "last", "max": "maximum"}
SPANS = {
    "text": "each text",
    "arg1": "Arg1",
    "arg2": "Arg2",
    "connective": "the connective",
    "pair": "Arg1, beside that over Arg2",
    "target": "the marked stretch of each text",
}
_PART_NAMES = "train", "val", "test"
_PARTS = {"given": "the corpus's own parts", "random": "a random division"}
_GRID = "the value with the best {} on validation, among powers of two from 2^-8 to 2^0"
_WIDENED = ", or beyond if the best lay at an end"
_BY_LOSS = "raised in steps of 2^0.5 while the loss on validation fell"
# By protocol: how examples are divided, and how C is chosen.
_PROTOCOLS = {
    "crossfit": (
        "Examples were divided into five folds, which kept equal texts and any named document "
        "whole, and each was tested once. Of the other four folds, three served for training and "
        "one for validation, and the last fit had all four.",
        f"{_BY_LOSS}, and multiplied for the last fit by the square root of the share of its "
        "examples that had been in train",
    ),
    "crossfit on parts": (
        "Examples were divided by {parts} into train, validation and test, with no text in two "
        "parts.",
        _BY_LOSS,
    ),
    "strict": (
        "Examples were divided by {parts} into train, validation and test, with no text in two "
        "parts{whole}{balanced}.",
        "the smallest power of two within one standard error of the best accuracy on validation",
    ),
    "thesis": (
        "As in the thesis that we follow [@cianflone2017], examples were divided by {parts} into "
        "train, validation and test{balanced}.",
        _GRID.format("accuracy") + _WIDENED,
    ),
    "author": (
        "As in the code of the thesis that we follow [@cianflone2017], the text was Arg1 and Arg2 "
        "without the connective. Examples were divided by {parts} into train, validation and "
        "test{balanced}.",
        _GRID.format("accuracy"),
    ),
    "paper": (
        "As in the study that we follow [@zhang2016], examples were divided by {parts}, and train "
        "alone had as many negatives as positives.",
        _GRID.format("F1") + _WIDENED,
    ),
    "multi-class": (
        "Examples were divided by {parts} into train, validation and test, with no text in two "
        "parts.",
        _BY_LOSS,
    ),
}


def forms(results: Results, of_analyses: Iterable[str]) -> dict[str, str]:
    """Give the three files' contents, by name."""
    of_study = [_data(results), _fitting(results)] if results.uses_corpus else []
    paragraphs = [*of_study, *of_analyses]
    cited = sorted({key for paragraph in paragraphs for key in _CITATION.findall(paragraph)})
    pieces = [_CITATION.split(paragraph) for paragraph in filter(None, paragraphs)]

    def written(escape: markup.Escape, cite: markup.Escape) -> str:
        def piece(number: int, text: str) -> str:
            if number % 2:  # Every second piece is a key.
                return cite(text)
            return f" {escape(text)}" if text.startswith(" ") else escape(text)

        by_paragraph = ("".join(starmap(piece, enumerate(row))) for row in pieces)
        return "\n\n".join(by_paragraph) + "\n"

    return {
        "methods.md": written(markup.markdown, lambda key: f" ({_short_form(key)})"),
        "methods.tex": written(markup.latex, lambda key: rf"~\cite{{{key}}}"),
        "references.bib": "".join(f"{_ENTRIES[key]}\n\n" for key in cited),
    }


def between(values: Iterable[int | None]) -> str:
    """Give one number, or the range of several."""
    known = sorted(value for value in values if value is not None)
    return f"{known[0]:,} to {known[-1]:,}" if known[0] < known[-1] else f"{known[0]:,}"


def sizes(results: Results, by_task: Sequence[Mapping[str, Any]]) -> str:
    """Say how many examples the tasks had, from their `n_train`, `n_val` and `n_test`."""
    train, validation, test = ([row[f"n_{part}"] for row in by_task] for part in _PART_NAMES)
    each = "The task" if len(by_task) == 1 else f"Each of the {len(by_task)} tasks"
    if results.protocol.cross_fits and not results.setting.test_name:
        fitted = between(round(0.8 * n) for n in test)
        return (
            f"{each} had {between(test)} examples. On average, a fold's choices were made with "
            f"{between(train)} of them in train, and its last fit had {fitted}."
        )
    held_out = f", {between(validation)} in validation" if all(validation) else ""
    return f"{each} had {between(train)} examples in train{held_out} and {between(test)} in test."


def _data(results: Results) -> str:
    folder, setting = results.folder, results.setting
    corpus, model = folder.corpus, folder.model
    edition = corpus.edition or corpus.excerpted_edition
    origin = f", from {_EDITIONS[edition]}" if edition else ""
    sentences = [f"The corpus was {corpus.title}{origin}."]
    if "gdtb" in [*corpus.name.split("+"), setting.test_name.rpartition(" ")[0]]:
        sentences.append(_GDTB)
    if setting.where:
        sentences.append(f"We used only the rows whose {_conditions(setting.where)}.")
    if setting.inter_sentential:
        sentences.append("Implicit relations inside a sentence were left out.")
    if model.features:
        sentences.append(f"The states, of {model.n_neurons:,} neurons, came from {model.name}.")
    elif setting.state:
        sentences.append(
            f"We probed {_MODELS.get(model.name, model.name)}, which has {model.n_neurons:,} "
            f"neurons, by the {_POOLS.get(setting.pool, setting.pool)} {setting.state} state over "
            f"{SPANS[setting.span]}."
        )
    return " ".join(sentences)


def _conditions(where: Sequence[str]) -> str:
    values: dict[str, list[str]] = {}
    for condition in where:
        column, _, value = condition.partition("=")
        verb = "was not" if column.endswith("!") else "was"
        values.setdefault(f"{column.removesuffix('!')} {verb}", []).append(f"'{value}'")
    return ", and whose ".join(f"{words} {' or '.join(values[words])}" for words in values)


def _fitting(results: Results) -> str:
    setting, protocol = results.setting, results.protocol
    unknown = f"Examples were divided by the protocol {protocol.name}.", "chosen on validation"
    name = "crossfit on parts" if isinstance(protocol, CrossfitOnParts) else protocol.name
    division, choice = _PROTOCOLS.get(name, unknown)
    division = division.format(
        parts=_PARTS.get(setting.parts, f"the Wall Street Journal sections of '{setting.parts}'"),
        whole=", nor any named document" if setting.parts == "random" else "",
        balanced=", and the classes were made equal in size" if setting.balance else "",
    )
    if setting.test_name and protocol.cross_fits:
        division = "Choices were made on a fifth of the examples, and the last fit had them all."
    if setting.test_name:
        division += f" The test was on the new texts of {setting.test_name.rpartition(' ')[0]}."
    sentences = [division, f"The seed was {setting.seed}."]
    if setting.state or results.folder.model.features or results.is_sweep:
        states = "standardised states" if protocol.standardises else "the states as they were"
        weights = ", with the classes weighted equally" if protocol.equal_classes else ""
        sentences.append(
            f"A probe was a logistic regression with a lasso penalty [@tibshirani1996] on {states}"
            f"{weights}. Its C, the inverse of the penalty, was {choice}."
        )
    if protocol.makes_claims:
        sentences.append(
            f"Intervals are at 95%, from {N_RESAMPLES:,} resamples of whole test documents, or of "
            "texts where no document was named."
        )
    if protocol.cross_fits and not setting.test_name:
        sentences.append(
            f"Since folds share training data, variances were multiplied by {CROSS_FIT_VARIANCE}."
        )
    return " ".join(sentences)


def _short_form(key: str) -> str:
    (authors,), (year,) = (
        re.findall(rf"{name} = {{(.*)}}", _ENTRIES[key]) for name in ("author", "year")
    )
    names = [author.partition(",")[0].replace('{\\"u}', "ü") for author in authors.split(" and ")]
    return f"{' and '.join(names) if len(names) < 3 else f'{names[0]} et al.'} {year}"
