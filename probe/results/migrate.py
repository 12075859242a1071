"""Results that earlier releases stored, as today's rows. No other module knows those formats.

Up to version 2, a result was one nested record. Each function here takes the values out of such a
record as it makes rows of them. Whatever is left goes into the table `archive`, under its old
path, so nothing is lost.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean, median_low, pstdev
from typing import Any

import numpy as np

from probe.files import DamagedFileError, read_json
from probe.results.rows import Cells, Row
from probe.tasks.task import TaskName

log = logging.getLogger(__name__)

VERSION = 3

_Record = dict[str, Any]  # as JSON has it
_Rows = Iterator[tuple[str, Cells]]  # the table and the cells of each
_ANSWERS = {True: "yes", False: "no", None: "not tested"}
_PLACE = "model", "layer", "layer_name", "depth", "state", "pool", "span"


def migrate(kind: str, record: _Record) -> list[Row]:
    task = TaskName(record.pop("sense"), record.pop("split"))
    converted = _CONVERTERS[kind](record) if kind in _CONVERTERS else ()
    rows = [Row.of(table, task, **cells) for table, cells in converted]
    for figure, value in _leaves(record):
        rows.append(Row.of("archive", task, kind=kind, figure=figure, value=value))
    return rows


def guess_relative_paths(paths: Iterable[str], run: Path) -> dict[str, str]:
    """Up to version 2, a record had only absolute paths, and so does not show that it has moved."""
    relative = {}
    for name in paths:
        path = Path(name)
        namesake = run.resolve().parent / path.name
        if path.match("corpora/*/DataFrame.jsonl"):
            relative[name] = "/".join(path.parts[-3:])
        elif namesake.exists() and not path.exists():
            log.info("%s is gone, so the %s beside %s is read.", path, path.name, run)
            relative[name] = f"../{path.name}"
        elif namesake.exists() and not namesake.samefile(path):
            log.warning("%s remembers %s, and not the %s beside it.", run, path, path.name)
    return relative


def first_version(run: Path, newest: int) -> int:
    """Give the version in which a run folder was begun, or the oldest if that is not known."""
    try:
        return read_json(run / "run.json", newest).get("first_version", 1)
    except (FileNotFoundError, DamagedFileError):
        return 1 if (run / "states").exists() else newest


def kept_fingerprint(run: Path, current: str, earlier: Iterable[str], newest_study: int) -> str:
    """A folder of version 1 may know a model by an `earlier` fingerprint, which then stays."""
    beginnings = [path.name for path in run.glob("states/*/*")]
    for path in run.glob("*/study.json"):
        with suppress(DamagedFileError):
            beginnings.append(read_json(path, newest_study)["model"]["fingerprint"])
    known = tuple(filter(None, beginnings))
    return next((each for each in chain([current], earlier) if each.startswith(known)), current)


def _take(record: _Record, *names: str, **old_names: str) -> Cells:
    """Take out those of the values that are there. An interval becomes three cells."""
    cells: Cells = {}
    for name, old_name in ({name: name for name in names} | old_names).items():
        if old_name not in record:
            continue
        value = record.pop(old_name)
        if isinstance(value, dict) and value.keys() == {"value", "low", "high"}:
            cells[name] = value["value"]
            cells |= {f"{name}_low": value["low"], f"{name}_high": value["high"]}
        else:
            cells[name] = value
    return cells


def _take_all(record: _Record, **old_names: str) -> Cells:
    return _take(record, *(name for name in record if name not in old_names.values()), **old_names)


def _leaves(content: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Yield each value with its path, such as `shares.few.low`."""
    if isinstance(content, list):
        content = dict(enumerate(content))
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _leaves(value, f"{path}.{key}" if path else key)
    elif content is not None:
        yield path, content


def _namer(record: _Record) -> Callable[[int], int | str]:
    width = record.pop("arg_width", 0)
    return lambda neuron: f"arg{neuron // width + 1}:{neuron % width}" if width else neuron


def _leak(record: _Record) -> Cells:
    return _take(record.get("leak") or {}, shared_documents="documents", shared_texts="texts")


def _active_counts(by_fold: list[int]) -> Cells:
    if not by_fold:
        return {}
    ends = {"n_neurons_min": min(by_fold), "n_neurons_max": max(by_fold)}
    return {"n_neurons": median_low(by_fold), **ends, "n_active_by_fold": by_fold}


def _lasso(record: _Record) -> _Rows:
    name_of, weights = _namer(record), record.pop("weights")
    neurons, scales = record.pop("neurons"), record.pop("scales")
    n_folds = record.pop("n_folds_chosen", None)
    for n, neuron in enumerate(neurons):
        cells = {"neuron": name_of(neuron), "weight": weights[n], "scale": scales[n]}
        if n_folds:
            cells["n_folds"] = n_folds[n]
        yield "weights", cells

    if "spread" not in record:  # Release 0.1.0 left to its tables what follows from the weights.
        values = weights or [0.0]
        deviations, sigma = np.subtract(values, fmean(values)), pstdev(values)
        record["spread"] = {"sigma": sigma}
        for side, distances in {"beyond": abs(deviations), "above": deviations}.items():
            for k in (1, 2):
                n_far = int((distances > k * sigma * (1 + 1e-9)).sum())
                record["spread"][f"{side}_{k}_sigma"] = n_far
        record["above_chance"] = record["accuracy_low"] > record["majority"]
        record["n_active"] = len(neurons)
    more = record.pop("spread") | _leak(record) | _active_counts(record.pop("n_active_by_fold", []))
    more |= zip(("author_1_sigma", "author_2_sigma"), record.pop("author_counts", []), strict=False)
    record.pop("leak", None)
    yield "table-5.2", _take_all(record, n_neurons="n_active", states_precision="precision") | more


def _replication(record: _Record) -> _Rows:
    del record["accuracy"], record["n_active"]  # These ranges follow from the rows.
    for outcome in record.pop("outcomes"):
        yield "seeds", _take(outcome, "accuracy", "n_train", n_neurons="n_active")


def _evidence(record: _Record) -> _Rows:
    name_of, presence = _namer(record), record["presence"]
    is_there = _was_there(record)
    verdict = _take(record, "verdict", "reason", "kind", "accuracy_without_few")
    verdict |= {"beats_controls": _ANSWERS[record.pop("beats_controls")], "is_there": is_there}
    for name in ("neurons", "confirmed"):
        verdict[name] = list(map(name_of, record.pop(name, [])))
    if verdict.get("accuracy_without_few") is not None:
        verdict["necessary"] = (_ANSWERS | {None: "cannot tell"})[record.pop("necessary")]
    if not presence:
        yield "evidence-verdicts", verdict
        return

    cells = _take(
        presence, "accuracy", "auc", "p", "p_corrected", "C", "n_train", "n_val", "n_test"
    )
    cells |= _take(presence, "n_test_documents", "compression", "code_bits", "auc_within_documents")
    cells |= _take(presence, "majority", "shared_documents", "n_repeated", "n_tasks")
    cells |= _take(record, "lacks_documents", "likely_documents", states_precision="precision")
    yield "evidence-presence", cells
    repeated = "accuracy", "accuracy_low", "accuracy_high", "p_corrected"
    yield "evidence-verdicts", verdict | {name: cells[name] for name in repeated}

    for name, control in record.get("controls", {}).items():
        figures = _take(control, "accuracy", "lead", "auc", "auc_lead", "p", "p_corrected")
        yield "evidence-controls", {"control": name} | figures
    for name, erasure in record.pop("erasures", {}).items():
        yield "evidence-erasure", {"concept": name} | _take_all(erasure)
    for name, column in record.pop("breakdowns", {}).items():
        for group in column.pop("groups"):
            yield "evidence-breakdown", {"column": name} | _take_all(group)
        yield "evidence-columns", {"column": name} | _take_all(column)
    for state, snippet in record.pop("heat_maps", {}).items():
        yield "evidence-heat-maps", {"state": state} | snippet
    yield from _sparsity(record["sparsity"], name_of)
    yield from _location(record["location"], name_of)
    confirmation = record.pop("confirmation", None) or {"tests": [], "outliers": {}}
    for test in confirmation["tests"]:
        test |= {"neuron": name_of(test["neuron"]), "confirmed": test["p_corrected"] < 0.05}
        test["within_documents"] = confirmation["is_within_documents"]
        yield "evidence-confirmed", test | {"is_possible": confirmation["is_possible"]}
    for neuron, rows in confirmation.get("outliers", {}).items():
        yield "evidence-outliers", {"neuron": name_of(int(neuron)), "rows": rows}


def _was_there(record: _Record) -> bool | None:
    presence = record["presence"]
    if record["verdict"] != "inconclusive":
        return bool(record["verdict"] != "absent")
    if not presence:
        return None
    draws = presence["accuracy_by_draw"]
    is_above_chance = (
        presence["p_corrected"] < 0.05
        and min(presence["accuracy"]["low"], fmean(draws)) > 0.5
        and sum(accuracy <= 0.5 for accuracy in draws) <= 1
        and not presence.get("shared_documents")
    )
    return True if is_above_chance else None


def _sparsity(old: _Record, name_of: Callable[[int], int | str]) -> _Rows:
    """The curves were of accuracy. The shares and the counts at equal size are left over."""
    best = old["best"]
    cells = {"best_neuron": name_of(best.pop("neuron")), "best_accuracy": best.pop("accuracy")}
    counts = old.get("n_active")
    if counts:
        cells |= {"fewest_active": min(counts), "most_active": max(counts)}
    yield "evidence-sparsity", cells
    yield "evidence-histogram", _take_all(best)
    bands = old.get("bands") or {}
    chosen, rotated = (bands.pop(name, None) or old[name] for name in ("chosen", "rotated"))
    for size, neurons, directions in zip(old.pop("ks"), chosen, rotated, strict=True):
        figures = _take_all({"neurons": neurons, "directions": directions})
        yield "evidence-curves", {"size": size, "measure": "accuracy"} | figures


def _location(old: _Record, name_of: Callable[[int], int | str]) -> _Rows:
    def spaced(neurons: list[int]) -> str:
        return " ".join(str(name_of(neuron)) for neuron in neurons) or "none"

    stable, tops, removed = old.pop("stable"), old.pop("rankings"), old.pop("removed")
    named = {"stable": list(map(name_of, stable)), "active": list(map(name_of, old.pop("active")))}
    yield "evidence-location", named | _take(old, "weights")
    shared = list(old.pop("ranking_overlap").values())
    cells = {
        "stable": spaced(stable),
        "ranking_overlap": ", ".join(map(str, shared)),
        "fewest_shared": min(shared),
        "most_shared": max(shared),
        "n_duplicates": len(removed) - len(tops["lasso"]),
        "removed": spaced(removed),
    }
    cells |= {f"top_by_{how.replace(' ', '_')}": spaced(top) for how, top in tops.items()}
    yield "evidence-neurons", cells | _take(old, "accuracy_without", "information_gap")


def _transfer(record: _Record) -> _Rows:
    yield "evidence-transfer", _take_all(record)


def _steering(record: _Record) -> _Rows:
    ratios = record["random_ratios"]
    median, low, high = np.quantile(ratios, [0.5, 0.025, 0.975]).tolist()
    record.setdefault("random", {"value": median, "low": low, "high": high})
    yield "steering", _take_all(record) | {"n_directions": len(ratios)}


def _supervised(kind: str, record: _Record) -> _Rows:
    sizes: Cells = {}
    for part, (n_positive, n_negative) in record.pop("sizes").items():
        sizes |= {f"{part}_positive": n_positive, f"{part}_negative": n_negative}
    yield f"{kind}-table-1", sizes
    for system in record.pop("systems"):
        yield f"{kind}-table-2", _take_all(system)
    for pair in record.pop("attention"):
        yield f"{kind}-table-3", pair | {"top_words": " ".join(pair["top_words"]) or None}
    for complement in record.pop("complements", []):
        cells = _take_all(complement, auc_alone="alone", auc_together="together")
        yield "compare-complement", cells
    setup: Cells = {"models": {}, **_leak(record)}
    record.pop("leak", None)
    yield f"{kind}-setup", setup | _take_all(record)


def _classify(record: _Record) -> _Rows:
    labels, system = record["labels"], {"system": record.pop("system")}
    scores, majority, level = record["scores"], record["majority"], record.pop("level")
    measures = (
        ["accuracy", "macro_f1", "conll_f1"] if level == "conll" else ["accuracy", "macro_f1"]
    )
    of_majority = _take(majority, *measures)
    yield "classify-majority", {"level": level, "system": "majority"} | of_majority

    cells = {"level": level} | system | _take(scores, *measures, "n_averaged")
    cells |= {f"majority_{name}": of_majority[name] for name in ("accuracy", "macro_f1")}
    cells |= _take(record, "lead", "validation", "n_train", "n_val")
    cells |= {"n_test": len(record["answers"]), "n_classes": len(labels)}
    cells |= {f"n_{reason}": n for reason, n in record.pop("left_out").items()}
    chance = record.get("chance") or {}
    cells |= _take(chance, chance_macro_f1="macro_f1", chance_p="p", chance_lead="lead")
    yield "classify", cells
    yield "classify-setup", system | _leak(record) | _take(record, "labels", "resources", "saved")

    for label, counts in zip(labels, scores.pop("classes"), strict=True):
        n_right = counts["n_right"]
        counts["precision"] = n_right / counts["n_chosen"] if counts["n_chosen"] else None
        counts["recall"] = n_right / counts["n_gold"] if counts["n_gold"] else None
        yield "classify-classes", system | {"label": label} | _take_all(counts)
    for number, counts in enumerate(scores.pop("confusion"), 1):
        chosen = {f"chosen_{n}": count for n, count in enumerate(counts, 1)}
        gold = {"number": number, "label": labels[number - 1]}
        yield "classify-confusion", system | gold | chosen
    for answer in record.pop("answers"):
        is_right = answer["chosen"] in answer["gold"]
        answer["gold"] = ";".join(labels[n] for n in answer["gold"])
        answer |= {"chosen": labels[answer["chosen"]], "right": is_right}
        yield "classify-predictions", system | answer
    for column, groups in record.pop("errors", {}).items():
        for group in groups:
            commonest = group.pop("commonest")
            cells = _take_all(group, error_rate="rate", majority_error_rate="majority_rate")
            cells["commonest_error"] = None
            if commonest:
                gold, chosen, count = commonest
                cells["commonest_error"] = f"{labels[gold]} taken for {labels[chosen]} ({count})"
            yield "classify-errors", system | {"column": column} | cells


def _explain(record: _Record) -> _Rows:
    neuron, edges = {"neuron": record.pop("neuron")}, record.pop("edges")
    yield "explain", neuron | _take(record, "label", "n_relations", "n_traced", "inquiry")
    for end in ("highest", "lowest"):
        for context in record.pop(end):
            text, values = context["snippet"]["text"], context["snippet"]["values"]
            peak = context["peak"]
            cells = {"end": end, "value": values[peak], "row": context["row"]}
            cells |= {"context": f"{text[: peak + 1]}|{text[peak + 1 :]}", "peak": peak}
            yield "explain-contexts", neuron | cells | {"values": values}
    for jump in [*record.pop("rises"), *record.pop("falls")]:
        yield "explain-words", neuron | jump
    for histogram in record.pop("histograms"):
        cells = {"n_relations": sum(histogram["counts"]), "edges": edges}
        yield "explain-senses", neuron | _take_all(histogram, label="sense") | cells
    levels = {"character": "At each character", "relation": "As pooled for the probe"}
    for name, level in levels.items():
        shares = record.pop(f"explained_by_{name}")
        if shares:
            yield "explain-variance", neuron | {"level": level} | shares
    for other in record.pop("nearest"):
        yield "explain-copies", neuron | _take_all(other, other="neuron")

    ablation = record.pop("ablation") or {"aucs": {}}
    damages = {f"AUC for {sense}": damage for sense, damage in ablation["aucs"].items()}
    if ablation.get("bits_per_byte"):
        damages["bits per byte"] = ablation["bits_per_byte"]
    for measure, damage in damages.items():
        cells = {"n_relations": ablation["n_relations"], "held_at": ablation["held_at"]}
        random = damage["random"]
        if random:
            cells["random_median"] = float(np.median(random))
            cells |= {"random_least": min(random), "random_most": max(random)}
        yield "explain-ablation", neuron | cells | {"measure": measure} | _take_all(damage)


def _sweep(record: _Record) -> _Rows:
    yield "sweep-grid", {"level": None} | record.pop("grid")
    sizes = _take(record, "n_examples", "n_positive")

    def scored(score: _Record) -> Cells:
        counts = _active_counts(score.pop("n_active", []))
        return sizes | _take(score, "seed", "accuracy", "auc", "macro_f1") | counts

    baselines = [{"model": score.pop("name")} | scored(score) for score in record["baselines"]]
    for cell in record["cells"]:
        cells = _take(cell["place"], *_PLACE) | scored(cell) | {"seen": cell.pop("seen", "")}
        measure = "macro_f1" if cells["auc"] is None else "auc"
        for name in ("ngrams", "length", "surface"):
            for baseline in baselines:
                if (baseline["model"], baseline["seed"]) == (name + cells["seen"], cells["seed"]):
                    cells[f"{name}_{measure}"] = baseline[measure]
        yield "sweep", cells
    for best in record["best"]:
        places = best.pop("places")  # Their other fields are those of the cells.
        cells = {"model": places[0]["model"], "span": places[0]["span"]} | scored(best)
        for name in ("layer", "state", "pool"):
            cells[f"{name}s"] = " ".join(str(place[name]) for place in places)
        yield "sweep-best", cells
    yield from (("sweep-best", baseline) for baseline in baselines)
    for lead in record["leads"]:
        measure = "macro_f1" if lead["auc"] is None else "auc"
        cells = _take(lead, "seed", "question", "model", "span", "against", lead=measure)
        yield "sweep-comparisons", cells | _take(lead, "p", "p_corrected")
    for choice in record.get("choices", []):
        place = _take(choice["place"], *_PLACE)
        yield "sweep-choices", place | _take(choice, "n_folds", "auc_by_fold", "auc")
        evidence = choice.get("evidence")
        if evidence and evidence["presence"]:
            yield "sweep-evidence", _sweep_evidence(evidence, place)


def _sweep_evidence(record: _Record, place: Cells) -> Cells:
    """It was gathered at one layer for all folds."""
    is_there = _was_there(record)
    cells = {name: place[name] for name in ("model", "layer", "pool", "span")}
    cells |= {"layers": str(place["layer"]), "is_there": is_there}
    cells |= _take(record["presence"], "auc", n_examples="n_test")
    cells |= _active_counts(record["sparsity"].pop("n_active", []))
    cells |= _take(record, "verdict", "kind", "beats_controls", "reason")
    for name, control in record["controls"].items():
        cells |= _take(control, **{f"lead_{name}": "auc_lead", f"p_{name}": "p_corrected"})
    has_gain = cells.get("lead_conditional", 0) > 0.01 and cells["p_conditional"] < 0.05
    return cells | {"is_beyond_surface": bool(is_there and has_gain)}


_CONVERTERS: dict[str, Callable[[_Record], _Rows]] = {
    "lasso": _lasso,
    "replication": _replication,
    "evidence": _evidence,
    "transfer": _transfer,
    "steering": _steering,
    "semder": partial(_supervised, "semder"),
    "compare": partial(_supervised, "compare"),
    "classify": _classify,
    "explain": _explain,
    "sweep": _sweep,
}
