"""Extracting a split's states, and handing them out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from probe.corpora.relation import Relation
from probe.errors import error_at
from probe.extraction.cache import Extracted
from probe.files import replacing, write_bytes
from probe.spreadsheets import to_csv
from probe.study.request import Options, Request
from probe.study.study import Study


@dataclass(frozen=True, eq=False)
class States:
    X: np.ndarray  # (n, n_neurons), in the order of the corpus
    rows: list[int]  # in the corpus
    relations: list[Relation]

    def about(self) -> list[dict[str, object]]:
        return [
            {"row": row, "doc": r.doc, "type": r.type, "senses": r.senses, "text": r.text}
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
        table = path.with_suffix(".rows.csv")
        text = to_csv([rows[0].keys(), *(row.values() for row in rows)])
        write_bytes(table, text.encode(errors="replace"))
        return table


def split_request(study: Study, options: Options) -> Request:
    """Ask about one split, by default `all`."""
    return Request.of(study, replace(options, split=options.split or "all"))


def extract(request: Request) -> Extracted:
    """Compute and store what is missing."""
    study, setting, (split,) = request.study, request.setting, request.splits
    texts = (study.corpus[row].text for row in study.rows(split, setting))
    done = study.require_model().at_precision(setting.precision).extract(texts, setting.pool)
    study.folder.mark_extracted(split)
    return done


def read_states(request: Request) -> States:
    study, (split,) = request.study, request.splits
    rows = study.rows(split, request.setting).tolist()
    X = study.states([split], request.setting)[0]
    return States(np.asarray(X[rows]), rows, [study.corpus[row] for row in rows])


def check_matrix_path(path: Path) -> None:
    if path.suffix.casefold() != ".npy":
        raise error_at(path, None, "the states are written as a NumPy array. End the name in .npy.")
