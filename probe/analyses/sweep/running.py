"""A sweep from beginning to end."""

from __future__ import annotations

import logging
from itertools import islice, product

from tqdm import tqdm

from probe import processes
from probe.analyses.sweep.plan import Plan
from probe.analyses.sweep.record import SweepResult
from probe.analyses.sweep.summary import summarise
from probe.errors import ProbeError
from probe.report.page import write_report
from probe.results.bundle import Results, mark_latest, of_several_models
from probe.study.opening import register

log = logging.getLogger(__name__)


def run_sweep(plan: Plan) -> Results | None:
    """Fit what is missing, and write the tables and the page.

    Evidence that was once asked for is kept. Of several processes, only one gets the results.
    """
    folder, store = plan.request.study.folder, plan.request.store
    if not folder.is_writable:
        raise ProbeError(f"{folder.run} is read-only. Name another --run for the sweep.")
    earlier = (choice for r in Results.stored(store).of(SweepResult) for choice in r.choices)
    with_evidence = plan.request.options.evidence or any(choice.evidence for choice in earlier)
    log.info("%s", plan.cost(with_evidence=with_evidence))
    _fit_own_share(plan)
    if processes.can_meet() and processes.place()[0]:
        return None
    cells = product(plan.systems(), plan.all_tasks)
    if n_missing := sum(not system.is_stored(task, in_any_case=True) for system, task in cells):
        log.info("%d cells are left to other processes. The last one writes the tables.", n_missing)
        return None

    register(folder)
    results = []
    for result, predictions in summarise(plan, with_evidence=with_evidence):
        store.save(result, predictions)
        results.append(result)
    mark_latest(store)
    page, sweeps = folder.path / "sweep.html", list(map(Results.stored, of_several_models(folder)))
    write_report(page, sweeps, None, {}, "", with_text=False)
    log.info("The sweep's page: %s", page)
    return Results(store, results, plan.skipped)


def _fit_own_share(plan: Plan) -> None:
    def extract(*, shares_work: bool) -> None:
        """Read each model once, for every layer, pool and span."""
        for model, layers, pools, excerpts in plan.unread():
            model.cache.extract(excerpts, *pools, layers=layers, shares_work=shares_work)

    rank, n_ranks = processes.place()
    with processes.meeting() as wait_for_others:
        if processes.can_meet():
            wait_for_others()  # so that all agree on what is missing
            extract(shares_work=True)
            wait_for_others()
        extract(shares_work=False)
        n_systems = len(range(rank, len(list(plan.systems())), n_ranks))
        systems = islice(plan.systems(), rank, None, n_ranks)
        for system in tqdm(systems, "Sweeping", n_systems, delay=2, leave=False):
            system.fit_all(plan.all_tasks)
        wait_for_others()
