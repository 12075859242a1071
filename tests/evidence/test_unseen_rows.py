"""`explain` and steering choose their neurons without the rows that they are scored on."""

import numpy as np
import pandas as pd
import pytest

import probe
from probe.analyses.neurons import explaining, steering
from tests.helpers import TINY, random_texts

N = 200

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def corpus():
    y = np.random.default_rng(0).random(N) < 0.5
    return pd.DataFrame(
        {
            "doc": np.arange(N) // 5,
            "arg1": [f"{n} {text}." for n, text in enumerate(random_texts(N, n_words=3))],
            "arg2": np.where(y, "it was jjj", "it was qqq"),
            "label": np.where(y, "yes", "no"),
        }
    )


def arguments_of(monkeypatch, module, name):
    """Collect the arguments of each call to a function, which still runs."""
    calls, function = [], getattr(module, name)

    def watched(*given, **named):
        calls.append(given)
        return function(*given, **named)

    monkeypatch.setattr(module, name, watched)
    return calls


def with_wrong_labels(corpus, rows):
    is_yes = (corpus.label == "yes") ^ corpus.index.isin(rows)
    return corpus.assign(label=np.where(is_yes, "yes", "no"))


def test_explain_chooses_the_same_neurons_whatever_the_labels_of_the_scored_rows(
    corpus, monkeypatch
):
    ablations = arguments_of(monkeypatch, explaining, "measure_damage")

    def chosen(table, **options):
        run = probe.open_run(corpus=table, model=TINY)
        return list(run.explain(sense="yes", pool="final", **options).neuron)

    neurons = chosen(corpus)
    ((_, scored, *_),) = ablations
    assert len(scored) >= N // 8
    brief = {"ablation": False, "relations": 20}
    assert chosen(with_wrong_labels(corpus, scored), **brief) == neurons
    others = corpus.index.difference(list(scored))
    assert chosen(with_wrong_labels(corpus, others[::2]), **brief) != neurons


def test_steering_pushes_the_same_way_whatever_the_labels_of_the_scored_rows(corpus, monkeypatch):
    measurements = arguments_of(monkeypatch, steering, "measure_effect")

    def steer(table):
        run = probe.open_run(corpus=table, model=TINY)
        brief = {"length": 1, "samples": 1, "contexts": 10, "directions": 19}
        run.generate("It", "yes", pool="final", connectives=["so"], **brief)
        _, how, contexts, *_ = measurements[-1]
        push = how.pushes["hidden"].numpy()
        direction = push / np.linalg.norm(push)
        return direction, corpus.index[corpus.arg1.isin(contexts)]

    direction, scored = steer(corpus)
    assert len(scored) == 10
    np.testing.assert_allclose(steer(with_wrong_labels(corpus, scored))[0], direction, atol=1e-4)
    others = corpus.index.difference(scored)[::14]
    assert np.abs(steer(with_wrong_labels(corpus, others))[0] - direction).max() > 0.01
