"""Downloading files of a pinned Git commit into the user's cache."""

from __future__ import annotations

import hashlib
import io
import logging
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import requests
from requests import exceptions
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from probe.errors import ProbeError
from probe.files import replacing, write_bytes
from probe.terminal import about_duration

log = logging.getLogger(__name__)

_RETRIES = 4
_BUSY = (429, 500, 502, 503, 504)
_ABSENT = (403, 404, 410)  # Some stores answer 403 for a file that they lack.
_FIRST_PAUSE = 0.5  # seconds, doubled after each failure
_LONGEST_WAIT = 60  # seconds. A server may ask for hours.
_TIMEOUT = 30
_MOST_SINGLE_FILES = 20  # For more, a snapshot is fetched.
_CHUNK = 1 << 16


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
    snapshot: str = ""  # the URL of a zip file of the whole commit, which saves many requests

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
        """Download what `folder` lacks. A file takes its name only once its checksum is right.

        Requests go one at a time over one connection, since the host throttles bursts.
        """
        mirror = os.environ.get("PROBE_MIRROR", "").rstrip("/")
        base = f"{mirror}/{self.name}" if mirror else self.url
        names = self.faults(folder)
        bar = tqdm(desc=f"Fetching {self.name}", unit="B", unit_scale=True, delay=1)
        with bar, _retrying_session(_FIRST_PAUSE) as session:
            try:
                if self.snapshot and len(names) > _MOST_SINGLE_FILES:
                    url = f"{base}/{self.snapshot.rpartition('/')[2]}" if mirror else self.snapshot
                    log.info("Fetching %d files in one archive: %s", len(names), url)
                    self._fetch_snapshot(partial(_download, session, url, bar.update), folder)
                    names = self.faults(folder)
                for number, name in enumerate(names, 1):
                    bar.set_postfix_str(f"file {number} of {len(names)}", refresh=False)
                    url = f"{base}/{self.archive or name}"
                    self._fetch_file(partial(_download, session, url, bar.update), folder, name)
            except requests.RequestException as error:
                raise ProbeError(
                    f"Could not download {url}: {_cause(error)}. Finished files are kept. "
                    f"Try again, or copy {self.by_hand} into {folder}."
                ) from None

    def _fetch_snapshot(self, download: Callable[[Path], None], folder: Path) -> None:
        """Take from it the files whose checksums are right. A mirror need not have it."""
        whole = folder / ".snapshot.zip"
        try:
            with _resuming(whole) as scratch:
                download(scratch)
        except requests.HTTPError as error:
            if error.response is None or error.response.status_code not in _ABSENT:
                raise
            log.info("There is no such archive, so the files are fetched one by one.")
            return
        try:
            with zipfile.ZipFile(whole) as archive:
                # All lies in one folder, which is named after the commit.
                members = {member.partition("/")[2]: member for member in archive.namelist()}
                for name in members.keys() & self.faults(folder):
                    content = archive.read(members[name])
                    if _blob_id_of(content) == self.blob_ids[name]:
                        write_bytes(folder / name, content)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise requests.RequestException(f"the archive is damaged ({error})") from None
        finally:
            whole.unlink(missing_ok=True)

    def _fetch_file(self, download: Callable[[Path], None], folder: Path, name: str) -> None:
        with _resuming(folder / name) as scratch:
            for _ in range(2):  # What an earlier run left may have been the fault.
                download(scratch)
                if self.archive:
                    _unpack_in_place(scratch, name)
                if blob_id(scratch) == self.blob_ids[name]:
                    return
                scratch.unlink()
            raise requests.RequestException("its checksum is wrong")


class _AnnouncedRetry(Retry):
    """Tries again, says when it waits, and never waits long."""

    def increment(self, *arguments: Any, response: Any = None, **named: Any) -> Any:
        asked = self.get_retry_after(response) if response is not None else None
        retry = self.new(total=0) if asked and asked > _LONGEST_WAIT else self
        return Retry.increment(retry, *arguments, response=response, **named)

    def sleep(self, response: Any = None) -> None:
        asked = self.get_retry_after(response) if response is not None else None
        cause = (
            "The connection failed" if response is None else f"The server said {response.status}"
        )
        log.warning(
            "%s for %s. Waiting %.0f s before attempt %d of %d.",
            cause,
            self.history[-1].url,
            asked or self.get_backoff_time(),
            len(self.history) + 1,
            _RETRIES + 1,
        )
        super().sleep(response)


def _retrying_session(first_pause: float) -> requests.Session:
    """The pause is doubled after each failure, unless the server names one."""
    retry = _AnnouncedRetry(
        _RETRIES,
        other=0,  # A TLS failure is final.
        backoff_factor=first_pause,
        status_forcelist=_BUSY,
        raise_on_status=False,
    )
    retrying = requests.Session()
    for scheme in ("http://", "https://"):
        retrying.mount(scheme, HTTPAdapter(max_retries=retry))
    return retrying


def _download(
    session: requests.Session, url: str, count: Callable[[int], object], path: Path
) -> None:
    """Append the rest of a file. A connection that breaks is resumed, as long as that gains."""
    furthest = 0
    while True:
        start = path.stat().st_size if path.exists() else 0
        rest = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"} if start else {}
        with session.get(url, headers=rest, stream=True, timeout=_TIMEOUT) as response:
            if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # Nothing was missing.
            response.raise_for_status()
            is_rest = response.status_code == HTTPStatus.PARTIAL_CONTENT
            with path.open("ab" if is_rest else "wb") as file:
                try:
                    for chunk in response.iter_content(_CHUNK):
                        count(file.write(chunk))
                    return
                except requests.RequestException:
                    if file.tell() < furthest:
                        raise
                    furthest = file.tell() + 1
                    log.warning("The connection broke after %d bytes. Going on.", file.tell())


@contextmanager
def _resuming(path: Path) -> Iterator[Path]:
    """Like `replacing`, but what a failure leaves is kept, and taken up by one later process."""
    left = path.with_name(f".{path.name}.partial")
    with replacing(path) as scratch:
        with suppress(FileNotFoundError):
            left.replace(scratch)
        try:
            yield scratch
        except BaseException:
            if scratch.exists() and scratch.stat().st_size:
                scratch.replace(left)
            raise


def _blob_id_of(content: bytes) -> str:
    return hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()


def _cause(error: Exception) -> str:
    response = getattr(error, "response", None)
    if response is not None and response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        wait = response.headers.get("Retry-After", "")
        when = f"in {about_duration(int(wait))}" if wait.isdecimal() else "later"
        return f"the host's rate limit on anonymous downloads is reached (429). Come back {when}"
    causes = {
        exceptions.ProxyError: "the proxy failed (see the variable HTTPS_PROXY)",
        exceptions.SSLError: "the secure connection failed (see the variable REQUESTS_CA_BUNDLE)",
        exceptions.ChunkedEncodingError: "the connection keeps breaking",
        exceptions.ConnectionError: "no connection",
    }
    return next((words for kind, words in causes.items() if isinstance(error, kind)), str(error))


def _unpack_in_place(path: Path, member: str) -> None:
    """Replace a zip file with one of its members. A bad one is left for the checksum to catch."""
    with (
        suppress(zipfile.BadZipFile, zlib.error, KeyError),
        zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive,
        archive.open(member) as source,
        path.open("wb") as target,
    ):
        shutil.copyfileobj(source, target)
