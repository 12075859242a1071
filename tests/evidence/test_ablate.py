"""`probe ablate`, against plain loops and hooks, and on neurons whose use is known."""

import json
import re
import shlex
from collections import Counter
from html import unescape
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import probe
from probe.analyses.neurons import ablation
from probe.analyses.neurons.pairs import Pair, exchanged_connectives, read_pairs
from probe.models import intervening
from probe.models.formats import native
from probe.models.intervening import Outcome
from probe.models.loading import load_checkpoint
from probe.models.reading import Intervention
from probe.stats.intervals import DocumentBootstrap
from tests.helpers import (
    GOLDEN,
    LSTMS,
    ROOT,
    SENSES,
    TINY,
    random_network,
    random_texts,
    save_bracket_network,
    write_csv,
    write_toy_corpus,
)

pytestmark = pytest.mark.usefixtures("blank_figures")

MODELS = ROOT / "tests" / "cases" / "files" / "models"
HEADER = "sentence_good", "sentence_bad"
TEXTS = ["The river rose.", "It sank", "Naïve, and then a longer text"]
CONNECTIVES = dict(zip(SENSES, ["but", "so", "and", "then"], strict=True))


def quotations(n=5):
    """A closing mark is right in half of the pairs, so that no liking for it can help."""
    clauses = ["I will come", "we are late", "it is true", "you must go", "she is here"][:n]
    rows = []
    for subject, verb, clause in product(["He", "Mary"], ["said", "cried"], clauses):
        quoted, reported = f'{subject} {verb}, "{clause}.', f"{subject} {verb} that {clause}."
        rows += [(f'{quoted}"', quoted), (reported, f'{reported}"')]
    return rows


def as_pairs(rows):
    return [Pair(good, bad, good) for good, bad in rows]


def save_reader_of_brackets(path="m"):
    """Neuron 5 knows which bracket came last, and makes the model write "y" or "z" by that."""
    network = load_checkpoint(save_bracket_network(path)).network
    network.wy[5, list(b"yz")] = torch.tensor([4.0, -4.0])
    native.save(network, Path(path), {}, torch.float32)
    return path


def write_bracket_pairs(path="pairs.csv", header=HEADER):
    rows = []
    for n, text in enumerate(random_texts(20, n_words=2)):
        rows += [(f"{n} ( {text} y", f"{n} ( {text} z"), (f"{n} ) {text} z", f"{n} ) {text} y")]
    return write_csv(path, [header, *rows])


def with_connectives(n=400):
    """The sense shows in the connective, and TEMPORAL also in the last bracket."""
    texts, senses = random_texts(2 * n, n_words=2), np.random.default_rng(0).choice(SENSES, n)
    return pd.DataFrame(
        {"doc": row // 8, "type": "Explicit", "sense": sense, "connective": CONNECTIVES[sense]}
        | {"arg1": f"{row} {texts[row]} {'(' if sense == 'Temporal' else ')'}"}
        | {"arg2": f"{texts[n + row]} it went"}
        for row, sense in enumerate(senses)
    )


def test_the_bundled_model_closes_a_quotation_by_neuron_299_and_the_search_finds_it():
    run = probe.open_run(corpus=write_toy_corpus(), model="bundled")
    pairs = pd.DataFrame(quotations(), columns=HEADER)
    (named,) = run.ablate(pairs, neurons=[299]).to_dict("records")
    assert named["share_lost_low"] < named["share_lost"] < named["share_lost_high"]
    assert named["share_lost"] == pytest.approx(0.8, abs=0.1)
    assert named["accuracy"] > 0.85 > 0.7 > named["accuracy_after"]
    assert (named["rank"], named["p"], named["is_used"]) == (1, 0.05, True)

    best = run.ablate(pairs).iloc[0]
    assert (best.neurons, best.is_used, best.n_screened, best.n_pairs) == ([299], True, 20, 20)


def test_a_random_neuron_is_called_used_in_at_most_one_trial_of_twenty():
    """The pairs are sorted by this model's own liking, so that it has a preference to lose."""
    network, texts = random_network(48), list(dict.fromkeys(random_texts(60, n_words=2)))[:40]
    scores = intervening.log_probabilities(network, texts, Intervention())
    by_length = np.argsort([len(text.encode()) for text in texts]).reshape(-1, 2)
    pairs = as_pairs([texts[n] for n in sorted(two, key=lambda n: -scores[n])] for two in by_length)
    every = [[neuron] for neuron in range(48)]
    rows = [row for seed in range(6) for row in ablation.hold(network, pairs, every, 19, seed)]
    assert all(row["has_preference"] for row in rows)
    assert np.mean([row["is_used"] for row in rows]) <= 0.05


def test_the_interval_covers_the_true_share_and_a_slight_share_is_no_use():
    rng, bootstrap = np.random.default_rng(0), DocumentBootstrap.unlabelled(np.arange(60), 0)

    def judged(share, noise):
        intact = rng.normal(2, 2, 60)
        changed = intact - 2 * share + rng.normal(0, noise, 60)
        return ablation.judge(Outcome(intact, changed, [intact] * 19), bootstrap)

    trials = [judged(0.4, noise=1) for _ in range(400)]
    covered = [row["share_lost_low"] < 0.4 < row["share_lost_high"] for row in trials]
    assert 0.92 < np.mean(covered) < 0.985
    assert np.mean([row["is_used"] for row in trials]) > 0.95
    slight = judged(0.004, noise=0.001)
    assert (slight["share_lost_low"] > 0, slight["rank"], slight["is_used"]) == (True, 1, False)


def by_a_plain_loop(network, text, held):
    """Give the log-probability after the start marker, and the top layer's states."""
    (hidden, cell), total, seen = network.start.clone(), 0.0, []
    top = len(hidden) - network.n_neurons
    for place, symbol in enumerate(network.alphabet.unpack(network.alphabet.pack(text))):
        if place >= len(network.alphabet.start):
            total += float(network.logits(hidden).log_softmax(-1)[symbol])
        hidden, cell = network.step(torch.tensor(symbol), hidden, cell)
        for neuron, values in held.items():
            hidden[top + neuron], cell[top + neuron] = values
        seen.append(torch.stack([hidden[top:], cell[top:]]))
    return total, torch.stack(seen)


@pytest.mark.parametrize("model", [TINY, *LSTMS], ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_a_recurrent_model_agrees_with_a_plain_loop(model, monkeypatch):
    network = load_checkpoint(model).network
    monkeypatch.setattr(intervening, "_VALUES_PER_BATCH", 40 * network.start.shape[-1])
    means = torch.cat([by_a_plain_loop(network, text, {})[1] for text in TEXTS]).mean(0)
    held = {neuron: means[:, neuron] for neuron in (1, 3)}
    intact, expected = ([by_a_plain_loop(network, t, h)[0] for t in TEXTS] for h in ({}, held))
    holding = Intervention.holding([1, 3], intervening.mean_states(network, TEXTS))
    assert intervening.log_probabilities(network, TEXTS, holding) == pytest.approx(expected)
    assert expected != pytest.approx(intact)
    for _, reading in intervening.read(network, TEXTS, holding):
        assert torch.allclose(reading.states["cell"][:, 3], means[1, 3], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "layer", "name", "is_input"),
    [
        ("gptj", 0, "transformer.h.0", True),
        ("gptj", 1, "transformer.h.0", False),
        ("gptj", None, "transformer.ln_f", False),
        ("gptj", "mlp1", "transformer.h.0.mlp.fc_out", True),
        ("opt", 0, "model.decoder.layers.0", True),
        ("opt", 1, "model.decoder.layers.0", False),
        ("opt", "mlp2", "model.decoder.layers.1.fc2", True),
        ("mamba", 1, "backbone.layers.1", False),
    ],
)
def test_a_hugging_face_model_agrees_with_a_plain_hook(kind, layer, name, is_input):
    transformers = pytest.importorskip("transformers")
    whole = transformers.AutoModelForCausalLM.from_pretrained(MODELS / kind).eval()
    network, module = (
        load_checkpoint(f"hf:{MODELS / kind}", layer).network,
        whole.get_submodule(name),
    )

    def plainly(text, held):
        seen = []

        def hook(_, inputs, output=None):
            passed = inputs if is_input else output
            states = passed[0] if isinstance(passed, tuple) else passed
            for neuron, value in held.items():
                states[..., neuron] = value
            seen.append(states.flatten(0, -2).clone())

        register = module.register_forward_pre_hook if is_input else module.register_forward_hook
        tokens = torch.tensor([network.opened(text)])
        with register(hook), torch.no_grad():
            loss = whole(tokens, labels=tokens).loss
        return -float(loss) * (tokens.shape[1] - 1), seen[0]

    means = torch.cat([plainly(text, {})[1] for text in TEXTS]).mean(0)
    neurons = range(0, network.n_neurons, 2)
    intact = np.array([plainly(text, {})[0] for text in TEXTS])
    changes = [plainly(text, {n: means[n] for n in neurons})[0] for text in TEXTS] - intact
    holding = Intervention.holding(neurons, intervening.mean_states(network, TEXTS))
    ours = intervening.log_probabilities(network, TEXTS, holding) - intact
    assert np.abs(changes).max() > 2e-3
    assert ours == pytest.approx(changes, abs=1e-4)


@pytest.mark.parametrize("model", [TINY, LSTMS[-1], f"hf:{MODELS / 'gptj'}"])
def test_the_screen_is_the_slope_of_holding_a_neuron_a_little(model):
    if str(model).startswith("hf:"):
        pytest.importorskip("transformers")
    network = load_checkpoint(model).network
    means, weights = intervening.mean_states(network, TEXTS)["hidden"], [1.0, -1.0, 2.0]
    slopes = intervening.screen(network, TEXTS, weights, means)
    neuron = int(np.abs(slopes).argmax())
    steps = (size * torch.eye(network.n_neurons)[neuron] for size in (0.1, -0.1))
    ahead, behind = (
        intervening.log_probabilities(network, TEXTS, Intervention({}, step, {"hidden": means}))
        for step in steps
    )
    assert (ahead - behind) @ weights / 0.2 == pytest.approx(slopes[neuron], rel=0.02)


def test_the_search_tests_no_group_that_it_screened(monkeypatch):
    seen, screen, hold = [], intervening.screen, ablation.hold

    def watched_screen(network, texts, *more):
        seen.append({text.split()[0] for text in texts})
        return screen(network, texts, *more)

    def watched_hold(network, pairs, *more):
        seen.append({pair.group for pair in pairs})
        return hold(network, pairs, *more)

    monkeypatch.setattr(intervening, "screen", watched_screen)
    monkeypatch.setattr(ablation, "hold", watched_hold)
    pairs = [
        p._replace(group=p.good.split()[0]) for p in read_pairs(Path(write_bracket_pairs()), {})
    ]
    rows = ablation.search(load_checkpoint(save_reader_of_brackets()).network, pairs, 19, 0)
    screened, tested = seen
    assert (len(screened), len(tested), screened & tested) == (10, 10, set())
    assert [row["neurons"] for row in rows if row["is_used"]] == [[5]]


def test_random_sets_have_the_size_and_none_of_the_neurons_and_count_once():
    means = {"hidden": torch.zeros(12)}
    three, one = intervening.ablations(means, [[0, 1, 2], [4]], 19, 0)
    held = {tuple(each.held.nonzero()[:, 0].tolist()) for each in three.random}
    assert len(held) == 19
    assert all(len(neurons) == 3 and min(neurons) > 2 for neurons in held)
    assert len(one.random) == 11


def test_a_sense_gives_its_neuron_which_is_held_but_not_always_used():
    run = probe.open_run(corpus=with_connectives(), model=save_reader_of_brackets())
    on_file = run.ablate(write_bracket_pairs(), sense="temporal", pool="final").iloc[0]
    assert (on_file.neurons, on_file.is_used, on_file.chosen_by) == ([5], True, "sense")
    assert on_file.share_lost == pytest.approx(1, abs=0.05)
    on_corpus = run.ablate(sense="temporal", pool="final").iloc[0]
    assert (on_corpus.neurons, on_corpus.is_used, on_corpus.split) == ([5], False, "explicit")
    assert len(run.table("ablate")) == 2


def test_exchanged_pairs_are_of_the_first_folds_test_rows_and_favour_no_connective():
    study = probe.open_run(corpus=with_connectives(), model=TINY)._study("lasso", {})
    task = study.task(study.task_names[0]._replace(sense="TEMPORAL")).first_fold()
    pairs = exchanged_connectives(study.dataset, task, np.random.default_rng(0))
    tested = {study.dataset.corpus[row].text for row in task.test[0]}
    assert len(pairs) == 2 * task.test[1].sum()
    assert {pair.good for pair in pairs} <= tested
    swaps = Counter()
    for good, bad, _ in pairs:
        (swap,) = [two for two in zip(good.split(), bad.split(), strict=True) if len({*two}) > 1]
        swaps[swap] += 1
    assert all("then" in swap and swaps[swap[::-1]] == n for swap, n in swaps.items())


def test_the_command_needs_no_corpus_and_is_reported_and_repeated(cli):
    pairs = write_bracket_pairs(header=("Right", "Wrong"))
    flags = "--column", "sentence_good=right", "--column", "bad=Wrong", "--neuron", 5
    said = cli("ablate", pairs, "--model", save_reader_of_brackets(), *flags)
    assert said.stdout.startswith("The model uses neuron 5: on 40 pairs of pairs.csv")
    assert "demo" not in said.stdout
    first = json.loads(cli("ablate", pairs, *flags, "--json").stdout)
    assert first["results"][0]["share_lost"] == pytest.approx(1, abs=0.05)

    page = Path(cli("report").stdout.strip()).read_text("utf-8")
    assert "The model uses neuron 5" in page
    assert 'alt="ablation"' in page
    (methods,) = (path.read_text("utf-8") for path in Path().rglob("methods.md"))
    assert "Lakretz et al. 2019" in methods
    assert "corpus" not in methods
    (line,) = unescape(re.search(r"(?s)<pre>(.*)</pre>", page)[1]).splitlines()
    assert json.loads(cli(*shlex.split(line)[1:], "--run", "again", "--json").stdout) == first


def test_pairs_are_never_overwritten_and_their_change_makes_the_rows_out_of_date(cli):
    run = probe.open_run(corpus=write_toy_corpus(), model=save_reader_of_brackets())
    pairs = Path(write_bracket_pairs())
    run.ablate(pairs, 5)
    assert "table of pairs" in cli("corpus", "export", "-o", pairs, fails=True).stderr
    pd.read_csv(pairs).rename(columns=dict(zip(HEADER, HEADER[::-1], strict=True))).to_csv(pairs)
    with pytest.raises(probe.ProbeError, match="no result"):
        run.table("ablate")

    assert cli("ablate", pairs, "--neuron", 5).stdout.startswith("There was no preference to lose")
    (row,) = run.table("ablate").to_dict("records")
    assert (row["preference"] < 0, row["share_lost"], row["is_used"]) == (True, None, False)
    cli("report")


def test_a_rerun_repeats_an_ablation_and_fails_if_any_of_its_tables_changed(cli):
    run = probe.open_run(corpus=write_toy_corpus(), model=save_reader_of_brackets())
    for name in ("kept.csv", "edited.csv"):
        pairs = write_bracket_pairs(name)
        for neuron in (3, 4, 5):  # So many are not stored in the same order again by chance.
            run.ablate(pairs, neuron)
    assert "% lost without 5" in cli("status").stdout
    assert "figures came out the same" in cli("rerun").stdout
    pd.read_csv("edited.csv")[1:].to_csv("edited.csv", index=False)
    assert "edited.csv has changed" in " ".join(cli("rerun", fails=True).stdout.split())


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx", "parquet"])
def test_pairs_come_from_any_table(suffix, caplog):
    rows, path = [*quotations(1), ("NA", "null"), ("same", "same")], Path(f"pairs.{suffix}")
    table = pd.DataFrame(rows, columns=["Sentence Good", "sentence_bad"])
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
        table.to_parquet(path)
    elif suffix == "xlsx":
        table.to_excel(path)
    elif suffix == "jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_csv(path, sep="," if suffix == "csv" else "\t")
    assert read_pairs(path, {}) == as_pairs(rows[:-1])
    assert "one sentence twice" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("right,wrong\na,b\n", "found right, wrong, and not the columns sentence_good"),
        ('sentence_bad\n"Yes, he said"\n', "found sentence_bad, and not"),
        ('# pairs\n{"sentence_good": "a", "sentence_bad": "b"}', "first line is not JSON"),
        ("", "found nothing"),
        ("sentence_good,sentence_bad\n", "no row has both"),
        ("sentence_good,sentence_bad\na,b\nc,\n", "line 3: sentence_bad is empty"),
        ('{"sentence_good": ["a"], "sentence_bad": "b"}', "line 1: sentence_good is a list"),
    ],
)
def test_a_bad_table_is_explained(content, message):
    Path("pairs").write_text(content, "utf-8")
    with pytest.raises(probe.ProbeError, match=message):
        read_pairs(Path("pairs"), {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--neuron", 1], "Give PAIRS"),
        (["absent.csv"], "no such file"),
        (["few.csv"], "gave 4 pairs with different sentences and documents, and it takes 14"),
        (["pairs.csv", "--neuron", 24], "Choose from 0 to 23"),
        (["pairs.csv", "--neuron", 1, "--sense", "temporal"], "--sense has no effect"),
        (["--sense", "temporal", "--split", "implicit"], "Only explicit relations"),
        (["--sense", "temporal"], "typical connective gave 0 pairs"),
        (["pairs.csv", "--sense", "temporal", "--split", "implicit"], "not shown to be there"),
        (
            ["pairs.csv", "--model", GOLDEN / "flair" / "two-layers-projected.pt", "--layer", 1],
            "does not predict",
        ),
        (["pairs.csv", "--model", MODELS / "albert"], "does not predict"),
    ],
)
def test_a_wrong_request_is_refused(cli, arguments, message):
    if MODELS / "albert" in arguments:
        pytest.importorskip("transformers")
    write_bracket_pairs()
    write_csv("few.csv", [HEADER, *quotations()[:4]])
    model = [] if "--model" in arguments else ["--model", TINY]
    said = cli("ablate", *arguments, "--corpus", write_toy_corpus(), *model, fails=True).stderr
    assert message in said
