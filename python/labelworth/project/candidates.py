"""The candidates that a project compares: their predictions, kept in its folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, cast

from labelworth.errors import InputError, listing
from labelworth.formats.candidates import (
    CandidateFile,
    CandidateLabels,
    Prediction,
    read_predictions,
)
from labelworth.formats.files import write_texts
from labelworth.formats.options import ReadOptions
from labelworth.models.votes.model import Votes
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.migrations.candidates import upgrade_candidates
from labelworth.project.store.relabelling import moved
from labelworth.tasks import task_type

CANDIDATES_FILE = "candidates.json"
_VERSION = 2


class Candidates(Service):
    """Each candidate's predictions, for a project's items as they are now. Each change is saved."""

    def __init__(self, config: ProjectConfig) -> None:
        super().__init__(config)
        if self.settings.targets is not None:
            raise InputError(
                "candidates are compared on the project's own items; take [targets] out of "
                "project.toml first"
            )
        self._path = self.config.path / CANDIDATES_FILE
        self._pool = [entry.record for entry in self.items.entries()]
        shape = [(record.id, len(record.words or ())) for record in self._pool]
        self._digest = hashlib.sha256(json.dumps(shape).encode()).hexdigest()[:16]
        names = [*self.settings.classes, *self.task.align(self.config.utility).decisions]
        self._answers = CandidateLabels(self.settings.task_type, names)
        self._label_version = self.label_history.version
        self._stored = self._load()

    def read(
        self, path: str | Path, columns: Sequence[str] = (), options: ReadOptions | None = None
    ) -> CandidateFile:
        """The candidates in a file, checked against the pool but not yet added."""
        task = self.settings.task
        return read_predictions(path, self._pool, task_type(task), self._answers, columns, options)

    def run(self, name: str, function: Callable[[list[Any]], Iterable[Any]]) -> list[Prediction]:
        """A function's predictions for the whole pool, checked but not yet added."""
        try:
            given: Any = function(self.config.as_items(self._pool))
            values = given.tolist() if hasattr(given, "tolist") else list(given)
        except Exception as error:
            raise InputError(
                f"candidate {name!r} failed with {error!r:.300}; it must take a list of items and "
                "return a list of predictions"
            ) from error
        if len(values) != len(self._pool):
            raise InputError(
                f"candidate {name!r} gave {len(values):,} predictions for {len(self._pool):,} items"
            )
        made = []
        for value, record in zip(values, self._pool, strict=True):
            try:
                made.append(self._answers.of(value, record))
            except InputError as error:
                raise InputError(f"for item {record.id!r}, {name!r} gave {error}") from None
        return made

    def add(self, candidates: dict[str, list[Prediction]]) -> None:
        """Keep these candidates, in place of any with the same names."""
        for name, predictions in candidates.items():
            self._stored[name] = {
                "pool": self._digest,
                "predictions": predictions,
                "label_version": self._label_version,
            }
        self._save()

    def drop(self, names: Sequence[str]) -> None:
        """Forget these candidates. The labels stay."""
        if unknown := [name for name in names if name not in self._stored]:
            raise InputError(
                f"there is no candidate {listing(unknown)}; there are {listing(self._stored, 30)}"
            )
        self._stored = {name: kept for name, kept in self._stored.items() if name not in names}
        self._save()

    def votes(self) -> Votes:
        """The configuration that makes the project's learner compare these candidates."""
        if stale := [name for name, kept in self._stored.items() if kept["pool"] != self._digest]:
            raise InputError(
                f"the project's items have changed since {listing(stale)} predicted them; give "
                "their predictions again, or take them out with --drop"
            )
        if len(self._stored) < 2:
            raise InputError(
                f"a comparison needs two candidates or more, and there is "
                f"{f'only {listing(self._stored)}' if self._stored else 'none'}; name a file of "
                "predictions, or give --function"
            )
        return Votes({name: self._with_current_names(kept) for name, kept in self._stored.items()})

    def _with_current_names(self, kept: dict[str, Any]) -> list[Prediction]:
        history, predictions = self.label_history, kept["predictions"]
        if not history.changes:
            return list(predictions)
        version = kept["label_version"]
        renamed = {old: new for old, new in history.moves(version).items() if isinstance(new, str)}
        label_type = self.task.label_type
        return [cast(Prediction, moved(label_type, label, renamed)) for label in predictions]

    def _load(self) -> dict[str, dict[str, Any]]:
        if not self._path.exists():
            return {}
        try:
            document = json.loads(self._path.read_bytes())
            if document["version"] > _VERSION:
                raise ValueError("a later version of labelworth wrote it")
            upgrade_candidates(document, self.label_history.first_version_with)
            return {
                name: {
                    "pool": kept["pool"],
                    "predictions": list(kept["predictions"]),
                    "label_version": kept["label_version"],
                }
                for name, kept in document["candidates"].items()
            }
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self._path} cannot be read ({error!r:.120}); delete it and give the candidates "
                "again. No label will be lost"
            ) from None

    def _save(self) -> None:
        write_texts(self._path, [json.dumps({"version": _VERSION, "candidates": self._stored})])
