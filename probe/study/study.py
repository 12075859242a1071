"""A study, as one call asks for it: its setting, its tasks and their states."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from probe.corpora.columns import is_measure
from probe.corpora.labels import sense_order
from probe.corpora.positive_controls import POSITIVE_CONTROL_SPLIT
from probe.corpora.relation import Corpus
from probe.corpora.spans import sides_of
from probe.errors import ProbeError, check_choice
from probe.extraction.extractor import Extractor
from probe.options.commands import READ_OUT, Options
from probe.options.setting import Setting
from probe.results.cache import Cache
from probe.results.folder import StudyFolder
from probe.results.storage import ResultStore
from probe.stats.presence import group_related
from probe.study import named_corpus, selection
from probe.study.dataset import Dataset
from probe.study.features import Features
from probe.study.sources import Sources, warn_of_unknown_characters
from probe.tasks import senses as known
from probe.tasks.parts import TRAIN, has_own_parts, holds_rows_out
from probe.tasks.protocols import (
    EVERY_PROTOCOL,
    PROTOCOLS,
    Crossfit,
    CrossfitOnParts,
    MultiClass,
    Protocol,
)
from probe.tasks.task import Skipped, Task, TaskName

log = logging.getLogger(__name__)

_MOSTLY_UNRELATED = 0.9  # groups for each row. A few rows are alike by chance.


@dataclass(frozen=True, eq=False)
class Study:
    """One model on one corpus, with nothing left open. Every analysis starts from one."""

    sources: Sources
    options: Options
    cache: Cache
    protocol: Protocol
    dataset: Dataset
    setting: Setting
    senses: list[str]
    splits: list[str]

    @classmethod
    def of(
        cls,
        sources: Sources,
        options: Options,
        *,
        reads_states: bool = True,
        draws: bool = True,
        has_classes: bool = False,
        keeps_whole_set: bool = False,
    ) -> Study:
        """Settle what the options leave to the corpus and the model.

        Args:
            sources: The corpus and the model.
            options: As the user gave them.
            reads_states: Whether the language model is needed.
            draws: Whether examples are divided into parts.
            has_classes: One choice is made among all classes, and not for each against the rest.
            keeps_whole_set: Implicit relations inside a sentence stay, as in the benchmarks.
        """
        offered = (MultiClass.name, Crossfit.name) if has_classes else PROTOCOLS
        check_choice("protocol", options.protocol, offered)
        protocol = EVERY_PROTOCOL[options.protocol]
        where = selection.plain_conditions(options.where)
        corpus, dataset = sources.selected(where), sources.dataset(protocol, where)
        selection.say_what_is_kept(corpus, sources.corpus)
        setting = options.section(Setting)
        setting = replace(setting, span="text", precision="auto", inter_sentential=False)
        setting = replace(setting, where=where, rows_digest=selection.rows_digest(corpus))
        if draws:
            setting = _with_parts(corpus, options, setting, protocol)
            protocol = protocol.on_parts(setting.parts)
        if reads_states:
            setting = _with_read_out(sources, options, setting, protocol)
        senses = _senses(dataset, options) if draws else []
        cache = Cache(sources.folder.run, options.refit, options.jobs)
        splits = _splits(corpus, options)
        study = cls(sources, options, cache, protocol, dataset, setting, senses, splits)
        if options.test_corpus is not None:
            study = study._tested_on(options.test_corpus)
        # Whoever asks for the states of the split `all` expects a row for every relation.
        is_whole = keeps_whole_set or (not draws and splits == ["all"])
        if options.inter_sentential or (options.inter_sentential is None and not is_whole):
            study = study._between_sentences(may_guess=bool(options.inter_sentential))
        has_model = reads_states and not sources.folder.model.features
        return study.within_spans(spans_of(sources, [options.span]) if has_model else ["text"])

    @classmethod
    def repeating(cls, sources: Sources, setting: Setting) -> Study:
        """Ask again what gave the stored evidence of a setting."""
        names = "protocol", "seed", "parts", "where", "test_corpus", *READ_OUT
        keywords = {name: getattr(setting, name) for name in names}
        if not setting.only_where_told:
            keywords["inter_sentential"] = setting.inter_sentential
        return cls.of(sources, sources.options.for_call("evidence", keywords))

    def with_setting(self, **changes: object) -> Study:
        return replace(self, setting=replace(self.setting, **changes))  # type: ignore[arg-type]

    def within_spans(self, spans: Sequence[str]) -> Study:
        """Leave out the relations that lack any of the spans, and say how many those are."""
        narrow = self.with_setting(span="+".join(spans))
        if narrow.setting == self.setting:
            return self
        lacking = " or the ".join(span for span in spans if span != "text")
        kept = {split: len(self.dataset.rows(split, narrow.setting)) for split in self.splits}
        if not any(kept.values()):
            raise ProbeError(
                f"Every relation of the split {' or '.join(kept)} lacks the {lacking}. "
                "Choose another --span, --split or --protocol."
            )
        for split, n_kept in kept.items():
            n_all = len(self.dataset.rows(split, self.setting))
            if n_kept < n_all:
                message = "%d of the %d relations of the split %s lack the %s, and are left out."
                log.warning(message, n_all - n_kept, n_all, split, lacking)
        return narrow

    @property
    def folder(self) -> StudyFolder:
        return self.sources.folder

    @property
    def extractor(self) -> Extractor:
        return self.sources.extractor

    @property
    def store(self) -> ResultStore:
        return ResultStore(self.folder, self.setting)

    @property
    def task_names(self) -> list[TaskName]:
        """List each sense in each split. EntRel is never explicit, unless only that is asked."""
        names = [TaskName(sense, split) for sense in self.senses for split in self.splits]
        return [name for name in names if name != ("EntRel", "explicit") or len(names) == 1]

    @property
    def rows(self) -> list[int]:
        by_split = (self.dataset.rows(split, self.setting).tolist() for split in self.splits)
        return sorted({row for rows in by_split for row in rows})

    @property
    def seen(self) -> Corpus:
        """Give as much of each text as the model has read when it gives the span's states."""
        if self.setting.span == "text" or not self.setting.state:
            return self.dataset.as_seen(self.setting.span, "", None)
        network = self.extractor.checkpoint.network
        return self.dataset.as_seen(
            self.setting.span, network.direction, getattr(network, "ends", None)
        )

    @property
    def n_neurons(self) -> int:
        return self.folder.model.n_neurons * len(sides_of(self.setting.span))

    @property
    def arg_width(self) -> int:
        return self.folder.model.n_neurons if len(sides_of(self.setting.span)) > 1 else 0

    def name_of(self, neuron: int) -> int | str:
        """Of a pair, the first half of the neurons are Arg1's, and the rest Arg2's."""
        if not self.arg_width:
            return neuron
        side, number = divmod(neuron, self.arg_width)
        return f"arg{side + 1}:{number}"

    def tasks(self, *, must_find: bool = False) -> tuple[list[Task], list[Skipped]]:
        """Draw every task that has enough examples, and say why the others have not."""
        (tasks,), skipped = self.dataset.make_tasks(self.task_names, self.setting)
        if must_find:
            require_tasks(tasks, skipped)
        return list(map(self._with_related_rows, tasks)), skipped

    def task(self, name: TaskName) -> Task:
        return self._with_related_rows(self.dataset.make_task(name, self.setting))

    def family_size(self, task: Task) -> int:
        return self.dataset.family_size(task.name, self.setting)

    def states(self, rows: Iterable[int] | None = None) -> tuple[np.ndarray, str]:
        """Give one row per relation, filled in for `rows` or the splits, and their precision."""
        source, selected_rows = self.sources.source, list(self.dataset.corpus.selected_rows)
        if isinstance(source, Features):
            return source.matrix[selected_rows] if selected_rows else source.matrix, ""
        excerpts = self.dataset.excerpts(self.rows if rows is None else rows, self.setting.span)
        cache = source.at_precision(self.setting.precision)
        return cache.states(excerpts, len(self.dataset.corpus), self.setting.read_out)

    def require_one_side(self, what: str) -> None:
        if self.arg_width:
            raise ProbeError(f"{what} cannot apply to a pair. Use --span arg1 or --span arg2.")

    def mark_extracted(self) -> None:
        """Record the splits, which a plain `lasso` or `evidence` then takes."""
        has_whole_splits = not self.setting.where and self.splits != [POSITIVE_CONTROL_SPLIT]
        if has_whole_splits and not self.folder.model.features:
            self.folder.mark_extracted(*self.splits)

    def _with_related_rows(self, task: Task) -> Task:
        """Let the states stand in for documents, on given parts of a corpus that names none."""
        has_states = self.setting.state or self.folder.model.features
        is_on_parts = isinstance(self.protocol, CrossfitOnParts) and not self.setting.test_name
        if not (has_states and is_on_parts) or any(r.doc for r in self.dataset.corpus):
            return task
        tested, trained = np.sort(task.test[0]), np.sort(task.folds[0].take(TRAIN)[0])
        key = tested.tobytes(), trained.tobytes()
        if key not in self._related_rows:
            X = self.states(self.dataset.rows(task.name.split, self.setting))[0]
            self._related_rows[key] = tested[group_related(X[tested], X[trained])]
        first_rows = self._related_rows[key]
        n_groups = len(np.unique(first_rows))
        if n_groups > _MOSTLY_UNRELATED * len(tested):
            return task
        message = "The %d test rows count as %d groups, within which the states are much alike."
        log.info(message, len(tested), n_groups)
        documents = task.grouping.documents.copy()
        documents[tested] = documents[first_rows]
        return replace(task, grouping=replace(task.grouping, documents=documents))

    @cached_property
    def _related_rows(self) -> dict[object, np.ndarray]:
        """The senses of a split share their rows, and so their groups."""
        return {}

    def _between_sentences(self, *, may_guess: bool) -> Study:
        """Leave out the implicit relations inside a sentence, and say how many those are."""
        told, guessed = self.dataset.inside_sentences
        if not told and not may_guess:
            return self
        only_where_told = bool(guessed) and not may_guess
        narrow = self.with_setting(inter_sentential=True, only_where_told=only_where_told)
        left_out = set(self.rows) - set(narrow.rows)
        if left_out & guessed:
            message = "Left out: %s implicit relations that lie inside a sentence, by a guess."
            log.warning(message, f"{len(left_out):,}")
        elif left_out:
            message = "Left out, as in the thesis: %s implicit relations inside a sentence."
            log.info(message, f"{len(left_out):,}")
        return narrow

    def _tested_on(self, given: object) -> Study:
        other = named_corpus.read_test_corpus(self.folder, given)
        name = self.sources.corpus.name
        if self.folder.model.features:
            raise ProbeError("--features has no states for --test-corpus. Name a --model.")
        if other.corpus.has_targets != self.sources.corpus.has_targets:
            raise ProbeError(
                f"Only one of {name} and {other.corpus.name} marks stretches of its texts. "
                "Give both a start and an end, or neither."
            )
        if self.setting.state:
            warn_of_unknown_characters(self.extractor, other.corpus)
        dataset = Dataset(self.dataset.corpus, self.dataset, self.protocol.reading(other.corpus))
        if not dataset.is_new.any():
            raise ProbeError(
                f"Every text of {other.corpus.name} is in {name} too. Test on other texts."
            )
        n_known = len(other.corpus) - dataset.is_new.sum()
        if n_known:
            message = "%d relations of %s are not tested, since their texts are in %s too."
            log.warning(message, n_known, other.corpus.name, name)
        study = self.with_setting(test_name=other.name, test_corpus=other.source)
        return replace(study, dataset=dataset)


def require_tasks(tasks: Sequence[Task], skipped: Sequence[Skipped]) -> None:
    if not tasks:
        raise ProbeError("\n".join([*map(str, skipped), "No task is left. Give more examples."]))


def spans_of(sources: Sources, asked: Sequence[str]) -> list[str]:
    """Where a corpus marks stretches, those stand for its texts."""
    whole = "target" if sources.corpus.has_targets else "text"
    return list(dict.fromkeys(whole if span == "text" else span for span in asked or ["text"]))


def _with_parts(corpus: Corpus, options: Options, setting: Setting, protocol: Protocol) -> Setting:
    is_named, unused = "parts" in options.given, corpus.ledger.sources_without_parts
    parts = options.parts if is_named else protocol.default_parts(corpus)
    if parts == "given" and unused:
        raise ProbeError(
            f"{unused[0]} has no parts, so --parts given would use none of it. "
            "To test on it, name it with --test-corpus; or use --parts random."
        )
    if protocol.cross_fits or protocol.always_balances:
        how = "keeps every example" if protocol.cross_fits else "always balances train"
        options.warn_unused("balance", reason=f"under the {protocol.name} protocol, which {how}")
        setting = replace(setting, balance=True)
    sizes = Counter(relation.part for relation in corpus)
    if parts == "given" and sizes[""]:
        log.warning("%d relations are in none of the corpus's parts, and are left out.", sizes[""])
    if parts == "given" and holds_rows_out(corpus) and not has_own_parts(corpus):
        message = "The %s part is tested on, and some of train is set aside for validation."
        log.info(message, "test" if sizes["test"] else "validation")
    elif parts == "random" and not is_named and corpus.format == "table" and len(sizes) > 1:
        log.warning("The table's own parts are not used, since some of the three have no rows.")
    return replace(setting, parts=parts)


def _with_read_out(
    sources: Sources, options: Options, setting: Setting, protocol: Protocol
) -> Setting:
    if sources.folder.model.features:
        options.refuse(*READ_OUT, reason="with --features, which gives the states as they are")
        options.warn_unused("batch_size", reason="with --features")
        if protocol.read_out:
            log.warning(
                "With --features, the %s protocol cannot choose the text or the state. "
                "Its sampling and fitting still apply.",
                protocol.name,
            )
        return setting
    extractor, state, pool = sources.extractor, options.state, options.pool
    pool = pool or ("final" if sources.corpus.has_targets else "")
    usual = protocol.read_out
    if usual:
        pool = pool or usual.pool
        if usual.state in extractor.runner.states:
            state = state or usual.state
        elif not state:
            log.warning("This model has no %s state, so its hidden state is read.", usual.state)
    read_out = extractor.read_out(state, pool)
    if not pool and read_out.pool != "final":
        message = "Reading the %s, as this model does by default. --pool final is the thesis's way."
        log.info(message, read_out)
    return replace(setting, **asdict(read_out), precision=options.precision)


def _senses(dataset: Dataset, options: Options) -> list[str]:
    corpus, names = dataset.corpus, [options.sense] if options.sense else options.senses
    if is_measure(corpus.relations):
        raise ProbeError(
            f"The labels of {corpus.name} are numbers. Make classes of them, as with --bins 2."
        )
    chosen = {known.find_sense(corpus, name) for name in names}
    if not chosen and known.has_two_labels(corpus):
        negative, positive = known.top_level_senses(corpus)
        log.info("The positive label is %r. --sense %r chooses the other.", positive, negative)
    return sorted(chosen, key=sense_order) or known.default_senses(corpus)


def _splits(corpus: Corpus, options: Options) -> list[str]:
    if not options.split:
        return known.available_splits(corpus)
    known.require_split(corpus, options.split)
    return [options.split]


def on_extracted_splits(study: Study) -> Study:
    """With no --split, take the extracted ones if there are any, as two of the commands do."""
    if study.setting.where:  # Only whole splits are marked as extracted.
        return study
    extracted = [split for split in study.splits if split in study.folder.extracted()]
    if extracted and extracted != study.splits:
        log.info("Taking what has been extracted: %s. --split names another.", ", ".join(extracted))
    return replace(study, splits=extracted or study.splits)
