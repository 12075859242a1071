"""The lasso path against liblinear, adelie and skglm: make bench-lasso SST=train_binary_sent.csv"""

import subprocess
from pathlib import Path

import click
import numpy as np

import probe
from benchmarks.common import WORK, low_rank_features, timed
from probe.heads.lasso import LassoHead
from probe.parallel import run_all
from probe.tasks.protocols import PROTOCOLS
from probe.tasks.sampling import hold_out

CS = 2.0 ** np.arange(-8, 1)
# The positives of the 13 rows of the thesis's Table 5.2.
THESIS_POSITIVES = (15380, 8740, 8263, 8132, 6423, 5589, 5210, 4703, 4247, 3741, 3696, 2497, 921)


def real_features(sst):
    """distilgpt2's last-token states, layers joined, at a standard deviation of 0.5."""
    if not (path := WORK / "sst-features.npz").exists():
        import torch
        from transformers import AutoModel, AutoTokenizer

        corpus, name = probe.load_corpus(sst), "distilbert/distilgpt2"
        model, tokens = AutoModel.from_pretrained(name).eval(), AutoTokenizer.from_pretrained(name)
        ids = tokens([relation.text for relation in corpus])["input_ids"]
        X = np.empty((len(ids), 4096), dtype=np.float32)
        for length in set(map(len, ids)):
            rows = [row for row, item in enumerate(ids) if len(item) == length]
            with torch.no_grad():
                layers = model(torch.tensor([ids[row] for row in rows]), output_hidden_states=True)
            X[rows] = torch.cat([h[:, -1] for h in layers.hidden_states[1:]], dim=1)[:, -4096:]
        WORK.mkdir(parents=True, exist_ok=True)
        np.savez(path, X=0.5 * (X - X.mean(0)) / X.std(0), y=[r.senses == ("1",) for r in corpus])
    with np.load(path) as stored:
        return stored["X"], stored["y"]


def objectives(X, y, Cs, coef, intercept):
    margins = X.astype(np.float64) @ coef.T + intercept
    losses = np.logaddexp(0, np.where(y[:, None], -margins, margins)).mean(axis=0)
    return losses + np.abs(coef).sum(axis=1) / (Cs * len(y))


def race(title, X, y, Cs, peers, peer_python, patience):
    path, seconds = timed(lambda: probe.lasso_path(X, y, Cs))
    ours, counts = (
        objectives(X, y, Cs, path.coef, path.intercept),
        np.count_nonzero(path.coef, axis=1),
    )
    print(f"{title}, {X.shape[0]} x {X.shape[1]}, {counts[0]} to {counts[-1]} non-zero weights")
    print(f"  probe      {seconds:6.1f} s", flush=True)
    problem, answer = WORK / "problem.npz", WORK / "answer.npz"
    np.savez(problem, X=X, y=y, Cs=Cs)
    for peer in peers:
        command = [peer_python, Path(__file__).with_name("lasso_peer.py"), peer, problem, answer]
        try:
            subprocess.run(command, check=True, timeout=patience)
        except subprocess.TimeoutExpired:
            print(f"  {peer:10} stopped after {patience} s, start-up included", flush=True)
            continue
        with np.load(answer) as theirs:
            gaps = ours - objectives(X, y, Cs, theirs["coef"], theirs["intercept"])
            took = float(theirs["seconds"])
        print(
            f"  {peer:10} {took:6.1f} s, {took / seconds:.1f} times ours; "
            f"our objective minus theirs: {gaps.min():.1e} to {gaps.max():.1e}",
            flush=True,
        )
        if gaps.max() > 1e-5:
            raise SystemExit("The peer found a better answer.")


def whole_study(rng):
    X, y = low_rank_features(34_000, rng)
    folds = [hold_out([np.flatnonzero(y)[:n], np.flatnonzero(~y)], rng) for n in THESIS_POSITIVES]
    head = LassoHead(X, PROTOCOLS["thesis"])
    _, seconds = timed(lambda: run_all(head.fit, folds, None, "Probing", 2 * X.nbytes))
    print(f"13 rows at the sizes of Table 5.1, low-rank features: {seconds:.0f} s")


@click.command()
@click.option("--sst", required=True, help="The training file of the binary SST.")
@click.option("--peer-python", required=True, help="A Python with adelie, skglm and scikit-learn.")
@click.option("--patience", default=100, help="Seconds that a peer may take.")
def main(sst, peer_python, patience):
    X, y = real_features(sst)
    probe.lasso_path(X[:200, :20], y[:200], [1.0])  # Compilation is not timed.
    race("SST", X, y, CS, ("liblinear", "adelie", "skglm"), peer_python, patience)
    rng = np.random.default_rng(0)
    race(
        "Low rank",
        *low_rank_features(7000, rng),
        CS / 4,  # which ends past 2,500 non-zero weights
        ("liblinear", "adelie"),
        peer_python,
        patience,
    )
    whole_study(rng)


if __name__ == "__main__":
    main()
