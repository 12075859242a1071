"""Continuing a text while steering along a probe, and measuring what that does."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from probe.analyses.probes.fitting import fitted_probe
from probe.corpora.connectives import typical_connectives
from probe.corpora.labels import top_level
from probe.devices import full_float32
from probe.errors import ProbeError
from probe.extraction.extractor import Extractor, checked_texts
from probe.extraction.tracing import Direction, check_neuron, trace
from probe.models import intervening, reading
from probe.models.checkpoint import ReadOut
from probe.models.reading import INTACT, Intervention, score, score_openings
from probe.models.recurrent import Recurrent
from probe.options.commands import DRAWING, STEERING, Options
from probe.report import commands
from probe.report.exports import publish
from probe.report.table import SENSE_AND_SPLIT, Column, Table, percent, with_interval
from probe.report.views import View
from probe.results.results import Results
from probe.results.rows import Row
from probe.stats.intervals import LEAST_DOCUMENTS, DocumentBootstrap, Estimate
from probe.stats.testing import ALPHA
from probe.study.study import Study
from probe.tasks.parts import TRAIN
from probe.tasks.senses import default_senses
from probe.tasks.task import task_rng

log = logging.getLogger(__name__)

_CONTEXT_LENGTH = 200  # characters, from the end of Arg1

_N_SCALING_TEXTS = 32
_REMEDY = "or add --no-measure."


# The causal check: does pushing the state along a probe make its sense's connectives likelier?
#
# A context is the last 200 characters of a test relation's Arg1; half of them have the sense. The
# connectives are the eight commonest that have the sense in 70% of their uses, and three times. The
# probability is exact: that one of them comes next, followed by a space or a comma. Where Arg1
# lacks closing punctuation, as in the PDTB, a comma or a full stop may come first. A random
# direction has the probe's weights on other neurons and with random signs, so the same length and
# sparsity.


@dataclass(frozen=True)
class Effect:
    """A ratio is the geometric mean, over contexts, of the steered probability over the plain."""

    connectives: list[str]
    n_contexts: int
    probability: float  # the mean, without steering
    steered_probability: float
    ratio: Estimate  # with its interval over documents
    random_ratios: list[float]  # one for each random direction
    p: float  # the probe's rank among them, one-sided
    others_ratio: float | None  # for the connectives of the other senses
    bits_per_byte: float  # on the contexts, without steering
    cost: float  # in bits per byte
    random_cost: float
    has_effect: bool  # The probability moves as pushed, further than random directions explain.


def measure_effect(
    network: Recurrent,
    steering: Intervention,
    contexts: Sequence[str],
    connectives: Sequence[str],
    others: Sequence[str],
    bootstrap: DocumentBootstrap,
    n_directions: int,
    rng: np.random.Generator,
    *,
    toward: bool = True,
) -> Effect:
    """Compare a push with none, and with pushes of the same weights on other neurons.

    A push that is not `toward` the sense is expected to lower the probability.
    """
    ((state, push),) = steering.pushes.items()
    texts = [network.alphabet.clean(text)[-_CONTEXT_LENGTH:] for text in contexts]
    distinct = _without_extensions(connectives)
    random = [Intervention({state: _scattered(push, rng)}) for _ in range(n_directions)]
    measure = partial(score_connectives, network, texts, distinct)
    (outcome,) = intervening.compare(measure, [intervening.Trial(steering, random)], "Steering")
    by_measure = zip(outcome.intact, outcome.changed, *outcome.random, strict=True)
    logs, bits = map(np.array, by_measure)
    changes, costs = logs[1:] - logs[0], bits[1:] - bits[0]
    means = bootstrap.total(changes[0]) / bootstrap.total(np.ones(len(texts)))
    change = bootstrap.difference(means, np.zeros_like(means))
    by_chance = changes[1:].mean(axis=1)
    sign = 1 if toward else -1
    _, p = intervening.rank(sign * change.value, sign * by_chance)
    others_ratio = None
    rest = _without_extensions([c for c in others if c not in connectives])
    if rest:
        plain, steered = (score_connectives(network, texts, rest, s)[0] for s in (INTACT, steering))
        others_ratio = float(np.exp((steered - plain).mean()))
    return Effect(
        connectives=distinct,
        n_contexts=len(texts),
        probability=float(np.exp(logs[0]).mean()),
        steered_probability=float(np.exp(logs[1]).mean()),
        ratio=Estimate(*np.exp([change.value, change.low, change.high]).tolist()),
        random_ratios=np.exp(by_chance).tolist(),
        p=p,
        others_ratio=others_ratio,
        bits_per_byte=float(bits[0]),
        cost=float(costs[0]),
        random_cost=float(costs[1:].mean()),
        has_effect=(change.low > 0 if toward else change.high < 0) and p <= ALPHA,
    )


@full_float32()
def score_connectives(
    network: Recurrent, contexts: Sequence[str], connectives: Sequence[str], steering: Intervention
) -> tuple[np.ndarray, float]:
    """Give the log-probability of any connective after each context, and their bits per byte.

    A connective is followed by a space or a comma.
    """
    encode = network.alphabet.encode
    bits, states = score_openings(network, contexts, steering)
    sequels = [[encode(s) for c in connectives for s in _sequels(text, c)] for text in contexts]
    sizes = torch.tensor(list(map(len, sequels)), device=states.device)
    starts = states.repeat_interleave(sizes, dim=1)
    logs, states = score(network, [s for group in sequels for s in group], steering, starts)
    boundaries = network.alphabet.unpack(encode(" ,")).tolist()
    logs += network.logits(states[0]).log_softmax(-1)[:, boundaries].logsumexp(-1)
    return np.array([float(group.logsumexp(0)) for group in logs.cpu().split(sizes.tolist())]), bits


def _without_extensions(connectives: Sequence[str]) -> list[str]:
    """Drop "so that" beside "so", whose probability includes it."""
    distinct = dict.fromkeys(connectives)
    return [c for c in distinct if not any(c.startswith(f"{other} ") for other in distinct)]


def _sequels(context: str, connective: str) -> list[str]:
    """Spell the ways to go on with a connective. The PDTB's Arg1 lacks its closing punctuation."""
    ending, opening = context.rstrip("\"'”’)")[-1:], connective[0].upper() + connective[1:]
    if ending in (".", "?", "!"):
        return [f" {opening}"]
    if ending in (",", ";", ":"):
        return [f" {connective}"]
    return [f" {connective}", f", {connective}", f". {opening}"]


def _scattered(push: Tensor, rng: np.random.Generator) -> Tensor:
    """Keep the length and the sparsity, and draw the neurons and the signs."""
    values = rng.permutation(push.cpu().numpy()) * rng.choice([-1, 1], len(push))
    return torch.from_numpy(values).to(push)


# Continuing a text while steering along a probe, and measuring what that does.


def continue_text(
    extractor: Extractor, prompt: str, asked: Options, state: str, steering: Intervention
) -> list[str]:
    """The clamps that are `asked` for act on the `state`."""
    network = generating_network(extractor)
    for neuron in asked.clamps:
        check_neuron(extractor.checkpoint, neuron)
    return reading.sample(
        network,
        next(checked_texts([prompt])).text,
        steering.with_clamps(network, state, asked.clamps),
        n_samples=asked.samples,
        length=asked.length,
        temperature=asked.temperature,
        seed=asked.seed,
    )


def check_generation(asked: Options) -> None:
    if not asked.sense:
        asked.refuse(*STEERING, reason="without --sense, whose probe gives the direction")
        asked.warn_unused("measure", "pool", "refit", *DRAWING, reason="without --sense")
        if not asked.clamps:
            asked.warn_unused("state", reason="without --sense or --clamp")
    elif not asked.measure:
        asked.warn_unused(*STEERING[1:], reason="with --no-measure")


def generating_network(extractor: Extractor) -> Recurrent:
    """Give the network, if it can continue a text."""
    network, name = extractor.runner.network, extractor.checkpoint.name
    if not isinstance(network, Recurrent):
        raise ProbeError(f"{name} is no mLSTM or LSTM, and only those generate. Change --model.")
    if network.alphabet.is_backward:
        raise ProbeError(f"{name} reads backward, so it cannot continue a text. Change --model.")
    if not network.predicts:
        raise ProbeError(
            f"{name} has no output layer. Use a whole language model, without --layer."
        )
    return network


def along_probe(study: Study) -> Intervention:
    """Push along the probe, by `strength` times the state's standard deviation along it.

    It is the first fold's probe, which has seen none of the rows that the effect is measured on.
    The deviation is over characters. A pooled feature's is far smaller, and would hardly push.
    """
    dataset, setting, strength = study.dataset, study.setting, study.options.strength
    extractor = study.extractor
    generating_network(extractor)  # A model that cannot generate is refused before the fit.
    study.require_one_side("Steering")
    probe, fit = fitted_probe(study)
    task, weights = study.task(probe.task), fit.probes[0].coef
    if not weights.any():
        raise ProbeError(
            f"The {task.name.sense} probe ({task.name.split}) has no active neuron, so it gives no "
            "direction. Try another --split, --pool or --protocol."
        )
    direction = weights / np.linalg.norm(weights)
    rows = task.folds[0].take(TRAIN)[0]
    texts = [dataset.corpus[row].text for row in rows[:: -(-len(rows) // _N_SCALING_TEXTS)]]
    traces = trace(extractor, texts, Direction("", direction), ReadOut(setting.state))
    push = strength * np.concatenate([traced.values for traced in traces]).std() * direction
    return Intervention({setting.state: torch.from_numpy(push).float().to(extractor.device)})


def run_steering(study: Study, steering: Intervention) -> Results:
    """Measure and store the effect of `along_probe` on Arg1s that the probe has not seen."""
    dataset, asked, (probe, _) = study.dataset, study.options, fitted_probe(study)
    steered_sense = probe["sense"]
    corpus, network = dataset.corpus, generating_network(study.extractor)
    if asked.clamps:
        log.info("The effect is measured for the steering alone, without the clamps.")
    named = [connective.strip() for connective in asked.connectives if connective.strip()]
    connectives = named or typical_connectives(corpus, steered_sense)
    if not connectives:
        raise ProbeError(
            f"No connective is typical of {steered_sense}. Name some with --connective, {_REMEDY}"
        )
    task = study.task(probe.task).first_fold()
    rows, y = task.test
    rng = task_rng(study.setting.seed, *probe.task, "steering")
    has_context = [bool(corpus[r].arg2 and network.alphabet.clean(corpus[r].arg1)) for r in rows]
    candidates = (np.flatnonzero(side & has_context) for side in (y, ~y))
    sides = [rng.permutation(places)[: asked.contexts // 2] for places in candidates]
    if not all(map(len, sides)):
        raise ProbeError(
            f"The effect is measured after Arg1. Give a corpus with arguments, {_REMEDY}"
        )
    chosen = np.concatenate(sides)
    bootstrap = DocumentBootstrap.of(task, rng, chosen)
    if bootstrap.n_documents < LEAST_DOCUMENTS:
        raise ProbeError(
            f"An interval takes Arg1s from {LEAST_DOCUMENTS} documents. Give more, {_REMEDY}"
        )
    others = [sense for sense in default_senses(corpus) if sense != top_level(steered_sense)]
    effect = measure_effect(
        network,
        steering,
        [corpus[row].arg1 for row in rows[chosen]],
        connectives,
        [connective for sense in others for connective in typical_connectives(corpus, sense)],
        bootstrap,
        asked.directions,
        rng,
        toward=asked.strength >= 0,
    )
    n_directions = len(effect.random_ratios)
    row = Row.of(
        "steering",
        probe.task,
        strength=float(asked.strength),
        contexts_asked=asked.contexts,
        **vars(effect),
        random=Estimate(*np.quantile(effect.random_ratios, [0.5, 0.025, 0.975])),
        n_directions=n_directions,
        **probe.pick("accuracy", "above_chance"),
    )
    choices = row["strength"], effect.connectives, effect.n_contexts, n_directions
    study.store.save("steering", [row], choices=choices)
    publish(study.store)
    return Results(study.store, [row])


def table(results: Results) -> Table:
    rows = results.of("steering")
    columns = [
        *SENSE_AND_SPLIT,
        Column("Strength", "{strength:g}"),
        Column("Contexts", "{n_contexts}"),
        Column("Probability without steering", percent("probability", 2)),
        Column("Probability with steering", percent("steered_probability", 2)),
        with_interval("Ratio", "ratio", ".2f"),
        with_interval("Ratio for random directions", "random", ".2f"),
        Column("p", "{p:.2g}"),
        Column("Ratio for other senses' connectives", "{others_ratio:.2f}"),
        Column("Cost in bits per byte", "{cost:+z.3f}"),
        Column("Cost of random directions", "{random_cost:+z.3f}"),
    ]
    notes = [
        "The ratio is the geometric mean over contexts, with its 95% interval.",
        "For random directions, it is their median and their middle 95%.",
        *dict.fromkeys(f"{row['sense']}: {', '.join(row['connectives'])}." for row in rows),
    ]
    title = "Does steering along the probe bring out the sense's connectives after Arg1?"
    return Table("steering", title, rows, columns, notes)


def finding(row: Row) -> str:
    change = (
        "Steering along the {sense} probe ({split}) at strength {strength:g} "
        "makes its connectives {ratio:#.3g} times as likely"
    )
    p = "(p = {p:.2g}, from {n_contexts} contexts, {n_directions} directions)"
    if row["has_effect"]:
        said = f"{change}, more of a change than random directions give {p}."
        if row["others_ratio"] is not None:
            said += " For the other senses' connectives it is {others_ratio:#.3g}."
        if row["above_chance"] is False:
            said += " But the probe itself, at {accuracy:.1%}, is not clearly above chance."
        return said.format_map(row)
    sign, verb = (1, "raises") if row["strength"] >= 0 else (-1, "lowers")
    said = f"{change}. That is no evidence that it {verb} them more than random directions do {p}."
    if all(sign * (row["ratio"] - ratio) < 0 for ratio in row["random_ratios"]):
        said += " They move the other way, further than for any of those."
    return said.format_map(row)


VIEW = View(
    kind="steering",
    main_table="steering",
    section="steering",
    heading="Steering",
    tables=lambda results: [table(results)],
    findings=lambda results: map(finding, results.of("steering")),
    commands=commands.steering,
    as_json=lambda results: results.of("steering")[0],
)
