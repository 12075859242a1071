"""Data on which a careless analysis finds what is not there, or misses what is."""

import numpy as np
import pytest
from scipy import stats

import probe
from benchmarks.planted import Problem, Sample, null_table
from tests.helpers import write_table_with_features

pytestmark = pytest.mark.usefixtures("blank_figures")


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


def test_repeated_texts_are_counted_and_never_found_present(rng, cli):
    X, y, doc = repeated_noise(rng)
    run = write_table_with_features(X, y, doc=doc)
    verdict, presence = judged(run)
    assert not verdict.is_there
    assert presence.n_repeated > 500
    assert run.lasso().shared_texts.item() == 0
    assert "repeat the text of another: 600" in cli("corpus", "stats").stdout
    assert not probe.assess(X, y, doc).is_there


def test_copies_do_not_carry_their_document_into_another_part(rng):
    sample = Sample(*following_documents(rng, 60)).repeated(4, rng)
    assert not probe.assess(*sample).is_there
    sample.X[:, 0] += 6 * sample.y
    assert probe.assess(*sample).verdict == "localized"


def test_a_perfect_probe_on_small_documents_has_an_interval_within_them():
    rng = np.random.default_rng(2)
    y, X = rng.random(200) < 0.5, rng.normal(size=(200, 20))
    X[:, 0] += 4 * y
    within = probe.assess(X, y, np.arange(200) // 2).presence.auc_within_documents
    by_documents = stats.binomtest(100, 100).proportion_ci(method="wilson")
    assert within.low < by_documents.low < within.value == 1


def test_the_thesis_protocol_scores_on_repeats_but_does_not_call_that_above_chance(rng, cli):
    X, y, doc = repeated_noise(rng)
    (row,) = write_table_with_features(X, y, doc=doc).lasso(protocol="thesis").itertuples()
    assert row.accuracy > 0.7
    assert not getattr(row, "above_chance", None)
    printed = " ".join(cli("lasso", "--protocol", "thesis").stdout.split())
    assert "have their text in train too" in printed
    assert "Above chance" not in printed


def test_given_parts_that_cut_across_documents_get_no_confident_verdict(rng):
    X, y, doc = following_documents(rng)
    part = rng.choice(["train", "dev", "test"], len(y), p=[0.6, 0.2, 0.2])
    run = write_table_with_features(X, y, doc=doc, part=part)
    verdict, presence = judged(run)
    assert presence.accuracy_low > 0.6
    assert verdict.verdict == "inconclusive"
    assert "100% of the test examples share a document with train" in verdict.reason
    for protocol in ("crossfit", "paper"):
        assert not run.lasso(protocol=protocol).above_chance.item()
    assert not verdict.is_there
    assert judged(run, parts="random")[1].accuracy_low < 0.5


def test_one_probe_has_one_interval_and_it_resamples_documents(rng):
    X, y, doc = following_documents(rng, 60)
    run = write_table_with_features(X, y, doc=doc)
    (row,), presence = run.lasso().itertuples(), judged(run)[1]
    assert (row.accuracy_low, row.accuracy_high) == (presence.accuracy_low, presence.accuracy_high)
    assert row.accuracy_high - row.accuracy_low > 1.3 * 2 * 1.96 * (0.25 / row.n_test) ** 0.5
    assert not row.above_chance


def test_given_parts_are_the_one_fold_unless_random_ones_are_asked_for(rng):
    y, part = np.arange(600) % 3 == 0, np.repeat(["train", "dev", "test"], [360, 120, 120])
    run = write_table_with_features(rng.normal(size=(600, 32)) + y[:, None], y, part=part)
    verdict, presence = judged(run)
    assert verdict.is_there
    assert (presence.n_train, presence.n_test) == (360, 120)
    tested = run.predictions("yes", "all").query("part == 'test'")
    assert sorted(tested.row) == list(range(480, 600))
    assert judged(run, parts="random")[1].n_test == 600


def test_a_random_label_of_related_rows_is_not_learned_where_the_parts_keep_them_apart(rng):
    X, table = null_table("related rows within the parts", rng, n_groups=250, size=4)
    run = write_table_with_features(X, table.label.to_numpy(), part=table.part)
    by_chance = 2 * np.sqrt(0.25 / 50)  # The test part has 50 groups.
    assert abs(run.lasso().accuracy.item() - 0.5) < by_chance
    assert run.lasso(parts="random").accuracy.item() > 0.5 + by_chance


@pytest.mark.parametrize("are_related", [True, False])
def test_related_test_rows_count_as_one_document_and_others_do_not(rng, are_related):
    X, table = null_table("related rows within the parts", rng, n_groups=250, size=4)
    states = X if are_related else rng.normal(size=X.shape)
    run = write_table_with_features(states, table.label.to_numpy(), part=table.part)
    presence = judged(run)[1]
    assert presence.n_test == 200
    assert presence.n_test_documents == (pytest.approx(50, abs=3) if are_related else 200)


def test_a_rare_class_is_measured_against_a_chance_of_one_half(rng, cli):
    y, X = np.arange(4000) % 25 == 0, rng.normal(size=(4000, 64))
    X[:, 9] += 3 * y
    run = write_table_with_features(X, y)
    verdict, presence = judged(run)
    assert verdict.verdict == "localized"
    assert presence.majority == pytest.approx(0.96, abs=0.01)
    assert 0.85 < presence.accuracy < 0.98


def test_the_majoritys_score_is_not_taken_for_a_finding(rng, cli):
    run = write_table_with_features(rng.normal(size=(2000, 16)), np.arange(2000) % 25 == 0)
    printed = cli("lasso", "--protocol", "thesis", "--no-balance").stdout
    (line,) = (line for line in printed.splitlines() if "96.00%" in line)
    assert line.split()[1:4] == ["96.00%", "96.0%", "50.0%"]
    assert not run.lasso().above_chance.item()


def many_labels(rng, n_labels, n_documents, per_document, n_held_out=0):
    """Label 0 has a perfect feature."""
    label = np.arange(n_labels * n_documents * per_document) % n_labels
    X = rng.normal(size=(len(label), 16))
    X[:, 0] += 20 * (label == 0)
    doc = np.arange(len(label)) // (n_labels * per_document)
    columns = {"doc": doc}
    if n_held_out:
        columns["part"] = np.array(["test", "dev", "train"])[np.minimum(doc // n_held_out, 2)]
    return write_table_with_features(X, np.char.add("label", label.astype(str)), **columns)


def test_too_few_test_documents_for_the_number_of_tasks_are_named_as_the_reason(rng):
    run = many_labels(rng, 14, 40, 2, n_held_out=8)
    verdict = judged(run, "label0")[0]
    assert verdict.verdict == "inconclusive"
    assert "8 test documents and 14 tasks, the corrected p has a floor of 0.055" in verdict.reason
    assert judged(run, "label0", parts="random")[1].p_corrected < 1e-3


@pytest.mark.slow
def test_one_of_200_labels_can_be_present(rng):
    verdict, presence = judged(many_labels(rng, 200, 60, 1), "label0")
    assert presence.n_tasks == 200
    assert verdict.is_there


def test_deeper_senses_are_corrected_for_their_own_family(rng):
    senses = [f"Expansion.Kind{n}" for n in range(10)] + [f"Temporal.Kind{n}" for n in range(10)]
    run = write_table_with_features(rng.normal(size=(1000, 4)), np.tile(senses, 50))
    assert judged(run, "Expansion.Kind3")[1].n_tasks == 22
    assert judged(run, "Expansion", seed=1)[1].n_tasks == 2


def test_a_label_in_every_neuron_is_redundant_and_one_in_a_single_neuron_is_not(rng):
    y, X = np.arange(1000) % 2 == 0, rng.normal(size=(1000, 64))
    everywhere = probe.assess(X + 8 * y[:, None], y)
    assert (everywhere.verdict, everywhere.necessary) == ("distributed", False)
    assert everywhere.kind == "few suffice, but it is redundant"
    assert everywhere.neurons_needed.value == everywhere.directions_needed.value == 1

    thinly = probe.assess(X + 0.35 * y[:, None], y)
    assert (thinly.verdict, thinly.kind) == ("distributed", "many neurons are needed")

    X[:, 3] += 3 * y
    single = probe.assess(X, y)
    assert (single.verdict, single.kind, single.necessary) == ("localized", None, True)
    X[:, 40] += 3 * y
    X[:, 50] += 3 * y
    X[:, 3] += 3 * y
    backed_up = probe.assess(X, y)
    assert (backed_up.verdict, backed_up.necessary) == ("localized", False)


def test_an_interval_that_includes_chance_is_never_present():
    straddling = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        problem = Problem.draw("weak", 16, False, rng, separation=1.0)
        result = probe.assess(*problem.sample(100, rng)[:2])
        if result.presence.accuracy.low <= 0.5 < 0.57 < result.accuracy:
            straddling.append(result)
    assert straddling
    assert {(result.verdict, result.is_there) for result in straddling} == {("inconclusive", None)}
