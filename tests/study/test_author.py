"""The protocol `author`, and the replication of the thesis."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import probe
from probe.analyses.probes import thesis as published
from probe.analyses.probes.fitting import weight_summary
from probe.lasso.submatrix import Submatrix
from probe.results.results import all_results
from probe.study.dataset import Dataset
from probe.tasks.parts import TEST, TRAIN
from probe.tasks.protocols import PROTOCOLS
from probe.tasks.task import TaskName
from tests.corpora import writers
from tests.helpers import (
    LASSO,
    TINY,
    draw_task,
    random_texts,
    write_csv,
    write_table_with_features,
    write_toy_corpus,
)

AUTHOR = PROTOCOLS["author"]


def liblinear(X, y, C):
    settings = {"solver": "liblinear", "tol": 1e-9, "max_iter": 10_000, "random_state": 0}
    return LogisticRegression(C=C, **LASSO, **settings).fit(X.astype(np.float64), y)


def as_the_author(train, validation):
    """His loop over C, with scikit-learn."""
    models = [liblinear(*train, 2.0**power) for power in range(-8, 1)]
    return models[np.argmax([model.score(*validation) for model in models])]


@pytest.mark.parametrize(("offset", "bias"), [(0, 1.5), (3, 0), (0.5, -1)])
def test_the_probe_is_liblinears_and_not_that_of_a_free_intercept(offset, bias):
    rng = np.random.default_rng(1)
    noise = rng.standard_normal((700, 40)) * rng.uniform(0.2, 3, 40)
    y = noise[:, :4].sum(axis=1) + bias + rng.logistic(size=700) > 0
    X = (noise + offset * rng.standard_normal(40)).astype(np.float32)
    X[:, -1] = 2  # A constant column is a cheaper intercept.
    X = X if offset == 0.5 else X[:, :-1]
    is_validation = np.arange(700) >= 500
    expected = as_the_author((X[:500], y[:500]), (X[500:], y[500:]))
    fit = AUTHOR.fit_probe(Submatrix(X), y, is_validation).fit
    assert fit.C == expected.C
    assert np.flatnonzero(fit.coef).tolist() == np.flatnonzero(expected.coef_).tolist() != []
    np.testing.assert_allclose(fit.coef, expected.coef_[0], atol=2e-3)
    assert fit.intercept == pytest.approx(expected.intercept_[0], abs=2e-3)
    free = probe.lasso_path(X[:500], y[:500], [fit.C])
    assert abs(free.intercept[0] - fit.intercept) > 0.02


def test_a_study_gives_what_liblinear_gives_on_the_final_cell_states_of_the_two_arguments():
    rng, texts = random.Random(0), random_texts(1200)
    rows = [("type", "sense", "arg1", "connective", "arg2")]
    for n in range(600):
        ending = "xq"[(n + (rng.random() < 0.2)) % 2] * 2
        sense = ("Temporal", "Expansion")[n % 2]
        rows.append(("Explicit", sense, f"{texts[n]} {n}", "so", f"{texts[600 + n]} {ending}"))
    run = probe.open_run(corpus=write_csv("table.csv", rows), model=TINY)
    (ours,) = run.lasso("temporal", protocol="author").itertuples()
    listed = run.predictions("temporal", "explicit")
    texts = [f"{rows[row + 1][2]} {rows[row + 1][4]}" for row in listed.row]
    X = probe.load_model(TINY).encode(texts, state="cell", pool="final")
    train, validation, test = (
        (X[listed.part == part], listed.label[listed.part == part])
        for part in ("train", "validation", "test")
    )
    expected = as_the_author(train, validation)
    weights = expected.coef_[expected.coef_ != 0]
    assert (ours.C, ours.n_neurons) == (expected.C, len(weights))
    assert ours.accuracy == pytest.approx(expected.score(*test))
    assert ours.accuracy > 0.65
    assert ours.author_1_sigma == (weights > weights.std()).sum()
    np.testing.assert_allclose(listed.score, expected.decision_function(X), atol=0.02)
    assert " so " in run.states()[1].text[0]


@pytest.mark.filterwarnings("error")
def test_it_converges_on_states_as_large_and_far_from_zero_as_cells_are():
    rng, y = np.random.default_rng(0), np.arange(7000) < 3000
    X = (rng.standard_normal((7000, 60)) + 0.1 * y[:, None] + 10) * rng.lognormal(0, 1.5, 60)
    y[6500:] = True
    assert (
        AUTHOR.fit_probe(Submatrix(X.astype(np.float32)), y, np.arange(7000) >= 6000).fit.violation
        <= 1e-3
    )


def test_the_grid_stays_fixed_where_the_thesis_protocol_extends_it():
    X = np.random.default_rng(0).standard_normal((400, 5))
    fits = [
        PROTOCOLS[name].fit_probe(Submatrix(X / 300), X[:, 0] > 0, np.arange(400) >= 300).fit
        for name in ("author", "thesis")
    ]
    assert fits[0].C <= 1 < fits[1].C


@pytest.mark.parametrize(
    "write", [writers.pdtb2_pipe, writers.pdtb2_csv, writers.ldc, writers.pdtb3]
)
def test_it_reads_arg1_then_arg2_and_only_the_first_connectives_senses(write):
    corpus = probe.load_corpus(write(Path(), "indeed"))
    read = AUTHOR.reading(corpus)
    assert [r.text for r in read] == [" ".join(row.arg1 + row.arg2) for row in writers.OPTIONS]
    assert [r.senses for r in read] == [row.senses[:1] for row in writers.OPTIONS]
    assert len(corpus[1].senses) == 2


def test_a_connective_inside_a_tables_argument_is_removed_but_an_altlex_stays():
    rows = [
        ("type", "sense", "arg1", "connective", "arg2"),
        ("Explicit", "Comparison", "It rained.", "But", "But we left."),
        ("AltLex", "Contingency", "It rained.", "That is why", "That is why we left."),
    ]
    read = AUTHOR.reading(probe.load_corpus(write_csv("table.csv", rows)))
    assert [r.text for r in read] == ["It rained. we left.", "It rained. That is why we left."]


def test_scarce_negatives_are_repeated_before_the_parts_are_drawn():
    y = np.arange(300) < 200
    (author,), (thesis,) = (draw_task(y, name).folds for name in ("author", "thesis"))
    assert (author.y.sum(), len(author.y), len(thesis.y)) == (200, 400, 200)
    assert np.isin(author.take(TEST)[0], author.take(TRAIN)[0]).any()


def test_the_author_counts_signed_weights_from_zero():
    def author_counts(weights):
        cells = weight_summary(np.array(weights))
        return [cells["author_1_sigma"], cells["author_2_sigma"]]

    assert author_counts([-4, 3, 3, 3, 3, 3, 3, 7]) == [7, 1]  # Sigma is 2.8.
    assert author_counts([]) == [0, 0]


def test_the_thesis_protocol_shows_the_authors_counts_too(cli):
    flags = "--corpus", write_toy_corpus(), "--model", TINY, "--sense", "temporal"
    flags += "--split", "explicit"
    assert "+1" in cli("lasso", *flags, "--full", "--protocol", "thesis").stdout.split()
    assert "+1" not in cli("lasso", *flags, "--full").stdout.split()


@pytest.mark.usefixtures("blank_figures")
def test_a_report_quotes_each_protocols_own_texts(cli):
    texts = random_texts(200)
    rows = [
        ("Explicit", "ab"[n % 2], f"{n}.", "because", f"{texts[n]} {'xq'[n % 2]}")
        for n in range(200)
    ]
    write_csv("table.csv", [("type", "sense", "arg1", "connective", "arg2"), *rows])
    cli("lasso", "--corpus", "table.csv", "--model", TINY, "--protocol", "thesis")
    assert " 200 computed" in cli("extract", "--protocol", "author").stdout
    cli("run", "--protocol", "author")
    page = re.sub(r"<[^>]*>", "", next(Path().rglob("report.html")).read_text("utf-8"))
    _, thesis, author = re.split(
        r"\w+ protocol, seed 0", page.split("strongest neurons respond")[1]
    )[:3]
    assert ("because" in thesis, "because" in author) == (True, False)


# By type: PDTB 2's number of relations, and each class's positives, from the thesis's Table 5.1.
CLASSES = ("Comparison", "Contingency", "Expansion", "Temporal")
COUNTS = {
    "Explicit": (18459, (5589, 3741, 6423, 3696)),
    "Implicit": (16053, (2497, 4247, 8740, 921)),
    "AltLex": (624, (46, 275, 217, 86)),
    "EntRel": (5210, ()),
    "NoRel": (254, ()),
}


def write_invented_pdtb_2(folder):
    """Pipe files for 25 sections. Half of the Arg2s end in a letter that gives the class away."""
    rng, words, lines = random.Random(0), random_texts(500, n_words=2), {}
    for kind, (n_relations, sizes) in COUNTS.items():
        senses = [sense for sense, n in zip(CLASSES, sizes, strict=False) for _ in range(n)]
        for n in range(n_relations):
            first, second = [*senses[n::n_relations], "", ""][:2]
            cue = first[2:4] if rng.random() < 0.5 else "."
            arg1, arg2 = f"{rng.choice(words)} {n}", f"{rng.choice(words)} {cue}"
            cells = {0: kind, 1: f"{n % 25:02}", 2: f"{n // 25 % 20:02}", 11: first, 12: second}
            cells |= {22: f"0..{len(arg1)}", 24: arg1, 32: f"50..{50 + len(arg2)}", 34: arg2}
            if kind == "Explicit":
                cells |= {3: "40..43", 5: "and"}
            elif kind == "Implicit" and first == "Expansion" and n % 50 == 0:
                cells[13] = "Temporal"  # a second connective's, which the author never read
            lines.setdefault(f"{cells[1]}/wsj_{cells[1]}{cells[2]}.pipe", []).append(cells)
    for name, rows in lines.items():
        writers.put(Path(folder, name), "\n".join(writers.pipe(48, cells) for cells in rows))


@pytest.mark.slow
@pytest.mark.usefixtures("blank_figures")
def test_one_command_sets_the_published_figures_beside_a_whole_pdtb_2(cli, monkeypatch):
    monkeypatch.setattr("probe.analyses.probes.fitting.N_SEEDS", 3)
    write_invented_pdtb_2("pdtb")
    flags = "--protocol", "author", "--corpus", "pdtb", "--model", TINY, "--no-text", "--json"
    output = json.loads(cli("run", *flags).stdout)
    rows = {(row["sense"], row["split"]): row for row in output["seeds"]}
    for task, theirs in published.PROBES.items():
        row = rows[task]
        assert (row["n_seeds"], row["n_train"]) == (3, theirs.n_train)
        assert (row["thesis_accuracy"], row["thesis_n_neurons"]) == (
            theirs.percent / 100,
            theirs.n_neurons,
        )
        is_within = row["accuracy_min"] <= theirs.percent / 100 <= row["accuracy_max"]
        assert row["accuracy_within"] == is_within
        assert not row["n_neurons_within"]  # The model has only 24.
    assert {
        r["split"]: r["thesis_r"] for r in output["seed_correlations"]
    } == published.CORRELATIONS
    assert "need not match" in next(Path("probe-run").rglob("report-no-text.html")).read_text(
        "utf-8"
    )

    run = probe.open_run()
    (results,) = all_results(run._folder)
    assert list(published.SEEDS_VIEW.findings(results)) == []
    monkeypatch.setattr(published, "RADFORD_FINGERPRINT", run._folder.model.fingerprint)
    assert "Of the thesis's 13 neuron counts, 0 lie within" in " ".join(
        published.SEEDS_VIEW.findings(results)
    )
    with_both_connectives = Dataset(probe.load_corpus("pdtb")).make_task(
        TaskName("TEMPORAL", "implicit"), replace(results.setting, protocol="thesis")
    )
    assert with_both_connectives.size(TRAIN) > published.PROBES["TEMPORAL", "implicit"].n_train


def test_the_range_is_that_of_the_seeds_own_probes_and_is_checked_both_ways(monkeypatch):
    X = np.random.default_rng(0).standard_normal((400, 4))
    y = np.where(X[:, 0] + X[:, 3] > 0, "Temporal", "Expansion")
    run = write_table_with_features(X[:, :3], y, type="Implicit")
    (row,) = run.replicate("temporal", "implicit", n_seeds=3, seed=4).itertuples()
    alone = [
        run.lasso("temporal", "implicit", protocol="author", seed=n).accuracy.item()
        for n in (4, 5, 6)
    ]
    assert [row.accuracy_min, row.accuracy, row.accuracy_max] == sorted(alone)
    assert min(alone) < max(alone)
    assert not hasattr(row, "thesis_accuracy")
    monkeypatch.setattr("probe.heads.lasso.LassoHead.fit", None)  # Nothing is fitted again.
    for n_seeds in (2, 3):
        assert run.replicate("temporal", n_seeds=n_seeds, seed=4).n_seeds.item() == n_seeds

    results = all_results(
        replace(run._folder, corpus=replace(run._folder.corpus, edition="PDTB 2"))
    )[0]
    for theirs, is_within in ((max(alone), True), (max(alone) + 0.001, False)):
        figures = published.Published(round(100 * theirs, 2), 1, 1)
        monkeypatch.setitem(published.PROBES, ("TEMPORAL", "implicit"), figures)
        assert published.probes_over_seeds(results).rows[0]["accuracy_within"] == is_within
