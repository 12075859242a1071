"""The wheel, installed apart from the checkout. It borrows this environment's libraries."""

import ast
import configparser
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import probe
from tests.helpers import ROOT, write_toy_corpus


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if path.parent.name != "__pycache__"}


def test_the_installed_wheel_runs_the_study_in_an_empty_folder(tmp_path):
    shutil.copytree(ROOT / "probe", "source/probe", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "--no-build-isolation", "./source"], check=True)
    shutil.rmtree("source")
    venv.create(home := tmp_path / "venv")
    wheel = f"charprobe-{probe.__version__}-py3-none-any.whl"
    subprocess.run([*pip, "--python", home, "install", *offline, wheel], check=True)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert files_in(libraries / "probe") == files_in(ROOT / "probe")

    (empty := tmp_path / "empty").mkdir()
    command = [home / "bin" / "probe", "run", "--corpus", tmp_path / write_toy_corpus(n=160)]
    done = subprocess.run(command, cwd=empty, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    assert b"Table 5.3" in done.stdout
    assert "Neuron " in next(empty.glob("probe-run/*/report.html")).read_text("utf-8")
    assert list(libraries.glob("probe/lasso/__pycache__/*.nbi")), "Another copy of probe ran."


def test_every_library_that_is_imported_is_declared():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    extras = config["options.extras_require"]
    lines = config["options"]["install_requires"] + extras["hf"] + extras["parquet"]
    declared = set(re.findall(r"(?m)^[\w-]+", lines))
    nodes = [n for p in ROOT.glob("probe/**/*.py") for n in ast.walk(ast.parse(p.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {
        alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
    }
    # A CUDA build of torch brings Triton, and extraction goes on without it.
    foreign = {m.split(".")[0] for m in modules} - sys.stdlib_module_names - {"probe", "triton"}
    owners = packages_distributions()
    assert {owners[module][0].lower() for module in foreign} == declared


def test_the_citation_names_this_version():
    assert f"\nversion: {probe.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
