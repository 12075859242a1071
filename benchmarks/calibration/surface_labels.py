"""Labels that are nothing but surface, on real sentences.

Each kind takes a table with `arg1` and `arg2`, which it may edit, and gives every row's label.
The surface was developed on these. `held_out_labels` has those that it is measured on.
"""

import numpy as np

LETTERS = "abcdefghijklmnopqrstuvwxyz"


def whole(table):
    return table.arg1 + " " + table.arg2


def words(texts):
    return texts.str.lower().str.findall(r"\w+")


def has(texts, wanted):
    return words(texts).map(lambda every: not set(every).isdisjoint(wanted))


def common_words(texts, rng, n=1, ranks=(1, 12)):
    by_frequency = words(texts).map(set).explode().value_counts().sort_index()
    by_frequency = by_frequency.sort_values(ascending=False, kind="stable")
    return rng.choice(by_frequency.index[slice(*ranks)].to_numpy(), n, replace=False)


def above(values, rng):
    return values > values.quantile(rng.uniform(0.3, 0.7))


def n_shared(table, shortest=1):
    pairs = zip(words(table.arg1), words(table.arg2), strict=True)
    return table.arg1.str.len() * 0 + [
        sum(len(word) >= shortest for word in {*first} & {*second}) for first, second in pairs
    ]


def some_letters(rng):
    return list(rng.permutation(list(LETTERS))[:13])


def last_character(table, rng):
    y = rng.random(len(table)) < 0.5
    table["arg2"] = table.arg2.str.rstrip(".?!") + np.where(y, "?", ".")
    return y


def either_word(table, rng):
    first, second = common_words(whole(table), rng, 2, (5, 25))
    return has(table.arg1, [first]) | has(table.arg2, [second])


def middling_length(table, rng):
    n_words = words(table.arg2).str.len()
    return n_words.between(*n_words.quantile([0.25, rng.uniform(0.6, 0.8)]))


def both_words(table, rng):
    first, second = common_words(whole(table), rng, 2, (0, 6))
    return has(whole(table), [first]) & has(whole(table), [second])


def one_word_but_not_both(table, rng):
    first, second = common_words(whole(table), rng, 2, (0, 8))
    return has(table.arg1, [first]) ^ has(table.arg2, [second])


def in_script(first_letter, space):
    """Spell the texts in another script, after labelling them by a word."""
    letters = {ord(letter): first_letter + n for n, letter in enumerate(LETTERS)} | {32: space}

    def label(table, rng):
        y = has(table.arg2, common_words(table.arg2, rng, ranks=(0, 6)))
        for column in ("arg1", "arg2"):
            table[column] = table[column].str.lower().str.translate(letters)
        return y

    return label


def rate(texts, pattern):
    return texts.str.count(pattern) / texts.str.len()


DEVELOPED_ON = {
    "last character": last_character,
    "one word": lambda t, rng: has(whole(t), common_words(whole(t), rng)),
    "length": lambda t, rng: above(whole(t).str.len(), rng),
    "first word": lambda t, rng: words(t.arg2).str[0].isin(["the", "i", "it", "this", "he", "we"]),
    "shared words": lambda t, rng: n_shared(t) >= rng.integers(2, 4),
    "either word": either_word,
    "two letters": lambda t, rng: t.arg1.str.contains(rng.choice(["ou", "ly", "wh", "ea"])),
    "middling length": middling_length,
    "count of a letter": lambda t, rng: above(t.arg2.str.count(rng.choice(list("eos"))), rng),
    "first letter": lambda t, rng: t.arg2.str[0].str.lower().isin(some_letters(rng)),
    "last letter": lambda t, rng: words(t.arg1).str[-1].str[-1].isin(some_letters(rng)),
    "a digit": lambda t, _: whole(t).str.contains(r"\d"),
    "commas": lambda t, rng: whole(t).str.count(",") >= rng.integers(2, 4),
    "the longer argument": lambda t, _: t.arg2.str.len() > t.arg1.str.len(),
    "one of ten words": lambda t, rng: has(whole(t), common_words(whole(t), rng, 10, (20, 80))),
    "second word": lambda t, _: words(t.arg1).str[1].isin(["is", "was", "the", "are", "have"]),
    "both words": both_words,
    "one word but not both": one_word_but_not_both,
    "a suffix": lambda t, rng: t.arg2.str.contains(rng.choice([r"ing\b", r"ed\b", r"tion\b"])),
    "capitalised words": lambda t, rng: above(whole(t).str.count(r"\b[A-Z]"), rng),
    "a long word": lambda t, rng: t.arg1.str.contains(rf"\w{{{rng.integers(9, 12)}}}"),
    "a shared long word": lambda t, _: n_shared(t, shortest=5) > 0,
    "share of vowels": lambda t, rng: above(rate(whole(t), "[aeiou]"), rng),
    "length of the last word": lambda t, rng: above(words(t.arg2).str[-1].str.len(), rng),
    "a word, in Cyrillic": in_script(0x430, 32),
    "a word, without spaces": in_script(0x4E00, None),
}
