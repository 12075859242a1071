"""Does a pretrained character language model hold a discourse relation, and in how few neurons?

The names below are the whole public interface. They are imported on first use, so that
`probe --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from probe.analyses.supervised.attention import plot_attention
    from probe.api import Run, open_run, sweep
    from probe.cli.rerun import rerun
    from probe.corpora.loading import load_corpus
    from probe.corpora.relation import Corpus, Relation
    from probe.errors import ProbeError
    from probe.extraction.model import Model, load_model
    from probe.heads.supervised import label_pairs
    from probe.heat_maps import Trace
    from probe.lasso.estimator import LassoPath, LassoProbe, lasso_path
    from probe.models.encoder import Encoder
    from probe.models.pretraining import train_model
    from probe.stats.assess import Assessment, assess

__version__ = "0.4.0"
__all__ = [
    "Assessment",
    "Corpus",
    "Encoder",
    "LassoPath",
    "LassoProbe",
    "Model",
    "ProbeError",
    "Relation",
    "Run",
    "Trace",
    "assess",
    "label_pairs",
    "lasso_path",
    "load_corpus",
    "load_model",
    "open_run",
    "plot_attention",
    "rerun",
    "sweep",
    "train_model",
]

_HOMES = {
    "Assessment": "stats.assess",
    "Corpus": "corpora.relation",
    "Encoder": "models.encoder",
    "LassoPath": "lasso.estimator",
    "LassoProbe": "lasso.estimator",
    "Model": "extraction.model",
    "ProbeError": "errors",
    "Relation": "corpora.relation",
    "Run": "api",
    "Trace": "heat_maps",
    "assess": "stats.assess",
    "label_pairs": "heads.supervised",
    "lasso_path": "lasso.estimator",
    "load_corpus": "corpora.loading",
    "load_model": "extraction.model",
    "open_run": "api",
    "plot_attention": "analyses.supervised.attention",
    "rerun": "cli.rerun",
    "sweep": "api",
    "train_model": "models.pretraining",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'probe' has no attribute {name!r}")
    return getattr(import_module(f"probe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
