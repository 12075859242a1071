import csv
import json
import re
import shlex
import shutil
from contextlib import chdir
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest
from click.testing import CliRunner
from matplotlib.text import Text

from probe.cli import main
from probe.models.loading import RADFORD_FINGERPRINT
from probe.report.page import write_report
from probe.report.views import findings, present
from probe.results.folder import StudyFolder
from probe.results.results import all_results
from tests.helpers import TINY, write_toy_corpus

HOSTILE = "=<script>alert(1)</script>"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run folder with many kinds of result. One label, and every text, holds markup."""
    folder = tmp_path_factory.mktemp("report")
    corpus = write_toy_corpus(folder / "toy.csv")
    text = corpus.read_text("utf-8").replace("Expansion", HOSTILE).replace("river", "<b>river")
    corpus.write_text(text, "utf-8")
    task = ["--split", "explicit", "--sense", "temporal"]
    for command in (
        # Split by split, as in the printed commands: a state's last bit depends on its batch.
        ["extract", "--corpus", corpus, "--model", TINY, "--split", "explicit"],
        ["extract", "--split", "implicit"],
        ["lasso", "--split", "explicit", "--seed", 3],
        ["lasso", "--split", "explicit", "--protocol", "thesis"],
        ["evidence", "--sense", "temporal", "--control", "length", "--full"],
        [
            "generate",
            *task,
            "--seed",
            3,
            "--contexts",
            10,
            "--directions",
            19,
            "--connective",
            "so",
        ],
        ["semder", *task, "--attention-size", 4],
        ["report"],
    ):
        with chdir(folder):
            result = CliRunner().invoke(main, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    return StudyFolder.current(folder / "probe-run")


def visible(page):
    return unescape(re.sub(r"<[^>]*>", "", page))


def test_the_page_is_whole_in_order_and_needs_nothing_else(finished):
    page = (finished.path / "report.html").read_text("utf-8")
    assert re.findall(r'<h2 id="(\w+)"', page) == re.findall(r'href="#(\w+)"', page)
    assert re.findall(r'<h2 id="(\w+)"', page) == [
        *["answer", "findings", "probes", "evidence", "steering", "supervised"],
        *["weights", "neurons", "provenance"],
    ]
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#"][^"]*)', page)} == {"data:"}
    assert not re.search("<script|<b>", page)
    for fact in (HOSTILE, "<b>river", finished.model.fingerprint, "seed 3", "torch 2"):
        assert fact in visible(page)


def test_no_text_leaves_out_every_word_of_the_corpus(finished, cli):
    words = r"\b(river|ferry|bridge|walked|jjj)\b"
    path = Path(cli("report", "--run", finished.run, "--no-text").stdout.strip())
    assert not re.search(words, visible(path.read_text("utf-8")))
    assert re.search(words, visible((finished.path / "report.html").read_text("utf-8")))


def test_every_table_and_figure_has_all_its_forms(finished):
    for first, others in ((".csv", (".md", ".tex")), (".png", (".pdf", ".txt", ".tex"))):
        paths = [p for p in finished.path.rglob(f"*{first}") if p.stem != "predictions"]
        assert len(paths) > 8
        assert all(path.with_suffix(other).stat().st_size for path in paths for other in others)
    assert not any(b"Type3" in path.read_bytes() for path in finished.path.rglob("*.pdf"))
    with next(finished.path.rglob("table-5.2.csv")).open(encoding="utf-8") as file:
        assert f"'{HOSTILE}" in [row["sense"] for row in csv.DictReader(file)]


def test_a_figures_caption_and_provenance_stand_beside_it_and_are_not_drawn(finished):
    path = next(finished.path.rglob("figure-5.2.txt"))
    for text in path.read_text("utf-8"), path.with_suffix(".tex").read_text("utf-8"):
        assert "openai on toy" in text
        assert "seed 3" in text
    for results in all_results(finished):
        for drawing in (own for view in present(results) for own in view.figures(results)):
            figure = drawing.draw(drawing.panels)
            figure.draw_without_rendering()
            drawn = " ".join(text.get_text() for text in figure.findobj(Text))
            assert not re.search("Figure|seed|protocol", drawn)
            for ax in (own for own in figure.axes if own.get_legend()):
                assert not ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())
            for box in (legend.get_window_extent() for legend in figure.legends):
                assert 0 <= box.x0 < box.x1 <= figure.bbox.width


@pytest.mark.usefixtures("blank_figures")
def test_the_printed_commands_repeat_every_result(finished, cli):
    page = (finished.path / "report.html").read_text("utf-8")
    for line in unescape(re.search(r"(?s)<pre>(.*)</pre>", page)[1]).splitlines():
        cli(*shlex.split(line)[1:])
    first, again = (
        [(results.setting, record) for results in all_results(study) for record in results.rows]
        for study in (finished, StudyFolder.current(Path("probe-run")))
    )
    assert again == first
    kinds = {kind for results in all_results(finished) for kind in results.store.kinds()}
    assert kinds == {"lasso", "evidence", "transfer", "steering", "semder"}


def test_the_findings_say_what_was_found(finished):
    evidence, probes, thesis, _ = (" ".join(findings(results)) for results in all_results(finished))
    assert "better than chance in 4 of 4 tasks" in probes
    assert "Not every control has been run for TEMPORAL (" in evidence
    assert "beats" not in evidence
    assert "thesis" not in probes
    assert "makes no claim" in thesis
    assert "chance" not in thesis


def test_the_thesiss_figures_stand_beside_pdtb_2_only(finished):
    real = replace(
        finished,
        run=Path("copy"),
        model=replace(finished.model, fingerprint=RADFORD_FINGERPRINT),
        corpus=replace(finished.corpus, edition="PDTB 2"),
    )
    (tables,) = finished.path.glob("thesis-*")
    shutil.copytree(tables, real.path / tables.name)
    write_report(Path("page.html"), all_results(real), real.path, {}, "", False)
    page = visible(Path("page.html").read_text("utf-8"))
    for figure in ("76.90%", "-0.2586", "against its 69.7%"):
        assert figure in page
        assert figure not in visible((finished.path / "report.html").read_text("utf-8"))


@pytest.mark.usefixtures("blank_figures")
def test_a_report_without_its_corpus_keeps_all_but_the_heat_maps(cli):
    flags = ["--model", TINY, "--split", "explicit", "--sense", "temporal"]
    cli("lasso", "--corpus", write_toy_corpus(), *flags)
    write_toy_corpus(seed=1)
    result = cli("report", "--json")
    page = visible(Path(json.loads(result.stdout)["report"]).read_text("utf-8"))
    assert "corpus has changed" in result.stderr
    assert "Table 5.2" in page
    assert "High, " not in page
    assert "has no results" in cli("report", "--model", "bundled", fails=True).stderr
    assert StudyFolder.current(Path("probe-run")).model.name == "openai"
    assert "no results yet" in cli("report", "--run", "empty", fails=True).stderr


@pytest.mark.usefixtures("blank_figures")
def test_a_report_reads_the_states_that_its_results_came_from(cli):
    flags = ["--model", TINY, "--split", "explicit", "--sense", "temporal", "--precision", "bf16"]
    cli("lasso", "--corpus", write_toy_corpus(), *flags)
    assert "High, " in Path(cli("report").stdout.strip()).read_text("utf-8")
    assert [path.name for path in Path("probe-run/states").glob("*/*/*")] == ["bf16-final"]
