import csv
import os
import random
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression

import probe
from probe.models.formats import native
from probe.models.recurrent import MLSTM, shapes
from probe.tasks.protocols import PROTOCOLS, Sampling
from probe.tasks.task import Grouping

ROOT = Path(__file__).parents[1]
GOLDEN = ROOT / "tests" / "golden"
TINY = GOLDEN / "openai" / "model"
LSTMS = [*sorted(GOLDEN.glob("flair/*.pt")), *sorted(GOLDEN.glob("stanza/*.pt"))]
DATA = Path(os.environ.get("PROBE_TEST_DATA", ROOT.parent / "shared" / "data")).absolute()
SENSES = ("Comparison", "Contingency", "Expansion", "Temporal")
# scikit-learn 1.8 renamed the option.
LASSO = {"penalty": "l1"} if LogisticRegression().l1_ratio is None else {"l1_ratio": 1}


def random_network(n_neurons=16, seed=0):
    """Biases are random too: a zero would hide a forgotten term."""
    generator = torch.Generator().manual_seed(seed)
    return MLSTM(
        **{
            name: torch.randn(shape, generator=generator)
            / (shape[0] ** 0.5 if name.startswith("w") else 1)
            for name, shape in shapes(8, n_neurons).items()
        }
    )


def save_network(path, n_neurons=16, seed=0):
    native.save(random_network(n_neurons, seed), Path(path), {}, torch.float32)
    return path


def save_bracket_network(path, neurons=(5,), n_neurons=64):
    """The `neurons` are +1 after "(" and -1 after ")". No other neuron can tell those apart."""
    network, n = random_network(n_neurons), n_neurons
    embedding, wx = network.embedding, network.wx
    embedding[ord(")")] = embedding[ord("(")]
    embedding[:, :2] = wx[:2] = network.wmx[:2] = 0
    embedding[ord("("), 0] = embedding[ord(")"), 1] = 1
    for neuron in neurons:
        gates = [neuron, n + neuron, 2 * n + neuron, 3 * n + neuron]  # i, f, o, u
        wx[:, gates] = network.wh[:, gates] = network.wmh[neuron] = network.wy[neuron] = 0
        wx[:2, gates] = torch.tensor([[20.0, -20, 0, 10], [20, -20, 0, -10]])
        network.b[gates] = torch.tensor([-10.0, 10, 10, 0])
    native.save(network, Path(path), {}, torch.float32)
    return path


def write_long_texts(path="long.csv", n=240):
    """The label says nothing about the text, which is long enough for the reference tasks."""
    rng = random.Random(0)

    def word():  # Were all of one length, a mark's place would tell whether it opens.
        return "".join(rng.choices(ascii_lowercase, k=rng.randint(1, 7)))

    texts = [" ".join(word() for _ in range(9)) for _ in range(n)]
    rows = [(f"d{n // 6}", text, "ab"[n % 2]) for n, text in enumerate(texts)]
    return write_csv(path, [("doc", "text", "label"), *rows])


def reference_states(network, texts, state="hidden", pool="final"):
    """One text at a time, one byte at a time, in float64."""
    exact = network.to(torch.float64)
    reduce = {"final": lambda s: s[-1], "mean": lambda s: s.mean(0), "max": lambda s: s.max(0)}[
        pool
    ]
    return np.array(
        [reduce(exact.read(exact.alphabet.pack(t))[state == "cell"].numpy()) for t in texts]
    )


def random_texts(n, seed=0, n_words=8):
    rng = random.Random(seed)
    words = ["river", "rose", "the", "bridge", "closed", "ferry", "ran", "late", "né", "walked"]
    return [" ".join(rng.choices(words, k=rng.randint(1, n_words))) for _ in range(n)]


def write_csv(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def write_toy_corpus(path="toy.csv", n=480, seed=0):
    """An explicit relation ends in its sense's own letter. An implicit one tells nothing."""
    rows = [("doc", "type", "sense", "arg1", "arg2")]
    texts = random_texts(2 * n, seed)
    for index in range(n):
        sense, explicit = index % 4, index // 4 % 2
        ending = "qxzj"[sense] * 3 if explicit else "end"
        kind = "Explicit" if explicit else "Implicit"
        arg1, arg2 = f"{texts[index]} {index}.", f"{texts[n + index]} {ending}"
        rows.append((f"d{index // 8}", kind, SENSES[sense], arg1, arg2))
    return write_csv(path, rows)


def shuffle_rows(path):
    """In the toy corpus a row's place gives its sense away, so no neuron could be confirmed."""
    pd.read_csv(path).sample(frac=1, random_state=0).to_csv(path, index=False)
    return path


def draw_task(y, protocol="thesis", *, documents=None, texts=None, parts=None, **sampling):
    """Unless told otherwise, every row is its own text and document."""
    rows = np.arange(len(y))
    ids = (rows if own is None else own for own in (documents, texts))
    classes = [rows[y], rows[~y]] if y.dtype == bool else [rows[y == n] for n in np.unique(y)]
    return PROTOCOLS[protocol].make_task(
        classes, Grouping(*ids, parts), Sampling(np.random.default_rng(0), **sampling)
    )


def write_table_with_features(X, y, **columns):
    """Write a corpus with a text for each distinct row of `X`, and open it with those features."""
    texts = [f"text {n}" for n in np.unique(X, axis=0, return_inverse=True)[1]]
    labels = np.where(y, "yes", "no") if y.dtype == bool else y
    pd.DataFrame({"text": texts, "label": labels} | columns).to_csv("table.csv", index=False)
    np.save("features.npy", X)
    return probe.open_run(corpus="table.csv", features="features.npy")
