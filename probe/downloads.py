"""Downloading files of a pinned Git commit into the user's cache."""

from __future__ import annotations

import hashlib
import io
import logging
import os
import shutil
import time
import zipfile
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from probe.errors import ProbeError
from probe.files import replacing

log = logging.getLogger(__name__)

_ATTEMPTS = 4
_FIRST_PAUSE = 0.5  # seconds, doubled after each failure
_TIMEOUT = 30


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("PROBE_CACHE") or user_cache_path("charprobe"))


def blob_id(path: Path) -> str:
    """Compute the checksum that Git keeps for a file, which `git ls-tree` can confirm."""
    with path.open("rb") as file:
        header = f"blob {path.stat().st_size}\0".encode()
        return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()


@dataclass(frozen=True)
class Release:
    """Files published by someone else."""

    name: str
    url: str  # of the folder that holds them
    blob_ids: Mapping[str, str]  # by path below that folder
    credit: str  # licence and citation
    by_hand: str  # which files to copy when there is no network
    archive: str = ""  # a zip file in that folder, if the files are inside one

    @property
    def cached(self) -> Path:
        return cache_folder() / self.name

    def is_in(self, folder: Path) -> bool:
        return all((folder / name).is_file() for name in self.blob_ids)

    def ensure(self) -> Path:
        """Return the cached copy, downloading it on first use."""
        if not self.is_in(self.cached):
            log.info(self.credit)
            self.fetch(self.cached)
        return self.cached

    def faults(self, folder: Path) -> list[str]:
        """List the files that are missing from `folder` or differ from the release."""
        return [
            name
            for name, expected in self.blob_ids.items()
            if not (folder / name).is_file() or blob_id(folder / name) != expected
        ]

    def fetch(self, folder: Path) -> None:
        """Download what `folder` lacks. A file takes its name only once its checksum is right."""
        import requests
        from tqdm import tqdm

        mirror = os.environ.get("PROBE_MIRROR", "").rstrip("/")
        base = f"{mirror}/{self.name}" if mirror else self.url

        def attempt(name: str) -> None:
            with requests.get(
                f"{base}/{self.archive or name}", stream=True, timeout=_TIMEOUT
            ) as response:
                response.raise_for_status()
                with replacing(folder / name) as scratch:
                    with scratch.open("wb") as file:
                        for chunk in response.iter_content(1 << 20):
                            bar.update(file.write(chunk))
                    if self.archive:
                        _unpack_in_place(scratch, name)
                    if blob_id(scratch) != self.blob_ids[name]:
                        raise requests.RequestException("its checksum is wrong")

        def download(name: str) -> None:
            for n_failures in range(1, _ATTEMPTS + 1):
                try:
                    attempt(name)
                    return
                except requests.RequestException as error:
                    if n_failures == _ATTEMPTS:
                        offline = isinstance(error, requests.ConnectionError)
                        raise ProbeError(
                            f"Could not download {base}/{self.archive or name}: "
                            f"{'no connection' if offline else error}. "
                            f"Try again, or copy {self.by_hand} into {folder}."
                        ) from None
                    time.sleep(_FIRST_PAUSE * 2 ** (n_failures - 1))

        if names := self.faults(folder):
            bar = tqdm(desc=f"Fetching {self.name}", unit="B", unit_scale=True, delay=1)
            with bar, ThreadPoolExecutor(4) as pool:
                for n_done, _ in enumerate(pool.map(download, names), 1):
                    bar.set_postfix_str(f"{n_done} of {len(names)} files", refresh=False)


def _unpack_in_place(path: Path, member: str) -> None:
    """Replace a zip file with one of its members. A bad one is left for the checksum to catch."""
    with (
        suppress(zipfile.BadZipFile, zlib.error, KeyError),
        zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive,
        archive.open(member) as source,
        path.open("wb") as target,
    ):
        shutil.copyfileobj(source, target)
