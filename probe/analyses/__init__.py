"""One package for each kind of question, with its record, its computation and its view."""

from probe.analyses.evidence import answer
from probe.analyses.evidence import view as evidence_view
from probe.analyses.neurons import explanation_view, steering_view
from probe.analyses.probes import seeds_view
from probe.analyses.probes import view as probes_view
from probe.analyses.supervised import classification_view, comparison_view
from probe.analyses.sweep import view as sweep_view
from probe.report.views import VIEWS

VIEWS[:0] = [
    answer.VIEW,
    probes_view.VIEW,
    seeds_view.VIEW,
    evidence_view.VIEW,
    explanation_view.VIEW,
    steering_view.VIEW,
    comparison_view.SEMDER,
    comparison_view.COMPARISON,
    classification_view.VIEW,
    sweep_view.VIEW,
]
