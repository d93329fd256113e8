"""The store and the settings in force, which every service of a project is given."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError, StorageError
from labelworth.formats.files import write_texts
from labelworth.formats.records import Record
from labelworth.goals import make_goal
from labelworth.project.label_history import LabelChange, LabelHistory, active_changes
from labelworth.project.settings.model import (
    SETTINGS_FILE,
    SETTINGS_VERSION,
    Settings,
    parse_settings,
    settings_text,
)
from labelworth.project.store import DATABASE_FILE, Event, Store
from labelworth.tasks.base import Task
from labelworth.tasks.label_types import Label
from labelworth.utility import Utility

if TYPE_CHECKING:
    from labelworth.models.base import ModelConfig


UNWRITTEN = "unwritten"
"""The fact that is set while project.toml may lack the latest change of the labels."""


def check_project_settings(settings: Settings, folder: Path, place: str) -> Utility | None:
    """The stated utility, once all that the settings refer to is validated."""
    from labelworth.strategies import check_fit, check_strategy

    try:
        task = settings.make_task()
        check_fit(check_strategy(settings.strategy), task, settings.look_ahead)
        _check_goal(settings, task)
        if settings.utility is None:
            return None
        settings.utility.check_answer(task.answer)
        utility = settings.utility.build(settings.classes_of_utility(folder), folder)
        task.align(utility)
        return utility
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _check_goal(settings: Settings, task: Task) -> None:
    """Refuse a goal or sources that a learner of this task would, before anything is bought."""
    goal = make_goal(settings.goal, wanted=settings.wanted, width=settings.width)
    if settings.cluster_column and not goal.draws_sample:
        raise InputError(f"`cluster_column` is for the goal estimate, not {goal.name!r}")
    goal.check(task, sources=bool(settings.sources), targets=settings.targets is not None)
    goal.check_strategy(settings.strategy)


def open_store(folder: Path) -> Store:
    """The database of the project in that folder."""
    if not (folder / DATABASE_FILE).is_file():
        if (folder / SETTINGS_FILE).exists():
            raise StorageError(f"{folder / DATABASE_FILE} is missing; restore it from a backup")
        raise InputError(f"{folder} is not a project; make one with `labelworth init`")
    return Store(folder / DATABASE_FILE)


class ProjectConfig:
    """The settings in force for a store, and what follows from them: task, utility, label history.

    They are read again at the start of every write transaction, since project.toml may be edited
    while a project is open. So keep this object, and never a copy of `settings`.

    Args:
        store: The project's database. project.toml is beside it.
        model: A model to use in place of the one that project.toml names.
    """

    def __init__(self, store: Store, model: ModelConfig | str | None = None) -> None:
        self.store, self.path, self.model = store, store.path.parent, model
        self._loading = threading.RLock()
        self._stamps: list[object] = []
        try:
            self._load()
            store.before_each_write(self._before_write)
            self.finish_label_change()
        except BaseException:
            store.close()
            raise

    def reload(self) -> bool:
        """Read project.toml again if it has changed. If it is invalid, the old settings stay."""
        if self._stamps == self._stamp(self.settings):
            return False
        self._load()
        return True

    def follow_labels(self) -> None:
        """Reload if anyone has changed the labels, so that the names match the stored ones."""
        if self.store.log.label_version() != self.label_history.version:
            self._load()

    def replace_settings(self, text: str) -> None:
        """Put this in place of project.toml, if it is valid."""
        path = self.path / SETTINGS_FILE
        check_project_settings(parse_settings(text, path), self.path, str(path))
        write_texts(path, [text])
        self._load()

    def add_label(self, name: str, key: str | None = None, description: str = "") -> None:
        """Add a class, tag or span type to project.toml, keeping the rest as it was written."""
        from labelworth.project.settings.writer import with_label

        name = name.strip()
        if not name or not name.isprintable():
            raise InputError(f"{name!r} is not a valid label; give a name in plain characters")
        # The database's write lock also keeps two people from editing the settings at once.
        with self.store.writing():
            self._load()
            if same := [old for old in self.settings.labels if old.casefold() == name.casefold()]:
                raise InputError(f"there is a label {same[0]!r} already")
            text = with_label(self.settings_text, self.settings, self.path, name, key, description)
            self.replace_settings(text)

    def finish_label_change(self) -> None:
        """Write project.toml, if it lacks a change of the labels that the log has.

        The log is the record, so the project is correct even while the file cannot be written.
        """
        if self.store.fact(UNWRITTEN):
            with suppress(StorageError), self.store.writing():
                pass  # Every write begins by doing it.

    @property
    def basis(self) -> str:
        """A digest of what values depend on, to tell which logged ones still apply."""
        stated = repr((self.utility, self.settings.targets, self.settings.model))
        return hashlib.sha256(stated.encode()).hexdigest()[:12]

    def as_items(self, records: Iterable[Record]) -> list[Any]:
        """Records in the form that the learner takes."""
        return [self.task.item_type.item(record) for record in records]

    def paid_words(self, record: Record) -> int:
        """The paid words in a whole item; none in a table's row."""
        return self.task.item_type.paid_words(record)

    def needs_two_answers(self, id: str) -> bool:
        """Whether an item is in the share that two people label."""
        if not self.settings.double:
            return False
        digest = hashlib.sha256(f"{self.settings.seed}/{id}".encode()).digest()
        return int.from_bytes(digest[:6]) < self.settings.double * 2**48

    def check_label(self, record: Record, label: Any) -> Label:
        """A label that suits this item, in plain values."""
        label = self.task.check_label(label, self.task.item_type.size(record))
        if label is None:
            raise InputError(f"the label of item {record.id!r} leaves every word blank")
        return label

    def translate_answer(self, record: Record, answer: Any, version: int) -> Any:
        """An unchecked answer that was given at that label version, in current names."""
        history = self.label_history
        if not history.changes or not self.task.label_type.fits(
            answer, self.task.item_type.size(record)
        ):
            return answer
        return history.translate_answer(answer, version)

    def _before_write(self) -> None:
        """Give each write the settings of its own moment, which the write lock then holds still."""
        try:
            self.reload()
        except InputError as error:
            # Work goes on under the last valid settings, but never under outdated label names.
            if self.store.log.label_version() != self.label_history.version:
                raise StorageError(f"the labels have been changed, and {error}") from None
            return
        if self.store.fact(UNWRITTEN):
            self.replace_settings(self.settings_text)
            self.store.set_fact(UNWRITTEN, "")
        if self.store.fact("settings") != self.settings_text:
            self.store.set_fact("settings", self.settings_text)

    def _stamp(self, settings: Settings | None) -> list[object]:
        files = settings.utility.files if settings and settings.utility else []
        stamps: list[object] = [self.store.log.label_version()]
        for name in (SETTINGS_FILE, *files):
            with suppress(OSError):
                found = (self.path / name).stat()
                stamps.append((found.st_mtime_ns, found.st_size, found.st_ino))
        return stamps

    def _read_settings(self, path: Path) -> tuple[str, Settings, list[Event]]:
        """The settings as text and as values, and the label changes that they include."""
        version = None
        while version != (version := self.store.log.label_version()):
            changes, unwritten = self.store.log.label_changes(), self.store.fact(UNWRITTEN)
            text = settings_text(path)
        settings = parse_settings(text, path)
        if unwritten:
            from labelworth.project.settings.label_changes import with_change

            text = with_change(text, changes[-1].label["before"], changes[-1].label["after"])
            settings = parse_settings(text, path)
        if "version" not in settings.model_fields_set or settings.version < SETTINGS_VERSION:
            from labelworth.project.migrations.settings import upgrade_settings

            details = [change.label for change in active_changes(changes)]
            text = upgrade_settings(text, details, self.path)
            settings = parse_settings(text, path)
        return text, settings, changes

    def _load(self) -> None:
        with self._loading:
            path = self.path / SETTINGS_FILE
            stamp = self._stamp(None)
            text, settings, changes = self._read_settings(path)
            if (kept := self.store.fact("task")) not in (None, settings.task):
                raise InputError(
                    f"{path}: the items were read for the task {kept!r}, so it cannot become "
                    f"{settings.task!r}. Change it back, and make a new project for that"
                )
            if (answer := self.store.fact("answer")) not in (None, settings.answer):
                raise InputError(
                    f'{path}: the project was made with answer = "{answer}", and its labels are of '
                    "that kind. Change it back, or export and make a new project"
                )
            self.utility = check_project_settings(settings, self.path, str(path))
            self.task: Task = settings.make_task()
            self.label_history = LabelHistory(
                self.task.label_type, settings.labels, list(map(LabelChange.from_event, changes))
            )
            self.settings: Settings = settings
            self.settings_text: str = text
            self._stamps = stamp + self._stamp(settings)[2:]


class Service:
    """Base class of a project's services. Each is given the store and the settings, and no more.

    Whatever it records goes into the store, so a service is cheap to make where it is needed.
    """

    def __init__(self, config: ProjectConfig) -> None:
        self.config, self.store = config, config.store
        self.items, self.log = config.store.items, config.store.log

    @property
    def settings(self) -> Settings:
        """The contents of project.toml, validated."""
        return self.config.settings

    @property
    def task(self) -> Task:
        """The item type and the label type, with the current labels."""
        return self.config.task

    @property
    def label_history(self) -> LabelHistory:
        """The renames, merges, splits and removals of labels so far."""
        return self.config.label_history
