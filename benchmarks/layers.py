"""One layer of a Hugging Face model against all of them: python -m benchmarks.layers"""

import csv
import tempfile
from pathlib import Path

import click

import probe
from benchmarks.common import corpus_option, in_new_process

MODELS = ("distilbert/distilgpt2", "google/canine-c", "HuggingFaceTB/SmolLM2-135M-Instruct")


@click.command()
@corpus_option
@click.option("--relations", default=500)
@click.option("--model", "models", multiple=True, default=MODELS)
def main(corpus, relations, models):
    """Time whole commands, from the start of Python to the last state on disk."""
    implicit = [r for r in probe.load_corpus(corpus) if r.type == "Implicit"][:relations]
    with tempfile.TemporaryDirectory() as scratch:
        with (table := Path(scratch, "sample.csv")).open("w", newline="", encoding="utf-8") as file:
            rows = ((r.arg1, r.arg2, r.senses[0]) for r in implicit)
            csv.writer(file).writerows([("arg1", "arg2", "sense"), *rows])
        for model in models:
            probe.load_model(f"hf:{model}")  # Its download is not timed.
            flags = ["--corpus", table, "--model", f"hf:{model}", "--pool", "mean"]
            extract = ["-m", "probe", "extract", *flags, "--run"]
            one = in_new_process(*extract, Path(scratch, "one"))[1]
            every = in_new_process(*extract, Path(scratch, "every"), "--layer", "all")[1]
            print(f"{model}: the last {one:.0f} s, every layer {every:.0f} s, {every / one:.2f}")


if __name__ == "__main__":
    main()
