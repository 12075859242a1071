import os
import random
import socket
import subprocess
import threading
import zipfile
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import probe
from probe.corpora import loading
from probe.downloads import Release, blob_id
from probe.heads import vectors
from probe.models import radford
from tests.helpers import TINY


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        name = self.path.split("/", 2)[2]
        self.server.requests[name] += 1
        self.server.connections.add(self.client_address)
        if not (self.server.folder / name).is_file():
            self.send_error(404)
            return
        faults = self.server.faults.get(name, [])
        fault = faults.pop(0) if faults else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * self.server.has_ranges
        content = (self.server.folder / name).read_bytes()[start:]
        self.server.starts.append(start)
        statuses = {"busy": 503, "throttled": 429, "barred": 429}
        self.send_response(statuses.get(fault, 206 if start else 200))
        self.send_header("Content-Length", str(len(content)))
        if fault in ("throttled", "barred"):
            self.send_header("Retry-After", "7" if fault == "throttled" else "3600")
        self.end_headers()
        cut = content[: len(content) // 2]
        self.wfile.write({"cut": cut, "dead": b"", "wrong": content[::-1]}.get(fault, content))
        self.close_connection = fault in ("cut", "dead")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.faults, server.requests = TINY, {}, Counter()
        server.connections, server.starts, server.has_ranges = set(), [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PROBE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture
def release(monkeypatch):
    """The tiny model stands in for the real release."""
    tiny = Release("radford", "", {p.name: blob_id(p) for p in TINY.iterdir()}, "MIT", "the files")
    monkeypatch.setattr(radford, "RELEASE", tiny)
    return tiny


def test_blob_id_is_gits():
    command = ["git", "hash-object", "--no-filters", TINY / "0.npy"]
    assert blob_id(TINY / "0.npy") == subprocess.check_output(command, text=True).strip()


def test_fetch_retries_each_kind_of_failure_and_never_fetches_twice(server, release, cli):
    server.faults["3.npy"] = ["busy", "cut", "wrong"]
    cli("fetch", "radford")
    assert (release.cached / "3.npy").read_bytes() == (TINY / "3.npy").read_bytes()
    (release.cached / "5.npy").write_bytes(b"damaged")
    cli("fetch", "radford")
    assert server.requests == dict.fromkeys(release.blob_ids, 1) | {"3.npy": 4, "5.npy": 2}


@pytest.mark.parametrize(
    ("fault", "cause"), [("dead", "keeps breaking"), ("wrong", "checksum"), ("busy", "503")]
)
def test_a_failed_download_names_its_cause_and_leaves_no_file(server, release, cli, fault, cause):
    server.faults["3.npy"] = [fault] * 9
    assert cause in cli("fetch", "radford", "--to", "here", fails=True).stderr
    assert {path.name for path in Path("here").iterdir()} <= set(release.blob_ids) - {"3.npy"}


def test_one_connection_serves_all_files_and_retry_after_is_obeyed(server, release, monkeypatch):
    monkeypatch.setattr("urllib3.util.retry.time.sleep", (pauses := []).append)
    server.faults["3.npy"] = ["throttled"]
    release.fetch(Path("here"))
    assert (len(server.connections), pauses) == (1, [7])


@pytest.fixture
def large(server):
    Path("large").write_bytes(random.Random(0).randbytes(1 << 20))
    server.folder = Path.cwd()
    return Release("any", "", {"large": blob_id(Path("large"))}, "", "it")


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_broken_download_goes_on_where_the_server_allows(server, large, has_ranges):
    server.faults["large"], server.has_ranges = ["cut"], has_ranges
    large.fetch(Path("here"))
    assert (server.starts, large.faults(Path("here"))) == ([0, has_ranges << 19], [])


def test_ctrl_c_keeps_what_has_arrived(server, large, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("tqdm.tqdm.update", interrupt)
        large.fetch(Path("here"))
    large.fetch(Path("here"))
    assert server.starts[1] > 0
    assert [path.name for path in Path("here").iterdir()] == ["large"]


def test_a_failure_of_tls_or_of_a_proxy_is_named(server, release, cli, monkeypatch):
    refusing = os.environ["PROBE_MIRROR"].replace("http:", "https:")  # It speaks no TLS.
    monkeypatch.setenv("PROBE_MIRROR", refusing)
    assert "secure connection" in cli("fetch", "radford", fails=True).stderr
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        assert "the proxy failed" in cli("fetch", "radford", fails=True).stderr


def test_the_name_radford_downloads_on_first_use(server, release):
    assert probe.load_model("radford").n_neurons == 24
    assert radford.find() == release.cached


@pytest.mark.parametrize(("name", "files"), [("radford", "model/0.npy"), ("gdtb", "splits.md")])
def test_without_a_network_it_says_which_files_to_put_where(cli, name, files):
    message = cli("fetch", name, fails=True).stderr
    assert files in message
    assert str(Path("cache", name).absolute()) in message


def test_fetch_gdtb_then_use_it_by_name(server, data, cli):
    server.folder = data / "gdtb"
    assert "CC BY 4.0" in cli("fetch", "gdtb").stderr
    assert loading.release().faults(loading.release().cached) == []
    assert "15,017 relations" in cli("corpus", "stats", "--corpus", "gdtb").stdout


def test_checksums_match_the_small_files_of_the_real_release(data):
    wrong = radford.RELEASE.faults(data / "openai-small-files")
    assert wrong == [f"{number}.npy" for number in (1, 2, 3, 4, 5, 7, 13)]


def test_word2vec_is_unpacked_from_its_archive_and_checked(server, cli, monkeypatch):
    Path("vectors.txt").write_text("1 2\nriver 1 0\n")
    (member,) = vectors.SAMPLE.blob_ids
    with zipfile.ZipFile(vectors.SAMPLE.archive, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("vectors.txt", member)
    server.folder = Path.cwd()
    assert "checksum" in cli("fetch", "word2vec", fails=True).stderr
    stand_in = replace(vectors.SAMPLE, blob_ids={member: blob_id(Path("vectors.txt"))})
    monkeypatch.setattr(vectors, "SAMPLE", stand_in)
    assert list(vectors.read_vectors(vectors.locate("word2vec"), {"river"})) == ["river"]


def test_a_wait_is_announced_and_a_long_one_is_not_waited_out(server, release, cli, monkeypatch):
    monkeypatch.setattr("urllib3.util.retry.time.sleep", (pauses := []).append)
    server.faults = {"3.npy": ["throttled"], "4.npy": ["barred"]}
    printed = cli("fetch", "radford", fails=True).stderr
    assert (pauses, server.requests["4.npy"]) == ([7], 1)
    for words in ("Waiting 7 s", "rate limit", "60 minutes", "Finished files are kept"):
        assert words in printed
    assert "3.npy" not in release.faults(release.cached)


@pytest.fixture
def many(server):
    """Thirty files, and an archive that lacks one, has one wrong, and holds others too."""
    server.folder = Path("served").absolute()
    (server.folder / "gold").mkdir(parents=True)
    names = [f"gold/{n}" for n in range(30)]
    with zipfile.ZipFile(server.folder / "abc.zip", "w") as archive:
        archive.writestr("repo-abc/../other", "not wanted")
        for name in names:
            (server.folder / name).write_text(name)
            if name != "gold/0":
                archive.writestr(f"repo-abc/{name}", "wrong" if name == "gold/1" else name)
    blob_ids = {name: blob_id(server.folder / name) for name in names}
    return Release("any", "", blob_ids, "", "them", snapshot="archive/abc.zip")


def test_many_files_come_in_one_archive_and_a_few_on_their_own(server, many):
    many.fetch(Path("here"))
    assert server.requests == {"abc.zip": 1, "gold/0": 1, "gold/1": 1}
    assert many.faults(Path("here")) == []
    assert [path.name for path in Path("here").iterdir()] == ["gold"]
    Path("here/gold/5").unlink()
    many.fetch(Path("here"))
    assert (server.requests["abc.zip"], server.requests["gold/5"]) == (1, 1)


def test_a_damaged_archive_is_dropped_and_a_mirror_needs_none(server, many):
    server.faults["abc.zip"] = ["wrong"]
    with pytest.raises(probe.ProbeError, match=r"abc\.zip: the archive is damaged"):
        many.fetch(Path("here"))
    assert not list(Path("here").iterdir())
    (server.folder / "abc.zip").unlink()
    many.fetch(Path("here"))
    assert many.faults(Path("here")) == []
