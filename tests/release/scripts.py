"""Programs as a user of each release would have written them."""

from pathlib import Path

import probe

_NAMED = "--corpus toy.csv --model tiny.safetensors"
_TASK = "--sense temporal --split explicit"
_SMALL = "--memory vectors.txt --embeddings vectors.txt --attention-size 4"
COMMANDS = {
    "0.1.0": [
        f"extract {_NAMED} --run run",
        "lasso --run run",
        f"lasso {_TASK} --protocol strict --pool mean --seed 1 --run run",
        "evidence --sense temporal --sense expansion --sense rare --control all --run run",
        f"generate The {_TASK} --length 9 --contexts 10 --directions 19 --connective so --run run",
        f"semder {_TASK} {_SMALL} --run run",
        f"compare {_TASK} {_SMALL} --run run",
        "semder --load temporal_explicit.safetensors --pairs pairs.csv --memory vectors.txt",
        f"trace river {_TASK} --run run",
        "trace --neuron 3 --top 1 --run run",
        "corpus stats --run run",
        "model info --run run",
        "plot --run run",
        "report --run run",
        f"run --sense temporal {_NAMED} --run other",
        "model train vectors.txt -o trained --neurons 4 --steps 2 --batch-size 2 --window 8",
    ],
    "0.2.0": [
        f"extract {_NAMED} --split explicit -o other/X.npy --run run",
        "run --split explicit --n-seeds 2 --run run",
        f"lasso {_TASK} --test-corpus other.csv --run run",
        f"lasso {_TASK} --protocol author --no-balance --inter-sentential --span arg2 --run run",
        f"evidence {_TASK} --protocol crossfit --control all --by genre --positive-control "
        "--run run",
        f"explain --neuron 3 {_TASK} --protocol crossfit --relations 20 --run run",
        f"sweep {_TASK} --pool final --pool mean --seed 0 --seed 1 --evidence --run run",
        f"sweep {_TASK} --dry-run --run run",
        f"compare {_TASK} --protocol strict --system svm --run run",
        "classify --split explicit --system lasso --system cnn --embeddings vectors.txt "
        "--by genre --run run",
        "classify --load level-1_explicit_cnn.safetensors --pairs pairs.csv",
        "status --run run",
        "report --run run",
        f"run --evidence {_TASK} {_NAMED} --run other",
    ],
}

_ONE = "temporal", "explicit"
_QUICK = {"length": 2, "contexts": 10, "directions": 19, "connectives": "so"}
_VECTORS = {"memory": "vectors.txt", "embeddings": "vectors.txt", "attention_size": 4}
CALLS = {
    "states": lambda run, **more: run.states("explicit", **more)[1],
    "lasso": lambda run, **more: run.lasso(*_ONE, **more),
    "replicate": lambda run, **more: run.replicate(*_ONE, n_seeds=2, **more),
    "evidence": lambda run, **more: run.evidence(*_ONE, "none", **more),
    "semder": lambda run, **more: run.semder(*_ONE, **_VECTORS | more),
    "compare": lambda run, **more: run.compare(*_ONE, **_VECTORS | more),
    "classify": lambda run, **more: run.classify(
        1, ["lasso", "semder", "svm"], "explicit", **_VECTORS | more
    ),
    "trace": lambda run, **more: run.trace("river", *_ONE, **more),
    "extremes": lambda run, **more: run.extremes(*_ONE, n=1, **more),
    "explain": lambda run, **more: run.explain(3, *_ONE, relations=20, ablation=False, **more),
    "generate": lambda run, **more: run.generate("The", *_ONE, **_QUICK | more),
    "sweep": lambda _, **more: probe.sweep(
        "swept", corpus="toy.csv", models="tiny.safetensors", senses="temporal", **more
    ),
}
FRAMES = {name: call for name, call in CALLS.items() if name != "trace"} | {
    "predictions": lambda run: run.predictions(*_ONE, protocol="crossfit"),
    "status": lambda run: run.status(),
    "label_pairs": lambda _: probe.label_pairs(min(Path("run").rglob("*_cnn.*")), "pairs.csv"),
}
# A value for every keyword that some call takes.
KEYWORDS = {
    "protocol": "strict",
    "state": "cell",
    "pool": "mean",
    "span": "arg2",
    "seed": 1,
    "parts": "random",
    "balance": False,
    "inter_sentential": True,
    "precision": "fp32",
    "test_corpus": "other.csv",
    "jobs": 1,
    "refit": True,
    "memory": "vectors.txt",
    "embeddings": "vectors.txt",
    "attention_size": 4,
    "lexicon": None,
    "clusters": None,
    "parses": (),
    "clamps": {3: 1.0},
    "strength": 1.0,
    "samples": 1,
    "length": 3,
    "temperature": 0.5,
    "connectives": ["so"],
    "contexts": 12,
    "directions": 20,
    "columns": {"doc": "doc"},
    "format": "table",
    "detokenise": False,
    "encoding": "utf-8",
    "device": "cpu",
    "batch_size": 64,
}
