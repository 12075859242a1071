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
from probe.lasso.estimator import check_matrix
from probe.models.checkpoint import Layer, choose_layer
from probe.models.formats import pickles

log = logging.getLogger(__name__)

_POOL = "pool them first: save the mean of each text's own tokens, or its last, without padding"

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
            array, layer = _one_layer(path, array, layer, sizes)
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


def _one_layer(
    path: Path, array: np.ndarray, layer: Layer | None, sizes: set[int]
) -> tuple[np.ndarray, int]:
    """The layers lie along whichever of the first two axes has none of the `sizes` of the rows."""
    if array.ndim > 3 or array.dtype.kind not in "biuf" or not array.size:
        fault = f"the shape {array.shape} of {array.dtype} is not rows, layers and neurons"
        raise error_at(path, None, f"{fault}. If an axis is tokens, {_POOL}.")
    by_layer = array.swapaxes(0, 1) if len(array) in sizes else array
    row = _padded_row(by_layer)
    if row is not None:
        fault = f"the shape {array.shape} has an axis of tokens, not layers: row {row} has padding"
        raise error_at(path, None, f"{fault}. To probe the tokens, {_POOL}.")
    if layer is None:
        raise error_at(
            path,
            None,
            f"the shape {array.shape} has three axes. If the axis of {len(by_layer)} is layers, "
            f"choose a --layer, from 0 to {len(by_layer) - 1}. If it is tokens, {_POOL}.",
        )
    number = choose_layer(layer, range(len(by_layer)), str(path))
    if len(by_layer[number]) > 1 and (by_layer[number] == by_layer[number][0]).all():
        fault = f"layer {number} is the same in every row, as padding is"
        raise error_at(path, None, f"{fault}. Choose another --layer or, for tokens, {_POOL}.")
    # A model's own states at padded places look like any others.
    log.info(
        "%s: the axis of %d is read as layers. If it is tokens, %s.", path, len(by_layer), _POOL
    )
    return by_layer[number], number


def _padded_row(by_layer: np.ndarray) -> int | None:
    """Find a row that is filled out further than others. A layer is there for all rows alike."""
    n_layers, n_rows, width = by_layer.shape
    if n_layers < 2 or width < 2:
        return None
    is_filling = np.array([_is_blank(states) for states in by_layer])  # (n_layers, n_rows)
    for n in range(1, n_layers):
        is_filling[n - 1 : n + 1] |= (by_layer[n] == by_layer[n - 1]).all(axis=1)
    from_either_end = (np.cumprod(flags, axis=0) for flags in (is_filling, is_filling[::-1]))
    n_filled = sum(from_either_end, np.zeros((n_layers, n_rows), int)).sum(axis=0)
    rows = np.flatnonzero(~is_filling.all(axis=0))  # One that is blank throughout says nothing.
    if len(np.unique(n_filled[rows])) > 1:
        return int(rows[n_filled[rows].argmax()])
    return _row_with_shared_end(by_layer) if by_layer.dtype.kind == "f" else None


def _is_blank(states: np.ndarray) -> np.ndarray:
    """Mark the rows that hold one value, such as 0, -100 or NaN."""
    return (states == states[:, :1]).all(axis=1) | np.isnan(states).all(axis=1)


def _row_with_shared_end(by_layer: np.ndarray) -> int | None:
    """Two rows that differ somewhere have different last layers, but may have one pad token."""
    if (by_layer[-1] == by_layer[-1][0]).all():
        return None
    first_rows: dict[bytes, int] = {}
    for row, state in enumerate(by_layer[-1]):
        first = first_rows.setdefault(state.tobytes(), row)
        if first != row and not np.array_equal(
            by_layer[:, first], by_layer[:, row], equal_nan=True
        ):
            return first
    return None
