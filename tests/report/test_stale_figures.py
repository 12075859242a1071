"""A figure never outlives the results that it shows."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import TINY, write_toy_corpus

pytestmark = pytest.mark.usefixtures("blank_figures")


def figures():
    return {path.name for path in Path("probe-run").glob("*/*/figures/*")}


def files_of(name):
    return {f"{name}.{suffix}" for suffix in ("png", "pdf", "txt", "tex")}


@pytest.fixture(autouse=True)
def drawn(isolated, blank_figures, cli):
    senses = "--sense", "temporal", "--sense", "expansion"
    cli("lasso", "--corpus", write_toy_corpus(), "--model", TINY, "--split", "explicit", *senses)
    cli("plot")


def test_a_command_removes_only_the_figures_whose_rows_it_changes(cli):
    before = figures()
    cli("lasso", "--sense", "temporal", "--split", "explicit", "--refit")
    assert figures() == before
    cli("lasso", "--sense", "temporal", "--split", "implicit")
    assert files_of("weights-expansion") <= figures()
    assert files_of("weights-temporal") <= before - figures()
    cli("plot")
    assert figures() >= before


@pytest.mark.parametrize("command", ["plot", "report"])
def test_a_deleted_result_takes_its_figure_and_no_file_of_the_users(cli, command):
    (folder,) = Path("probe-run").glob("*/*/figures")
    for name in files_of("mine"):
        (folder / name).write_text("my own")
    (folder.parent / "lasso" / "temporal_explicit.json").unlink()
    cli(command)
    assert files_of("weights-expansion") <= figures()
    assert not files_of("weights-temporal") & figures()
    shutil.rmtree(folder.parent / "lasso")
    cli(command, fails=True)
    assert figures() == files_of("mine")
