"""The figures of Cianflone (2017), for the Radford model on PDTB 2."""

from typing import NamedTuple

from probe.models.loading import RADFORD_FINGERPRINT
from probe.options.setting import Setting
from probe.results.bundle import Results


class Row(NamedTuple):
    percent: float  # accuracy
    n_active: int
    n_train: int


PROBES = {  # Tables 5.1 and 5.2
    ("COMPARISON", "all"): Row(62.14, 305, 11388),
    ("COMPARISON", "explicit"): Row(65.99, 71, 7826),
    ("COMPARISON", "implicit"): Row(57.49, 278, 3498),
    ("CONTINGENCY", "all"): Row(63.72, 100, 11570),
    ("CONTINGENCY", "explicit"): Row(66.13, 149, 5238),
    ("CONTINGENCY", "implicit"): Row(67.90, 57, 5946),
    ("EXPANSION", "all"): Row(58.32, 1270, 21532),
    ("EXPANSION", "explicit"): Row(61.63, 241, 8994),
    ("EXPANSION", "implicit"): Row(57.09, 861, 12236),
    ("TEMPORAL", "all"): Row(74.33, 181, 6586),
    ("TEMPORAL", "explicit"): Row(76.90, 157, 5176),
    ("TEMPORAL", "implicit"): Row(63.41, 237, 1290),
    ("EntRel", "implicit"): Row(74.39, 186, 7296),
}
CORRELATIONS = {"all": -0.6352, "explicit": -0.2586, "implicit": -0.7501}  # Table 5.3
HOW_TO_MATCH = "The thesis's figures are for --model radford --protocol author."


def is_like_the_thesis(results: Results) -> bool:
    """Say whether the study is the thesis's own, as its text has it or as its code does."""
    study, seed = results.study, results.setting.seed
    settings = Setting("thesis", "hidden", "final", seed), Setting("author", "cell", "final", seed)
    is_same_data = (
        study.model.fingerprint == RADFORD_FINGERPRINT and study.corpus.edition == "PDTB 2"
    )
    return is_same_data and results.setting in settings
