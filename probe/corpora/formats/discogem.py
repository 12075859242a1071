"""DiscoGeM (Scholman et al. 2022): crowd-labelled implicit relations, versions 1.0 to 2.0."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from probe.corpora import grids
from probe.corpora.annotations import Annotation, ReadOptions
from probe.corpora.labels import parse_part
from probe.corpora.spans import in_sequence
from probe.errors import check_choice, error_at

# Each role's column in every version, in order of preference. `--column` overrides.
_COLUMNS = {
    "arg1": ("arg1singlesentence", "arg1rawtext", "sent1", "arg1en", "arg1contexten", "arg1"),
    "arg2": ("arg2singlesentence", "arg2rawtext", "sent2", "arg2en", "arg2contexten", "arg2"),
    "sense": ("majoritylabelsampled", "semclass", "wawafree", "mven"),
    "doc": ("datasource", "doc"),
    "part": ("split",),
}
_NEEDED = ("arg1", "arg2", "sense")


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
    return any(
        _is_header(keys, options) for keys in grids.candidate_headers(path, options.encoding)
    )


def read(path: Path, options: ReadOptions) -> Iterator[Annotation]:
    for role in options.columns:
        check_choice("column role for DiscoGeM", role, [*_COLUMNS, "label"])
    columns = _columns(options)
    records = grids.read_records(path, lambda keys: _is_header(keys, options), options.encoding)
    for line, record in records:
        cells = {key: grids.cell_text(value) for key, value in record.items()}
        for name in options.columns.values():
            if grids.column_key(name) not in cells:
                raise error_at(path, line, f"no column {name!r}. Check --column.")
        arg1, arg2, label, doc, part = (
            next((cells[key] for key in keys if key in cells), "") for keys in columns.values()
        )
        leaves = [leaf.strip().casefold() for leaf in label.split(";")]
        first, second = in_sequence(arg1, arg2)
        yield Annotation(
            line=line,
            doc=doc,
            type="NoRel" if leaves == ["norel"] else "Implicit",
            senses=[_SENSES.get(leaf, leaf) for leaf in leaves],
            arg1=first,
            arg2=second,
            part=parse_part(part) or "",
            inter_sentential=True,
            skip="copied from the PDTB" if cells.get("genre", "").casefold() == "pdtb" else "",
            other_columns=(("genre", cells["genre"]),) if "genre" in cells else (),
        )


def _columns(options: ReadOptions) -> dict[str, tuple[str, ...]]:
    """Give each role's columns in order of preference, the user's first."""
    named = {
        role.replace("label", "sense"): (grids.column_key(name),)
        for role, name in options.columns.items()
    }
    return {role: named.get(role, ()) + usual for role, usual in _COLUMNS.items()}


def _is_header(keys: set[str], options: ReadOptions) -> bool:
    """A user's table may have an `itemid` too, so a named label counts only beside `datasource`."""
    columns = _columns(options) if "datasource" in keys else _COLUMNS
    return "itemid" in keys and all(keys.intersection(columns[role]) for role in _NEEDED)
