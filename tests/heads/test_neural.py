"""The CNN and the seq2seq, against their equations written out for one pair at a time."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.special import expit, softmax

import probe
from probe.heads.neural import classifier as training
from probe.heads.neural.classifier import NETWORKS, SavedClassifier
from probe.heads.neural.networks import MAX_TOKENS, N_SYMBOLS, PAD
from probe.models.formats.native import read_tensors
from tests.helpers import random_texts

TEXTS = random_texts(12, n_words=9)
PAIRS = [
    *((a.split(), b.split()) for a, b in zip(TEXTS[:6], TEXTS[6:], strict=True)),
    ([], ["river"]),
    (["unseen", "river"], []),
    (["river", "ran"] * 40, ["late", "the", "ferry"] * 30),
]


def randomised(name, n_classes=3):
    """Biases are random too: a zero would hide a forgotten term."""
    torch.manual_seed(0)
    classifier = training.untrained(name, PAIRS, {}, n_classes)
    for parameter in classifier.network.double().parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    classifier.network.embedding.weight.data[PAD] = 0
    if "seq2seq" in name:
        classifier.network.hold_over_padding()
    return classifier


def linear(w, name, x):
    return w[f"{name}.weight"] @ x + w.get(f"{name}.bias", 0)


def lstm_step(w, names, x, h, c):
    w_ih, w_hh, b_ih, b_hh = (
        w[names.format(n)] for n in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    i, f, g, o = np.split(w_ih @ x + b_ih + w_hh @ h + b_hh, 4)
    c = expit(f) * c + expit(i) * np.tanh(g)
    return expit(o) * np.tanh(c), c


def read(w, names, inputs):
    h, c, outputs = np.zeros(32), np.zeros(32), []
    for x in inputs:
        h, c = lstm_step(w, names, x, h, c)
        outputs.append(h)
    return outputs, h, c


def decode(w, arg1, arg2):
    arg1 = [np.append(x, 0) for x in arg1]  # The last input marks padding.
    forward, h_forward, c_forward = read(w, "encoder.{}_l0", arg1)
    backward, h_backward, c_backward = read(w, "encoder.{}_l0_reverse", arg1[::-1])
    memory = [np.concatenate(both) for both in zip(forward, backward[::-1], strict=True)]
    h, c = np.concatenate([h_forward, h_backward]), np.concatenate([c_forward, c_backward])
    v = w["gain"] * w["direction"] / np.linalg.norm(w["direction"])
    vector, vectors, weights = np.zeros(64), [], []
    for x in arg2:
        h, c = lstm_step(w, "decoder.{}", np.concatenate([x, vector]), h, c)
        alpha = softmax([v @ np.tanh(linear(w, "keys", m) + linear(w, "query", h)) for m in memory])
        context = sum(a * m for a, m in zip(alpha, memory, strict=True))
        vector = linear(w, "combine", np.concatenate([h, context]))
        vectors.append(vector)
        weights.append(alpha)
    return vectors, weights


def convolve(w, name, words):
    pooled = []
    for layer, kernel in enumerate((1, 2, 3)):
        filters, bias = w[f"{name}.layers.{layer}.weight"], w[f"{name}.layers.{layer}.bias"]
        windows = [words[start : start + kernel] for start in range(len(words))]
        maps = [bias + sum(filters[:, :, n] @ x for n, x in enumerate(own)) for own in windows]
        pooled += np.maximum(maps, 0).max(axis=0).tolist()
    return pooled


def inputs(classifier, pair):
    w = {name: value.numpy() for name, value in classifier.network.state_dict().items()}
    return w, *(list(w["embedding.weight"][rows]) for rows in classifier.vocabulary.encode(pair))


def slow_logits(classifier, pair):
    w, arg1, arg2 = inputs(classifier, pair)
    if classifier.name == "CNN":
        return linear(w, "output", convolve(w, "first", arg1) + convolve(w, "second", arg2))
    if classifier.name == "CNN-joined":
        return linear(w, "output", convolve(w, "both", arg1 + arg2))
    vectors, _ = decode(w, arg1, arg2)
    if classifier.name == "seq2seq":
        return linear(w, "output", vectors[-1])
    features = [max(vector) for vector in vectors] + [0] * (60 - len(vectors))
    for layer in ("hidden.0", "hidden.1"):
        features = np.maximum(linear(w, layer, features), 0)
    return linear(w, "output", features)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_padded_batch_gives_what_the_equations_give_for_each_pair_alone(name):
    classifier = randomised(name)
    expected = np.array([slow_logits(classifier, pair) for pair in PAIRS])
    assert expected.std(axis=0).min() > 0.01
    np.testing.assert_allclose(classifier.logits(PAIRS), expected, atol=1e-8)
    np.testing.assert_allclose([classifier.logits([p])[0] for p in PAIRS], expected, atol=1e-8)


def test_the_attention_is_that_of_the_equations_and_arguments_are_cut_at_sixty():
    classifier = randomised("seq2seq")
    for pair in PAIRS:
        expected = decode(*inputs(classifier, pair))[1]
        np.testing.assert_allclose(classifier.attention(pair), expected, atol=1e-8)
    assert classifier.attention(PAIRS[-1]).shape == (MAX_TOKENS, MAX_TOKENS)
    assert randomised("CNN").attention(PAIRS[0]) is None


def test_apart_and_joined_have_equally_many_parameters():
    apart, joined = (randomised(name).network.parameters() for name in ("CNN", "CNN-joined"))
    assert sum(own.numel() for own in apart) == sum(own.numel() for own in joined)


def train(name, pairs, y, given=None, device="cpu"):
    torch.manual_seed(0)
    classifier = training.untrained(name, pairs, given or {}, 2)
    classifier.network.to(device)
    figures = []

    def validate():
        figures.append(np.mean(classifier.logits(pairs).argmax(axis=1) == y))
        return figures[-1]

    return classifier, training.fit(classifier, pairs, y, validate, True), figures


def cue_in_one_argument(n=128):
    """The class is which argument holds the cue, deep inside it."""
    y, plain, marked = np.arange(n) % 2, ["a"] * 5, ["a", "a", "cue", "a", "a"]
    return [(marked, plain) if label else (plain, marked) for label in y], y


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", NETWORKS)
def test_only_a_joined_pool_cannot_tell_which_argument_has_a_word(name, device, monkeypatch):
    monkeypatch.setattr(training, "MAX_EPOCHS", 2)
    classifier, epoch, figures = train(name, *cue_in_one_argument(), device=device)
    assert figures[epoch - 1] == max(figures) == (0.5 if name == "CNN-joined" else 1)
    on_device = classifier.logits(PAIRS)
    classifier.network.cpu()
    alone = [classifier.logits([pair])[0] for pair in PAIRS]  # Training leaves padding harmless.
    np.testing.assert_allclose(classifier.logits(PAIRS), alone, atol=1e-4)
    np.testing.assert_allclose(classifier.logits(PAIRS), on_device, atol=1e-2)


def test_given_embeddings_stay_frozen_and_the_best_epoch_is_restored(monkeypatch):
    monkeypatch.setattr(training, "PATIENCE", 1)
    given = {"cue": np.array([1, 0], "f4"), "a": np.array([0, 1], "f4")}
    classifier, epoch, figures = train("CNN", *cue_in_one_argument(), given)
    assert classifier.network.embedding.weight[N_SYMBOLS:].tolist() == [[0, 1], [1, 0]]
    assert len(figures) == epoch + 1
    monkeypatch.setattr(training, "MAX_EPOCHS", epoch)
    stopped = train("CNN", *cue_in_one_argument(), given)[0]
    np.testing.assert_array_equal(classifier.logits(PAIRS), stopped.logits(PAIRS))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_saved_model_labels_as_it_scored(name):
    classifier, offsets = randomised(name), [0.5, 0, -1]
    classifier.network.float()
    SavedClassifier(classifier, ["a", "b", "c"], offsets).save(Path("model.safetensors"))
    found = probe.label_pairs("model.safetensors", [tuple(map(" ".join, pair)) for pair in PAIRS])
    expected = softmax(classifier.logits(PAIRS) + offsets, axis=1)
    assert found.sense.tolist() == ["abc"[n] for n in expected.argmax(axis=1)]
    np.testing.assert_allclose(found.probability, expected.max(axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": "2"}, "Upgrade"),
        ({"network": "os.system"}, "damaged"),
        ({"vocabulary": "[]"}, "damaged"),
        ({"labels": "["}, "damaged"),
        ({"format": "probe-mlstm"}, "not a SeMDER, CNN or seq2seq"),
    ],
)
def test_a_file_that_is_not_a_whole_model_is_refused(change, message):
    SavedClassifier(randomised("CNN"), ["a", "b", "c"], [0, 0, 0]).save(path := Path("m"))
    tensors, metadata = read_tensors(path)
    Path("changed").write_bytes(safetensors.torch.save(tensors, metadata | change))
    with pytest.raises(probe.ProbeError, match=message):
        probe.label_pairs("changed", [("a", "b")])


def test_the_plot_shows_the_attention_between_the_words():
    classifier = randomised("seq2seq", 2)
    classifier.network.float()
    SavedClassifier(classifier, ["TEMPORAL"], [0, 0]).save(Path("m"))
    ax = probe.plot_attention("m", "The river $rose$", "ferry late")
    pair = ["the", "river", "$", "rose", "$"], ["ferry", "late"]
    np.testing.assert_allclose(ax.images[0].get_array(), classifier.attention(pair), atol=1e-6)
    assert [own.get_text() for own in ax.get_yticklabels()] == ["(start)", "ferry", "late"]
    assert len(ax.get_xticklabels()) == 5
    SavedClassifier(randomised("CNN", 2), ["TEMPORAL"], [0, 0]).save(Path("m"))
    with pytest.raises(probe.ProbeError, match="only a seq2seq"):
        probe.plot_attention("m", "a", "b")
