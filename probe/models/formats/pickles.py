"""Reading what `torch.save` wrote, in the zip or the older format, without running any of it.

`torch.load` will not do: its safe mode refuses Flair's pickle protocol, and it hands TorchScript
archives to an interpreter. Here no name in a file is ever imported. Each one on a short list gets
a stand-in that only holds data, and any other is refused.
"""

from __future__ import annotations

import io
import math
import pickle
import zipfile
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from probe.errors import ProbeError, error_at

_ZIP_MAGIC = b"PK\x03\x04"
_OLD_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_MOST_EXPANSION = 20  # torch does not compress, and weights hardly would.
_STORAGES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
# Objects that checkpoints keep their weights and settings in, or beside.
_STOOD_IN_FOR = {
    "argparse.Namespace",
    "builtins.int",
    "builtins.list",
    "builtins.set",
    "flair.data.Dictionary",
    "models.StackedLSTM",
    "models.mLSTM",
    "numpy._core.multiarray.scalar",
    "numpy.core.multiarray.scalar",
    "numpy.dtype",
    "torch.autograd.variable.Variable",
    "torch.device",
    "torch.nn.backends.thnn._get_thnn_function_backend",
    "torch.nn.modules.dropout.Dropout",
    "torch.nn.modules.linear.Linear",
    "torch.nn.modules.sparse.Embedding",
    "torch.nn.parameter.Parameter",
}


class StandIn:
    """Keeps the `arguments` and the `state` that another program's object was saved with."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def is_torch_file(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(32)
    if zipfile.is_zipfile(path) and head.startswith(_ZIP_MAGIC):  # So is a spreadsheet.
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return any(name.endswith(".pkl") for name in archive.namelist())
    return head.startswith(_ZIP_MAGIC) or _OLD_MAGIC in head


def load(path: Path) -> Any:
    """Return the saved object, with tensors on the CPU and a `StandIn` for each foreign object."""
    with path.open("rb") as file:
        try:
            is_zip = file.read(4) == _ZIP_MAGIC
            file.seek(0)
            n_bytes = path.stat().st_size
            return _load_zip(file, n_bytes) if is_zip else _load_old(file, n_bytes)
        except ProbeError as error:
            raise error_at(path, None, str(error)) from None
        except Exception as error:  # A damaged pickle can fail in any way.
            cause = f"{type(error).__name__}: {error}"[:200]
            raise error_at(
                path, None, f"not a whole PyTorch checkpoint ({cause}). Download it again."
            ) from None


def _load_zip(file: IO[bytes], n_bytes: int) -> Any:
    with zipfile.ZipFile(file) as archive:
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
        limit = _MOST_EXPANSION * n_bytes
        if sum(member.file_size for member in members.values()) > limit:
            raise ValueError(f"it unpacks to over {_MOST_EXPANSION} times its size")
        if "constants.pkl" in members:
            raise ProbeError("a TorchScript archive is a program. Give the model's checkpoint.")
        unpickler = _Unpickler(io.BytesIO(archive.read(members["data.pkl"])), limit)
        content = unpickler.load()
        for key, storage in unpickler.storages.items():
            with archive.open(members[f"data/{key}"]) as stream:
                _fill(storage, stream)
    return content


def _load_old(file: IO[bytes], n_bytes: int) -> Any:
    """Read five pickles (three headers, the object, the storages' keys), and then the storages."""
    for _ in range(3):
        _Unpickler(file, 0).load()
    unpickler = _Unpickler(file, n_bytes)
    content = unpickler.load()
    for key in _Unpickler(file, 0).load():
        file.read(8)  # its length again
        _fill(unpickler.storages.pop(key), file)
    if unpickler.storages:
        raise EOFError("some weights are not in it")
    return content


def _fill(storage: Tensor, stream: Any) -> None:
    if stream.readinto(storage.view(torch.uint8).numpy()) != storage.nbytes:
        raise EOFError("it ends too soon")


def _view(storage: Tensor, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Tensor:
    if math.prod(shape) > len(storage):
        raise ValueError("a tensor is larger than its storage")
    return storage.as_strided(shape, strides, storage.storage_offset() + offset)


class _Unpickler(pickle.Unpickler):
    """Storages are allocated as they are named, and filled once the pickle has been read."""

    def __init__(self, file: IO[bytes], byte_limit: int) -> None:
        super().__init__(file, encoding="utf-8", errors="replace")
        self.storages: dict[str, Tensor] = {}
        self._bytes_left = byte_limit

    def find_class(self, module: str, name: str) -> Any:
        # Stand-ins are made afresh, since a pickle can set attributes on whatever it is given.
        qualified = f"{module.replace('__builtin__', 'builtins')}.{name}"
        if qualified in _STOOD_IN_FOR:
            return type(name, (StandIn,), {})
        if module in ("torch", "torch.cuda") and name in _STORAGES:
            return _STORAGES[name]
        match qualified:
            case "collections.OrderedDict":
                return OrderedDict
            case "collections.defaultdict":
                return lambda *_: {}
            case "_codecs.encode":  # how protocol 2 spells a bytes object
                return lambda text, _: str.encode(text, "latin-1")
            case "torch._utils._rebuild_tensor" | "torch._utils._rebuild_tensor_v2":
                return lambda *arguments: _view(*arguments[:4])
            case "torch._utils._rebuild_parameter":
                return lambda tensor, *_: tensor
        raise ProbeError(
            f"refused to load {qualified[:100]!r}, which no supported checkpoint needs. "
            "Nothing was run. If you trust the file, open it in its authors' code, and save it "
            "without that."
        )

    def persistent_load(self, identifier: Any) -> Any:
        if identifier[0] == "module":  # The old format has each class's source beside it.
            return identifier[1]
        _, dtype, key, _device, length, *window = identifier
        if key not in self.storages:
            self._bytes_left -= length * dtype.itemsize
            if self._bytes_left < 0:
                raise EOFError("it names more weights than it holds")
            self.storages[key] = torch.empty(length, dtype=dtype)
        if window and window[0]:
            _, offset, size = window[0]
            return self.storages[key][offset : offset + size]
        return self.storages[key]
