"""A study with its corpus and its model at hand, each loaded when first needed."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from probe.corpora.relation import Corpus
from probe.errors import ProbeError
from probe.extraction.cache import StateCache
from probe.extraction.extractor import Extractor
from probe.models.checkpoint import Checkpoint
from probe.models.loading import load_checkpoint
from probe.options.commands import Options
from probe.results.folder import CorpusRequest, StudyFolder
from probe.study import named_corpus, named_model
from probe.study.dataset import Dataset
from probe.study.features import Features, rows_table
from probe.tasks.protocol import Protocol


class Study:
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
        self._datasets: dict[str, Dataset] = {}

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
            checkpoint = load_checkpoint(*named_model.remembered_model(self.folder))
            source = named_model.as_stored(checkpoint, self.folder.run)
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

    def dataset(self, protocol: Protocol) -> Dataset:
        """Give the corpus with the texts and senses that a protocol reads."""
        if protocol.name not in self._datasets:
            self._datasets[protocol.name] = Dataset(protocol.reading(self.corpus))
        return self._datasets[protocol.name]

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
