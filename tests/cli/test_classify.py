"""`probe classify`, and the thesis's models in `probe compare`."""

import json
import re
import shlex
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import probe
from probe.heads.svm import SVM
from tests.helpers import TINY, random_texts, write_csv, write_toy_corpus

SIX = ["lasso", "cnn", "scnn", "semder", "seq2seq", "svm"]
pytestmark = pytest.mark.usefixtures("short_training")


def table(senses, n=400, seed=0, kind="Implicit"):
    """Arg2 ends in a word that gives the first sense away."""
    texts = random_texts(2 * n, seed, n_words=3)
    return pd.DataFrame(
        {"doc": f"d{seed}-{row // 8}", "type": kind, "sense": senses[row % len(senses)]}
        | {
            "arg1": f"{texts[row]} {seed}{row}",
            "arg2": f"{texts[n + row]} {'qxzjk'[row % len(senses)] * 3}",
        }
        for row in range(n)
    )


def test_all_six_systems_learn_a_cue_and_the_saved_ones_label_new_pairs(cli):
    flags = "--corpus", write_toy_corpus(n=800), "--model", TINY, "--split", "explicit"
    output = json.loads(cli("classify", *flags, "--json").stdout)
    rows = {row["system"]: row for row in output["results"]}
    assert list(rows) == SIX
    assert all(row["macro_f1"] > 0.9 and row["lead_low"] > 0.5 for row in rows.values())
    assert (output["majority"]["accuracy"], output["majority"]["macro_f1"]) == (0.25, 0.1)
    assert [name for name, row in rows.items() if row["saved"]] == ["cnn", "seq2seq"]

    write_csv("new.csv", [("arg1", "arg2"), ("the ferry.", "ran jjj"), ("the river.", "rose qqq")])
    for name, more in ("cnn", ()), ("seq2seq", ("-o", "attention.png")):
        said = cli("classify", "--load", rows[name]["saved"], "--pairs", "new.csv", *more).stdout
        assert re.findall("(?m)^[A-Z]{8,}", said) == ["TEMPORAL", "COMPARISON"]
    assert Path("attention.png").stat().st_size

    page = Path(cli("report").stdout.strip()).read_text("utf-8")
    assert "Macro-F1 over 4 classes" in page
    command = shlex.split(unescape(re.search(r"(?s)<pre>(.*)</pre>", page)[1]))
    assert "1 of 1 lasso results are stored" in cli(*command[1:]).stderr


def test_without_a_cue_no_system_is_told_from_chance():
    run = probe.open_run(corpus=write_toy_corpus(n=800), model=TINY)
    found = run.classify(1, ["lasso", "svm", "cnn"], "implicit")
    assert (found.accuracy_low < 0.25).all()


def test_the_figures_follow_from_the_predictions_and_any_gold_sense_is_right():
    senses = ["Temporal.Synchrony", "Expansion.List", "Expansion.Restatement.Specification"]
    frame = table(senses)
    frame.loc[::7, "sense"] = "Temporal.Synchrony;Expansion.List"
    frame.loc[:3, "sense"] = ["Comparison.Contrast", "Expansion", "Expansion", "Expansion"]
    run = probe.open_run(corpus=frame, model=TINY)
    (row,) = run.classify(2, "svm").itertuples()
    listed = run.table("classify-predictions")
    gold = listed.gold.str.split(";")
    charged = [c if c in own else own[0] for c, own in zip(listed.chosen, gold, strict=True)]
    assert (row.n_classes, row.n_no_class) == (3, 4)
    assert row.accuracy == pytest.approx(listed.right.mean())
    assert 1 > row.accuracy > (listed.chosen == gold.str[0]).mean()
    assert row.macro_f1 == pytest.approx(f1_score(charged, listed.chosen, average="macro"))
    assert listed.doc.tolist() == frame.doc[listed.row].tolist()


def test_conll_counts_entrel_and_altlex_and_keeps_a_class_that_train_lacks():
    frame = pd.concat(
        [
            table(["Expansion.Conjunction", "Temporal.Synchrony", "Comparison"], 240),
            table(["EntRel"], 40, 1, "EntRel"),
            table(["Expansion.Conjunction"], 40, 2, "AltLex"),
            table(["Expansion.Conjunction"], 40, 3, "Explicit"),
        ],
        ignore_index=True,
    )
    frame["part"] = np.resize(["train", "train", "dev", "test"], len(frame))
    frame.loc[3, "sense"] = "Expansion.Exception"
    run = probe.open_run(corpus=frame, model=TINY)
    (row,) = run.classify("conll", ["svm"]).itertuples()
    assert (row.n_train + row.n_val + row.n_test, row.n_no_class, row.n_classes) == (240, 80, 15)
    assert row.n_averaged == 4
    assert row.conll_f1 == row.accuracy < 1
    (missed,) = run.table("classify-classes").query("label == 'Expansion.Exception'").itertuples()
    assert (missed.n_gold, missed.f1) == (1, 0)
    assert missed.f1_high > 0.5
    assert "share a document with train" in run.report().read_text("utf-8")


def test_test_rows_have_no_say_in_the_classes_and_every_row_is_accounted_for():
    frame = table(["a", "b", "c"]).assign(
        part=np.repeat(["train", "dev", "test", ""], [250, 50, 90, 10])
    )
    frame.loc[[*range(8), *range(300, 305)], "sense"] = "rare"
    frame.loc[10:13, ["arg1", "arg2"]] = frame.loc[310:313, ["arg1", "arg2"]].to_numpy()
    (row,) = probe.open_run(corpus=frame, model=TINY).classify(1, "svm").itertuples()
    assert (row.n_classes, row.n_train, row.n_val, row.n_test) == (3, 238, 50, 85)
    assert (row.n_no_class, row.n_no_class_in_test, row.n_no_part, row.n_repeated) == (13, 5, 10, 4)


@pytest.mark.usefixtures("blank_figures")
def test_two_labels_of_a_users_own_and_a_table_without_arguments(cli):
    frame = table(["=spam", "ham"])
    found = probe.open_run(corpus=frame, model=TINY).classify(
        systems=["lasso", "scnn", "svm", "cnn"]
    )
    assert (found.accuracy > 0.9).all()
    assert probe.label_pairs(found.saved[1], [("a", "qqq"), ("a", "xxx")]).sense.tolist() == [
        "=spam",
        "ham",
    ]
    frame.assign(text=frame.arg1 + frame.arg2)[["text", "sense"]].to_csv("plain.csv", index=False)
    assert "Only the lasso" in cli("classify", "--corpus", "plain.csv").stderr
    assert "needs two labels" in cli("classify", "--level", 2, fails=True).stderr


def test_a_test_corpus_has_no_say_in_the_fit():
    senses = ["Temporal", "Expansion", "Comparison"]
    run = probe.open_run(corpus=table(senses), model=TINY)
    others = table(senses, 60, 1), table(senses[::-1], 90, 2)
    same, swapped = (run.classify(1, "lasso", test_corpus=other).iloc[0] for other in others)
    assert (same.n_test, swapped.n_test) == (60, 90)
    assert same.validation == swapped.validation == run.classify(1, "lasso").validation.item()
    assert same.accuracy > 0.9 > 0.4 > swapped.accuracy
    assert run.table("classify-predictions", test_corpus=others[0]).row.tolist() == list(range(60))


@pytest.mark.usefixtures("blank_figures")
def test_systems_are_stored_one_by_one_and_need_no_language_model(cli, monkeypatch):
    cli("classify", "--corpus", write_toy_corpus(), "--system", "svm")
    monkeypatch.setattr(SVM, "fit", lambda *_: pytest.fail("It was trained again."))
    assert "SVM results are stored" in cli("classify", "--system", "SVM", "--system", "cnn").stderr
    assert "no model on toy" in cli("status").stdout
    with pytest.raises(pytest.fail.Exception):
        cli("classify", "--system", "svm", "--refit")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("classify --system cnm", "Did you mean cnn"),
        ("classify --system cnn --memory v.txt", "--memory is for semder"),
        ("classify --system svm --pool mean", "--pool has no effect without the lasso"),
        ("classify -o a.png", "--output needs them"),
        ("classify --load toy.csv --pairs toy.csv", "--corpus has no effect"),
        ("compare --system lasso", "always included"),
        ("lasso --protocol multi-class", "Unknown protocol"),
    ],
)
def test_an_option_takes_effect_or_is_an_error(cli, flags, message):
    assert message in cli(*flags.split(), "--corpus", write_toy_corpus(), fails=True).stderr


@pytest.mark.usefixtures("blank_figures")
def test_compare_takes_the_thesiss_models_and_keeps_them_apart_from_the_default(cli):
    task = "--corpus", write_toy_corpus(n=800), "--model", TINY, "--split", "explicit"
    systems = "--system", "seq2seq", "--system", "cnn", "--protocol", "thesis"
    output = json.loads(cli("compare", *task, "--sense", "temporal", *systems, "--json").stdout)
    assert {r["system"]: r["f1"] > 0.9 for r in output["results"]} == dict.fromkeys(
        ["probe", "CNN", "seq2seq"], True
    )
    assert output["setting"]["variant"] == "cnn seq2seq"
    assert "Extracted splits: explicit." in cli("status").stdout
    for path in output["tasks"][0]["models"].values():
        found = probe.label_pairs(path, [("the ferry.", "ran jjj"), ("the ferry.", "ran qqq")])
        assert (found.sense[0], found.has_sense.tolist()) == ("TEMPORAL", [True, False])


@pytest.mark.parametrize("knows_more", [True, False])
def test_the_probe_complements_a_head_only_if_it_knows_something_else(knows_more):
    rng, frame = np.random.default_rng(0), table(["Temporal", "Expansion"], 1000)
    y, is_cued = frame.sense == "Temporal", rng.random(1000) < 0.4
    frame.loc[~is_cued, "arg2"] = "nothing"
    known = ~is_cued if knows_more else is_cued
    np.save("X.npy", rng.standard_normal((1000, 4)) + np.outer(known * (2 * y - 1), [2, 0, 0, 0]))
    run = probe.open_run(corpus=frame, features="X.npy")
    found = run.compare("temporal", systems="svm", protocol="crossfit")
    (row,) = run.table("compare-complement").itertuples()
    assert found.auc_low.min() > 0.6
    assert (row.gain_low > 0, row.p_corrected < 0.05) == (knows_more, knows_more)
    assert ("The probe adds to SVM" in run._repr_html_()) == knows_more


def test_errors_by_genre_agree_with_the_predictions_and_need_no_training(cli, monkeypatch):
    corpus = table(["a", "b", "c"], n=900)
    corpus["genre"] = np.where(corpus.index // 8 % 2, "plain", "no cue")
    corpus.loc[corpus.genre == "no cue", "arg2"] = "nothing"
    run = probe.open_run(corpus=corpus, model=TINY)
    run.classify(1, "svm")
    monkeypatch.setattr(SVM, "fit", None)
    run.classify(1, "svm", by="Genre")

    errors, chosen = (
        run.table("classify-errors").set_index("value"),
        run.table("classify-predictions"),
    )
    wrong = chosen[~chosen.right].assign(genre=corpus.genre[chosen.row[~chosen.right]].values)
    assert errors.n_wrong.to_dict() == {"no cue": len(wrong), "plain": 0}
    assert errors.error_rate_high["plain"] < 0.2 < errors.error_rate_low["no cue"]
    most = wrong.groupby(["gold", "chosen"]).size().max()
    assert errors.commonest_error["no cue"].endswith(f"({most})")
    assert "--by genre" in Path(cli("report").stdout.strip()).read_text("utf-8")
    assert "genre" in cli("classify", "--system", "svm", "--by", "genus", fails=True).stderr


def test_stored_errors_follow_their_column_and_outlive_other_requests():
    corpus = table(["a", "b"]).assign(genre="old", who="me")
    corpus.to_csv("t.csv", index=False)
    probe.open_run(corpus="t.csv", model=TINY).classify(1, "svm", by="genre")
    corpus.assign(genre="new").to_csv("t.csv", index=False)
    run = probe.open_run()
    run.classify(1, "svm", by="who", refit=True)
    assert list(run.table("classify-errors").value) == ["new", "me"]
