"""An encoder that was fine-tuned on a pool's own labels, by cross-fitting.

There are two networks, each trained on half of the labelled items. Every item is encoded by one
that has not learned it, so a labelled item's vector knows no more of its label than a new item's.
A model of these vectors, its calibration and its audits therefore need no correction.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from labelworth.arrays import Float32Array, IntArray, offsets_of
from labelworth.errors import ModelError
from labelworth.features.encoders import Encoder, EncoderSpec, by_word, files
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.features.encoders.pytorch import runtime
from labelworth.models.tuned.inputs import INPUTS
from labelworth.models.tuned.network import TunedNetwork
from labelworth.serialization import Context, Serializable, State
from labelworth.tasks.base import Items, Task

if TYPE_CHECKING:
    from labelworth.cluster import Cluster

FOLDS = 2


@dataclass(frozen=True, eq=False)
class EncoderWeights(Serializable):
    """What tuning changed in a pretrained model."""

    kind = "encoder weights"

    name: str
    revision: str
    digest: str
    """Tells this tuning from others."""
    weights: list[dict[str, Any]]
    """Each network's trained arrays, by name."""
    centres: list[Float32Array]
    """Each network's mean vector. It is subtracted, so that vectors do not tell the folds apart."""
    folds: dict[int, int] = field(default_factory=dict)
    """By `fold_keys`, the network that encodes an item whose group was trained on. A saved model
    does not hold these, since they would show which items the pool had."""

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        return cls(**state)

    def applied_to(
        self, encoder: PretrainedEncoder, task: Task, cache: Path | None
    ) -> PretrainedEncoder:
        """The tuned encoder in place of that one or, for texts, as its `second`.

        A sentence encoder often stays better on topics, so there the labels weigh the two.
        """
        tuned = TunedEncoder(self, task, cache)
        if not task.item_type.takes_strings:
            return tuned
        both = copy.copy(encoder)
        both.second = tuned
        return both


def fold_keys(keys: Sequence[bytes]) -> list[int]:
    """An integer for each key of `PretrainedEncoder.keys`."""
    return [int.from_bytes(key[:7]) for key in keys]


class TunedEncoder(PretrainedEncoder):
    """Gives the input of a tuned network's last layer."""

    def __init__(self, tuning: EncoderWeights, task: Task, cache: Path | None = None) -> None:
        spec = EncoderSpec(
            tuning.name,
            f"{tuning.revision}+{tuning.digest}",
            layers=(-1,) if by_word(task) else (),
            images=not (by_word(task) or task.item_type.takes_strings),
        )
        super().__init__(spec, cache)
        self.tuning, self._task = tuning, task
        self._networks: list[TunedNetwork] = []

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_networks": []}

    def download(self) -> Path:
        name, revision = self.tuning.name, self.tuning.revision
        return files.locate_safetensors(name, revision, INPUTS[self._task.item_type.holds].file)

    def fill(self, items: Items, cluster: Cluster | None = None) -> bool:
        return super().fill(items)  # The workers do not have the weights.

    def _run(self, items: Sequence[Any], threads: int) -> list[Float32Array]:
        tuning = self.tuning
        folds = np.array([tuning.folds.get(x, x % FOLDS) for x in fold_keys(self.keys(items))])
        found: list[Any] = [np.empty((1, 0), dtype=np.float32)] * len(items)
        readable = np.array([INPUTS[self._task.item_type.holds].can_read(x) for x in items])
        for fold, network in enumerate(self._loaded()):
            own: IntArray = np.flatnonzero((folds == fold) & readable)
            if len(own):
                vectors = network.outputs([items[at] for at in own], mixed_precision=True)
                sizes = np.array([len(items[at]) if self.spec.layers else 1 for at in own])
                parts = np.split(vectors - tuning.centres[fold], offsets_of(sizes)[1:-1])
                for at, part in zip(own, parts, strict=True):
                    found[at] = part
        return found

    def _loaded(self) -> list[TunedNetwork]:
        with _LOADING:
            self._networks = self._networks or list(map(self._load, self.tuning.weights))
        return self._networks

    def _load(self, weights: dict[str, Any]) -> TunedNetwork:
        runtime.require("a tuned encoder")
        folder, name = self.download(), self.tuning.name
        if not files.revision_of(name, folder).startswith(self.tuning.revision):
            raise ModelError(f"the files in {name} have changed since it was tuned; put them back")
        network = TunedNetwork(folder, self._task, runtime.choose_device(), new_head=True)
        network.remove_last_layer()
        network.set_weights(weights)
        return network


_LOADING = threading.Lock()


def tuning_in(encoders: Sequence[Encoder | None]) -> EncoderWeights | None:
    """The weights of the tuned one among these encoders, if there is one."""
    return next((x.tuning for x in encoders if isinstance(x, TunedEncoder)), None)
