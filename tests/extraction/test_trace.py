import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

import probe
from probe import heat_maps
from probe.cli import main
from probe.extraction.tracing import Direction
from probe.models.checkpoint import Checkpoint
from probe.models.loading import RADFORD_FINGERPRINT, load_checkpoint
from tests.helpers import GOLDEN, TINY, random_network, write_toy_corpus

MODEL = probe.load_model(TINY, device="cpu")


@given(
    text=st.text(max_size=40),
    state=st.sampled_from(["hidden", "cell"]),
    pool=st.sampled_from(["final", "mean", "max"]),
)
def test_the_last_value_is_the_extracted_feature(text, state, pool):
    trace = MODEL.trace(text, 7, state, pool)
    assert len(trace.values) == len(trace.pieces)
    assert trace.values[-1] == pytest.approx(MODEL.encode([text], state, pool)[0, 7], abs=2e-5)


def test_a_character_gets_the_value_after_its_last_byte():
    trace = MODEL.trace("aé東😀b", 3)
    hidden = load_checkpoint(TINY).network.read("\n aé東😀b ".encode())[0]
    assert "".join(trace.pieces) == "\n aé東😀b "
    np.testing.assert_allclose(trace.values, hidden[[0, 1, 2, 4, 7, 11, 12, 13], 3], atol=1e-6)


def test_a_backward_model_is_shown_in_the_texts_order():
    model = probe.load_model(GOLDEN / "flair" / "backward.pt", device="cpu")
    first, second = model.trace("The river", 2), model.trace("A river", 2)
    assert "".join(first.pieces) == " The river\n"
    assert first.values[0] == pytest.approx(model.encode(["The river"])[0, 2], abs=1e-6)
    assert first.feature == pytest.approx(first.values[0])
    np.testing.assert_allclose(first.values[-7:], second.values[-7:], atol=1e-6)
    assert first.feature != pytest.approx(second.feature)


def test_only_openais_neuron_2388_is_called_the_sentiment_neuron():
    class Wide:
        n_neurons = 4096

    labels = [
        Direction.of_neuron(Checkpoint("m", "", Wide(), fingerprint), neuron).label
        for fingerprint, neuron in [
            (RADFORD_FINGERPRINT, 2388),
            (RADFORD_FINGERPRINT, 1),
            ("", 2388),
        ]
    ]
    assert ["sentiment" in label for label in labels] == [True, False, False]
    with pytest.raises(probe.ProbeError, match="Choose from 0 to 15"):
        Direction.of_neuron(Checkpoint("m", "", random_network(), ""), -1)


def test_markup_in_a_text_stays_text():
    class Reader(HTMLParser):
        tags, text = (), ""

        def handle_starttag(self, tag, attributes):
            self.tags += (tag,)

        def handle_data(self, data):
            self.text += data

    trace = probe.Trace("<i>label", ("<script>", "e", "\u0301", "\x1b"), np.arange(4.0), 3.0)
    reader = Reader()
    reader.feed(trace._repr_html_())
    assert set(reader.tags) == {"div", "b", "span", "p"}
    assert reader.text.endswith("<script>e\u0301\ufffd")
    assert 'title="2">e\u0301<' in trace.to_html()


def shown(trace, **options):
    console = Console(file=io.StringIO(), width=8, **options)
    heat_maps.print_text(console, trace, 1.0)
    return console.file.getvalue()


def test_a_terminal_gets_colour_or_else_bars_that_line_up():
    trace = probe.Trace("", tuple("a東b\x1bcdefg"), np.array([-1, 1, 0, *[0.3] * 6]), 0.3)
    assert shown(trace, color_system=None) == "a東b\ufffdcde\n▁██▅▆▆▆▆\nfg\n▆▆\n"
    coloured = shown(trace, color_system="truecolor", force_terminal=True, no_color=False)
    assert re.findall(r"48;2;([\d;]+)m(.)", coloured)[:3] == [
        ("230;159;0", "a"),
        ("86;180;233", "東"),
        ("255;255;255", "b"),
    ]


def test_tracing_a_file_needs_no_corpus(cli):
    Path("long.txt").write_text("The river rose. " * 400, "utf-16")
    flags = ["--model", TINY, "--neuron", 7, "--html", "page.html", "--json"]
    (found,) = json.loads(cli("trace", "--file", "long.txt", *flags).stdout)["traces"]
    assert found["values"][-1] == pytest.approx(
        MODEL.encode(["The river rose. " * 400])[0, 7], abs=1e-5
    )
    assert Path("page.html").read_text("utf-8").count("<span style=") > 6400
    assert not Path("probe-run").exists()
    assert "either --neuron or --sense" in cli("trace", "text", fails=True).stderr


def test_the_extremes_are_those_of_the_corpus_and_a_probe_tells_its_sense(cli):
    flags = ["--corpus", write_toy_corpus(), "--model", TINY, "--split", "explicit", "--json"]
    found = json.loads(cli("trace", "--neuron", 7, "--top", 3, *flags).stdout)
    texts = [r.text for r in probe.load_corpus("toy.csv") if r.type == "Explicit"]
    values = np.sort(MODEL.encode(texts)[:, 7])
    np.testing.assert_allclose([e["value"] for e in found["highest"]], values[:-4:-1], atol=1e-5)
    np.testing.assert_allclose(
        [e["trace"]["feature"] for e in found["lowest"]], values[:3], atol=1e-5
    )

    flags += ["--sense", "temporal"]
    yes, no = json.loads(cli("trace", "the river jjj", "the river qqq", *flags).stdout)["traces"]
    assert yes["feature"] > 0 > no["feature"]


def test_a_terminal_that_is_not_unicode_gets_digits():
    arguments = ["trace", "--model", TINY, "--neuron", "1", "a東"]
    output = CliRunner(charset="ascii").invoke(main, list(map(str, arguments))).stdout
    assert re.search(r"\n\? a\? \n[1-8]{6}\n", output)
