"""The answer in plain sentences: is each sense there, beyond the surface, in how few neurons?"""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from probe.analyses.evidence import plots
from probe.analyses.evidence.rows import CERTAINTY, Evidence, evidence_by_task, is_beaten
from probe.corpora.labels import pdtb_sense
from probe.files import slug
from probe.heat_maps import Snippet
from probe.options.commands import OPTIONS, command_line
from probe.report.table import SENSE_AND_SPLIT, Column, Table, with_interval
from probe.report.views import Drawing, HeatMaps, View, listed, name_task, name_tasks, noun_for
from probe.results.results import Results
from probe.results.rows import Cells, Row, flat
from probe.results.storage import ResultStore, stores
from probe.stats.verdict import as_number, as_range, in_words
from probe.terminal import printable, wrapped

_BAR_LENGTH, _MOST_IN_SENTENCES = 16, 3
_FAR_BELOW_CHANCE = 0.45  # AUC
_MOST_ROWS = 10  # that a sentence lists
_BEYOND = {True: "yes", False: "not shown", None: "not tested"}
_ERASURE_OUTCOMES = {
    "survives": "survives without the column {}",
    "reduced": "is reduced without the column {}",
    "gone": "is gone without the column {}",
    "cannot tell": "may or may not be held apart from the column {}",
}
_QUESTIONS = (
    Column("Is it there?", "{is_there}", left=True),
    Column("Beyond the surface?", "{beyond_surface}", left=True),
    Column("In how few neurons?", "{how_few}", left=True),
)
_SURFACE = "what words, n-grams and length tell without a language model"
_CONTROLS_IN_THE_ANSWER = "length", "ngrams", "conditional", "random-weights"
_CAPTION = (
    "For each sense: how well a probe reads it from the model, how much that adds to "
    "the surface, and how many neurons keep 75% of it. Lines are 95% intervals. "
    "A filled point is significant after correction for the number of tasks."
)


def shown(results: Results) -> list[Evidence]:
    """List the tasks, without a split `all` that only mixes a sense's other two."""
    every = evidence_by_task(results)
    has_splits = {e.task.sense for e in every if e.task.split != "all" and e.presence}
    kept = [e for e in every if e.task.split != "all" or e.task.sense not in has_splits]
    positive_controls = [e for e in kept if e.is_positive_control]
    positive_controls.sort(key=lambda e: -e.verdict.get("accuracy", 0))
    return [e for e in kept if not e.is_positive_control] + positive_controls


def findings(results: Results, *, of_each_task: bool = True) -> Iterator[str]:
    """Unless `of_each_task`, say only what the table of the answer cannot."""
    tasks = shown(results)
    senses = [evidence for evidence in tasks if not evidence.is_positive_control]
    if len(senses) > 1:
        yield _overall(senses)
    # The stored rows also have the controls of earlier commands.
    stored = [_stored(results.store, evidence) or evidence for evidence in tasks]
    yield from map(_about_one, tasks, stored) if of_each_task else _remarks(tasks, stored)
    yield from _further_controls(senses)
    positive_controls = [e.is_there for e in tasks if e.is_positive_control and e.presence]
    if positive_controls and not any(positive_controls) and not all(e.is_there for e in senses):
        yield "No positive control was found either, so a sense that is not found may yet be there."
    yield from _agreement_of_seeds(results, senses)
    yield from _warnings([evidence for evidence in tasks if evidence.presence])


def how_few(row: Row) -> str:
    """Give a row's count of neurons in a few words."""
    if row.get("neurons_needed") is None:
        return "not counted" if row["is_there"] else "-"
    needed = row.estimate("neurons_needed")
    return f"{as_number(needed.value)} ({as_range(needed)})"


def _overall(senses: Sequence[Evidence]) -> str:
    def count(answers: Sequence[object]) -> str:
        return str(sum(map(bool, answers)) or "none")

    noun, n_there = noun_for(e.task for e in senses), count([e.is_there for e in senses])
    sentences = [f"A probe can read the {noun} in {n_there} of {len(senses)} tasks."]
    beyond = [evidence.is_beyond_surface for evidence in senses]
    if any(is_beyond is not None for is_beyond in beyond):
        sentences.append(f"The model is shown to go beyond the surface in {count(beyond)}.")
    n_localized = count([evidence.is_localized for evidence in senses])
    sentences.append(f"Particular neurons are shown to beat arbitrary directions in {n_localized}.")
    return " ".join(sentences)


def _name(evidence: Evidence) -> str:
    if evidence.is_positive_control:
        return f"Positive control: an {evidence.task.sense}"
    return name_task(evidence.task)


def _about_one(evidence: Evidence, stored: Evidence) -> str:
    name, reason = _name(evidence), evidence.verdict["reason"]
    if evidence.is_there is None:
        return f"{name}: the data cannot tell. {reason}"
    accuracy = f"{evidence.verdict['accuracy']:.0%} accuracy"
    if not evidence.is_there:
        return f"{name} is not found ({accuracy}, where chance is 50%)."
    said = f"{name} is there ({accuracy}){_against_surface(evidence)}{_without_training(stored)}. "
    subject = evidence.task.sense if pdtb_sense(evidence.task.sense) else "It"
    said += _needs(evidence, subject) if evidence.neurons_needed else reason
    if evidence.is_localized or not evidence.is_positive_control:
        said += _tests_of_neurons(evidence)
    return said + _erasures(evidence)


def _remarks(tasks: Sequence[Evidence], stored: Sequence[Evidence]) -> Iterator[str]:
    unbeaten = [e.task for e in stored if e.is_there and _without_training(e)]
    if unbeaten:
        yield f"Random weights are not clearly behind for {name_tasks(unbeaten)}."
    for evidence in tasks:
        remarks = _erasures(evidence)
        if evidence.is_localized and not evidence.is_positive_control:
            remarks = _tests_of_neurons(evidence) + remarks
        if evidence.neurons_needed:
            yield f"{_needs(evidence, _name(evidence))}{remarks}"
        elif remarks:
            yield f"{_name(evidence)}:{remarks}"


def _further_controls(senses: Sequence[Evidence]) -> Iterator[str]:
    """Speak of the controls that no other sentence covers, for the senses that are there."""
    leads: dict[str, list[bool]] = {}
    for evidence in senses:
        for name, control in evidence.controls.items():
            if evidence.is_there and name not in _CONTROLS_IN_THE_ANSWER:
                leads.setdefault(name, []).append(is_beaten(control))
    by_outcome: dict[str, list[str]] = {}
    for name, by_task in leads.items():
        if all(by_task):
            outcome = "The model is clearly ahead of"
        elif any(by_task):
            outcome = f"In {sum(by_task)} of {len(by_task)} tasks, the model is clearly ahead of"
        else:
            outcome = "The model is not shown to be ahead of"
        by_outcome.setdefault(outcome, []).append(name)
    for outcome, names in by_outcome.items():
        yield f"{outcome} the {'controls' if len(names) > 1 else 'control'} {listed(names)}."


def _against_surface(evidence: Evidence) -> str:
    if evidence.has_perfect_surface:
        return '. The surface alone is already perfect, so "beyond the surface" cannot be tested'
    if evidence.is_beyond_surface:
        return ", beyond the surface"
    if evidence.is_beyond_surface is False:
        return ", but not shown to be beyond the surface"
    ngrams = evidence.controls.get("ngrams")
    return f"; n-grams reach {ngrams['accuracy']:.0%}" if ngrams else ""


def _without_training(evidence: Evidence) -> str:
    untrained = evidence.controls.get("random-weights")
    if not untrained or untrained.get("p") is None or is_beaten(untrained):
        return ""
    if untrained["lead"] <= 0:
        return f"; random weights do as well ({untrained['accuracy']:.0%})"
    return f"; random weights reach {untrained['accuracy']:.0%}, and are not clearly behind"


def _needs(evidence: Evidence, subject: str) -> str:
    (sparsity,) = evidence.rows.of("evidence-sparsity")
    neurons, directions = map(sparsity.estimate, ("neurons_needed", "directions_needed"))
    said = f"{subject} needs {in_words(neurons, directions)}."
    if not sparsity["beats_directions"]:
        return f"{said} The neurons are not shown to do better."
    said += " The neurons do better."
    if neurons.value == 1:
        best = sparsity["best_neuron"]
        is_certain = sparsity["best_agreement"] == 1 and best in evidence.verdict["confirmed"]
        name = f"Neuron {best}" if is_certain else "One neuron"
        said += f" {name} alone reaches {sparsity['best_accuracy']:.0%}."
    return said


def _tests_of_neurons(evidence: Evidence) -> str:
    tests, units = evidence.rows.of("evidence-confirmed"), evidence.units_of_confirmation
    if not tests:
        return ""
    confirmed = tests.where(confirmed=True)
    if not confirmed and not tests[0]["is_possible"]:
        return f" There is too little data to confirm any neuron {units}."
    with_p = ["{neuron} (p = {p_corrected:.2g})".format_map(test) for test in confirmed]
    said = f" Confirmed {units}: {_neurons(with_p) if confirmed else 'no neuron'}."
    following = tests.where(follows_document=True).column("neuron")
    if following:
        said += f" Only shown to follow the document: {_neurons(following)}."
    counting = tests.where(follows_counter=True).column("neuron")
    if counting:
        said += f" Not confirmed once length and place are taken out: {_neurons(counting)}."
    return said


def _neurons(names: Sequence[object]) -> str:
    return f"{'neurons' if len(names) > 1 else 'neuron'} {listed(map(str, names))}"


def _erasures(evidence: Evidence) -> str:
    if not evidence.is_there:
        return ""
    said = ""
    for row in evidence.rows.of("evidence-erasure"):
        if row.get("auc_within") is None:
            auc, loss = f"{row['auc']:.3f} once it is erased", row.estimate("loss")
        else:
            auc = f"{row['auc_within']:.3f} among examples that agree in it"
            loss = row.estimate("loss_within")
        said += f" It {_ERASURE_OUTCOMES[row['outcome']].format(row['concept'])} (AUC {auc}; "
        said += f"a loss of {loss.value:z.3f} [{loss.low:z.3f}, {loss.high:z.3f}], "
        said += f"corrected p = {row['p_corrected']:.2g})"
        if row["outcome"] == "survives" and row["read_before_low"] <= 0:
            said += ", but that column is not shown to be in the states at all"
        said += "."
    return said


def _stored(store: ResultStore, evidence: Evidence) -> Evidence | None:
    rows = store.find("evidence", evidence.task)
    return Evidence(rows) if rows else None


def _agreement_of_seeds(results: Results, senses: Sequence[Evidence]) -> Iterator[str]:
    """Set each answer beside those that the folder holds for other seeds."""
    setting = results.setting
    others = [s for s in stores(results.folder) if replace(s.setting, seed=setting.seed) == setting]
    agreed: dict[tuple[str, str], list[Evidence]] = {}
    for evidence in senses:
        every = {store.setting.seed: _stored(store, evidence) for store in others}
        every[setting.seed] = evidence
        by_seed = {
            seed: other
            for seed, other in sorted(every.items())
            if other and other.presence and not other.is_of_earlier_release
        }
        if len(by_seed) < 2 or setting.seed not in by_seed:
            continue
        disputes = list(_disputes(by_seed))
        for dispute in disputes:
            yield f"The seeds disagree on {name_tasks([evidence.task])}. {dispute}."
        if not disputes:
            is_uneven = len({other.is_beyond_surface is None for other in by_seed.values()}) > 1
            caveat = ", but not all were tested against the surface" if is_uneven else ""
            agreed.setdefault((listed(map(str, by_seed)), caveat), []).append(evidence)
    for (seeds, caveat), tasks in agreed.items():
        yield f"Seeds {seeds} agree on {name_tasks(e.task for e in tasks)}{caveat}."


def _disputes(by_seed: Mapping[int, Evidence]) -> Iterator[str]:
    counts = [e.neurons_needed for e in by_seed.values() if e.neurons_needed]
    counts_overlap = all(a.low <= b.high and b.low <= a.high for a, b in combinations(counts, 2))
    questions: dict[str, dict[str, list[str]]] = {}
    for seed, evidence in by_seed.items():
        answers = {"Is it there?": CERTAINTY[evidence.is_there]}
        if evidence.is_beyond_surface is not None:
            answers["Beyond the surface?"] = _BEYOND[evidence.is_beyond_surface]
        if evidence.is_there and not counts_overlap:
            answers["In how few neurons?"] = how_few(evidence.verdict)
        for question, answer in answers.items():
            questions.setdefault(question, {}).setdefault(answer, []).append(str(seed))
    for question, seeds in questions.items():
        if len(seeds) > 1:
            sides = (f"'{answer}' under seed {listed(seeds[answer])}" for answer in seeds)
            yield f"{question} {'; '.join(sides)}"


def _warnings(tasks: Sequence[Evidence]) -> Iterator[str]:
    ungrouped = [row for e in tasks for row in e.rows.where(lacks_documents=True)]
    if ungrouped:
        remedy = "Name them in a column `doc`."
        if ungrouped[0].get("marks_words"):
            remedy = "Name them in a column `doc`, or in CoNLL-U with `# newdoc id = NAME` lines."
        column = ungrouped[0]["likely_documents"]
        if column:
            remedy = f"If the column {column} names them, add --column doc={column}."
        yield (
            "The corpus names no documents, so each text was taken as its own. If texts share a "
            f"source, a probe can score by knowing it, and the intervals are too narrow. {remedy}"
        )
    for evidence in tasks:
        task = name_tasks([evidence.task])
        far_below = [
            row
            for row in evidence.controls.values()
            if row.get("auc", 1) < _FAR_BELOW_CHANCE and row["auc_high"] < 0.5
        ]
        if far_below:
            yield (
                f"For {task}, the control {far_below[0]['control']} is far below chance (AUC "
                f"{far_below[0]['auc']:.2f}), so do not trust a lead over it. Related rows, such "
                "as minimal pairs, may lie in different folds. Give them one name in `doc`."
            )
        for outliers in evidence.rows.of("evidence-outliers"):
            rows = outliers["rows"]
            more = f" and {len(rows) - _MOST_ROWS} more" if len(rows) > _MOST_ROWS else ""
            yield (
                f"Neuron {outliers['neuron']} goes with {task}, but extreme values can hide that "
                "from a probe. Check these rows, counted from 0: "
                f"{', '.join(map(str, rows[:_MOST_ROWS]))}{more}."
            )
    older = [evidence.task for evidence in tasks if evidence.is_of_earlier_release]
    if older:
        yield (
            f"An earlier release judged {name_tasks(older)}, by its own rules. Repeat "
            "`probe evidence` for the number of neurons and today's tests."
        )


def table(results: Results) -> Table:
    tasks = shown(results)
    columns = [*SENSE_AND_SPLIT, with_interval("Balanced accuracy", "accuracy", ".0%"), *_QUESTIONS]
    has_surface = any("conditional" in evidence.controls for evidence in tasks)
    notes = [f"Chance is 50%. The surface is {_SURFACE}." if has_surface else "Chance is 50%."]
    if any(evidence.neurons_needed for evidence in tasks):
        noun = noun_for(evidence.task for evidence in tasks if not evidence.is_positive_control)
        notes.append(f"The neurons that a {noun} needs keep 75% of the probe's AUC above chance.")
    if any(evidence.is_positive_control for evidence in tasks):
        notes.append("A positive control has a known answer. It adds marks to copies of the texts.")
    if len(tasks) < len(results.of("evidence-verdicts")):
        notes.append("The split `all` mixes the other two, and is left to the evidence's tables.")
    rows = list(map(_answer_row, tasks))
    return Table("answer", "The answer", rows, columns, notes, is_for_files_only=True)


def _answer_row(evidence: Evidence) -> Cells:
    verdict, surface = evidence.verdict, evidence.controls.get("conditional")
    cells = evidence.task._asdict()
    if evidence.presence:
        cells |= flat(accuracy=verdict.estimate("accuracy"))
    cells["is_there"] = CERTAINTY[evidence.is_there]
    cells["beyond_surface"] = _BEYOND[evidence.is_beyond_surface]
    if evidence.has_perfect_surface:
        cells["beyond_surface"] = "cannot be tested"
    if surface:
        cells |= flat(auc_added=surface.estimate("auc_lead"))
    cells |= {"p_added": surface["p_corrected"] if surface else None, "how_few": how_few(verdict)}
    for count in ("neurons_needed", "directions_needed"):
        cells |= verdict.pick(count, f"{count}_low", f"{count}_high")
    sparsity = evidence.rows.first("evidence-sparsity")
    cells |= verdict.pick("beats_directions")
    cells["best_neuron"] = sparsity["best_neuron"] if sparsity else None
    if evidence.rows.of("evidence-confirmed"):
        cells["confirmed"] = " ".join(map(str, verdict["confirmed"]))
    return cells


def as_text(results: Results) -> str:
    """Of a few tasks, give sentences and their figures. Of more, a table of the answers."""
    answer, tasks = table(results), shown(results)
    is_few = sum(not evidence.is_positive_control for evidence in tasks) <= _MOST_IN_SENTENCES
    senses = [evidence.task for evidence in tasks if not evidence.is_positive_control]
    columns = [Column(noun_for(senses).capitalize(), "{sense}", left=True)]
    if any(task.split != "all" for task in senses):
        columns.append(SENSE_AND_SPLIT[1])
    if is_few:
        columns += [
            with_interval("Balanced accuracy", "accuracy", ".0%"),
            Column("AUC", "{auc:.3f}"),
            Column("The surface's AUC", "{surface:.3f}"),
            with_interval("Gain from joining both", "auc_added", "+z.3f"),
            Column("Corrected p of the gain", "{p_added:.2g}"),
        ]
    else:
        scale = "50%".ljust(_BAR_LENGTH - 4) + "100%"
        columns += [Column(scale, "{bar}", left=True), Column("Accuracy", "{accuracy:.0%}")]
        columns += _QUESTIONS
    chart = Table("", "", answer.rows, columns, answer.notes, words=list(map(_for_terminal, tasks)))
    lines = (wrapped(finding, "- ") for finding in findings(results, of_each_task=is_few))
    return "\n".join([*lines, "", chart.brief().to_text(), *_hint(results)])


def _for_terminal(evidence: Evidence) -> Cells:
    presence, surface = evidence.presence, evidence.controls.get("conditional")
    if not presence:
        return {}
    bar = "#" * round(2 * (presence["accuracy"] - 0.5) * _BAR_LENGTH)
    return {
        "auc": presence["auc"],
        "surface": surface["auc"] if surface else None,
        "bar": (bar or "|").ljust(_BAR_LENGTH),
    }


def _hint(results: Results) -> list[str]:
    """Give the command that explains the first neurons found, where there is one."""
    setting, folder = results.setting, results.folder
    tasks = [evidence for evidence in shown(results) if not evidence.is_of_earlier_release]
    with_neurons = [e for e in tasks if e.is_localized or (e.is_there and e.verdict["confirmed"])]
    if not with_neurons or folder.model.features or setting.test_name or setting.span == "pair":
        return []
    sense, split = with_neurons[0].task
    values = {
        "sense": sense,
        "split": None if with_neurons[0].is_positive_control else split,
        "run": None if folder.run == Path(OPTIONS["run"].default) else folder.run,
        "protocol": None,
        "state": None if setting.state == "hidden" else setting.state,
        "seed": setting.seed or None,
    }
    if setting.parts == folder.corpus.usual_parts:
        values["parts"] = None
    if setting.inter_sentential == folder.corpus.tells_of_inner_relations:
        values["inter_sentential"] = None
    command = shlex.join(["probe", *command_line("explain", setting, **values)])
    return [f"To look inside what was found:\n  {printable(command)}"]


def _heat_maps(results: Results) -> Iterator[HeatMaps]:
    for evidence in shown(results):
        sections = [
            (f"Its {row['state']} state", Snippet(row["text"], row["values"]).as_trace())
            for row in evidence.rows.of("evidence-heat-maps")
        ]
        if sections and evidence.is_localized:
            (sparsity,) = evidence.rows.of("evidence-sparsity")
            title = "Neuron {best_neuron}, the best one for an {sense}".format_map(sparsity)
            yield HeatMaps(slug(evidence.task.sense), title, sections, quotes_corpus=False)


def _figures(results: Results) -> Iterator[Drawing]:
    fitted = [evidence for evidence in shown(results) if evidence.presence]
    if fitted:
        yield Drawing("answer", _CAPTION, fitted, plots.draw_answer)


VIEW = View(
    kind="evidence",
    main_table="evidence-verdicts",
    section="answer",
    heading="The answer",
    tables=lambda results: [table(results)],
    figures=_figures,
    heat_maps=_heat_maps,
    findings=findings,
    opening=lambda results: [as_text(results)],
    as_json=lambda results: {"answer": table(results).rows, "sentences": list(findings(results))},
)
