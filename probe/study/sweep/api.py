"""`sweep`, from Python."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import fields
from os import PathLike
from typing import Any

import pandas as pd

from probe.errors import check_choice
from probe.models.loading import ModelSource
from probe.report.sweep.tables import cell_rows
from probe.results.sweep import SweepResult
from probe.study.request import Options
from probe.study.run import study_without_model, with_notices
from probe.study.study import Computing
from probe.study.sweep.plan import Axes, make_plan
from probe.study.sweep.running import run_sweep

_Path = str | PathLike[str]
_Names = str | Sequence[str]


def sweep(
    folder: _Path = "probe-run",
    *,
    corpus: _Path | Sequence[_Path] | pd.DataFrame | None = None,
    models: ModelSource | Sequence[ModelSource] = (),
    layers: int | str | Sequence[int | str] = (),
    states: _Names = (),
    pools: _Names = (),
    spans: _Names = (),
    seeds: int | Sequence[int] = 0,
    senses: _Names = (),
    split: str | None = None,
    inter_sentential: bool = False,
    evidence: bool = False,
    refit: bool = False,
    **opening: Any,
) -> pd.DataFrame:
    """Cross models and read-outs under the crossfit protocol, and return one row for each cell.

    `open_run(folder).table("sweep-best")` has each model's score at the layers that the training
    folds chose, and `"sweep-comparisons"` the paired tests. `docs/sweep.md` has the method.

    Args:
        folder: The run folder.
        corpus: As for `open_run`.
        models: Each as for `load_model`. By default, the folder's.
        layers: Numbers, `"mlp3"` and the like, `"all"` or `"all-mlp"`. By default, the last.
        states: By default, each model's own.
        pools: Likewise.
        spans: `"text"`, `"arg1"`, `"connective"` or `"arg2"`.
        seeds: Each divides the documents into folds anew.
        senses: By default, every top-level one.
        split: By default, every one.
        inter_sentential: Drop implicit relations inside a sentence.
        evidence: Also run every control at each model's chosen place.
        refit: Fit stored cells again.
        **opening: `columns`, `format`, `detokenise`, `encoding`, `device`, `precision`,
            `batch_size` and `jobs`, as for `open_run`.
    """
    of_computing = [field.name for field in fields(Computing)]
    known = ["columns", "format", "detokenise", "encoding", *of_computing]
    for name in opening:
        check_choice("option", name, [*known, *(field.name for field in fields(Axes)), "senses"])
    computing = Computing(**{name: opening.pop(name) for name in of_computing if name in opening})
    study = study_without_model(folder, corpus, computing, **opening)
    axes = Axes(*map(_several, (models, layers, states, pools, spans, seeds)))
    options = Options(senses, split, inter_sentential=inter_sentential, refit=refit)
    results = run_sweep(make_plan(study, axes, options), with_evidence=evidence)
    return pd.DataFrame(cell_rows(with_notices(results).of(SweepResult)) if results else [])


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
