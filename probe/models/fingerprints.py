"""What identifies the states of a Transformers model: its weights, settings and tokeniser."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

from probe.models.checkpoint import Layer

SAMPLE_TEXT = "A naïve, Short text."  # Its tokens stand for the tokeniser's rules.
_SHAPING = "head", "act", "eps", "rope"  # Settings such as the number of heads show in no weight.
_REACH = "is_decoder", "sliding_window", "window_size"  # of attention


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
