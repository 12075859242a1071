"""Where a saved seq2seq looks in Arg1 while it reads Arg2."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from matplotlib.axes import Axes

from probe.errors import error_at
from probe.files import expanded
from probe.heads.materials import tokenise
from probe.heads.neural.classifier import SavedClassifier
from probe.heads.supervised import load_classifier
from probe.report import style

MOST_PAIRS = 6  # in one figure
_MOST_WORDS = 20  # that an axis has room to name


def plot_attention(
    model: str | PathLike[str], arg1: str, arg2: str, ax: Axes | None = None
) -> Axes:
    """Draw how much a saved seq2seq attends to each word of Arg1, at each word of Arg2."""
    saved, pair = load_classifier(expanded(model)), (tokenise(arg1), tokenise(arg2))
    weights = saved.classifier.attention(pair) if isinstance(saved, SavedClassifier) else None
    if weights is None or not isinstance(saved, SavedClassifier):
        raise error_at(model, None, "only a seq2seq attends from word to word. Name one.")
    ax = style.or_new(ax)
    image = ax.imshow(weights, cmap="Blues", vmin=0, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Attention").ax.tick_params(labelsize=7)
    (said,) = saved.label([(arg1, arg2)])
    sense = getattr(said, "sense", saved.labels[0])
    style.label(ax, f"{sense}: probability {said.probability:.2f}", "Arg1", "Arg2")
    rows, columns = ["(start)", *pair[1]][: len(weights)], pair[0][: weights.shape[1]]
    for axis, words in ((ax.xaxis, columns), (ax.yaxis, rows)):
        step = len(words) // _MOST_WORDS + 1
        axis.set_ticks(range(0, len(words), step), list(map(style.literal, words[::step])))
    ax.tick_params("x", rotation=90)
    return ax


def write_attention(model: Path, pairs: Sequence[tuple[str, str]], path: Path) -> None:
    """Draw the first few pairs into a PNG file, with a PDF file beside it."""
    if path.suffix.casefold() != ".png":
        raise error_at(
            path, None, "the figure is a PNG file, with a PDF beside it. End it in .png."
        )
    draw = partial(_panel, model)
    style.save(style.grid(draw, 2, pairs[:MOST_PAIRS]), path)


def _panel(model: Path, pair: tuple[str, str], ax: Axes) -> Axes:
    return plot_attention(model, *pair, ax)
