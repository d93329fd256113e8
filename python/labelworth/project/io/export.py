"""Writing a project's labels to a file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from labelworth.errors import InputError, listing
from labelworth.formats.cells import list_to_cell
from labelworth.formats.exported import (
    CONCLUDED,
    CONCLUSION_COLUMNS,
    DISPUTED,
    WEIGHT_COLUMN,
    Destination,
    Exported,
)
from labelworth.formats.files import write_csv
from labelworth.formats.origins import ORIGIN_COLUMNS, has_origins_beside, origins_beside
from labelworth.formats.records import SourceFile
from labelworth.formats.registry import FORMATS, output_format, write
from labelworth.project.config import ProjectConfig
from labelworth.project.input_files import InputFiles
from labelworth.project.io.provenance import Provenance
from labelworth.project.reports.evidence import StoredEvidence
from labelworth.project.reports.label_errors import count_changed
from labelworth.project.result_cache import ResultCache
from labelworth.project.screening import Screening
from labelworth.project.store.items import Entry
from labelworth.tasks.base import TaskType


@dataclass(frozen=True)
class OutputFile:
    """A file to write, and how."""

    path: str | Path
    format: str | None = None
    raw: bool = False
    delimiter: str | None = None
    bom: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    """Once it is written: what its format could not hold as it is."""

    def destination(
        self,
        task: TaskType,
        labels: Sequence[str],
        files: Sequence[SourceFile],
        protected: Sequence[Path],
    ) -> Destination:
        """The output for these input files. It may not overwrite a `protected` path."""
        return Destination(
            self.path,
            task,
            labels,
            files,
            protected,
            self.raw,
            self.delimiter,
            self.bom,
            self.counts,
        )


def _exported(entry: Entry) -> Exported:
    origin = None if entry.label is None else "file" if entry.origin == "file" else "project"
    about = {"annotators": entry.annotators, "disputed": entry.disputed, "flagged": entry.flagged}
    stated = {key: value for key, value in about.items() if value}
    return Exported(entry.file, entry.record, entry.label, origin, stated)


def _concluded(
    item: Exported, label: Any, origin: Any, probability: float, sources: list[str]
) -> Exported:
    """An item with the model's conclusion, unless people or a trusted file have labelled it all."""
    if origin == DISPUTED:
        return item
    if origin != "exact":
        item.label, item.origin = label, origin
    item.about |= {"probability": probability, "sources": sources}
    return item


def _conclusions(config: ProjectConfig) -> tuple[list[Any], int]:
    """Each item's arguments for `_concluded`, and how many labels the model has changed."""
    from labelworth.project.learners import build_learner

    learner = build_learner(config)
    rows = [
        (final.label, final.origin, round(final.probability, 4), list(final.sources))
        for final in learner.final_labels()
    ]
    return rows, count_changed(learner)


def _sample_weights(config: ProjectConfig) -> list[float]:
    from labelworth.project.learners import build_learner

    evidence = StoredEvidence(config, lambda: build_learner(config))
    weights = config.settings.goal_type.sample_weights(evidence)
    return [round(weight, 6) for weight in weights.tolist()]


def export(
    config: ProjectConfig,
    output: OutputFile,
    only_labelled: bool = False,
    final: bool = False,
    weighted: bool = False,
) -> Counter[str | None]:
    """Write the items, and count them: by origin, `disputed`, `partly`, `changed`, `written`.

    A disputed item has no label. With `final`, the model concludes one for every other item.
    If `weighted`, each item says how many items it stands for.
    """
    task = config.settings.task_type
    chosen = output_format(output.path, output.format, task)
    if not (chosen.marks_unlabelled or only_labelled) and config.store.log.tallies()["disputed"]:
        raise InputError(
            "that format would show a disputed item as having no entities; resolve disputes with "
            "`labelworth review`, or give --only-labelled"
        )
    beside = final and not chosen.writes_label_source
    if beside and str(output.path) == "-":
        raise InputError(
            "that format cannot mark a model's labels, so their origins go in a file beside it; "
            "give -o a file's name"
        )
    origins: list[list[object]] = []
    if weighted and not chosen.writes_weights:
        able = [name for name, form in FORMATS.items() if form.writes_weights]
        raise InputError(f"that format has no column for weights; write one of {listing(able)}")
    counts: Counter[str | None] = Counter()

    def items() -> Iterator[Exported]:
        for entry in config.store.items.entries(only_labelled):
            item = _concluded(_exported(entry), *finals[entry.index]) if final else _exported(entry)
            if weighted:
                item.about[WEIGHT_COLUMN] = weights[entry.index]
            item.about |= cells(entry)
            counts[item.label_source] += 1
            counts["partly"] += item.partial
            if beside:
                sure, sources = (item.about.pop(name, None) for name in CONCLUSION_COLUMNS)
                origins.append(
                    [item.record.id, item.label_source, sure, list_to_cell(sources or [])]
                )
                # A writer would otherwise keep what the input said of a label that is not ours.
                item.origin = "project" if item.origin in CONCLUDED else item.origin
            yield item

    with config.store.reading():
        config.follow_labels()
        weights = _sample_weights(config) if weighted else []
        finals: list[Any] = []
        if final and len(config.store.items):
            cache = ResultCache(config)
            finals, counts["changed"] = cache.fetch("final", None, lambda: _conclusions(config))
        to = output.destination(
            task, config.settings.labels, config.store.items.files(), InputFiles(config).paths()
        )
        screening = Screening(config)
        columns, cells = screening.export_cells() if screening.applies else ([], lambda _: {})
        to = replace(to, final=final and not beside, weighted=weighted, columns=columns)
        counts["written"] = write(items(), to, output.format)
        if beside:
            write_csv(origins_beside(output.path), ORIGIN_COLUMNS, origins, inputs=to.inputs)
        elif has_origins_beside(output.path):  # They described the file that was just replaced.
            origins_beside(output.path).unlink()
        if only_labelled:
            counts[DISPUTED] = config.store.log.tallies()["disputed"]
    Provenance(config).note_export()
    return counts
