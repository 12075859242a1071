"""Do character models hold the ends of discourse units, and the use of a word as a connective?"""

import pandas as pd

import probe
from probe.report import style
from probe.report.traces import draw_heat_maps

MODELS = {"bundled": "bundled", "canine-c": "hf:google/canine-c"}
SENTENCE = "When the river rose we took the ferry, which was slow, and got home as night fell."
LEAST_USES = 10  # of a word in each of its two ways, for it to count as ambiguous


def words_of(folder, label):
    corpus = probe.load_corpus(sorted(folder.glob("*.conllu")), columns={"sense": label})
    rows = ((r.doc, r.text, *r.target, r.senses[0]) for r in corpus)
    return pd.DataFrame(rows, columns=["doc", "text", "start", "end", "label"])


def unit_ends(gum):
    """Take every word but a sentence's last, which always ends a unit."""
    table = words_of(gum / "eng.erst.gum", "next:Seg")
    return table.assign(label=table.label.map({"B-seg": "unit end", "O": "inside"}))


def connectives(gum):
    """Take the words that are sometimes a whole connective, or begin one, and sometimes none."""
    table = words_of(gum / "eng.pdtb.gum", "Conn").query("label != 'I-conn'")
    forms = pd.Series([r.text[r.start : r.end].casefold() for r in table.itertuples()], table.index)
    uses = pd.crosstab(forms, table.label).min(axis=1)
    print("Ambiguous words:", ", ".join(uses.index[uses >= LEAST_USES]))
    table = table[forms.map(uses) >= LEAST_USES].reset_index(drop=True)
    return table.assign(label=table.label.map({"B-conn": "connective", "O": "other use"}))


def main(gum, folder, output):
    tasks, heat_maps = {"unit end": unit_ends(gum), "connective": connectives(gum)}, []
    for name, model in MODELS.items():
        for sense, table in tasks.items():
            run = probe.open_run(folder, corpus=table, model=model)
            print(f"\n{name}, {sense}: {table.label.value_counts().to_dict()}")
            print(*run.evidence(sense, controls="all").reason, sep="\n")
            for kind in ("evidence-presence", "evidence-controls", "answer"):
                print(run.table(kind).round(3).to_string(), flush=True)
            neuron = int(run.table("answer").best_neuron[0])
            trace = probe.load_model(model).trace(SENTENCE, neuron, pool="final")
            heat_maps.append((f"{name}, {sense}: neuron {neuron}", trace))
    draw_heat_maps(heat_maps).savefig(output / "words.png", dpi=style.DPI)
