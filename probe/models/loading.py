"""From a name or a path to a checkpoint, recognised by its content, at one layer or several."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from probe.errors import ProbeError, error_at
from probe.files import expanded, pinned
from probe.models import radford
from probe.models.checkpoint import (
    ALL_LAYERS,
    ALL_MLPS,
    MLP,
    Checkpoint,
    Layer,
    ReadOut,
    choose_layer,
)
from probe.models.encoder import Encoder
from probe.models.formats import (
    flair,
    guillitte,
    huggingface,
    native,
    nvidia,
    openai,
    pickles,
    stanza,
)
from probe.models.formats.weights import Weights
from probe.models.recurrent import LSTM
from probe.models.transformer import HuggingFace

log = logging.getLogger(__name__)

NAMES = ("bundled", "radford")
HUB_PREFIX = "hf:"
RADFORD_FINGERPRINT = openai.fingerprint(radford.RELEASE.blob_ids[name] for name in openai.FILES)
_BUNDLED = Path(__file__).parents[1] / "bundled" / "bundled.safetensors"
_TORCH_FORMATS = (guillitte, nvidia, flair, stanza)

ModelSource = str | PathLike[str] | Encoder


def load_checkpoint(source: ModelSource, layer: Layer | None = None) -> Checkpoint:
    if isinstance(source, Encoder):
        if layer is not None:
            raise ProbeError("An Encoder chooses its own layer. Leave `layer` out.")
        return _from_encoder(source, "python")
    if not isinstance(source, str | PathLike):
        raise ProbeError(f"{source!r:.60} is no model. Give a name, a path or a probe.Encoder.")
    if isinstance(source, str) and source.startswith(HUB_PREFIX):
        return _from_encoder(
            huggingface.load(source.removeprefix(HUB_PREFIX), layer), "huggingface"
        )
    if source not in NAMES and (expanded(source) / "config.json").is_file():
        return load_checkpoint(f"{HUB_PREFIX}{expanded(source).resolve()}", layer)
    return _at_layer(_load_recurrent(source), layer)


def model_source(model: ModelSource) -> str:
    """Say how to load a model again, from any working folder. An `Encoder` has no such name."""
    if isinstance(model, Encoder):
        return ""
    if not isinstance(model, str):
        return pinned(str(Path(model)))
    name = model.removeprefix(HUB_PREFIX)
    if name == model:
        return pinned(model, NAMES)
    return HUB_PREFIX + (pinned(name) if Path(name).is_dir() else name)


def earlier_fingerprints(checkpoint: Checkpoint) -> Iterator[str]:
    """Yield what a checkpoint may be called in a run folder of version 1. That takes a while."""
    network = checkpoint.network
    if isinstance(network, HuggingFace):
        yield from (_of_encoder(earlier, network) for earlier in network.earlier_fingerprints())


class ModelLayer(NamedTuple):
    layer: Layer
    description: str
    depth: float  # from 0 at the input to 1 at the top
    checkpoint: Checkpoint


def choose_layers(top: Checkpoint, asked: Sequence[Layer]) -> list[ModelLayer]:
    """Give those of the `asked` layers that a model has: by default, its last.

    A model with a single layer gives that one, so that it can stand beside deeper models.
    """
    network = top.network
    offered: list[Layer] = list(range(1, _count_layers(top) + 1))
    if isinstance(network, HuggingFace):
        offered = list(network.widths)
    blocks = [layer for layer in offered if isinstance(layer, int)]
    mlps = [layer for layer in offered if isinstance(layer, str)]
    meanings: dict[Layer, Sequence[Layer]] = {ALL_LAYERS: blocks, ALL_MLPS: mlps}
    meanings |= {layer: [layer] for layer in offered}
    meanings |= {-n: [layer] for n, layer in enumerate(reversed(blocks), 1)}

    chosen = {layer for name in asked or [-1] for layer in meanings.get(name, ())}
    lacking = [str(name) for name in asked if not meanings.get(name)]
    if lacking:
        fault = f"{top.name} has no layer {' or '.join(lacking)}."
        if not chosen and len(offered) > 1:
            raise ProbeError(f"{fault} It has {blocks[0]} to {blocks[-1]}. Change --layer.")
        log.warning("%s It is read at %s.", fault, "the others" if chosen else "its only layer")

    def described(layer: Layer) -> ModelLayer:
        depth = layer / blocks[-1] if isinstance(layer, int) else int(layer[len(MLP) :]) / len(mlps)
        words = network.describe(layer) if isinstance(network, HuggingFace) else "recurrent"
        return ModelLayer(
            layer, words, depth, top if layer == blocks[-1] else _at_layer(top, layer)
        )

    return [described(layer) for layer in offered if layer in chosen or not chosen]


def _count_layers(checkpoint: Checkpoint) -> int:
    """Count those of a model that is not Hugging Face's."""
    return len(checkpoint.network.layers) if isinstance(checkpoint.network, LSTM) else 1


def _at_layer(checkpoint: Checkpoint, layer: Layer | None) -> Checkpoint:
    """Read a model that was loaded at its last layer at another."""
    network = checkpoint.network
    n_layers = _count_layers(checkpoint)
    if isinstance(network, HuggingFace) and layer is not None:
        return _from_encoder(network.at(layer), checkpoint.format)
    layer = choose_layer(layer, range(1, n_layers + 1), checkpoint.name)
    if not isinstance(network, LSTM) or layer == n_layers:
        return checkpoint
    name = f"{checkpoint.name} layer {layer}"
    fingerprint = _digest(f"{checkpoint.fingerprint} layer {layer}")
    return Checkpoint(name, checkpoint.format, network.up_to(layer), fingerprint)


def _from_encoder(encoder: Encoder, format: str) -> Checkpoint:
    for attribute in ("name", "fingerprint", "n_neurons"):
        if not getattr(encoder, attribute, None):
            raise ProbeError(f"{type(encoder).__name__} has no {attribute}. Set that attribute.")
    fingerprint = _of_encoder(encoder.fingerprint, encoder)
    return Checkpoint(str(encoder.name), format, encoder, fingerprint, ReadOut(pool=encoder.pool))


def _of_encoder(fingerprint: str, encoder: Encoder) -> str:
    return _digest(f"{fingerprint} {encoder.n_neurons}")  # It becomes a file name.


def _load_recurrent(source: str | PathLike[str]) -> Checkpoint:
    if source == "bundled":
        return native.load(_BUNDLED, "bundled")
    path = expanded(source)
    if source == "radford":
        path = radford.find() or radford.RELEASE.ensure()
    folder = openai.find_folder(path)
    if folder:
        checkpoint = openai.load(folder, _folder_name(folder))
        if checkpoint.fingerprint == RADFORD_FINGERPRINT:
            return replace(checkpoint, name="radford")
        if "radford" in (source, checkpoint.name):
            log.warning("%s differs from OpenAI's release. Run `probe model verify`.", folder)
            return replace(checkpoint, name="not-radford")
        return checkpoint
    folder = guillitte.find_folder(path)
    if folder:
        return Checkpoint(_folder_name(folder), guillitte.FORMAT, *guillitte.read_folder(folder))
    if path.is_file() and pickles.is_torch_file(path):
        return _load_torch_file(path)
    if path.is_file() and _is_safetensors(path):
        return native.load(path, path.stem)
    raise error_at(
        path,
        None,
        f"{'not a known kind of model' if path.exists() else 'no such file or folder'}. Give "
        "`bundled`, `radford`, hf:NAME, a file from `probe model train`, or a checkpoint of "
        "OpenAI's, guillitte's, NVIDIA's, Flair's or Stanza's.",
    )


def _load_torch_file(path: Path) -> Checkpoint:
    content = pickles.load(path)
    weights = Weights(content)
    for reader in _TORCH_FORMATS:
        if reader.recognises(weights):
            try:
                return Checkpoint(path.stem, reader.FORMAT, *reader.read(weights, content))
            except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
                cause = error if isinstance(error, ProbeError) else f"it is malformed ({error!r})"
                raise error_at(
                    path,
                    None,
                    f"this looks like a {reader.FORMAT} model, but {cause}. "
                    "Download it again, or wrap the model in a probe.Encoder.",
                ) from None
    raise error_at(
        path,
        None,
        "a PyTorch file, but no character model of guillitte's, NVIDIA's, Flair's or Stanza's. "
        "Wrap the model in a probe.Encoder, or give its states with --features.",
    )


def _folder_name(folder: Path) -> str:
    whole = folder.resolve()
    return (whole.parent if whole.name in ("model", "weights") else whole).name


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"  # The header's length, and then the header.
