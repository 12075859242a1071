"""Data on which a careless analysis finds what is not there, or misses what is."""

import numpy as np
import pytest

import probe
from benchmarks.planted import Problem, Sample
from tests.helpers import write_table_with_features

both_protocols = pytest.mark.parametrize("protocol", ["strict", "crossfit"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def judged(run, senses=(), **setting):
    """Give the first task's verdict and answer, and its row of the table on presence."""
    verdict = run.evidence(senses, controls="none", **setting).iloc[0].copy()
    verdict["is_there"] = run.table("answer", **setting).is_there.iloc[0] == "yes"
    return verdict, run.table("evidence-presence", **setting).iloc[0]


def following_documents(rng, n_documents=40, size=20):
    """Each document has its own place among the features, and leans to one label."""
    doc = np.arange(n_documents * size) // size
    X = rng.normal(size=(len(doc), 64)) + 1.5 * rng.normal(size=(n_documents, 64))[doc]
    return X, rng.random(len(doc)) < rng.choice([0.1, 0.9], n_documents)[doc], doc


def repeated_noise(rng):
    X, y = rng.normal(size=(200, 256)), np.arange(200) % 2 == 0
    return np.tile(X, (4, 1)), np.tile(y, 4), rng.permutation(800) // 10


@both_protocols
def test_repeated_texts_are_counted_and_never_found_present(rng, cli, protocol):
    X, y, doc = repeated_noise(rng)
    run = write_table_with_features(X, y, doc=doc)
    verdict, presence = judged(run, protocol=protocol)
    assert not verdict.is_there
    assert presence.n_repeated > 500
    assert run.lasso(protocol=protocol).shared_texts.item() == 0
    assert "repeat the text of another: 600" in cli("corpus", "stats").stdout
    assert not probe.assess(X, y, doc, protocol=protocol).is_there


@both_protocols
def test_copies_do_not_carry_their_document_into_another_part(rng, protocol):
    sample = Sample(*following_documents(rng, 60)).repeated(4, rng)
    assert not probe.assess(*sample, protocol=protocol).is_there
    sample.X[:, 0] += 6 * sample.y
    assert probe.assess(*sample, protocol=protocol).verdict == "localized"


def test_a_perfect_probe_on_small_documents_has_an_interval_within_them():
    rng = np.random.default_rng(2)
    y, X = rng.random(200) < 0.5, rng.normal(size=(200, 20))
    X[:, 0] += 4 * y
    within = probe.assess(X, y, np.arange(200) // 2).presence.auc_within_documents
    assert within.low < 0.9 < within.value == 1


def test_the_thesis_protocol_scores_on_repeats_but_does_not_call_that_above_chance(rng, cli):
    X, y, doc = repeated_noise(rng)
    (row,) = write_table_with_features(X, y, doc=doc).lasso().itertuples()
    assert row.accuracy_low > 0.7
    assert not row.above_chance
    assert "have their text in train too" in cli("lasso").stdout


def test_given_parts_that_cut_across_documents_get_no_confident_verdict(rng):
    X, y, doc = following_documents(rng)
    part = rng.choice(["train", "dev", "test"], len(y), p=[0.6, 0.2, 0.2])
    run = write_table_with_features(X, y, doc=doc, part=part)
    verdict, presence = judged(run, protocol="strict")
    assert presence.accuracy_low > 0.6
    assert verdict.verdict == "inconclusive"
    assert "100% of the test examples share a document with train" in verdict.reason
    for protocol in ("thesis", "strict", "paper"):
        assert not run.lasso(protocol=protocol).above_chance.item()
    assert not verdict.is_there
    assert not judged(run, protocol="crossfit")[0].is_there


@both_protocols
def test_one_probe_has_one_interval_and_it_resamples_documents(rng, protocol):
    X, y, doc = following_documents(rng, 60)
    run = write_table_with_features(X, y, doc=doc)
    (row,), presence = run.lasso(protocol=protocol).itertuples(), judged(run, protocol=protocol)[1]
    assert (row.accuracy_low, row.accuracy_high) == (presence.accuracy_low, presence.accuracy_high)
    assert row.accuracy_high - row.accuracy_low > 1.3 * 2 * 1.96 * (0.25 / row.n_test) ** 0.5
    assert not row.above_chance


def test_balanced_given_parts_are_one_draw(rng):
    y, part = np.arange(600) % 2 == 0, np.repeat(["train", "dev", "test"], [360, 120, 120])
    run = write_table_with_features(rng.normal(size=(600, 32)) + y[:, None], y, part=part)
    verdict, presence = judged(run, protocol="strict")
    assert "in the one draw that the given parts allow" in verdict.reason
    assert presence.draws_sd is None
    assert "over 5 draws" in judged(run, protocol="strict", parts="random")[0].reason


@both_protocols
def test_a_rare_class_is_measured_against_a_chance_of_one_half(rng, cli, protocol):
    y, X = np.arange(4000) % 25 == 0, rng.normal(size=(4000, 64))
    X[:, 9] += 3 * y
    run = write_table_with_features(X, y)
    verdict, presence = judged(run, protocol=protocol, balance=protocol == "crossfit")
    assert verdict.verdict == "localized"
    assert presence.majority == pytest.approx(0.96, abs=0.01)
    assert 0.85 < presence.accuracy < 0.98


def test_the_majoritys_score_is_not_taken_for_a_finding(rng, cli):
    write_table_with_features(rng.normal(size=(2000, 16)), np.arange(2000) % 25 == 0)
    (line,) = (
        line for line in cli("lasso", "--no-balance").stdout.splitlines() if "96.00%" in line
    )
    assert line.split()[4:8] == ["not", "shown", "96.0%", "50.0%"]


def many_labels(rng, n_labels, n_documents, per_document):
    """Label 0 has a perfect feature."""
    label = np.arange(n_labels * n_documents * per_document) % n_labels
    X = rng.normal(size=(len(label), 16))
    X[:, 0] += 20 * (label == 0)
    doc = np.arange(len(label)) // (n_labels * per_document)
    return write_table_with_features(X, np.char.add("label", label.astype(str)), doc=doc)


def test_too_few_test_documents_for_the_number_of_tasks_are_named_as_the_reason(rng):
    run = many_labels(rng, 14, 54, 6)
    verdict = judged(run, "label0", protocol="strict")[0]
    assert verdict.verdict == "inconclusive"
    assert "8 test documents and 14 tasks, the corrected p has a floor of 0.055" in verdict.reason
    assert judged(run, "label0", protocol="crossfit")[1].p_corrected < 1e-3


@both_protocols
@pytest.mark.slow
def test_one_of_200_labels_can_be_present(rng, protocol):
    verdict, presence = judged(many_labels(rng, 200, 110, 1), "label0", protocol=protocol)
    assert presence.n_tasks == 200
    assert verdict.is_there


def test_deeper_senses_are_corrected_for_their_own_family(rng):
    senses = [f"Expansion.Kind{n}" for n in range(10)] + [f"Temporal.Kind{n}" for n in range(10)]
    run = write_table_with_features(rng.normal(size=(1000, 4)), np.tile(senses, 50))
    assert judged(run, "Expansion.Kind3", protocol="crossfit")[1].n_tasks == 22
    assert judged(run, "Expansion", protocol="crossfit", seed=1)[1].n_tasks == 2


@both_protocols
def test_a_label_in_every_neuron_is_redundant_and_one_in_a_single_neuron_is_not(rng, protocol):
    y, X = np.arange(1000) % 2 == 0, rng.normal(size=(1000, 64))
    everywhere = probe.assess(X + 8 * y[:, None], y, protocol=protocol)
    assert (everywhere.verdict, everywhere.necessary) == ("distributed", False)
    assert everywhere.kind == "few suffice, but it is redundant"
    assert "the best neuron keeps 100%" in everywhere.reason

    thinly = probe.assess(X + 0.35 * y[:, None], y, protocol=protocol)
    assert (thinly.verdict, thinly.kind) == ("distributed", "many neurons are needed")

    X[:, 3] += 3 * y
    single = probe.assess(X, y, protocol=protocol)
    assert (single.verdict, single.kind, single.necessary) == ("localized", None, True)
    X[:, 40] += 3 * y
    X[:, 50] += 3 * y
    X[:, 3] += 3 * y
    backed_up = probe.assess(X, y, protocol=protocol)
    assert (backed_up.verdict, backed_up.necessary) == ("localized", False)


def test_an_interval_that_includes_chance_is_never_present():
    straddling = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        problem = Problem.draw("weak", 32, False, rng, separation=1.0)
        result = probe.assess(*problem.sample(400, rng)[:2])
        if result.presence.accuracy.low <= 0.5 < 0.6 < result.accuracy:
            straddling.append(result)
    assert straddling
    assert {result.verdict for result in straddling} == {"inconclusive"}
    assert all("--protocol crossfit" in result.reason for result in straddling)
