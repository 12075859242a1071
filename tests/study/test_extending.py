"""The examples of docs/architecture.md: each addition is one class or row, and one line."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import probe
import probe.analyses
from probe.analyses.evidence.controls import CLASSES
from probe.heads.supervised import HEADS
from probe.options.setting import Setting
from probe.options.table import CONTROLS
from probe.report.views import VIEWS
from probe.results.record import KINDS
from probe.results.storage import ResultStore
from probe.tasks.protocols import PROTOCOLS
from tests.helpers import ROOT, TINY, write_toy_corpus

PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")

pytestmark = pytest.mark.usefixtures("blank_figures")


def example(name):
    """Run the block of the page that defines a class, and give all that it defines."""
    blocks = re.findall(r"(?s)```py\n(.*?)```", PAGE)
    (block,) = (block for block in blocks if f"class {name}(" in block)
    names = {"__name__": __name__}
    exec(block, names)
    return names


@pytest.fixture
def run():
    return probe.open_run(corpus=write_toy_corpus(), model=TINY)


def test_a_head_is_compared_stored_and_reported(run, monkeypatch):
    monkeypatch.setitem(HEADS, "shorter", example("Shorter")["Shorter"])
    assert run.compare("temporal", "explicit", systems="shorter").system.iloc[-1] == "shorter"
    assert len(run.predictions("temporal", "explicit", system="shorter")) == 240
    assert "shorter" in run.report().read_text("utf-8")


def test_a_protocol_works_in_the_commands_but_gives_no_evidence(run, cli, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "halves", example("Halves")["Halves"]())
    flags = "--protocol", "halves", "--sense", "temporal", "--split", "explicit"
    assert "halves protocol" in cli("lasso", *flags).stdout
    assert run.table(protocol="halves").n_test.item() == 60
    assert "gives no evidence" in cli("evidence", *flags, fails=True).stderr


def test_a_kind_of_result_is_stored_listed_and_reported(run, cli, monkeypatch):
    monkeypatch.setitem(KINDS, "lengths", None)  # so that it is removed afterwards
    names = example("Lengths")
    monkeypatch.setattr("probe.report.views.VIEWS", [*VIEWS, names["VIEW"]])
    result = names["Lengths"](sense="TEMPORAL", split="all", mean=41.5)
    ResultStore(run._folder, Setting("thesis")).save(result)
    assert run.table("lengths")["mean"].item() == 41.5
    assert "lengths" in cli("status").stdout
    assert "41.5" in run.report().read_text("utf-8")


@pytest.fixture
def reversed_control():
    example("Reversed")
    CONTROLS.append("reversed")
    yield
    CONTROLS.remove("reversed")
    del CLASSES["reversed"]


@pytest.mark.usefixtures("reversed_control")
def test_a_control_is_run_reported_and_swept(run, cli):
    task = "--sense", "temporal", "--split", "explicit"
    cli("evidence", *task, "--protocol", "crossfit", "--control", "reversed")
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
    n_all = run.lasso("temporal", "all", protocol="crossfit").n_test.item()
    program = """
import probe
from probe.cli import main
words = "lasso --sense temporal --split all --protocol crossfit --shortest 40".split()
main(words, standalone_mode=False)
run = probe.open_run()
assert "--shortest 40" in run.report(text=False).read_text("utf-8")
print(run.lasso("temporal", "all", protocol="crossfit", shortest=40).n_test.item())
"""
    here = os.environ | {"PYTHONPATH": str(Path.cwd())}
    printed = subprocess.check_output([sys.executable, "-c", program], env=here, text=True)
    n_long = sum(len(relation.text) >= 40 for relation in probe.load_corpus("toy.csv"))
    assert int(printed.split()[-1]) == n_long < n_all
    assert list(Path("probe-run").glob("*/*-from-40-characters"))
