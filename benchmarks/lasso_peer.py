"""One peer's path, in a process of its own: python lasso_peer.py NAME PROBLEM.npz ANSWER.npz

This runs in the peers' environment, since adelie needs an older NumPy. It does not import probe.
"""

import os
import sys
import time

import numpy as np


def liblinear(X, y, Cs):
    from sklearn.linear_model import LogisticRegression

    # liblinear penalises the intercept. Scaling it up makes that negligible.
    fits = [
        LogisticRegression(
            C=C, l1_ratio=1, solver="liblinear", intercept_scaling=100, random_state=0
        ).fit(X, y)
        for C in Cs
    ]
    return [fit.coef_[0] for fit in fits], [fit.intercept_[0] for fit in fits]


def adelie(X, y, Cs):
    import adelie as ad

    state = ad.grpnet(
        np.asfortranarray(X),
        ad.glm.binomial(y.astype(X.dtype)),
        lmda_path=(1 / (Cs * len(y))).astype(X.dtype),
        early_exit=False,
        progress_bar=False,
        n_threads=os.cpu_count(),
    )
    return state.betas.toarray(), state.intercepts


def skglm(X, y, Cs):
    from skglm import SparseLogisticRegression

    model, coefs, intercepts = SparseLogisticRegression(warm_start=True), [], []
    for C in Cs:
        model.set_params(alpha=1 / (C * len(y))).fit(np.asfortranarray(X), y)
        coefs.append(model.coef_.ravel().copy())
        intercepts.append(float(np.ravel(model.intercept_)[0]))
    return coefs, intercepts


if __name__ == "__main__":
    solve = {"liblinear": liblinear, "adelie": adelie, "skglm": skglm}[sys.argv[1]]
    with np.load(sys.argv[2]) as problem:
        X, y, Cs = problem["X"], problem["y"], problem["Cs"]
    solve(X[:200, :20].copy(), y[:200], Cs[-1:])  # Imports and compilation are not timed.
    start = time.perf_counter()
    coef, intercept = solve(X, y, Cs)
    np.savez(sys.argv[3], coef=coef, intercept=intercept, seconds=time.perf_counter() - start)
