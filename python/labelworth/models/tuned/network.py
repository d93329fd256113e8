"""A transformer on a device, with the inputs and the head of a task."""

from __future__ import annotations

import shutil
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np

from labelworth.arrays import FloatArray
from labelworth.errors import ModelError
from labelworth.features.encoders.pytorch import runtime
from labelworth.models.tuned.heads import HEADS, Calibration
from labelworth.models.tuned.inputs import INPUTS, batches_by_length
from labelworth.tasks.base import Items, Task


class TunedNetwork:
    """A `Predictor`. It predicts in float32, as `transformers.pipeline` does.

    Args:
        folder: The model's files.
        task: What it predicts.
        device: Where it runs.
        new_head: Whether the folder holds a pretrained model that is yet to be tuned.
    """

    def __init__(self, folder: Path, task: Task, device: Any, new_head: bool = False) -> None:
        self.inputs = INPUTS[task.item_type.holds](folder)
        self.head, self.device = HEADS[task.answer](task), device
        self.calibration, self._lock = Calibration(), threading.Lock()
        names, self._width = self.head.names, len(self.head.names)
        config = self.inputs.config() | {
            "id2label": dict(enumerate(names)),
            "label2id": {name: at for at, name in enumerate(names)},
            "problem_type": self.head.problem_type,
        }
        with runtime.memory_errors(device):
            model, missing = runtime.load_model(folder, self.inputs.auto_class, **config)
            if new_head:
                missing = {x for x in missing if x.startswith(f"{model.base_model_prefix}.")}
            runtime.check_complete(folder, missing)
            self.model = model.to(device)
        self.inputs.trim(model)

    @classmethod
    def load(cls, folder: Path, task: Task, calibration: Calibration) -> Self:
        """The network that `save` wrote, on a GPU if there is one."""
        runtime.require("a fine-tuned model")
        network = cls(folder, task, runtime.choose_device())
        network.calibration = calibration
        return network

    def save(self, folder: Path) -> None:
        """Write the weights, the config, and the tokenizer or the image processor."""
        with runtime.quiet():
            self.model.save_pretrained(folder)
            self.inputs.save(folder)
        for path in folder.glob("*.safetensors"):  # They are written for their owner alone.
            shutil.copymode(folder / "config.json", path)

    @property
    def last_layer(self) -> Any:
        """The linear layer that gives the outputs."""
        import torch

        base = set(self.model.base_model.modules())
        own = [x for x in self.model.modules() if isinstance(x, torch.nn.Linear) and x not in base]
        if not own or own[-1].out_features != len(self.head.names):
            raise ModelError(f"{type(self.model).__name__} has no linear head; use another model")
        return own[-1]

    def rescale(self, scale: float, shift: float = 0.0) -> None:
        """Change the weights so that every output is `scale * output + shift`."""
        layer = self.last_layer
        layer.weight.data *= scale
        if layer.bias is not None:
            layer.bias.data.mul_(scale).add_(shift)

    def remove_last_layer(self) -> None:
        """From now on the outputs are that layer's inputs."""
        import torch

        last = self.last_layer
        name = next(name for name, module in self.model.named_modules() if module is last)
        self.model.set_submodule(name, torch.nn.Identity())
        self._width = last.in_features

    def trained_weights(self) -> dict[str, Any]:
        """The weights that are not frozen, as arrays of float16."""
        weights = self.model.named_parameters()
        return {name: x.data.half().cpu().numpy() for name, x in weights if x.requires_grad}

    def set_weights(self, weights: dict[str, Any]) -> None:
        """Take the `trained_weights` of a network like this one."""
        import torch

        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        if self.model.load_state_dict(tensors, strict=False).unexpected_keys:
            raise ModelError("the tuned weights do not fit their pretrained model; tune it again")

    def outputs(self, items: Items, mixed_precision: bool = False) -> FloatArray:
        """Shape (parts, outputs). Mixed precision is faster, and right to about two digits."""
        import torch

        windows = self.inputs.windows(items)
        precision = runtime.mixed_precision(self.device) if mixed_precision else nullcontext()
        found = np.empty((sum(len(window.parts) for window in windows), self._width))
        with self._lock, torch.no_grad(), runtime.memory_errors(self.device), precision:
            for batch in batches_by_length(windows):
                parts = np.concatenate([window.parts for window in batch])
                found[parts] = self.inputs.outputs(self.model, batch).float().cpu().numpy()
        if not np.isfinite(found).all():
            raise ModelError("the tuned model gives NaN, so its weights are damaged; tune it again")
        return found

    def predict_proba(self, items: Items) -> FloatArray:
        """Shape (units, classes)."""
        return self.head.predictive(self.outputs(items), self.calibration)
