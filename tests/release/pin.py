"""Record what a release stores and offers: python -m tests.release.pin FOLDER

Run it once, with the released `probe` installed, and commit FOLDER. Later code is held to it.
"""

import inspect
import json
import shutil
import sys
from contextlib import chdir
from dataclasses import fields, is_dataclass
from pathlib import Path

import click
from click.testing import CliRunner

import probe
from probe.cli import main
from tests.helpers import random_texts, save_network, write_csv, write_toy_corpus

INPUTS = ("toy.csv", "tiny.safetensors", "vectors.txt", "pairs.csv")
_TASK = "--sense temporal --split explicit"
_SMALL = "--memory vectors.txt --embeddings vectors.txt --attention-size 4"
_SAVED = "temporal_explicit.safetensors"
COMMANDS = [
    "extract --corpus toy.csv --model tiny.safetensors --run run",
    "lasso --run run",
    f"lasso {_TASK} --protocol strict --pool mean --seed 1 --run run",
    "evidence --sense temporal --sense expansion --sense rare --control all --run run",
    f"generate The {_TASK} --length 9 --contexts 10 --directions 19 --connective so --run run",
    f"semder {_TASK} {_SMALL} --run run",
    f"compare {_TASK} {_SMALL} --run run",
    f"semder --load {_SAVED} --pairs pairs.csv --memory vectors.txt",
    f"trace river {_TASK} --run run",
    "trace --neuron 3 --top 1 --run run",
    "corpus stats --run run",
    "model info --run run",
    "plot --run run",
    "report --run run",
    "run --sense temporal --corpus toy.csv --model tiny.safetensors --run other",
    "model train vectors.txt -o trained --neurons 4 --steps 2 --batch-size 2 --window 8",
]


def write_inputs():
    with write_toy_corpus(Path("toy.csv"), n=640).open("a", encoding="utf-8") as file:
        file.write("d0,Implicit,rare,A rare sense.,It has one example\n")
    save_network("tiny.safetensors")
    words = sorted({*random_texts(1, n_words=99)[0].split(), "qqq", "xxx", "zzz", "jjj"})
    lines = (f"{word} {n % 3 - 1} {n % 5 / 4} {n / 9:.2f}\n" for n, word in enumerate(words))
    Path("vectors.txt").write_text("".join(lines), "utf-8")
    write_csv("pairs.csv", [("arg1", "arg2"), ("the ferry.", "ran jjj"), ("the ferry.", "qqq")])


def run_commands():
    """Run every command in the working folder, and give the JSON that each prints."""
    printed = {}
    for line in COMMANDS:
        if "--load" in line:
            shutil.copy(next(Path("run").rglob(f"semder/{_SAVED}")), ".")
        result = CliRunner().invoke(main, [*line.split(), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        printed[line] = json.loads(result.stdout)
    return printed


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


def write_lines(path, content):
    """Write a JSON object with one entry on each line."""
    entries = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    path.write_text("{\n" + ",\n".join(entries) + "\n}\n", "utf-8")


def pin(folder):
    folder.mkdir()
    with chdir(folder):
        write_inputs()
        printed = run_commands()
    keys = {line: sorted(key_paths(content)) for line, content in printed.items()}
    write_lines(folder / "json-keys.json", keys)
    write_lines(folder / "signatures.json", signatures())
    write_lines(folder / "flags.json", flags())
    write_lines(folder / "labelled.json", next(v for k, v in printed.items() if "--load" in k))
    for path in [folder / "other", *folder.rglob("figures")]:
        shutil.rmtree(path, ignore_errors=True)
    for pattern in ("*.md", "*.tex", "*.html", "trained"):
        for path in list(folder.rglob(pattern)):
            path.unlink()
    (folder / _SAVED).unlink()


if __name__ == "__main__":
    pin(Path(sys.argv[1]).absolute())
