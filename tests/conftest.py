import gc
import socket
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from probe.cli import OBJECTS_PER_COLLECTION, main
from tests.helpers import DATA

gc.set_threshold(OBJECTS_PER_COLLECTION)
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start the longest tests first, so that no process finishes them alone."""
    items.sort(key=lambda item: item.path.stem not in ("test_package", "test_sweep"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Give each test an empty folder and cache, and a mirror on loopback that refuses."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PROBE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("probe.downloads._FIRST_PAUSE", 0)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PROBE_MIRROR", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        yield


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"other people's corpora are not in {DATA}; PROBE_TEST_DATA names their folder")
    return DATA


@pytest.fixture
def short_training(monkeypatch):
    """Enough for the supervised systems to learn a plain cue."""
    monkeypatch.setattr("probe.heads.semder.classifier._PATIENCE", 12)
    monkeypatch.setattr("probe.heads.neural.classifier.MAX_EPOCHS", 2)


@pytest.fixture
def blank_figures(monkeypatch):
    """Build figures, but save only their metadata: laying out and rendering are slow."""

    def savefig(_, path, metadata=None, **__):
        Path(path).write_text(repr(metadata), "utf-8")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", savefig)
    monkeypatch.setattr("matplotlib.figure.Figure.get_layout_engine", lambda _: None)


@pytest.fixture
def cli():
    """Run a command, and require that it succeeds or, with `fails`, that it fails cleanly."""

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run
