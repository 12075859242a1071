"""One layer of a model of the Transformers library, as an `Encoder`.

Nothing is padded, since padding would change CANINE's states even under a mask. The exception is
a text too short for CANINE to pool, which is always filled out to four tokens.

In CANINE, layer 1 is the local character block. Layer 2 and the deep blocks 3 to 14 have one state
for four characters, and a character gets the one that the model itself hands back to it. Layers 15
and 16 are upsampled to characters again.

A Reformer with 258 symbols, such as `google/reformer-enwik8`, has no tokeniser and reads UTF-8
bytes. Its hashing gets a fixed seed. It lets later text change earlier states, so the controls are
given all of the text.
"""

from __future__ import annotations

import copy
import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.utils.rnn import pad_sequence
from torch.utils.hooks import RemovableHandle

from probe.corpora.spans import Span
from probe.devices import device_failure, full_float32
from probe.errors import ProbeError
from probe.models.checkpoint import MLP, Layer, choose_layer
from probe.models.encoder import Encoder
from probe.models.products import LinearByOneDNN, is_onednn_faster

_ROUNDING = 3e-6  # relative; what a position does not see changes it by no more

SAMPLE_TEXT = "A naïve, Short text."  # Its tokens stand for the tokeniser's rules.
_SHAPING = "head", "act", "eps", "rope"  # Settings such as the number of heads show in no weight.
_REACH = "is_decoder", "sliding_window", "window_size"  # of attention

_TOKENS_PER_BATCH = 2048
_LONGEST = 16384  # tokens, for a model that states no limit: attention takes their square
_TRIAL = "A short text, and its end."


# Finding the parts of a Transformers model by trying it, since their names cannot be trusted.


class Call(NamedTuple):
    module: Module
    input: Tensor
    output_width: int


@contextmanager
def calls_of(modules: Iterable[Module]) -> Iterator[list[Call]]:
    """Collect the calls of some modules, in their order."""
    calls: list[Call] = []

    def note(module: Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if inputs and torch.is_tensor(output):
            calls.append(Call(module, inputs[0], output.shape[-1]))

    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(note))
        yield calls


def down_projections(body: Module, run: Callable[[], object]) -> list[Module]:
    """Find the last matrix of each MLP: one that leads back from where the one before it led.

    A model whose experts each see only some of the tokens has none.
    """
    names = {module: name.casefold() for name, module in body.named_modules() if _is_matrix(module)}
    with calls_of(names) as calls:
        run()
    last: dict[Module, None] = {}
    for up, down in pairwise(calls):
        width = down.input.shape[-1]
        leads_back = down.output_width == up.input.shape[-1] and down.input is not up.input
        is_attention = any(
            word in names[down.module] + names[up.module] for word in ("attn", "attention")
        )
        if leads_back and up.output_width in (width, 2 * width):  # A gate may share its matrix.
            last |= {} if is_attention or up.module in last else {down.module: None}
    return [] if any("experts" in names[module] for module in last) else list(last)


class Site(NamedTuple):
    """Where a layer's states can be changed: as a module's first input, or its first output."""

    module: Module
    is_input: bool

    def hooked(self, change: Callable[[Tensor], Tensor]) -> RemovableHandle:
        def with_first_changed(passed: Any) -> Any:
            if torch.is_tensor(passed):
                return change(passed)
            if type(passed) in (tuple, list) and passed and torch.is_tensor(passed[0]):
                return type(passed)([change(passed[0]), *passed[1:]])
            return passed

        if self.is_input:
            return self.module.register_forward_pre_hook(lambda _, x: with_first_changed(x))
        return self.module.register_forward_hook(lambda _, __, y: with_first_changed(y))


def site_of(body: Module, run: Callable[[], Tensor]) -> Site | None:
    """Find the module that makes the states which `run` gives, or else the first to take them."""
    passed: list[tuple[Site, Tensor]] = []

    def note(site: Site, tensor: Tensor) -> Tensor:
        passed.append((site, tensor))
        return tensor

    with ExitStack() as hooks:
        for site in itertools.starmap(Site, itertools.product(body.modules(), (True, False))):
            hooks.enter_context(site.hooked(partial(note, site)))
        states = run()
    return next((site for site, tensor in passed if torch.equal(tensor, states)), None)


def are_alike(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).norm() <= _ROUNDING * first.norm())


def _is_matrix(module: Module) -> bool:
    return isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D"  # GPT-2's


# What identifies the states of a Transformers model: its weights, settings and tokeniser.


def of_weights(body: Any, config: Any, tokens: list[int], vocabulary: dict[str, int]) -> str:
    """Give what is hashed once for all layers. It is the same under Transformers 4 and 5."""
    digest = _with_weights(body, (config.model_type, tokens))
    settings = config.to_dict()
    rope = settings.get("rope_parameters") or settings.get("rope_scaling") or {}
    rope = {"rope_theta": settings.get("rope_theta")} | rope
    shaping = {key: value for key, value in _shaping(config.to_diff_dict()) if "rope" not in key}
    shaping |= {key: value for key, value in rope.items() if value not in (None, "default")}
    shaping |= {key: settings[key] for key in _REACH if settings.get(key)}
    digest.update(ascii((sorted(shaping.items()), sorted(vocabulary.items()))).encode())
    return digest.hexdigest()


def of_earlier_releases(body: Any, config: Any, tokens: list[int], layer: Layer) -> Iterator[str]:
    """Yield what releases up to 0.2.0 gave: under this Transformers, and then under version 4."""
    weights = _with_weights(body, (config.model_type, layer, tokens))
    settings = config.to_diff_dict()
    before_renaming = dict(settings)
    if rope := dict(before_renaming.pop("rope_parameters", None) or {}):
        before_renaming["rope_theta"] = rope.pop("rope_theta", None)
        before_renaming["rope_scaling"] = None if rope.get("rope_type") == "default" else rope
    for variant in (settings, before_renaming):
        digest = weights.copy()
        digest.update(ascii(_shaping(variant)).encode())
        yield digest.hexdigest()


def _with_weights(body: Any, facts: object) -> Any:
    digest = hashlib.sha256(ascii(facts).encode())
    for name, tensor in sorted(body.state_dict().items()):
        if "pooler" not in name:  # It is often drawn at random, and is never read.
            digest.update(tensor.cpu().contiguous().numpy().data)
    return digest


def _shaping(settings: dict[str, Any]) -> list[tuple[str, Any]]:
    return [item for item in sorted(settings.items()) if any(word in item[0] for word in _SHAPING)]


# One layer of a model of the Transformers library, as an `Encoder`.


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
        self._identity = self._body, whole.config, self._tokens(SAMPLE_TEXT)
        vocabulary = tokeniser.get_vocab() if getattr(tokeniser, "is_fast", False) else {}
        self._weights_digest = of_weights(*self._identity, vocabulary)
        self._sites: dict[Layer, Site] = {}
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
        return of_earlier_releases(*self._identity, self.layer)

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

    @property
    def predicts(self) -> bool:
        """Only an autoregressive model with its output layer gives a text a probability."""
        return self.is_autoregressive and has_head(self._whole.config)

    def opened(self, text: str) -> list[int]:
        """Give a text's tokens after a start marker, so that the first is predicted too."""
        markers = getattr(self._tokeniser, "bos_token_id", None), self._tokeniser.eos_token_id
        start = next((marker for marker in markers if marker is not None), None)
        if start is None:
            return self._tokens(f"\n{text}")
        tokens = self._tokens(text)
        has_start = tokens[0] in (start, self._tokeniser.cls_token_id)
        return tokens if has_start else self._checked(text, [start, *tokens])

    def predict(
        self, texts: Sequence[str], change: Callable[[Tensor], Tensor]
    ) -> list[tuple[Tensor, Tensor]]:
        """Let `change` replace the layer's states, for all the layers above it.

        Give each text's log-probabilities (n_tokens - 1,) and those states (n_tokens, n_neurons).
        """
        if self.direction != "forward" and len(texts) > 1:  # Padding would be seen.
            return [self.predict([text], change)[0] for text in texts]
        rows = [torch.tensor(self.opened(text), device=self._whole.device) for text in texts]
        tokens, changed = pad_sequence(rows, batch_first=True), []

        def change_and_keep(states: Tensor) -> Tensor:
            changed.append(change(states))
            return changed[-1]

        is_plain = self._whole.device.type == "cpu" and not torch.is_grad_enabled()
        uses_onednn = is_plain and is_onednn_faster(self.widths[0])
        with (
            self._site().hooked(change_and_keep),
            self._undisturbed(),
            LinearByOneDNN() if uses_onednn else nullcontext(),
        ):
            logits = self._whole(input_ids=tokens, attention_mask=torch.ones_like(tokens)).logits
        if len(changed) != 1:
            raise self._cannot_change()
        logs = logits.log_softmax(-1)[:, :-1].gather(2, tokens[:, 1:, None])[..., 0]
        states = changed[0].reshape(len(rows), -1, self.n_neurons)
        return [(logs[n, : len(row) - 1], states[n, : len(row)]) for n, row in enumerate(rows)]

    @torch.no_grad()
    @full_float32()
    def bits_per_byte(self, texts: Sequence[str]) -> float | None:
        if not self.predicts:
            return None
        nats = 0.0
        for text in texts:
            row = torch.tensor([self._tokens(f"\n{text}")], device=self._whole.device)
            with self._undisturbed():
                logits = self._whole(row).logits[0, :-1]
            nats += float(torch.nn.functional.cross_entropy(logits, row[0, 1:], reduction="sum"))
        return nats / math.log(2) / sum(len(text.encode()) for text in texts)

    def _site(self) -> Site:
        if self.layer not in self._sites:
            site: Site | None
            if isinstance(self.layer, str):
                site = Site(self._mlps[int(self.layer[len(MLP) :]) - 1], is_input=True)
            else:
                trial = [self._tokens(_TRIAL)]
                site = site_of(self._body, lambda: self._layers(trial)[self.layer])
            if not site:
                raise self._cannot_change()
            self._sites[self.layer] = site
        return self._sites[self.layer]

    def _cannot_change(self) -> ProbeError:
        return ProbeError(
            f"No one module of {self.model_name} passes on layer {self.layer}, so its neurons "
            "cannot be held. Choose another --layer."
        )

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
        return self._checked(text, tokens)

    def _checked(self, text: str, tokens: list[int]) -> list[int]:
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
