"""Scoring a choice among several classes."""

import numpy as np
import pytest
from sklearn import metrics

from probe.corpora.relation import Corpus, Relation
from probe.stats.classes import Scorer
from probe.tasks.classes import CONLL, Chooser, Level, choose, macro_f1


def score(gold, chosen, n_classes):
    return Scorer(gold, n_classes, np.arange(len(gold)), 0).scores(np.array(chosen))


def test_single_labels_are_scored_as_scikit_learn_scores_them():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=300)
    chosen = np.where(rng.random(300) < 0.4, y, rng.integers(5, size=300))
    found = score(y[:, None].tolist(), chosen, 5)
    by_class = metrics.f1_score(y, chosen, labels=range(4), average=None)
    assert found.accuracy.value == pytest.approx(metrics.accuracy_score(y, chosen))
    assert [own.f1.value for own in found.classes[:4]] == pytest.approx(by_class)
    assert found.classes[4].f1 is None
    assert found.macro_f1.value == pytest.approx(by_class.mean()) == macro_f1(chosen, y)
    assert found.confusion == metrics.confusion_matrix(y, chosen).tolist()


def test_any_gold_sense_is_right_and_a_miss_is_charged_to_the_first():
    found = score([[0, 1], [0, 1], [2], [1]], [1, 2, 2, 0], 3)
    assert found.accuracy.value == 0.5
    assert found.confusion == [[0, 0, 1], [1, 1, 0], [0, 0, 1]]


def test_for_conll_a_wrong_label_that_is_nobodys_first_is_no_answer():
    gold = [[0], [0], [1, 2], [1]]
    assert score(gold, [0, 1, 2, 1], 3).conll_f1.value == 3 / 4
    precision, recall = 3 / 3, 3 / 4
    expected = 2 * precision * recall / (precision + recall)
    assert score(gold, [0, 2, 2, 1], 3).conll_f1.value == pytest.approx(expected)


def sample(rng, n_documents, skill):
    """Documents differ in their mix of classes, and in how hard they are."""
    mixes = rng.dirichlet([0.6, 3, 6, 1.6], n_documents).repeat(19, axis=0)
    y = (rng.random((len(mixes), 1)) > mixes.cumsum(axis=1)[:, :-1]).sum(axis=1)
    is_known = rng.random(len(y)) < rng.uniform(0, 2 * skill, n_documents).repeat(19)
    return y, np.where(is_known, y, rng.integers(4, size=len(y)))


@pytest.mark.parametrize("skill", [0, 0.3])
def test_the_intervals_cover_the_truth_at_the_size_of_gdtbs_test_part(skill):
    rng, covered = np.random.default_rng(0), []
    y, chosen = sample(rng, 40_000, skill)
    truths = np.mean(y == chosen), macro_f1(chosen, y)
    truths += (truths[1] - macro_f1(np.full(len(y), 2), y),)
    for _ in range(200):
        y, chosen = sample(rng, 30, skill)
        scorer = Scorer(y[:, None].tolist(), 4, np.arange(30).repeat(19), 0)
        scores = scorer.scores(chosen)
        estimates = scores.accuracy, scores.macro_f1, scorer.lead(chosen, np.full(len(y), 2))
        covered.append([e.low <= t <= e.high for e, t in zip(estimates, truths, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.04)


@pytest.mark.parametrize("skill", [0, 0.3])
def test_guessing_beats_the_majority_in_macro_f1_but_not_chance(skill):
    rng, over_majority, over_chance = np.random.default_rng(0), [], []
    for _ in range(200):
        y, chosen = sample(rng, 30, skill)
        scorer = Scorer(y[:, None].tolist(), 4, np.arange(30).repeat(19), 0)
        over_majority.append(scorer.lead(chosen, np.full(len(y), 2)).value > 0)
        over_chance.append(scorer.chance(chosen).p < 0.05)
    assert np.mean(over_majority) > 0.9
    assert np.mean(over_chance) > 0.95 if skill else np.mean(over_chance) < 0.075


def test_chance_is_the_mean_over_shuffles_of_the_choices():
    rng = np.random.default_rng(0)
    gold = [rng.choice(4, rng.integers(1, 3), False, [0.1, 0.2, 0.6, 0.1]) for _ in range(400)]
    scorer = Scorer([labels.tolist() for labels in gold], 4, np.arange(400), 0)
    chosen = rng.choice(4, 400, p=[0.4, 0.1, 0.3, 0.2])
    shuffled = [scorer.scores(rng.permutation(chosen)).macro_f1.value for _ in range(60)]
    assert scorer.chance(chosen).macro_f1 == pytest.approx(np.mean(shuffled), abs=0.008)


def test_validation_adds_the_frequencies_back_for_accuracy_but_not_for_macro_f1():
    rng, frequencies = np.random.default_rng(0), np.array([0.9, 0.05, 0.05])
    y = rng.choice(3, 20_000, p=frequencies)
    scores = rng.standard_normal((len(y), 3)) + np.eye(3)[y]  # log likelihoods, up to a constant
    figure, offsets = Chooser(np.log(frequencies), "accuracy").best(scores, y)
    assert figure == np.mean(choose(scores, offsets) == y) > 0.9
    assert offsets[1] < Chooser(np.log(frequencies), "macro_f1").best(scores, y)[1][1] < 0


def gold(level, *senses):
    relation = Relation("", "Implicit", senses, "a", "b", "a b")
    found = Level.of(level, Corpus("", "table", (relation,) * 10), range(10), "implicit")
    return [found.labels[n] for n in found.gold(relation)]


def test_the_labels_at_each_level():
    both = "Temporal.Asynchronous.Precedence", "Contingency"
    assert gold("1", *both) == ["TEMPORAL", "CONTINGENCY"]
    assert gold("2", *both) == ["Temporal.Asynchronous"]
    assert gold("1", "EntRel") == gold("2", "v1.2") == []
    assert gold("1", "v1.2") == ["v1.2"]


def test_conll_goes_by_the_first_sense_and_merges_finer_ones():
    assert len(set(CONLL)) == 15
    assert gold("conll", "EntRel") == ["EntRel"]
    assert gold("conll", "Comparison", "Expansion.Conjunction") == []
    assert gold("conll", "Expansion.Conjunction", "Comparison") == ["Expansion.Conjunction"]
    for sense, label in {
        "Comparison.Contrast.Opposition": ["Comparison.Contrast"],
        "Expansion.List": ["Expansion.Conjunction"],
        "Contingency.Pragmatic cause.Justification": ["Contingency.Cause.Reason"],
        "Expansion.Alternative.Chosen alternative": ["Expansion.Alternative.Chosen alternative"],
        "Contingency.Cause": [],
    }.items():
        assert gold("conll", sense) == label
