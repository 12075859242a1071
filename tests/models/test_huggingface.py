"""Tiny random models of the real architectures, against the library run on one text at a time."""

import copy
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import torch

import probe
from probe.corpora.excerpts import Excerpt
from probe.extraction.extractor import Extractor
from probe.models.checkpoint import ReadOut
from probe.models.loading import choose_layers, load_checkpoint
from probe.models.transformer import HuggingFace
from probe.models.untrained import with_random_weights
from tests.helpers import write_toy_corpus

transformers = pytest.importorskip("transformers")
TEXTS = ["The river rose.", "The ferry sank.", "Naïve 東京, and then a longer text", "ab"]
KINDS = pytest.mark.parametrize("kind", ["byt5", "canine", "gpt2"])


def tiny(kind):
    t = transformers
    if kind == "byt5":
        config = t.T5Config(vocab_size=384, d_model=16, d_kv=4, d_ff=16, num_layers=2, num_heads=2)
        return t.T5ForConditionalGeneration(config), t.ByT5Tokenizer()
    if kind == "canine":
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
        sizes |= {"num_hash_buckets": 256, "max_position_embeddings": 256}
        return t.CanineModel(t.CanineConfig(num_hidden_layers=2, **sizes)), t.CanineTokenizer()
    trained = pytest.importorskip("tokenizers").ByteLevelBPETokenizer()
    trained.train_from_iterator(TEXTS, 280, 1, False, ["<|endoftext|>"])
    with TemporaryDirectory() as folder:
        trained.save_model(folder)
        tokeniser = t.GPT2TokenizerFast.from_pretrained(folder)
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 256}
    config = t.GPT2Config(vocab_size=len(tokeniser), bos_token_id=0, eos_token_id=0, **sizes)
    return t.GPT2LMHeadModel(config), tokeniser


@pytest.fixture(scope="module")
def canines_vocabulary():
    """It has every character of Unicode, and the library builds it several times for each load."""
    vocabulary = transformers.CanineTokenizer().get_vocab()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transformers.CanineTokenizer, "get_vocab", lambda _: vocabulary)
        yield


@pytest.fixture(scope="module")
def saved(tmp_path_factory, canines_vocabulary):
    found = {}
    for kind in ("byt5", "canine", "gpt2"):
        torch.manual_seed(1)
        model, tokeniser = tiny(kind)
        folder = tmp_path_factory.mktemp("hf") / kind
        model.save_pretrained(folder)
        tokeniser.save_pretrained(folder)
        found[kind] = f"hf:{folder}", model.eval(), tokeniser
    return found


@KINDS
@pytest.mark.parametrize("layer", [None, 0, 2])
def test_a_batch_gives_what_the_library_gives_for_each_text_alone(saved, kind, layer):
    name, model, tokeniser = saved[kind]
    body = model.encoder if kind == "byt5" else model
    with torch.no_grad():
        outputs = [
            body(**tokeniser(t, return_tensors="pt"), output_hidden_states=True) for t in TEXTS
        ]
    states = [output.hidden_states[-1 if layer is None else layer][0].numpy() for output in outputs]
    ours = probe.load_model(name, layer=layer, device="cpu")
    for pool, reduce in [("final", lambda s: s[-1]), ("mean", lambda s: s.mean(0))]:
        expected = [reduce(s) for s in states]
        np.testing.assert_allclose(ours.encode(TEXTS, pool=pool), expected, atol=1e-5)


@KINDS
def test_onednn_gives_the_same_states(saved, kind, monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    model = probe.load_model(saved[kind][0], device="cpu")
    plain = model.encode(TEXTS)
    monkeypatch.setattr("probe.models.transformer.is_onednn_faster", lambda _: True)
    with torch.profiler.profile(acc_events=True) as profile:
        np.testing.assert_allclose(model.encode(TEXTS), plain, atol=1e-5)
    assert "mkldnn::_linear_pointwise" in {event.name for event in profile.events()}


@KINDS
def test_the_shortest_texts_are_read_and_the_overlong_refused(saved, kind):
    model = probe.load_model(saved[kind][0], device="cpu")
    together = model.encode(["", "a", "\ud800", TEXTS[0]])
    np.testing.assert_allclose(together[:2], [model.encode([t])[0] for t in ("", "a")], atol=1e-5)
    with pytest.raises(probe.ProbeError, match=r"'qz qz .* tokens.*Nothing is truncated"):
        model.encode(["qz " * 6000])


@KINDS
def test_fingerprints_tell_layers_and_twins_apart(saved, kind):
    model, again, lower = (load_checkpoint(saved[kind][0], layer) for layer in (None, -1, 1))
    twin = with_random_weights(model)
    assert model.fingerprint == again.fingerprint != lower.fingerprint
    assert model.fingerprint != twin.fingerprint == with_random_weights(again).fingerprint
    assert not np.allclose(*(c.network.read(TEXTS[:1])[0] for c in (model, twin)))


@KINDS
def test_a_trace_ends_in_the_feature(saved, kind):
    model = probe.load_model(saved[kind][0], device="cpu")
    trace = model.trace(TEXTS[2], 3)
    assert "".join(trace.pieces) == TEXTS[2]
    assert trace.values[-1] == pytest.approx(model.encode([TEXTS[2]])[0, 3], abs=1e-5)


def test_the_study_remembers_the_layer_and_runs_the_random_control(saved, cli):
    flags = ["--split", "explicit", "--sense", "Temporal", "--json"]
    cli("lasso", "--corpus", write_toy_corpus(), "--model", saved["gpt2"][0], "--layer", 1, *flags)
    found = json.loads(cli("evidence", "--control", "random-weights", *flags).stdout)
    assert found["model"] == "gpt2 layer 1"
    assert {row["control"]: row["accuracy"] for row in found["controls"]}["random-weights"] > 0.9
    assert "no cell state" in cli("lasso", "--state", "cell", fails=True).stderr
    assert "only in fp32" in cli("lasso", "--precision", "fp16", fails=True).stderr


def test_bits_per_byte_is_the_librarys_loss(saved):
    name, model, tokeniser = saved["gpt2"]
    row = tokeniser(f"\n{TEXTS[0]}", return_tensors="pt").input_ids
    nats = model(row, labels=row).loss.item() * (row.shape[1] - 1)
    bits = load_checkpoint(name).network.bits_per_byte(TEXTS[:1])
    assert bits == pytest.approx(nats / np.log(2) / len(TEXTS[0]), rel=1e-5)


def test_a_model_is_judged_by_what_it_does_and_not_by_its_name(saved):
    _, model, tokeniser = saved["gpt2"]
    sizes = {"vocab_size": len(tokeniser), "hidden_size": 16, "num_attention_heads": 2}
    roberta = transformers.RobertaConfig(num_hidden_layers=1, max_position_embeddings=40, **sizes)
    for name, variant in [
        ("headless", model.transformer),
        ("roberta", transformers.RobertaModel(roberta)),
        ("encoder", transformers.T5EncoderModel(copy.deepcopy(saved["byt5"][1].config))),
    ]:
        variant.save_pretrained(name)
        tokeniser.save_pretrained(name)
    names = [saved["gpt2"][0], "headless", "roberta", "encoder", saved["canine"][0]]
    found = list(map(load_checkpoint, names))
    assert [c.read_out.pool for c in found] == ["final", "final", "mean", "mean", "mean"]
    assert [c.network.bits_per_byte(TEXTS) is None for c in found] == [False, *[True] * 4]
    assert len(found[2].network.read(["q" * 38])[0]) == 38
    with pytest.raises(probe.ProbeError, match="at most 38"):
        found[2].network.read(["q" * 39])


def test_missing_weights_are_not_filled_in_at_random(saved):
    _, model, tokeniser = saved["gpt2"]
    kept = {name: w for name, w in model.state_dict().items() if "h.1.mlp" not in name}
    model.save_pretrained("partial", state_dict=kept)
    tokeniser.save_pretrained("partial")
    with pytest.raises(probe.ProbeError, match=r"lacks weights, such as .*h\.1\.mlp"):
        load_checkpoint("partial")


def test_a_models_own_code_is_not_run():
    Path("custom").mkdir()
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "code.Config"}}
    Path("custom/config.json").write_text(json.dumps(config))
    Path("custom/code.py").write_text("open('ran', 'w').close()")
    with pytest.raises(probe.ProbeError, match="needs no code of its own"):
        load_checkpoint("hf:custom")
    assert not Path("ran").exists()


@KINDS
def test_a_span_pools_the_tokens_that_it_overlaps_and_ends_where_the_trace_does(saved, kind):
    text, start, end = TEXTS[2], 6, 8  # the two characters of several bytes
    extractor, tokeniser = Extractor(load_checkpoint(saved[kind][0]), "cpu"), saved[kind][2]
    (states,) = extractor.checkpoint.network.read([text])
    first, last = {"byt5": (7, 13), "canine": (7, 9)}.get(kind) or (
        tokeniser(text).char_to_token(start),
        tokeniser(text).char_to_token(end),
    )
    final, mean = (
        extractor.encode([Excerpt(text, ((start, end),))], ReadOut("hidden", pool))[0]
        for pool in ("final", "mean")
    )
    np.testing.assert_allclose(mean, states[first:last].mean(axis=0), atol=1e-6)
    trace = probe.load_model(saved[kind][0]).trace(text, 3, pool="final")
    at_end = np.cumsum(list(map(len, trace.pieces))).tolist().index(end)
    assert final[3] == pytest.approx(trace.values[at_end], abs=1e-6)


def test_canines_layers_are_named_and_its_deep_ones_give_the_states_of_a_span(saved):
    name, model, tokeniser = saved["canine"]
    layers = choose_layers(load_checkpoint(name), ["all"])
    assert [layer.description for layer in layers] == [
        *["embeddings", "local character block", "downsampled by 4"],
        *["deep block 1", "deep block 2", "upsampled", "final character block"],
    ]
    tokens = tokeniser(TEXTS[2], return_tensors="pt")
    deep = model(**tokens, output_hidden_states=True).hidden_states[4].detach()
    by_character = model._repeat_molecules(deep, tokens.input_ids.shape[1])[0]
    for end in range(1, len(TEXTS[2]) + 1):
        found = Extractor(layers[4].checkpoint).encode([Excerpt(TEXTS[2], ((0, end),))], ReadOut())
        np.testing.assert_allclose(found[0], by_character[end], atol=1e-5)

    deep_layer = probe.load_model(name, layer=4)
    trace = deep_layer.trace(TEXTS[2], 3, pool="final")
    np.testing.assert_allclose(trace.values, by_character[1:-1, 3], atol=1e-5)
    running_mean = deep_layer.trace(TEXTS[2], 3, pool="mean").values
    assert running_mean[-1] == pytest.approx(float(deep[0, :, 3].mean()), abs=1e-5)


def test_mlp_activations_are_what_the_last_matrix_of_the_mlp_reads(saved):
    name, model, tokeniser = saved["gpt2"]
    seen = []
    with model.transformer.h[1].mlp.act.register_forward_hook(lambda *call: seen.append(call[2])):
        model(**tokeniser(TEXTS[0], return_tensors="pt"))
    ours = probe.load_model(name, layer="mlp2")
    assert (ours.n_neurons, ours.name) == (64, "gpt2 layer mlp2")
    np.testing.assert_allclose(ours.encode(TEXTS[:1])[0], seen[0][0, -1].detach(), atol=1e-5)
    for kind, n_mlps in (("byt5", 2), ("canine", 4)):
        assert len(choose_layers(load_checkpoint(saved[kind][0]), ["all-mlp"])) == n_mlps
    with pytest.raises(probe.ProbeError, match="mlp1 to mlp2, and no layer mlp3"):
        load_checkpoint(name, "mlp3")


def test_every_layer_and_span_is_stored_in_one_pass(saved, cli, monkeypatch):
    read, read_layers = [], HuggingFace.read_layers
    monkeypatch.setattr(
        HuggingFace, "read_layers", lambda *call: read.extend(call[1]) or read_layers(*call)
    )
    flags = ["--corpus", write_toy_corpus(n=40), "--model", saved["gpt2"][0], "--pool", "mean"]
    cli("extract", *flags, "--layer", "all", "--span", "text", "--span", "arg2")
    assert len(read) == 40
    stored = {
        (layer, span): probe.open_run(layer=layer).states(pool="mean", span=span)[0]
        for layer in (0, 1, 2)
        for span in ("text", "arg2")
    }
    assert len(read) == 40
    for (layer, span), X in stored.items():
        alone = probe.open_run("alone", corpus="toy.csv", model=saved["gpt2"][0], layer=layer)
        np.testing.assert_array_equal(X, alone.states(pool="mean", span=span)[0])
    assert "reads one layer" in cli("lasso", "--layer", "all", fails=True).stderr


def test_a_reformer_without_a_tokeniser_reads_bytes():
    sizes = {"hidden_size": 16, "attention_head_size": 8, "num_attention_heads": 2}
    sizes |= {"axial_pos_embds_dim": [8, 8], "axial_pos_shape": [8, 16], "feed_forward_size": 24}
    sizes |= {"lsh_attn_chunk_length": 8, "local_attn_chunk_length": 8, "num_buckets": 4}
    config = transformers.ReformerConfig(
        vocab_size=258,
        attn_layers=["local", "lsh"],
        is_decoder=True,
        max_position_embeddings=128,
        **sizes,
    )
    model = transformers.ReformerModelWithLMHead(config).eval()
    model.save_pretrained("reformer")
    ours = probe.load_model("hf:reformer", layer=1)
    row = torch.tensor([list(TEXTS[2].encode())]) + 2
    states = model(row, output_hidden_states=True).hidden_states[1][0, : row.shape[1]].detach()
    np.testing.assert_allclose(ours.encode(TEXTS)[2], states[-1], atol=1e-5)
    top = probe.load_model("hf:reformer")
    np.testing.assert_allclose(top.encode(TEXTS)[2], top.encode(TEXTS[2:3])[0], atol=1e-5)
    torch.manual_seed(5)
    before, network = torch.get_rng_state(), load_checkpoint("hf:reformer").network
    network.read(TEXTS)
    assert 7 < network.bits_per_byte(TEXTS) < 9
    assert torch.equal(torch.get_rng_state(), before)
    assert network.direction == "both"  # Its buckets depend on what follows.


def test_characters_that_a_tokeniser_lacks_are_counted():
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "river"]
    Path("vocab.txt").write_text("\n".join(vocabulary))
    tokeniser = transformers.BertTokenizerFast.from_pretrained(".")
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=7, **sizes))
    ours = HuggingFace("bert", model, tokeniser, None)
    assert [ours.unknown_share([text]) for text in ("the river", "the река")] == [0, 0.5]


@pytest.mark.gpu
@KINDS
def test_a_gpu_agrees_with_the_cpu(saved, kind):
    found = [probe.load_model(saved[kind][0], device=d).encode(TEXTS) for d in ("cpu", "cuda")]
    np.testing.assert_allclose(*found, atol=1e-4)
