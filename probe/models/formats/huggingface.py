"""Models of the Transformers library, as `hf:NAME`. That library is an optional extra."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from probe.errors import ProbeError, first_line
from probe.models.checkpoint import Layer
from probe.models.transformer import HuggingFace, has_decoder, has_head, quiet


class _Bytes:
    """Stands in for the tokeniser that Reformer's enwik8 model lacks. Symbols 0 and 1 are spare."""

    n_symbols = 258
    model_max_length = 1 << 30
    cls_token_id = eos_token_id = unk_token_id = None

    def __call__(self, text: str, **_: Any) -> dict[str, list[int]]:
        return {"input_ids": [byte + 2 for byte in text.encode()]}


def load(name: str, layer: Layer | None) -> HuggingFace:
    """Load from the hub or from a folder. Code that comes with a model is never run."""
    try:
        import transformers
    except ImportError:
        raise ProbeError(
            f"hf:{name} needs the Transformers library. Run `pip install transformers`."
        ) from None
    source, revision = name, ""
    if not Path(name).is_dir():
        source, _, revision = name.partition("@")
    if revision and Path(source).is_dir():
        raise ProbeError(f"hf:{source} is a folder, which has no revisions. Drop @{revision}.")
    safely: dict[str, Any] = {"trust_remote_code": False, "revision": revision or "main"}
    title = Path(source).name or Path.cwd().name
    if revision:
        title += f"@{revision}"
    try:
        with quiet(), _without_hub_kernels():
            config = transformers.AutoConfig.from_pretrained(source, **safely)
            _make_repeatable(config)
            kind = transformers.AutoModelForCausalLM if has_head(config) else transformers.AutoModel
            read = partial(
                kind.from_pretrained,
                source,
                config=config,
                dtype=torch.float32,
                weights_only=True,
                output_loading_info=True,
                **safely,
            )
            try:  # It is named, since the model's own choice could be a kernel to download.
                whole, report = read(attn_implementation="sdpa")
            except ValueError:
                whole, report = read(attn_implementation="eager")
            unread = ("pooler", "decoder.") if has_decoder(whole) else ("pooler",)
            absent = report["missing_keys"]
            missing = [key for key in absent if not any(part in key for part in unread)]
            if missing:
                raise ProbeError(f"hf:{name} lacks weights, such as {min(missing)}. Save it again.")
            if config.model_type == "reformer" and config.vocab_size == _Bytes.n_symbols:
                return HuggingFace(title, whole, _Bytes(), layer)
            tokeniser = transformers.AutoTokenizer.from_pretrained(source, **safely)
            if len(tokeniser) <= len(tokeniser.all_special_ids) + 2:  # made up, for want of files
                raise ProbeError(f"hf:{name} has no tokeniser. Save one beside the model.")
            return HuggingFace(title, whole, tokeniser, layer)
    except ProbeError:
        raise
    except Exception as error:  # The hub, the files and each architecture have their own errors.
        raise ProbeError(
            f"hf:{name} could not be loaded: {first_line(error)} Check the name, or the folder, "
            "and the network. It must be a text model that needs no code of its own."
        ) from None


@contextmanager
def _without_hub_kernels() -> Iterator[None]:
    """The library would fetch and import kernels for some architectures, even from a folder."""
    # Its search for flash attention pays no heed to the variable.
    search = "transformers.utils.import_utils.is_flash_attn_kernel_fallback_available"
    with (
        patch.dict(os.environ, USE_HUB_KERNELS="NO"),
        patch(search, lambda **_: False, create=True),
    ):
        yield


def _make_repeatable(config: Any) -> None:
    config.use_cache = False
    config.chunk_size_feed_forward = 0  # In chunks, one MLP would look like several.
    if getattr(config, "hash_seed", 0) is None:  # Reformer would hash anew on every call.
        config.hash_seed = 0
