"""What a release stored opens whole."""

import json
import shutil
from collections.abc import Mapping
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import probe
import probe.analyses
from probe.extraction.extractor import Extractor
from probe.report import views
from probe.results.folder import StudyFolder
from probe.results.paths import with_paths
from probe.results.results import Results
from probe.results.storage import stores

HERE = Path(__file__).parent
NAMED = ("--corpus", "toy.csv", "--model", "tiny.safetensors", "--run", "run")
LATER_SECTIONS = ["seeds", "explanations", "classification", "sweep"]
SECTIONS = {"0.1.0": ["steering"], "0.2.0": LATER_SECTIONS, "0.3.0": ["steering", *LATER_SECTIONS]}
# How the columns begin that the tables no longer have. The table `archive` has their figures.
RETIRED = {
    "evidence-verdicts": ("advantage", "shortfall", "few_"),
    "evidence-presence": ("draws_",),
    "evidence-sparsity": ("directions_share", "few_", "least_k"),
    "evidence-controls": ("compression",),
}

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(params=SECTIONS)
def release(request, monkeypatch):
    """Copy a release's files. Computing a state is then an error."""
    shutil.copytree(HERE / request.param, ".", dirs_exist_ok=True)
    monkeypatch.setattr(Extractor, "stream", lambda *_: pytest.fail("A state was computed."))
    return request.param


def leaves(content):
    """Yield each number and text, wherever it stands."""
    if isinstance(content, Mapping):
        content = list(content.values())
    if isinstance(content, list | tuple):
        for part in content:
            yield from leaves(part)
    elif content is not None:
        yield content


def lost(record, rows):
    """A row may join neurons or words into one text, mark a place in one, or say yes for true."""
    cells = set(leaves(rows))
    texts = [cell.replace("|", "", 1) for cell in cells if isinstance(cell, str)]
    words = {word for text in texts for word in text.replace(",", " ").split()}
    words |= {"True" for _ in words & {"yes"}} | {"False" for _ in words & {"no"}}
    return [
        leaf for leaf in leaves(record) if leaf not in cells and str(leaf) not in {*words, *texts}
    ]


def test_a_lost_value_is_noticed_and_a_moved_one_is_not():
    stored = {"a": [0.5, 17], "b": {"c": "text"}}
    assert lost(stored, [{"d": "text", "e": 0.5, "f": "3 17"}]) == []
    assert lost(stored, [{"d": "texts", "e": 0.51, "f": "3 170"}]) == [0.5, 17, "text"]


def test_every_value_of_every_stored_result_is_read(release):
    unread = set(Path("run").glob("*_*_*/*/*/*.json"))
    assert unread
    for study in Path("run").glob("*/study.json"):
        for store in stores(StudyFolder.read(study.parent)):
            for path in store.path.glob("*/*.json"):
                then, kind = json.loads(path.read_bytes())["result"], path.parent.name
                rows = store.rows(kind).where(sense=then["sense"], split=then["split"])
                if kind == "replication":  # Its medians follow from the rows.
                    rows = [table.rows for table in views.tables(Results(store, rows))], rows
                # The files that it names have come along, and are found where they now lie.
                then = with_paths(then, lambda file: str(Path(Path(file).name).resolve()))
                assert lost(then, rows) == [], path
                unread.remove(path)
    assert not unread


def test_the_report_gives_every_table_again_with_the_figures_that_it_had(release, cli):
    tables = {path: pd.read_csv(path) for path in Path("run").rglob("*.csv")}
    for path in tables:
        path.unlink()
    page = Path(cli("report", *NAMED).stdout.strip()).read_text("utf-8")
    assert len(tables) > 20
    for path, then in tables.items():
        now = pd.read_csv(path)
        assert len(now) == len(then), path
        # The published set-ups no longer show their intervals and tests.
        has_claims = not path.parent.name.startswith(("thesis", "author"))
        for name in then.select_dtypes("number"):
            if name not in now:
                assert name.startswith(RETIRED.get(path.stem, ())), (path, name)
            elif has_claims or now[name].notna().any():
                expected = pytest.approx(list(then[name]), rel=1e-9, nan_ok=True)
                assert list(now[name]) == expected, (path, name)
    for section in ("probes", "evidence", "supervised", "neurons", *SECTIONS[release]):
        assert f'id="{section}"' in page
    assert "High, " in page


def test_the_stored_states_give_the_same_probes_again(release, cli):
    assert " 0 computed" in cli("extract", "--split", "explicit", *NAMED).stdout
    run = probe.open_run("run")
    before = run.table(protocol="thesis", test_name="").query("split == 'explicit'")
    again = run.lasso(split="explicit", protocol="thesis", refit=True)
    for name in ("accuracy", "C", "n_neurons"):
        assert list(again[name]) == list(before[name])


def test_a_saved_model_labels_as_it_did(release, cli):
    command, options = "classify", []
    if release == "0.1.0":
        command, options = "semder", ["--memory", "vectors.txt"]
    saved = next(Path("run").rglob(f"{command}/*.safetensors"))
    printed = cli(command, "--load", saved, "--pairs", "pairs.csv", *options, "--json").stdout
    labelled = json.loads(Path("labelled.json").read_bytes())["results"]
    for now, then in zip(json.loads(printed)["results"], labelled, strict=True):
        assert now == then | {"probability": pytest.approx(then["probability"], abs=1e-5)}


@pytest.mark.parametrize("name", ["probe.json", "strict-probe.json"])
def test_a_saved_probe_scores_by_its_weights(cli, name):
    folder = HERE / "0.3.0"
    corpus, model = folder / "toy.csv", folder / "tiny.safetensors"
    printed = cli("apply", corpus, "--load", folder / name, "--model", model).stdout
    scored, then = pd.read_csv(StringIO(printed)), pd.read_csv(folder / "scores.csv")
    saved = json.loads((folder / name).read_bytes())["probe"]
    states = probe.load_model(model).encode(list(then.text))[:, saved["neurons"]]
    by_hand = states @ saved["weights"] + saved["intercept"]
    np.testing.assert_allclose(scored.score, by_hand, atol=1e-3)
    assert np.allclose(scored.score, then.score, atol=1e-3) == (name == "probe.json")


def test_asking_for_strict_gives_the_upgrade_step_and_its_results_still_open(cli):
    shutil.copytree(HERE / "0.3.0", ".", dirs_exist_ok=True)
    step = "strict was removed.* Leave the protocol out"
    for command in ("lasso", "evidence"):
        refusal = cli(command, *NAMED, "--protocol", "strict", fails=True).stderr
        assert "Leave the protocol out" in " ".join(refusal.split())
    run = probe.open_run("run", corpus="toy.csv", model="tiny.safetensors")
    with pytest.raises(probe.ProbeError, match=step):
        run.lasso(protocol="strict")
    with pytest.raises(probe.ProbeError, match=step):
        probe.assess(np.eye(60), np.arange(60) % 2, protocol="strict")
    (path,) = Path("run").glob("*/strict-*/evidence-verdicts.csv")
    verdicts = list(pd.read_csv(path).verdict)
    assert list(run.table("evidence-verdicts", protocol="strict").verdict) == verdicts
