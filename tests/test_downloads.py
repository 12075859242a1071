import subprocess
import threading
import zipfile
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import probe
from probe.corpora import gdtb
from probe.downloads import Release, blob_id
from probe.heads import vectors
from probe.models import radford
from tests.helpers import TINY


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.split("/", 2)[2]
        self.server.requests[name] += 1
        faults = self.server.faults.get(name, [])
        fault = faults.pop(0) if faults else None
        content = (self.server.folder / name).read_bytes()
        self.send_response(503 if fault == "busy" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:20], "wrong": content[::-1]}.get(fault, content))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.faults, server.requests = TINY, {}, Counter()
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


@pytest.mark.parametrize("fault", ["cut", "wrong"])
def test_a_failed_download_leaves_no_partial_file(server, release, cli, fault):
    server.faults["3.npy"] = [fault] * 9
    assert "3.npy" in cli("fetch", "radford", "--to", "here", fails=True).stderr
    assert {path.name for path in Path("here").iterdir()} <= set(release.blob_ids) - {"3.npy"}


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
    assert gdtb.release().faults(gdtb.release().cached) == []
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
