"""What only a GPU needs: steps replayed as CUDA graphs, and copies that overlap the steps."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from probe.extraction.schedule import START

Step = Callable[[Tensor], None]
_SMALLEST_GRAPH = 64  # Up to this many rows, a step costs what streaming the weights costs.


def capture(run: Callable[[], None]) -> Callable[[], None]:
    """Record the kernels that `run` launches, and return a call that replays them."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        run()  # Libraries allocate and compile on first use, which a capture forbids.
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return graph.replay


def graphed(step: Step, width: int, spare_slot: int, device: torch.device) -> Step:
    """Make a step cost two launches. A graph's size is fixed, so idle rows go to `spare_slot`."""
    idle = torch.tensor([[0], [START], [spare_slot]], device=device)
    sizes = [width]
    while sizes[0] // 2 >= _SMALLEST_GRAPH:
        sizes.insert(0, sizes[0] // 2)
    inputs = {size: idle.repeat(1, size) for size in sizes}
    replays = {size: capture(lambda rows=rows: step(rows)) for size, rows in inputs.items()}  # type: ignore[misc]

    def replay(work: Tensor) -> None:
        n_rows = work.shape[1]
        size = next(size for size in sizes if size >= n_rows)
        inputs[size][:, :n_rows] = work
        if n_rows < size:
            inputs[size][:, n_rows:] = idle
        replays[size]()

    return replay


def start_download(tensors: dict[str, Tensor]) -> Callable[[], dict[str, Tensor]]:
    """Start copying to the host beside later steps. The returned call waits for the copies."""
    if not tensors["final"].is_cuda:
        return lambda: tensors
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        copies = {name: tensor.to("cpu", non_blocking=True) for name, tensor in tensors.items()}
    for tensor in tensors.values():
        tensor.record_stream(stream)
    done = stream.record_event()

    def wait() -> dict[str, Tensor]:
        done.synchronize()
        return copies

    return wait
