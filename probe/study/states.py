"""Extracting a split's states, and handing them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from probe import processes
from probe.corpora.relation import Relation
from probe.errors import ProbeError, error_at
from probe.extraction.store import Extracted
from probe.files import replacing, write_bytes
from probe.models.checkpoint import Layer
from probe.models.loading import choose_layers
from probe.options.commands import Options
from probe.spreadsheets import to_csv
from probe.study.features import rows_table
from probe.study.sources import Sources, as_stored
from probe.study.study import Study


@dataclass(frozen=True, eq=False)
class States:
    X: np.ndarray  # (n, n_neurons), in the order of the corpus
    rows: list[int]  # in the corpus
    relations: list[Relation]

    def about(self) -> list[dict[str, object]]:
        return [
            {"row": row, "doc": r.doc, "type": r.type, "senses": r.senses, "text": r.text}
            | r.offsets
            for row, r in zip(self.rows, self.relations, strict=True)
        ]

    def write(self, path: Path) -> Path:
        """Write the matrix, and beside it the table of its rows, whose path is returned."""
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.save(file, self.X)
        about = self.about()
        rows = [
            row | {"senses": ";".join(r.senses)}
            for row, r in zip(about, self.relations, strict=True)
        ]
        table = rows_table(path)
        text = to_csv([rows[0].keys(), *(row.values() for row in rows)])
        write_bytes(table, text.encode(errors="replace"))
        return table


def of_one_split(sources: Sources, options: Options) -> Study:
    """Ask about one split, by default `all`."""
    return Study.of(sources, replace(options, split=options.split or "all"), draws=False)


def extract(study: Study, spans: Sequence[str], layers: Sequence[Layer]) -> Extracted:
    """Compute and store what is missing, for other `layers` than the study's if they are given."""
    cache = study.sources.require_model().at_precision(study.setting.precision)
    excerpts = [
        excerpt
        for span in spans
        for excerpt in study.dataset.excerpts(study.within_spans([span]).rows, span).values()
    ]
    chosen = choose_layers(cache.extractor.checkpoint, layers) if layers else []
    checkpoints = [as_stored(layer.checkpoint, study.folder.run) for layer in chosen]
    done = cache.extract(excerpts, study.setting.pool, layers=checkpoints)
    study.mark_extracted()
    return done


def read_states(study: Study) -> States:
    rows, X = study.rows, study.states()[0]
    study.mark_extracted()
    corpus = study.dataset.corpus
    in_whole = list(map(corpus.row_in_whole, rows))
    return States(np.asarray(X[rows]), in_whole, [corpus[row] for row in rows])


def check_output(path: Path, *, is_one_matrix: bool) -> None:
    if not is_one_matrix or processes.place()[1] > 1:
        raise ProbeError(
            "--output writes one layer and one span, from one process. Extract without it, and "
            "then repeat the command with it: stored states are not computed again."
        )
    if path.suffix.casefold() != ".npy":
        raise error_at(path, None, "the states are written as a NumPy array. End the name in .npy.")
