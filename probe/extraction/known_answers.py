"""Values that other people printed with OpenAI's real weights, and their recomputation.

All are of the final cell state. Sources: the notebook of ModelDepot/Sentiment-Neuron-Demonstration;
reports 18 and 21 in the tracker of OpenAI's repository; and the demo notebook of
vinhphuphan/replication-of-generating-reviews-discovering-sentiment.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from probe.errors import ProbeError
from probe.extraction.model import Model, load_model
from probe.models import radford
from probe.models.formats import openai


class Answer(NamedTuple):
    text: str
    neuron: int | None  # None: the sum over all neurons
    published: float

    @property
    def tolerance(self) -> float:
        """Allow for another machine's rounding; a wrong restore is out by tenths, or by tens."""
        return 0.05 if self.neuron is None else 2e-3


_SENTIMENT = {
    "the food was hot and the service was fast!": 0.5305157,
    "worst thing ever, i hate everything about this, will return immediately": -1.6204989,
    "dead on arrival": -0.6985707,
    "this is a life saver, i cant live without this": 1.7084963,
    "it was okay, nothing amazing, but nothing to complain about either": -0.03653394,
    "it was a nice day": 0.012658,
    "it was a great day": 0.371533,
    "it was a bad day": -0.499269,
    "It was a wonderful day": 0.503395,
    "It was an excellent day": 0.44557,
    "It was a super excellent day": 0.623401,
    "It was such a bad bad day ": -0.858701,
    "It was such a bad bad bad day": -1.04497,
}
_OTHER_NEURONS = {
    0: -0.12958607,
    1: -0.7414904,
    2: 0.06320151,
    4093: 0.12817441,
    4094: 0.07800514,
    4095: 0.14032531,
}
_SUMS = {
    "horrendous": -18.1347,
    "good": -35.834,
    "nice": -26.8903,
    "well": -7.1143,
    "bad": -17.0147,
    "face": -2.13978,
    "me": 4.94617,
}
PUBLISHED = (
    *(Answer(text, radford.SENTIMENT_NEURON, value) for text, value in _SENTIMENT.items()),
    *(Answer("I couldn't figure out", neuron, value) for neuron, value in _OTHER_NEURONS.items()),
    *(Answer(text, None, value) for text, value in _SUMS.items()),
)


def verify_copy(source: str, device: str) -> dict[str, Any]:
    """Check the files' checksums, and recompute the published values if the copy loads."""
    folder = radford.find() if source == "radford" else openai.find_folder(Path(source))
    if folder is None:
        raise ProbeError(
            f"{source}: no copy of OpenAI's weights found. "
            "Run `probe fetch radford`, or name the folder of 0.npy to 14.npy with --model."
        )
    wrong_files = radford.RELEASE.faults(folder)
    values = []
    try:
        values = compare(load_model(folder, device=device, precision="fp32"), PUBLISHED)
    except ProbeError:
        if not wrong_files:
            raise
    ok = not wrong_files and all(value["agrees"] for value in values)
    return {"folder": str(folder), "ok": ok, "wrong_files": wrong_files, "values": values}


def compare(model: Model, answers: Sequence[Answer]) -> list[dict[str, Any]]:
    if model.n_neurons <= max(answer.neuron or 0 for answer in answers):
        raise ProbeError(f"{model.name} has only {model.n_neurons} neurons, so it is not OpenAI's.")
    cells = model.encode([answer.text for answer in answers], state="cell", pool="final")
    rows = []
    for answer, cell in zip(answers, cells, strict=True):
        computed = float(cell.sum() if answer.neuron is None else cell[answer.neuron])
        agrees = abs(computed - answer.published) <= answer.tolerance
        rows.append(answer._asdict() | {"computed": computed, "agrees": agrees})
    return rows
