"""One layer of a model of the Transformers library, as an `Encoder`."""

from __future__ import annotations

import copy
import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from probe.corpora.spans import Span
from probe.errors import ProbeError
from probe.float32 import full_float32
from probe.models.checkpoint import MLP, Layer, choose_layer
from probe.models.encoder import Encoder
from probe.models.products import LinearByOneDNN, is_onednn_faster

_TOKENS_PER_BATCH = 2048
_LONGEST = 16384  # tokens, for a model that states no limit: attention takes their square


class HuggingFace(Encoder):
    """Only texts with equally many tokens share a batch. So nothing is padded, or truncated."""

    def __init__(self, name: str, whole: Any, tokeniser: Any, layer: Layer | None) -> None:
        self.model_name, self._whole, self._tokeniser = name, whole.eval(), tokeniser
        self._body = whole.get_encoder() if has_decoder(whole) else whole.base_model
        self._longest = min(_n_positions(self._body), tokeniser.model_max_length)
        self.downsampling_rate = getattr(whole.config, "downsampling_rate", 0)  # CANINE's

        # Names of architectures do not tell whether a position sees what follows it. A trial does.
        first, *rest = self._tokens("A short text, and its end.")
        *_, trial = self._layers([[first, *rest], [first, *rest[::-1]]]).values()
        self.is_autoregressive = torch.allclose(trial[0, 0], trial[1, 0], rtol=1e-4, atol=1e-5)
        self.pool = "final" if self.is_autoregressive else "mean"
        self.direction = "forward" if self.is_autoregressive else "both"

        layers = self._layers([self._tokens("A short text.")], with_mlps=True)
        self.widths = {key: states.shape[-1] for key, states in layers.items()}
        self.n_layers = sum(isinstance(key, int) for key in layers) - 1
        self.n_parameters = self._body.num_parameters()
        self._choose(layer)

    def at(self, layer: Layer) -> HuggingFace:
        """Give another layer, with the same weights in memory."""
        other = copy.copy(self)
        other._choose(layer)
        return other

    def describe(self, layer: Layer) -> str:
        """Say what a layer is."""
        if not self.downsampling_rate:
            return f"MLP {layer[len(MLP) :]}" if isinstance(layer, str) else _block(layer)
        deep = [f"deep block {n + 1}" for n in range(self._whole.config.num_hidden_layers)]
        blocks = ["local character block", *deep, "final character block"]
        if isinstance(layer, str):
            return f"MLP of the {blocks[int(layer[len(MLP) :]) - 1]}"
        downsampled = f"downsampled by {self.downsampling_rate}"
        return ["embeddings", blocks[0], downsampled, *deep, "upsampled", blocks[-1]][layer]

    def to(self, device: torch.device) -> None:
        self._whole.to(device)

    def read(self, texts: Sequence[str]) -> list[np.ndarray]:
        states = dict(self.read_layers(texts, [self.layer]))
        return [states[index][0] for index in range(len(texts))]

    def read_layers(
        self, texts: Sequence[str], layers: Sequence[Layer]
    ) -> Iterator[tuple[int, list[np.ndarray]]]:
        """Yield each text's number and its states in each layer, in no particular order."""
        rows = [self._tokens(text) for text in texts]
        with_mlps = any(isinstance(layer, str) for layer in layers)
        uses_onednn = self._whole.device.type == "cpu" and is_onednn_faster(self.widths[0])
        by_length = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        for length, group in itertools.groupby(by_length, lambda index: len(rows[index])):
            while batch := list(itertools.islice(group, max(1, _TOKENS_PER_BATCH // length))):
                with LinearByOneDNN() if uses_onednn else nullcontext():
                    by_layer = self._layers([rows[index] for index in batch], with_mlps)
                arrays = [by_layer[layer].cpu().numpy() for layer in layers]
                yield from ((index, [a[n] for a in arrays]) for n, index in enumerate(batch))

    def untrained(self) -> HuggingFace:
        with torch.random.fork_rng(devices=[]), quiet():
            torch.manual_seed(0)
            drawn = type(self._whole)(copy.deepcopy(self._whole.config))
        return HuggingFace(self.name, drawn, self._tokeniser, self.layer)

    def places(self, text: str) -> list[Span]:
        """Give the characters of each token. A special token has none."""
        if getattr(self._tokeniser, "is_fast", False):
            return self._tokenise(text, return_offsets_mapping=True)["offset_mapping"] or [(0, 0)]
        # Bytes or characters, which are tokenised one character at a time.
        widths = {c: len(self._tokenise(c, add_special_tokens=False)["input_ids"]) for c in {*text}}
        inner = [(n, n + 1) for n, character in enumerate(text) for _ in range(widths[character])]
        tokens = self._tokens(text)
        n_before = int(tokens[0] == self._tokeniser.cls_token_id)
        return [(0, 0)] * n_before + inner + [(0, 0)] * (len(tokens) - n_before - len(inner))

    def ends(self, text: str) -> Sequence[int]:
        return list(itertools.accumulate((end for _, end in self.places(text)), max))

    def downsampled(self, positions: np.ndarray, n_states: int) -> np.ndarray:
        """Find the deep state that CANINE itself hands back to each position."""
        return np.minimum(positions // self.downsampling_rate + 1, n_states - 1)

    def flop(self, texts: Sequence[str]) -> float:
        n_tokens = sum(len(self._tokenise(text)["input_ids"]) for text in texts)
        n_weights = self._body.num_parameters(exclude_embeddings=True)
        if self.downsampling_rate:
            n_deep = sum(weight.numel() for weight in self._body.encoder.parameters())
            n_weights -= n_deep * (1 - 1 / self.downsampling_rate)
        return 2.0 * n_tokens * n_weights

    def unknown_share(self, texts: Sequence[str]) -> float:
        """Give the share of characters that become the token for what is unknown."""
        unknown, n_lost = self._tokeniser.unk_token_id, 0
        for text in filter(None, texts):
            if unknown in (tokens := self._tokenise(text)["input_ids"]):
                places = zip(tokens, self.places(text), strict=False)
                n_lost += sum(end - start for token, (start, end) in places if token == unknown)
        return n_lost / max(sum(map(len, texts)), 1)

    @torch.no_grad()
    @full_float32()
    def bits_per_byte(self, texts: Sequence[str]) -> float | None:
        """Only an autoregressive model with its output layer gives a text a probability."""
        if not self.is_autoregressive or not has_head(self._whole.config):
            return None
        nats = 0.0
        for text in texts:
            row = torch.tensor([self._tokens(f"\n{text}")], device=self._whole.device)
            logits = self._whole(row).logits[0, :-1]
            nats += float(torch.nn.functional.cross_entropy(logits, row[0, 1:], reduction="sum"))
        return nats / math.log(2) / sum(len(text.encode()) for text in texts)

    def _choose(self, layer: Layer | None) -> None:
        if not isinstance(layer, str):
            layer = choose_layer(layer, range(self.n_layers + 1), self.model_name)
        elif layer not in self.widths:
            n_mlps = len(self.widths) - self.n_layers - 1
            mlps = f", and {MLP}1 to {MLP}{n_mlps}" if n_mlps else ""
            raise ProbeError(
                f"{self.model_name} has layers 0 to {self.n_layers}{mlps}, and no layer {layer}. "
                "Change or drop --layer."
            )
        self.layer, self.n_neurons = layer, self.widths[layer]
        self.name = self.model_name + ("" if layer == self.n_layers else f" layer {layer}")
        self.fingerprint = self._fingerprint()

    def _tokenise(self, text: str, **options: Any) -> Any:
        whole = text.encode(errors="replace").decode()  # Tokenisers refuse a lone surrogate.
        return self._tokeniser(whole, split_special_tokens=True, verbose=False, **options)

    def _tokens(self, text: str) -> list[int]:
        tokens = self._tokenise(text)["input_ids"] or [self._tokeniser.eos_token_id or 0]
        if len(tokens) > self._longest:
            raise ProbeError(
                f"The text {text[:40]!r}... has {len(tokens):,} tokens, and the model reads "
                f"at most {self._longest:,}. Nothing is truncated. Shorten it, or change the model."
            )
        return tokens

    @torch.no_grad()
    @full_float32()
    def _layers(self, rows: list[list[int]], with_mlps: bool = False) -> dict[Layer, torch.Tensor]:
        tokens = torch.tensor(rows, device=self._whole.device)
        length = tokens.shape[1]
        # CANINE cannot pool fewer characters than its rate. Every such text is filled out alike.
        missing = max(0, self.downsampling_rate - length)
        mask, tokens = (
            torch.nn.functional.pad(t, (0, missing)) for t in (torch.ones_like(tokens), tokens)
        )
        with _inputs_of(_down_projections(self._body) if with_mlps else []) as activations:
            output = self._body(input_ids=tokens, attention_mask=mask, output_hidden_states=True)
        layers: dict[Layer, torch.Tensor] = dict(enumerate(output.hidden_states))
        if all(mlp.ndim == 3 for mlp in activations):  # An expert sees only some of the tokens.
            layers.update((f"{MLP}{n}", mlp) for n, mlp in enumerate(activations, 1))
        return {layer: states[:, :length] for layer, states in layers.items()}

    def _fingerprint(self) -> str:
        facts = self._whole.config.model_type, self.layer, self._tokens("A naïve, Short text.")
        digest = hashlib.sha256(ascii(facts).encode())
        for name, tensor in sorted(self._body.state_dict().items()):
            if "pooler" not in name:  # It is often drawn at random, and is never read.
                digest.update(tensor.cpu().contiguous().numpy().data)
        # Settings such as the number of heads show in no weight.
        settings = sorted(self._whole.config.to_diff_dict().items())
        shaping = [s for s in settings if any(k in s[0] for k in ("head", "act", "eps", "rope"))]
        digest.update(ascii(shaping).encode())
        return digest.hexdigest()


def has_head(config: Any) -> bool:
    endings = ("LMHeadModel", "ForCausalLM", "ReformerModelWithLMHead")
    return any(name.endswith(endings) for name in config.architectures or ())


def has_decoder(whole: Any) -> bool:
    children = dict(whole.named_children()).keys()
    return whole.config.is_encoder_decoder or {"encoder", "decoder"} <= children


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back the library's report on unused weights, which is expected."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)


def _block(layer: int) -> str:
    return f"block {layer}" if layer else "embeddings"


def _down_projections(body: torch.nn.Module) -> list[torch.nn.Module]:
    """Find the last matrix of each MLP, by the names that the library's architectures give it."""
    endings = ("mlp.c_proj", "down_proj", "output.dense", ".wo", "fc2", "lin2", "dense_4h_to_h")
    return [
        module
        for name, module in body.named_modules()
        if name.endswith(endings) and "attention" not in name.casefold()
    ]


@contextmanager
def _inputs_of(modules: Sequence[torch.nn.Module]) -> Iterator[list[torch.Tensor]]:
    """Collect what the modules are called with, in the order of the calls."""
    inputs: list[torch.Tensor] = []
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(lambda _, x: inputs.append(x[0])))
        yield inputs


def _n_positions(body: Any) -> int:
    stated = getattr(body.config, "max_position_embeddings", None) or 0
    table = getattr(getattr(body, "embeddings", None), "position_embeddings", None)
    reserved = getattr(table, "padding_idx", None)  # RoBERTa counts on from there.
    return _LONGEST if stated <= 0 else stated if reserved is None else stated - reserved - 1
