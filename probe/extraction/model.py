"""`load_model`, and the `Model` that it returns: the public face of extraction."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from probe.errors import ProbeError
from probe.extraction.extractor import Extractor
from probe.extraction.tracing import Direction, every_state, trace
from probe.heat_maps import Trace
from probe.models.checkpoint import Layer
from probe.models.loading import ModelSource, load_checkpoint, model_source


def load_model(
    source: ModelSource,
    *,
    device: str = "auto",
    precision: str = "auto",
    layer: int | str | None = None,
) -> Model:
    """Load a language model.

    Args:
        source: `"bundled"`, `"radford"` (downloaded on first use), the path of a checkpoint,
            `"hf:NAME"`, or an `Encoder`.
        device: `"auto"` (a GPU if there is one), `"cpu"`, `"cuda"` or `"cuda:N"`.
        precision: Of the matrix products: `"fp32"`, `"fp16"` or `"bf16"`. `"auto"` is fp32 on a
            CPU, and fp16 on a GPU if that passes a check against fp32.
        layer: Of a model with several. By default, the last. `"mlp3"` gives the activations
            inside a transformer's third MLP.
    """
    model = Model(Extractor(load_checkpoint(source, layer), device, precision))
    model._recipe = model_source(source) or source, device, precision, layer
    return model


def _reload(
    fingerprint: str, source: ModelSource, device: str, precision: str, layer: Layer | None
) -> Model:
    model = load_model(source, device=device, precision=precision, layer=layer)
    if model.fingerprint != fingerprint:
        raise ProbeError(f"{source} has changed since this model was pickled. Restore it.")
    return model


class Model:
    """A pretrained model, ready to turn texts into states. Get one from `load_model`.

    A pickle of it holds its name or path and its fingerprint, and not its weights.
    """

    _recipe: tuple[ModelSource, str, str, Layer | None]

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self.name = extractor.checkpoint.name
        self.fingerprint = extractor.checkpoint.fingerprint
        self.n_neurons = extractor.checkpoint.network.n_neurons

    def __repr__(self) -> str:
        read_out = self._extractor.checkpoint.read_out
        return f"<Model {self.name}: {self.n_neurons} neurons, {read_out} by default>"

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[object, ...]]:
        return _reload, (self.fingerprint, *self._recipe)

    def __deepcopy__(self, _: object) -> Model:
        return self  # Nothing changes it, and scikit-learn copies a pipeline for every fold.

    def encode(
        self,
        texts: Iterable[str],
        state: str | None = None,
        pool: str | None = None,
        *,
        batch_size: int | None = None,
    ) -> np.ndarray:
        """Return one float32 row per text, in input order.

        Args:
            texts: Strings of up to a million characters.
            state: `"hidden"` or `"cell"`. By default, the model's own choice.
            pool: `"final"`, or the `"mean"` or `"max"` over the text, or for a transformer
                `"first"`. By default, the model's.
            batch_size: The most texts to advance at once. It changes only speed and rounding.
        """
        read_out = self._extractor.read_out(state, pool)
        return self._extractor.encode(texts, read_out, batch_size)

    def states(self, text: str, state: str | None = None) -> np.ndarray:
        """Give every neuron after each character, as (len(text), n_neurons).

        For a model of subwords, each character has the state of its token.
        """
        return every_state(self._extractor, text, self._extractor.read_out(state, None).state)

    def trace(
        self, text: str, neuron: int, state: str | None = None, pool: str | None = None
    ) -> Trace:
        """Give a neuron's value at every character, ending in the value that `encode` gives.

        With `pool="final"` that is the state itself, and otherwise its running mean or maximum.
        """
        direction = Direction.of_neuron(self._extractor.checkpoint, neuron)
        return trace(self._extractor, [text], direction, self._extractor.read_out(state, pool))[0]
