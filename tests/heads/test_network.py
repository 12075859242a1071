from pathlib import Path

import numpy as np
import pytest
import torch

import probe
from probe.heads.materials import Labelled
from probe.heads.semder import classifier as training
from probe.heads.semder import network
from probe.heads.semder.classifier import SavedClassifier
from probe.tasks.metrics import f1

WORDS = list("abcdefg")
PAIRS = [
    (list("abca"), list("dd")),
    (list("e"), list("fgabcdef")),
    (list("xy"), list("ab")),  # Arg1 has no known word.
    (list("g"), list("x")),  # The memory has no word of this pair.
    (list("z"), list("c")),  # Only the memory knows z.
]
Y = np.array([1, 0, 1, 0, 0])


def classifier(has_memory=True):
    rng = np.random.default_rng(0)
    embeddings = {word: rng.normal(size=3) for word in WORDS}
    memory = (
        {word: rng.normal(size=5).astype(np.float32) for word in "abcdez"} if has_memory else {}
    )
    model = training.untrained([(WORDS, [])], embeddings, memory, 4, seed=0)
    for parameter in model.network.double().parameters():
        parameter.data = torch.tensor(rng.normal(size=parameter.shape))
    return model


def paper(theta, vocabulary, memory, pair):
    """Equations 1 to 13 for one pair, transcribed plainly."""
    c = []
    for words in pair:
        X = np.array(
            [theta["L"][vocabulary[w]] for w in words if w in vocabulary] or [np.zeros(3)]
        ).T
        c += [X.mean(axis=1), X.max(axis=1), X.min(axis=1)]
    p = np.tanh(np.concatenate(c))
    p /= np.linalg.norm(p)
    z, attention = theta["W_rp"] @ p + theta["b_r"], {}
    if present := sorted(set(pair[0] + pair[1]) & set(memory)):
        M = np.array([memory[word] for word in present], dtype=float)
        p_a = np.tanh(theta["W_p"] @ p + theta["b_a"])
        M_a = np.tanh(theta["W_m"] @ M.T + theta["b_a"][:, None])
        s = np.array([p_a @ theta["W_s"] @ M_a[:, i] for i in range(len(M))])
        alpha = np.exp(s) / np.exp(s).sum()
        z, attention = z + theta["W_rk"] @ (alpha @ M), dict(zip(present, alpha, strict=True))
    return np.exp(z) / np.exp(z).sum(), attention


def papers_objective(theta, model):
    """Equations 14 to 16."""
    outputs = [paper(theta, model.vocabulary, model.memory, pair)[0] for pair in PAIRS]
    error = -np.mean([np.log(output[label]) for output, label in zip(outputs, Y, strict=True)])
    return error + sum(
        (1e-5 if name == "L" else 1e-4) / 2 * (v**2).sum() for name, v in theta.items()
    )


def weights(model):
    return {name: value.numpy().copy() for name, value in model.network.state_dict().items()}


@pytest.mark.parametrize("has_memory", [True, False])
def test_outputs_and_attention_are_the_papers(has_memory):
    model = classifier(has_memory)
    expected = [paper(weights(model), model.vocabulary, model.memory, pair) for pair in PAIRS]
    log_odds = [np.log(output[1] / output[0]) for output, _ in expected]
    np.testing.assert_allclose(model.scores(PAIRS), log_odds, atol=1e-10)
    np.testing.assert_allclose([model.scores([pair])[0] for pair in PAIRS], log_odds, atol=1e-10)
    assert model.top_words(PAIRS) == [sorted(a, key=a.get, reverse=True)[:5] for _, a in expected]


def test_gradients_are_those_of_the_papers_objective():
    model = classifier()
    loss = training.objective(model.network, model.batch(PAIRS), torch.tensor(Y))
    loss.backward()
    theta = weights(model)
    assert loss.item() == pytest.approx(papers_objective(theta, model), abs=1e-12)
    for name, parameter in model.network.named_parameters():
        for index in np.ndindex(parameter.shape):
            step = np.zeros(parameter.shape)
            step[index] = 1e-6
            up, down = (
                papers_objective(theta | {name: theta[name] + s}, model) for s in (step, -step)
            )
            assert parameter.grad[index].item() == pytest.approx((up - down) / 2e-6, abs=1e-8)


def test_the_pooling_for_a_gpu_agrees_with_the_compiled_one():
    model = classifier()
    L, batch = model.network.L, model.batch(PAIRS)
    plain, compiled = (
        pool(L, batch.words, batch.starts) for pool in (network.plain_pool, network.pool)
    )
    torch.testing.assert_close(plain, compiled)
    torch.testing.assert_close(*(torch.autograd.grad(c.sin().sum(), L) for c in (plain, compiled)))


def test_training_keeps_the_iterate_that_validation_prefers():
    train = Labelled(PAIRS, Y == 1)
    faithful, misled = classifier(), classifier()
    training.fit(faithful, train, train, f1)
    figures = iter([0.1, 0.9, *[0.2] * 99])
    seen = []
    assert (
        training.fit(misled, train, train, lambda scores, _: seen.append(scores) or next(figures))
        == 2
    )
    assert f1(faithful.scores(PAIRS), train.y) == 1
    np.testing.assert_array_equal(misled.scores(PAIRS), seen[1])
    assert np.abs(seen[-1] - seen[1]).max() > 0.1


def test_a_saved_model_reloads_and_reads_the_memory_again_for_new_words():
    model = classifier()
    model.network.float()
    memory = model.memory | {"new": np.ones(5, dtype=np.float32)}
    Path("v.txt").write_text("".join(f"{w} {' '.join(map(str, v))}\n" for w, v in memory.items()))
    SavedClassifier(model, "TEMPORAL", "v.txt").save(Path("saved"))
    saved = SavedClassifier.load(Path("saved"))
    np.testing.assert_array_equal(saved.recall(PAIRS).scores(PAIRS), model.scores(PAIRS))
    novel = [(["new"], ["g"])]
    assert (saved.classifier.top_words(novel), saved.recall(novel).top_words(novel)) == (
        [[]],
        [["new"]],
    )
    Path("v.txt").write_text("a 1 2 3 4 5\n")
    with pytest.raises(probe.ProbeError, match="not the memory"):
        saved.recall(novel)


@pytest.mark.gpu
def test_training_on_a_gpu_agrees_with_the_cpu():
    on_cpu, on_gpu, train = classifier(), classifier(), Labelled(PAIRS, Y == 1)
    on_gpu.network.cuda()
    assert training.fit(on_cpu, train, train, f1) == training.fit(on_gpu, train, train, f1)
    np.testing.assert_allclose(on_gpu.scores(PAIRS), on_cpu.scores(PAIRS), atol=1e-6)
