"""Nothing is lost, and nothing stale is served."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import probe
from probe.extraction.engine import Passage
from probe.extraction.extractor import Extractor
from probe.extraction.store import StateCache, Store, own_share
from probe.models.checkpoint import ReadOut
from probe.models.loading import load_checkpoint
from tests.helpers import random_texts, save_network, write_csv

TEXTS = [f"{n} {text}" for n, text in enumerate(random_texts(600, n_words=30))]
# Small steps and frequent saves, so that a short run has many moments to be stopped at.
EAGER = """
from probe.cli import main
from probe.extraction import engine, store
store._SAVE_SECONDS = 0
engine.LIMITS["cpu"] = engine.LIMITS["cpu"]._replace(rows=2, round_flop=2e6)
main()
"""
ARGUMENTS = ["extract", "--corpus", "c.csv", "--model", "m", "--device", "cpu", "--json"]
ARGUMENTS += ["--run-dir", "probe-run"]


@pytest.fixture(autouse=True)
def inputs(isolated):
    write_csv("c.csv", [("text", "label"), *((text, n % 2) for n, text in enumerate(TEXTS))])
    save_network("m")


def cache(model="m", precision="auto"):
    return StateCache(Path("probe-run/states"), Extractor(load_checkpoint(model), "cpu", precision))


def shards():
    return sorted(Path("probe-run/states").rglob("*.safetensors"))


def start(*command, **options):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, *command, *ARGUMENTS], env=environment, **pipes, **options
    )


def finish(cli):
    """Run again, check the stored states, and return how many had to be computed."""
    n_computed = json.loads(cli(*ARGUMENTS).stdout)["n_computed"]
    assert cache().extract(TEXTS, "final").n_computed == 0
    stored, _ = cache().states(dict(enumerate(TEXTS)), len(TEXTS), ReadOut("cell"))
    np.testing.assert_allclose(
        stored, probe.load_model("m", device="cpu").encode(TEXTS, "cell"), atol=1e-5
    )
    return n_computed


def test_only_what_is_new_is_computed():
    assert cache().extract(TEXTS[:100], "mean").n_computed == 100
    assert cache().extract(TEXTS[:150], "mean").n_computed == 50
    assert cache().extract(TEXTS[:150], "final").n_computed == 0
    assert cache().extract(TEXTS[:150], "max").n_computed == 150


def test_a_large_batch_is_cut_into_files_and_loses_no_row(cli, monkeypatch):
    monkeypatch.setattr("probe.extraction.store._FILE_BYTES", 10_000)
    assert finish(cli) == len(TEXTS)
    assert len(shards()) == 7


def test_a_changed_model_text_or_precision_is_never_served_old_states():
    cache().extract(TEXTS[:9], "final")
    assert cache().extract([*TEXTS[:8], TEXTS[8] + "!"], "final").n_computed == 1
    assert cache(precision="bf16").extract(TEXTS[:9], "final").n_computed == 9
    assert cache(save_network("m", seed=1)).extract(TEXTS[:9], "final").n_computed == 9


def test_a_gpus_fp16_states_are_found_on_a_cpu_unless_fp32_is_demanded():
    cache(precision="fp16").extract(TEXTS[:9], "final")
    cache(precision="bf16").extract(TEXTS[:10], "final")
    assert cache().states({0: TEXTS[0]}, 1, ReadOut())[1] == "fp16"
    assert cache().extract(TEXTS[:10], "final").n_computed == 1
    assert cache(precision="fp32").extract(TEXTS[:9], "final").n_computed == 9


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_process_loses_only_unfinished_texts(cli, stop):
    with start(
        "-c", EAGER, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while len(shards()) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert 0 < finish(cli) < len(TEXTS)


def test_a_disk_that_refuses_a_write_gives_a_message_and_keeps_the_rest(cli):
    cache().extract(TEXTS[:100], "final")
    limit = (20_000, 20_000)
    with start(
        "-m", "probe", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    ) as process:
        errors = process.communicate()[1]
    assert process.returncode == 1
    assert "probe-run/states" in errors
    assert "Traceback" not in errors
    assert not list(Path("probe-run").rglob("*.partial"))
    assert finish(cli) == len(TEXTS) - 100


@pytest.mark.parametrize("damage", ["flip", "truncate", "empty"])
def test_a_damaged_file_is_computed_again(cli, damage):
    cache().extract(TEXTS[:100], "final")
    (victim,) = shards()
    cache().extract(TEXTS, "final")
    content = bytearray(victim.read_bytes())
    content[len(content) // 2] ^= 1
    victim.write_bytes({"flip": content, "truncate": content[:500], "empty": b""}[damage])
    assert finish(cli) == 100


def test_only_abandoned_scratch_files_are_swept():
    store = Store(Path(), "model", "fp32", "final")
    store.folder.mkdir(parents=True)
    old, live = store.folder / ".old.partial", store.folder / ".live.partial"
    old.touch()
    live.touch()
    os.utime(old, (0, 0))
    store.remove_abandoned()
    assert list(store.folder.iterdir()) == [live]


def test_two_processes_share_a_run_folder(cli):
    with start("-c", EAGER) as first, start("-c", EAGER) as second:
        outputs = [process.communicate() for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert finish(cli) == 0


@pytest.mark.slow
def test_torchrun_divides_the_work_and_gives_what_one_process_gives(cli):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
    ]
    with start(*launcher, "-m", "probe") as process:
        output, errors = process.communicate()
    assert process.returncode == 0, errors
    first, second = (json.loads(part + "}") for part in output.split("}")[:2])
    assert first["n_computed"] + second["n_computed"] == len(TEXTS)
    assert first["n_bytes"] == pytest.approx(second["n_bytes"], rel=0.02)
    assert finish(cli) == 0


@pytest.mark.parametrize("n_ranks", [1, 3, 7])
def test_shares_cover_every_text_once(monkeypatch, n_ranks):
    data, shares = list(map(Passage, [b"a" * 50, b"b", b"cc", b"d" * 9])), []
    monkeypatch.setenv("WORLD_SIZE", str(n_ranks))
    for rank in range(n_ranks):
        monkeypatch.setenv("RANK", str(rank))
        shares += own_share(data)
    assert shares == data
