import ast
import subprocess
import sys

import probe
from tests.helpers import ROOT

# Data flows from left to right, and imports point only the other way.
LAYERS = [
    "corpora",
    "models",
    "extraction",
    "lasso",
    "evidence",
    "supervised",
    "runs",
    "report",
    "api",
    "cli",
]


def rank(module):
    package = [*module.split("."), ""][1]
    return LAYERS.index(package) if package in LAYERS else -1


def test_imports_point_one_way():
    edges = set()
    for path in (ROOT / "probe").rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        if name not in ("probe.__init__", "probe.__main__"):
            nodes = ast.walk(ast.parse(path.read_text("utf-8")))
            edges |= {(name, node.module) for node in nodes if isinstance(node, ast.ImportFrom)}
    assert any(rank(user) > rank(used) >= 0 for user, used in edges)
    assert [(user, used) for user, used in edges if rank(used) > rank(user)] == []


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "probe", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "lasso" in result.stdout
    assert "click" in imported
    assert not imported & {"torch", "numpy", "pandas", "sklearn"}


def test_every_public_name_resolves_and_is_documented():
    assert all(getattr(probe, name).__doc__ for name in probe.__all__)
    assert not hasattr(probe, "no_such_name")
