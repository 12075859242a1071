"""`probe extract` at 4096 units, against the matrix rate and a plain port.

python -m benchmarks.extraction                                  # CPU
python -m benchmarks.extraction --device cuda --relations 0      # GPU, the whole corpus

A byte counts as 168 MFLOP. The matrix rate is the best of any back end at any batch size, just
before or after. The plain port runs its shortest batches of 128, and is scaled to the rest by
padded size. `--small-files` takes the eight small files of OpenAI's release, in place of
seeded ones.
"""

import json
import random
import tempfile
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.common import (
    corpus_option,
    full_size_model,
    in_new_process,
    probed_texts,
    relative_error,
    timed,
    write_texts,
)
from probe.extraction.extractor import Extractor
from probe.extraction.panels import panels
from probe.extraction.selection import TOLERANCES
from probe.extraction.store import StateCache
from probe.models import products
from probe.models.alphabets import BYTES
from probe.models.checkpoint import ReadOut
from probe.models.loading import load_checkpoint


def matrix_rates(weight, dtype):
    """Give each back end's best GFLOP/s on the model's large product, by batch size."""
    weight, on_cpu = weight.to(dtype), weight.device.type == "cpu" and dtype == torch.float32
    rates = {}
    of_a_cpu = [products.onednn, products.numpy, panels] if on_cpu else []
    for backend in (products.plain, *of_a_cpu):
        name, product = backend.__name__, backend(weight)
        for n_rows in (24, 128, 512, 1024):
            rows = torch.randn(n_rows, len(weight), device=weight.device, dtype=dtype)
            seconds = min(timed(lambda: float(product(rows)[0, 0]))[1] for _ in range(3))  # noqa: B023
            rates[name, n_rows] = 2 * n_rows * weight.numel() / seconds / 1e9
    return rates


def interleaved_ratio(checkpoint, data, backend, n_rows):
    """Alternate extraction with the best product, so that both meet the same load.

    On a shared machine the best moment's rate can be far above any that lasts for minutes.
    """
    weight, extractor = checkpoint.network.wh, Extractor(checkpoint, "cpu")
    product, rows = backend(weight), torch.randn(n_rows, len(weight))
    stream, own, pauses = extractor.runner.engine.run(data, "final"), 0, []
    while (step := timed(lambda: next(stream, None)))[0]:
        own += step[1]
        if own > 4 * len(pauses):
            pauses.append(timed(lambda: product(rows))[1])
    sustained = 2 * n_rows * weight.numel() / np.mean(pauses) / 1e9
    rate = sum(map(len, data)) / own
    print(f"again, in turns with the best product at {sustained:.0f} GFLOP/s: {rate:,.0f} bytes/s")
    print(f"of that sustained rate: {rate * 10 * len(weight) ** 2 / 1e9 / sustained:.2f}")


def padded_port(network, data):
    """What a straightforward port does: sorted, padded and masked batches of 128."""
    order, device = np.argsort([len(item) for item in data]), network.b.device
    result = np.empty((len(data), network.n_neurons))
    for start in range(0, len(data), 128):
        batch = [torch.tensor(list(data[index])) for index in order[start : start + 128]]
        hidden = cell = network.b.new_zeros(len(batch), network.n_neurons)
        for byte in torch.nn.utils.rnn.pad_sequence(batch, padding_value=-1).to(device):
            live, (new_hidden, new_cell) = byte[:, None] >= 0, network.step(byte, hidden, cell)
            hidden, cell = new_hidden.where(live, hidden), new_cell.where(live, cell)
        result[order[start : start + 128]] = hidden.cpu()
    return result


@click.command()
@corpus_option
@click.option("--device", default="cpu")
@click.option("--precision", default="auto")
@click.option("--relations", default=2000, help="The first so many; 0 for all.")
@click.option("--port-batches", default=3, help="How many of its batches the plain port runs.")
@click.option("--small-files", help="A folder with the eight small files of the real release.")
@click.option("--in-turns", is_flag=True, help="Extract again, in turns with the best product.")
def main(corpus, device, precision, relations, port_batches, small_files, in_turns):
    texts = list(dict.fromkeys(probed_texts(corpus)))[: relations or None]
    folder = full_size_model(small_files)
    checkpoint = load_checkpoint(folder)
    network = checkpoint.network.to(torch.device(device))
    dtype = Extractor(checkpoint, device, precision).runner.engine.stepper.dtype
    before = matrix_rates(network.wh, dtype)
    with tempfile.TemporaryDirectory() as scratch:
        table, run = Path(scratch, "texts.jsonl"), Path(scratch, "run")
        write_texts(table, texts)
        flags = ["--corpus", table, "--model", folder, "--run", run, "--no-detokenise", "--json"]
        flags += ["--device", device, "--precision", precision]
        output, wall, peak = in_new_process("-m", "probe", "extract", *flags)
        cache = StateCache(run / "states", Extractor(checkpoint, device, precision))
        states, used = cache.states(dict(enumerate(texts)), len(texts), ReadOut())
    rates = {key: max(rate, before[key]) for key, rate in matrix_rates(network.wh, dtype).items()}
    best, name, n_rows = max((rate, *key) for key, rate in rates.items())
    done = json.loads(output)
    rate = done["n_bytes"] / done["seconds"]
    print("GFLOP/s:", {f"{name} {n_rows}": round(value) for (name, n_rows), value in rates.items()})
    print(f"{len(texts)} texts, {done['n_bytes']:,} bytes, longest {max(map(len, texts))}, {used}")
    print(f"probe: {rate:,.0f} bytes/s; whole command {wall:.0f} s, peak {peak:.2f} GB")
    print(f"of the best {dtype} matrix rate: {rate * 10 * network.n_neurons**2 / 1e9 / best:.2f}")

    data = [BYTES.pack(text) for text in texts]
    if in_turns:
        interleaved_ratio(checkpoint, data, getattr(products, name, panels), n_rows)

    # The port's batches are cut from the sorted whole, so its padding is what a full run has.
    order = sorted(range(len(data)), key=lambda index: len(data[index]))
    batches = [order[n : n + 128] for n in range(0, len(order), 128)]
    sample = [index for batch in batches[:port_batches] for index in batch]
    ported, seconds = timed(lambda: padded_port(network, [data[index] for index in sample]))
    padded = np.cumsum([len(batch) * len(data[batch[-1]]) for batch in batches])
    port_rate = done["n_bytes"] / (seconds * padded[-1] / padded[:port_batches][-1])
    print(
        f"plain port: {port_rate:,.0f} bytes/s, "
        f"scaled from {port_batches} of {len(batches)} batches by padded size"
    )
    print(
        f"ratio to the port: {rate / port_rate:.2f}; "
        f"difference {relative_error(states[sample], ported):.1e}"
    )
    few = random.Random(0).sample(order[: len(order) // 2], 16)
    exact = padded_port(network.to(torch.float64), [data[index] for index in few])
    error = relative_error(states[few], exact)
    print(f"relative error against float64, 16 texts: {error:.1e}")
    if error > TOLERANCES.get(used, np.inf):
        raise SystemExit("The answers do not agree.")


if __name__ == "__main__":
    main()
