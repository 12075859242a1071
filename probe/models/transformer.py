"""One layer of a model of the Transformers library, as an `Encoder`."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from probe.corpora.spans import Span
from probe.devices import device_failure
from probe.errors import ProbeError
from probe.float32 import full_float32
from probe.models import fingerprints
from probe.models.anatomy import are_alike, calls_of, down_projections
from probe.models.checkpoint import MLP, Layer, choose_layer
from probe.models.encoder import Encoder
from probe.models.products import LinearByOneDNN, is_onednn_faster

_TOKENS_PER_BATCH = 2048
_LONGEST = 16384  # tokens, for a model that states no limit: attention takes their square
_TRIAL = "A short text, and its end."


class HuggingFace(Encoder):
    """Only texts with equally many tokens share a batch. So nothing is padded, or truncated."""

    def __init__(self, name: str, whole: Any, tokeniser: Any, layer: Layer | None) -> None:
        self.model_name, self._whole, self._tokeniser = name, whole.eval(), tokeniser
        self._body = whole.get_encoder() if has_decoder(whole) else whole.base_model
        self._longest = min(_n_positions(self._body), tokeniser.model_max_length)
        self.downsampling_rate = getattr(whole.config, "downsampling_rate", 0)  # CANINE's

        self._mlps = down_projections(self._body, lambda: self._layers([self._tokens(_TRIAL)]))
        layers = self._layers([self._tokens(_TRIAL)], with_mlps=True)
        self.widths = {key: states.shape[-1] for key, states in layers.items()}
        self.n_layers = sum(isinstance(key, int) for key in layers) - 1

        # Names of architectures do not tell what a position sees. Changing all the others does.
        first, *middle, last = self._tokens(_TRIAL)
        other = self._layers([[first, *[first] * len(middle), last]])
        self.is_autoregressive = are_alike(*(run[self.n_layers][0, 0] for run in (layers, other)))
        self._has_embeddings = are_alike(*(run[0][0, -1] for run in (layers, other)))
        self.pool = "final" if self.is_autoregressive else "mean"
        # Reformer sorts a long text into buckets, so that what follows decides what is attended to.
        is_hashed = "lsh" in (getattr(whole.config, "attn_layers", None) or ())
        self.direction = "forward" if self.is_autoregressive and not is_hashed else "both"

        self.n_parameters = self._body.num_parameters()
        self._identity = self._body, whole.config, self._tokens(fingerprints.SAMPLE_TEXT)
        vocabulary = tokeniser.get_vocab() if getattr(tokeniser, "is_fast", False) else {}
        self._weights_digest = fingerprints.of_weights(*self._identity, vocabulary)
        self._choose(layer)

    def at(self, layer: Layer) -> HuggingFace:
        """Give another layer, with the same weights in memory."""
        other = copy.copy(self)
        other._choose(layer)
        return other

    def describe(self, layer: Layer) -> str:
        """Say what a layer is."""
        if not self.downsampling_rate:
            return f"MLP {layer[len(MLP) :]}" if isinstance(layer, str) else self._block(layer)
        deep = [f"deep block {n + 1}" for n in range(self._whole.config.num_hidden_layers)]
        blocks = ["local character block", *deep, "final character block"]
        if isinstance(layer, str):
            return f"MLP of the {blocks[int(layer[len(MLP) :]) - 1]}"
        downsampled = f"downsampled by {self.downsampling_rate}"
        return ["embeddings", blocks[0], downsampled, *deep, "upsampled", blocks[-1]][layer]

    def to(self, device: torch.device) -> None:
        self._whole.to(device)

    def earlier_fingerprints(self) -> Iterator[str]:
        return fingerprints.of_earlier_releases(*self._identity, self.layer)

    def read(self, texts: Sequence[str]) -> list[np.ndarray]:
        by_text: dict[int, np.ndarray] = {}
        for numbers, (states,) in self.read_layers(texts, [self.layer]):
            by_text.update(zip(numbers, states.cpu().numpy(), strict=True))
        return [by_text[number] for number in range(len(texts))]

    def read_layers(
        self, texts: Sequence[str], layers: Sequence[Layer]
    ) -> Iterator[tuple[list[int], list[torch.Tensor]]]:
        """Yield batches: the numbers of some texts, and by layer (n_texts, n_states, width)."""
        rows = [self._tokens(text) for text in texts]
        with_mlps = any(isinstance(layer, str) for layer in layers)
        uses_onednn = self._whole.device.type == "cpu" and is_onednn_faster(self.widths[0])
        by_length = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        for length, group in itertools.groupby(by_length, lambda index: len(rows[index])):
            while batch := list(itertools.islice(group, max(1, _TOKENS_PER_BATCH // length))):
                try:
                    with LinearByOneDNN() if uses_onednn else nullcontext():
                        by_layer = self._layers([rows[index] for index in batch], with_mlps)
                except RuntimeError as failure:
                    raise device_failure(self._whole.device, failure) from failure
                yield batch, [by_layer[layer] for layer in layers]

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
        alone = {c: self._tokenise(c, add_special_tokens=False)["input_ids"] for c in {*text}}
        inner = [(n, n + 1) for n, character in enumerate(text) for _ in alone[character]]
        tokens = self._tokens(text)
        n_before = int(tokens[0] == self._tokeniser.cls_token_id)
        if tokens[n_before:][: len(inner)] != [token for c in text for token in alone[c]]:
            raise ProbeError(
                f"The tokeniser of {self.model_name} gives no offsets, so no part of a text can be "
                "found among its tokens. Read whole texts, or choose another model."
            )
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
            with self._undisturbed():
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
        self.fingerprint = f"{self._weights_digest} {layer}"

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
        if max(tokens) >= getattr(self._whole.config, "vocab_size", math.inf):
            raise ProbeError(
                f"The tokeniser of {self.model_name} has more tokens than the model, and "
                f"{text[:40]!r} uses one. Call resize_token_embeddings, and save the model again."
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
        with calls_of(self._mlps if with_mlps else []) as calls, self._undisturbed():
            output = self._body(input_ids=tokens, attention_mask=mask, output_hidden_states=True)
        layers: dict[Layer, torch.Tensor] = dict(enumerate(output.hidden_states))
        for n, call in enumerate(calls, 1):  # OPT joins the batch's texts into one.
            layers[f"{MLP}{n}"] = call.input.reshape(len(rows), -1, call.input.shape[-1])
        return {layer: states[:, :length] for layer, states in layers.items()}

    @contextmanager
    def _undisturbed(self) -> Iterator[None]:
        """Reformer seeds torch, and BigBird drops its sparse attention for good at a short text."""
        device = self._whole.device
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), quiet():
            yield
            if hasattr(self._body, "set_attention_type"):
                self._body.set_attention_type(self._whole.config.attention_type)

    def _block(self, layer: int) -> str:
        if self._has_embeddings:
            return f"block {layer}" if layer else "embeddings"
        return f"block {layer + 1}" if layer < self.n_layers else f"block {layer}, normalised"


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


def _n_positions(body: Any) -> int:
    stated = getattr(body.config, "max_position_embeddings", None) or 0
    table = getattr(getattr(body, "embeddings", None), "position_embeddings", None)
    reserved = getattr(table, "padding_idx", None)  # RoBERTa counts on from there.
    return _LONGEST if stated <= 0 else stated if reserved is None else stated - reserved - 1
