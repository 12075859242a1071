"""The studies of docs/results.md: make figures [ARGS="--sst PATH --gum PATH --only NAME"]

Reading the models takes most of the time. An interrupted run goes on.
"""

from pathlib import Path

import click

from figures import erasure, layers, memory, words

STUDIES = "layers", "erasure", "memory", "words"


@click.command()
@click.option("--corpus", default="gdtb", help="The name, or the path of a copy.")
@click.option("--test-corpus", help="The path of English TED-MDB, to test the probes on.")
@click.option("--sst", type=Path, help="train_binary_sent.csv, from OpenAI's repository.")
@click.option("--gum", type=Path, help="The folder of DISRPT 2025's data, with eng.erst.gum in it.")
@click.option("--only", multiple=True, type=click.Choice(STUDIES), default=STUDIES)
@click.option("--run", "folder", default="build/figures", type=Path, help="The run folder.")
@click.option("--output", default=Path(__file__).parent, type=Path)
def main(corpus, test_corpus, sst, gum, only, folder, output):
    if "layers" in only:
        layers.main(corpus, test_corpus, folder, output)
    if "erasure" in only:  # at the layers that the first study chose
        erasure.main(corpus, sst, folder)
    if "memory" in only:
        memory.main(corpus, folder)
    if "words" in only and gum:
        words.main(gum, folder, output)
    elif "words" in only:
        print("The study of words is left out, since it needs --gum.")


main()
