"""A column means the same however it is spelled."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import probe
from probe.corpora.columns import as_groups, as_numbers, bin_names, read_numbers


@pytest.mark.parametrize("n_categories", [5, 14, 60, 150])
@pytest.mark.parametrize("spelling", ["{}", "{}.0", "{},00", "-{}", "{:04}", "{}00"])
def test_codes_make_the_groups_that_names_make(n_categories, spelling):
    codes = np.random.default_rng(0).integers(1, n_categories + 1, 600)
    cells = [spelling.format(code) for code in codes]
    assert as_numbers("genre", cells) is None
    groups = np.array(as_groups("genre", cells))
    assert list(pd.factorize(groups)[0]) == list(pd.factorize(codes)[0])


def test_whole_numbers_are_a_measure_by_their_name_or_if_they_hardly_repeat():
    repeating, distinct = [str(n % 30) for n in range(300)], [str(n) for n in range(300)]
    assert as_numbers("wordcount", repeating)[29] == 29
    assert as_numbers("language", repeating) is None
    assert as_numbers("price", distinct)[299] == 299
    assert as_numbers("itemid", distinct) is None
    assert as_groups("genre", ["1", "1.0", "1", "2"]) == ["1", "1", "1", "2"]


@pytest.mark.parametrize(
    "cells",
    [
        ["0.73", "-1234.5", "2", "NA"],
        ["0,73", "-1234,5", "2", ""],
        ["0,73", "−1.234,5", "2,00", "n/a"],
        ["0,73", "-1 234,5", "2", "-"],
        [".73", "-1,234.5", "2e0", "nan"],
        ["73%", "-123450%", "200 %", "inf"],
    ],
)
def test_numbers_are_read_as_people_write_them(cells):
    np.testing.assert_allclose(read_numbers(cells, "It"), [0.73, -1234.5, 2, np.nan])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["987", "1,234"], "may have a decimal comma or a separator"),
        (["0.5", "0,73"], "decimal commas, as in '0,73', and decimal points"),
        ([*(f"0.{n}" for n in range(20)), "high"], "and also 'high'"),
    ],
)
def test_numbers_in_doubt_are_refused(cells, cause):
    with pytest.raises(probe.ProbeError, match=cause):
        read_numbers(cells, "It")
    assert read_numbers(["news", "3"], "It") is None


def sizes(labels, bins):
    table = pd.DataFrame({"text": [f"text {n}" for n in range(len(labels))], "label": labels})
    counts = Counter(r.senses[0] for r in probe.load_corpus(table, bins=bins))
    return [counts[name] for name in sorted(counts)]


def test_bins_go_round_ties_or_are_refused():
    assert sizes([0] * 42 + list(range(1, 19)), 3) == [42, 9, 9]
    assert sizes([99] * 42 + list(range(1, 19)), 3) == [9, 9, 42]
    assert sizes([f"0,{n:02}" for n in range(60)], 3) == [20, 20, 20]
    with pytest.raises(probe.ProbeError, match=r"needs 3 different numbers, and ties .* only 2"):
        sizes([0, 1] * 30, 3)


@given(st.lists(st.integers(1, 50), min_size=2, max_size=12), st.integers(2, 12))
def test_there_are_as_many_bins_as_were_asked_for_in_order(counts, n_bins):
    n_bins = min(n_bins, len(counts))
    numbers = np.repeat(np.arange(len(counts), dtype=float), counts)
    names = bin_names(numbers, n_bins)
    assert len(set(names)) == n_bins
    assert names == sorted(names)
    assert len(set(zip(numbers, names, strict=True))) == len(counts)


def test_an_accent_is_the_same_however_it_is_stored():
    names = ["caf\u00e9", "cafe\u0301", "cafe"]
    assert len(set(as_groups("place", names))) == 2
    corpus = probe.load_corpus(pd.DataFrame({"text": list("abc"), "label": names}))
    assert len({relation.senses for relation in corpus}) == 2
