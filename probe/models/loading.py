"""From a name or a path to a checkpoint, recognised by its content."""

from __future__ import annotations

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path

from probe.errors import error_at
from probe.models import native, openai, radford
from probe.models.checkpoint import Checkpoint

log = logging.getLogger(__name__)

NAMES = ("bundled", "radford")
RADFORD_FINGERPRINT = openai.fingerprint(radford.RELEASE.blob_ids[name] for name in openai.FILES)
_BUNDLED = Path(__file__).parents[1] / "bundled" / "bundled.safetensors"


def load_checkpoint(source: str | PathLike[str]) -> Checkpoint:
    if source == "bundled":
        return native.load(_BUNDLED, "bundled")
    path = Path(source).expanduser()
    if source == "radford":
        path = radford.find() or radford.RELEASE.ensure()
    if folder := openai.find_folder(path):
        named = folder.resolve().parent if folder.resolve().name == "model" else folder.resolve()
        checkpoint = openai.load(folder, named.name)
        if checkpoint.fingerprint == RADFORD_FINGERPRINT:
            return replace(checkpoint, name="radford")
        if "radford" in (source, checkpoint.name):
            log.warning("%s differs from OpenAI's release. Run `probe model verify`.", folder)
            return replace(checkpoint, name="not-radford")
        return checkpoint
    if _is_safetensors(path):
        return native.load(path, path.stem)
    raise error_at(
        path,
        None,
        f"{'not a known kind of model' if path.exists() else 'no such file or folder'}. Give "
        "`bundled`, `radford`, a folder with 0.npy to 14.npy, or a file from `probe model train`.",
    )


def _is_safetensors(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"  # The header's length, and then the header.
