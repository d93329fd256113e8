"""The training loop, which goes on from its checkpoint after a kill."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from labelworth.errors import StorageError
from labelworth.features.encoders.files import first_line
from labelworth.features.encoders.pytorch import runtime
from labelworth.fine_tuning.base_model import BaseModel
from labelworth.fine_tuning.examples import Examples
from labelworth.models.tuned.frozen import FrozenLayers
from labelworth.models.tuned.inputs import Window
from labelworth.models.tuned.network import TunedNetwork
from labelworth.tasks.base import Task

CHECKPOINT_SECONDS = 60.0
REPORT_SECONDS = 20.0
_SORTED_BATCHES = 25
"""Windows are sorted by length within this many batches, which saves most of the padding."""


@dataclass(frozen=True)
class TrainingConfig:
    """AdamW (Loshchilov and Hutter, 2019) with a linear warm-up and decay.

    They are usual values, and not fitted. `benchmarks/fine_tuning.py` measures them.
    """

    frozen: float = 0.75
    """The share of the layers, from the lowest up, that are not trained."""
    min_trained: int = 3
    """The fewest layers that are trained, whatever that share."""
    learning_rate: float = 1e-4
    last_layer_rate: float = 2e-3
    weight_decay: float = 0.01
    batch_size: int = 16
    warm_up: float = 0.1
    min_steps: int = 100
    usual_steps: int = 220
    steps_per_output: int = 5
    max_epochs: int = 20

    def steps(self, windows: int, outputs: int) -> int:
        """Four epochs, kept within `min_steps` and `usual_steps`, but never fewer than two.

        A batch holds few of many classes, so those get more steps, up to `max_epochs`.
        """
        epoch = math.ceil(windows / self.batch_size)
        for_outputs = min(self.steps_per_output * outputs, self.max_epochs * epoch)
        return max(min(4 * epoch, self.usual_steps), self.min_steps, 2 * epoch, for_outputs)


TRAINING_CONFIGS = {
    "text": TrainingConfig(),
    "words": TrainingConfig(frozen=0.5),
    "image": TrainingConfig(learning_rate=3e-5),
}
"""By what an item holds. The middle layers say the most about single words."""


def train_network(
    base: BaseModel,
    task: Task,
    examples: Examples,
    seed: int,
    device: str | None,
    checkpoint: Path | None,
    progress: Callable[[str], object],
) -> TunedNetwork:
    """The base model with a new head, trained. PyTorch's generator is left as it was."""
    import torch

    chosen = runtime.choose_device(device)
    with torch.random.fork_rng(devices=[]):
        _seed_torch(seed, 0)
        network = TunedNetwork(base.folder, task, chosen, new_head=True)
        trainer = Trainer(network, task, examples, seed, base.revision)
        precision = "bfloat16" if runtime.has_bfloat16(chosen) else "float32"
        progress(
            f"Tuning {base.title} on {len(examples):,} items: {trainer.steps:,} steps on {chosen} "
            f"in {precision}."
        )
        trainer.train(checkpoint, progress)
    return network


class Trainer:
    """Trains a network's upper layers and its head on weighted examples.

    Each step's batch and dropout follow from the seed, so a resumed run equals an unbroken one.
    """

    def __init__(
        self, network: TunedNetwork, task: Task, examples: Examples, seed: int, base: str
    ) -> None:
        import torch

        self._network, self._seed = network, seed
        self._settings = settings = TRAINING_CONFIGS[task.item_type.holds]
        per_part = int(task.units_in(np.ones(1, dtype=np.int64))[0])
        labels, weights = (x.reshape(-1, per_part) for x in (examples.labels, examples.weights))
        self._windows = [
            x for x in network.inputs.windows(examples.items) if weights[x.parts].any()
        ]
        self.steps = settings.steps(len(self._windows), len(network.head.names))
        self._centre, self._spread = network.head.scaling(labels)
        self._labels = np.where(weights > 0, (labels - self._centre) / self._spread, 0)
        # Divided by a batch's mean total and not by its own, so that short texts count no more.
        self._weights = weights / (weights.sum() * settings.batch_size / len(self._windows))

        model, last = network.model, network.last_layer
        prior = torch.tensor(network.head.prior(labels), dtype=torch.float32, device=network.device)
        if last.bias is not None:
            last.bias.data.copy_(prior)
        elif self._centre:  # The centre could not be added back to the outputs.
            self._labels, self._centre = self._labels + self._centre / self._spread, 0.0
        self._frozen = FrozenLayers(model, network.inputs, settings.frozen, settings.min_trained)
        self._trained = {name: x for name, x in model.named_parameters() if x.requires_grad}
        fast = set(last.parameters())
        self._rates = (settings.learning_rate, settings.last_layer_rate)
        groups = [[x for x in self._trained.values() if x not in fast], list(last.parameters())]
        self._optimizer = torch.optim.AdamW(
            [{"params": group} for group in groups], weight_decay=settings.weight_decay, fused=True
        )
        digest = hashlib.sha256(repr((base, settings, seed, network.head.names)).encode())
        for array in (task.content_hashes(examples.items), labels, weights.round(6)):
            digest.update(array.tobytes())
        self._fingerprint = digest.hexdigest()

    def train(self, checkpoint: Path | None, progress: Callable[[str], object]) -> None:
        """Do the steps that the checkpoint lacks, and leave the outputs on the labels' scale."""
        network = self._network
        # The system would kill the process before any allocation failed. Each weight needs a
        # gradient and two moments.
        needed = 3 * sum(x.nbytes for x in self._trained.values())
        if network.device.type == "cpu" and needed > psutil.virtual_memory().available:
            raise runtime.out_of_memory(network.device)
        with runtime.memory_errors(network.device):
            if first := 0 if checkpoint is None else self._resume(checkpoint, progress):
                progress(f"Resuming after step {first:,} of {self.steps:,}.")
            if first < self.steps:
                self._frozen.start_training(self._windows)
            started = saved = reported = time.monotonic()
            for step, batch in islice(enumerate(self._batches()), first, self.steps):
                self._step(step, batch)
                done, now = step + 1, time.monotonic()
                if checkpoint and (now - saved >= CHECKPOINT_SECONDS or done == self.steps):
                    self._save(checkpoint, done)
                    saved = time.monotonic()
                if done == first + 5 or now - reported >= REPORT_SECONDS:
                    left, reported = (now - started) / (done - first) * (self.steps - done), now
                    progress(f"Step {done:,} of {self.steps:,}; about {_duration(left)} left.")
        network.model.eval()
        network.rescale(self._spread, self._centre)

    def _batches(self) -> Iterator[list[Window]]:
        size = self._settings.batch_size
        lengths = np.array([window.length for window in self._windows])
        for epoch in count():
            rng = np.random.default_rng([self._seed, epoch])
            order = rng.permutation(len(lengths))
            order = order[
                np.lexsort((lengths[order], np.arange(len(order)) // (size * _SORTED_BATCHES)))
            ]
            for start in rng.permutation(np.arange(0, len(order), size)):
                yield [self._windows[at] for at in order[start : start + size]]

    def _step(self, step: int, batch: Sequence[Window]) -> None:
        import torch

        network, warm_up = self._network, self._settings.warm_up * self.steps
        _seed_torch(self._seed, step + 1)
        share = min((step + 1) / warm_up, (self.steps - step) / (self.steps - warm_up), 1)
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * share
        parts = np.concatenate([window.parts for window in batch])
        labels, weights = (
            torch.tensor(x[parts], dtype=torch.float32, device=network.device)
            for x in (self._labels, self._weights)
        )
        with runtime.mixed_precision(network.device):
            outputs = self._frozen.outputs(batch)
        (network.head.losses(outputs.float(), labels) * weights).sum().backward()
        torch.nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()

    def _save(self, path: Path, done: int) -> None:
        from safetensors import SafetensorError
        from safetensors.torch import save_file

        tensors = {name: x.data for name, x in self._trained.items()}
        for name, weight in self._trained.items():
            state = self._optimizer.state.get(weight, {})
            tensors |= {f"{name}:{key}": value for key, value in state.items()}
        facts = {"fingerprint": self._fingerprint, "done": str(done)}
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            save_file({k: x.contiguous() for k, x in tensors.items()}, _new(path), facts)
        except SafetensorError as error:
            raise StorageError(f"cannot write {_new(path)} ({first_line(error)})") from None
        _new(path).replace(path)

    def _resume(self, path: Path, progress: Callable[[str], object]) -> int:
        """Take the checkpoint's state if it is of this very run, and return its steps."""
        from safetensors import SafetensorError, safe_open

        if not path.is_file():
            return 0
        try:
            opened = safe_open(path, "pt")  # type: ignore[no-untyped-call, unused-ignore]
        except SafetensorError:
            progress("The checkpoint is damaged, so training starts again.")
            return 0
        with opened as file:
            facts = file.metadata() or {}
            if facts.get("fingerprint") != self._fingerprint:
                progress("The labels or the model have changed, so training starts again.")
                return 0
            for key in file.keys():  # noqa: SIM118  It is not a dict.
                name, _, moment = key.partition(":")
                weight: Any = self._trained[name]
                value = file.get_tensor(key).to(weight.device, copy=True)
                if moment:
                    self._optimizer.state[weight][moment] = value
                else:
                    weight.data.copy_(value)
        return int(facts["done"])


def _new(checkpoint: Path) -> Path:
    return checkpoint.with_suffix(".new")


def _seed_torch(seed: int, step: int) -> None:
    """Seed PyTorch's generators for one step; step zero is the head's initialisation."""
    import torch

    torch.manual_seed(int(np.random.SeedSequence([seed, step]).generate_state(1)[0]))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
