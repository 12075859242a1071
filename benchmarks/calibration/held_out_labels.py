"""Kinds of label written without sight of the surface, which was never developed on them."""

from itertools import pairwise

import numpy as np

from benchmarks.calibration.surface_labels import above, has, rate, whole, words

NEGATION = r"(?i)\b(?:not|no|never|nothing|none|nor|cannot|without)\b|n['\u2019]t\b"
PRONOUNS = ["i", "me", "my", "we", "us", "our", "you", "your"]
FUNCTION_WORDS = {"the", "a", "an", "of", "to", "in", "on", "for", "and", "that", "is", "it"}


def n_words(texts):
    return words(texts).str.len()


def of_both(table, measure):
    """Measure every row from the words of its two arguments."""
    return words(table.arg1).combine(words(table.arg2), measure).astype(float)


def jaccard(first, second):
    return len({*first} & {*second}) / max(len({*first} | {*second}), 1)


def shared_bigrams(first, second):
    return len({*pairwise(first)} & {*pairwise(second)})


def opening_repeated(first, second):
    return bool(second) and second[0] in first


def share_of_function_words(table, rng):
    counts = words(whole(table)).map(lambda every: sum(word in FUNCTION_WORDS for word in every))
    return above(counts / n_words(whole(table)).clip(lower=1), rng)


def early_comma(table, rng):
    return table.arg2.str.find(",").between(0, rng.integers(25, 50))


def inserted_marker(table, rng):
    y = rng.random(len(table)) < 0.5
    marker = rng.choice(["[X]", "<m>", "@@"])

    def insert(text):
        tokens = text.split(" ")
        tokens.insert(rng.integers(len(tokens) + 1), marker)
        return " ".join(tokens)

    table["arg1"] = table.arg1.where(~y, table.arg1.map(insert))
    return y


def lower_cased(table, rng):
    y = rng.random(len(table)) < 0.5
    for column in ("arg1", "arg2"):
        table[column] = table[column].where(~y, table[column].str.lower())
    return y


def argument_with_the_marker(table, rng):
    y = rng.random(len(table)) < 0.5
    marker = rng.choice([" (1)", " *", " ..."])
    table["arg1"] = table.arg1 + np.where(y, marker, "")
    table["arg2"] = table.arg2 + np.where(y, "", marker)
    return y


HELD_OUT = {
    "a negation": lambda t, _: whole(t).str.contains(NEGATION),
    "a first or second person pronoun": lambda t, _: has(t.arg1, PRONOUNS),
    "share of function words": share_of_function_words,
    "a repeated word": lambda t, _: words(t.arg2).map(lambda every: len({*every}) < len(every)),
    "an apostrophe": lambda t, _: whole(t).str.contains(r"['\u2019]"),
    "a quotation mark or bracket": lambda t, _: whole(t).str.contains(r'["\u201c\u201d()\[\]]'),
    "share of punctuation": lambda t, rng: above(rate(whole(t), r"[^\w\s]"), rng),
    "a rare letter": lambda t, _: t.arg2.str.contains(r"(?i)[jqxz]"),
    "a capital inside the sentence": lambda t, _: t.arg2.str.contains(r"[a-z,] [A-Z][a-z]"),
    "a word in capitals": lambda t, _: whole(t).str.contains(r"\b[A-Z]+\b"),
    "an early comma": early_comma,
    "words in the first argument": lambda t, rng: above(n_words(t.arg1), rng),
    "mean word length": lambda t, rng: above(
        whole(t).str.count(r"\w") / n_words(whole(t)).clip(lower=1), rng
    ),
    "gap between the lengths": lambda t, rng: above((n_words(t.arg1) - n_words(t.arg2)).abs(), rng),
    "Jaccard overlap": lambda t, rng: above(of_both(t, jaccard), rng),
    "a shared pair of words": lambda t, _: of_both(t, shared_bigrams) > 0,
    "opens with a word of the other argument": lambda t, _: of_both(t, opening_repeated) > 0,
    "an inserted marker": inserted_marker,
    "lower-cased": lower_cased,
    "the argument with the marker": argument_with_the_marker,
}
