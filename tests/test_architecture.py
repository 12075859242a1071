import ast
import subprocess
import sys
from importlib.util import resolve_name

import pytest

import probe
from tests.helpers import ROOT, TINY, write_toy_corpus

# Data flows from left to right, and imports point only the other way.
LAYERS = [
    *["corpora", "models", "extraction", "lasso", "tasks", "options", "heads", "stats"],
    *["results", "report", "study", "analyses", "api", "cli"],
]


def rank(module):
    """A public name, such as probe.open_run, has the rank of its home."""
    package, name = [*module.split("."), ""][:2]
    name = probe._HOMES.get(name, name).split(".")[0]
    return LAYERS.index(name) if package == "probe" and name in LAYERS else -1


def imported(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):  # after `import probe`
            yield ast.unparse(node)
        elif isinstance(node, ast.Call) and "import" in ast.unparse(node.func):
            names = (own.value for own in node.args[:1] if isinstance(own, ast.Constant))
            yield from (resolve_name(name, package) for name in names)


@pytest.mark.parametrize(
    "source",
    [
        "import probe.study.request",
        "import probe.study as top",
        "import probe\nprobe.study.request",
        "from probe import study",
        "from probe.study.request import Request",
        "from .. import study",
        "from ..study import run",
        "def later():\n    from probe.study import run",
        "importlib.import_module('probe.study')",
        "__import__('probe.study')",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert max(map(rank, imported(source, "probe.lasso"))) == LAYERS.index("study")


def test_a_public_name_has_the_rank_of_its_home():
    assert max(map(rank, imported("from probe import open_run", "probe"))) == LAYERS.index("api")


def test_the_statistics_need_no_torch():
    code = "import sys, probe.stats.assess; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0


def test_imports_point_one_way():
    assert {path.parent.name for path in ROOT.glob("probe/*/__init__.py")} == set(LAYERS) - {"api"}
    edges = set()
    for path in (ROOT / "probe").rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        if name not in ("probe.__init__", "probe.__main__"):
            used = imported(path.read_text("utf-8"), name.rpartition(".")[0])
            edges |= {(name, module) for module in used}
    assert any(rank(user) > rank(used) >= 0 for user, used in edges)
    assert [(user, used) for user, used in edges if rank(used) > rank(user)] == []


def printed_and_loaded(*words):
    command = [sys.executable, "-X", "importtime", "-m", "probe", *words]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return result.stdout, {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    printed, loaded = printed_and_loaded("--help")
    assert "lasso" in printed
    assert "click" in loaded
    assert not loaded & {"torch", "numpy", "pandas", "sklearn"}


@pytest.mark.parametrize("command", ["status", "corpus stats"])
def test_looking_at_a_folder_imports_nothing_that_fits_or_draws(command):
    probe.open_run(corpus=write_toy_corpus(), model=TINY).lasso("temporal", "explicit")
    printed, loaded = printed_and_loaded(*command.split())
    assert "toy" in printed
    assert "numpy" in loaded
    assert not loaded & {"torch", "numba", "sklearn", "matplotlib"}


def test_every_public_name_resolves_and_is_documented():
    assert all(getattr(probe, name).__doc__ for name in probe.__all__)
    assert not hasattr(probe, "no_such_name")
