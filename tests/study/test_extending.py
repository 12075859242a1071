"""The examples of docs/architecture.md: a new head, protocol or kind of result is one file."""

import re

import pytest

import probe
import probe.analyses
from probe.heads.supervised import HEADS
from probe.options.setting import Setting
from probe.report.views import VIEWS
from probe.results.record import KINDS
from probe.results.storage import ResultStore
from probe.tasks.protocols import PROTOCOLS
from tests.helpers import ROOT, TINY, write_toy_corpus


@pytest.fixture
def example():
    """Run the block of the page that defines a name, and give that name's value."""
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")

    def define(name):
        (code,) = (b for b in re.findall(r"(?s)```py\n(.*?)```", page) if f"class {name}(" in b)
        exec(code, names := {"__name__": __name__})
        return names

    return define


@pytest.fixture
def run():
    return probe.open_run(corpus=write_toy_corpus(), model=TINY)


def test_a_head_is_compared_stored_and_reported(example, run, monkeypatch):
    monkeypatch.setitem(HEADS, "shorter", example("Shorter")["Shorter"])
    assert run.compare("temporal", "explicit", systems="shorter").system.iloc[-1] == "shorter"
    assert len(run.predictions("temporal", "explicit", system="shorter")) == 120
    assert "shorter" in run.report().read_text("utf-8")


def test_a_protocol_works_in_the_commands_and_in_assess(example, run, cli, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "halves", example("Halves")["Halves"]())
    assert (
        "halves protocol" in cli("evidence", "--protocol", "halves", "--sense", "temporal").stdout
    )
    assert run.lasso("temporal", "explicit", protocol="halves").n_test.item() == 60
    X, about = run.states()
    assert probe.assess(X, about.type, protocol="halves").presence.n_test > 220


def test_a_kind_of_result_is_stored_listed_and_reported(example, run, cli, monkeypatch):
    monkeypatch.setitem(KINDS, "lengths", None)  # so that it is removed afterwards
    names = example("Lengths")
    monkeypatch.setattr("probe.report.views.VIEWS", [*VIEWS, names["VIEW"]])
    result = names["Lengths"](sense="TEMPORAL", split="all", mean=41.5)
    ResultStore(run._folder, Setting("thesis")).save(result)
    assert run.table("lengths")["mean"].item() == 41.5
    assert "lengths" in cli("status").stdout
    assert "41.5" in run.report().read_text("utf-8")
