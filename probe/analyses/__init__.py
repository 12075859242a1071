"""One package for each kind of question: what computes its rows, and the view that shows them."""

from probe.analyses.evidence import answer
from probe.analyses.evidence import view as evidence_view
from probe.analyses.neurons import ablation_view, explanation_view, steering
from probe.analyses.probes import thesis
from probe.analyses.probes import view as probes_view
from probe.analyses.supervised import classification_view, comparison_view
from probe.analyses.sweep import view as sweep_view
from probe.report.views import VIEWS

VIEWS[:0] = [
    answer.VIEW,
    probes_view.VIEW,
    thesis.SEEDS_VIEW,
    evidence_view.VIEW,
    evidence_view.TRANSFER_VIEW,
    explanation_view.VIEW,
    ablation_view.VIEW,
    steering.VIEW,
    comparison_view.SEMDER_VIEW,
    comparison_view.COMPARISON_VIEW,
    classification_view.VIEW,
    sweep_view.VIEW,
]
