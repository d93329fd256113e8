"""Writing what a model makes of a project's items or of a file's, and saving it for that."""

from __future__ import annotations

import io
import pickle
import random
from array import array
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Any

import numpy as np

from labelworth.arrays import offsets_of
from labelworth.errors import InputError, listing
from labelworth.formats.exported import Predicted
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import Reading, read
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.registry import output_format, write_predictions
from labelworth.project.config import ProjectConfig
from labelworth.project.input_files import InputFiles, with_profile
from labelworth.project.io.export import OutputFile
from labelworth.tasks.base import Task, TaskType
from labelworth.tasks.image_refs import detached

if TYPE_CHECKING:
    from labelworth.cluster import Cluster
    from labelworth.evaluation.drift import Drift, PoolProfile
    from labelworth.learner import Learner
    from labelworth.saved import SavedModel


Batch = list[tuple[int, Record]]
"""Items, each with the position of its file."""


Ask = Callable[[Iterator[list[Any]]], Iterator[Any]]


_ENOUGH_FOR_DRIFT = "a project of 100 distinct items or more, and for photos an encoder"
_UNUSED = "the cluster had nothing to do, since {}"
_RAW = (
    "the model learned from pretokenised text, and any text here was split into words by rule; "
    "give --pretokenised if its words are already separated by spaces"
)


@dataclass(frozen=True)
class PredictionSummary:
    """How many items were written, and how many labels the model had learned from."""

    items: int
    labels: int
    notes: Sequence[str]
    decisions: Counter[Any]
    """How often each decision was made: for each item or word, or each label that applies."""
    decided: int
    """How many items or words those are about. An item can have several labels."""
    numbers: Sequence[float]
    """Instead, the predicted numbers."""
    drift: Drift | None = None
    """How new items compare with the pool, if there are enough of both to tell."""
    why_unchecked: str = ""
    """If there are new items and no `drift`, the reason."""


class _Tally:
    """Counts the decisions as they are written, and keeps a random sample of the items."""

    def __init__(self, task: Task) -> None:
        self._task, self._random, self._items = task, random.Random(0), 0
        self._decisions, self._decided, self._numbers = Counter[Any](), 0, array("d")
        self.sample: list[Any] = []

    def passing(self, predictions: Iterable[Predicted]) -> Iterator[Predicted]:
        from labelworth.evaluation.drift import MOST_NEW

        label_type = self._task.label_type
        for each in predictions:
            label = label_type.whole(each.decisions)
            if isinstance(label, str):
                self._decisions[label_type.type_of(label)] += 1
            elif self._task.scale is not None:
                self._numbers.extend(label_type.parts(label))
            elif label == []:
                self._decisions[label_type.show(label)] += 1
            else:
                self._decisions.update(map(label_type.type_of, label_type.names(label)))
            self._decided += len(each.decisions)
            self._items += 1
            # Reservoir sampling.
            place = (
                len(self.sample) if self._items <= MOST_NEW else self._random.randrange(self._items)
            )
            if place < MOST_NEW:
                self.sample[place : place + 1] = [self._task.item_type.item(each.record)]
            yield each

    def summary(self, labels: int, notes: Sequence[str]) -> PredictionSummary:
        return PredictionSummary(
            self._items, labels, notes, self._decisions, self._decided, self._numbers
        )

    def with_drift(
        self, summary: PredictionSummary, profile: Callable[[], PoolProfile | None], lacking: str
    ) -> PredictionSummary:
        """The summary with the items' drift, or why it is unknown: `lacking` if for no profile."""
        from labelworth.evaluation.drift import FEWEST_NEW

        too_few = f"that takes {FEWEST_NEW} distinct new items"
        if len(self.sample) < FEWEST_NEW:
            return replace(summary, why_unchecked=too_few)
        if (found := profile()) is None:
            return replace(summary, why_unchecked=lacking)
        drift = found.compare(self._task, self._task.check(self.sample))
        return replace(summary, drift=drift, why_unchecked=too_few if drift is None else "")


def _predicted(
    learner: Learner | SavedModel, items: Iterable[tuple[int, Record]], probabilities: Any
) -> Iterator[Predicted]:
    """The items with their rows of `probabilities`, which is what `predict_proba` gave for them."""
    task, items = learner.task, list(items)
    probabilities = task.by_unit(probabilities)
    sizes = np.array([task.item_type.size(record) for _, record in items], dtype=np.int64)
    labels = task.predictions(probabilities, offsets_of(task.units_in(sizes)), learner.utility)
    figures, bounds = task.figures(probabilities), pairwise(offsets_of(sizes))
    for (file, record), label, (start, stop) in zip(items, labels, bounds, strict=True):
        yield Predicted(file, record, figures[start:stop].tolist(), task.label_type.parts(label))


def _in_batches(
    learner: Learner | SavedModel, batches: Iterable[Batch], ask: Ask | None = None
) -> Iterator[Predicted]:
    """`ask` gives the probabilities for each list of items, in the model's place."""
    waiting = deque[Batch]()

    def questions() -> Iterator[list[Any]]:
        for batch in batches:
            waiting.append(batch)
            items = [learner.task.item_type.item(record) for _, record in batch]
            yield detached(items) if ask else items

    for probabilities in ask(questions()) if ask else map(learner.predict_proba, questions()):
        yield from _predicted(learner, waiting.popleft(), probabilities)


def _saved_probabilities(saved: bytes, items: list[Any]) -> Any:
    return _loaded(saved).predict_proba(items)


@lru_cache(maxsize=1)
def _loaded(saved: bytes) -> SavedModel:
    """A worker loads the model once, for all its batches."""
    from labelworth.saved import load_model

    with TemporaryDirectory() as folder:
        (path := Path(folder, "sent.model")).write_bytes(saved)
        return load_model(path)


def _project_probabilities(pickled: bytes, items: list[Any]) -> Any:
    from labelworth.models.base import predictive

    task, model = _unpickled(pickled)
    return task.by_item(*predictive(model, task, items))


def _pickled(learner: Learner) -> bytes:
    """The model itself, since a saved one is only close to it. Its encoder is sent by name."""
    from labelworth.features.encoders import Encoder

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: Any) -> Any:
            return part.spec if isinstance(part, Encoder) else None

    learner.update()
    Pickler(sent := io.BytesIO()).dump((learner.task, learner.model))
    return sent.getvalue()


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Any:
    from labelworth.features.encoders.pretrained import PretrainedEncoder

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, spec: Any) -> Any:
            return PretrainedEncoder(spec)

    return Unpickler(io.BytesIO(pickled)).load()


def _for_new_items(inherited: ReadOptions, given: ReadOptions) -> tuple[ReadOptions, list[str]]:
    """New items are raw text unless the user says otherwise, whatever the model learned from."""
    notes = [_RAW] if inherited.pretokenised and not given.pretokenised else []
    return replace(inherited, pretokenised=given.pretokenised), notes


def _learner(config: ProjectConfig, cluster: Cluster | None) -> Learner:
    from labelworth.project.embeddings import ClusterEmbeddings
    from labelworth.project.learners import build_learner

    return build_learner(config, embeddings=ClusterEmbeddings(config, cluster) if cluster else None)


def predict(
    config: ProjectConfig,
    output: OutputFile,
    files: Sequence[str] = (),
    options: ReadOptions | None = None,
    cluster: Cluster | None = None,
) -> PredictionSummary:
    """Write probabilities and decisions for the items in `files`, or else for the project's own."""
    from labelworth.project.encoder import names_array, wants_encoder

    task, input_files = config.settings.task_type, InputFiles(config)
    output_format(output.path, output.format, task, predictions=True)  # Before the slow part.
    if not files:
        # Its own items are part of the model, so only their encoding can be done elsewhere.
        learner = _learner(config, cluster)
        to = output.destination(
            task, learner.task.columns, config.store.items.files(), input_files.paths()
        )
        own = ((entry.file, entry.record) for entry in config.store.items.entries())
        tally, found = _Tally(learner.task), _predicted(learner, own, learner.predict_proba())
        write_predictions(tally.passing(found), to, output.format)
        notes = [_UNUSED.format("there is no encoder, and no FILE of new items")]
        idle = cluster is not None and not wants_encoder(config)
        return tally.summary(len(learner.labelled), notes if idle else [])
    options, notes = _for_new_items(input_files.read_options(options), options or ReadOptions())
    with _read(files, task, options) as (reading, files_read, batches):
        learner, ask, notes = _learner(config, cluster), None, [*notes, *reading.report.notes]
        if cluster is not None and names_array(config.settings):
            notes = [*notes, _UNUSED.format("the vectors are in a file of the project's")]
        elif cluster is not None:
            ask = partial(cluster.in_order, _project_probabilities, _pickled(learner))
        protected = [*reading.paths, *input_files.paths()]
        to = output.destination(task, learner.task.columns, files_read, protected)
        tally = _Tally(learner.task)
        write_predictions(tally.passing(_in_batches(learner, batches, ask)), to, output.format)
    summary = tally.summary(len(learner.labelled), notes)
    return tally.with_drift(summary, learner.pool_profile, f"that takes {_ENOUGH_FOR_DRIFT}")


def predict_with_saved(
    path: Path,
    output: OutputFile,
    files: Sequence[str],
    options: ReadOptions,
    cluster: Cluster | None = None,
) -> PredictionSummary:
    """The same for the items in `files`, from a saved model."""
    from labelworth.saved import load_model

    if cluster and path.is_dir():
        raise InputError("a fine-tuned model predicts on this machine only; leave out --cluster")
    model = load_model(path)
    if not files:
        raise InputError(f"{path} is a saved model, which holds no items; name a file of them")
    task = type(model.task)
    output_format(output.path, output.format, task, predictions=True)
    options, notes = _for_new_items(with_profile(model.about.get("files", {}), options), options)
    ask = partial(cluster.in_order, _saved_probabilities, path.read_bytes()) if cluster else None
    with _read(files, task, options) as (reading, files_read, batches):
        columns = [str(name) for name in model.task.columns]
        to = output.destination(task, columns, files_read, [path, *path.glob("*"), *reading.paths])
        tally = _Tally(model.task)
        write_predictions(tally.passing(_in_batches(model, batches, ask)), to, output.format)
    notes += reading.report.notes
    lacking = (
        "this model was saved without a profile of its pool; to get one, save it again from "
        f"{_ENOUGH_FOR_DRIFT}"
    )
    if "base_model" in model.about:
        lacking = "for a fine-tuned model, that takes a pool of 100 distinct texts or more"
    summary = tally.summary(model.about["labelled"], notes)
    return tally.with_drift(summary, lambda: model.profile, lacking)


def save_project_model(config: ProjectConfig, path: Path) -> tuple[int, float | None]:
    """Save the model, with how files are read for it.

    Returns:
        How many items taught it, and the share of the project's decisions that it keeps.
    """
    from labelworth.saved import save_model

    learner, input_files = _learner(config, None), InputFiles(config)
    about = {"labelled": len(learner.labelled), "files": input_files.reading_profile()}
    inputs = input_files.paths()
    agreement = save_model(
        path, learner.task, learner.utility, learner.model, about, learner.pool_profile(), inputs
    )
    return len(learner.labelled), agreement


@contextmanager
def _read(
    files: Sequence[str], task: TaskType, options: ReadOptions
) -> Iterator[tuple[Reading, list[SourceFile], Iterator[Batch]]]:
    """The items wait on disk, since a writer must know every file's columns before it begins."""
    reading = read(files, task, replace(options, ignore_labels=True))
    files_read: list[SourceFile] = []

    def numbered() -> Iterator[tuple[int, Record]]:
        for number, (file, records) in enumerate(reading):
            files_read.append(file)
            yield from ((number, record) for record in records)

    with TemporaryFile() as spool:
        items, count = numbered(), 0
        # The batches are the same with a cluster and without, so that rounding is the same.
        while batch := list(islice(items, task.item_type.per_message)):
            pickle.dump(batch, spool)
            count += 1
        if not count:
            raise InputError(f"there are no items in {listing(files)}, so nothing was written")
        spool.seek(0)
        yield reading, files_read, (pickle.load(spool) for _ in range(count))
