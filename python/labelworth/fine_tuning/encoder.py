"""Tuning a learner's encoder on its labels, so that EVSI can go on over better vectors."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labelworth.arrays import FloatArray, IntArray, offsets_of
from labelworth.errors import InputError
from labelworth.features.encoders import AUTO, Encoder
from labelworth.features.encoders.cache import shared_cache
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.features.encoders.pytorch import runtime
from labelworth.features.encoders.resolve import resolve_encoder
from labelworth.fine_tuning.base_model import BaseModel, check_learner, to_stderr
from labelworth.fine_tuning.examples import MIN_TRAINING, Examples, pool_examples
from labelworth.fine_tuning.training import train_network
from labelworth.learner import Learner
from labelworth.models.tuned.encoder import FOLDS, EncoderWeights, fold_keys
from labelworth.serialization import Serializable
from labelworth.tasks.base import Items, LabelArray, Task

_CENTRE_SAMPLE = 200


@dataclass(frozen=True)
class TuningPlan(Serializable):
    """The labels that one tuning learns. It can be stored, to resume while more labels arrive."""

    indices: IntArray
    sizes: IntArray
    labels: LabelArray
    weights: FloatArray
    folds: IntArray
    """For each item of the pool, the network that must not learn it, or -1 if neither does."""
    names: str
    """Of the labels, as they then were."""

    @classmethod
    def of(cls, learner: Learner) -> TuningPlan:
        """All the labels but the audit's, in two folds. Near copies share their fold."""
        examples, groups = pool_examples(learner), learner.near_copies()
        labelled = examples.labelled()
        indices = labelled[~np.isin(groups[labelled], groups[learner.draws.drawn()])]
        taught = np.random.default_rng([learner.seed, 26]).permutation(np.unique(groups[indices]))
        if len(taught) < FOLDS * MIN_TRAINING:
            raise InputError(
                f"tuning the encoder needs {FOLDS * MIN_TRAINING} labelled items besides the "
                f"audit's and any copies, and there are {len(taught)}; label more"
            )
        folds = np.full(len(groups), -1)
        folds[taught] = np.arange(len(taught)) % FOLDS
        own = examples.take(learner.task, indices)
        names = repr(learner.task.declared)
        return cls(indices, np.diff(own.offsets), own.labels, own.weights, folds[groups], names)

    def fits(self, task: Task, pool: Items) -> bool:
        """Whether the labels' names and the items' words are still as they were."""
        if self.names != repr(task.declared) or len(pool) < len(self.folds):
            return False
        return np.array_equal(task.sizes(pool)[self.indices], self.sizes)

    def run(
        self,
        learner: Learner,
        encoder: PretrainedEncoder,
        device: str | None,
        work: Path | None,
        progress: Callable[[str], object],
    ) -> EncoderWeights:
        """Train the networks for the learner's `encoder`, with checkpoints in `work`."""
        task, pool = learner.task, learner.pool_items
        base = BaseModel.for_encoder(task, encoder.spec)
        taught = task.take(pool, self.indices)
        examples = Examples(taught, offsets_of(self.sizes), self.labels, self.weights)
        sample = np.random.default_rng(learner.seed).permutation(self.indices)[:_CENTRE_SAMPLE]
        weights, centres, digest = [], [], hashlib.sha256(self.folds.tobytes())
        for fold in range(FOLDS):
            progress(f"Tuning the encoder: network {fold + 1} of {FOLDS}.")
            own = examples.take(task, np.flatnonzero(self.folds[self.indices] != fold))
            checkpoint = None if work is None else work / f"network-{fold}.safetensors"
            # With one seed the networks start from the same head, and so their vectors agree.
            network = train_network(base, task, own, learner.seed, device, checkpoint, progress)
            network.remove_last_layer()
            weights.append(network.trained_weights())
            vectors = network.outputs(task.take(pool, sample), mixed_precision=True)
            centres.append(vectors.mean(axis=0, dtype=np.float32))
            digest.update(centres[-1].tobytes())
        grouped = np.flatnonzero(self.folds >= 0)
        keys = fold_keys(encoder.keys(task.encoder_inputs(task.take(pool, grouped))[0]))
        folds = dict(zip(keys, self.folds[grouped].tolist(), strict=True))
        return EncoderWeights(
            base.name, base.revision, digest.hexdigest()[:16], weights, centres, folds
        )


def tune_encoder(
    learner: Learner,
    embeddings: Any = AUTO,
    *,
    device: str | None = None,
    progress: Callable[[str], object] = to_stderr,
) -> Encoder:
    """Tune a pretrained encoder on a learner's labels. It needs the `torch` extra.

    Two networks each learn half of the labels, and an item is encoded by the one that has not
    learned it (cross-fitting). So a learner with these vectors may be taught the same labels
    without becoming too sure of itself. In a project, the setting `tune_encoder` does this in the
    background.

    Args:
        learner: A learner of texts, images or words. It is not changed.
        embeddings: The encoder to start from: `"auto"`, a name on the hub, or a folder.
        device: A PyTorch device. By default a GPU if there is one.
        progress: Is called with a line on the progress and the time left.

    Returns:
        The `embeddings` for a new learner of the same items with the default model.

    Raises:
        InputError: The extra is missing, the labels are too few, or the encoder is not pretrained.

    Example:
        ```python
        encoder = labelworth.tune_encoder(learner)
        tuned = labelworth.Learner(texts, "text", learner.labels, embeddings=encoder)
        tuned.teach_all(learner.labelled)
        queries = tuned.query(50)
        ```
    """
    check_learner(learner)
    runtime.require("tuning an encoder")
    encoder = resolve_encoder(embeddings, learner.task, learner.pool_items)
    if not isinstance(encoder, PretrainedEncoder):
        raise InputError("only a pretrained encoder can be tuned; give its name or its folder")
    tuning = TuningPlan.of(learner).run(learner, encoder, device, None, progress)
    return tuning.applied_to(encoder, learner.task, shared_cache())
