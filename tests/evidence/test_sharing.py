"""Senses and folds share work, and each still gets the answer that it would get alone."""

from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from probe.corpora.relation import Relation
from probe.heads.surface import ngrams
from probe.heads.surface.pieces import count_ngrams
from probe.lasso.solver import equal_class_weights
from probe.stats import sparsity
from probe.tasks.parts import TEST
from probe.tasks.protocols import PROTOCOLS
from tests.helpers import draw_task, random_texts, write_table_with_features


def test_a_senses_evidence_is_the_same_alone_and_its_rotations_are_shared(monkeypatch):
    rng = np.random.default_rng(0)
    labels, X = rng.integers(3, size=360), rng.normal(size=(360, 80)).astype(np.float32)
    X[:, :3] += 2 * np.eye(3)[labels]
    run, turned = write_table_with_features(X, labels, doc=np.arange(360) // 6), []
    random = sparsity.Rotation.random
    monkeypatch.setattr(
        sparsity.Rotation, "random", lambda *given: turned.append(1) or random(*given)
    )

    def figures():
        names = "evidence-sparsity", "evidence-curves", "evidence-confirmed", "evidence-verdicts"
        return [run.table(name).query("sense == '1'").to_csv() for name in names]

    run.evidence(controls="none", jobs=3)
    assert len(turned) == 15
    together = figures()
    run.evidence("1", controls="none", jobs=1, refit=True)
    assert (len(turned), figures()) == (30, together)


def test_ngrams_are_counted_within_each_text():
    texts = ["abab", "", "a", "bab𝄞 é", "\ud800ab"]
    counts = count_ngrams(texts, range(2, 4)).toarray()
    by_hand = [Counter(t[n : n + k] for k in (2, 3) for n in range(len(t) - k + 1)) for t in texts]
    columns = {ngram: tuple(row[ngram] for row in by_hand) for ngram in set().union(*by_hand)}
    assert sorted(map(tuple, counts.T[counts.any(axis=0)])) == sorted(columns.values())


def test_each_folds_ridge_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(ngrams, "_PENALTIES", (4.0,))
    texts = np.array(random_texts(300))
    y = np.array(["ferry" in text for text in texts]) ^ (np.arange(300) % 9 == 0)
    task = draw_task(y, "crossfit")
    head = ngrams.NgramHead([Relation("", "", (), "", "", t) for t in texts], PROTOCOLS["crossfit"])
    for fold, fitted in zip(task.folds, head.fit_folds(task), strict=True):
        seen, tested = fold.keep(fold.part != TEST), fold.take(TEST)[0]
        weigh = TfidfVectorizer(analyzer="char", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
        framed = np.array([f"\x02{text}\x03" for text in texts])
        X = weigh.fit(framed[seen.rows]).transform(framed).toarray()
        ridge = Ridge(4.0).fit(X[seen.rows], 2.0 * seen.y - 1, equal_class_weights(seen.y))
        assert np.corrcoef(fitted.scores(tested), ridge.predict(X[tested]))[0, 1] == pytest.approx(
            1, abs=1e-4
        )
