"""What a terminal shows, and what goes into a two-column paper."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.text import Text

import probe
import probe.cli
from probe.report import style
from probe.report.markup import to_latex
from probe.report.table import SENSE_AND_SPLIT, Column, Table
from tests.corpora import writers
from tests.helpers import TINY, write_toy_corpus

EVIDENCE = "evidence", "--protocol", "crossfit", "--sense", "temporal", "--split", "explicit"
CONTROLS = "--control", "length", "--control", "ngrams"


@pytest.fixture
def toy(cli):
    cli("extract", "--corpus", write_toy_corpus(), "--model", TINY)


def wide_table():
    row = {"sense": "TEMPORAL", "split": "implicit"} | {f"c{n}": 1000.5 + n for n in range(30)}
    columns = [Column(f"Figure number {n}", f"{{c{n}}}") for n in range(30)]
    return Table("wide", "Wide", [row, row | {"sense": "EntRel"}], [*SENSE_AND_SPLIT, *columns])


def test_a_wide_table_goes_on_below_and_loses_nothing():
    text, latex = wide_table().to_text(), to_latex(wide_table(), "a study")
    assert max(map(len, text.splitlines())) <= 100
    for form in (text, latex):
        assert all(form.count(f"{1000.5 + n}") == 2 for n in range(30))
        assert form.count("EntRel") > 1
    assert "resizebox" not in latex


def test_every_part_of_a_wide_table_has_all_the_columns_that_tell_its_rows_apart():
    wide = wide_table()
    names = [Column(key, f"{{{key}}}") for key in ("sense", "model", "layer", "span")]
    rows = [wide.rows[0] | {"model": "tiny", "layer": 1, "span": span} for span in ("arg1", "arg2")]
    text = Table("spans", "Spans", rows, [*names, *wide.columns[2:]]).to_text()
    assert text.count("arg1") == text.count("arg2") == text.count("\n---") > 1
    assert max(map(len, text.splitlines())) <= 100


def test_the_terminal_is_short_unless_all_is_asked_for(toy, cli, blank_figures):
    brief, full = (cli(*EVIDENCE, *CONTROLS, *more).stdout for more in ([], ["--full"]))
    assert len(brief.splitlines()) < 25 < len(full.splitlines())
    assert [len(re.findall(r"(?m)^---", text)) > 1 for text in (brief, full)] == [False, True]
    assert ["--full" in text for text in (brief, full)] == [True, False]
    for text in (brief, full, cli("lasso").stdout, cli("lasso", "--full").stdout):
        assert max(map(len, text.splitlines())) <= 100


def test_only_a_probe_at_chance_opens_with_nothing_found(toy, cli, blank_figures):
    first_lines = [
        cli("lasso", "--sense", "temporal", "--split", split).stdout.splitlines()[0]
        for split in ("explicit", "implicit")
    ]
    assert ["can be read from the states" in line for line in first_lines] == [True, False]
    assert ["was not found" in line for line in first_lines] == [False, True]


def test_help_opens_with_the_main_options(cli):
    main, rest = cli("evidence", "--help").stdout.split("Main options:")[1].split("\n\n", 1)
    assert "--sense" in main
    assert "  --encoding" in rest
    assert len(re.findall(r"(?m)^  --", main)) < 10


@pytest.mark.parametrize("words", [(), ("corpus",), ("model",)])
def test_help_lists_every_command_with_its_whole_first_sentence(cli, words):
    group = probe.cli.main.commands[words[0]] if words else probe.cli.main
    printed = " ".join(cli(*words, "--help").stdout.split())
    for name, command in group.commands.items():
        assert f"{name} {command.help.splitlines()[0]}" in printed


def test_the_methods_say_what_was_run_and_cite_only_that(toy, cli, blank_figures):
    cli(*EVIDENCE, *CONTROLS)
    (folder,) = Path("probe-run").glob("*/crossfit-*")

    def methods():
        latex, entries = ((folder / name).read_text() for name in ("methods.tex", "references.bib"))
        cited = set(re.findall(r"\\cite\{(\w+)", latex))
        assert cited == set(re.findall(r"@\w+\{(\w+)", entries))
        return (folder / "methods.md").read_text(), cited

    text, cited = methods()
    assert f"had {pd.read_csv('toy.csv').type.eq('Explicit').sum()} examples" in text
    assert f"multiplied by {4 * 3}," in text
    assert "2-5-grams" in text
    assert "LEACE" not in text
    assert "random weights" not in text
    cli(*EVIDENCE, *CONTROLS, "--erase", "length")
    assert methods()[1] - cited == {"belrose2023"}


def write_pdtb(edition, document):
    """Write 60 explicit relations of one document, in the pipe files of PDTB 2 or PDTB 3."""
    lines, raw = [], ""
    for n in range(60):
        arg1, arg2, sense = f"boat {n}", f"left {n}", ("Temporal", "Expansion")[n % 2]
        start, middle = len(raw), len(raw) + len(arg1)
        raw += f"{arg1} so {arg2}. "
        first, second = f"{start}..{middle}", f"{middle + 4}..{len(raw) - 2}"
        cells = {0: "Explicit", 1: f"{middle + 1}..{middle + 3}"}
        if edition == 3:
            lines.append(writers.pipe(34, cells | {7: "so", 8: sense, 14: first, 20: second}))
        else:
            cells |= {1: "02", 2: "99", 3: cells[1], 5: "so", 11: sense}
            lines.append(writers.pipe(48, cells | {22: first, 24: arg1, 32: second, 34: arg2}))
    if edition == 3:
        writers.put(Path("corpus", "raw", document), raw)
    name = f"gold/{document}" if edition == 3 else f"{document}.pipe"
    writers.put(Path("corpus", name), "\n".join(lines))
    return "corpus"


@pytest.mark.parametrize(
    ("write", "sources"),
    [
        (lambda: write_toy_corpus("gdtb.csv"), {"liu2024", "zeldes2017", "aoyama2023"}),
        (lambda: write_pdtb(2, "wsj_0299"), {"prasad2008"}),
        (lambda: write_pdtb(3, "wsj_0299"), {"prasad2019"}),
        (lambda: write_pdtb(3, "talk_1927"), set()),
        (write_toy_corpus, set()),
    ],
)
def test_a_corpus_is_cited_where_it_was_used(write, sources):
    run = probe.open_run(corpus=write(), model=TINY)
    run.lasso("temporal", "explicit", protocol="thesis")
    (entries,) = Path("probe-run").rglob("references.bib")
    cited = set(re.findall(r"@\w+\{(\w+)", entries.read_text("utf-8")))
    assert cited - {"cianflone2017", "tibshirani1996"} == sources
    assert "[@" not in entries.with_name("methods.md").read_text("utf-8")


@pytest.mark.slow
def test_figures_fit_a_page_with_no_small_type_and_an_article_compiles(toy, cli, monkeypatch):
    figures, save = [], style.save

    def keep_and_save(figure, *more, **named):
        figures.append(figure)
        save(figure, *more, **named)

    monkeypatch.setattr(style, "save", keep_and_save)
    cli(*EVIDENCE, *CONTROLS, "--erase", "length")
    cli("lasso", "--protocol", "crossfit", "--split", "explicit")
    probe.open_run().report()
    assert len(figures) > 4
    for figure in figures:
        assert figure.get_figwidth() <= style.PAGE
        assert min(t.get_fontsize() for t in figure.findobj(Text) if t.get_text()) >= 7
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    (folder,) = Path("probe-run").glob("*/crossfit-*")
    parts = [path for path in folder.rglob("*.tex") if "longtable" not in path.read_text()]
    Path("paper.tex").write_text(
        r"\documentclass[twocolumn,a4paper]{article}\usepackage{booktabs,graphicx}"
        rf"\textwidth=16cm\columnsep=0.6cm\graphicspath{{{{{folder}/figures/}}}}\begin{{document}}"
        + "".join(rf"\input{{{path}}}\clearpage" for path in parts)
        + r"\end{document}"
    )
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "paper.tex"], text=True)
    assert not re.findall(r"Overfull \\hbox \(\d\d+", log)
