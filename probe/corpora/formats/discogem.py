"""DiscoGeM (Scholman et al. 2022): crowd-labelled implicit relations, versions 1.0 to 2.0."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from probe.corpora import grids
from probe.corpora.annotation import Annotation, ReadOptions
from probe.corpora.labels import parse_part
from probe.corpora.spans import in_sequence
from probe.errors import error_at

# Each role's column in every version, in order of preference. `--column` overrides.
_COLUMNS = {
    "arg1": ("arg1singlesentence", "arg1rawtext", "arg1en", "arg1contexten", "arg1"),
    "arg2": ("arg2singlesentence", "arg2rawtext", "arg2en", "arg2contexten", "arg2"),
    "sense": ("majoritylabelsampled", "semclass", "wawafree", "mven"),
}


def _either_argument(role: str) -> tuple[str, str]:
    return f"arg1-as-{role}", f"arg2-as-{role}"


# The files give only the last level of a PDTB 3 sense.
_LEAVES = {
    "Temporal": ("synchronous",),
    "Temporal.Asynchronous": ("precedence", "succession"),
    "Contingency.Cause": ("reason", "result"),
    "Contingency.Purpose": _either_argument("goal"),
    "Contingency.Condition": _either_argument("cond"),
    "Contingency.Negative-condition": _either_argument("negcond"),
    "Comparison": ("contrast", "similarity"),
    "Comparison.Concession": _either_argument("denier"),
    "Expansion": ("conjunction", "disjunction", "equivalence"),
    "Expansion.Instantiation": _either_argument("instance"),
    "Expansion.Level-of-detail": _either_argument("detail"),
    "Expansion.Exception": _either_argument("excpt"),
    "Expansion.Manner": _either_argument("manner"),
    "Expansion.Substitution": _either_argument("subst"),
}
_SENSES = {leaf: f"{branch}.{leaf}" for branch, leaves in _LEAVES.items() for leaf in leaves}


def recognises(path: Path, options: ReadOptions) -> bool:
    return any(map(_is_header, grids.candidate_headers(path)))


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    named = {role: (grids.column_key(name),) for role, name in options.columns.items()}
    for line, record in grids.read_records(path, _is_header):
        cells = {key: grids.cell_text(value) for key, value in record.items()}
        for role, (key,) in named.items():
            if key not in cells:
                raise error_at(path, line, f"no column {options.columns[role]!r}. Check --column.")
        arg1, arg2, label = (
            next((cells[key] for key in named.get(role, keys) if key in cells), "")
            for role, keys in _COLUMNS.items()
        )
        leaves = [leaf.strip().casefold() for leaf in label.split(";")]
        first, second = in_sequence(arg1, arg2)
        yield Annotation(
            line=line,
            doc=cells.get("datasource", ""),
            type="NoRel" if leaves == ["norel"] else "Implicit",
            senses=[_SENSES.get(leaf, leaf) for leaf in leaves],
            arg1=first,
            arg2=second,
            part=parse_part(cells.get("split", "")) or "",
            inter_sentential=True,
            skip="copied from the PDTB" if cells.get("genre", "").casefold() == "pdtb" else "",
        )


def _is_header(keys: set[str]) -> bool:
    return "itemid" in keys and all(keys.intersection(names) for names in _COLUMNS.values())
