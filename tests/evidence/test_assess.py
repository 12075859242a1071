import numpy as np
import pytest

import probe
from benchmarks.planted import TRUTHS, Problem


def planted(kind, follows_document=False, n_rows=800, seed=0):
    rng = np.random.default_rng(seed)
    problem = Problem.draw(kind, 96, follows_document, rng)
    return problem, *problem.sample(n_rows, rng)


@pytest.mark.parametrize("follows_document", [False, True])
@pytest.mark.parametrize("kind", TRUTHS)
def test_planted_truths_get_their_verdicts(kind, follows_document):
    problem, X, y, groups = planted(kind, follows_document)
    result = probe.assess(X, y, groups)
    assert result.verdict == TRUTHS[kind], result.reason
    if kind in ("nothing", "neurons"):
        assert sorted(result.neurons) == sorted(problem.planted)


def test_ignoring_documents_finds_a_label_that_is_not_there():
    _, X, y, _ = planted("nothing", follows_document=True)
    assert probe.assess(X, y).is_there


@pytest.mark.parametrize("n_rows", [12, 70])
def test_too_little_data_is_inconclusive_not_absent(n_rows):
    _, X, y, _ = planted("nothing", n_rows=n_rows)
    result = probe.assess(X, y)
    assert result.verdict == "inconclusive"
    assert "too few" in result.reason


def test_the_seed_decides_the_result():
    _, X, y, groups = planted("neurons", n_rows=400)
    first = probe.assess(X, y, groups, seed=1)
    assert probe.assess(X, np.where(y, "yes", "no"), groups.astype(str), seed=1) == first
    assert probe.assess(X, y, groups, seed=2) != first


@pytest.mark.parametrize("n_neurons", [1, 3])
def test_narrow_and_constant_matrices_get_a_verdict(n_neurons):
    y = np.arange(700) % 2
    X = np.ones((700, n_neurons))
    assert probe.assess(X, y).verdict == "absent"
    X[:, 0] = y
    result = probe.assess(X, y)
    assert (result.accuracy, result.neurons_needed.value) == (1, 1)
    assert result.verdict != "distributed"


@pytest.mark.parametrize(
    ("protocol", "message"), [("strict", "was removed.*Leave the protocol"), ("thesis", "crossfit")]
)
def test_only_cross_fitting_gives_evidence(protocol, message):
    _, X, y, groups = planted("nothing", n_rows=100)
    with pytest.raises(probe.ProbeError, match=message):
        probe.assess(X, y, groups, protocol=protocol)


def test_bad_groups_are_explained():
    _, X, y, groups = planted("nothing", n_rows=100)
    with pytest.raises(probe.ProbeError, match="one for each of 100 rows"):
        probe.assess(X, y, groups[1:])
    with pytest.raises(probe.ProbeError, match="missing value in row 40"):
        probe.assess(X, y, np.where(groups == 2, np.nan, groups))
