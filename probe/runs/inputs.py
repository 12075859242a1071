"""What a user asks to study, in a form that can be remembered and loaded again."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from probe.corpora.loading import NAMES, load_corpus
from probe.corpora.relation import Corpus
from probe.errors import ProbeError
from probe.files import expanded
from probe.models import loading, radford
from probe.models.checkpoint import Checkpoint
from probe.models.encoder import Encoder
from probe.runs.folder import StudyFolder

log = logging.getLogger(__name__)

DEFAULT_CORPUS = "demo"


@dataclass(frozen=True)
class CorpusRequest:
    sources: Sequence[str] = ()
    format: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    detokenise: bool | None = None

    def load(self) -> Corpus:
        return load_corpus(
            self.sources, format=self.format, columns=self.columns, detokenise=self.detokenise
        )


def resolve_corpus(request: CorpusRequest, study: StudyFolder | None) -> CorpusRequest:
    """Take a corpus that is named as it is. Otherwise fill in the study's, or else the demo."""
    if request.sources:
        return replace(request, sources=[pinned(source, NAMES) for source in request.sources])
    if not study:
        log.info("No --corpus: using the demo. --corpus gdtb downloads an annotated one.")
        return replace(request, sources=[DEFAULT_CORPUS])
    remembered = CorpusRequest(**study.corpus["request"])
    check_remembered(study, "corpus", remembered.sources)
    return CorpusRequest(
        remembered.sources,
        request.format or remembered.format,
        request.columns or remembered.columns,
        remembered.detokenise if request.detokenise is None else request.detokenise,
    )


def pinned(source: str, names: Sequence[str]) -> str:
    """Make a path absolute, so that it holds from any working folder. A name stays a name."""
    return source if source in names else str(expanded(source).resolve())


def resolve_model(run: Path, model: str | None, layer: int | None) -> Checkpoint:
    """Load a model that is named, or else the current study's, or else the default."""
    study = None if model else StudyFolder.current(run)
    if study and not study.reads_features:
        model, layer = remembered_model(study, layer)
    return loading.load_checkpoint(model or default_model(), layer)


def default_model() -> str:
    if radford.find():
        return "radford"
    log.info("No --model: using the small `bundled` one. `probe fetch radford` gets the thesis's.")
    return "bundled"


def model_source(model: loading.ModelSource) -> str:
    """Say how to load a model again. An `Encoder` gives "": a run folder never names code."""
    if isinstance(model, Encoder):
        return ""
    if not isinstance(model, str):
        return pinned(str(Path(model)), ())
    name = model.removeprefix(loading.HUB_PREFIX)
    if name == model:
        return pinned(model, loading.NAMES)
    return loading.HUB_PREFIX + (pinned(name, ()) if Path(name).is_dir() else name)


def remembered_model(study: StudyFolder, layer: int | None) -> tuple[str, int | None]:
    source = study.model["source"]
    if not source:
        raise ProbeError(
            f"{study.run} was made from Python, with the Encoder {study.model['name']}. "
            "Give it to probe.open_run again, or name another --model."
        )
    check_remembered(study, "model", [source.removeprefix(loading.HUB_PREFIX)])
    return source, study.model.get("layer") if layer is None else layer


def check_remembered(study: StudyFolder, option: str, sources: Sequence[str]) -> None:
    for source in map(Path, sources):
        if source.is_absolute() and not source.exists():
            raise ProbeError(
                f"{study.run} remembers {source}, which is gone. Name it again with --{option}."
            )
