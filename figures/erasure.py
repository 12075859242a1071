"""Does CONTINGENCY survive erasing sentiment, and TEMPORAL erasing the genre?"""

import probe
from figures.layers import MODELS, at_chosen_layers

COLUMNS = ["sense", "concept", "outcome", "auc_within", "loss_within", "loss_within_low"]
COLUMNS += ["loss_within_high", "p_corrected", "auc", "read_before", "read_after"]


def write_sentiment(run, choice, sst, folder):
    """Fit sentiment on SST at the study's layer and pool, and score the study's relations."""
    texts = run.states("implicit", pool=choice.pool)[1].text
    on_sst = probe.open_run(folder, corpus=sst, model=MODELS[choice.model], layer=choice.layer)
    fitted = on_sst.lasso(pool=choice.pool)
    print(fitted[["accuracy", "auc", "auc_low", "auc_high", "n_neurons", "n_test"]].round(3))
    path = folder / choice.model / "sentiment.csv"
    path.parent.mkdir(exist_ok=True)
    on_sst.apply(texts, pool=choice.pool).to_csv(path, index=False)
    return path


def main(corpus, sst, folder):
    if not sst:
        print("Sentiment is left out, since it needs --sst.")
    for run, choice in at_chosen_layers(folder, corpus, ["distilgpt2"]):
        concepts = ["genre", *([write_sentiment(run, choice, sst, folder)] if sst else [])]
        run.evidence(split="implicit", controls="none", erase=concepts, pool=choice.pool)
        erased = run.table("evidence-erasure", test_name="", pool=choice.pool)
        print(erased[COLUMNS].round(3).to_string(), flush=True)
