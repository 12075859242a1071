import nbclient
import nbformat
import pytest

from tests.helpers import ROOT


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The notebooks share a folder, as they do for a user, and so their states."""
    return tmp_path_factory.mktemp("notebooks")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_on_the_bundled_defaults(path, folder, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(folder / "ipython"))
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Clear the outputs."
    nbclient.execute(notebook, cwd=folder, timeout=600)
    shown = {
        kind for c in notebook.cells for o in c.get("outputs", []) for kind in o.get("data", {})
    }
    assert "text/html" in shown
    assert ("image/png" in shown) == ("plt" in notebook.cells[1].source)
