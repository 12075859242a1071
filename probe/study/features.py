"""States that another tool computed."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from probe.corpora.grids import KeyedRow, Record, candidate_headers, column_key, read_records
from probe.corpora.matching import UNMATCHED, match_rows
from probe.corpora.relation import Corpus
from probe.errors import ProbeError, error_at
from probe.lasso.path import check_matrix
from probe.models.checkpoint import Layer
from probe.models.formats import pickles
from probe.study.feature_axes import one_layer

log = logging.getLogger(__name__)

_MOST_FILES_NAMED = 6
_SAME_STATE = 1e-2  # relative; two readings of one text in half precision differ by less


@dataclass(frozen=True, eq=False)
class Features:
    """One row per relation, in the order of the corpus."""

    name: str
    fingerprint: str
    matrix: np.ndarray

    @classmethod
    def load(cls, path: Path, corpus: Corpus, layer: Layer | None = None) -> Features:
        content, name = _read_content(path), path.stem
        array = _only_array(path, content)
        if array.dtype in (np.uint16, np.int16, np.dtype("V2")) and _looks_like_bits(array):
            fault = "these look like the bits of 16-bit floats, such as bfloat16"
            raise error_at(path, None, f"{fault}. Save them as float32: tensor.float().numpy().")
        table, records = rows_table(path), []
        if table.is_file():
            records = _read_rows_table(table)
        if array.ndim > 2:
            sizes = {len(records)} if records else {len(corpus), corpus.ledger.n_rows}
            array, layer = one_layer(path, array, layer, sizes)
            name += f" layer {layer}"
        elif layer is not None:
            raise error_at(
                path, None, "--layer has no effect on one matrix of --features. Drop it."
            )
        if not records:
            table, records = path, _names_of_rows(content, len(array), corpus)
        array = (
            _by_content(array, table, records, corpus)
            if records
            else _by_order(path, array, corpus)
        )
        try:
            matrix = check_matrix(array)
        except ProbeError as error:
            raise error_at(path, None, str(error)) from None
        return cls(name, hashlib.sha256(matrix.data).hexdigest(), matrix)


def rows_table(path: Path) -> Path:
    """Name the table that says what each row of a file of states is."""
    return path.with_suffix(".rows.csv")


def _read_rows_table(table: Path) -> list[KeyedRow]:
    # A title above the header has one cell, and so has the header of a table with one column.
    has_several = any(keys & {"text", "row"} and len(keys) > 1 for keys in candidate_headers(table))
    records = list(read_records(table, lambda keys: len(keys) > 1 if has_several else bool(keys)))
    if not records:
        raise error_at(table, None, "no rows found. Write it again, or remove it.")
    return records


def _names_of_rows(content: Mapping[str, Any], n_rows: int, corpus: Corpus) -> list[KeyedRow]:
    """Find texts or identifiers that were saved in one file with the matrix."""
    further = {key for key, _ in corpus[0].other_columns}
    columns = {}
    for name, value in content.items():
        if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
            cells = list(value) if isinstance(value, list | tuple) else value.tolist()
            key = column_key(name)
            is_shared = key in further or key.removesuffix("s") in further
            if len(cells) == n_rows and (is_shared or all(isinstance(c, str) for c in cells)):
                columns[key] = cells
    rows = zip(*columns.values(), strict=True)
    return [(line, Record(zip(columns, cells, strict=True))) for line, cells in enumerate(rows)]


def _by_content(
    array: np.ndarray, table: Path, records: Sequence[KeyedRow], corpus: Corpus
) -> np.ndarray:
    if len(records) != len(array):
        fault = f"it names {len(records):,} rows, and the states have {len(array):,}"
        raise error_at(table, None, f"{fault}. Write both again, or remove this table.")

    def agree(first: int, second: int) -> bool:
        one, other = array[[first, second]].astype(np.float64)
        return bool(np.linalg.norm(one - other) <= _SAME_STATE * np.linalg.norm(one))

    places = match_rows(table, records, corpus, "state", agree)
    lacking = np.flatnonzero(places == UNMATCHED)
    if len(lacking):
        raise error_at(
            table,
            None,
            f"no row for {len(lacking):,} of the {len(corpus):,} relations of {corpus.name}, such "
            f"as {corpus[lacking[0]].text[:40]!r}. Extract the states from this corpus.",
        )
    if len(set(zip(places, (r.example for r in corpus), strict=True))) > len(set(places)):
        fault = f"one row stands for several texts or marked stretches of {corpus.name}"
        raise error_at(table, None, f"{fault}. Give a row for each, with its text, start and end.")
    return array if np.array_equal(places, np.arange(len(array))) else array[places]


def _by_order(path: Path, array: np.ndarray, corpus: Corpus) -> np.ndarray:
    ledger = corpus.ledger
    if len(array) == ledger.n_rows > len(corpus) and not ledger.n_merged:
        log.info("%s has rows for those that were skipped too, and they are left out.", path)
        array = array[ledger.kept_rows]
    if len(array) != len(corpus):
        raise error_at(
            path,
            None,
            f"{len(array):,} rows, and {corpus.name} has {len(corpus):,} relations. "
            "Give one row for each line of `probe corpus export`, in that order.",
        )
    files = [Path(file).name for file in ledger.files]
    if len(files) > _MOST_FILES_NAMED:
        files[_MOST_FILES_NAMED:] = ["..."]
    if len(files) > 1:
        message = "The rows of %s must follow these files, in this order: %s."
        log.warning(message, path, ", ".join(files))
    return array


def _read_content(path: Path) -> dict[str, Any]:
    content: Any
    try:
        if path.suffix.casefold() == ".safetensors":
            content = safetensors.torch.load_file(path)
        elif path.suffix.casefold() == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                content = dict(arrays)
        elif pickles.is_torch_file(path):
            content = pickles.load(path)
        else:  # It is copied, since a map is slow to pass over.
            content = np.array(np.lib.format.open_memmap(path, mode="r"))
    except (OSError, ProbeError):
        raise
    except Exception as error:  # Each library lets several kinds of error out of a damaged file.
        remedy = "Write it with numpy.save, or as .npz, .pt or .safetensors."
        raise error_at(path, None, f"not a numeric array ({error}). {remedy}") from None
    return content if isinstance(content, dict) else {"": content}


def _only_array(path: Path, content: Mapping[str, Any]) -> np.ndarray:
    matrices = {key: value for key, value in content.items() if getattr(value, "ndim", 0) > 1}
    if len(matrices) != 1:
        held = (
            f"{len(matrices)} matrices ({', '.join(map(str, matrices)):.80})"
            if matrices
            else "no matrix"
        )
        raise error_at(path, None, f"it holds {held}. Save one, with one row per example.")
    (matrix,) = matrices.values()
    if torch.is_tensor(matrix):
        return (matrix if matrix.dtype == torch.float64 else matrix.float()).numpy()
    return matrix


def _looks_like_bits(array: np.ndarray) -> bool:
    """As whole numbers, the bits of any ordinary float lie far from zero."""
    bits = np.asarray(array).view(np.uint16) & 0x7FFF
    return array.dtype.kind == "V" or bool(bits.any() and np.mean(bits[bits > 0] < 1 << 13) < 0.01)
