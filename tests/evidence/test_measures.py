from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, f1_score, mutual_info_score, roc_auc_score

from probe.analyses.evidence.rows import BASELINES, beats_baselines
from probe.lasso.submatrix import Submatrix
from probe.models.loading import load_checkpoint
from probe.models.untrained import with_random_weights
from probe.stats import details
from probe.stats.details import compress
from probe.stats.intervals import DocumentBootstrap, permutation_p
from probe.stats.stability import StandardisedFold
from probe.stats.testing import lead
from probe.tasks import metrics
from tests.helpers import TINY, draw_task, write_table_with_features


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def trial(X, y):
    return StandardisedFold.of(X, draw_task(y).folds[0], np.arange(len(y)))


def test_accuracy_and_auc_are_scikit_learns(rng):
    y = rng.random(300) < 0.3
    scores = np.round(y + rng.normal(size=300) - 0.5, 1)  # with ties
    bootstrap = DocumentBootstrap(y, np.arange(300) // 10, rng)
    assert bootstrap.accuracies(scores)[0] == pytest.approx(balanced_accuracy_score(y, scores > 0))
    assert bootstrap.aucs(scores)[0] == pytest.approx(roc_auc_score(y, scores))


def test_the_metrics_are_scikit_learns(rng):
    y = rng.random(300) < 0.3
    scores = np.round(y + rng.normal(size=300) - 0.5, 1)
    assert metrics.auc(scores, y) == pytest.approx(roc_auc_score(y, scores))
    assert metrics.f1(scores, y) == pytest.approx(f1_score(y, scores > 0))


def test_auc_within_groups_counts_only_their_pairs(rng):
    documents, y = np.arange(240) // 12, rng.random(240) < 0.4
    scores, genres = np.round(y + rng.normal(size=240), 1), documents % 3

    def by_hand(groups):
        pairs = product(np.flatnonzero(y), np.flatnonzero(~y))
        signs = [np.sign(scores[a] - scores[b]) for a, b in pairs if groups[a] == groups[b]]
        return pytest.approx((np.mean(signs) + 1) / 2)

    bootstrap = DocumentBootstrap(y, documents, rng)
    assert bootstrap.aucs_within_documents(scores)[0] == by_hand(documents)
    assert bootstrap.aucs_within(genres, scores)[0] == by_hand(genres)
    assert DocumentBootstrap(y, y.astype(int), rng).aucs_within_documents(scores) is None


def test_the_resampled_auc_spreads_as_a_plain_bootstrap_does(rng):
    documents, y = np.arange(600) // 15, rng.random(600) < 0.3
    scores = y + rng.normal(size=600) + rng.normal(size=40)[documents]
    resamples = ((15 * rng.integers(40, size=(40, 1)) + np.arange(15)).ravel() for _ in range(600))
    plain = [metrics.auc(scores[rows], y[rows]) for rows in resamples]
    ours = DocumentBootstrap(y, documents, rng).aucs(scores)
    assert ours.std() == pytest.approx(np.std(plain), rel=0.12)


def test_copies_within_a_document_do_not_narrow_an_interval(rng):
    y = np.arange(200) % 2 == 0
    scores = np.where(y == (np.arange(200) < 150), 1.0, -1.0)

    def interval(n_copies, groups):
        bootstrap = DocumentBootstrap(np.tile(y, n_copies), groups, rng)
        estimate = bootstrap.proportion(bootstrap.accuracies(np.tile(scores, n_copies)))
        return estimate.low, estimate.high

    wilson = stats.binomtest(150, 200).proportion_ci(method="wilson")
    assert interval(1, np.arange(200)) == pytest.approx(wilson, abs=0.006)
    assert interval(9, np.tile(np.arange(200), 9)) == pytest.approx(wilson, abs=0.006)
    assert np.ptp(interval(9, np.arange(1800))) < np.ptp(wilson) / 2


def test_an_interval_covers_chance_with_a_handful_of_positives(rng):
    y, n_covered = np.arange(240) < 4, np.zeros(2)
    for _ in range(100):
        bootstrap = DocumentBootstrap(y, rng.integers(12, size=240), rng)
        accuracies = bootstrap.accuracies(rng.normal(size=240) - 1)  # It seldom says yes.
        both = bootstrap.balanced(accuracies), bootstrap.proportion(accuracies)
        n_covered += [estimate.low <= 0.5 <= estimate.high for estimate in both]
    assert n_covered[0] >= 93
    assert n_covered[1] < 70


def test_a_paired_interval_sees_a_lead_that_separate_ones_miss(rng):
    y = np.arange(400) % 2 == 0
    worse, better = (np.where(y == (np.arange(400) < n), 1.0, -1.0) for n in (280, 294))
    bootstrap = DocumentBootstrap(y, np.arange(400), rng)
    first, second = bootstrap.accuracies(better), bootstrap.accuracies(worse)
    assert bootstrap.proportion(first).low < bootstrap.proportion(second).high
    assert bootstrap.difference(first, second).low > 0


def test_the_p_value_is_not_fooled_by_labels_that_follow_the_document(rng, monkeypatch):
    monkeypatch.setattr("probe.stats.intervals.N_PERMUTATIONS", 199)
    groups, by_document, by_row = np.arange(400) // 20, [], []
    for _ in range(150):
        y, scores = rng.permutation(20)[groups] < 10, rng.normal(size=20)[groups]
        by_document.append(permutation_p(scores, y, groups, rng) < 0.05)
        by_row.append(permutation_p(scores, y, np.arange(400), rng) < 0.05)
    assert np.mean(by_document) < 0.09 < 0.25 < np.mean(by_row)
    assert permutation_p(y + 0.1 * scores, y, groups, rng) < 0.01
    assert permutation_p(np.zeros(400), y, groups, rng) == 1


def test_mutual_information_is_scikit_learns_on_deciles(rng):
    y = rng.random(1000) < 0.5
    X = np.c_[rng.normal(size=1000) * (1 + 2 * y), rng.normal(size=1000)]
    expected = [mutual_info_score(y, (stats.rankdata(x) - 1) // 100) / np.log(2) for x in X.T]
    assert details.mutual_information(Submatrix(X), y) == pytest.approx(expected)


def test_removing_the_top_neurons_takes_their_hidden_duplicates_too(rng):
    y = np.arange(1500) % 2 == 0
    X = rng.normal(size=(1500, 40))
    X[:, 5] += 3 * y
    X[:, 30] = -X[:, 5]
    run = write_table_with_features(X, y)
    run.evidence(controls="none")
    (row,) = run.table("evidence-neurons").itertuples()
    assert (row.stable, row.n_duplicates) == ("5", 1)
    assert "30" not in row.top_by_lasso.split()
    assert row.accuracy_without < 0.58


def test_the_online_code_compresses_a_real_label_and_not_a_random_one(rng):
    y = np.arange(2000) % 2 == 0
    X = rng.normal(size=(2000, 20))
    assert compress(trial(X, y)).bits == pytest.approx(1400, rel=0.03)
    X[:, 0] += 3 * y
    assert compress(trial(X, y)).bits < 1100


def test_overlap_and_dci_by_hand():
    assert details.overlap([0, 1], [1, 0], 4) == pytest.approx((2, 1, 1 / 6))
    assert details.overlap([0], [], 4).p == 1
    assert details.dci([{0: 2.0}, {3: -1.0}], 4) == pytest.approx((1, 1))
    assert details.dci([dict.fromkeys(range(4), 1.0)] * 2, 4) == pytest.approx((0, 0))
    assert details.dci([{0: 1, 1: 1}, {2: 1, 3: 1}], 4) == pytest.approx((1, 0.5))
    assert details.dci([{0: 1.0}, {}], 4) is None


def test_the_with_random_weights_has_the_shape_but_not_the_weights():
    trained = load_checkpoint(TINY)
    twin = with_random_weights(trained)
    assert twin.network.wx.shape == trained.network.wx.shape
    assert trained.fingerprint != twin.fingerprint == with_random_weights(trained).fingerprint


def test_the_flag_needs_every_baseline_beaten_after_correction(rng):
    y = np.arange(400) % 2 == 0
    worse, better = (np.where(y == (np.arange(400) < n), 1.0, -1.0) for n in (280, 287))
    bootstrap = DocumentBootstrap(y, np.arange(400), rng)
    tests = (lead(bootstrap, better, worse, n_tasks, measure="accuracy") for n_tasks in (1, 20))
    won, drawn = (test._asdict() for test in tests)
    assert drawn["difference"].low > 0
    all_won = dict.fromkeys(BASELINES, won)
    task, leaking = draw_task(y, "crossfit"), draw_task(y, documents=np.arange(400) // 10)
    assert beats_baselines(all_won | {"arg2": drawn}, task) is True
    assert beats_baselines(all_won | {"ngrams": drawn}, task) is False
    assert beats_baselines({"length": won}, task) is None
    assert beats_baselines(all_won, leaking) is False


def test_one_document_rules_nothing_out(rng):
    y = np.arange(50) % 2 == 0
    bootstrap = DocumentBootstrap(y, np.zeros(50), rng)
    perfect, chance = bootstrap.accuracies(y - 0.5), bootstrap.accuracies(np.ones(50))
    assert bootstrap.difference(perfect, chance).low < 0.5 == bootstrap.proportion(chance).value
    assert bootstrap.proportion(perfect).low == 0
