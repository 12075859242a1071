"""The thesis's study under several seeds."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from probe.errors import ProbeError
from probe.heads.lasso import LassoHead
from probe.report.exports import write_tables
from probe.results.bundle import Results
from probe.results.probes import Outcome
from probe.results.record import Skipped, TaskName
from probe.results.replication import Replication
from probe.study.probing import describe_probe
from probe.study.request import Request
from probe.tasks.protocols.author import Author

log = logging.getLogger(__name__)

N_SEEDS = 19  # One more draw falls within the range of so many, nine times in ten.
_MOST_SEEDS = 1000


def with_other_seeds(request: Request, probes: Results, n_seeds: int | None) -> Results:
    """Add the range over seeds if it is asked for, or if the thesis is being replicated."""
    if n_seeds is None:
        is_whole_pdtb_2 = request.study.folder.corpus.edition == "PDTB 2"
        n_seeds = N_SEEDS if is_whole_pdtb_2 and isinstance(request.setting.rules, Author) else 1
    if n_seeds == 1:
        return probes
    repeated = run_replication(request, n_seeds)
    skipped = list({(s.sense, s.split): s for s in (*repeated.skipped, *probes.skipped)}.values())
    return Results.found(request.shelf, [*probes.records, *repeated.records], skipped)


def run_replication(request: Request, n_seeds: int = N_SEEDS) -> Results:
    """Fit each task's probe under `n_seeds` seeds, as `run_probes` would under each of them."""
    if not isinstance(n_seeds, int | np.integer) or not 2 <= n_seeds <= _MOST_SEEDS:
        raise ProbeError(f"n_seeds is {n_seeds!r}. Give a whole number from 2 to {_MOST_SEEDS}.")
    study, first = request.study, request.setting
    settings = [replace(first, seed=first.seed + n) for n in range(n_seeds)]
    skipped: dict[TaskName, Skipped] = {}
    for setting in settings:
        drawn, lost = study.draw_all([n for n in request.tasks if n not in skipped], setting)
        skipped |= {TaskName(skip.sense, skip.split): skip for skip in lost}
    if not drawn:
        advice = "No task can be drawn under every seed. Give more examples."
        raise ProbeError("\n".join([*map(str, skipped.values()), advice]))
    stored = request.finished(Replication, drawn)
    outcomes = {name: stored[name].outcomes if name in stored else [] for name in drawn}
    if missing := {name: drawn[name] for name in drawn if len(outcomes[name]) < n_seeds}:
        log.info("Fitting %d probes under %d seeds each.", len(missing), n_seeds)
        X, precision = study.states(request.splits, first)
        head = LassoHead(X, first.rules)

        def repeat(name: TaskName) -> None:
            for setting in settings[len(outcomes[name]) :]:
                task = study.draw(name, setting)
                probe = describe_probe(name, task, head.fit_folds(task), setting, precision)
                outcomes[name].append(Outcome(*name, probe.accuracy, probe.n_active, probe.n_train))
                request.shelf.save(Replication.of(outcomes[name]))

        request.for_each(repeat, missing, "Repeating", 2 * X.nbytes)
    write_tables(request.shelf)
    found = [Replication.of(own[:n_seeds]) for own in outcomes.values()]
    return Results.found(request.shelf, found, list(skipped.values()))
