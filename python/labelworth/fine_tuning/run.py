"""`fine_tune`: from a learner's labels to a Hugging Face folder."""

from __future__ import annotations

import os
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.errors import InputError, StorageError
from labelworth.evaluation.drift import PoolProfile
from labelworth.evaluation.scoring import Scorer, unit_probabilities
from labelworth.features.encoders import files
from labelworth.features.encoders.pytorch import runtime
from labelworth.fine_tuning import comparison
from labelworth.fine_tuning.base_model import BaseModel, check_learner, check_task, to_stderr
from labelworth.fine_tuning.examples import Examples, Split, split_labels
from labelworth.fine_tuning.report import FineTuningReport, model_card
from labelworth.fine_tuning.training import train_network
from labelworth.learner import Learner
from labelworth.models.tuned.heads import Calibration
from labelworth.models.tuned.network import TunedNetwork
from labelworth.saved.archive import pack
from labelworth.saved.model import save_tuned
from labelworth.tasks.base import LabelArray, Task
from labelworth.types import Items, Label

_POOL_SAMPLE = 200


def fine_tune(
    learner: Learner,
    folder: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    device: str | None = None,
    test: tuple[Items, Sequence[Label]] | None = None,
    progress: Callable[[str], object] = to_stderr,
    about: Mapping[str, Any] | None = None,
) -> FineTuningReport:
    """Fine-tune a pretrained transformer on a learner's labels. It needs the `torch` extra.

    It learns from exact labels, and from noisy answers weighted by their reliability. The audit's
    items and some random ones are held out, to calibrate it and to compare it with the built-in
    model. The learner is not changed. After a kill, the same call goes on from a checkpoint.

    Args:
        learner: A learner of texts, images or words, such as `project.learner`.
        folder: A new folder, for `load_model` or `transformers.pipeline`.
        model: A name on the Hugging Face hub, `NAME@REVISION` or a folder. By default, a model
            that suits the items and their language.
        device: A PyTorch device, such as `"cpu"` or `"cuda:1"`. By default a GPU if there is one.
        test: Items and their labels, on which to compare the models in place of the held-out
            ones. Copies of the learner's labelled items are left out.
        progress: Is called with a line on the progress and the time left. By default it is
            printed to standard error.
        about: More to keep in the loaded model's `about`.

    Returns:
        Both models' scores, and which to deploy.

    Raises:
        InputError: The extra is missing, the folder exists, or the labels are too few.
        ModelError: The model cannot be loaded, or does not fit in memory.

    Example:
        ```python
        with labelworth.open("reviews") as project:
            print(labelworth.fine_tune(project.learner, "reviews-model"))
        labelworth.load_model("reviews-model").predict(["The soup was cold."])
        ```
    """
    check_learner(learner)
    task = learner.task
    target = check_request(task, folder)
    runtime.choose_device(device)
    tested = None if test is None else _unseen(learner, *test)
    split = split_labels(learner, tested is not None)
    if any(getattr(item, "fields", None) for item in split.training.items):
        warnings.warn("the tuned model reads only the text, and no other column", stacklevel=2)
    base = BaseModel.choose(task, learner.pool_items, model)
    work = target.with_name(f"{target.name}.labelworth-checkpoint")
    work.mkdir(parents=True, exist_ok=True)  # So that a bad place is refused before the training.
    if not any(work.iterdir()):
        work.rmdir()
    checkpoint = work / "state.safetensors"
    network = train_network(base, task, split.training, learner.seed, device, checkpoint, progress)

    progress("Calibrating, and comparing with the built-in model.")
    tuned = _calibrate(network, split)
    if tested is None:
        examples, built_in = split.held_out, _pool_predictions(split, split.held_out_indices)
    else:
        examples, tuned = tested, _predict(network, tested.items)
        built_in = unit_probabilities(learner, tested.items)
    metric, both = comparison.deciding_metric(task, learner.utility), (tuned, built_in)
    terms = [comparison.metric_terms(task, learner.utility, examples, x, metric) for x in both]
    limits = task.metric_range(metric, learner.utility)
    difference, error = comparison.paired_difference(terms[0], terms[1], limits, learner.seed)
    ahead = difference.estimate > error
    if ahead and tested is None and task.classes:
        ahead = _leads_on_pool(network, split, both)
    report = FineTuningReport(
        folder=target,
        base_model=base.title,
        trained_on=len(split.training),
        tested_on=len(examples),
        tested_by="test" if tested is not None else "exact" if split.exact else "noisy",
        metric=metric,
        tuned=comparison.score(terms[0]),
        built_in=comparison.score(terms[1]),
        difference=difference,
        deploy="tuned" if ahead else "built-in",
    )
    _write(network, learner, report, base.on_hub, work, about or {})
    return report


def check_request(task: Task, folder: str | os.PathLike[str]) -> Path:
    """The folder as an absolute path, unless fine-tuning into it is plainly impossible."""
    check_task(task)
    if not isinstance(folder, (str, os.PathLike)) or str(folder) in ("", "-"):
        raise InputError(f"give the name of a new folder for the model, not {folder!r:.60}")
    path = Path(folder).expanduser()
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} exists already; name a new folder, or delete that one first")
    pack(list(task.labels), {}, {})  # Refuses names that could not be saved after the training.
    runtime.require("fine-tuning")
    return path.resolve()


def predict_as_tuned(learner: Learner, items: Items, model: str | None) -> FloatArray:
    """What `fine_tune` would predict for these test items, of shape (units, classes)."""
    task, split = learner.task, split_labels(learner, tested=True)
    base = BaseModel.choose(task, learner.pool_items, model)
    network = train_network(base, task, split.training, learner.seed, None, None, lambda _: None)
    _calibrate(network, split)
    return _predict(network, task.check(items))


def _predict(network: TunedNetwork, items: Items) -> FloatArray:
    outputs = network.outputs(items, mixed_precision=True)
    return network.head.predictive(outputs, network.calibration)


def _unseen(learner: Learner, items: Items, labels: Sequence[Label]) -> Examples:
    """The test items that are not copies of the learner's labelled ones."""
    task = learner.task
    checked = task.check(items)
    scorer = Scorer.of_items(task, learner.utility, checked, list(labels))
    if not len(kept := np.flatnonzero(~learner.has_learned(checked))):
        raise InputError("every test item is a copy of a labelled one; test on other items")
    weights = scorer.known.astype(np.float64)
    return Examples(checked, scorer.offsets, scorer.truth, weights).take(task, kept)


def calibration_data(
    network: TunedNetwork, split: Split
) -> tuple[FloatArray, LabelArray, FloatArray]:
    """The `outputs`, `labels` and `pool` of the head's `calibrate`."""
    learner, sample = split.built_in, _pool_sample(network, split)
    pool = outputs = network.outputs(split.held_out.items, mixed_precision=True)
    if len(sample):
        unlabelled = learner.task.take(learner.pool_items, sample)
        pool = np.vstack([outputs, network.outputs(unlabelled, mixed_precision=True)])
    return outputs, split.held_out.labels.reshape(len(outputs), -1), pool


def _calibrate(network: TunedNetwork, split: Split) -> FloatArray:
    """Calibrate the network, and predict each half of the items as calibrated on the other."""
    head, held_out = network.head, split.held_out
    outputs, labels, pool = calibration_data(network, split)
    odd_units = np.repeat(np.arange(len(held_out)) % 2 == 1, np.diff(held_out.offsets))
    odd = odd_units.reshape(labels.shape)[:, 0]
    calibrate = partial(head.calibrate, pool=pool, errors=split.answer_errors)
    from_odd, from_even = (
        head.predictive(outputs, calibrate(outputs[half], labels[half])) for half in (odd, ~odd)
    )
    temperature, deviation = calibrate(outputs, labels)
    network.rescale(1 / temperature)
    network.calibration = Calibration(deviation=deviation)
    return np.where(odd_units[:, None], from_even, from_odd)


def _pool_sample(network: TunedNetwork, split: Split) -> IntArray:
    """Random unlabelled items, of those that the network can read."""
    learner, pool = split.built_in, split.built_in.pool_items
    sample = np.random.default_rng(learner.seed).permutation(split.unlabelled)[:_POOL_SAMPLE]
    return sample[[network.inputs.can_read(pool[at]) for at in sample.tolist()]]


def _pool_predictions(split: Split, indices: IntArray) -> FloatArray:
    return np.vstack([split.built_in.probabilities(at) for at in indices.tolist()])


def _leads_on_pool(
    network: TunedNetwork, split: Split, on_held_out: tuple[FloatArray, FloatArray]
) -> bool:
    """Whether the network's lead on the held-out items is likely to hold on the unlabelled ones."""
    learner, sample = split.built_in, _pool_sample(network, split)
    if len(sample) < min(len(split.held_out), _POOL_SAMPLE // 2):  # Little was left to choose from.
        return True
    task, pool = learner.task, learner.pool_items
    on_pool = _predict(network, task.take(pool, sample)), _pool_predictions(split, sample)
    return comparison.lead_on_pool(task, learner.utility, split.held_out, on_held_out, on_pool) > 0


def _write(
    network: TunedNetwork,
    learner: Learner,
    report: FineTuningReport,
    on_hub: bool,
    work: Path,
    about: Mapping[str, Any],
) -> None:
    """Write the folder whole or not at all, and then delete the checkpoint."""
    from safetensors import SafetensorError

    staged = work / "model"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    facts = {**about, "labelled": report.trained_on, "base_model": report.base_model}
    # The folder must load without the built-in model's encoder.
    profile = PoolProfile.of(learner.task, learner.pool_items, None)
    try:
        save_tuned(staged, learner.task, learner.utility, network, facts, profile)
    except SafetensorError as error:
        raise StorageError(f"cannot write {staged} ({files.first_line(error)})") from None
    card = model_card(report, network.inputs, network.head.names, on_hub)
    (staged / "README.md").write_text(card, "utf-8")
    staged.rename(report.folder)
    shutil.rmtree(work)
