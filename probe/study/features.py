"""States that another tool computed."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from probe.corpora.relation import Corpus
from probe.errors import ProbeError, error_at
from probe.lasso.path import check_matrix


@dataclass(frozen=True, eq=False)
class Features:
    """One row per relation, in the order of `probe corpus export`."""

    name: str
    fingerprint: str
    matrix: np.ndarray

    @classmethod
    def load(cls, path: Path, corpus: Corpus) -> Features:
        try:
            matrix = check_matrix(np.lib.format.open_memmap(path, mode="r"))
        except ProbeError as error:
            raise error_at(path, None, str(error)) from None
        except OSError:
            raise
        except Exception as error:  # NumPy lets several kinds of error out of a damaged header.
            raise error_at(
                path, None, f"not a numeric .npy array ({error}). Write it with numpy.save."
            ) from None
        if len(matrix) != len(corpus):
            raise error_at(
                path,
                None,
                f"{len(matrix):,} rows, and {corpus.name} has {len(corpus):,} relations. "
                "Give one row for each line of `probe corpus export`, in that order.",
            )
        return cls(path.stem, hashlib.sha256(np.ascontiguousarray(matrix).data).hexdigest(), matrix)
