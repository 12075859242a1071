"""Examples of adding to `probe`: those of docs/architecture.md, a head, a protocol and a result."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

import probe
import probe.analyses
from probe.analyses.evidence.controls import CONTROLS
from probe.heads.head import Fitted, Head
from probe.heads.supervised import HEADS
from probe.report.table import SENSE_AND_SPLIT, Column, Table
from probe.report.views import VIEWS, View
from probe.results.rows import Row
from probe.study.study import Study
from probe.tasks.parts import TRAIN, partition_groups
from probe.tasks.protocols import PROTOCOLS, Protocol
from probe.tasks.sampling import hold_out
from tests.helpers import ROOT, TINY, write_toy_corpus

PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")

pytestmark = pytest.mark.usefixtures("blank_figures")


def example(name):
    """Run the block of the page that defines a name, and give all that it defines."""
    blocks = re.findall(r"(?s)```py\n(.*?)```", PAGE)
    (block,) = (block for block in blocks if f" {name}(" in block)
    names = {"__name__": __name__}
    exec(block, names)
    return names


@pytest.fixture
def run():
    return probe.open_run(corpus=write_toy_corpus(), model=TINY)


class Shorter(Head):
    name = "shorter"

    def __init__(self, materials):
        self.lengths = np.array([len(relation.text) for relation in materials.corpus])

    def fit(self, fold):
        rows, _ = fold.take(TRAIN)
        return Scored(np.median(self.lengths[rows]) - self.lengths)


class Scored(Fitted):
    def __init__(self, by_row):
        self.by_row = by_row

    def scores(self, rows):
        return self.by_row[rows]


def test_a_head_is_compared_stored_and_reported(run, monkeypatch):
    monkeypatch.setitem(HEADS, "shorter", Shorter)
    assert run.compare("temporal", "explicit", systems="shorter").system.iloc[-1] == "shorter"
    assert len(run.predictions("temporal", "explicit", system="shorter")) == 240
    assert "shorter" in run.report().read_text("utf-8")


class Halves(Protocol):
    name = "halves"

    def divide(self, classes, grouping, sampling):
        parts = partition_groups(grouping.documents, sampling.seed, cuts=[35, 50])
        return [hold_out(classes, sampling.rng, parts)]


def test_a_protocol_divides_the_examples_and_gives_no_evidence(run, cli, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "halves", Halves())
    assert "halves protocol" in cli("lasso", "--protocol", "halves", "--sense", "temporal").stdout
    assert run.lasso("temporal", "explicit", protocol="halves").n_test.item() == 60
    assert "gives no evidence" in cli("evidence", "--protocol", "halves", fails=True).stderr


def measure_lengths(study):
    for task in study.tasks()[0]:
        mean = fmean(len(study.dataset.corpus[row].text) for row in task.test[0])
        study.store.save("lengths", [Row.of("lengths", task.name, mean=mean)])


def tables(results):
    columns = [*SENSE_AND_SPLIT, Column("Mean", "{mean:.1f}")]
    return [Table("lengths", "Mean length", results.of("lengths"), columns)]


VIEW = View(
    kind="lengths", main_table="lengths", section="lengths", heading="Lengths", tables=tables
)


def test_a_kind_of_result_is_stored_listed_and_reported(run, cli, monkeypatch):
    monkeypatch.setattr("probe.report.views.VIEWS", [*VIEWS, VIEW])
    options = run._sources.options.for_call("lasso", {"senses": "temporal", "split": "all"})
    measure_lengths(Study.of(run._sources, options))
    mean = fmean(len(relation.text) for relation in probe.load_corpus("toy.csv"))
    assert run.table("lengths")["mean"].item() == pytest.approx(mean)
    assert "lengths" in cli("status").stdout
    assert f"{mean:.1f}" in run.report().read_text("utf-8")


@pytest.fixture
def reversed_control():
    example("Reversed")
    yield
    del CONTROLS["reversed"]


@pytest.mark.usefixtures("reversed_control")
def test_a_control_is_run_reported_and_swept(run, cli):
    task = "--sense", "temporal", "--split", "explicit"
    cli("evidence", *task, "--control", "reversed")
    (row,) = run.table("evidence-controls").itertuples()
    assert (row.control, row.auc_lead_low > 0.2) == ("reversed", True)  # The cue is at the end.
    assert "--control reversed" in run.report().read_text("utf-8")
    cli("sweep", *task, "--evidence")
    assert run.table("sweep-evidence").lead_reversed.item() == row.auc_lead


@pytest.mark.slow
def test_an_option_has_its_flag_keyword_folder_and_printed_command(run):
    shutil.copytree(ROOT / "probe", "probe")
    diff = re.search(r"(?s)```diff\n(.*?)```", PAGE)[1]
    for file, old, new in re.findall(r" # (.*)\n (.*\n)\+(.*\n)", diff):
        source = Path("probe", file).read_text("utf-8")
        assert old in source
        Path("probe", file).write_text(source.replace(old, old + new), "utf-8")
    n_all = run.lasso("temporal", "all").n_test.item()
    program = """
import probe
from probe.cli import main
words = "lasso --sense temporal --split all --shortest 40".split()
main(words, standalone_mode=False)
run = probe.open_run()
assert "--shortest 40" in run.report(text=False).read_text("utf-8")
print(run.lasso("temporal", "all", shortest=40).n_test.item())
"""
    here = os.environ | {"PYTHONPATH": str(Path.cwd())}
    printed = subprocess.check_output([sys.executable, "-c", program], env=here, text=True)
    n_long = sum(len(relation.text) >= 40 for relation in probe.load_corpus("toy.csv"))
    assert int(printed.split()[-1]) == n_long < n_all
    assert list(Path("probe-run").glob("*/*-from-40-characters"))
