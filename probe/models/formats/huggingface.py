"""Models of the Transformers library, as `hf:NAME`. That library is an optional extra."""

from __future__ import annotations

import copy
import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from probe.errors import ProbeError
from probe.models.checkpoint import choose_layer
from probe.models.encoder import Encoder

_TOKENS_PER_BATCH = 2048
_LONGEST = 16384  # tokens, for a model that states no limit: attention takes their square


class HuggingFace(Encoder):
    """Only texts with equally many tokens share a batch. So nothing is padded, or truncated."""

    def __init__(self, name: str, whole: Any, tokeniser: Any, layer: int | None) -> None:
        self._whole, self._tokeniser = whole.eval(), tokeniser
        self._body = whole.get_encoder() if _has_decoder(whole) else whole.base_model
        self._longest = min(_n_positions(self._body), tokeniser.model_max_length)

        # Names of architectures do not tell whether a position sees what follows it. A trial does.
        first, *rest = self._tokens("A short text, and its end.")
        trial = self._layers([[first, *rest], [first, *rest[::-1]]])[-1]
        self.is_autoregressive = torch.allclose(trial[0, 0], trial[1, 0], rtol=1e-4, atol=1e-5)
        self.pool = "final" if self.is_autoregressive else "mean"

        layers = self._layers([self._tokens("A short text.")])
        self.n_layers = len(layers) - 1
        self.layer = choose_layer(layer, range(len(layers)), name)
        self.name = name if self.layer == self.n_layers else f"{name} layer {self.layer}"
        self.n_neurons = layers[self.layer].shape[-1]
        self.n_parameters = self._body.num_parameters()
        self.fingerprint = self._fingerprint()

    def to(self, device: torch.device) -> None:
        self._whole.to(device)

    def read(self, texts: Sequence[str]) -> list[np.ndarray]:
        rows = [self._tokens(text) for text in texts]
        states: dict[int, np.ndarray] = {}
        by_length = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        for length, group in itertools.groupby(by_length, lambda index: len(rows[index])):
            while batch := list(itertools.islice(group, max(1, _TOKENS_PER_BATCH // length))):
                found = self._layers([rows[index] for index in batch])[self.layer]
                states.update(zip(batch, found.cpu().numpy(), strict=True))
        return [states[index] for index in range(len(rows))]

    def untrained(self) -> HuggingFace:
        with torch.random.fork_rng(devices=[]), _quiet():
            torch.manual_seed(0)
            drawn = type(self._whole)(copy.deepcopy(self._whole.config))
        return HuggingFace(self.name, drawn, self._tokeniser, self.layer)

    def ends(self, text: str) -> Sequence[int]:
        if getattr(self._tokeniser, "is_fast", False):
            spans = self._tokenise(text, return_offsets_mapping=True)["offset_mapping"]
            return list(itertools.accumulate((end for _, end in spans), max)) or [0]
        # Bytes or characters, which are tokenised one character at a time.
        widths = [len(self._tokenise(c, add_special_tokens=False)["input_ids"]) for c in text]
        inner = np.repeat(np.arange(1, len(text) + 1), widths).tolist()
        n_before = int(self._tokens(text)[0] == self._tokeniser.cls_token_id)
        n_after = len(self._tokens(text)) - n_before - len(inner)
        return [0] * n_before + inner + [len(text)] * n_after

    def flop(self, texts: Sequence[str]) -> float:
        n_tokens = sum(len(self._tokenise(text)["input_ids"]) for text in texts)
        return 2.0 * n_tokens * self._body.num_parameters(exclude_embeddings=True)

    @torch.no_grad()
    def bits_per_byte(self, texts: Sequence[str]) -> float | None:
        """Only an autoregressive model with its output layer gives a text a probability."""
        if not self.is_autoregressive or not _has_head(self._whole.config):
            return None
        nats = 0.0
        for text in texts:
            row = torch.tensor([self._tokens(f"\n{text}")], device=self._whole.device)
            logits = self._whole(row).logits[0, :-1]
            nats += float(torch.nn.functional.cross_entropy(logits, row[0, 1:], reduction="sum"))
        return nats / math.log(2) / sum(len(text.encode()) for text in texts)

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
    def _layers(self, rows: list[list[int]]) -> Sequence[torch.Tensor]:
        tokens = torch.tensor(rows, device=self._whole.device)
        length = tokens.shape[1]
        # CANINE cannot pool fewer characters than its rate. Every such text is filled out alike.
        missing = max(0, getattr(self._whole.config, "downsampling_rate", 0) - length)
        mask, tokens = (
            torch.nn.functional.pad(t, (0, missing)) for t in (torch.ones_like(tokens), tokens)
        )
        output = self._body(input_ids=tokens, attention_mask=mask, output_hidden_states=True)
        return [states[:, :length] for states in output.hidden_states]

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


def load(name: str, layer: int | None) -> HuggingFace:
    """Load from the hub or from a folder. Code that comes with a model is never run."""
    try:
        import transformers
    except ImportError:
        raise ProbeError(
            f"hf:{name} needs the Transformers library. Run `pip install transformers`."
        ) from None
    safely: dict[str, Any] = {"trust_remote_code": False}
    try:
        with _quiet():
            config = transformers.AutoConfig.from_pretrained(name, **safely)
            kind = (
                transformers.AutoModelForCausalLM if _has_head(config) else transformers.AutoModel
            )
            read = partial(
                kind.from_pretrained,
                name,
                dtype=torch.float32,
                weights_only=True,
                output_loading_info=True,
                **safely,
            )
            try:  # It is named, since the model's own choice could be a kernel to download.
                whole, report = read(attn_implementation="sdpa")
            except ValueError:
                whole, report = read(attn_implementation="eager")
            tokeniser = transformers.AutoTokenizer.from_pretrained(name, **safely)
            unread = ("pooler", *["decoder."] * _has_decoder(whole))
            if missing := [k for k in report["missing_keys"] if not any(u in k for u in unread)]:
                raise ProbeError(f"hf:{name} lacks weights, such as {min(missing)}. Save it again.")
            if len(tokeniser) <= len(tokeniser.all_special_ids):  # made up, for want of files
                raise ProbeError(f"hf:{name} has no tokeniser. Save one beside the model.")
            return HuggingFace(Path(name).name, whole, tokeniser, layer)
    except ProbeError:
        raise
    except Exception as error:  # The hub, the files and each architecture have their own errors.
        cause = str(error).strip().partition("\n")[0]
        raise ProbeError(
            f"hf:{name} could not be loaded: {cause} Check the name, or the folder, and the "
            "network. It must be a text model that needs no code of its own."
        ) from None


def _has_head(config: Any) -> bool:
    return any(a.endswith(("LMHeadModel", "ForCausalLM")) for a in config.architectures or ())


def _has_decoder(whole: Any) -> bool:
    return (
        whole.config.is_encoder_decoder
        or {"encoder", "decoder"} <= dict(whole.named_children()).keys()
    )


def _n_positions(body: Any) -> int:
    stated = getattr(body.config, "max_position_embeddings", None) or 0
    table = getattr(getattr(body, "embeddings", None), "position_embeddings", None)
    reserved = getattr(table, "padding_idx", None)  # RoBERTa counts on from there.
    return _LONGEST if stated <= 0 else stated if reserved is None else stated - reserved - 1


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the library's report on unused weights, which is expected."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
