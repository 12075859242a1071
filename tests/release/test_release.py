"""The two promises: programs written for a release keep working, and what it stored opens."""

import json
import re
import shutil
from pathlib import Path

import pytest

import probe
from probe.extraction.extractor import Extractor
from tests.release import pin, scripts

FIRST, SECOND = (Path(__file__).parent / name for name in ("0.1.0", "0.2.0"))
NAMED = ("--corpus", "toy.csv", "--model", "tiny.safetensors", "--run", "run")

pytestmark = pytest.mark.usefixtures("blank_figures")


def pinned(release, name):
    return json.loads((release / f"{name}.json").read_text("utf-8"))


@pytest.fixture(params=[FIRST, SECOND], ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def released(release, monkeypatch):
    """A copy of the release's run folder, in which computing a state is an error."""
    shutil.copytree(release, ".", dirs_exist_ok=True)
    monkeypatch.setattr(Extractor, "stream", lambda *_: pytest.fail("A state was computed."))


def accepts_every_call(now, then):
    """Old parameters keep their places and defaults, and new ones are optional."""
    by_position = [p for p in then if p.startswith("POSITIONAL")]
    added = set(now) - set(then)
    are_optional = all("=" in p or p.startswith("VAR_") for p in added)
    return now[: len(by_position)] == by_position and set(then) <= set(now) and are_optional


def test_the_check_on_signatures_can_fail():
    then = pin.parameters(lambda a, b=1: None)
    assert accepts_every_call(pin.parameters(lambda a, b=1, *, c=2: None), then)
    for changed in (lambda a, b=2: None, lambda a, c=0, b=1: None, lambda a, b=1, *, c: None):
        assert not accepts_every_call(pin.parameters(changed), then)


def test_public_functions_classes_and_attributes_stay(release):
    now = pin.signatures()
    for name, then in pinned(release, "signatures").items():
        assert name in now
        assert then is None or accepts_every_call(now[name], then), name


def test_flags_keep_their_defaults_and_choices(release):
    now = json.loads(json.dumps(pin.flags()))
    for flag, then in pinned(release, "flags").items():
        assert now[flag]["default"] == then["default"], flag
        assert now[flag]["repeatable"] >= then["repeatable"], flag
        if now[flag]["choices"]:  # Otherwise the library checks the value.
            assert set(now[flag]["choices"].split()) >= set(then["choices"].split()), flag


def results_in(folder):
    """Give every stored result by its path, which has the slugs of its study and setting."""
    paths = folder.glob("run/*/*/*/*.json")
    return {path.relative_to(folder): json.loads(path.read_bytes())["result"] for path in paths}


def test_the_commands_print_the_same_keys_and_find_the_same_probes(release):
    for name in pin.INPUTS:
        if (release / name).exists():
            shutil.copy(release / name, ".")
    printed = pin.run_commands(release.name)
    for line, keys in pinned(release, "json-keys").items():
        assert set(keys) - pin.key_paths(printed[line]) == set(), line
    now, then = results_in(Path()), results_in(release)
    assert now.keys() == then.keys()
    for path in (path for path in then if path.parent.name in ("lasso", "replication")):
        for key in {"accuracy", "C", "neurons", "outcomes"} & then[path].keys():
            assert now[path][key] == then[path][key], path


def test_data_frames_keep_their_columns():
    shutil.copytree(SECOND, ".", dirs_exist_ok=True)
    now = pin.frame_columns()
    for name, columns in pinned(SECOND, "columns").items():
        assert set(columns) <= set(now[name]), name


@pytest.mark.usefixtures("short_training")
@pytest.mark.parametrize("method", scripts.CALLS)
def test_calls_take_their_keywords(method):
    shutil.copytree(SECOND, ".", dirs_exist_ok=True)
    run = probe.open_run("run", corpus="toy.csv", model="tiny.safetensors")
    keywords = {name: scripts.KEYWORDS[name] for name in pinned(SECOND, "keywords")[method]}
    assert scripts.CALLS[method](run, **keywords) is not None


def cells(path):
    """Round to ten places. The last digits of a correlation differ from one CPU to the next."""
    number = r"(?<=,)-?\d\.\d+(e-\d+)?(?=,)"
    return re.sub(number, lambda own: f"{float(own[0]):.10f}", path.read_bytes().decode()).split(
        ","
    )


def test_the_run_folder_gives_every_table_as_it_was(release, released, cli):
    tables = {path: cells(path) for path in Path("run").rglob("*.csv")}
    for path in tables:
        path.unlink()
    page = Path(cli("report", *NAMED).stdout.strip()).read_text("utf-8")
    assert len(tables) == {FIRST: 24, SECOND: 51}[release]
    for path, content in tables.items():
        assert cells(path) == content, path
    more = {FIRST: ["steering"], SECOND: ["seeds", "explanations", "classification", "sweep"]}
    for section in ("probes", "evidence", "supervised", "neurons", *more[release]):
        assert f'id="{section}"' in page
    assert "High, " in page


def test_work_goes_on_from_the_stored_states(released, cli):
    assert " 0 computed" in cli("extract", "--split", "explicit", *NAMED).stdout
    run = probe.open_run("run")
    before = run.table(protocol="thesis", test_name="").query("split == 'explicit'").accuracy
    assert list(run.lasso(split="explicit").accuracy) == list(before)


def test_a_saved_model_labels_as_it_did(release, released, cli):
    command, options = {FIRST: ("semder", ["--memory", "vectors.txt"]), SECOND: ("classify", [])}[
        release
    ]
    saved = next(Path("run").rglob(f"{command}/*.safetensors"))
    printed = cli(command, "--load", saved, "--pairs", "pairs.csv", *options, "--json").stdout
    pairs = zip(json.loads(printed)["results"], pinned(release, "labelled")["results"], strict=True)
    for now, then in pairs:
        assert now == then | {"probability": pytest.approx(then["probability"], abs=1e-5)}
