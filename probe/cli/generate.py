"""`probe generate`."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Any

import click

from probe.cli import options

log = logging.getLogger(__name__)
_LARGEST = 1e4  # for a clamp or a strength: far past any state, and far from overflow


def _bounded(_: click.Context, __: click.Parameter, value: float) -> float:
    if not abs(value) <= _LARGEST:  # NaN too
        raise click.BadParameter(f"give a number no larger than {_LARGEST:,.0f}.")
    return value


def _parse_clamps(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[int, float]:
    try:
        clamps = {int(neuron): float(value) for neuron, value in (p.split("=") for p in pairs)}
    except ValueError:
        raise click.BadParameter("write NEURON=VALUE, as in --clamp 2388=1.5.") from None
    return {neuron: _bounded(context, parameter, value) for neuron, value in clamps.items()}


@click.command()
@click.argument("prompt", default="")
@click.option(
    "--clamp",
    "clamps",
    multiple=True,
    metavar="NEURON=VALUE",
    callback=_parse_clamps,
    help="Hold a neuron of --state at a value. Repeatable.",
)
@options.one_probe
@click.option(
    "--strength", default=2.0, callback=_bounded, help="Of --sense, in standard deviations."
)
@click.option("--samples", type=click.IntRange(1, 1000), default=3)
@click.option("--length", type=click.IntRange(1, 100_000), default=200, help="In symbols.")
@click.option(
    "--temperature",
    type=click.FloatRange(0),
    default=0.7,
    callback=_bounded,
    help="0 takes the likeliest symbol.",
)
@click.option("--measure/--no-measure", default=True, help="The effect of --sense on connectives.")
@click.option(
    "--connective",
    "connectives",
    multiple=True,
    help="To measure. Repeatable. [default: the sense's commonest in the corpus]",
)
@click.option("--contexts", type=click.IntRange(10), default=100, help="Arg1s to measure after.")
@click.option(
    "--directions", type=click.IntRange(19, 9999), default=39, help="Random ones, to compare."
)
@options.study
@options.as_json
def generate(prompt: str, clamps: dict[int, float], **flags: Any) -> None:
    """Continue PROMPT, with neurons clamped or steered along a sense's probe."""
    from probe.extraction.extractor import checked
    from probe.extraction.tracing import check_neuron
    from probe.heat_maps import printable
    from probe.models.reading import Steering, sample
    from probe.report import output, steering
    from probe.runs.inspection import probed_task
    from probe.runs.steering import along_probe, generating_network, run_steering

    (prompt,) = checked([prompt])
    study = options.open_study(flags) if flags["sense"] else None
    extractor = study.require_model().extractor if study else options.open_extractor(flags)
    network = generating_network(extractor)
    for neuron in clamps:
        check_neuron(extractor.checkpoint, neuron)
    chosen = Steering(extractor.read_out(flags["state"], None).state)
    if study:
        setting = options.setting(study, flags)
        sense, split = probed_task(study, flags["sense"], flags["split"])
        chosen = along_probe(study, sense, split, setting, flags["strength"])
    samples = sample(
        network,
        prompt,
        replace(chosen, clamps=clamps),
        n_samples=flags["samples"],
        **{name: flags[name] for name in ("length", "temperature", "seed")},
    )
    if not flags["as_json"]:  # before the measuring, which takes longer
        click.echo("\n\n".join(printable(prompt + text) for text in samples))

    effect = None
    if study and flags["measure"]:
        if clamps:
            log.info("The effect is measured for the steering alone, without the clamps.")
        effect = run_steering(
            study,
            sense,
            split,
            setting,
            chosen,
            strength=flags["strength"],
            connectives=[c.strip() for c in flags["connectives"] if c.strip()],
            n_contexts=flags["contexts"],
            n_directions=flags["directions"],
        )
        output.write_tables(study.folder, setting)
        if not flags["as_json"]:
            click.echo(f"\n{output.caption(study.folder, setting)}")
            click.echo(f"\n{steering.table([effect]).to_text()}")
            click.echo(f"\n{steering.finding(effect)}")
    if flags["as_json"]:
        names = options.names(study.folder) if study else {"model": extractor.checkpoint.name}
        options.print_json(names | {"prompt": prompt, "samples": samples, "effect": effect})
