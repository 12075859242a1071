"""The corpus and the model of a study, each loaded when it is first needed."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from probe.corpora.relation import Corpus
from probe.errors import ProbeError
from probe.extraction.extractor import Extractor
from probe.extraction.store import StateCache
from probe.models import loading, radford
from probe.models.checkpoint import ALL_LAYERS, ALL_MLPS, Checkpoint, Layer
from probe.models.loading import load_checkpoint
from probe.options.commands import Options
from probe.options.setting import Setting
from probe.results.folder import RUN_VERSION, STUDY_VERSION, CorpusRequest, StudyFolder
from probe.results.migrate import first_version, kept_fingerprint
from probe.results.results import Results, all_results
from probe.study import named_corpus, selection
from probe.study.dataset import Dataset
from probe.study.features import Features, rows_table
from probe.study.named_corpus import check_remembered
from probe.tasks.protocols import Protocol

log = logging.getLogger(__name__)

_N_SAMPLED_TEXTS = 500
_FEW_UNKNOWN = 0.01  # the share of characters that a model may lack without a warning


class Sources:
    def __init__(
        self,
        folder: StudyFolder,
        options: Options,
        corpus: Corpus | None = None,
        source: Checkpoint | Features | None = None,
    ) -> None:
        """`options` are those that it was opened with: the device, the precision and so on."""
        self.folder, self.options = folder, options
        self._corpus, self._source = corpus, source
        self._selections: dict[tuple[str, ...], Corpus] = {}
        self._datasets: dict[tuple[str, Corpus], Dataset] = {}

    @cached_property
    def corpus(self) -> Corpus:
        if self._corpus:
            return self._corpus
        corpus = named_corpus.read_corpus(named_corpus.resolve_corpus(CorpusRequest(), self.folder))
        self._check_unchanged("corpus", corpus.fingerprint, self.folder.corpus.fingerprint)
        return corpus

    @cached_property
    def source(self) -> StateCache | Features:
        source, model, options = self._source, self.folder.model, self.options
        if source is None and model.features:
            named_corpus.check_remembered(self.folder, "features", [model.source])
            source = Features.load(Path(model.source), self.corpus, model.layer)
        elif source is None:
            checkpoint = load_checkpoint(*remembered_model(self.folder))
            source = as_stored(checkpoint, self.folder.run)
        self._check_unchanged("model", source.fingerprint, model.fingerprint)
        if isinstance(source, Features):
            return source
        extractor = Extractor(source, options.device, options.precision)
        return StateCache(self.folder.run / "states", extractor, options.batch_size)

    @property
    def extractor(self) -> Extractor:
        return self.require_model().extractor

    def require_model(self) -> StateCache:
        if isinstance(self.source, Features):
            raise ProbeError(
                "This study reads --features, and has no model to run. Name a --model."
            )
        return self.source

    def selected(self, where: tuple[str, ...]) -> Corpus:
        if where not in self._selections:
            self._selections[where] = selection.select(self.corpus, where)
        return self._selections[where]

    def dataset(self, protocol: Protocol, where: tuple[str, ...]) -> Dataset:
        """Give the selected rows, with the texts and senses that a protocol reads."""
        corpus = self.selected(where)
        if (protocol.name, corpus) not in self._datasets:
            self._datasets[protocol.name, corpus] = Dataset(protocol.reading(corpus))
        return self._datasets[protocol.name, corpus]

    def results(self) -> list[Results]:
        """Give what is stored, except where an edited column now selects other rows."""
        standing = []
        for results in all_results(self.folder):
            if self.selects_same_rows(results.setting):
                standing.append(results)
            else:
                message = "--where now keeps other rows, so the results in %s are left out."
                log.warning(message, results.store.path)
        return standing

    def selects_same_rows(self, setting: Setting) -> bool:
        if not setting.where:
            return True
        try:
            corpus = self.corpus
        except (ProbeError, OSError):  # A corpus that is gone cannot contradict it.
            return True
        try:
            selected = selection.select(corpus, setting.where)
        except ProbeError:  # The column or the value is gone.
            return False
        return selection.rows_digest(selected) == setting.rows_digest

    def check_features_unchanged(self) -> None:
        """Refuse results that the file of states now contradicts. A file that is gone cannot."""
        model, path = self.folder.model, Path(self.folder.model.source)
        files = [path, rows_table(path)] if model.has_rows_table else [path]
        if not model.features or not all(file.is_file() for file in files):
            return
        try:
            corpus = self.corpus
        except (ProbeError, OSError):  # Without it, the rows cannot be matched.
            return
        try:
            is_unchanged = Features.load(path, corpus, model.layer).fingerprint == model.fingerprint
        except ProbeError:  # It could be read when the results were made.
            is_unchanged = False
        if not is_unchanged:
            what = f"{path} or its table of rows" if rows_table(path).is_file() else path
            raise ProbeError(
                f"{what} has changed, so the results of {self.folder.title} are out of date. "
                "Restore it, or repeat their commands."
            )

    def _check_unchanged(self, what: str, fingerprint: str, remembered: str) -> None:
        if fingerprint != remembered:
            raise ProbeError(
                f"The {what} has changed since {self.folder.path} was made. "
                "Restore it, or name it again to start a new study."
            )


def model_alone(options: Options) -> Extractor:
    """Load the named model, or else the current study's, and leave the run folder as it is."""
    model, layer = options.model, one_layer(options)
    folder = None if model else StudyFolder.current(options.run)
    if folder and folder.has_model and not folder.model.features:
        model, layer = remembered_model(folder, layer)
    checkpoint = loading.load_checkpoint(model or default_model(), layer)
    return Extractor(checkpoint, options.device, options.precision)


def as_stored(checkpoint: Checkpoint, run: Path) -> Checkpoint:
    """Keep the fingerprint under which an earlier release stored a model's states or results."""
    if first_version(run, RUN_VERSION) > 1:
        return checkpoint
    earlier = loading.earlier_fingerprints(checkpoint)
    kept = kept_fingerprint(run, checkpoint.fingerprint, earlier, STUDY_VERSION)
    return checkpoint if kept == checkpoint.fingerprint else replace(checkpoint, fingerprint=kept)


def one_layer(options: Options) -> Layer | None:
    if options.layer in (ALL_LAYERS, ALL_MLPS):
        raise ProbeError("This command reads one layer. `probe sweep` compares several.")
    return options.layer


def default_model() -> str:
    if radford.find():
        return "radford"
    log.info("No --model: using the small `bundled` one. `probe fetch radford` gets the thesis's.")
    return "bundled"


def remembered_model(folder: StudyFolder, layer: Layer | None = None) -> tuple[str, Layer | None]:
    if not folder.has_model:
        raise ProbeError(f"The current study of {folder.run} has no model. Name one.")
    if not folder.model.source:
        raise ProbeError(
            f"{folder.run} was made from Python, with the Encoder {folder.model.name}. "
            "Give it to probe.open_run again, or name another --model."
        )
    check_remembered(folder, "model", [folder.model.source.removeprefix(loading.HUB_PREFIX)])
    return folder.model.source, folder.model.layer if layer is None else layer


def warn_of_unknown_characters(extractor: Extractor, corpus: Corpus) -> None:
    sample = corpus.relations[:: len(corpus) // _N_SAMPLED_TEXTS + 1]
    share = extractor.runner.unknown_share([relation.text for relation in sample])
    if share > _FEW_UNKNOWN:
        log.warning(
            "%s lacks %.0f%% of the characters of %s, and reads them all alike. "
            "A model of that language would see more.",
            extractor.checkpoint.name,
            100 * share,
            corpus.name,
        )
