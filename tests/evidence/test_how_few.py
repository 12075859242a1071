"""In how few neurons: a claim is made only where it is clear, and luck counts against it."""

import numpy as np
import pytest

import probe
from benchmarks.planted import Problem
from probe.stats.intervals import Estimate
from probe.stats.shares import Shares
from probe.stats.verdict import MANY_NEEDED, REDUNDANT, Decision, decide_how_few
from tests.helpers import write_table_with_features

HIGH, UNCLEAR, LOW = Estimate(0.95, 0.8, 1.1), Estimate(0.9, 0.6, 1.2), Estimate(0.4, 0.2, 0.7)
LOW_BUT_UNCLEAR = Estimate(0.5, 0.2, 0.8)

pytestmark = pytest.mark.usefixtures("blank_figures")


def one_neuron(shift, n_rows=600, n_neurons=32, seed=0):
    y = np.arange(n_rows) % 2 == 0
    X = np.random.default_rng(seed).normal(size=(n_rows, n_neurons))
    X[:, 3] += shift * y
    return X, y


@pytest.fixture(scope="module")
def presence():
    return probe.assess(*one_neuron(3), protocol="crossfit").presence


@pytest.mark.parametrize(
    ("few", "directions", "verdict", "kind"),
    [
        (HIGH, LOW, "localized", None),
        (HIGH, HIGH, "distributed", REDUNDANT),
        (LOW, UNCLEAR, "distributed", MANY_NEEDED),
        (HIGH, UNCLEAR, "inconclusive", None),
        (HIGH, LOW_BUT_UNCLEAR, "inconclusive", None),
        (UNCLEAR, LOW, "inconclusive", None),
        (LOW_BUT_UNCLEAR, LOW, "inconclusive", None),
        (None, None, "inconclusive", None),
    ],
)
def test_a_claim_needs_each_interval_on_one_side(presence, few, directions, verdict, kind):
    shares = Shares(few, directions, few, 3)
    decision = decide_how_few(presence, shares, 2, 64, tests_every_row=True)
    assert (decision.verdict, decision.kind) == (verdict, kind)
    assert ("cannot tell" in decision.reason) == (verdict == "inconclusive")


@pytest.mark.parametrize(("of_eight", "n_neurons"), [(LOW_BUT_UNCLEAR, 64), (LOW, 6)])
def test_many_are_not_needed_if_eight_may_do_or_there_are_hardly_any(presence, of_eight, n_neurons):
    shares = Shares(LOW, UNCLEAR, of_eight, 3)
    decision = decide_how_few(presence, shares, 1, n_neurons, tests_every_row=True)
    assert decision.verdict == "inconclusive"


def test_a_faint_label_is_there_and_nothing_calls_it_distributed(cli):
    X, y = one_neuron(0.3)
    X[:, 4:9] += 0.3 * y[:, None]
    write_table_with_features(X, y, doc=np.arange(600) // 5)
    printed = cli("evidence", "--protocol", "crossfit", "--control", "none").stdout
    assert "'yes' is there" in printed
    assert "cannot tell in how few neurons" in " ".join(printed.split())
    assert "distributed" not in printed


@pytest.mark.parametrize("separation", [1.0, 1.4])
def test_seeds_make_no_opposite_claims_near_the_threshold(separation):
    rng = np.random.default_rng(0)
    sample = Problem.draw("neurons", 32, False, rng, separation).sample(500, rng)
    results = [probe.assess(*sample, seed, protocol="crossfit") for seed in range(4)]
    assert all(result.is_there for result in results)
    assert {result.verdict for result in results} <= {"localized", "inconclusive"}


def test_the_answer_says_whether_a_folders_seeds_agree(cli, monkeypatch):
    X, y = one_neuron(3)
    write_table_with_features(X, y, doc=np.arange(600) // 10)
    command = "evidence", "--protocol", "crossfit", "--control", "none"
    assert "eeds" not in cli(*command).stdout
    assert "Seeds 0 and 1 agree on 'yes'." in cli(*command, "--seed", 1).stdout
    uneven = cli(*command[:-1], "conditional", "--seed", 1).stdout
    assert "agree on 'yes', but not all were tested against the surface." in uneven

    unlucky = Decision("inconclusive", "An unlucky partition.")
    monkeypatch.setattr("probe.stats.assessing.decide_how_few", lambda *_: unlucky)
    printed = " ".join(cli(*command, "--seed", 2).stdout.split())
    assert "In how few neurons? '1: neuron 3' under seed 0 and 1; 'cannot tell' under" in printed
    assert " agree" not in printed


def test_many_chosen_neurons_do_not_lose_to_random_ones():
    X, y = one_neuron(1, n_rows=400, n_neurons=128)
    curves = probe.assess(X, y, protocol="crossfit").sparsity
    assert curves.ks[-1] == 64
    assert curves.chosen[-1] > max(curves.random[-1], curves.chosen[0] - 0.04)


def test_the_best_neurons_accuracy_is_its_own():
    X, y = one_neuron(2)
    X[:, 7] += 2 * y  # Folds differ in which of the two they take.
    best = probe.assess(X, y, protocol="crossfit").sparsity.best
    assert best.accuracy == pytest.approx(np.mean((X[:, best.neuron] > 1) == y), abs=0.03)
