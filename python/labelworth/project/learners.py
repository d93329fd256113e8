"""The one route from a project's store to a model.

Every command, report and workbench, and the library, gets its learner from `LearnerSync`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from itertools import count
from typing import Any

from labelworth import progress
from labelworth.errors import ConflictError, InputError
from labelworth.evaluation.recall import SearchCounts
from labelworth.formats.records import Record, SourceFile
from labelworth.learner import Learner
from labelworth.models.base import Checkpointed
from labelworth.pay import FREE
from labelworth.project.annotator_names import ANONYMOUS, FILES, UNLISTED, anonymous_name, worker_of
from labelworth.project.audit import AuditDraws
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.embeddings import EmbeddingProvider
from labelworth.project.encoder import names_array, wants_encoder
from labelworth.project.input_files import InputFiles
from labelworth.project.items import add_items
from labelworth.project.ledger import Answer, Ledger
from labelworth.project.recall import kept_disputes, search_counts
from labelworth.project.sample import StoredSample, column_values
from labelworth.project.screening import Screening
from labelworth.project.settings.model import Settings
from labelworth.project.settings.sources import PRIOR_ACCURACY, with_built_in
from labelworth.project.store import CACHE_FOLDER, Store
from labelworth.project.store.copies import Deduplication
from labelworth.project.tuned_encoder import TuningFolder
from labelworth.saved.checkpoints import CheckpointFolder
from labelworth.sources.machines import machine_type
from labelworth.sources.source import Source

_REBUILD_ON = (
    *("labels", "unit", "strategy", "rank", "look_ahead", "seed"),
    *("model", "embeddings", "encoder", "targets", "sources", "goal", "wanted"),
    *("group_column", "cluster_column"),
)
"""The settings whose change calls for a new learner."""


_CHOSEN = ("ranked", "audit", "second", "recheck", "chosen")
"""The purposes of events whose items labelworth chose."""


class ProjectLabelStore(Service):
    """Writes each change of a learner to its project, before the learner learns from it."""

    def __init__(self, config: ProjectConfig, annotator: str | None, learner: Learner) -> None:
        super().__init__(config)
        self._annotator, self._learner, self._ledger = annotator, learner, Ledger(config)
        self._label_version = self.label_history.version

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A transaction that refuses invalid settings, as opening the project would."""
        with self.store.writing():
            self.config.reload()
            yield

    def _with_current_names(self, index: int, label: Any) -> Any:
        """The learner keeps the label names that it was built with, whatever they are by now."""
        task = self._learner.task
        if task.declared == self.task.declared and not self._renamed():
            return label
        record = self.items.entry(index).record
        try:
            label = task.check_label(label, task.item_type.size(record))
        except InputError as error:
            raise InputError(
                f"{error}. For the current labels, take `project.learner` again"
            ) from None
        return self.config.translate_answer(record, label, self._label_version)

    def _renamed(self) -> bool:
        return self._label_version != self.label_history.version

    def save_labels(self, labels: Mapping[int, Any]) -> dict[int, Any]:
        disputed = set(self._learner.disputed)
        try:
            with self._writing():
                return {index: self._save_label(index, label) for index, label in labels.items()}
        except BaseException:
            self._learner.disputed = disputed
            raise

    def split_note(self, answer: Any) -> tuple[Any, str]:
        return Screening(self.config).split(answer, self._label_version)

    def _save_label(self, index: int, label: Any) -> Any:
        name = self._annotator
        if name is not None and self.settings.is_noisy(name):
            source = self.settings.source_of(name)
            raise InputError(
                f"{name}'s answers are not exact; use observe(index, answer, {source!r})"
            )
        label, note = self.split_note(label)
        current = self._with_current_names(index, label)
        # Under a name it is one more answer. Without, it is the owner's, and overrules others.
        state = self.log.state(index)
        review = name is None and bool(state.reviewer or set(state.answers) - {ANONYMOUS})
        pay = FREE if name is None else None
        purpose = "ranked" if self._learner.was_screened(index) else self._purpose(index)
        answer = Answer(
            index, name or ANONYMOUS, current, "python", review, pay=pay, purpose=purpose, note=note
        )
        self._ledger.record(answer)
        return label if self._renamed() else self._stored_label(index)

    def _purpose(self, index: int) -> str:
        return "chosen" if self._learner.was_chosen(index) else "python"

    def _stored_label(self, index: int) -> Any:
        """What the learner is to train on. It is also told whether that is disputed."""
        entry, disputed = self.items.entry(index), self._learner.disputed
        (disputed.add if entry.disputed else disputed.discard)(index)
        return entry.provisional

    def search_counts(self) -> SearchCounts:
        return search_counts(self.store, self.settings)

    def save_answer(
        self,
        index: int,
        answer: Any,
        source: str,
        worker: Hashable | None,
        confidence: float | None,
    ) -> Any:
        with self._writing():
            name = self._annotator if worker is None else str(worker)
            if name is None:
                answered = self.log.state(index).noisy
                names = (anonymous_name(source, number) for number in count(1))
                name = next(name for name in names if (source, name) not in answered)
            given = Answer(
                index,
                name,
                self._with_current_names(index, answer),
                "python",
                purpose=self._purpose(index),
                source=source,
                confidence=confidence,
            )
            event = self._ledger.record(given).event
            if self._renamed():
                return answer
            return event.label if event.kind == "noisy" else self._stored_label(index)

    def clear_label(self, index: int) -> None:
        with self._writing():
            name = self._ledger.person(self._annotator or ANONYMOUS, enrol=True)
            self.log.append(self._ledger.event("clear", index, name, FREE, route="python"))
        self._learner.disputed.discard(index)

    @contextmanager
    def saving_items(self, items: Any) -> Iterator[Any]:
        with self.store.writing():
            if len(self.items) != len(self._learner):
                raise ConflictError("the project has gained items; take `project.learner` again")
            records = self._as_records(items)
            if records:
                add_items(self.config, [(SourceFile("python", "jsonl"), records)])
            yield self.config.as_items(records)

    def _as_records(self, items: Any) -> list[Record]:
        task = self.task
        like = task.item_type.item(self.items.entry(0).record) if len(self.items) else None
        numbered = enumerate(task.plain(items, like), len(self.items) + 1)
        return [
            Record(f"python-{number}", **task.item_type.contents(item)) for number, item in numbered
        ]


class LearnerSync(Service):
    """Holds a learner, and brings it up to date with whatever anyone has stored."""

    def __init__(
        self,
        config: ProjectConfig,
        annotator: str | None,
        saving: bool = False,
        embeddings: EmbeddingProvider | None = None,
    ) -> None:
        super().__init__(config)
        self._embeddings = embeddings or EmbeddingProvider(config)
        self._annotator, self._saving, self._ledger = annotator, saving, Ledger(config)
        self._learner: Learner | None = None
        self._last_settings: Settings = self.settings
        self._seen = (0, 0)
        self.label_version = self.label_history.version
        """That of the names in the learner that `current` last returned."""
        self._sources: set[str] = set()
        self._tuning: int | None = None
        self._deduplication: Deduplication | int | None = None
        self._splits: dict[int, list[str] | None] = {}

    def current(self) -> Learner:
        """The learner, holding every stored item and label."""
        learner, self._learner = self._learner, None
        with self.store.reading():
            version = self.log.version()
            self.config.follow_labels()
            settings, label_version = self.settings, self.label_history.version
            renamed, self.label_version = label_version != self.label_version, label_version
            if learner is None or renamed or self._needs_rebuild(settings, version):
                learner = self._build(settings)
                self._deduplication = None
                self._teach(learner, None)
            elif version != self._seen:
                if version[0] > len(learner):
                    new = self.items.for_learner(len(learner))
                    learner.load_items(new)
                self._teach(learner, self._seen)
            seen = {name: self.store.fact(f"seen:{name}") for name in settings.sources}
            learner.set_seen({name: int(count) for name, count in seen.items() if count})
            # Such copies are found by reading files, which the store did as they were added.
            compared = len(learner) if learner.task.may_be_reencoded else None
            if (matched := self.store.copies.deduplication() or compared) != self._deduplication:
                learner.load_copies(self.store.copies.originals())
                self._deduplication = matched
        if settings is not self._last_settings:
            learner.utility, learner.uses = self.config.utility, settings.uses
            learner.pay = self._ledger.pay_of(self._annotator)
            if learner.sources:
                learner.sources = learner_sources(settings, self.store)
        self._learner, self._last_settings, self._seen = learner, settings, version
        return learner

    def _needs_rebuild(self, settings: Settings, version: tuple[int, int]) -> bool:
        if any(
            getattr(settings, name) != getattr(self._last_settings, name) for name in _REBUILD_ON
        ):
            return True
        if version[0] != self._seen[0] and self._memberships(settings):
            return True
        if TuningFolder(self.config.path, settings).version() != self._tuning:
            return True
        encodes = wants_encoder(self.config)
        if version[0] != self._seen[0] and (encodes or names_array(settings) or settings.targets):
            return True
        if encodes and (
            settings.descriptions != self._last_settings.descriptions
            or self._embeddings.has_grown()
        ):
            return True
        answered = self.log.noisy_sources() if version != self._seen else ()
        if any(_learner_source_name(settings, name) not in self._sources for name in answered):
            return True
        splits = self.store.states.splits(self._seen[1])
        return any(words != self._splits.get(item) for item, words in splits.items())

    def _memberships(self, settings: Settings) -> dict[str, str]:
        """The columns that give the learner its `groups` and `clusters`."""
        named = {"groups": settings.group_column, "clusters": settings.cluster_column}
        return {
            k: column for k, column in named.items() if column and settings.goal_type.draws_sample
        }

    def _build(self, settings: Settings) -> Learner:
        self._splits = self.store.states.splits()
        self._tuning = TuningFolder(self.config.path, settings).version()
        targets = weights = None
        if settings.targets is not None:
            targets, weights = InputFiles(self.config).read_targets(settings.targets)
        items = self.items.for_learner()
        vectors = self._embeddings.arguments(items, targets)
        model: Any = settings.model if self.config.model is None else self.config.model
        if not self._embeddings.waiting():
            model = Checkpointed(model, CheckpointFolder(self.config.path / CACHE_FOLDER))
        members: dict[str, Any] = {
            k: column_values(self.store, x) for k, x in self._memberships(settings).items()
        }
        learner = Learner(
            items,
            task=settings.task,
            labels=self.task.declared,
            answer=settings.answer,
            utility=self.config.utility,
            pay=self._ledger.pay_of(self._annotator),
            uses=settings.uses,
            strategy=settings.strategy,
            rank=settings.rank,
            seed=settings.seed,
            model=model,
            unit=settings.unit,
            targets=targets,
            target_weights=weights,
            look_ahead=settings.look_ahead,
            sources=learner_sources(settings, self.store),
            goal=settings.goal,
            wanted=settings.wanted,
            **vectors | members,
        )
        if learner.survey is not None:
            learner.survey.store, learner.survey.shares_labels = StoredSample(self.store), True
        self._sources = set(learner.sources)
        learner.draws = AuditDraws(self.config, learner, self._annotator, makes=self._saving)
        if self._saving:
            learner.label_store = ProjectLabelStore(self.config, self._annotator, learner)
        return learner

    @progress.step("Loading the labels")
    def _teach(self, learner: Learner, since: tuple[int, int] | None) -> None:
        labels = dict(self.store.states.labels(since))
        learner.disputed = self.store.states.disputed()
        for item in kept_disputes(self.store, self.settings):
            labels[item] = self.settings.wanted
        noisy = self.log.noisy_answers(since or (0, 0)) if learner.sources else {}
        labels |= {item: labels.get(item) for item in noisy}
        repair = self.task.label_type.repair
        name_of = cache(partial(_learner_source_name, self.settings))
        rechecked = self.store.states.rechecked(since[1] if since else 0)
        learner.rechecked = learner.rechecked - labels.keys() | rechecked
        for item, old in self.log.labels_before_recheck(sorted(rechecked - noisy.keys())).items():
            if (kept := repair(self.task.as_suggestion(old))) is not None:
                learner.listed[item] = kept
        for item, label in labels.items():
            try:
                answers, chosen = None, False
                if item in noisy:
                    answers = [
                        (
                            repair(x.label),
                            name_of(x.source),
                            worker_of(x.source, x.annotator),
                            x.confidence,
                        )
                        for x in noisy[item]
                        if x.label is not None
                    ]
                    events = () if label is None else self.log.of_item(item)
                    chosen = any(x.kind != "noisy" and x.purpose in _CHOSEN for x in events)
                learner.load(item, repair(label), answers, chosen)
            except InputError as error:
                raise InputError(
                    f"item {self.items.entry(item).record.id!r} is labelled, but {error}. "
                    "Put that label back into project.toml"
                ) from None


def build_learner(
    config: ProjectConfig, annotator: str | None = None, embeddings: EmbeddingProvider | None = None
) -> Learner:
    """A new learner that holds the stored labels and saves nothing, priced at that person's pay."""
    return LearnerSync(config, annotator, embeddings=embeddings).current()


def learner_sources(settings: Settings, store: Store) -> dict[str, Source] | None:
    """The stated sources and all that have answered, or `None` if there is just the usual one."""
    answered = store.log.noisy_sources()
    if not settings.sources and not answered:
        return None
    listed = any(table.people for table in settings.sources.values())
    sources = {}
    for name, table in with_built_in(settings.sources).items():
        if name == FILES and name not in settings.sources and name not in answered:
            continue
        if name == UNLISTED:
            for_sale = bool(table.pay or settings.pay) or not listed
        elif table.machine:
            for_sale = not machine_type(table.machine).instant
        else:
            for_sale = name != FILES and bool(table.pay or table.people)
        pay = settings.pay_of(None, name)
        abstains = False if name == UNLISTED else table.counts_silence
        sources[name] = Source(pay, table.prior_accuracy, table.repeats, for_sale, abstains)
    gone = Source(FREE, PRIOR_ACCURACY, for_sale=False)
    return {_learner_source_name(settings, name): gone for name in sorted(answered)} | sources


def _learner_source_name(settings: Settings, source: str) -> str:
    """The learner's name for a source of noisy answers, which may since have been made exact."""
    table = with_built_in(settings.sources).get(source)
    return source if table is None or table.prior_accuracy else f"{source} (earlier)"
