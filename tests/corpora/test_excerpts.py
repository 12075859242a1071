from pathlib import Path

import pandas as pd
import pytest

import probe
from probe.corpora.annotations import Annotation, ReadOptions, collect
from probe.corpora.excerpts import excerpt
from probe.corpora.spans import Piece
from probe.corpora.variants import without_connective


def marked(relation, span):
    """Put brackets around the span."""
    if not (found := excerpt(relation, span)):
        return None
    text = found.text
    for start, end in reversed(found.ranges):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    return text


def annotated(document, arg1, connective, arg2, detokenise=False):
    def pieces(spans):
        return tuple(Piece(start, end, document[start:end]) for start, end in spans)

    row = Annotation(1, "d", "Explicit", ["Temporal"], *map(pieces, (arg1, arg2, connective)))
    return collect({Path("f"): [row]}, ReadOptions(detokenise=detokenise), own_labels=False)[0][0]


def test_an_argument_may_be_discontinuous_and_hold_the_other():
    relation = annotated("as was,\n as was, as was", [(0, 7), (17, 23)], [(9, 11)], [(12, 16)])
    assert marked(relation, "arg1") == "[as was,] as was, [as was]"
    assert marked(relation, "connective") == "as was, [as] was, as was"
    assert marked(relation, "arg2") == "as was, as [was,] as was"
    assert marked(without_connective(relation), "arg2") == "as was, [was,] as was"


def test_arguments_may_come_in_reverse_and_the_connective_lie_inside_one():
    relation = annotated("we, too, left ... you left", [(18, 26)], [(4, 7)], [(0, 13)])
    assert marked(relation, "arg1") == "we, too, left [you left]"
    assert marked(relation, "arg2") == "[we, too, left] you left"
    assert marked(relation, "connective") == "we, [too], left you left"


def test_offsets_survive_detokenising():
    document = "-LRB- I wo n't -RRB- , so `` so be it '' ."
    relation = annotated(document, [(0, 20)], [(23, 25)], [(26, 42)], detokenise=True)
    assert marked(relation, "arg1") == "[(I won't)] so “so be it”."
    assert marked(relation, "connective") == "(I won't) [so] “so be it”."
    assert marked(relation, "arg2") == "(I won't) so [“so be it”.]"


@pytest.mark.parametrize(
    ("row", "span", "expected"),
    [
        ({"arg1": "It rained.", "arg2": "It rained."}, "arg2", "It rained. [It rained.]"),
        ({"arg1": "It rained.", "arg2": "We left."}, "connective", None),
        (
            {"text": "It was late, as ever.", "connective": "as"},
            "connective",
            "It was late, [as] ever.",
        ),
        ({"text": "It was late."}, "arg1", None),
        (
            {"text": "Some left. So I did.", "connective": "so"},
            "connective",
            "Some left. [So] I did.",
        ),
    ],
)
def test_tables(row, span, expected):
    (relation,) = probe.load_corpus(pd.DataFrame([row | {"label": "Temporal", "type": "Explicit"}]))
    assert marked(relation, span) == expected


def test_an_exported_text_gives_back_an_argument_that_the_connective_interrupts():
    rows = [{"arg1": "It is late.", "arg2": "It is known that we left.", "sense": "Comparison"}]
    text = "It is late. It is known, however, that we left."
    (relation,) = probe.load_corpus(pd.DataFrame(rows).assign(text=text), columns={"text": "text"})
    assert marked(relation, "arg2") == "It is late. [It is known], however, [that we left.]"


@pytest.mark.parametrize("name", ["gdtb", "ted-mdb/German", "disrpt2023/eng.pdtb.tedm"])
def test_every_span_of_a_real_corpus_is_found(data, name):
    for relation in probe.load_corpus(data / name).relations[::7]:
        for span in ("arg1", "connective", "arg2"):
            found = excerpt(relation, span)
            letters = "".join(found.text[start:end] for start, end in found.ranges) if found else ""
            assert "".join(letters.split()) == "".join(getattr(relation, span).split())
