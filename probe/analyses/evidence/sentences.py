"""The answer in plain sentences, and what a reader must know before quoting them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from probe.analyses.evidence import erasing
from probe.analyses.evidence.record import EvidenceResult
from probe.corpora.labels import pdtb_sense
from probe.report.view import listed, name_task, name_tasks, noun_for
from probe.results.bundle import Results
from probe.results.storage import stores
from probe.stats.verdict import as_number, as_range, in_words

_Records = Sequence[EvidenceResult]
_FAR_BELOW_CHANCE = 0.45  # AUC
_MOST_ROWS = 10  # that a sentence lists
_THERE = {True: "yes", False: "no", None: "cannot tell"}
_BEYOND = {True: "yes", False: "not shown", None: "not tested"}


def shown(results: Results) -> list[EvidenceResult]:
    """List the tasks, without a split `all` that only mixes a sense's other two."""
    records = results.of(EvidenceResult)
    is_split = {r.sense for r in records if r.split != "all" and r.presence}
    kept = [r for r in records if r.split != "all" or r.sense not in is_split]
    controls = sorted((r for r in kept if r.is_reference), key=lambda r: -(r.accuracy or 0))
    return [r for r in kept if not r.is_reference] + controls


def findings(results: Results, *, of_each_task: bool = True) -> Iterator[str]:
    """Unless `of_each_task`, say only what the table of the answer cannot."""
    records = shown(results)
    senses = [r for r in records if not r.is_reference]
    if len(senses) > 1:
        yield _overall(senses)
    stored = [results.store.find(EvidenceResult, r.task) or r for r in records]
    yield from map(_about_one, records, stored) if of_each_task else _remarks(records, stored)
    controls = [r for r in records if r.is_reference and r.presence]
    if controls and not any(r.is_there for r in controls) and not all(r.is_there for r in senses):
        yield "No positive control was found either, so a sense that is not found may yet be there."
    yield from _agreement_of_seeds(results, senses)
    yield from _warnings([r for r in records if r.presence])


def in_short(r: EvidenceResult) -> dict[str, str]:
    """Answer the three questions in a few words each."""
    return {
        "is_there": _THERE[r.is_there],
        "beyond_surface": _beyond_surface(r),
        "how_few": _how_few(r),
    }


def _beyond_surface(r: EvidenceResult) -> str:
    return "cannot be tested" if r.has_perfect_surface else _BEYOND[r.is_beyond_surface]


def _how_few(r: EvidenceResult) -> str:
    if r.neurons_needed:
        return f"{as_number(r.neurons_needed.value)} ({as_range(r.neurons_needed)})"
    return "not counted" if r.is_there else "-"


def _overall(records: _Records) -> str:
    def count(answers: Sequence[object]) -> str:
        return str(sum(map(bool, answers)) or "none")

    there, beyond = [r.is_there for r in records], [r.is_beyond_surface for r in records]
    noun = noun_for(records)
    sentences = [f"A probe can read the {noun} in {count(there)} of {len(records)} tasks."]
    if any(is_beyond is not None for is_beyond in beyond):
        sentences.append(f"The model is shown to go beyond the surface in {count(beyond)}.")
    held = [r.verdict == "localized" for r in records]
    sentences.append(f"Particular neurons are shown to beat arbitrary directions in {count(held)}.")
    return " ".join(sentences)


def _name(r: EvidenceResult) -> str:
    return f"Positive control: an {r.sense}" if r.is_reference else name_task(r)


def _remarks(records: _Records, stored: _Records) -> Iterator[str]:
    if unbeaten := [r for r in stored if r.is_there and _without_training(r)]:
        yield f"Random weights are not clearly behind for {name_tasks(unbeaten)}."
    for r in records:
        neurons = _tests_of_neurons(r) if r.verdict == "localized" and not r.is_reference else ""
        remarks = neurons + erasing.sentences(r)
        if r.neurons_needed:
            yield f"{_needs(r, _name(r))}{remarks}"
        elif remarks:
            yield f"{_name(r)}:{remarks}"


def _about_one(r: EvidenceResult, stored: EvidenceResult) -> str:
    """The `stored` result also has the controls of earlier commands."""
    name = _name(r)
    if not r.presence or r.is_there is None:
        return f"{name}: the data cannot tell. {r.reason}"
    accuracy = f"{r.presence.accuracy.value:.0%} accuracy"
    if not r.is_there:
        return f"{name} is not found ({accuracy}, where chance is 50%)."
    beyond = {True: ", beyond the surface", False: ", but not shown to be beyond the surface"}
    surface = _by_ngrams(r) if r.is_beyond_surface is None else beyond[r.is_beyond_surface]
    if r.has_perfect_surface:
        surface = '. The surface alone is already perfect, so "beyond the surface" cannot be tested'
    there = f"{name} is there ({accuracy}){surface}{_without_training(stored)}."
    is_aside = r.is_reference and r.verdict != "localized"
    neurons = "" if is_aside else _tests_of_neurons(r)
    subject = r.sense if pdtb_sense(r.sense) else "It"
    how_few = _needs(r, subject) if r.neurons_needed else r.reason
    return f"{there} {how_few}{neurons}{erasing.sentences(r)}"


def _by_ngrams(r: EvidenceResult) -> str:
    ngrams = r.controls.get("ngrams")
    return f"; n-grams reach {ngrams.accuracy.value:.0%}" if ngrams else ""


def _without_training(r: EvidenceResult) -> str:
    untrained = r.controls.get("random-weights")
    if not untrained or untrained.p is None or untrained.is_beaten:
        return ""
    if untrained.lead.value <= 0:
        return f"; random weights do as well ({untrained.accuracy.value:.0%})"
    return f"; random weights reach {untrained.accuracy.value:.0%}, and are not clearly behind"


def _needs(r: EvidenceResult, subject: str) -> str:
    assert r.neurons_needed
    assert r.directions_needed
    said = f"{subject} needs {in_words(r.neurons_needed, r.directions_needed)}."
    if not r.beats_directions:
        return f"{said} The neurons are not shown to do better."
    said += " The neurons do better."
    best = r.best
    if best and r.neurons_needed.value == 1:
        is_named = best.agreement == 1 and best.neuron in r.confirmed
        name = f"Neuron {r.name_of(best.neuron)}" if is_named else "One neuron"
        said += f" {name} alone reaches {best.accuracy:.0%}."
    return said


def _tests_of_neurons(r: EvidenceResult) -> str:
    if not r.confirmation:
        return ""
    tests, where = r.confirmation.tests, r.units_of_confirmation
    if not r.confirmation.is_possible and not r.confirmed:
        return f" There is too little data to confirm any neuron {where}."
    passed = [f"{r.name_of(t.neuron)} (p = {t.p_corrected:.2g})" for t in tests if t.is_confirmed]
    said = f" Confirmed {where}: {_neurons(passed) if passed else 'no neuron'}."
    if following := [str(r.name_of(test.neuron)) for test in tests if test.follows_document]:
        said += f" Only shown to follow the document: {_neurons(following)}."
    if counting := [str(r.name_of(test.neuron)) for test in tests if test.follows_counter]:
        said += f" Not confirmed once length and place are taken out: {_neurons(counting)}."
    return said


def _neurons(names: Sequence[str]) -> str:
    return f"{'neurons' if len(names) > 1 else 'neuron'} {listed(names)}"


def _agreement_of_seeds(results: Results, records: _Records) -> Iterator[str]:
    """Set each answer beside those that the folder holds for other seeds."""
    setting = results.setting
    others = [s for s in stores(results.study) if replace(s.setting, seed=setting.seed) == setting]
    agreed: dict[tuple[str, str], list[EvidenceResult]] = {}
    for record in records:
        stored = {store.setting.seed: store.find(EvidenceResult, record.task) for store in others}
        every = sorted((stored | {setting.seed: record}).items())
        by_seed = {seed: r for seed, r in every if r and r.presence and not r.is_of_earlier_release}
        if len(by_seed) > 1 and setting.seed in by_seed:
            disputes = list(_disputes(by_seed))
            yield from (f"The seeds disagree on {name_tasks([record])}. {d}." for d in disputes)
            if not disputes:
                is_uneven = len({r.is_beyond_surface is None for r in by_seed.values()}) > 1
                caveat = ", but not all were tested against the surface" if is_uneven else ""
                agreed.setdefault((listed(map(str, by_seed)), caveat), []).append(record)
    for (seeds, caveat), tasks in agreed.items():
        yield f"Seeds {seeds} agree on {name_tasks(tasks)}{caveat}."


def _disputes(by_seed: Mapping[int, EvidenceResult]) -> Iterator[str]:
    questions: dict[str, dict[str, list[str]]] = {}
    counts = [r.neurons_needed for r in by_seed.values() if r.neurons_needed]
    counts_overlap = all(a.low <= b.high and b.low <= a.high for a, b in combinations(counts, 2))
    for seed, r in by_seed.items():
        answers = {"Is it there?": _THERE[r.is_there]}
        if r.is_beyond_surface is not None:
            answers["Beyond the surface?"] = _BEYOND[r.is_beyond_surface]
        if r.is_there and not counts_overlap:
            answers["In how few neurons?"] = _how_few(r)
        for question, answer in answers.items():
            questions.setdefault(question, {}).setdefault(answer, []).append(str(seed))
    for question, seeds in questions.items():
        if len(seeds) > 1:
            sides = (f"'{answer}' under seed {listed(seeds[answer])}" for answer in seeds)
            yield f"{question} {'; '.join(sides)}"


def _warnings(records: _Records) -> Iterator[str]:
    if ungrouped := next((r for r in records if r.lacks_documents), None):
        remedy = "Name them in a column `doc`."
        if ungrouped.marks_words:
            remedy = "Name them in a column `doc`, or in CoNLL-U with `# newdoc id = NAME` lines."
        if column := ungrouped.likely_documents:
            remedy = f"If the column {column} names them, add --column doc={column}."
        yield (
            "The corpus names no documents, so each text was taken as its own. If texts share a "
            f"source, a probe can score by knowing it, and the intervals are too narrow. {remedy}"
        )
    for r in records:
        aucs = {name: control.auc for name, control in r.controls.items() if control.auc}
        below = [n for n, auc in aucs.items() if auc.value < _FAR_BELOW_CHANCE and auc.high < 0.5]
        if below:
            yield (
                f"For {name_tasks([r])}, the control {below[0]} is far below chance (AUC "
                f"{aucs[below[0]].value:.2f}), so do not trust a lead over it. Related rows, such "
                "as minimal pairs, may lie in different folds. Give them one name in `doc`."
            )
        for neuron, rows in r.confirmation.outliers.items() if r.confirmation else ():
            more = f" and {len(rows) - _MOST_ROWS} more" if len(rows) > _MOST_ROWS else ""
            yield (
                f"Neuron {r.name_of(int(neuron))} goes with {name_tasks([r])}, but extreme "
                f"values can hide that from a probe. Check these rows, counted from 0: "
                f"{', '.join(map(str, rows[:_MOST_ROWS]))}{more}."
            )
    if older := [r for r in records if r.is_of_earlier_release]:
        yield (
            f"An earlier release judged {name_tasks(older)}, by its own rules. Repeat "
            "`probe evidence` for the number of neurons and today's tests."
        )
