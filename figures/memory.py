"""Does a pretrained memory help SeMDER? BERT's embeddings, against the same dealt out at random."""

import numpy as np
import pandas as pd
import transformers

import probe

SOURCE, N_SEEDS = "google-bert/bert-base-uncased", 5


def write_memories(folder):
    """Write the whole words' embeddings in word2vec's binary format, as they are and shuffled."""
    vocabulary = transformers.AutoTokenizer.from_pretrained(SOURCE).get_vocab()
    table = transformers.AutoModel.from_pretrained(SOURCE).get_input_embeddings().weight.detach()
    is_piece = {word: len(word) > 1 and word.startswith(("##", "[")) for word in vocabulary}
    words = sorted((word for word in vocabulary if not is_piece[word]), key=vocabulary.get)
    vectors = table.numpy()[[vocabulary[word] for word in words]]
    memories = {"bert": vectors, "shuffled": np.random.default_rng(0).permutation(vectors)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in memories.items():
        entries = (f"{w} ".encode() + row.tobytes() for w, row in zip(words, rows, strict=True))
        (folder / f"{name}.bin").write_bytes(b"%d %d\n" % rows.shape + b"\n".join(entries))
    return {name: folder / f"{name}.bin" for name in memories}


def main(corpus, folder):
    run, tables = probe.open_run(folder, corpus=corpus, model="bundled"), []
    for name, path in write_memories(folder / "memories").items():
        for seed in range(N_SEEDS):
            table = run.semder(memory=path, seed=seed).assign(seed=seed)
            table["system"] = table.system.replace("SeMDER", f"SeMDER, {name}")
            tables.append(table)
    every = pd.concat(tables).drop_duplicates(["sense", "system", "seed"])
    for measure in ("f1", "auc"):
        by_seed = every.pivot_table(measure, ["sense", "seed"], "system")
        for other in ("SCNN", "SeMDER, shuffled"):
            by_seed[f"lead over {other}"] = by_seed["SeMDER, bert"] - by_seed[other]
        print(measure, by_seed.groupby("sense").agg(["mean", "std"]).T.round(3), sep="\n")
    print("F1 of always yes", every.groupby("sense").f1_all_positive.first().round(3), sep="\n")
