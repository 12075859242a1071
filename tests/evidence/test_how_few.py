"""In how few neurons: a count with its interval, beside that of arbitrary directions."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import probe
from probe.stats.intervals import Estimate
from probe.stats.sparsity import Counts, Sparsity
from probe.stats.verdict import decide_how_few, in_words
from tests.helpers import write_table_with_features

pytestmark = pytest.mark.usefixtures("blank_figures")


def planted(n_planted, separation=3, n_rows=600, n_neurons=32, seed=0):
    """The first neurons share the separation equally. All noise is independent."""
    rng = np.random.default_rng(seed)
    y, X = rng.random(n_rows) < 0.5, rng.normal(size=(n_rows, n_neurons))
    X[:, :n_planted] += separation / math.sqrt(n_planted) * y[:, None]
    return X, y


def fewest_needed(n_planted, separation):
    """Work the count out: k of them have an AUC of Phi(separation * sqrt(k / 2 / n_planted))."""
    above_chance = [
        math.erf(separation * math.sqrt(k / n_planted) / 2) for k in range(n_planted + 1)
    ]
    return next(k for k, kept in enumerate(above_chance) if kept >= 0.75 * above_chance[-1])


def printed(cli, *flags):
    return " ".join(cli("evidence", "--control", "none", *flags).stdout.split())


@pytest.mark.parametrize("n_planted", [1, 4, 12])
def test_planted_neurons_are_counted_and_beat_directions(n_planted):
    result = probe.assess(*planted(n_planted, 2, n_rows=1500, n_neurons=128))
    needed = result.neurons_needed
    assert needed.low <= fewest_needed(n_planted, 2) <= needed.high <= n_planted
    assert needed.high < result.directions_needed.low
    assert (result.beats_directions, result.verdict) == (True, "localized")


@pytest.mark.parametrize("n_planted", [1, 12])
def test_the_same_states_do_not_beat_directions_once_they_are_rotated(n_planted):
    X, y = planted(n_planted, 2, n_rows=1500, n_neurons=128)
    rotation, _ = np.linalg.qr(np.random.default_rng(1).normal(size=(128, 128)))
    result = probe.assess(X @ rotation, y)
    neurons, directions = result.neurons_needed, result.directions_needed
    assert fewest_needed(n_planted, 2) < neurons.low <= directions.high
    assert directions.low <= neurons.high
    assert result.beats_directions is False
    assert result.verdict != "localized"


def test_a_label_that_is_not_there_gets_no_count():
    result = probe.assess(*planted(1, separation=0))
    assert result.verdict == "absent"
    assert result.neurons_needed is result.directions_needed is result.beats_directions is None


@pytest.mark.parametrize(("n_planted", "is_past_the_end"), [(64, True), (1, False)])
def test_past_the_curves_end_the_count_is_more_than_that(
    cli, monkeypatch, n_planted, is_past_the_end
):
    # To need over 256 neurons would take tens of thousands of rows.
    monkeypatch.setattr("probe.stats.sparsity.LONGEST_CURVE", 4)
    monkeypatch.setattr("probe.stats.verdict.LONGEST_CURVE", 4)
    run = write_table_with_features(*planted(n_planted, n_neurons=64))
    assert ("It needs more than 4 neurons (at least " in printed(cli)) == is_past_the_end
    assert math.isinf(run.table("answer").neurons_needed_high.item()) == is_past_the_end


@pytest.mark.parametrize(
    ("neurons", "directions", "words"),
    [
        ((5, 4, 7), 21, "5 neurons (4 to 7); arbitrary directions need 21"),
        ((1, 1, 2), math.inf, "1 neuron (1 to 2); arbitrary directions need more than 256"),
        ((90, 60, math.inf), 90, "90 neurons (60 to more than 256); arbitrary directions need 90"),
        (
            (math.inf, 129, math.inf),
            math.inf,
            "more than 256 neurons (at least 129); arbitrary directions need more than 256",
        ),
    ],
)
def test_the_counts_in_words(neurons, directions, words):
    assert in_words(Estimate(*neurons), Estimate(directions, 1, math.inf)) == words


@pytest.mark.parametrize(("n_planted", "do_better"), [(4, True), (96, False)])
def test_the_sentence_and_the_figure_have_the_counts_of_the_table(cli, n_planted, do_better):
    X, y = planted(n_planted, 2, n_neurons=96)
    senses = np.where(y, "Temporal", "Expansion")
    run = write_table_with_features(X, senses, doc=np.arange(600) // 5)
    said = printed(cli, "--sense", "temporal")
    (row,) = run.table("answer").itertuples()
    assert (
        f"TEMPORAL needs {row.neurons_needed:.0f} neurons "
        f"({row.neurons_needed_low:.0f} to {row.neurons_needed_high:.0f}); "
        f"arbitrary directions need {row.directions_needed:.0f}."
    ) in said
    assert row.beats_directions == ("The neurons do better." in said) == do_better
    assert ("The neurons are not shown to do better." in said) != do_better

    marks = [
        line for line in run.plot_sparsity("temporal", "all").lines if line.get_marker() == "o"
    ]
    enough = 0.5 + 0.75 * (run.table("evidence-presence").auc.item() - 0.5)
    np.testing.assert_allclose(
        [mark.get_xydata()[0] for mark in marks],
        [(row.neurons_needed, enough), (row.directions_needed, enough)],
    )


def test_a_sense_that_is_not_found_has_no_count_to_print_or_mark(cli):
    run = write_table_with_features(*planted(1, separation=0))
    assert "arbitrary directions need" not in printed(cli)
    assert not run.plot_sparsity("yes", "all").lines


def test_a_faint_label_in_a_few_neurons_is_counted_and_not_called_distributed():
    result = probe.assess(*planted(6, 0.73), np.arange(600) // 5)
    assert result.is_there
    assert result.neurons_needed.low <= fewest_needed(6, 0.73) <= result.neurons_needed.high
    assert result.verdict != "distributed"


@pytest.mark.parametrize("separation", [1.0, 1.4])
def test_seeds_make_no_opposite_claims_near_the_threshold(separation):
    results = [probe.assess(*planted(3, separation), seed=seed) for seed in range(3)]
    assert all(result.is_there for result in results)
    assert {result.verdict for result in results} <= {"localized", "inconclusive"}
    counts = [result.neurons_needed for result in results]
    assert max(count.low for count in counts) <= min(count.high for count in counts)


@pytest.mark.parametrize(("lead", "verdict"), [(0.03, "inconclusive"), (0.0, "distributed")])
def test_a_lead_that_another_seed_could_find_significant_is_not_called_distributed(lead, verdict):
    auc, count = Estimate(0.85, 0.8, 0.9), Estimate(11, 8, 18)
    presence = SimpleNamespace(auc=auc, accuracy=auc, p_corrected=0.001)
    sparsity = Sparsity([], [], [], Estimate(lead, lead - 0.04, lead + 0.04), 0.2)
    assert decide_how_few(presence, Counts(count, count, False, sparsity), 512).verdict == verdict


def test_the_answer_says_whether_a_folders_seeds_agree(cli, monkeypatch):
    write_table_with_features(*planted(1), doc=np.arange(600) // 10)
    assert "eeds 0" not in printed(cli)
    assert "Seeds 0 and 1 agree on 'yes'." in printed(cli, "--seed", 1)
    uneven = " ".join(cli("evidence", "--control", "conditional", "--seed", 1).stdout.split())
    assert "agree on 'yes', but not all were tested against the surface." in uneven

    monkeypatch.setattr("probe.stats.sparsity._first_above_zero", lambda *_: Estimate(5, 4, 7))
    said = printed(cli, "--seed", 2)
    assert "In how few neurons? '1 (1 to 1)' under seed 0 and 1; '5 (4 to 7)' under seed 2" in said
    assert " agree" not in said


def test_one_faint_neuron_among_many_is_counted_as_one():
    result = probe.assess(*planted(1, 1, n_rows=400, n_neurons=128))
    assert (result.neurons_needed.value, result.beats_directions) == (1, True)


def best_accuracy(X, y):
    run = write_table_with_features(X, y)
    run.evidence(controls="none")
    (row,) = run.table("evidence-sparsity").itertuples()
    return row.best_neuron, row.best_accuracy


def test_the_best_neurons_accuracy_is_that_of_one_neuron():
    X, y = planted(2)  # Folds differ in which of the two they take.
    neuron, accuracy = best_accuracy(X, y)
    halfway = 3 / math.sqrt(2) / 2
    assert accuracy == pytest.approx(np.mean((X[:, neuron] > halfway) == y), abs=0.03)


def test_the_best_neuron_of_noise_is_at_chance_though_it_fits_the_rows_that_chose_it():
    reported, flattered = [], []
    for seed in range(4):
        X, y = planted(1, separation=0, n_rows=120, n_neurons=400, seed=seed)
        neuron, accuracy = best_accuracy(X, y)
        agreement = np.mean((X[:, neuron] > 0) == y)
        reported.append(accuracy)
        flattered.append(max(agreement, 1 - agreement))
    assert np.mean(reported) < 0.55 < 0.58 < np.mean(flattered)
