"""One test has one p-value, whichever command makes it and whatever else was asked for."""

import pandas as pd
import pytest

import probe
from tests.helpers import TINY, write_toy_corpus

N_TASKS = 4 * 3  # senses and splits

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.mark.parametrize("split", ["explicit", "implicit"])
def test_a_sweep_and_the_evidence_agree(split):
    asked = {"corpus": write_toy_corpus(), "models": TINY, "split": split}
    probe.sweep(senses="temporal", evidence=True, **asked)
    run = probe.open_run()
    leads, evidence = run.table("sweep-comparisons"), run.table("sweep-evidence")
    for lead in leads.itertuples():
        assert lead.p_corrected == evidence[f"p_{lead.question}"].item()
        assert lead.p_corrected == min(1, N_TASKS * lead.p)
    probe.sweep(**asked)
    wider = run.table("sweep-comparisons").query("sense == 'TEMPORAL'")
    assert list(wider.p_corrected) == list(leads.p_corrected)


def test_a_sweep_and_the_evidence_agree_where_the_model_leads():
    class Oracle(probe.Encoder):
        name, fingerprint, n_neurons = "oracle", "1", 1

        def read(self, texts):
            return [[[float(text in temporal)]] for text in texts]

    corpus = probe.load_corpus(write_toy_corpus())
    temporal = {relation.text for relation in corpus if "Temporal" in relation.senses}
    probe.sweep(corpus="toy.csv", models=Oracle(), senses="temporal", split="implicit")
    run = probe.open_run(model=Oracle())
    run.evidence("temporal", "implicit", ["ngrams", "conditional"], protocol="crossfit")
    swept, controls = run.table("sweep-comparisons"), run.table("evidence-controls")
    assert list(swept.p_corrected) == list(controls.p_corrected)
    assert swept.p_corrected.max() < 1e-6

    def gain_over_the_svm(*systems):
        run.compare("temporal", "implicit", systems=systems, protocol="crossfit")
        rows = run.table("compare-complement").query("system == 'SVM'")
        return rows.p_corrected.iloc[-1]

    assert gain_over_the_svm("svm") == gain_over_the_svm("svm", "scnn") < 0.05


def test_a_deeper_sense_in_the_same_command_changes_no_other_p():
    table = pd.read_csv(write_toy_corpus()).replace("Contingency", "Contingency.Cause")
    run = probe.open_run(corpus=table, model=TINY)
    run.evidence(["TEMPORAL", "Contingency.Cause"], "explicit", "none")
    before = run.table("evidence-presence").set_index("sense")
    assert before.n_tasks.to_dict() == {"TEMPORAL": N_TASKS, "Contingency.Cause": N_TASKS + 3}
    run.explain(sense="TEMPORAL", split="explicit", relations=20, ablation=False)
    pd.testing.assert_frame_equal(run.table("evidence-presence").set_index("sense"), before)
