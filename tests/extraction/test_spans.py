"""A span's states, against those of reading one symbol at a time and against a trace."""

import numpy as np
import pytest

import probe
from probe.corpora.excerpts import Excerpt
from probe.extraction.extractor import Extractor
from probe.models.checkpoint import RECURRENT_POOLS, STATES, ReadOut
from probe.models.loading import load_checkpoint
from tests.helpers import GOLDEN, TINY, write_csv

TEXT = "  Tom &amp; né  left\nbut Tom stayed"
MODELS = [TINY, GOLDEN / "flair" / "forward.pt", GOLDEN / "stanza" / "backward-two-layers.pt"]


def around(*words):
    return Excerpt(TEXT, tuple((TEXT.rindex(w), TEXT.rindex(w) + len(w)) for w in words))


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.stem)
@pytest.mark.parametrize("pool", RECURRENT_POOLS)
@pytest.mark.parametrize("state", STATES)
def test_a_span_is_pooled_over_its_own_symbols(model, pool, state):
    extractor = Extractor(load_checkpoint(model), "cpu")
    network = extractor.checkpoint.network
    alphabet, frame = network.alphabet, network.alphabet.frame(TEXT)
    states = network.read(alphabet.pack(TEXT))[STATES.index(state)].numpy()
    widths = [len(alphabet.encode(character)) // alphabet.dtype.itemsize for character in frame]
    spans, expected = [("né",), ("but",), ("né", "stayed")], []
    for words in spans:
        is_inside = np.zeros(len(frame), dtype=bool)
        for word in words:
            start = frame.index(word[:: -1 if alphabet.is_backward else 1])
            is_inside[start : start + len(word)] = True
        inside = states[np.repeat(is_inside, widths)]
        expected.append({"final": inside[-1], "mean": inside.mean(0), "max": inside.max(0)}[pool])
    texts = [*(around(*words) for words in spans), TEXT]
    found = extractor.encode(texts, ReadOut(state, pool))
    np.testing.assert_allclose(found[:3], expected, atol=2e-5)
    np.testing.assert_allclose(found[3:], extractor.encode([TEXT], ReadOut(state, pool)), atol=2e-5)


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.stem)
def test_the_final_state_of_a_span_is_where_a_trace_leaves_it(model, cli):
    rows = [("Explicit", "Tom &amp; né left", "but", "we stayed", "Comparison")]
    rows.append(("Implicit", "It rained.", "", "We left.", "Contingency"))
    write_csv("c.csv", [("type", "arg1", "connective", "arg2", "sense"), *rows])
    X, about = probe.open_run(corpus="c.csv", model=model).states(span="connective")
    trace = probe.load_model(model).trace(about.text.item(), 5)
    last_read = "".join(trace.pieces).index("but") + (0 if "backward" in model.name else 2)
    assert X[0, 5] == pytest.approx(trace.values[last_read], abs=1e-5)
    notices = cli("extract", "--span", "connective").stderr
    assert "1 of the 2 relations of the split all lack the connective" in notices


def test_an_encoder_of_a_users_has_spans_through_its_ends():
    class Words(probe.Encoder):
        name, fingerprint, n_neurons = "words", "1", 1

        def read(self, texts):
            return [[[len(word)] for word in text.split()] for text in texts]

        def ends(self, text):
            return np.cumsum([len(word) + 1 for word in text.split()]) - 1

    write_csv("c.csv", [("arg1", "arg2", "label"), ("a bbb", "ccccccc ddddd", 1)])
    run = probe.open_run(corpus="c.csv", model=Words())
    found = [run.states(span=span, pool="mean")[0].item() for span in ("arg1", "arg2", "text")]
    assert found == [2, 6, 4]


def test_a_model_that_lacks_a_corpuss_characters_says_so(cli):
    def notices(text):
        write_csv("c.csv", [("text", "label"), (text, 1)])
        return cli("extract", "--corpus", "c.csv", "--model", MODELS[1]).stderr

    assert "forward lacks 50% of the characters of c" in notices("the река")
    assert "lacks" not in notices("the river")


@pytest.mark.gpu
@pytest.mark.parametrize("pool", RECURRENT_POOLS)
def test_a_gpu_agrees_with_the_cpu(pool):
    on_cpu, on_gpu = (
        Extractor(load_checkpoint(TINY), device, "fp32").encode(
            [around("né", "stayed"), TEXT], ReadOut("cell", pool)
        )
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)


def test_a_backward_encoder_ends_at_the_start():
    class Backward(probe.Encoder):
        name, fingerprint, n_neurons, direction = "backward", "1", 1, "backward"

        def read(self, texts):
            return [np.arange(len(text), 0, -1)[:, None] for text in texts]

    write_csv("c.csv", [("arg1", "arg2", "label"), ("a bbb", "cccc", 1)])
    run = probe.open_run(corpus="c.csv", model=Backward())
    assert [run.states(span=span)[0].item() for span in ("arg2", "text")] == [4, 10]
    traced = probe.load_model(Backward()).trace("abc", 0, pool="mean")
    assert (list(traced.values), traced.feature) == ([2, 1.5, 1], 2)


def test_no_state_inside_an_html_entity_has_seen_the_text_after_it():
    first, second = (probe.load_model(TINY).states(f"a &quot;{end}") for end in ("bcdef", "vwxyz"))
    np.testing.assert_array_equal(first[:8], second[:8])
    assert not np.allclose(first[8], second[8])
