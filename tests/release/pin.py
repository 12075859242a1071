"""Record what a release stores and offers: python -m tests.release.pin FOLDER

FOLDER is named for the release, which needs an entry in `scripts.py`. Run it once, with that
release installed, and commit FOLDER. Later code is held to it.
"""

import inspect
import json
import re
import shutil
import sys
from contextlib import chdir
from dataclasses import fields, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
from click.testing import CliRunner

import probe
from probe.cli import main
from tests.helpers import random_texts, save_network, write_csv, write_toy_corpus
from tests.release import scripts

INPUTS = ("toy.csv", "other.csv", "tiny.safetensors", "vectors.txt", "pairs.csv")


def write_inputs():
    toy = pd.read_csv(write_toy_corpus(n=480))
    toy.assign(genre=[("news", "talk")[n // 8 % 2] for n in toy.index]).to_csv(
        "toy.csv", index=False
    )
    write_toy_corpus("other.csv", n=96, seed=1)
    save_network("tiny.safetensors")
    words = sorted({*random_texts(1, n_words=99)[0].split(), "qqq", "xxx", "zzz", "jjj"})
    lines = (f"{word} {n % 3 - 1} {n % 5 / 4} {n / 9:.2f}\n" for n, word in enumerate(words))
    Path("vectors.txt").write_text("".join(lines), "utf-8")
    write_csv("pairs.csv", [("arg1", "arg2"), ("the ferry.", "ran jjj"), ("the ferry.", "qqq")])


def run_commands(release):
    """Run a release's commands in the working folder, and give the JSON that each prints."""
    printed = {}
    for line in scripts.COMMANDS[release]:
        words = line.split()
        if "--load" in words:
            saved = words[words.index("--load") + 1]
            shutil.copy(next(Path("run").rglob(f"{words[0]}/{saved}")), ".")
        result = CliRunner().invoke(main, [*words, "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        printed[line] = json.loads(result.stdout)
    return printed


def frame_columns():
    """Give the columns of every DataFrame that the folder `run` leads to."""
    run = probe.open_run("run", corpus="toy.csv", model="tiny.safetensors")
    frames = {name: call(run) for name, call in scripts.FRAMES.items()}
    tables = {path.stem for path in Path("run").rglob("*.csv")} - {"predictions"}
    frames |= {f"table {name}": run.table(name) for name in sorted(tables)}
    return {name: list(frame.columns) for name, frame in frames.items()}


def keywords():
    """Give the keywords that each call takes, where its signature shows only `**setting`."""
    run = probe.open_run("keywords", corpus="toy.csv", model="tiny.safetensors")

    def is_taken(call, name, value):
        try:
            call(run, **{name: value})
        except (probe.ProbeError, TypeError):
            return False
        return True

    return {
        method: [name for name, value in scripts.KEYWORDS.items() if is_taken(call, name, value)]
        for method, call in scripts.CALLS.items()
    }


def key_paths(content, path=""):
    """List the keys at every depth, such as `.results[].sense`. A neuron's number is no key."""
    if isinstance(content, list):
        return {found for item in content for found in key_paths(item, f"{path}[]")}
    if not isinstance(content, dict):
        return set()
    named = {f"{path}.{key}": value for key, value in content.items() if not key.isdigit()}
    return set(named).union(*(key_paths(value, key) for key, value in named.items()))


def parameters(function):
    return [
        f"{p.kind.name} {p.name}" + ("" if p.default is p.empty else f"={p.default!r}")
        for p in inspect.signature(function).parameters.values()
    ]


def signatures():
    """Give the parameters of each public function and method, and None for an attribute."""
    found = {}
    for name in probe.__all__:
        value = getattr(probe, name)
        if not inspect.isclass(value):
            found[name] = parameters(value)
            continue
        if is_dataclass(value):
            found |= {f"{name}.{field.name}": None for field in fields(value)}
        if is_dataclass(value) or name == "LassoProbe":  # The others come from a function.
            found[name] = parameters(value)
        for member, content in vars(value).items():
            if inspect.isfunction(content) and not member.startswith("_"):
                found[f"{name}.{member}"] = parameters(content)
            elif isinstance(content, property):
                found[f"{name}.{member}"] = None
    return found


def leaf_commands(command=main, name="probe"):
    if not isinstance(command, click.Group):
        return {name: command}
    children = (leaf_commands(child, f"{name} {key}") for key, child in command.commands.items())
    return {key: leaf for found in children for key, leaf in found.items()}


def flags():
    def describe(option):
        default = option.to_info_dict()["default"]
        choices = " ".join(getattr(option.type, "choices", ()))
        return {"default": default, "repeatable": option.multiple, "choices": choices}

    return {
        f"{name} {flag}": describe(option)
        for name, command in leaf_commands().items()
        for option in command.params
        if isinstance(option, click.Option)
        for flag in option.opts + option.secondary_opts
    }


def examples(page):
    """Give a page's examples of extensions, each under the name of its first class."""
    blocks = re.findall(r"(?s)```py\n(.*?)```", page)
    return {re.search(r"class (\w+)", block)[1]: block for block in blocks}


def write_lines(path, content):
    """Write a JSON object with one entry on each line."""
    entries = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    path.write_text("{\n" + ",\n".join(entries) + "\n}\n", "utf-8")


def pin(folder):
    folder.mkdir()
    with chdir(folder):
        write_inputs()
        printed = run_commands(folder.name)
    with TemporaryDirectory() as scratch, chdir(scratch):
        shutil.copytree(folder, ".", dirs_exist_ok=True)
        write_lines(folder / "columns.json", frame_columns())
        write_lines(folder / "keywords.json", keywords())
    keys = {line: sorted(key_paths(content)) for line, content in printed.items()}
    write_lines(folder / "json-keys.json", keys)
    write_lines(folder / "signatures.json", signatures())
    write_lines(folder / "flags.json", flags())
    write_lines(folder / "labelled.json", next(v for k, v in printed.items() if "--load" in k))
    manual = (Path(probe.__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
    write_lines(folder / "extensions.json", examples(manual))
    for path in [folder / "other", *folder.rglob("figures")]:
        shutil.rmtree(path, ignore_errors=True)
    for pattern in ("*.md", "*.tex", "*.html", "trained"):
        for path in list(folder.rglob(pattern)):
            path.unlink()
    for path in list(folder.glob("*.safetensors")):
        if path.name not in INPUTS:
            path.unlink()


if __name__ == "__main__":
    pin(Path(sys.argv[1]).absolute())
