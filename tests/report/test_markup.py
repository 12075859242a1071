import shutil
import subprocess
from html import unescape
from pathlib import Path
from re import findall

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from probe.analyses.probes import thesis
from probe.report import markup
from probe.report.table import Column, Table


def table_of(texts):
    columns = [Column("Label", "{label}", left=True), Column("n", "{n}")]
    return Table("t", "Table 1: 100% of a_b", [{"label": text, "n": -1} for text in texts], columns)


@given(st.text("ab1 \n\\`*_[]()<>|&;~$#!:", max_size=20))
def test_markdown_shows_any_cell_as_it_is(text):
    page = (
        MarkdownIt()
        .enable(["table", "strikethrough"])
        .render(markup.to_markdown(table_of([text]), "m"))
    )
    label, number = findall(r"<td[^>]*>(.*?)</td>", page)
    assert "<" not in label
    assert (unescape(label), number) == (" ".join(text.split()), "-1")


def test_latex_escapes_what_it_would_obey():
    latex = markup.to_latex(table_of([r"[\input{x}] & 5%"]), "m")
    assert r"{}[\textbackslash{}input\{x\}] \& 5\% & $-$1 \\" in latex
    assert r"2\textsuperscript{$-$8}" in markup.to_latex(table_of(["2^-8"]), "m")
    assert r"\caption{100\% of a\_b. Results for m.}" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("n_rows", [3, 300])
def test_latex_compiles(n_rows):
    cells = [r"\end{x} # $ % & ~ _ ^ { } < > |", "[1]", "* é " * 30] * (n_rows // 3)
    body = markup.to_latex(table_of(cells), "a_b")
    packages = body.splitlines()[0].removeprefix("% Needs ")
    document = (
        rf"\documentclass{{article}}{packages}\begin{{document}}" + f"\n{body}\\end{{document}}"
    )
    Path("t.tex").write_text(document, "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("split", ["all", "explicit", "implicit"])
def test_the_thesiss_correlations_follow_from_its_accuracies(split):
    points = [
        v[:2] for (sense, own), v in thesis.PROBES.items() if own == split and sense != "EntRel"
    ]
    assert np.corrcoef(np.transpose(points))[0, 1] == pytest.approx(
        thesis.CORRELATIONS[split], abs=5e-5
    )
