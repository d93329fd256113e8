"""`Project`, the facade over a project's services, and `create`."""

from __future__ import annotations

import html
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from labelworth.errors import InputError, listing
from labelworth.project.annotator_names import check_annotator
from labelworth.project.assignments import Assigner
from labelworth.project.config import ProjectConfig, Service, open_store
from labelworth.project.items import add_items
from labelworth.project.ledger import Ledger
from labelworth.project.store.items import Entry, Existing, Inputs
from labelworth.project.tuned_encoder import BackgroundTuning

if TYPE_CHECKING:
    from labelworth.learner import Learner
    from labelworth.models.base import ModelConfig
    from labelworth.project.audit import ProjectAudit
    from labelworth.project.label_changes import LabelEditor
    from labelworth.project.learners import LearnerSync
    from labelworth.utility import Utility


class Project(Service):
    """An open project folder: its items, labels and settings.

    Every change is on the disk before the call returns, and several programs may have the same
    project open at once. Use it as a context manager, or call `close`.

    Args:
        path: The folder that `labelworth init` made.
        annotator: Who is credited, at their piece rate, with labels taught from Python. Without
            one, those labels are unpaid.
        model: A model to use in place of the one that project.toml names.

    Attributes:
        path: The folder, as an absolute path.

    Raises:
        InputError: The folder is not a project, or its settings are invalid.

    Example:
        ```python
        with labelworth.open("tickets") as project:
            for query in project.learner.query(10):
                text = project.entry(query.index).record.text
                project.learner.teach(query.index, input(f"{text}: "))
        ```
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        annotator: str | None = None,
        model: ModelConfig | str | None = None,
    ) -> None:
        if not isinstance(path, (str, os.PathLike)):
            raise InputError(f"path must be a project's folder, not {path!r:.60}")
        self.annotator = None if annotator is None else check_annotator(annotator)
        super().__init__(ProjectConfig(open_store(Path(path).expanduser()), model))
        self.path, self.model = self.config.path, model
        self.ledger = Ledger(self.config)
        self.assignments = Assigner(self.config)
        self._tuning = BackgroundTuning(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.store.items)

    def __repr__(self) -> str:
        done = f"{self.log.tallies()['labelled']:,} of {len(self):,} items labelled"
        return f"<Project {self.path}: {self.settings.task}, {done}>"

    def _repr_html_(self) -> str:
        rows = {
            "Project": self.path,
            "Task": self.settings.task,
            "Labels": listing(self.settings.labels) or self.task.declared,
            "Labelled": f"{self.log.tallies()['labelled']:,} of {len(self):,} items",
        }
        cells = (f"<tr><th>{k}</th><td>{html.escape(str(v))}</td></tr>" for k, v in rows.items())
        return f"<table>{''.join(cells)}</table>"

    def close(self) -> None:
        """Close the database. Everything is saved already."""
        self._tuning.stop()
        self.store.close()

    def reload(self) -> bool:
        """Read project.toml again if it has changed.

        Returns:
            Whether it had changed.

        Raises:
            InputError: The new settings are invalid. The old ones stay in force.
        """
        return self.config.reload()

    @property
    def utility(self) -> Utility | None:
        """The utility that project.toml states, if any."""
        return self.config.utility

    @cached_property
    def label_changes(self) -> LabelEditor:
        """The service that renames, merges, splits and removes labels."""
        from labelworth.project.label_changes import LabelEditor

        return LabelEditor(self.config)

    @property
    def learner(self) -> Learner:
        """A learner that holds the stored labels, and saves what it is taught.

        Each access brings it up to date with what others have stored, and with project.toml. With
        the setting `tune_encoder` it also starts any tuning that is due, or takes up its result.
        """
        self.reload()
        learner, reported = self._sync.current(), self._tuning.failure
        self._tuning.follow(learner, self.settings)
        if self._tuning.failure not in ("", reported):
            warnings.warn(self._tuning.failure, stacklevel=2)
        return learner

    @cached_property
    def _sync(self) -> LearnerSync:
        from labelworth.project.learners import LearnerSync

        return LearnerSync(self.config, self.annotator, saving=True)

    def scratch_learner(self, annotator: str | None = None) -> Learner:
        """Build a learner for experiments, which saves nothing.

        Args:
            annotator: Whose pay prices its queries. The default is the project's annotator.

        Returns:
            A new learner that holds the stored labels.
        """
        from labelworth.project.learners import build_learner

        learner = build_learner(self.config, annotator or self.annotator)
        if learner.survey is not None:
            learner.survey.detach()
        return learner

    def audit(self) -> ProjectAudit:
        """Open the project's audit: the random sample on which `status` measures quality.

        Returns:
            An audit that saves its draws, and saves its answers as labels.

        Example:
            ```python
            audit = project.audit()
            for index in audit.draw(50):
                audit.record(index, true_label(index))
            print(audit.estimate("accuracy"))
            ```
        """
        from labelworth.project.audit import ProjectAudit

        return ProjectAudit(self.config, self.annotator, lambda: self.learner)

    def entries(self, only_labelled: bool = False) -> Iterator[Entry]:
        """Iterate over the items with their labels.

        Args:
            only_labelled: Whether to leave out unlabelled and disputed items.

        Returns:
            The entries in the order in which they were added, as of one moment.
        """
        return self.store.items.entries(only_labelled)

    def entry(self, index: int) -> Entry:
        """Look up one item.

        Args:
            index: Its position, from 0, as in a learner's queries.

        Returns:
            The item with its label.

        Raises:
            InputError: There is no such item.
        """
        return self.store.items.entry(int(index))

    def index_of(self, id: str) -> int | None:
        """Find an item by its id.

        Args:
            id: The id from the input file, or the number that the item was given.

        Returns:
            Its position, or `None` if no item has that id.
        """
        return self.store.items.index_of(id)

    def add(self, inputs: Inputs, existing: Existing = "trust") -> int:
        """Add all of these items, or none.

        Args:
            inputs: Pairs of an input file and its records.
            existing: How to take the labels that they come with, as for `--existing-labels`.

        Returns:
            How many items were added.
        """
        return add_items(self.config, inputs, existing)

    def add_label(self, name: str, key: str | None = None, description: str = "") -> None:
        """Add a class, tag or span type to project.toml.

        Args:
            name: The new label.
            key: Its key in the annotator.
            description: What it means, for annotators and language models.
        """
        self.config.add_label(name, key, description)


def create(
    path: str | os.PathLike[str],
    settings: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
    inputs: Inputs,
    existing: Existing = "trust",
    attachments: Mapping[str, Path] | None = None,
) -> Project:
    """Make a project folder with `write_project`, which describes the arguments, and open it."""
    from labelworth.project.io.creation import write_project

    write_project(path, settings, inputs, existing, attachments)
    return Project(path)
